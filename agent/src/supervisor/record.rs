//! The file in which a supervisor says when its command started and how it ended.
//!
//! An upgraded agent reads what older supervisors wrote, so a field added later needs
//! `#[serde(default)]`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use slotwise_units::Timestamp;

use super::Usage;
use crate::error::Failure;
use crate::{lines, now};

const FILE: &str = "command.jsonl";
const ROOM: usize = 4096;

/// How a command ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub at: Timestamp,
    pub exit_code: Option<u32>,
    pub signal: Option<u32>,
    pub failure: Option<Failure>,
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self { at: now(), exit_code: None, signal: None, failure: Some(failure) }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Started(Timestamp),
    /// Nothing of the command runs any more.
    Ended {
        outcome: Outcome,
        usage: Option<Usage>,
    },
}

pub struct Record(File);

impl Record {
    /// Fails if the command has had its chance.
    pub fn create(records: &Path) -> io::Result<Self> {
        File::create_new(records.join(FILE)).map(Self)
    }

    pub fn exists(records: &Path) -> bool {
        records.join(FILE).exists()
    }

    pub fn read(records: &Path) -> Vec<Entry> {
        lines::read(&records.join(FILE))
    }

    /// Fills it with blanks for the entries to replace, so that they can be written on a full disk.
    pub fn reserve(&self) -> io::Result<()> {
        self.0.write_all_at(&[b' '; ROOM], 0)
    }

    pub fn add(&self, entry: &Entry) -> io::Result<()> {
        lines::add(&self.0, entry)
    }

    pub fn fail(&self, failure: Failure) -> io::Result<()> {
        self.add(&Entry::Ended { outcome: failure.into(), usage: None })
    }
}
