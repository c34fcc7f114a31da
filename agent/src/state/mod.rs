//! The agent's decisions: what follows from what the server wants and what has happened. No I/O.

mod life;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use slotwise_api::agent::{AttemptReport, Desired, Ending, Fault, Goal, Phase, Wanted};
use slotwise_units::{AttemptId, Timestamp};

pub use life::Life;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Desired(Desired),
    /// An attempt's worker has got this far.
    Reached(AttemptId, Phase),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// Start a worker, which fetches what the attempt needs and then waits for an order.
    Prepare(AttemptId),
    /// Give the worker the token for the attempt's HTTP routes.
    Authorize(AttemptId, String),
    Order(AttemptId, Order),
    Report(AttemptReport),
    /// Delete all that is left of an attempt that has ended.
    Remove(AttemptId),
}

/// What a worker is to do. An attempt's orders only ever rise.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Order {
    Wait,
    Run,
    Stop,
    /// Stop, and send the output all the same.
    Conclude,
    /// Stop, and send nothing: the attempt no longer counts.
    Abandon,
}

#[derive(Debug)]
struct Attempt {
    phase: Phase,
    order: Order,
    token: Option<String>,
}

#[derive(Debug, Default)]
pub struct State {
    attempts: BTreeMap<AttemptId, Attempt>,
    /// The epoch and generation of the newest desired state.
    newest: (u64, u64),
}

impl State {
    /// The state of an agent that has found these attempts on its disk, and has a worker for each.
    pub fn recovered(found: impl IntoIterator<Item = AttemptReport>) -> Self {
        let attempts = found.into_iter().map(|report| (report.id, Attempt::new(report.phase)));
        Self { attempts: attempts.collect(), ..Self::default() }
    }

    pub fn reports(&self) -> Vec<AttemptReport> {
        self.attempts.iter().map(|(id, attempt)| attempt.report(*id)).collect()
    }

    pub fn apply(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        let mut effects = Vec::new();
        match event {
            Event::Desired(desired) => self.reconcile(desired, now, &mut effects),
            Event::Reached(id, phase) => self.advance(id, phase, &mut effects),
        }
        effects
    }

    fn reconcile(&mut self, desired: Desired, now: Timestamp, effects: &mut Vec<Effect>) {
        let version = (desired.epoch, desired.generation);
        if version < self.newest {
            return;
        }
        self.newest = version;
        let listed: BTreeSet<_> = desired.attempts.iter().map(|wanted| wanted.id).collect();
        self.attempts.retain(|id, attempt| {
            if listed.contains(id) {
                return true;
            }
            attempt.raise(*id, Order::Abandon, effects);
            if attempt.has_ended() {
                effects.push(Effect::Remove(*id));
            }
            !attempt.has_ended()
        });
        for wanted in desired.attempts {
            self.want(wanted, now, effects);
        }
    }

    fn want(&mut self, wanted: Wanted, now: Timestamp, effects: &mut Vec<Effect>) {
        let Wanted { id, goal, token, .. } = wanted;
        let attempt = self.attempts.entry(id).or_insert_with(|| {
            if goal >= Goal::Stop {
                let attempt = Attempt::new(never_started(now));
                effects.push(Effect::Report(attempt.report(id)));
                attempt
            } else {
                effects.push(Effect::Prepare(id));
                Attempt::new(preparing())
            }
        });
        if !attempt.has_ended() && attempt.token.as_ref() != Some(&token) {
            effects.push(Effect::Authorize(id, token.clone()));
            attempt.token = Some(token);
        }
        let order = match goal {
            Goal::Prepare => Order::Wait,
            Goal::Run => Order::Run,
            Goal::Stop => Order::Stop,
            Goal::Conclude => Order::Conclude,
            Goal::Abandon => Order::Abandon,
        };
        attempt.raise(id, order, effects);
    }

    fn advance(&mut self, id: AttemptId, phase: Phase, effects: &mut Vec<Effect>) {
        let Some(attempt) = self.attempts.get_mut(&id) else { return };
        // With no barrier to wait at, being ready is not worth a message.
        let passing = phase == Phase::Ready && attempt.order != Order::Wait;
        if passing || attempt.has_ended() || attempt.phase == phase {
            return;
        }
        attempt.phase = phase;
        effects.push(Effect::Report(attempt.report(id)));
        if attempt.has_ended() && attempt.order == Order::Abandon {
            self.attempts.remove(&id);
            effects.push(Effect::Remove(id));
        }
    }
}

impl Attempt {
    fn new(phase: Phase) -> Self {
        Self { phase, order: Order::Wait, token: None }
    }

    fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended(_))
    }

    fn report(&self, id: AttemptId) -> AttemptReport {
        AttemptReport { id, phase: self.phase.clone() }
    }

    fn raise(&mut self, id: AttemptId, order: Order, effects: &mut Vec<Effect>) {
        if order > self.order && !self.has_ended() {
            self.order = order;
            effects.push(Effect::Order(id, order));
        }
    }
}

/// The phase of an attempt before its worker has anything more exact to say.
pub fn preparing() -> Phase {
    Phase::Preparing { activity: "starting".to_owned() }
}

fn never_started(now: Timestamp) -> Phase {
    Phase::Ended(Ending {
        started_at: None,
        at: now,
        exit_code: None,
        signal: None,
        fault: Some(Fault::Stopped),
        reason: Some("stopped".to_owned()),
        totals: Default::default(),
        output_sent: false,
    })
}
