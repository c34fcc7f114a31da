//! The life cycle: what each event does to nodes, runs, groups and attempts.

mod attempts;
mod evictions;
mod groups;
mod nodes;
mod starts;

use std::collections::BTreeSet;

use slotwise_units::{RunKey, Timestamp};

use crate::model::*;
use crate::{Run, Scheduler};

/// One batch of events being applied.
pub(crate) struct Step<'a> {
    scheduler: &'a mut Scheduler,
    now: Timestamp,
    changes: Vec<Change>,
    /// Groups that may be able to move on. A list of work, not recursion: a failure can pass down
    /// a chain of thousands.
    unsettled: BTreeSet<GroupKey>,
}

impl<'a> Step<'a> {
    pub fn new(scheduler: &'a mut Scheduler, now: Timestamp) -> Self {
        Self { scheduler, now, changes: Vec::new(), unsettled: BTreeSet::new() }
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::PolicySet(policy) if policy == *self.scheduler.policy() => {}
            Event::PolicySet(policy) => self.record(Change::Policy(policy)),
            Event::NodeJoined(node) => self.set_node(node.into(), Presence::Online),
            Event::NodeUpdated(node) => self.update_node(node),
            Event::NodeDisconnected(name) => self.disconnect(&name),
            Event::NodeRemoved(name) => self.remove_node(&name),
            Event::Submit(request) => self.submit(request),
            Event::Cancel(run) => self.cancel(run, Outcome::CANCELED),
            Event::Revoke(run) => self.cancel(run, Outcome::REVOKED),
            Event::Attempt(id, report) => self.hear(id, report),
            Event::Tick => {}
        }
        self.settle();
    }

    pub fn finish(mut self) -> Vec<Change> {
        self.lose_silent_nodes();
        self.settle();
        self.enforce_start_limit();
        self.enforce_limits();
        self.settle();
        self.start_what_fits();
        self.changes
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.changes
    }

    /// The only way in which a step alters the scheduler.
    fn record(&mut self, change: Change) {
        if self.scheduler.usage.at < self.now && self.bears_on_usage(&change) {
            let Scheduler { usage, held, .. } = &*self.scheduler;
            let usage = usage.advanced(held, self.scheduler.policy().usage_half_life, self.now);
            self.record(Change::Usage(usage));
        }
        self.scheduler.absorb(&change);
        self.changes.push(change);
    }

    /// Whether the change alters the rate at which usage grows or fades, or needs it up to date.
    fn bears_on_usage(&self, change: &Change) -> bool {
        match change {
            Change::RunAdded(_) => true,
            Change::Policy(_) => self.scheduler.runs().next().is_some(),
            Change::Attempt(new) => {
                let old = self.scheduler.attempt(new.id).map(Attempt::charge);
                old.unwrap_or_default() != new.charge()
            }
            _ => false,
        }
    }

    /// Runs are retired only as the last act of settling, so one that is being handled exists.
    fn run(&self, key: RunKey) -> &Run {
        &self.scheduler.runs[&key]
    }

    fn edit_run(&mut self, key: RunKey, edit: impl FnOnce(&mut RunState)) {
        let mut state = self.run(key).state().clone();
        edit(&mut state);
        if state != *self.run(key).state() {
            self.record(Change::Run(state));
        }
    }

    fn edit_group(&mut self, key: GroupKey, edit: impl FnOnce(&mut GroupState)) {
        let old = self.run(key.run).group(key.group).1;
        let mut state = old.clone();
        edit(&mut state);
        if state != *old {
            self.record(Change::Group(state));
        }
    }
}
