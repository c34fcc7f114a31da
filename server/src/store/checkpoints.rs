//! Copies SQLite's write-ahead log into the database between commits, and not inside one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rusqlite::{Connection, ffi};

use super::Result;
use super::sqlite::Sqlite;

/// How long writes gather. Longer would save work, but hold up the disk for longer at a time.
const PAUSE: Duration = Duration::from_millis(500);
/// Each round copies what was written during the one before, and so is shorter.
const ROUNDS: usize = 3;
/// The pages at which SQLite does it by itself, in the commit that gets there.
pub const BACKSTOP: u32 = 25_000;

#[derive(Clone, Default)]
pub struct Checkpoints {
    is_planned: Arc<AtomicBool>,
}

impl Checkpoints {
    pub fn plan(&self, sqlite: &Arc<Sqlite>) {
        if self.is_planned.swap(true, Ordering::Relaxed) {
            return;
        }
        let (is_planned, sqlite) = (self.is_planned.clone(), sqlite.clone());
        tokio::spawn(async move {
            tokio::time::sleep(PAUSE).await;
            // Nothing is lost if one fails, and a disk that fails will fail the next commit too.
            for _ in 0..ROUNDS {
                let _ = sqlite.read(copy).await;
            }
            // The log starts again only if all of it is copied, so the last round keeps commits out.
            let _ = sqlite.write(|writer| copy(writer)).await;
            is_planned.store(false, Ordering::Relaxed);
        });
    }
}

/// Fails unless the file then has everything, as closing does not.
pub fn copy_all(connection: &Connection) -> Result<()> {
    let is_held_up =
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    let busy = || rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None);
    if is_held_up { Err(busy().into()) } else { Ok(()) }
}

fn copy(connection: &Connection) -> Result<()> {
    Ok(connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?)
}
