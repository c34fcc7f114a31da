//! A run as people see it, put together from its stored records.

use std::collections::{BTreeMap, BTreeSet};

use slotwise_api::agent::{Ending, Phase};
use slotwise_api::{AttemptView, ReplicaView, RunView, Status};
use slotwise_plan::{self as plan, FORECAST_STEPS, JobNames};
use slotwise_scheduler::{Cause, Fault, Run, Standing};
use slotwise_spec::InputSource;
use slotwise_units::{AttemptId, Bytes, RunKey, TaskIndex};

use crate::app::App;
use crate::blobs::Blob;
use crate::clock;
use crate::error::{Refusal, Result};
use crate::model::{Remains, RunInfo};
use crate::store::{Removals, RunHead, StoredAttempt, StoredRun};

struct Parts {
    info: RunInfo,
    run: Run,
    /// Also those of the runs whose results this one reuses.
    attempts: BTreeMap<AttemptId, StoredAttempt>,
    /// Of this run and of those.
    removals: BTreeMap<RunKey, Removals>,
    /// Why each task's waiting replicas wait.
    waits: BTreeMap<TaskIndex, String>,
}

pub async fn load(app: &App, head: &RunHead) -> Result<RunView> {
    let stored = app
        .store
        .run(head.key)
        .await?
        .ok_or_else(|| Refusal::not_found("run", &head.summary.id))?;
    let StoredRun { info, records, mut attempts } = stored;
    let earlier_runs: BTreeSet<RunKey> = info.job.reused.values().copied().collect();
    let mut removals = BTreeMap::new();
    for &run in earlier_runs.iter().chain(head.summary.ended_at.map(|_| &head.key)) {
        removals.extend(app.store.removals(run).await?.map(|removed| (run, removed)));
    }
    for earlier in earlier_runs {
        attempts.extend(app.store.attempts(earlier).await?);
    }
    for stored in &mut attempts {
        if stored.remains.is_none() {
            let log = app.blobs.length(&Blob::Log(stored.attempt.id)).await?;
            stored.remains = Some(Remains { log, ..Remains::default() });
        }
    }
    let run = Run::from(records);
    let volume = match info.job.volume.clone() {
        Some(id) => app.control.call(|control, _| control.has_volume(&id).then_some(id)).await?,
        None => None,
    };
    let parts = Parts {
        waits: waits(app, &info, &run).await?,
        attempts: attempts.into_iter().map(|stored| (stored.attempt.id, stored)).collect(),
        info,
        run,
        removals,
    };

    let state = parts.run.state();
    let mut summary = head.summary.clone();
    (summary.status, summary.started_at, summary.ended_at) =
        (state.status(), state.started_at, state.ended_at);
    let tasks = parts.replicas();
    let reason = match state.outcome {
        Some(outcome) => outcome.cause.map(|cause| parts.describe(cause)),
        None if summary.status == Status::Pending => parts.why_pending(&tasks),
        None => None,
    };
    let (lines, live) = app.store.run_ledger(head.key).await?;
    let cost = crate::ledger::run_cost(lines, &live, clock::now());
    let at_fault = state.outcome.and_then(|outcome| outcome.cause?.attempt());
    Ok(RunView {
        summary,
        reason,
        at_fault,
        cost,
        restart_of: parts.info.job.restart_of,
        volume,
        job_folder_removed_at: parts.removals.get(&head.key).and_then(|removed| removed.folder),
        tasks,
    })
}

async fn waits(app: &App, info: &RunInfo, run: &Run) -> Result<BTreeMap<TaskIndex, String>> {
    let is_waiting = |(task, _)| run.waiting_replicas(task).next().is_some();
    if run.state().outcome.is_some() || !info.job.workflow.indexed_tasks().any(is_waiting) {
        return Ok(BTreeMap::new());
    }
    let (key, pool, workflow) = (info.key, info.pool.clone(), info.job.workflow.clone());
    let pool = app.control.call(move |control, _| control.pool_copy(&pool)).await??;
    let waits =
        app.forecast(move || plan::waits(&pool, key, &workflow, clock::now(), FORECAST_STEPS));
    Ok(waits.await?.into_iter().map(|wait| (wait.task, wait.summary)).collect())
}

impl Parts {
    fn replicas(&self) -> Vec<ReplicaView> {
        let tasks = self.info.job.workflow.indexed_tasks();
        tasks
            .flat_map(|(index, task)| {
                (0..task.replicas).map(move |replica| self.replica(index, replica))
            })
            .collect()
    }

    fn replica(&self, index: TaskIndex, replica: u32) -> ReplicaView {
        let workflow = &self.info.job.workflow;
        let task = &workflow.tasks[index.position()];
        let shape = &self.run.request().tasks[index.position()].shape;
        let state = self.run.replica(index, replica);
        let id = |number| AttemptId { run: self.info.run_of(index), task: index, replica, number };
        let removed = self.removals.get(&self.info.run_of(index)).copied().unwrap_or_default();
        let attempts: Vec<_> = self
            .attempts
            .range(id(0)..=id(u32::MAX))
            .map(|(_, stored)| attempt(stored, state.status, removed))
            .collect();
        let reason = match (state.cause, attempts.last()) {
            (Some(cause), _) => Some(self.describe(cause)),
            (None, Some(latest)) if !latest.status.has_ended() => latest.reason.clone(),
            (None, _) => {
                self.waits.get(&index).filter(|_| state.status == Status::Pending).cloned()
            }
        };
        let after = task.inputs.iter().filter_map(|input| match input.source {
            InputSource::Task(earlier) => Some(workflow.task(earlier)?.name.clone()),
            InputSource::EarlierRun { .. } | InputSource::Url(_) => None,
        });
        ReplicaView {
            name: task.name.clone(),
            replica,
            group: workflow.groups[task.group.position()].name.clone(),
            after: after.collect(),
            status: state.status,
            reason,
            cpu_millis: shape.cpu,
            memory_bytes: shape.memory,
            gpu_millis: shape.gpus,
            attempts,
        }
    }

    /// A task that only waits for another's output says nothing of what holds the run up.
    fn why_pending(&self, replicas: &[ReplicaView]) -> Option<String> {
        let groups = &self.info.job.workflow.groups;
        let queued = self
            .run
            .groups()
            .iter()
            .filter(|group| group.queued_at.is_some() && group.ended_at.is_none());
        let queued: BTreeSet<_> =
            queued.map(|group| &groups[group.group.position()].name).collect();
        replicas
            .iter()
            .filter(|replica| queued.contains(&replica.group))
            .find_map(|replica| replica.reason.clone())
    }

    fn describe(&self, cause: Cause) -> String {
        let detail = cause.attempt().and_then(|id| agent_reason(self.attempts.get(&id)?));
        cause.describe(&JobNames(&self.info.job.workflow), detail)
    }
}

fn agent_reason(stored: &StoredAttempt) -> Option<&str> {
    reported_end(stored)?.reason.as_deref()
}

fn reported_end(stored: &StoredAttempt) -> Option<&Ending> {
    match &stored.phase {
        Some(Phase::Ended(ending)) => Some(ending),
        _ => None,
    }
}

/// An attempt that counts and has ended shares its replica's status, since exit actions and the
/// group's lead can both overrule an exit code.
fn attempt(stored: &StoredAttempt, of_replica: Status, removed: Removals) -> AttemptView {
    let attempt = &stored.attempt;
    let ending = attempt.ending();
    let line = |text: &str| Some(text.to_owned());
    let (status, reason) = match (attempt.standing, ending, &stored.phase) {
        (Standing::Lost, ..) => (Status::Failed, line("given up, because its node went silent")),
        (Standing::Preempted { .. }, ..) => (
            if ending.is_some() { Status::Canceled } else { Status::Running },
            line("preempted by work of higher priority, and queued again"),
        ),
        (Standing::Overdue, ..) => {
            (Status::Failed, line("given up, because it was not ready within the start limit"))
        }
        (Standing::Counts, Some(_), _) if of_replica == Status::Completed => {
            (Status::Completed, None)
        }
        (Standing::Counts, Some(_), _) if of_replica == Status::Canceled => {
            (Status::Canceled, None)
        }
        (Standing::Superseded, Some(ending), _) if ending.fault == Some(Fault::Stopped) => {
            (Status::Canceled, line("stopped, to start again with the rest of its group"))
        }
        (_, Some(ending), _) if ending.fault == Some(Fault::Refused) => {
            (Status::Canceled, agent_reason(stored).map(|why| format!("queued again: {why}")))
        }
        (_, Some(ending), _) if ending.code() == 0 => (Status::Completed, None),
        (_, Some(ending), _) => {
            let fallback = || {
                ending.exit_code.map_or("its node no longer has it".to_owned(), |code| {
                    format!("exit code {code}")
                })
            };
            (Status::Failed, Some(agent_reason(stored).map_or_else(fallback, str::to_owned)))
        }
        (_, None, Some(Phase::Running { .. } | Phase::Ended(_))) => (Status::Running, None),
        (_, None, Some(Phase::Ready)) => {
            (Status::Pending, line("waiting for the rest of its group"))
        }
        (_, None, Some(Phase::Preparing { activity })) => (Status::Pending, line(activity)),
        (_, None, None) => {
            (Status::Pending, Some(format!("on its way to {}", attempt.placement.node)))
        }
    };
    let remains = stored.remains.unwrap_or_default();
    let output = if attempt.counts() { remains.output } else { Bytes::ZERO };
    AttemptView {
        id: attempt.id,
        node: attempt.placement.node.clone(),
        simulated: stored.simulated,
        gpus: attempt.placement.gpu_uuids(),
        status,
        reason,
        placed_at: attempt.placed_at,
        started_at: attempt.started_at,
        ended_at: ending.map(|ending| ending.at),
        exit_code: ending.and_then(|ending| ending.exit_code),
        signal: reported_end(stored).and_then(|ending| ending.signal),
        totals: reported_end(stored).map(|ending| ending.totals).unwrap_or_default(),
        log_bytes: removed.logs.map_or(remains.log, |_| Bytes::ZERO),
        output_bytes: removed.outputs.map_or(output, |_| Bytes::ZERO),
        log_removed_at: removed.logs,
        output_removed_at: removed.outputs.filter(|_| !output.is_zero()),
    }
}
