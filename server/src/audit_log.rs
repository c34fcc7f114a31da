//! Writes the audit log.

use std::mem;
use std::net::IpAddr;
use std::sync::Mutex;

use slotwise_api::AuditEntry;
use slotwise_units::{Seconds, Timestamp, UserName};

use crate::error::with_causes;
use crate::store::Store;
use crate::throttle::{Throttle, source};

/// In characters, for a path and for a note.
const LONGEST_TEXT: usize = 500;

/// All of an entry that is known before its request is carried out.
#[derive(Debug, Clone)]
pub struct Asked {
    pub user: Option<UserName>,
    pub address: Option<IpAddr>,
    pub request: String,
}

impl Asked {
    pub fn entry(&self, note: &str, at: Timestamp) -> AuditEntry {
        AuditEntry {
            id: 0,
            at,
            user: self.user.clone(),
            address: self.address.map(|address| address.to_string()),
            request: tidy(&self.request),
            note: tidy(note),
            refused: false,
        }
    }
}

/// One line of bounded length, whatever a user put in it.
fn tidy(text: &str) -> String {
    let kept = text.chars().take(LONGEST_TEXT).map(|c| if c.is_control() { ' ' } else { c });
    kept.chain(text.chars().nth(LONGEST_TEXT).map(|_| '…')).collect()
}

/// For entries that do not go in with their change, as those of the control loop's frequent ones do.
pub struct AuditLog {
    waiting: Mutex<Vec<AuditEntry>>,
    writing: tokio::sync::Mutex<()>,
    /// Anyone can be refused, so they must not be able to fill the disk that way.
    refusals: Throttle<Option<IpAddr>>,
}

impl AuditLog {
    pub fn new() -> Self {
        let refusals = Throttle::new(200, Seconds(10));
        Self { waiting: Mutex::default(), writing: tokio::sync::Mutex::default(), refusals }
    }

    /// Returns once the entry is on disk. Those that arrive during a commit share the next one.
    pub async fn record(&self, store: &Store, entry: AuditEntry, from: Option<IpAddr>) {
        if entry.refused && self.refusals.take(source(from), entry.at).is_err() {
            return;
        }
        self.waiting.lock().unwrap().push(entry);
        let _turn = self.writing.lock().await;
        let entries = mem::take(&mut *self.waiting.lock().unwrap());
        if !entries.is_empty()
            && let Err(error) = store.add_audit_entries(&entries).await
        {
            // The changes have been made, so this is the next best place for them.
            tracing::error!("cannot write to the audit log: {}: {entries:?}", with_causes(&error));
        }
    }
}
