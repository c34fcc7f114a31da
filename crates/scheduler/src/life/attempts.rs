//! What agents report, and what an attempt's end means for its replica and its group.

use slotwise_units::AttemptId;

use super::Step;
use crate::model::*;

impl Step<'_> {
    pub(super) fn hear(&mut self, id: AttemptId, report: Report) {
        let Some((attempt, group)) = self.scheduler.attempt(id).zip(self.scheduler.group_of(id))
        else {
            return;
        };
        let (phase, since) = match report {
            Report::Acknowledged => (Phase::Preparing, None),
            Report::Ready => (Phase::Ready, None),
            Report::Running { since } => (Phase::Running, Some(since)),
            Report::Ended { started_at, ending } => (Phase::Ended(ending), started_at),
        };
        if !attempt.is_live() || phase <= attempt.phase {
            return;
        }
        // A node's clock may be wrong, and the time limit counts from this.
        let since = since.map(|since| since.min(self.now).max(attempt.placed_at));
        let started_at = attempt.started_at.or(since);
        let counts = attempt.counts();
        self.edit_attempt(id, |attempt| {
            attempt.phase = phase;
            attempt.started_at = started_at;
        });
        if counts {
            self.edit_group(group, |state| state.started_at = state.started_at.or(started_at));
            self.edit_run(id.run, |state| state.started_at = state.started_at.or(started_at));
            if let Phase::Ended(ending) = phase {
                self.judge(id, ending);
            }
        }
    }

    pub(super) fn edit_attempt(&mut self, id: AttemptId, edit: impl FnOnce(&mut Attempt)) {
        let Some(old) = self.scheduler.attempt(id) else { return };
        let mut attempt = old.clone();
        edit(&mut attempt);
        if attempt != *old {
            self.unsettled.extend(self.scheduler.group_of(id));
            self.record(Change::Attempt(attempt));
        }
    }

    /// Decides what the end of a replica's current attempt means.
    pub(super) fn judge(&mut self, id: AttemptId, ending: Ending) {
        let run = self.run(id.run);
        let task = run.task(id.task);
        let key = GroupKey { run: id.run, group: task.group };
        let (request, state, _) = run.group(task.group);
        let Some(replica) = run.replica_state(id.task, id.replica) else { return };
        if state.outcome.is_some() {
            return;
        }
        let is_lead = id.task == request.lead && id.replica == 0;
        let complete_when = request.complete_when;
        let Ending { exit_code, fault, .. } = ending;
        // The others were told where the lead is, and a strict group moves as one.
        let is_vital = is_lead || complete_when == CompleteWhen::LeadUnlessAnyFails;
        if fault == Some(Fault::Refused) {
            // One that was only joining is no reason to stop those that run.
            let is_founder = run.attempt(id).map(|it| it.placed_at) == state.placed_at;
            self.requeue(replica);
            if is_vital || is_founder {
                self.restart(key);
            }
            return;
        }
        let failed = |retries| Outcome::failed(Cause::Attempt { id, exit_code, fault, retries });

        let outcome = match action(&task.exit_rules, ending) {
            ExitAction::Complete if ending.code() == 0 => Outcome::COMPLETED,
            ExitAction::Complete => Outcome::completed(Cause::Excused { code: ending.code() }),
            ExitAction::Fail => failed(None),
            ExitAction::Reschedule if replica.retries >= self.scheduler.policy().max_retries => {
                failed(Some(replica.retries))
            }
            ExitAction::Reschedule => {
                self.requeue(ReplicaState { retries: replica.retries + 1, ..replica });
                if is_vital {
                    self.restart(key);
                }
                return;
            }
        };
        self.record(Change::Replica(ReplicaState { stage: Stage::Ended(outcome), ..replica }));

        let tally = self.run(id.run).group(key.group).2;
        let ends_group = match (outcome.status, complete_when) {
            (Status::Completed, CompleteWhen::All) => tally.placed + tally.waiting == 0,
            (Status::Completed, _) | (_, CompleteWhen::Lead) => is_lead,
            _ => true,
        };
        if ends_group {
            let failure = (outcome.status != Status::Completed).then_some(outcome);
            self.conclude(key, failure.unwrap_or(Outcome::COMPLETED));
        }
    }

    /// Gives up a replica's current attempt, and has it wait for another.
    pub(super) fn requeue(&mut self, replica: ReplicaState) {
        self.edit_attempt(replica.latest_attempt(), |attempt| {
            attempt.goal = Goal::Stop;
            if attempt.counts() {
                attempt.standing = Standing::Superseded;
            }
        });
        self.record(Change::Replica(ReplicaState { stage: Stage::Waiting, ..replica }));
    }
}

fn action(rules: &[ExitRule], ending: Ending) -> ExitAction {
    match rules.iter().find(|rule| rule.codes.contains(&ending.code())) {
        Some(rule) => rule.action,
        None if ending.code() == 0 => ExitAction::Complete,
        // Only attempts that were not asked to stop are judged, so this too is the node's doing.
        None if matches!(ending.fault, Some(Fault::Lost | Fault::Hardware | Fault::Stopped)) => {
            ExitAction::Reschedule
        }
        None => ExitAction::Fail,
    }
}
