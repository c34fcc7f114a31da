//! What each run has in the store, and which runs are due to lose it.

use std::collections::BTreeMap;

use slotwise_api::Kept;
use slotwise_scheduler::Attempt;
use slotwise_units::{RunKey, Timestamp};

use super::{discard, folders};
use crate::blobs::{Blob, Litter};
use crate::model::{Report, RunInfo};
use crate::store::{Result, Statement, Store, sql};

/// A run's time counts from the end of the last run that has its results, or those of its restart.
const IS_DUE: &str = " AND ended_at < ? AND NOT EXISTS (
    SELECT 1 FROM run_sources AS near
    LEFT JOIN run_sources AS far ON far.source_key = near.run_key AND near.is_restart = 1
    JOIN runs AS later ON later.run_key IN (near.run_key, far.run_key)
    WHERE near.source_key = runs.run_key AND (later.live + 0 = 1 OR later.ended_at + 0 >= ?))";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DueRun {
    pub key: RunKey,
    pub ended_at: Timestamp,
    pub replicas: u32,
}

/// When a run lost each of its parts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Removals {
    pub logs: Option<Timestamp>,
    pub outputs: Option<Timestamp>,
    pub folder: Option<Timestamp>,
}

/// The ended runs that still have `kind`, in the words of that kind's index.
const fn having(kind: Kept) -> &'static str {
    match kind {
        Kept::Logs => " FROM runs WHERE live = 0 AND logs_removed_at IS NULL",
        Kept::Outputs => {
            " FROM runs WHERE live = 0 AND outputs_removed_at IS NULL AND outputs_size > 0"
        }
        Kept::JobFolders => " FROM runs WHERE live = 0 AND folder IS NOT NULL",
        _ => " FROM runs WHERE live < 1",
    }
}

fn due(select: &'static str, kind: Kept, cutoff: Option<&Timestamp>) -> Statement {
    // A restart names the folder itself, and so keeps it.
    let test = if kind == Kept::JobFolders { " AND ended_at < ?" } else { IS_DUE };
    sql(select).push(having(kind)).push_with(test, cutoff)
}

pub(super) fn tally(kind: Kept, cutoff: Option<&Timestamp>) -> Statement {
    let select = match kind {
        Kept::Logs => "SELECT COUNT(*) AS count, SUM(logs_size) AS bytes",
        Kept::Outputs => "SELECT COUNT(*) AS count, SUM(outputs_size) AS bytes",
        _ => "SELECT COUNT(*) AS count, NULL AS bytes",
    };
    due(select, kind, cutoff)
}

/// What a new run refers to.
pub fn note_added(run: &RunInfo) -> Vec<Statement> {
    let inputs = run.job.inputs().map(|attempt| (attempt.run, false));
    let sources: BTreeMap<_, _> =
        inputs.chain(run.job.reused.values().map(|&key| (key, true))).collect();
    let source = |(source, is_restart): (&RunKey, &bool)| {
        sql("INSERT INTO run_sources (source_key, run_key, is_restart) VALUES ($1, $2, $3)")
            .bind(source)
            .bind(&run.key)
            .bind(is_restart)
    };
    let folder = run.job.folder.iter().flat_map(|folder| folders::give_to(run.key, folder));
    sources.iter().map(source).chain(folder).collect()
}

/// Gives up the output of an attempt that no longer counts, unless a run took it while it did.
pub fn note_attempt(attempt: &Attempt) -> Vec<Statement> {
    const UNREAD: &str = " AND run_key = $1 AND task = $2 AND replica = $3 AND number = $4
        AND NOT EXISTS (SELECT 1 FROM run_sources WHERE source_key = $1)";
    if attempt.counts() || attempt.is_live() {
        return Vec::new();
    }
    // One that its node never reported has no length, and may have sent a part.
    let litter = sql("INSERT INTO litter (record) SELECT $5 FROM attempts
         WHERE COALESCE(output_bytes, 1) > 0")
    .push(UNREAD)
    .push(" ON CONFLICT DO NOTHING")
    .attempt(attempt.id)
    .json(&Litter::Blob(Blob::Output(attempt.id)));
    let length = sql("UPDATE attempts SET output_bytes = 0 WHERE output_bytes > 0").push(UNREAD);
    vec![litter, length.attempt(attempt.id)]
}

/// Gives up an output that never arrived whole.
pub fn note_report(report: &Report) -> Option<Statement> {
    let has_part = report.remains.is_some_and(|remains| remains.has_part_of_output);
    has_part.then(|| discard(&Litter::Blob(Blob::Output(report.id))))
}

pub fn retire(run: RunKey) -> Statement {
    sql("UPDATE runs SET live = 0, (logs_size, outputs_size) = (
             SELECT COALESCE(SUM(log_bytes), 0), COALESCE(SUM(output_bytes), 0)
             FROM attempts WHERE run_key = $1)
         WHERE run_key = $1")
    .bind(&run)
}

impl Store {
    /// The runs that are due to lose `kind`, in the order in which they ended.
    pub async fn due_runs(
        &self,
        kind: Kept,
        cutoff: Timestamp,
        after: Option<DueRun>,
        most: u32,
    ) -> Result<Vec<DueRun>> {
        let query = due("SELECT run_key, ended_at, replicas", kind, Some(&cutoff))
            .push_with(" AND (ended_at, run_key) > (?", after.map(|it| it.ended_at).as_ref())
            .push_with(", ?)", after.map(|it| it.key).as_ref())
            .push_with(" ORDER BY ended_at, run_key LIMIT ?", Some(&most));
        self.all(query, |row| {
            let (key, ended_at) = (row.get("run_key")?, row.get("ended_at")?);
            Ok(DueRun { key, ended_at, replicas: row.get("replicas")? })
        })
        .await
    }

    /// Those of `keys` that are still there, and whose results no run has taken meanwhile.
    pub async fn still_due(
        &self,
        kind: Kept,
        cutoff: Timestamp,
        keys: &[RunKey],
    ) -> Result<Vec<RunKey>> {
        let chosen = sql("SELECT run_key FROM runs WHERE run_key").among(keys);
        let query = match kind {
            Kept::JobFolders => chosen,
            _ => chosen.push_with(IS_DUE, Some(&cutoff)),
        };
        self.all(query, |row| row.get("run_key")).await
    }

    /// Takes their logs, their outputs or their job folders from the runs, or else deletes them.
    pub async fn remove_of_runs(&self, kind: Kept, keys: &[RunKey], now: Timestamp) -> Result<()> {
        let mark = |update, litter: fn(RunKey) -> Litter| {
            let marked = sql(update).bind(&now).among(keys);
            keys.iter().map(|&key| discard(&litter(key))).chain([marked]).collect()
        };
        let statements = match kind {
            Kept::Logs => mark("UPDATE runs SET logs_removed_at = $1 WHERE run_key", Litter::Logs),
            Kept::Outputs => {
                mark("UPDATE runs SET outputs_removed_at = $1 WHERE run_key", Litter::Outputs)
            }
            Kept::JobFolders => folders::take_from(keys, now),
            _ => return self.delete_runs(keys, now).await,
        };
        self.transact(statements).await.map(drop)
    }

    /// `None` if the run itself has been deleted.
    pub async fn removals(&self, run: RunKey) -> Result<Option<Removals>> {
        let query = sql("SELECT logs_removed_at, outputs_removed_at, folder_removed_at
             FROM runs WHERE run_key = $1");
        self.first(query.bind(&run), |row| {
            Ok(Removals {
                logs: row.get("logs_removed_at")?,
                outputs: row.get("outputs_removed_at")?,
                folder: row.get("folder_removed_at")?,
            })
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use sqlx::{Connection, Row, SqliteConnection};

    use super::*;

    /// With any other, each sweep would read past all the runs that have lost that kind already.
    #[tokio::test]
    async fn each_kind_is_found_by_its_own_index() {
        let mut database = SqliteConnection::connect("sqlite::memory:").await.unwrap();
        crate::store::database::migrator().run(&mut database).await.unwrap();
        for (kind, index) in [
            (Kept::Logs, "runs_with_logs"),
            (Kept::Outputs, "runs_with_outputs"),
            (Kept::JobFolders, "runs_with_folders"),
            (Kept::Runs, "runs_ended"),
        ] {
            let query = due("EXPLAIN QUERY PLAN SELECT replicas", kind, Some(&Timestamp(1)));
            let steps = query.into_query().fetch_all(&mut database).await.unwrap();
            let plan: String = steps.iter().map(|step| step.get::<&str, _>("detail")).collect();
            assert!(plan.contains(index) && !plan.contains("SCAN"), "{plan}");
        }
    }
}
