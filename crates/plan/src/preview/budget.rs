//! Whether a team's budget covers a run.
//!
//! The answer does not depend on where the run would be placed, which changes from one moment to
//! the next: a run is refused only at its cheapest platforms, and warned about at its dearest.

use slotwise_scheduler::{RunRequest, Scheduler, Verdict};
use slotwise_spec::Workflow;
use slotwise_units::{Gather, Money, RunKey, TaskIndex, Timestamp};

use super::cost::{Outlay, Pricer, total};
use super::{Cost, Field, Reason, ReasonKind, Warning, WarningKind};
use crate::request::draft;
use crate::waits::{Hold, Holds};
use crate::{Budget, OverBudget, Submission, Terms};

pub(super) enum Overrun {
    Refused(Reason),
    Warned(Warning),
}

impl Overrun {
    pub fn warning(&self) -> Option<Warning> {
        match self {
            Self::Refused(_) => None,
            Self::Warned(warning) => Some(warning.clone()),
        }
    }
}

/// The warning that the job's preview has about its team's budget, without the work of a preview.
pub fn budget_warning(
    scheduler: &Scheduler,
    terms: &Terms,
    job: &Workflow,
    submission: &Submission,
    now: Timestamp,
) -> Option<Warning> {
    submission.budget?;
    let request = draft(job, terms, submission, RunKey(0)).request;
    overrun(scheduler, terms, &request, submission, now)?.warning()
}

pub(super) fn refuse_all(request: &RunRequest, reason: &Reason) -> Holds {
    let hold = Hold { verdict: Verdict::Never, reasons: vec![reason.clone()], bystander: false };
    let tasks = (0..).map(TaskIndex).zip(&request.tasks);
    let to_run = tasks.filter(|(_, task)| !request.groups[task.group.position()].completed);
    to_run.map(|(index, _)| (index, hold.clone())).gather()
}

pub(super) fn overrun(
    scheduler: &Scheduler,
    terms: &Terms,
    request: &RunRequest,
    submission: &Submission,
    now: Timestamp,
) -> Option<Overrun> {
    let budget = submission.budget?.as_of(now);
    let mut pricer = Pricer::new(scheduler, terms);
    let (mut cheapest, mut dearest) = (Vec::new(), Vec::new());
    for task in &request.tasks {
        let group = &request.groups[task.group.position()];
        let replicas = if group.completed { 0 } else { task.replicas.into() };
        let outlay = |each: Money| Outlay {
            per_hour: Some(each.scaled(replicas, 1)),
            expected: group.expected,
            time_limit: group.time_limit,
        };
        let (least, most) = pricer.range(&task.shape);
        cheapest.push(outlay(least));
        dearest.push(outlay(most));
    }

    let cheapest = total(&cheapest, terms, submission, now);
    // Past runs say more of what this one will cost than a limit that it may never come near.
    let likely =
        Cost { at_most: cheapest.at_most.filter(|_| cheapest.expected.is_none()), ..cheapest };
    if let Some(why) = shortfall(budget, &likely).filter(|_| budget.over == OverBudget::Refuse) {
        let by_limit = likely.at_most.is_some() && budget.left() > Money::ZERO;
        return Some(Overrun::Refused(Reason {
            kind: ReasonKind::Budget,
            message: format!("is refused: {why}"),
            field: by_limit.then_some(Field::TimeLimit),
        }));
    }
    let why = shortfall(budget, &total(&dearest, terms, submission, now))?;
    let message = format!("The run may go over the team's budget: {why}.");
    Some(Overrun::Warned(Warning { kind: WarningKind::Budget, message, field: None }))
}

/// How `cost` is more than the budget has left, if it is. What is free is always covered.
fn shortfall(budget: Budget, cost: &Cost) -> Option<String> {
    cost.per_hour.filter(|rate| *rate > Money::ZERO)?;
    let (Budget { limit, spent, .. }, left, currency) = (budget, budget.left(), &cost.currency);
    if left == Money::ZERO {
        return Some(format!(
            "{spent} of this month's {limit} {currency} is spent, and the budget renews on {}",
            budget.renews_on()
        ));
    }
    let beyond = |amount: Option<Money>| amount.filter(|amount| *amount > left);
    let claim = match (beyond(cost.expected), beyond(cost.at_most)) {
        (Some(expected), _) => format!("is expected to cost {expected}"),
        (None, Some(most)) => format!("can cost {most} by its time limit"),
        (None, None) => return None,
    };
    Some(format!("it {claim}, and {left} of this month's {limit} {currency} is left"))
}
