//! How long the groups of a job's latest completed runs took.

use std::collections::BTreeMap;

use slotwise_plan::{History, RUNS_REMEMBERED};
use slotwise_scheduler::GroupState;
use slotwise_units::{RunKey, Seconds, TeamId};

use super::{Result, Statement, Store, sql};

/// For each run, its groups by name.
type Durations = BTreeMap<RunKey, Vec<(String, Seconds)>>;

impl Store {
    pub async fn job_history(&self, team: TeamId, name: &str) -> Result<History> {
        let latest = |query| sql(query).bind(&team).text(name).bind(&RUNS_REMEMBERED);
        // With a bare value for its limit, SQLite would prepare a query again each time.
        let kept = latest(
            "SELECT runs.run_key, group_names
             FROM runs JOIN run_specs ON run_specs.run_key = runs.run_key
             WHERE team_id = $1 AND name = $2 AND status = 'COMPLETED'
             ORDER BY runs.run_key DESC LIMIT $3 + 0",
        );
        let deleted = latest(
            "SELECT run_key, durations FROM deleted_runs
             WHERE team_id = $1 AND name = $2 AND durations IS NOT NULL
             ORDER BY run_key DESC LIMIT $3 + 0",
        );
        let mut runs = self.durations(kept).await?;
        runs.extend(
            self.all(deleted, |row| Ok((row.get("run_key")?, row.json("durations")?))).await?,
        );
        Ok(runs.into_values().rev().take(RUNS_REMEMBERED as usize).flatten().collect())
    }

    /// `runs` selects `run_key` and `group_names`.
    pub(super) async fn durations(&self, runs: Statement) -> Result<Durations> {
        let names = self.all(runs, |row| Ok((row.get("run_key")?, row.json("group_names")?)));
        let names: BTreeMap<RunKey, Vec<String>> = names.await?.into_iter().collect();
        let mut durations = Durations::new();
        if names.is_empty() {
            return Ok(durations);
        }

        let keys: Vec<_> = names.keys().copied().collect();
        let groups = sql("SELECT record FROM run_groups WHERE run_key").among(&keys);
        // A group that a restart did not repeat has no start.
        let sample = |group: &GroupState| {
            let name = names.get(&group.run)?.get(group.group.position())?;
            Some((name.clone(), group.ended_at?.since(group.started_at?)))
        };
        for group in self.all(groups, |row| row.json::<GroupState>("record")).await? {
            durations.entry(group.run).or_default().extend(sample(&group));
        }
        Ok(durations)
    }
}
