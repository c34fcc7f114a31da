//! What the agent keeps on disk of an attempt, for the agent after it.

use std::fs::OpenOptions;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use slotwise_api::agent::{Ending, Launch};

use crate::error::Failure;
use crate::lines;
use crate::runtime::Layout;

const FILE: &str = "agent.jsonl";

#[derive(Serialize, Deserialize)]
pub struct Prepared {
    pub launch: Launch,
    pub layout: Layout,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Prepared(Box<Prepared>),
    /// Why the agent itself stopped the command.
    Verdict(Failure),
    /// Comes once the outputs are where they belong.
    Ending(Ending),
}

/// The latest entry of each kind.
#[derive(Clone, Default)]
pub struct Known {
    pub prepared: Option<Arc<Prepared>>,
    pub verdict: Option<Failure>,
    pub ending: Option<Ending>,
}

impl Known {
    fn learn(&mut self, entry: Entry) {
        match entry {
            Entry::Prepared(prepared) => self.prepared = Some(prepared.into()),
            Entry::Verdict(verdict) => self.verdict = Some(verdict),
            Entry::Ending(ending) => self.ending = Some(ending),
        }
    }
}

pub struct Journal {
    path: PathBuf,
    known: Mutex<Known>,
}

impl Journal {
    pub fn open(records: &Path) -> Self {
        let (path, mut known) = (records.join(FILE), Known::default());
        lines::read(&path).into_iter().for_each(|entry| known.learn(entry));
        Self { path, known: known.into() }
    }

    pub fn known(&self) -> Known {
        self.known.lock().unwrap().clone()
    }

    pub fn add(&self, entry: Entry) -> io::Result<()> {
        lines::add(OpenOptions::new().append(true).create(true).open(&self.path)?, &entry)?;
        self.known.lock().unwrap().learn(entry);
        Ok(())
    }
}
