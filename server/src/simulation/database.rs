//! The server's disk: the rows that writes leave, and the lengths of logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use slotwise_api::PoolRevision;
use slotwise_scheduler::{
    Attempt, Change, GroupState, ReplicaState, RunRecords, RunRequest, RunState,
};
use slotwise_units::{AttemptId, GroupIndex, NodeName, PoolName, RunId, RunKey, TaskIndex};

use super::users;
use crate::ledger::{Holding, Sums};
use crate::model::{NodeEntry, RunInfo};
use crate::store::{Recovered, Write};

#[derive(Default)]
pub struct Database {
    pub runs: BTreeMap<RunKey, Run>,
    pub logs: BTreeMap<AttemptId, u64>,
    pool: Option<Arc<PoolRevision>>,
    pool_records: BTreeMap<&'static str, (PoolName, Change)>,
    nodes: BTreeMap<NodeName, NodeEntry>,
    holdings: BTreeMap<AttemptId, Holding>,
    last_numbers: BTreeMap<String, u64>,
}

pub struct Run {
    pub info: Arc<RunInfo>,
    pub state: Option<RunState>,
    pub attempts: BTreeMap<AttemptId, Attempt>,
    pub retired: bool,
    request: Arc<RunRequest>,
    groups: BTreeMap<GroupIndex, GroupState>,
    replicas: BTreeMap<(TaskIndex, u32), ReplicaState>,
}

impl Database {
    pub fn attempt(&self, id: AttemptId) -> Option<&Attempt> {
        self.runs.get(&id.run)?.attempts.get(&id)
    }

    pub fn live_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.runs.values().flat_map(|run| run.attempts.values()).filter(|it| it.is_live())
    }

    pub fn submitted_under(&self, key: &str) -> Option<&Run> {
        self.runs.values().find(|run| run.info.submission.as_ref().is_some_and(|it| it.key == key))
    }

    /// A run whose submission key is taken, for which the store would refuse the whole batch.
    pub fn conflict<'a>(&self, writes: &'a [Write]) -> Option<&'a RunId> {
        let mut keys = Vec::new();
        writes.iter().find_map(|write| {
            let Write::RunAdded { info, .. } = write else { return None };
            let key = &info.submission.as_ref()?.key;
            let is_taken = keys.contains(&key) || self.submitted_under(key).is_some();
            keys.push(key);
            is_taken.then_some(&info.id)
        })
    }

    pub fn commit(&mut self, writes: &[Write]) {
        writes.iter().cloned().for_each(|write| self.write(write));
    }

    fn write(&mut self, write: Write) {
        match write {
            Write::PoolRevision { revision, .. } => self.pool = Some(revision),
            Write::PoolRecord { pool, kind, change } => {
                self.pool_records.insert(kind, (pool, change));
            }
            Write::Node(node) => drop(self.nodes.insert(node.offer.machine.name.clone(), *node)),
            Write::RunAdded { info, number, request, .. } => {
                self.last_numbers.insert(info.job.workflow.name.clone(), number);
                let (state, attempts, groups, replicas) = Default::default();
                let run = Run { info, state, attempts, retired: false, request, groups, replicas };
                assert!(self.runs.insert(run.info.key, run).is_none(), "a run's key is used again");
            }
            Write::Run(state) => drop(self.run(state.run).state.replace(state)),
            Write::Group(state) => drop(self.run(state.run).groups.insert(state.group, state)),
            Write::Replica(state) => {
                self.run(state.run).replicas.insert((state.task, state.replica), state);
            }
            Write::Attempt { attempt, .. } => {
                self.run(attempt.id.run).attempts.insert(attempt.id, attempt);
            }
            Write::Holding(holding) => {
                self.holdings.insert(holding.tenancy.attempt, *holding);
            }
            Write::Settled { attempt, .. } => {
                assert!(self.holdings.remove(&attempt).is_some(), "{attempt} is charged twice");
            }
            Write::RunRetired(key) => self.run(key).retired = true,
            // A starting server reads none of the rest that arises here.
            _ => {}
        }
    }

    fn run(&mut self, key: RunKey) -> &mut Run {
        self.runs.get_mut(&key).expect("promise 1: a run has records, and is not on disk itself")
    }

    pub fn has_open_accounts(&self) -> bool {
        !self.holdings.is_empty()
    }

    pub fn recover(&self) -> Recovered {
        let live = self.runs.values().filter(|run| !run.retired).map(|run| {
            let records = RunRecords {
                request: run.request.clone(),
                state: run.state.clone().expect("a run is added with its first state"),
                groups: run.groups.values().cloned().collect(),
                replicas: run.replicas.values().copied().collect(),
                attempts: run.attempts.values().cloned().collect(),
            };
            (RunInfo::clone(&run.info), records)
        });
        Recovered {
            teams: users::teams(),
            pools: self.pool.as_deref().cloned().into_iter().collect(),
            pool_records: self.pool_records.values().cloned().collect(),
            nodes: self.nodes.values().cloned().collect(),
            runs: live.collect(),
            books: Sums { holdings: self.holdings.values().cloned().collect(), ..Sums::default() },
            last_key: self.runs.keys().next_back().copied(),
            last_numbers: self.last_numbers.clone(),
            ..Recovered::default()
        }
    }
}
