//! The verdict on a whole run, in a headline and a few sentences.

use slotwise_scheduler::Verdict;
use slotwise_units::{Gather, Seconds, TaskIndex, count};

use super::{ReasonKind, TaskPreview, Trial};
use crate::Amounts;
use crate::reasons::gpus;
use crate::waits::{Hold, rests_on, why_unknown};
use crate::words::{list, roughly};

pub(super) struct Summary {
    pub verdict: Verdict,
    pub starts_in: Option<Seconds>,
    pub headline: String,
    pub detail: String,
}

pub(super) fn summarize(trial: &Trial, tasks: &[TaskPreview]) -> Summary {
    let preview = |task: &TaskIndex| &tasks[task.position()];
    let binds = |(task, hold): &(&TaskIndex, &Hold)| {
        preview(task).verdict != Verdict::Now && !hold.waits_only_for_inputs()
    };
    let blocked: Vec<_> = trial.holds.iter().filter(binds).collect();
    let worst =
        blocked.iter().min_by_key(|(_, hold)| (hold.verdict != Verdict::Never, hold.bystander));
    let Some((task, hold)) = worst else { return at_once(trial, tasks) };
    let reason = because(preview(task));
    if let Some(over) = hold.reasons.iter().find(|reason| reason.kind == ReasonKind::Budget) {
        let headline = format!("Is over the team's budget in pool {}", trial.terms.pool);
        let detail = format!("The run {}.", over.message);
        return Summary { verdict: Verdict::Never, starts_in: None, headline, detail };
    }
    if hold.verdict == Verdict::Never {
        let headline = format!("Can never run in pool {}", trial.terms.pool);
        return Summary { verdict: Verdict::Never, starts_in: None, headline, detail: reason };
    }

    let starts = blocked.iter().map(|(task, _)| preview(task).starts_in_s);
    let starts_in = starts.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
    let partly = tasks.iter().any(|t| t.verdict == Verdict::Now && !t.placements.is_empty());
    let headline = match (starts_in.map(roughly), partly) {
        _ if hold.waits_for_inputs() => {
            let start = trial.forecast.starts.get(task);
            let wait = start.map(|start| start.at.since(start.ready_at)).filter(|it| !it.is_zero());
            let waits = wait.map(|span| format!("then waits about {}", roughly(span)));
            let waits = waits.as_deref().unwrap_or("may have to wait");
            format!("Starts now, but {} {waits}", preview(task).name)
        }
        (Some(span), false) => format!("Starts in about {span}"),
        (Some(span), true) => format!("Starts in part now, and the rest in about {span}"),
        (None, false) => "Waits in the queue".to_owned(),
        (None, true) => "Starts in part now, and the rest waits in the queue".to_owned(),
    };
    let bases = blocked.iter().filter_map(|(task, _)| Some(trial.forecast.starts.get(task)?.basis));
    let basis = starts_in
        .and(bases.max())
        .map(rests_on)
        .or(why_unknown(trial.forecast.horizon, trial.steps));
    let detail = format!("{reason} {}", basis.unwrap_or_default()).trim_end().to_owned();
    let starts_in = if hold.waits_for_inputs() { Some(Seconds::ZERO) } else { starts_in };
    Summary { verdict: Verdict::Later, starts_in, headline, detail }
}

fn at_once(trial: &Trial, tasks: &[TaskPreview]) -> Summary {
    let starting = tasks.iter().filter(|task| task.verdict == Verdict::Now);
    let placements = starting.clone().flat_map(|task| &task.placements);
    let nodes = placements.map(|placement| &placement.node).distinct();
    let mut headline = match nodes.len() {
        0 => "Has nothing left to run".to_owned(),
        1..=3 => format!("Starts now on {}", list(nodes.iter())),
        many => format!("Starts now on {many} nodes"),
    };
    let mut detail = Vec::new();
    if let Some(elastic) = starting.clone().find(|task| !task.reasons.is_empty()) {
        headline += &format!(" with {} of {} replicas", elastic.placements.len(), elastic.replicas);
        detail.push(format!("The others join as room appears. {}", because(elastic)));
    } else if !nodes.is_empty() {
        // Or the nodes would be taken for those of the tasks that follow, too.
        headline += &match starting.clone().collect::<Vec<_>>().as_slice() {
            all if all.len() == tasks.len() => String::new(),
            [only] => format!(", with {}", only.name),
            several => format!(", with {} tasks", several.len()),
        };
        detail.push(gets(starting.clone()));
    }
    detail.extend(shared_memory(trial, starting.clone()));
    match tasks.len() - starting.count() {
        0 => {}
        1 => detail.push("1 more task follows once its inputs are ready.".to_owned()),
        more => detail.push(format!("{more} more tasks follow once their inputs are ready.")),
    }
    Summary {
        verdict: Verdict::Now,
        starts_in: Some(Seconds::ZERO),
        headline,
        detail: detail.join(" "),
    }
}

/// What the tasks that start at once are given.
fn gets<'a>(tasks: impl Iterator<Item = &'a TaskPreview>) -> String {
    let replicas: Vec<_> = tasks
        .flat_map(|task| task.placements.iter().map(|place| (task.resources, place)))
        .collect();
    let all: Amounts = replicas.iter().map(|(amounts, _)| *amounts).sum();
    let parts = [
        (!all.gpus.is_zero()).then(|| gpus(all.gpus)),
        Some(count(all.cpu, "CPU")),
        Some(format!("{} of memory", all.memory)),
    ];
    let parts = list(parts.into_iter().flatten().collect::<Vec<_>>().into_iter());
    match replicas.as_slice() {
        [(_, only)] if !only.gpus.is_empty() => match only.numa.len() {
            0 => format!("It gets {parts}."),
            1 => format!("It gets {parts}, within one NUMA node."),
            many => format!("It gets {parts}, across {many} NUMA nodes."),
        },
        [_] => format!("It gets {parts}."),
        _ => format!("It gets {parts} in all."),
    }
}

/// Said only of GPU tasks, whose libraries fail in obscure ways when it is small.
fn shared_memory<'a>(
    trial: &Trial,
    tasks: impl Iterator<Item = &'a TaskPreview>,
) -> Option<String> {
    let is_private = |node| trial.scheduler.node(node).is_some_and(|it| it.node.private_paths);
    let mut sizes = tasks
        .filter(|task| !task.resources.gpus.is_zero())
        .filter(|task| task.placements.iter().any(|place| is_private(&place.node)))
        .map(|task| task.resources.memory);
    let first = sizes.next()?;
    Some(match sizes.all(|size| size == first) {
        true => format!("/dev/shm holds up to {first}."),
        false => "/dev/shm holds up to each task's memory.".to_owned(),
    })
}

fn because(task: &TaskPreview) -> String {
    let reason = task.reasons.first().map_or("waits", |reason| &reason.message);
    format!("Task {} {reason}.", task.name)
}
