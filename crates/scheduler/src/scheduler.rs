//! The records of one pool, and the indexes that follow from them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use slotwise_units::{
    AttemptId, GroupIndex, MilliGpus, NodeName, RunKey, TeamId, Timestamp, UserId,
};

use crate::host::{Host, Load};
use crate::ledger::{Lease, Ledger};
use crate::life::Step;
use crate::model::*;
use crate::placement::Fleet;
use crate::queue::{Entry, Queue, Spares};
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

    /// Follows another scheduler, deciding nothing.
    pub fn absorb(&mut self, change: &Change) {
        match change {
            Change::Policy(policy) => self.set_policy(policy.clone()),
            Change::Usage(usage) => self.usage = usage.clone(),
            Change::Workload(workload) => self.set_workload(workload),
            Change::Node(record) => self.set_node(record.clone()),
            Change::NodeRemoved(name) => drop(self.take_host(name)),
            Change::RunAdded(request) => {
                if self.run(request.key).is_none() {
                    self.runs.insert(request.key, Run::new(request.clone()).into());
                }
            }
            Change::Run(state) => self.set_run(state),
            Change::Group(state) => self.set_group(state),
            Change::Replica(state) => {
                if let Some(key) = self.group_of(state.latest_attempt()) {
                    self.edit_group(key, |run| run.set_replica(*state));
                }
            }
            Change::Attempt(attempt) => self.set_attempt(attempt),
            Change::RunRetired(key) => drop(self.runs.remove(key)),
        }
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

    /// The GPUs that a team's `HIGH` and `NORMAL` work has held on average, recent times counting
    /// most.
    pub fn recent_usage(&self, team: TeamId) -> MilliGpus {
        self.usage.gpus(Account { team, borrowed: false })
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

    fn set_policy(&mut self, policy: Policy) {
        if policy.user_cap.is_some() != self.policy.user_cap.is_some() {
            self.queue = Queue::of(self.runs(), policy.user_cap.is_some());
        }
        self.policy = policy;
    }

    fn set_workload(&mut self, workload: &Workload) {
        if workload.settled != self.workload.settled {
            self.fleet.relearn(&workload.settled, self.hosts.values_mut().map(Arc::make_mut));
        }
        self.workload = workload.clone();
    }

    fn take_host(&mut self, name: &NodeName) -> Option<Host> {
        self.spares.forget_fits();
        let host = Arc::unwrap_or_clone(self.hosts.remove(name)?);
        self.fleet.leave(&host);
        self.ledger.remove_node(name);
        if let Presence::Offline { since } = host.record.presence {
            self.silences.remove(&(since, name.clone()));
        }
        Some(host)
    }

    fn set_node(&mut self, record: NodeRecord) {
        let name = record.node.name.clone();
        let live = self.take_host(&name).map(|host| host.live).unwrap_or_default();
        let mut load = Load::idle(&record.node);
        for &id in &live {
            if let Some((attempt, group)) = self.attempt(id).zip(self.group_of(id)) {
                load.add(&record.node, &attempt.placement, group);
            }
        }
        if let Presence::Offline { since } = record.presence {
            self.silences.insert((since, name.clone()));
        }
        let hardware = Arc::new(Hardware::of(&record.node));
        let outlook = self.fleet.outlook(&hardware, &self.workload.settled);
        let host = Host { record, load, live, hardware, outlook };
        self.fleet.join(&host);
        self.hosts.insert(name.clone(), host.into());
        if let Some(host) = self.hosts.get(&name).filter(|host| host.takes_work()) {
            let lease = |&id: &AttemptId| Lease::of(self.run(id.run)?, self.attempt(id)?);
            let leases = host.live.iter().filter_map(lease).collect();
            self.ledger.add_node(host, leases);
        }
    }

    fn set_run(&mut self, state: &RunState) {
        let Some(run) = self.runs.get_mut(&state.run).map(Arc::make_mut) else { return };
        // The node of its volume is part of what each of its groups asks for.
        let moved = if run.state.node == state.node { 0 } else { run.groups().len() };
        let groups = (0..).map(GroupIndex).take(moved);
        let before: Vec<_> = groups.clone().map(|group| Entry::of(run, group)).collect();
        run.state = state.clone();
        for (group, before) in groups.zip(before) {
            self.queue.replace(before, Entry::of(run, group));
        }
    }

    fn set_group(&mut self, state: &GroupState) {
        let started = self.edit_group(state.key(), |run| {
            let before = run.group(state.group).1.started_at;
            run.set_group(state.clone());
            before != state.started_at
        });
        if started == Some(true) {
            for id in self.runs[&state.run].group(state.group).2.live.clone() {
                self.renew_lease(id);
            }
        }
    }

    fn renew_lease(&mut self, id: AttemptId) {
        let Some(run) = self.runs.get(&id.run) else { return };
        let Some(attempt) = run.attempt(id) else { return };
        if let Some(host) = self.hosts.get(&attempt.placement.node) {
            self.ledger.set_lease(host, id, Lease::of(run, attempt));
        }
    }

    fn set_attempt(&mut self, attempt: &Attempt) {
        let Some(key) = self.group_of(attempt.id) else { return };
        let old = self.edit_group(key, |run| run.set_attempt(attempt.clone())).flatten();

        let unready = |attempt: &Attempt| {
            let awaited = attempt.goal != Goal::Stop && attempt.phase < Phase::Ready;
            awaited.then_some((attempt.placed_at, attempt.id))
        };
        replace(&mut self.unready, old.as_ref().and_then(unready), unready(attempt));

        let run = &self.runs[&key.run];
        let charges = (old.as_ref().map(Attempt::charge).unwrap_or_default(), attempt.charge());
        recharge(&mut self.held, run.account(), charges);
        if let Some(user) = run.request().capped_user() {
            recharge(&mut self.held_by_user, user, charges);
        }

        if old.is_some_and(|old| old.is_live()) != attempt.is_live()
            && let Some(host) = self.hosts.get_mut(&attempt.placement.node)
        {
            self.fleet.update(Arc::make_mut(host), |Host { record, load, live, .. }| {
                if attempt.is_live() {
                    live.insert(attempt.id);
                    load.add(&record.node, &attempt.placement, key);
                } else {
                    live.remove(&attempt.id);
                    load.remove(&record.node, &attempt.placement, key);
                }
            });
        }
        self.renew_lease(attempt.id);
    }

    /// Keeps the indexes of groups in step with an edit that concerns one of them.
    fn edit_group<T>(&mut self, key: GroupKey, edit: impl FnOnce(&mut Run) -> T) -> Option<T> {
        let run = Arc::make_mut(self.runs.get_mut(&key.run)?);
        run.groups().get(key.group.position())?;
        let entries = |run: &Run| {
            let state = run.group(key.group).1;
            let port = state.port.filter(|_| state.ended_at.is_none());
            let limit = limit_of(run, key.group);
            (Entry::of(run, key.group), limit.map(|at| (at, key)), port.map(|port| (port, key)))
        };
        let before = entries(run);
        let result = edit(run);
        let after = entries(run);
        self.queue.replace(before.0, after.0);
        replace(&mut self.limits, before.1, after.1);
        replace(&mut self.ports, before.2, after.2);
        Some(result)
    }
}

fn limit_of(run: &Run, group: GroupIndex) -> Option<Timestamp> {
    let (request, state, _) = run.group(group);
    match state.placed_at {
        _ if state.outcome.is_some() => None,
        None => Some(state.queued_at? + request.queue_limit?),
        Some(_) => Some(state.started_at? + request.time_limit?),
    }
}

fn recharge<K: Ord>(held: &mut BTreeMap<K, MilliGpus>, key: K, (old, new): (MilliGpus, MilliGpus)) {
    let total = (held.remove(&key).unwrap_or_default() + new).saturating_sub(old);
    held.extend((!total.is_zero()).then_some((key, total)));
}

fn replace<T: Ord + Clone>(index: &mut SharedMap<T>, old: Option<T>, new: Option<T>) {
    if old != new {
        if let Some(old) = old {
            index.remove(&old);
        }
        if let Some(new) = new {
            index.insert(new, ());
        }
    }
}
