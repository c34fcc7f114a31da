//! A private authority, which `openssl` makes.

use std::process::Command;

use super::{Outcome, Site};

impl Site {
    /// Writes `AUTHORITY.pem`, and `AUTHORITY-server.{pem,key}` for `address`.
    pub fn issue(&self, authority: &str, address: &str) {
        let make = |stem: &str, more: &str| {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                 -subj /CN={stem} -keyout {stem}.key -out {stem}.pem {more}"
            );
            let mut openssl = Command::new("openssl");
            Outcome::of(openssl.args(arguments.split_whitespace()).current_dir(self.path("")))
                .expect_status(0);
        };
        make(authority, "");
        make(
            &format!("{authority}-server"),
            &format!(
                "-CA {authority}.pem -CAkey {authority}.key -addext subjectAltName=IP:{address} \
                 -addext basicConstraints=CA:FALSE"
            ),
        );
    }
}
