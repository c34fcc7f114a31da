//! What is past its time, and its removal from the database.
//!
//! Objects are never deleted for being unknown here, so the wrong database cannot empty a store.
//! The transaction that gives some up lists them as [`Litter`], which is how they outlast no crash.

mod deletion;
mod folders;
mod runs;

pub(super) use folders::{of_share, of_template};
pub use runs::{DueRun, Removals};
pub(super) use runs::{note_added, note_attempt, note_report, retire};
use slotwise_api::{Kept, RetentionChange, Tally};
use slotwise_units::{Seconds, Timestamp};

use super::{Result, Statement, Store, sql};
use crate::blobs::Litter;

/// The most rows that one statement deletes, since the control loop waits for it.
const ROWS: u32 = 2000;

fn discard(litter: &Litter) -> Statement {
    sql("INSERT INTO litter (record) VALUES ($1) ON CONFLICT DO NOTHING").json(litter)
}

impl Store {
    /// All that admins have set. A time from a backup reads as for ever, as it may have been
    /// lengthened since.
    pub async fn retention(&self) -> Result<RetentionChange> {
        let query =
            sql("SELECT kind, CASE WHEN epoch > $1 THEN keep_s END AS keep_s FROM retention");
        let set = self.all(query.bind(&self.restored.unwrap_or(0)), |row| {
            Ok((row.word("kind")?, row.get::<Option<u64>>("keep_s")?.map(Seconds)))
        });
        Ok(RetentionChange { keep_s: set.await?.into_iter().collect() })
    }

    pub async fn set_retention(&self, change: &RetentionChange) -> Result<()> {
        let set = |(kind, keep): (&Kept, &Option<Seconds>)| {
            sql("INSERT INTO retention (kind, keep_s, epoch) VALUES ($1, $2, $3)
                 ON CONFLICT (kind) DO UPDATE SET keep_s = $2, epoch = $3")
            .text(kind.as_str())
            .bind(&keep.map(|keep| keep.0))
            .bind(&self.epoch)
        };
        self.transact(change.keep_s.iter().map(set).collect()).await.map(drop)
    }

    /// What is due if its time runs from before `cutoff`. With `None`, all that there is.
    pub async fn tally(&self, kind: Kept, cutoff: Option<Timestamp>) -> Result<Tally> {
        let cutoff = cutoff.as_ref();
        let query = match kind {
            Kept::Logs | Kept::Outputs | Kept::Runs => runs::tally(kind, cutoff),
            Kept::JobFolders => folders::tally_of_runs(cutoff),
            Kept::Uploads => folders::tally_of_loose(cutoff),
            Kept::Shares => sql("SELECT COUNT(*) AS count, NULL AS bytes FROM shares")
                .push_with(" WHERE shared_at < ?", cutoff),
            Kept::Audit => sql("SELECT COUNT(*) AS count, NULL AS bytes FROM audit")
                .push_with(OLD_ENTRIES, cutoff),
        };
        let query = query.inside(
            "SELECT count, COALESCE(CAST(bytes AS BIGINT), 0) AS bytes FROM (",
            ") AS tally",
        );
        let read = |row: &super::Row| {
            Ok(Tally { count: row.get("count")?, size_bytes: row.get("bytes")? })
        };
        Ok(self.first(query, read).await?.unwrap_or_default())
    }

    /// One batch. Returns how many there were.
    pub async fn remove_shares(&self, cutoff: Timestamp) -> Result<u64> {
        let old = sql("SELECT id FROM shares WHERE shared_at < $1").bind(&cutoff);
        self.delete_some("DELETE FROM shares WHERE id IN (", old).await
    }

    /// Likewise.
    pub async fn remove_audit_entries(&self, cutoff: Timestamp) -> Result<u64> {
        let old = sql("SELECT id FROM audit").push_with(OLD_ENTRIES, Some(&cutoff));
        let oldest_first = old.push(" ORDER BY happened_at");
        self.delete_some("DELETE FROM audit WHERE id IN (", oldest_first).await
    }

    /// Tokens, sessions, one-time links and invitations.
    pub async fn remove_expired(&self, now: Timestamp) -> Result<()> {
        let tokens = sql("SELECT hash FROM tokens WHERE expires_at <= $1").bind(&now);
        self.delete_some("DELETE FROM tokens WHERE hash IN (", tokens).await?;
        let invitations = sql("SELECT id FROM invitations WHERE expires_at <= $1").bind(&now);
        self.delete_some("DELETE FROM invitations WHERE id IN (", invitations).await.map(drop)
    }

    /// In order, from the one that follows `after`.
    pub async fn litter(&self, after: Option<&Litter>, most: u32) -> Result<Vec<Litter>> {
        let query = match after {
            Some(after) => sql("SELECT record FROM litter WHERE record > $1").json(after),
            None => sql("SELECT record FROM litter"),
        };
        let query = query.push_with(" ORDER BY record LIMIT ?", Some(&most));
        self.all(query, |row| row.json("record")).await
    }

    pub async fn note_cleared(&self, cleared: &[Litter]) -> Result<()> {
        let delete = |litter| sql("DELETE FROM litter WHERE record = $1").json(litter);
        self.transact(cleared.iter().map(delete).collect()).await.map(drop)
    }

    /// Deletes up to [`ROWS`] of those that `keys` selects. It writes nothing if there are none.
    async fn delete_some(&self, delete: &'static str, keys: Statement) -> Result<u64> {
        if self.rows(keys.clone().push(" LIMIT 1")).await?.is_empty() {
            return Ok(0);
        }
        self.transact(vec![keys.push_with(" LIMIT ?", Some(&ROWS)).inside(delete, ")")]).await
    }
}

/// The latest entry stays, since the next is numbered from it.
const OLD_ENTRIES: &str = " WHERE happened_at < ? AND id + 0 < (SELECT MAX(id) FROM audit)";
