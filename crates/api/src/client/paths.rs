//! The paths of routes that are streamed or linked to, rather than called.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use slotwise_units::{AttemptId, PoolName, RunId};

use crate::{ByteRange, FileRange, Target, UsageQuery};

/// On every answer of a server that does not lead.
pub const STANDBY_HEADER: &str = "slotwise-standby";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Joins segments under `/api/v1`, escaped so that a name is never read as more path or a query.
pub(super) fn of(segments: &[&str]) -> String {
    let mut path = "/api/v1".to_owned();
    for segment in segments {
        path.push('/');
        path.extend(utf8_percent_encode(segment, RESERVED));
    }
    path
}

pub(super) fn with_query(segments: &[&str], query: &impl Serialize) -> String {
    // Encoding fails only for nested values, and every query here is flat.
    format!("{}?{}", of(segments), serde_urlencoded::to_string(query).unwrap_or_default())
}

/// A [`PoolState`](crate::PoolState).
pub fn pool_state(pool: &PoolName) -> String {
    of(&["pools", pool.as_str(), "state"])
}

/// Server-sent events whose data is a [`PoolEvent`](crate::PoolEvent).
pub fn pool_events(pool: &PoolName) -> String {
    of(&["pools", pool.as_str(), "events"])
}

/// Server-sent events whose data is a [`RunEvent`](crate::RunEvent).
pub fn run_events(run: &RunId) -> String {
    of(&["runs", run.as_str(), "events"])
}

pub fn log(attempt: AttemptId, range: ByteRange) -> String {
    with_query(&["attempts", &attempt.to_string(), "log"], &range)
}

/// An attempt's output folder, as a tar archive.
pub fn output(attempt: AttemptId) -> String {
    of(&["attempts", &attempt.to_string(), "output"])
}

/// A WebSocket into a running attempt.
pub fn tunnel(attempt: AttemptId, target: &Target) -> String {
    let attempt = attempt.to_string();
    match target {
        Target::Exec(exec) => with_query(&["attempts", &attempt, "exec"], &exec.to_query()),
        Target::Port(port) => of(&["attempts", &attempt, "ports", &port.to_string()]),
    }
}

pub fn output_file(attempt: AttemptId, range: &FileRange) -> String {
    with_query(&["attempts", &attempt.to_string(), "output", "file"], range)
}

/// A shared volume, as a tar archive.
pub fn volume_archive(id: &str) -> String {
    of(&["volumes", id, "archive"])
}

/// The ledger's lines, as CSV.
pub fn ledger(query: &UsageQuery) -> String {
    with_query(&["usage", "ledger"], query)
}

/// Sends a browser to the OpenID provider, and from there to the query's `next`.
pub const PROVIDER_SIGN_IN: &str = "/oidc/start";

/// Where to go once signed in: never another site, whatever a link put in the query.
pub fn local_destination(wanted: Option<&str>) -> &str {
    // Browsers drop tabs from a URL, and read a backslash as a slash.
    let plain = |path: &str| path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let local = |path: &&str| path.starts_with('/') && !path.starts_with("//") && plain(path);
    wanted.filter(local).unwrap_or("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_reach_another_route() {
        assert_eq!(
            run_events(&"../users?x=é".into()),
            "/api/v1/runs/..%2Fusers%3Fx%3D%C3%A9/events"
        );
    }
}
