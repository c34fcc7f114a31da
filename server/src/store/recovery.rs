//! Reads back all that a starting server keeps in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use slotwise_api::agent::AgentId;
use slotwise_api::{PoolRevision, Team};
use slotwise_scheduler::{Change, RunRecords, RunRequest};
use slotwise_units::{PoolName, RunKey};

use super::runs::{RUN_WITH_SPEC, read_run};
use super::{Result, Row, Statement, Store, sql};
use crate::clock;
use crate::joining::{JoinToken, Membership};
use crate::ledger::Sums;
use crate::model::{NodeEntry, RunInfo, Volume};

/// Rows are larger than what is made of them, so only this many runs are read at once.
const PAGE: u32 = 1000;

#[derive(Debug, Default)]
pub struct Recovered {
    pub teams: Vec<Team>,
    /// The latest revision of each, in the order in which the pools were made.
    pub pools: Vec<PoolRevision>,
    pub pool_records: Vec<(PoolName, Change)>,
    pub nodes: Vec<NodeEntry>,
    pub join_tokens: Vec<JoinToken>,
    pub memberships: Vec<Membership>,
    pub runs: Vec<(RunInfo, RunRecords)>,
    pub volumes: Vec<Volume>,
    pub books: Sums,
    pub last_key: Option<RunKey>,
    pub last_numbers: BTreeMap<String, u64>,
}

impl Store {
    pub async fn recover(&self) -> Result<Recovered> {
        let numbers = sql("SELECT name, MAX(number) AS number FROM (
                 SELECT name, MAX(number) AS number FROM runs GROUP BY name
                 UNION ALL SELECT name, MAX(number) FROM deleted_runs GROUP BY name
             ) AS both_kinds GROUP BY name");
        let numbers = self.all(numbers, |row| Ok((row.get("name")?, row.get("number")?))).await?;
        let records = sql("SELECT pool, record FROM pool_records");
        let pool_records =
            self.all(records, |row| Ok((row.get("pool")?, row.json("record")?))).await?;
        let last_key = sql("SELECT MAX(last) AS last FROM (
                 SELECT MAX(run_key) AS last FROM runs UNION ALL SELECT MAX(run_key) FROM deleted_runs
             ) AS both_kinds");
        // Nodes and the object store may still have runs that a restored backup does not. Keys go
        // on from the epoch, which follows the clock, so that a new run is never taken for one.
        let floor = (self.epoch() > 1).then(|| RunKey(self.epoch()));
        Ok(Recovered {
            teams: self.teams().await?,
            pools: self.latest_revisions().await?,
            pool_records,
            nodes: self
                .all(sql("SELECT agent, pool, offer, drains, labels FROM nodes"), read_node)
                .await?,
            join_tokens: self
                .all(sql("SELECT record FROM join_tokens"), |row| row.json("record"))
                .await?,
            memberships: self
                .all(sql("SELECT record FROM agents"), |row| row.json("record"))
                .await?,
            runs: self.live_runs().await?,
            volumes: self.all(sql("SELECT record FROM volumes"), |row| row.json("record")).await?,
            books: self.open_books(clock::now()).await?,
            last_key: self.first(last_key, |row| row.get("last")).await?.flatten().max(floor),
            last_numbers: numbers.into_iter().collect(),
        })
    }

    async fn live_runs(&self) -> Result<Vec<(RunInfo, RunRecords)>> {
        let (mut runs, mut after) = (Vec::new(), RunKey(0));
        loop {
            let page = self.live_runs_after(after).await?;
            let Some(&last) = page.keys().next_back() else { return Ok(runs) };
            runs.extend(page.into_values().map(|(info, mut records)| {
                records.request = Arc::new(RunRequest::clone(&records.request));
                records.groups.shrink_to_fit();
                (RunInfo { job: info.job.compact(), ..info }, records)
            }));
            after = last;
        }
    }

    async fn live_runs_after(
        &self,
        after: RunKey,
    ) -> Result<BTreeMap<RunKey, (RunInfo, RunRecords)>> {
        let in_page = |query: Statement| {
            let keys = "run_key IN (SELECT run_key FROM runs WHERE live = 1 AND run_key > $1
                 ORDER BY run_key LIMIT $2)";
            query.push(keys).bind(&after).bind(&PAGE)
        };
        let runs = self.all(in_page(sql(RUN_WITH_SPEC).push(" WHERE runs.")), read_run).await?;
        let mut runs: BTreeMap<_, _> = runs.into_iter().map(|run| (run.0.key, run)).collect();
        type Add = fn(&mut RunRecords, &Row) -> Result<()>;
        let tables: [(&'static str, Add); 3] = [
            ("run_groups", |run, row| row.json("record").map(|state| run.groups.push(state))),
            ("replicas", |run, row| row.json("record").map(|state| run.replicas.push(state))),
            ("attempts", |run, row| row.json("record").map(|state| run.attempts.push(state))),
        ];
        for (table, add) in tables {
            let query = sql("SELECT run_key, record FROM ").push(table).push(" WHERE ");
            for row in self.rows(in_page(query)).await? {
                if let Some((_, records)) = runs.get_mut(&row.get("run_key")?) {
                    add(records, &row)?;
                }
            }
        }
        Ok(runs)
    }
}

fn read_node(row: &Row) -> Result<NodeEntry> {
    Ok(NodeEntry {
        agent: AgentId(row.get("agent")?),
        pool: row.get("pool")?,
        offer: row.json("offer")?,
        drains: row.json("drains")?,
        labels: row.json("labels")?,
    })
}
