//! A database that a later version has written.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use crate::support::{Outcome, Site, assert_contains};

const MIGRATE: &str = "INSERT INTO _sqlx_migrations
    (version, description, success, checksum, execution_time)
    SELECT 9999, description, success, checksum, execution_time FROM _sqlx_migrations LIMIT 1";
/// It ends as a server does, without moving its last commits out of the write-ahead log.
const AS_A_NEWER_SERVER: &str = "import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute(sys.argv[2])
os._exit(0)";

/// SQLite's `-shm` file holds no data: it is an index that each first reader makes again.
fn contents(site: &Site) -> BTreeMap<String, Vec<u8>> {
    if let Some(services) = &site.services {
        let dump = Outcome::of(Command::new("pg_dump").arg(&services.database)).expect_status(0);
        // Those lines hold a random key.
        let lines = dump.stdout.lines().filter(|line| !line.starts_with('\\'));
        return [("the dump".to_owned(), String::from_iter(lines).into())].into();
    }
    let files = site.path("data/database").read_dir().unwrap().flatten();
    let files = files.map(|file| (file.file_name().display().to_string(), file.path()));
    let kept = files.filter(|(name, _)| !name.ends_with("-shm"));
    kept.map(|(name, path)| (name, fs::read(path).unwrap())).collect()
}

#[test]
fn a_newer_database_is_refused_untouched_in_sqlite_or_postgres() {
    let mut site = Site::server();
    site.ok(&["user", "set", "ada"]);
    site.kill();
    if let Some(services) = &site.services {
        services.query(MIGRATE);
    } else {
        let mut python = Command::new("python3");
        python.args(["-c", AS_A_NEWER_SERVER]).arg(site.path("data/database/slotwise.sqlite"));
        Outcome::of(python.arg(MIGRATE)).expect_status(0);
    }
    let before = contents(&site);
    for command in [
        "server --listen 127.0.0.1:0",
        "admin backup backup.gz",
        "admin forget objects",
        "admin forget secret-key",
    ] {
        let words = Vec::from_iter(command.split(' ').chain(["--data", "data"]));
        assert_contains(&site.cli(&words).expect_status(1).stderr, "a newer version of Slotwise");
        assert!(contents(&site) == before, "`{command}` has changed the database");
    }
}
