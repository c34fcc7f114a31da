//! Replaces one record at a time, and keeps every index in step with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use slotwise_units::{AttemptId, GroupIndex, MilliGpus, NodeName, Timestamp};

use super::Scheduler;
use crate::host::{Host, Load};
use crate::ledger::Lease;
use crate::model::*;
use crate::queue::{Entry, Queue};
use crate::run::Run;
use crate::shared_map::SharedMap;

impl Scheduler {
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

    pub(super) fn set_policy(&mut self, policy: Policy) {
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

    pub(super) fn set_node(&mut self, record: NodeRecord) {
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
