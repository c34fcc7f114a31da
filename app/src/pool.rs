//! The browser's copy of one pool, kept in step with the server's.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use leptos::prelude::*;
use slotwise_api::{NodeFacts, PoolEvent, PoolState, Team, TeamBudget, from_json, paths};
use slotwise_plan::{Budget, KnownRooms, Submission, Terms};
use slotwise_scheduler::{Room, Scheduler};
use slotwise_spec::Workflow;
use slotwise_units::{NodeName, PoolName, TeamId, Timestamp, UserId};

use crate::clock::Clock;
use crate::live::{self, Flow};

pub struct Pool {
    sequence: u64,
    pub terms: Terms,
    pub scheduler: Scheduler,
    pub user: UserId,
    /// Those that the user may submit for. The first is the default.
    pub teams: Vec<Team>,
    budgets: Vec<TeamBudget>,
    facts: BTreeMap<NodeName, NodeFacts>,
    rooms: Mutex<KnownRooms>,
}

impl From<PoolState> for Pool {
    fn from(state: PoolState) -> Self {
        let mut pool = Self {
            sequence: state.sequence,
            terms: state.terms,
            scheduler: Scheduler::restore(state.scheduler),
            user: state.user,
            teams: state.teams,
            budgets: state.budgets,
            facts: BTreeMap::new(),
            rooms: Mutex::default(),
        };
        pool.learn(state.nodes);
        pool
    }
}

impl Pool {
    pub fn facts(&self, node: &NodeName) -> Option<&NodeFacts> {
        self.facts.get(node)
    }

    pub fn budget(&self, team: TeamId) -> Option<Budget> {
        self.budgets.iter().find(|known| known.team == team).map(|known| known.budget)
    }

    /// For each task, how many nodes one of its replicas fits.
    pub fn rooms(&self, job: &Workflow, submission: &Submission) -> Vec<Room> {
        let mut known = self.rooms.lock().unwrap_or_else(PoisonError::into_inner);
        known.of(&self.scheduler, &self.terms, job, submission)
    }

    fn learn(&mut self, nodes: Vec<NodeFacts>) {
        self.facts.extend(nodes.into_iter().map(|facts| (facts.name.clone(), facts)));
    }
}

#[derive(Clone, Copy)]
pub struct LivePool {
    /// Just after another pool is chosen, this is still the one before.
    pub pool: ReadSignal<Option<Pool>>,
    pub lost: Memo<bool>,
}

impl LivePool {
    pub fn follow(name: Signal<PoolName>, first: Option<PoolState>) -> Self {
        Self::relay(name, first, |_| {})
    }

    /// Also hands on the text of each event, for another copy to follow.
    pub fn relay(
        name: Signal<PoolName>,
        first: Option<PoolState>,
        pass_on: impl Fn(&str) + Copy + 'static,
    ) -> Self {
        let clock = expect_context::<Clock>();
        let (pool, set_pool) = signal(first.map(Pool::from));
        let on_text = move |text: &str| {
            pass_on(text);
            let event = from_json(text).ok()?;
            Some(take(&mut set_pool.write(), event, |now| clock.set(now)))
        };
        Self { pool, lost: live::follow_text(move || paths::pool_events(&name.read()), on_text) }
    }
}

pub fn take(
    pool: &mut Option<Pool>,
    event: PoolEvent,
    mut set_clock: impl FnMut(Timestamp),
) -> Flow {
    match (event, pool.as_mut()) {
        (PoolEvent::State { state }, _) => {
            set_clock(state.now);
            *pool = Some(Pool::from(*state));
        }
        (PoolEvent::Changes { sequence, now, changes, nodes }, Some(pool))
            if sequence == pool.sequence + 1 =>
        {
            set_clock(now);
            pool.sequence = sequence;
            changes.iter().for_each(|change| pool.scheduler.absorb(change));
            pool.rooms = Mutex::default();
            pool.learn(nodes);
        }
        (PoolEvent::Budget(new), Some(pool)) => {
            pool.budgets.retain(|known| known.team != new.team);
            pool.budgets.push(new);
        }
        (PoolEvent::Quiet { now }, _) => set_clock(now),
        (PoolEvent::Changes { .. } | PoolEvent::Budget(_), _) => return Flow::StartOver,
    }
    Flow::Continue
}

#[cfg(test)]
mod tests {
    use slotwise_plan::PoolConfig;
    use slotwise_scheduler::{Change, Policy, Snapshot};

    use super::*;

    #[test]
    fn changes_after_a_gap_are_not_taken() {
        let mut pool = Some(Pool::from(PoolState {
            sequence: 4,
            now: Timestamp(0),
            terms: PoolConfig::new("lab".into()).terms(),
            scheduler: Snapshot::default(),
            nodes: Vec::new(),
            user: UserId(1),
            teams: Vec::new(),
            budgets: Vec::new(),
        }));
        for (sequence, max_retries, flow, expected) in
            [(5, 7, Flow::Continue, 7), (7, 9, Flow::StartOver, 7), (6, 8, Flow::Continue, 8)]
        {
            let changes = vec![Change::Policy(Policy { max_retries, ..Policy::default() })];
            let event = PoolEvent::Changes { sequence, now: Timestamp(0), changes, nodes: vec![] };
            assert_eq!(take(&mut pool, event, |_| {}), flow);
            assert_eq!(pool.as_ref().unwrap().scheduler.policy().max_retries, expected);
        }

        let quiet = serde_json::to_string(&PoolEvent::Quiet { now: Timestamp(5) }).unwrap();
        let mut now = Timestamp(0);
        let flow = take(&mut pool, serde_json::from_str(&quiet).unwrap(), |time| now = time);
        assert_eq!((flow, now), (Flow::Continue, Timestamp(5)));
    }
}
