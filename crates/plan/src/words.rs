//! Small pieces of English.

use std::fmt::Display;

use slotwise_scheduler::Names;
use slotwise_spec::Workflow;
use slotwise_units::{GroupIndex, Seconds, TaskIndex};

/// Supplies a job's names to [`Cause::describe`](slotwise_scheduler::Cause::describe).
#[derive(Debug, Clone, Copy)]
pub struct JobNames<'a>(pub &'a Workflow);

impl Names for JobNames<'_> {
    fn replica(&self, task: TaskIndex, replica: u32) -> String {
        match self.0.task(task) {
            Some(task) if task.replicas > 1 => format!("replica {replica} of {}", task.name),
            Some(task) => task.name.clone(),
            None => format!("task {task}"),
        }
    }

    fn group(&self, group: GroupIndex) -> String {
        self.0.groups.get(group.position()).map_or(format!("group {group}"), |g| g.name.clone())
    }
}

/// `a, b and c`, cut short where there are many.
pub(crate) fn list<T: Display>(items: impl ExactSizeIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let more = items.len().saturating_sub(SHOWN);
    let mut shown: Vec<_> = items.take(SHOWN).map(|item| item.to_string()).collect();
    shown.extend((more > 0).then(|| format!("{more} more")));
    match shown.pop() {
        Some(last) if !shown.is_empty() => format!("{} and {last}", shown.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// `40m`. An estimate to the second would claim too much.
pub fn roughly(span: Seconds) -> Seconds {
    let step = match span {
        _ if span >= Seconds::days(1) => Seconds::hours(1),
        _ if span >= Seconds::minutes(2) => Seconds::minutes(1),
        _ => Seconds(1),
    };
    step.times(span.0.div_ceil(step.0))
}
