//! Measures a command, and keeps the latest figures on disk for whichever agent is there.

use std::cell::Cell;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use slotwise_units::{Bytes, Timestamp};

use crate::now;
use crate::store::write_json;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const USUAL_PAUSE: Duration = Duration::from_secs(5);

/// What a command and all that it started have used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub at: Timestamp,
    pub cpu_milliseconds: u64,
    /// At that moment.
    pub memory: Bytes,
    pub peak_memory: Bytes,
    /// The process that all of the others descend from.
    pub leader: Option<u32>,
}

pub struct Meter {
    path: PathBuf,
    latest: Cell<Option<Usage>>,
}

impl Meter {
    pub fn new(path: PathBuf) -> Self {
        Self { path, latest: Cell::default() }
    }

    /// Records what `read` gives: often at first, because many commands are short.
    pub async fn repeat(&self, mut read: impl AsyncFnMut() -> Option<Usage>) -> Infallible {
        let mut pause = FIRST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            if let Some(usage) = read().await {
                self.record(usage);
                // A full disk costs only the figures.
                let _ = write_json(&self.path, &self.latest());
            }
            pause = (pause * 3 / 2).min(USUAL_PAUSE);
        }
    }

    /// Stamps `usage`, and keeps its totals from falling.
    pub fn record(&self, usage: Usage) {
        let before = self.latest().unwrap_or_default();
        self.latest.set(Some(Usage {
            at: now(),
            cpu_milliseconds: usage.cpu_milliseconds.max(before.cpu_milliseconds),
            peak_memory: usage.peak_memory.max(usage.memory).max(before.peak_memory),
            ..usage
        }));
    }

    pub fn latest(&self) -> Option<Usage> {
        self.latest.get()
    }
}
