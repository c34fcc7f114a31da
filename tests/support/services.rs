//! A site's own PostgreSQL database and S3 prefix, where `./x test postgres` has started those.

use std::env;
use std::path::Path;
use std::process::Command;

use super::Outcome;

/// What a test must not take over from whoever runs it.
const SETTINGS: [&str; 5] = [
    "SLOTWISE_DATABASE",
    "SLOTWISE_OBJECTS",
    "SLOTWISE_SECRET_KEY",
    "SLOTWISE_ADMIN_TOKEN",
    "SLOTWISE_METRICS_TOKEN",
];

pub struct Services {
    pub database: String,
    pub objects: String,
    server: String,
    name: String,
}

impl Services {
    /// `folder` is the site's, for a name that no other has.
    pub fn from_environment(folder: &Path) -> Option<Self> {
        let server = env::var("SLOTWISE_TEST_POSTGRES").ok()?;
        let bucket = env::var("SLOTWISE_TEST_S3").ok()?;
        let name = folder.file_name()?.to_str()?.trim_start_matches('.').to_owned();
        let (database, objects) = (format!("{server}/{name}"), format!("{bucket}/{name}"));
        let services = Self { database, objects, server, name };
        services.manage("CREATE DATABASE NAME");
        Some(services)
    }

    /// Runs a statement from outside the database, with its name in place of `NAME`.
    pub fn manage(&self, statement: &str) {
        let statement = statement.replace("NAME", &format!("\"{}\"", self.name));
        psql(&format!("{}/postgres", self.server), &statement);
    }

    /// Has the database break every connection to it.
    pub fn disconnect(&self) {
        let sessions = format!("pg_stat_activity WHERE datname = '{}'", self.name);
        let end = format!("SELECT pg_terminate_backend(pid) FROM {sessions}");
        psql(&format!("{}/postgres", self.server), &end);
    }

    pub fn query(&self, query: &str) -> String {
        psql(&self.database, query)
    }

    pub fn apply(services: Option<&Self>, command: &mut Command) {
        for name in SETTINGS {
            command.env_remove(name);
        }
        if let Some(Self { database, objects, .. }) = services {
            command.env("SLOTWISE_DATABASE", database).env("SLOTWISE_OBJECTS", objects);
        }
    }
}

fn psql(database: &str, text: &str) -> String {
    let mut psql = Command::new("psql");
    psql.args(["--no-psqlrc", "--no-align", "--tuples-only", "--command", text, database]);
    Outcome::of(&mut psql).expect_status(0).stdout.trim().to_owned()
}
