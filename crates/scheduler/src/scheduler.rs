//! The records of one pool, and the indexes that follow from them.

mod absorb;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use slotwise_units::{AttemptId, MilliGpus, NodeName, RunKey, TeamId, Timestamp, UserId};

use crate::host::Host;
use crate::ledger::Ledger;
use crate::life::Step;
use crate::model::*;
use crate::placement::Fleet;
use crate::queue::{Queue, Spares};
use crate::run::Run;
use crate::shared_map::SharedMap;

/// A copy shares every node and run with the original until one of them changes it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scheduler {
    policy: Policy,
    pub(crate) usage: Usage,
    pub(crate) hosts: SharedMap<NodeName, Arc<Host>>,
    workload: Workload,
    pub(crate) fleet: Fleet,
    pub(crate) runs: SharedMap<RunKey, Arc<Run>>,
    pub(crate) queue: Queue,
    pub(crate) ledger: Ledger,
    pub(crate) spares: Spares,
    /// The attempts that are getting ready, by when they were placed.
    unready: SharedMap<(Timestamp, AttemptId)>,
    /// When each group's queue limit or time limit falls.
    limits: SharedMap<(Timestamp, GroupKey)>,
    /// Offline nodes, by when they went.
    silences: BTreeSet<(Timestamp, NodeName)>,
    pub(crate) ports: SharedMap<(u16, GroupKey)>,
    /// The GPUs of each account's attempts, leaving out lost ones.
    pub(crate) held: BTreeMap<Account, MilliGpus>,
    /// Likewise of each user's, and leaving out what is borrowed.
    held_by_user: BTreeMap<UserId, MilliGpus>,
}

impl Scheduler {
    pub fn new(policy: Policy) -> Self {
        let mut scheduler = Self::default();
        scheduler.set_policy(policy);
        scheduler
    }

    pub fn restore(snapshot: Snapshot) -> Self {
        let Snapshot { policy, usage, workload, .. } = snapshot;
        let mut scheduler = Self { usage, workload, ..Self::new(policy) };
        snapshot.nodes.into_iter().for_each(|record| scheduler.set_node(record));
        for run in snapshot.runs {
            let changes = [Change::RunAdded(run.request), Change::Run(run.state)]
                .into_iter()
                .chain(run.groups.into_iter().map(Change::Group))
                .chain(run.replicas.into_iter().map(Change::Replica))
                .chain(run.attempts.into_iter().map(Change::Attempt));
            changes.for_each(|change| scheduler.absorb(&change));
        }
        scheduler
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            policy: self.policy.clone(),
            usage: self.usage.clone(),
            workload: self.workload.clone(),
            nodes: self.nodes().cloned().collect(),
            runs: self.runs().map(Run::records).collect(),
        }
    }

    pub fn apply(&mut self, event: Event, now: Timestamp) -> Vec<Change> {
        self.apply_all([event], now)
    }

    /// Takes in all the events, then enforces the limits that have passed, then starts what fits.
    pub fn apply_all(
        &mut self,
        events: impl IntoIterator<Item = Event>,
        now: Timestamp,
    ) -> Vec<Change> {
        let mut step = Step::new(self, now);
        events.into_iter().for_each(|event| step.handle(event));
        step.finish()
    }

    /// The first part of [`Self::apply_all`], for events that come one by one and are to share its
    /// pass over the queue.
    pub fn take_in(&mut self, events: Vec<Event>, now: Timestamp) -> Vec<Change> {
        let mut step = Step::new(self, now);
        events.into_iter().for_each(|event| step.handle(event));
        step.into_changes()
    }

    /// When an [`Event::Tick`] will next change something.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let limit = self.enforceable_limits().next().map(|(at, _)| at);
        let start = self.start_deadlines().next().map(|(at, _)| at);
        [limit, start, self.losses().next().map(|(at, _)| at)].into_iter().flatten().min()
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// By name.
    pub fn nodes(&self) -> impl Iterator<Item = &NodeRecord> {
        self.hosts.values().map(|host| &host.record)
    }

    pub fn node(&self, name: &NodeName) -> Option<&NodeRecord> {
        self.hosts.get(name).map(|host| &host.record)
    }

    /// Oldest first.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.runs.values().map(Arc::as_ref)
    }

    pub fn run(&self, key: RunKey) -> Option<&Run> {
        self.runs.get(&key).map(Arc::as_ref)
    }

    pub fn attempt(&self, id: AttemptId) -> Option<&Attempt> {
        self.run(id.run)?.attempt(id)
    }

    /// The attempts on a node that have not ended: all that its agent should have.
    pub fn attempts_on<'a>(
        &'a self,
        node: &NodeName,
    ) -> impl Iterator<Item = &'a Attempt> + use<'a> {
        let live = self.hosts.get(node).into_iter().flat_map(|host| &host.live);
        live.filter_map(|&id| self.attempt(id))
    }

    /// The GPUs that count against a team's quota. Those of lost attempts do not, or a team at its
    /// quota could never retry them.
    pub fn quota_used(&self, team: TeamId) -> MilliGpus {
        self.held.get(&Account { team, borrowed: false }).copied().unwrap_or_default()
    }

    /// The GPUs that count against a user's cap.
    pub fn cap_used(&self, user: UserId) -> MilliGpus {
        self.held_by_user.get(&user).copied().unwrap_or_default()
    }

    pub(crate) fn group_of(&self, attempt: AttemptId) -> Option<GroupKey> {
        Some(self.run(attempt.run)?.group_of(attempt.task)?.key())
    }

    /// Soonest first. A time limit waits while a member's node is offline, because the member may
    /// have ended in time.
    pub(crate) fn enforceable_limits(&self) -> impl Iterator<Item = (Timestamp, GroupKey)> {
        let unheard = |attempt: &Attempt| {
            let host = self.hosts.get(&attempt.placement.node);
            attempt.counts() && host.is_some_and(|host| !host.is_online())
        };
        self.limits.keys().copied().filter(move |(_, key)| {
            let run = &self.runs[&key.run];
            let mut live = run.group(key.group).2.live.iter().filter_map(|&id| run.attempt(id));
            self.silences.is_empty() || !live.any(unheard)
        })
    }

    /// When each attempt that is getting ready must be, soonest first. One whose node is offline
    /// waits, because it may be running.
    pub(crate) fn start_deadlines(&self) -> impl Iterator<Item = (Timestamp, AttemptId)> {
        let is_heard = |id| {
            let host = self.attempt(id).and_then(|attempt| self.hosts.get(&attempt.placement.node));
            host.is_some_and(|host| host.is_online())
        };
        let heard = self.unready.keys().filter(move |&&(_, id)| is_heard(id));
        heard.map(|&(placed_at, id)| (placed_at + self.policy.start_limit, id))
    }

    /// When each offline node will count as lost, soonest first.
    pub(crate) fn losses(&self) -> impl Iterator<Item = (Timestamp, &NodeName)> {
        self.silences.iter().map(|(since, name)| (*since + self.policy.node_loss_grace, name))
    }

    /// The workload once this run has arrived too, if that teaches anything.
    pub(crate) fn workload_with(&self, request: &RunRequest) -> Option<Workload> {
        let nodes = self.hosts.len() as u64;
        let workload = self.workload.with(&request.tasks, &self.fleet.capacity(), nodes);
        (workload != self.workload).then_some(workload)
    }
}
