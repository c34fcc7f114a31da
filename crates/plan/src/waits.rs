//! Why a run's tasks wait, and until when. A preview and a queued run are both worded from this.

use std::collections::BTreeMap;

use slotwise_scheduler::{Basis, Forecast, Hindrance, Horizon, Run, Scheduler, Verdict};
use slotwise_spec::Workflow;
use slotwise_units::{GroupIndex, RunKey, Seconds, TaskIndex, Timestamp};

use crate::reasons::Subject;
use crate::words::roughly;
use crate::{Reason, ReasonKind};

/// How many ends of other work a forecast looks past, for callers with time to spare.
pub const FORECAST_STEPS: u32 = 200;

/// A task that has replicas waiting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    pub task: TaskIndex,
    /// The reason that binds and the start time, in one line with no capital or full stop.
    pub summary: String,
}

/// In the order of the tasks. `steps` bounds the forecast; with 0 there is none.
pub fn waits(
    scheduler: &Scheduler,
    run: RunKey,
    job: &Workflow,
    now: Timestamp,
    steps: u32,
) -> Vec<Wait> {
    let Some(records) = scheduler.run(run) else { return Vec::new() };
    let mut holds = holds(scheduler, records, job);
    involve_groups(&mut holds, records, job);
    let hopeful = holds.iter().filter(|(_, hold)| hold.verdict == Verdict::Later);
    let forecast = scheduler.forecast(run, hopeful.map(|(&task, _)| task).collect(), now, steps);
    let wait = |(task, Hold { reasons, .. })| {
        let starts_in_s = starts_in(&forecast, task, now);
        let reason = reasons.first().map(|reason: &Reason| reason.message.as_str());
        let start = starts_in_s.map(|span| format!("; expected to start within {}", roughly(span)));
        let summary = format!("{}{}", reason.unwrap_or_default(), start.unwrap_or_default());
        Wait { task, summary }
    };
    holds.into_iter().map(wait).collect()
}

/// What holds one task back.
#[derive(Debug, Clone)]
pub(crate) struct Hold {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    /// It is held only by another member of its group.
    pub bystander: bool,
}

pub(crate) type Holds = BTreeMap<TaskIndex, Hold>;

impl Hold {
    pub fn waits_for_inputs(&self) -> bool {
        self.reasons.iter().any(|reason| reason.kind == ReasonKind::Inputs)
    }

    pub fn waits_only_for_inputs(&self) -> bool {
        self.reasons.iter().all(|reason| reason.kind == ReasonKind::Inputs)
    }
}

/// For the tasks that meet an obstacle themselves.
pub(crate) fn holds(scheduler: &Scheduler, run: &Run, job: &Workflow) -> Holds {
    word(scheduler.explain(run.request().key), run, job)
}

/// Adds to the tasks that wait only for their inputs what they would lack in `scheduler`, which has
/// not been given the run. Their inputs may be ready at any moment, unless the tasks before them
/// cannot start: then that is all there is to say.
pub(crate) fn foresee(holds: &mut Holds, scheduler: &Scheduler, run: &Run, job: &Workflow) {
    let is_placed = |task: TaskIndex| run.node_of(task, 0).is_some();
    if holds.iter().any(|(&task, hold)| !hold.waits_only_for_inputs() && !is_placed(task)) {
        return;
    }
    for (task, lack) in word(scheduler.lacks_of_later_groups(run), run, job) {
        if let Some(hold) = holds.get_mut(&task).filter(|hold| hold.waits_only_for_inputs()) {
            hold.reasons.splice(0..0, lack.reasons);
        }
    }
}

fn word(hindrances: Vec<Hindrance>, run: &Run, job: &Workflow) -> Holds {
    let mut holds = Holds::new();
    for hindrance in hindrances {
        let tasks = match hindrance.tasks.as_slice() {
            [] => run.members(hindrance.group),
            tasks => tasks,
        };
        for &index in tasks.iter().filter(|&&task| run.waiting_replicas(task).next().is_some()) {
            let Some(task) = job.task(index) else { continue };
            let shape = &run.request().tasks[index.position()].shape;
            let none = Hold { verdict: Verdict::Later, reasons: Vec::new(), bystander: false };
            let hold = holds.entry(index).or_insert(none);
            hold.verdict = hold.verdict.max(hindrance.obstacle.verdict());
            hold.reasons.push(Subject { job, task, shape }.reason(&hindrance.obstacle));
        }
    }
    holds
}

/// A group starts whole, so what holds one member back holds them all.
pub(crate) fn involve_groups(holds: &mut Holds, run: &Run, job: &Workflow) {
    let mut worst: BTreeMap<GroupIndex, (TaskIndex, Hold)> = BTreeMap::new();
    for (&task, hold) in holds.iter() {
        let group = run.request().tasks[task.position()].group;
        if worst.get(&group).is_none_or(|(_, known)| known.verdict < hold.verdict) {
            worst.insert(group, (task, hold.clone()));
        }
    }
    for (group, (culprit, cause)) in worst {
        let Some((culprit, reason)) = job.task(culprit).zip(cause.reasons.first()) else {
            continue;
        };
        let message = format!("starts together with {}, which {}", culprit.name, reason.message);
        let reasons = vec![Reason { kind: reason.kind, message, field: None }];
        let shared = Hold { verdict: cause.verdict, reasons, bystander: true };
        for &task in run.members(group) {
            let waits =
                cause.verdict == Verdict::Never || run.waiting_replicas(task).next().is_some();
            if waits && holds.get(&task).is_none_or(|own| own.verdict < cause.verdict) {
                holds.insert(task, shared.clone());
            }
        }
    }
}

pub(crate) fn starts_in(forecast: &Forecast, task: TaskIndex, now: Timestamp) -> Option<Seconds> {
    forecast.starts.get(&task).map(|start| start.at.since(now))
}

/// What a start time rests on, as a sentence.
pub(crate) fn rests_on(basis: Basis) -> &'static str {
    match basis {
        Basis::Limits => {
            "This assumes that the work ahead runs to its time limits and nothing more urgent \
             arrives."
        }
        Basis::EarlierRuns => {
            "This assumes that the work ahead takes as long as its earlier runs did, or else runs \
             to its time limits, and that nothing more urgent arrives."
        }
    }
}

/// Why a forecast has no start for a task, as a sentence. `None` where no forecast was asked for.
pub(crate) fn why_unknown(horizon: Horizon, steps: u32) -> Option<&'static str> {
    match horizon {
        Horizon::Reached => None,
        Horizon::OutOfSteps if steps == 0 => None,
        Horizon::UnknownEnds => {
            Some("The start time is unknown: what it waits for has no known end.")
        }
        Horizon::OutOfSteps => Some("The start time is unknown: too much work is ahead of it."),
        Horizon::RunEnds => {
            Some("If the work ahead uses its whole time limits, the run times out in the queue.")
        }
    }
}
