//! What every program here that dials another needs to know.

use std::error::Error;
use std::net::IpAddr;

/// `host` is as a URL has it, so an IPv6 address is in brackets.
pub fn is_loopback_host(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

/// Whether only the machine that `server` is on can reach it by that URL.
pub fn is_loopback_url(server: &str) -> bool {
    let rest = server.split_once("://").map_or(server, |(_, rest)| rest);
    let end = if rest.starts_with('[') { rest.find(']') } else { rest.find([':', '/', ',']) };
    is_loopback_host(&rest[..end.unwrap_or(rest.len())])
}

/// The innermost cause: "Connection refused" rather than "error sending request".
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_begins_like_loopback_is_not_it() {
        for (server, is_loopback) in [
            ("http://localhost:7420", true),
            ("http://127.0.0.2", true),
            ("http://[::1]:7420/", true),
            ("https://localhost.example.org", false),
            ("https://127.example.org", false),
            ("https://[2001:db8::1]", false),
        ] {
            assert_eq!(is_loopback_url(server), is_loopback, "{server}");
        }
    }
}
