//! Where a job would run, when it would start and what it would cost: the real scheduler, run on a
//! copy.

mod budget;
mod cost;
mod demand;
mod pods;
mod report;
mod summary;
mod volume;
mod warnings;

use std::collections::BTreeMap;
use std::sync::Arc;

use slotwise_scheduler::{Attempt, Event, Forecast, Horizon, Run, RunRequest, Scheduler, Verdict};
use slotwise_spec::{Task, Workflow};
use slotwise_units::{Gather, RunKey, Seconds, TaskIndex, Timestamp};

pub use budget::budget_warning;
pub use demand::{KnownRooms, demand_of, rooms};
pub use pods::has_claims;
pub use report::*;

use self::budget::{Overrun, overrun};
use self::cost::{Outlay, Pricer};
use crate::request::{Draft, draft};
use crate::waits::{Hold, Holds, foresee, holds, involve_groups, starts_in};
use crate::{Amounts, Submission, Terms};

/// `steps` bounds the forecast of start times; with 0 there is none.
pub fn preview(
    scheduler: &Scheduler,
    terms: &Terms,
    job: &Workflow,
    submission: &Submission,
    now: Timestamp,
    steps: u32,
) -> Preview {
    let mut trial = Trial::as_next(scheduler, terms, job, submission, now);
    trial.look_ahead(steps);
    trial.report(submission)
}

/// A preview with no start times, for callers that have no time for a forecast or no room for its
/// code.
pub fn fit(
    scheduler: &Scheduler,
    terms: &Terms,
    job: &Workflow,
    submission: &Submission,
    now: Timestamp,
) -> Preview {
    Trial::as_next(scheduler, terms, job, submission, now).report(submission)
}

/// The request to submit, or the preview that says why the job can never run.
pub fn admit(
    scheduler: &Scheduler,
    terms: &Terms,
    job: &Workflow,
    submission: &Submission,
    key: RunKey,
    now: Timestamp,
) -> Result<RunRequest, Box<Preview>> {
    let draft = vet(scheduler, terms, job, draft(job, terms, submission, key));
    let overrun = overrun(scheduler, terms, &draft.request, submission, now);
    let covered = !matches!(overrun, Some(Overrun::Refused(_)));
    if covered && draft.refusals.iter().all(Vec::is_empty) && scheduler.could_run(&draft.request) {
        return Ok(draft.request);
    }
    Err(Box::new(Trial::new(scheduler, terms, job, draft, overrun, now).report(submission)))
}

/// Adds what depends on the pool's nodes.
fn vet(scheduler: &Scheduler, terms: &Terms, job: &Workflow, draft: Draft) -> Draft {
    volume::vet(scheduler, job, pods::vet(scheduler, terms, draft))
}

/// A job, submitted to a copy of the scheduler.
struct Trial<'a> {
    scheduler: &'a Scheduler,
    terms: &'a Terms,
    job: &'a Workflow,
    copy: Scheduler,
    run: Run,
    holds: Holds,
    overrun: Option<Overrun>,
    forecast: Forecast,
    now: Timestamp,
    steps: u32,
}

impl<'a> Trial<'a> {
    fn as_next(
        scheduler: &'a Scheduler,
        terms: &'a Terms,
        job: &'a Workflow,
        submission: &Submission,
        now: Timestamp,
    ) -> Self {
        let last = scheduler.runs().next_back().map_or(0, |run| run.request().key.0);
        let draft = draft(job, terms, submission, RunKey(last.saturating_add(1)));
        let overrun = overrun(scheduler, terms, &draft.request, submission, now);
        Self::new(scheduler, terms, job, vet(scheduler, terms, job, draft), overrun, now)
    }

    fn new(
        scheduler: &'a Scheduler,
        terms: &'a Terms,
        job: &'a Workflow,
        Draft { request, refusals }: Draft,
        overrun: Option<Overrun>,
        now: Timestamp,
    ) -> Self {
        let (key, request) = (request.key, Arc::new(request));
        let mut copy = scheduler.clone();
        copy.apply(Event::Submit(request.clone()), now);
        // A restart with nothing left to do is over at once.
        let run = copy.run(key).cloned().unwrap_or_else(|| Run::new(request));

        let mut holds = holds(&copy, &run, job);
        foresee(&mut holds, scheduler, &run, job);
        for (task, reasons) in (0..).map(TaskIndex).zip(refusals) {
            if !reasons.is_empty() {
                holds.insert(task, Hold { verdict: Verdict::Never, reasons, bystander: false });
            }
        }
        involve_groups(&mut holds, &run, job);
        let possible = holds.values().all(|hold| hold.verdict != Verdict::Never);
        // More money would not help a job that cannot run, so its own reasons come first.
        if possible && let Some(Overrun::Refused(reason)) = &overrun {
            holds = budget::refuse_all(run.request(), reason);
        }
        let forecast = Forecast { starts: BTreeMap::new(), horizon: Horizon::Reached };
        Self { scheduler, terms, job, copy, run, holds, overrun, forecast, now, steps: 0 }
    }

    fn look_ahead(&mut self, steps: u32) {
        let possible = self.holds.values().all(|hold| hold.verdict != Verdict::Never);
        let unplaced = |&task: &TaskIndex| possible && self.run.node_of(task, 0).is_none();
        let tasks = self.holds.keys().copied().filter(unplaced).gather();
        self.forecast = self.copy.forecast(self.run.request().key, tasks, self.now, steps);
        self.steps = steps;
    }

    fn verdict(&self, task: TaskIndex) -> Verdict {
        match self.holds.get(&task).map(|hold| hold.verdict) {
            Some(Verdict::Later) if self.run.node_of(task, 0).is_some() => Verdict::Now,
            verdict => verdict.unwrap_or(Verdict::Now),
        }
    }

    fn starts_in(&self, task: TaskIndex) -> Option<Seconds> {
        match self.verdict(task) {
            Verdict::Now => Some(Seconds::ZERO),
            _ => starts_in(&self.forecast, task, self.now),
        }
    }

    /// Those with which a task starts.
    fn attempts(&self, task: TaskIndex) -> Vec<&Attempt> {
        let first = |replica| self.run.attempts_of(task, replica).next();
        match self.verdict(task) {
            Verdict::Now => (0..).map_while(first).collect(),
            _ => self.forecast.starts.get(&task).iter().flat_map(|start| &start.attempts).collect(),
        }
    }

    fn report(&self, submission: &Submission) -> Preview {
        let mut pricer = Pricer::new(self.scheduler, self.terms);
        let tasks = self.job.indexed_tasks().map(|(at, task)| self.task(at, task, &mut pricer));
        let tasks: Vec<_> = tasks.collect();
        let summary = summary::summarize(self, &tasks);
        let outlays: Vec<_> = tasks.iter().map(Outlay::from).collect();
        Preview {
            pool: self.terms.pool.clone(),
            verdict: summary.verdict,
            starts_in_s: summary.starts_in,
            headline: summary.headline,
            detail: summary.detail,
            cost: cost::total(&outlays, self.terms, submission, self.now),
            warnings: warnings::warnings(self, &tasks),
            tasks,
        }
    }

    fn task<'s>(&'s self, index: TaskIndex, task: &Task, pricer: &mut Pricer<'s>) -> TaskPreview {
        let request = self.run.request();
        let shape = &request.tasks[index.position()].shape;
        let group = &request.groups[task.group.position()];
        let attempts = self.attempts(index);
        let nodes = attempts.iter().map(|attempt| &attempt.placement.node);
        let price = pricer.price(shape, if group.completed { 0 } else { task.replicas }, nodes);
        let placements = attempts.iter().map(|attempt| PlannedPlacement {
            replica: attempt.id.replica,
            node: attempt.placement.node.clone(),
            gpus: match pods::is_of_kubernetes(self.scheduler, &attempt.placement.node) {
                true => Vec::new(),
                false => attempt.placement.gpu_uuids(),
            },
            numa: attempt.placement.numa.iter().map(|numa| numa.0).collect(),
        });
        TaskPreview {
            name: task.name.clone(),
            group: self.job.groups[task.group.position()].name.clone(),
            verdict: self.verdict(index),
            starts_in_s: self.starts_in(index),
            replicas: task.replicas,
            min_available: task.min_available,
            resources: Amounts::of(shape),
            time_limit_s: group.time_limit,
            expected_s: group.expected,
            platform: price.platform,
            cost_per_hour: price.per_hour,
            placements: placements.collect(),
            reasons: self.holds.get(&index).map(|hold| hold.reasons.clone()).unwrap_or_default(),
        }
    }
}
