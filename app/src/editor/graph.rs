//! Which tasks wait for which.

use leptos::prelude::*;
use slotwise_plan::TaskPreview;
use slotwise_spec::{InputSource, Task};

use super::job::Job;
use super::outlook::Steady;
use super::start::Start;
use crate::parts::{GraphNode, TaskGraph};

#[component]
pub fn GraphCard(job: Job) -> impl IntoView {
    let nodes = Memo::new(move |_| {
        let Some(Steady { demand, outlook, .. }) = job.steady.get() else { return Vec::new() };
        demand.job.tasks.iter().zip(&outlook.preview.tasks).map(node).collect::<Vec<_>>()
    });
    view! {
        <Show when=move || nodes.read().iter().any(|node| !node.after.is_empty())>
            <section class="card padded stack fades task-order">
                <h2 class="card-title">"Task graph"</h2>
                <TaskGraph nodes />
            </section>
        </Show>
    }
}

fn node((task, preview): (&Task, &TaskPreview)) -> GraphNode {
    let start = Start::of(preview);
    let after = producers(task).collect();
    GraphNode { label: task.name.clone(), note: start.label(), tone: start.tone(), after }
}

/// The positions of the tasks whose output it takes.
pub fn producers(task: &Task) -> impl Iterator<Item = usize> {
    task.inputs.iter().filter_map(|input| match input.source {
        InputSource::Task(producer) => Some(producer.position()),
        _ => None,
    })
}
