//! Backups, which either database can write and either can read.
//!
//! A backup is gzipped lines of JSON: a [`Head`], and then for each table a [`Heading`], its rows
//! as arrays, and their [`Tally`].

mod read;
mod tables;
mod transaction;
mod write;

use std::io;

pub use read::Backup;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use slotwise_api::agent::ClusterId;
use slotwise_units::Timestamp;
#[cfg(test)]
pub(super) use tables::{UNSAVED, of_schema};
pub use write::back_up;

const FORMAT: u32 = 1;

type Result<T> = std::result::Result<T, BackupError>;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Store(#[from] super::Error),
    #[error("cannot write the backup")]
    Write(#[source] io::Error),
    #[error("the backup is damaged or cut short at line {line}, and nothing has changed: {cause}")]
    Damaged { line: u64, cause: String },
    #[error("that is not a file that `slotwise admin backup` wrote")]
    NotABackup,
    #[error("the backup was written by a newer version of Slotwise")]
    Newer,
    #[error("no Slotwise server has used that database")]
    Empty,
    #[error("the table {0} does not read back as it was written, so nothing has changed")]
    Mismatch(String),
}

impl From<sqlx::Error> for BackupError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    slotwise_backup: u32,
    /// The number of the last migration.
    schema: u64,
    pub cluster: ClusterId,
    pub taken_at: Timestamp,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Heading {
    table: String,
    columns: Vec<String>,
}

/// The same for the same rows in any order, so that neither database has to sort them.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Tally {
    rows: u64,
    sum_of_hashes: u64,
}

impl Tally {
    fn add(&mut self, row: &str) {
        let hash = Sha256::digest(row);
        let start = hash.first_chunk().expect("it has 32 bytes");
        self.rows += 1;
        self.sum_of_hashes = self.sum_of_hashes.wrapping_add(u64::from_be_bytes(*start));
    }
}

/// What a backup holds.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Contents {
    pub taken_at: Timestamp,
    pub runs: u64,
    /// Of all tables.
    pub rows: u64,
}

impl Contents {
    const fn of(head: &Head) -> Self {
        Self { taken_at: head.taken_at, runs: 0, rows: 0 }
    }

    fn add(&mut self, table: &str, tally: Tally) {
        self.rows += tally.rows;
        if table == "runs" {
            self.runs = tally.rows;
        }
    }
}
