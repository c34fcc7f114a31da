//! Turns the queue's decisions into attempts.

use std::ops::Range;
use std::sync::Arc;

use slotwise_units::{GroupIndex, RunKey, TaskIndex};

use super::Step;
use crate::model::*;
use crate::placement::Gang;
use crate::queue::{Decision, Round};

/// Above the ports of common services, and below those that Linux gives to outgoing connections.
const PORTS: Range<u16> = 20_000..29_000;

impl Step<'_> {
    /// Reservations are worked out afresh from what runs, so one round can make way for another.
    pub(super) fn start_what_fits(&mut self) {
        loop {
            let spares = std::mem::take(&mut self.scheduler.spares);
            let mut round = Round::new(self.scheduler, spares, self.now);
            let before = self.changes.len();
            while let Some((key, decision)) = round.next(self.scheduler) {
                match decision {
                    Decision::Place(gang) => self.place(key, gang),
                    Decision::Restart => self.restart(key),
                    Decision::Claim(seats, victims) => self.claim(key, seats, victims),
                }
            }
            self.scheduler.spares = round.end_with_spares();
            if self.changes.len() == before {
                return;
            }
            self.settle();
        }
    }

    fn place(&mut self, key: GroupKey, gang: Gang) {
        let run = self.run(key.run);
        let (request, state, tally) = run.group(key.group);
        let afresh = tally.placed == 0;
        let at_barrier =
            request.barrier && if afresh { gang.seats.len() > 1 } else { tally.held > 0 };
        let port = state.port.or_else(|| (!request.fixed_ports).then(|| self.free_port(key)));

        if run.request().confinement == Confinement::OneNode {
            self.edit_run(key.run, |state| state.node = Some(gang.seats[0].1.node.clone()));
        }
        if afresh {
            let now = self.now;
            self.edit_group(key, |state| {
                state.claim.clear();
                state.placed_at = state.placed_at.or(Some(now));
                (state.network, state.node, state.port) = (Some(gang.network), gang.node, port);
            });
        }
        let goal = if at_barrier { Goal::Prepare } else { Goal::Run };
        for (task, placement) in gang.seats {
            self.add_attempt(key, task, placement, goal);
        }
    }

    fn add_attempt(&mut self, key: GroupKey, task: TaskIndex, place: Arc<Placement>, goal: Goal) {
        let run = self.run(key.run);
        let Some(replica) = run.waiting_replicas(task).next() else { return };
        let earlier = run.replica_state(task, replica);
        let state = ReplicaState {
            run: key.run,
            task,
            replica,
            attempt: earlier.map_or(1, |earlier| earlier.attempt + 1),
            retries: earlier.map_or(0, |earlier| earlier.retries),
            stage: Stage::Placed,
        };
        self.record(Change::Replica(state));
        self.record(Change::Attempt(Attempt {
            id: state.latest_attempt(),
            placement: place,
            goal,
            phase: Phase::Assigned,
            standing: Standing::Counts,
            placed_at: self.now,
            started_at: None,
        }));
    }

    /// Begins at the run's own number, so that a port is not used again straight away, nor by
    /// another pool's simulated nodes on the same machine. It is shared only if all are taken.
    fn free_port(&self, key: GroupKey) -> u16 {
        let number = key.run.0.wrapping_add(key.group.0.into());
        let first = PORTS.start + (number % PORTS.len() as u64) as u16;
        if self.scheduler.ports.len() >= PORTS.len() {
            return first;
        }
        let lowest = GroupKey { run: RunKey(0), group: GroupIndex(0) };
        let is_free = |&port: &u16| {
            self.scheduler.ports.first_from(&(port, lowest)).is_none_or(|(next, _)| *next != port)
        };
        (first..PORTS.end).chain(PORTS.start..first).find(is_free).unwrap_or(first)
    }
}
