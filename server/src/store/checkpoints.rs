//! Copies SQLite's write-ahead log into the database between commits, and not inside one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::SqlitePool;

/// How long writes gather. Longer would save work, but hold up the disk for longer at a time.
const PAUSE: Duration = Duration::from_millis(500);
/// Each round copies what was written during the one before, and so is shorter.
const ROUNDS: usize = 3;
/// The pages at which SQLite does it by itself, in the commit that gets there.
pub const BACKSTOP: &str = "25000";

#[derive(Clone, Default)]
pub struct Checkpoints {
    is_planned: Arc<AtomicBool>,
}

impl Checkpoints {
    pub fn plan(&self, readers: &SqlitePool, writer: &SqlitePool) {
        if self.is_planned.swap(true, Ordering::Relaxed) {
            return;
        }
        let (is_planned, readers, writer) =
            (self.is_planned.clone(), readers.clone(), writer.clone());
        tokio::spawn(async move {
            tokio::time::sleep(PAUSE).await;
            // The log starts again only if all of it is copied, so the last round keeps commits out.
            for pool in std::iter::repeat_n(&readers, ROUNDS).chain([&writer]) {
                // Nothing is lost if it fails, and a disk that fails will fail the next commit too.
                let _ = sqlx::query("PRAGMA wal_checkpoint(PASSIVE)").execute(pool).await;
            }
            is_planned.store(false, Ordering::Relaxed);
        });
    }
}
