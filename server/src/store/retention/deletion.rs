//! Deleting runs, and what stays of them.

use slotwise_units::{RunId, RunKey, TeamId, Timestamp};

use super::{ROWS, discard, folders};
use crate::blobs::Litter;
use crate::store::{Result, Store, sql};

/// Those that refer to a run come before its own. The ledger keeps its lines.
const TABLES: [&str; 9] = [
    "samples",
    "attempts",
    "replicas",
    "run_groups",
    "run_specs",
    "run_labels",
    "run_sources",
    "webhook_messages",
    "runs",
];

impl Store {
    /// None of the runs may be live.
    pub async fn delete_runs(&self, keys: &[RunKey], now: Timestamp) -> Result<()> {
        // A long run of many replicas has too many of these for one transaction.
        let samples = "DELETE FROM samples WHERE (run_key, task, replica, number, taken_at) IN (";
        let theirs =
            sql("SELECT run_key, task, replica, number, taken_at FROM samples WHERE run_key")
                .among(keys);
        let surplus = theirs.clone().push_with(" LIMIT 1 OFFSET ?", Some(&ROWS));
        while !self.rows(surplus.clone()).await?.is_empty() {
            self.delete_some(samples, theirs.clone()).await?;
        }

        let completed = sql("SELECT runs.run_key, group_names
             FROM runs JOIN run_specs ON run_specs.run_key = runs.run_key
             WHERE status || '' = 'COMPLETED' AND runs.run_key");
        let durations = self.durations(completed.among(keys)).await?;
        let mut statements = folders::take_from(keys, now);
        for key in keys {
            let durations = durations.get(key).and_then(|it| serde_json::to_string(it).ok());
            let remains = sql(
                "INSERT INTO deleted_runs (run_key, id, name, number, user_id, team_id, labels,
                                           submission_key, fingerprint, durations, deleted_at)
                 SELECT run_key, id, name, number, user_id, team_id, labels,
                        submission_key, fingerprint, $2, $3
                 FROM runs WHERE run_key = $1",
            );
            statements.push(remains.bind(key).bind(&durations).bind(&now));
            statements.push(discard(&Litter::Run(*key)));
        }
        let delete = |table| sql("DELETE FROM ").push(table).push(" WHERE run_key").among(keys);
        statements.extend(TABLES.map(delete));
        self.transact(statements).await.map(drop)
    }

    /// Whose it was, and when it was deleted.
    pub async fn deleted_run(&self, id: &RunId) -> Result<Option<(TeamId, Timestamp)>> {
        let query = sql("SELECT team_id, deleted_at FROM deleted_runs WHERE id = $1").bind(id);
        self.first(query, |row| Ok((row.get("team_id")?, row.get("deleted_at")?))).await
    }

    pub async fn is_live(&self, run: RunKey) -> Result<bool> {
        let query = sql("SELECT live FROM runs WHERE run_key = $1").bind(&run);
        Ok(self.first(query, |row| row.get("live")).await?.unwrap_or(false))
    }

    /// A run that cannot do without this one, with its team, and whether it is a restart.
    pub async fn dependant(&self, run: RunKey) -> Result<Option<(RunId, TeamId, bool)>> {
        let query = sql("SELECT id, team_id, is_restart
             FROM run_sources JOIN runs ON runs.run_key = run_sources.run_key
             WHERE source_key = $1 AND (is_restart = 1 OR live + 0 = 1) LIMIT 1");
        self.first(query.bind(&run), |row| {
            Ok((row.get("id")?, row.get("team_id")?, row.get("is_restart")?))
        })
        .await
    }
}
