//! The five promises, held against what is on the server's disk and what the machines really do.
//!
//! 1. An acknowledged submission is on disk, and its key always gives the same run.
//! 2. No crash touches a running task, and a node's silence counts only while a server listens.
//! 3. A GPU is never promised twice, and stays taken until it is empty.
//! 4. A lost attempt is retried under a higher number, is stopped, and never counts.
//! 5. A task's last line is stored before it is reported ended, with how it ended.

use std::collections::BTreeMap;

use slotwise_api::agent::{self, Phase};
use slotwise_scheduler::{Attempt, Cause, Fault, Goal, GpuShare, Stage, Standing, Status};
use slotwise_units::{AttemptId, GpuUuid, NodeName, RunId, RunKey};

use super::database::Database;
use super::fate::Fate;
use super::machine::{Exit, Fact};
use super::users::{POOL, Wish};
use crate::model::Report;
use crate::store::Write;

#[derive(Default)]
pub struct Promises {
    commands: BTreeMap<AttemptId, Command>,
    /// As last committed.
    attempts: BTreeMap<AttemptId, Attempt>,
    /// These two are in the most time that the server's clock can have measured.
    pub listening_since: u64,
    pub heard_at: BTreeMap<NodeName, u64>,
}

/// One that has started.
struct Command {
    /// Empty once it has ended.
    gpus: Vec<GpuShare>,
    runs: bool,
    lines: u64,
    exit: Option<Exit>,
    lost_power: bool,
}

impl Promises {
    pub fn acknowledged(wish: &Wish, id: &RunId, database: &Database) -> RunKey {
        let run = database.submitted_under(&wish.key).filter(|run| run.info.id == *id);
        let run = run.unwrap_or_else(|| panic!("promise 1: {id} is acknowledged and not on disk"));
        let earlier = wish.answer.as_ref().map_or(id, |(earlier, _)| earlier);
        assert_eq!(earlier, id, "promise 1: one key gave two runs");
        run.info.key
    }

    pub fn witness(&mut self, id: AttemptId, fact: Fact) {
        let record = self.attempts.get(&id);
        let record = record.unwrap_or_else(|| panic!("promise 2: {id} exists and is not on disk"));
        match (fact, self.commands.get_mut(&id)) {
            (Fact::Signalled, _) => {
                assert!(record.goal == Goal::Stop, "promise 2: {id} is stopped unasked");
            }
            (Fact::Started(_), Some(_)) => panic!("promise 2: {id} runs twice"),
            (Fact::Started(gpus), None) => {
                assert!(record.is_live(), "promise 3: {id} starts after its GPUs were freed");
                assert!(record.goal != Goal::Prepare, "{id} does not wait at its barrier");
                let command = Command { gpus, runs: true, lines: 0, exit: None, lost_power: false };
                self.commands.insert(id, command);
                check_shares("used", self.commands.values().flat_map(|command| &command.gpus));
            }
            (Fact::Printed, Some(command)) => command.lines += 1,
            (Fact::Exited(exit), Some(command)) => {
                (command.runs, command.gpus, command.exit) = (false, Vec::new(), Some(exit));
            }
            (Fact::LostPower, Some(command)) => {
                (command.runs, command.gpus, command.lost_power) = (false, Vec::new(), true);
            }
            (fact, None) => unreachable!("{id} has not started: {fact:?}"),
        }
    }

    /// `database` has taken the writes. `now` is as in [`Self::heard_at`].
    pub fn committed(&mut self, writes: &[Write], database: &Database, now: u64, fate: &Fate) {
        for write in writes {
            match write {
                Write::Attempt { attempt, .. } => {
                    fate.trace(format_args!("server commits {}", describe(attempt)));
                    match self.attempts.insert(attempt.id, attempt.clone()) {
                        Some(old) => self.changed(&old, attempt, now, fate),
                        None => self.placed(attempt, database, fate),
                    }
                }
                Write::Report(report) => self.reported(report),
                Write::Replica(replica) => {
                    if let Stage::Ended(outcome) = replica.stage
                        && outcome.status == Status::Completed
                    {
                        self.succeeded(replica.latest_attempt());
                    }
                }
                _ => {}
            }
        }
    }

    fn placed(&self, attempt: &Attempt, database: &Database, fate: &Fate) {
        let id = attempt.id;
        if attempt.goal == Goal::Prepare {
            fate.count("at the barrier");
        }
        if id.number > 1 {
            let before = &self.attempts[&AttemptId { number: id.number - 1, ..id }];
            assert!(!before.counts(), "promise 4: {id} and the attempt before it both count");
        }
        check_shares("promised", database.live_attempts().flat_map(|it| &it.placement.gpus));
    }

    fn changed(&self, old: &Attempt, new: &Attempt, now: u64, fate: &Fate) {
        let (id, command) = (new.id, self.commands.get(&new.id));
        let runs = command.is_some_and(|command| command.runs);
        assert!(
            old.placement == new.placement
                && old.placed_at == new.placed_at
                && old.phase <= new.phase,
            "promise 4: the number of {id} is used again"
        );
        assert!(old.counts() || !new.counts(), "promise 4: {id} counts again");
        match new.standing {
            standing if standing == old.standing => {}
            Standing::Lost => {
                let heard_at = self.heard_at.get(&new.placement.node).copied().unwrap_or_default();
                let silence = now - heard_at.max(self.listening_since);
                let is_due = silence >= POOL.node_loss_grace.0 * 1000;
                assert!(is_due, "promise 2: {id} is given up after a silence of {silence} ms");
                fate.count(if runs { "lost while running" } else { "lost" });
            }
            Standing::Preempted { .. } => fate.count("preempted"),
            _ => {}
        }
        let Some(ending) = new.ending().filter(|_| old.is_live()) else { return };
        assert!(!runs, "promise 3: the GPUs of {id} are freed while it runs");
        if ending.fault == Some(Fault::Lost) {
            fate.count("vanished");
        }
        if let Some(command) = command.filter(|it| !it.lost_power && new.standing != Standing::Lost)
        {
            assert!(ending.fault != Some(Fault::Lost), "promise 2: {id} is said to have vanished");
            assert_eq!(ending.exit_code, command.exit.map(|it| it.code), "promise 5: {id}");
        }
    }

    fn reported(&self, Report { id, phase, remains }: &Report) {
        let (Phase::Ended(ending), Some(command)) = (phase, self.commands.get(id)) else { return };
        if command.lost_power || self.attempts[id].standing == Standing::Lost {
            return;
        }
        let stored = remains.map(|remains| remains.log.0);
        assert_eq!(stored, Some(command.lines), "promise 5: {id} has ended with its log cut short");
        let agent::Ending { exit_code, signal, fault, .. } = *ending;
        let said = exit_code.map(|code| Exit { code, signal, fault });
        assert_eq!(said, command.exit, "promise 5: {id} did not end as is said");
    }

    fn succeeded(&self, id: AttemptId) {
        assert!(self.attempts[&id].counts(), "promise 4: {id} was given up, and its status counts");
        let exit = self.commands.get(&id).and_then(|command| command.exit);
        assert_eq!(exit, Some(Exit::with(0)), "promises 4 and 5: {id} is taken for a success");
    }

    /// `hurried` is whether the server's clock has jumped past the pool's start limit.
    pub fn finished(wish: &Wish, database: &Database, hurried: bool, fate: &Fate) {
        let run = database.submitted_under(&wish.key).expect("promise 1: a run has left the disk");
        let outcome = run.state.as_ref().and_then(|state| state.outcome).expect("it has ended");
        let is_right = match outcome.cause {
            Some(Cause::Canceled) => wish.cancel_at.is_some(),
            Some(Cause::Attempt { fault: Some(Fault::StartLimit), .. }) => hurried,
            Some(Cause::Attempt { fault: Some(Fault::Lost | Fault::Stopped), .. }) => false,
            _ => outcome.status == wish.natural_end,
        };
        assert!(
            is_right,
            "promises 2 and 4: faults have cost {} its result: {outcome:?}",
            run.info.id
        );
        fate.count(outcome.status.as_str());
    }
}

fn check_shares<'a>(how: &str, shares: impl Iterator<Item = &'a GpuShare>) {
    let mut sums = BTreeMap::<&GpuUuid, u64>::new();
    for GpuShare { uuid, share } in shares {
        let sum = sums.entry(uuid).or_default();
        *sum += share.0;
        assert!(*sum <= 1000, "promise 3: {uuid} is {how} twice");
    }
}

pub fn describe(Attempt { id, placement, goal, phase, standing, .. }: &Attempt) -> String {
    format!("{id} on {}: {goal:?}, {phase:?}, {standing:?}", placement.node)
}
