//! The nodes and GPUs that the job would get, among the rest of the pool.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use leptos::prelude::*;
use slotwise_plan::NodeUsage;
use slotwise_scheduler::Verdict;
use slotwise_units::{Arrange, Gather, GpuUuid, NodeName, PlatformName};

use super::job::Job;
use super::overview::{Glance, Overview, glances};
use super::start::time_of_day;
use crate::parts::{Cell, GpuCells, Legend, ShowMore, Simulated};
use crate::words::count;
use crate::worker::messages::Outlook;

/// A pool of no more nodes than this is shown whole.
const SMALL_POOL: usize = 12;
const ROWS_OF_A_LARGE_POOL: usize = 6;
const LEGEND: &[Cell] =
    &[Cell::YoursNow, Cell::YoursLater, Cell::Busy, Cell::Free, Cell::OutOfService];

/// What the job would have of one node.
#[derive(Clone, Default, PartialEq)]
struct Share {
    gpus: BTreeMap<GpuUuid, Cell>,
    /// Each task's name, with how many of its replicas.
    tasks: Vec<(String, u32)>,
    /// The time of day, where none of them starts now.
    from: Option<String>,
}

#[derive(Clone, PartialEq)]
struct Row {
    node: NodeUsage,
    simulated: bool,
    share: Option<Share>,
}

#[component]
pub fn MapCard(job: Job) -> impl IntoView {
    let pool = job.live.pool;
    let nodes = Memo::new(move |_| {
        pool.read().as_ref().map(|pool| glances(&pool.scheduler)).unwrap_or_default()
    });
    let is_large = Memo::new(move |_| nodes.read().len() > SMALL_POOL);
    let shares =
        Memo::new(move |_| job.steady.get().map(|it| shares(&it.outlook)).unwrap_or_default());
    let yours = Memo::new(move |_| shares.read().keys().cloned().collect::<Vec<_>>());
    let platforms = Memo::new(move |_| {
        let steady = job.steady.get();
        let tasks = steady.iter().flat_map(|steady| &steady.outlook.preview.tasks);
        // It is the tasks with GPUs that a reader looks for room for.
        let most = tasks.clone().map(|task| task.resources.gpus).max();
        let largest = tasks.filter(|task| Some(task.resources.gpus) == most);
        largest.map(|task| task.platform.clone()).distinct()
    });
    let sought = RwSignal::new(String::new());
    let ordered = Memo::new(move |_| {
        in_order(&nodes.read(), &yours.read(), &platforms.read(), sought.read().trim())
    });
    let shown = RwSignal::new(ROWS_OF_A_LARGE_POOL);
    let places =
        move || 0..ordered.read().len().min(if is_large.get() { shown.get() } else { SMALL_POOL });
    // A memo for each place, so that only the rows that change are drawn again.
    let at_place = move |place: usize| {
        let found = Memo::new(move |_| {
            let (name, pool) = (ordered.read().get(place)?.clone(), pool.read());
            let pool = pool.as_ref()?;
            Some(Row {
                node: NodeUsage::of(&pool.scheduler, &name)?,
                simulated: pool.facts(&name).is_some_and(|facts| facts.simulated),
                share: shares.read().get(&name).cloned(),
            })
        });
        move || found.get().map(row)
    };
    let nothing = move || match (nodes.read().len(), ordered.read().len()) {
        (0, _) => Some("This pool has no nodes yet."),
        (_, 0) => Some("No node or platform has that in its name."),
        _ => None,
    };
    view! {
        <section class="card padded stack fades">
            <header>
                <h2 class="card-title">"Where it lands"</h2>
                <Show when=move || is_large.get()>
                    <input
                        class="field"
                        type="search"
                        aria-label="Find a node or a platform"
                        placeholder="Find a node"
                        on:input=move |event| sought.set(event_target_value(&event))
                    />
                </Show>
            </header>
            {move || nothing().map(|text| view! { <p class="muted">{text}</p> })}
            <ul class="map"><For each=places key=|place| *place children=at_place /></ul>
            <Show when=move || is_large.get()>
                <ShowMore shown total=Signal::derive(move || ordered.read().len()) step=SMALL_POOL />
                <Overview nodes yours />
            </Show>
            <Legend cells=LEGEND />
        </section>
    }
}

fn shares(Outlook { preview, at, .. }: &Outlook) -> BTreeMap<NodeName, Share> {
    let mut tasks: Vec<_> = preview.tasks.iter().collect();
    // A node or a GPU that two tasks get in turn is shown as the first has it.
    tasks.arrange_by_key(|task| task.starts_in_s);
    let mut shares = BTreeMap::<_, Share>::new();
    for task in tasks {
        let cell = if task.verdict == Verdict::Now { Cell::YoursNow } else { Cell::YoursLater };
        for placement in &task.placements {
            let share = shares.entry(placement.node.clone()).or_insert_with(|| {
                let wait = task.starts_in_s.filter(|_| cell == Cell::YoursLater);
                Share { from: wait.map(|wait| time_of_day(*at, wait)), ..Share::default() }
            });
            for gpu in &placement.gpus {
                share.gpus.entry(gpu.clone()).or_insert(cell);
            }
            match share.tasks.last_mut() {
                Some((name, replicas)) if *name == task.name => *replicas += 1,
                _ => share.tasks.push((task.name.clone(), 1)),
            }
        }
    }
    shares
}

/// A small pool keeps its order, so that rows stay put as the user types. In a large one the job's
/// own nodes come first, and then those of its platforms that have the most free. `yours` is sorted.
fn in_order(
    nodes: &[Glance],
    yours: &[NodeName],
    platforms: &[Option<PlatformName>],
    sought: &str,
) -> Vec<NodeName> {
    let mut ordered: Vec<_> = nodes.iter().collect();
    if nodes.len() > SMALL_POOL {
        let sought = sought.to_lowercase();
        let has = |name: &str| sought.is_empty() || name.to_lowercase().contains(&sought);
        ordered.retain(|node| {
            has(node.name.as_str()) || node.platform.as_ref().is_some_and(|it| has(it.as_str()))
        });
        ordered.arrange_by_cached_key(|node| {
            Reverse((
                yours.binary_search(&node.name).is_ok(),
                platforms.contains(&node.platform),
                node.free_gpus,
            ))
        });
    }
    ordered.into_iter().map(|node| node.name.clone()).collect()
}

fn remark(node: &NodeUsage, share: Option<&Share>) -> String {
    let task = |(name, replicas): &(String, u32)| match replicas {
        1 => name.clone(),
        _ => format!("{name} ×{replicas}"),
    };
    let free = node.gpus.iter().filter(|gpu| gpu.used.is_zero()).count();
    match share {
        Some(Share { tasks, from, .. }) => {
            let from = from.iter().map(|time| format!("about\u{a0}{time}"));
            tasks.iter().map(task).chain(from).collect::<Vec<_>>().join(", ")
        }
        None if !node.online => "offline".to_owned(),
        None if node.drained => "drained".to_owned(),
        None if !node.unassigned_gpus.is_empty() => {
            format!("{free} free, {} out", node.unassigned_gpus.len())
        }
        None if node.gpus.is_empty() => {
            format!("{} free", count(node.total.cpu.saturating_sub(node.used.cpu), "CPU"))
        }
        None => format!("{free} free"),
    }
}

fn row(Row { node, simulated, share }: Row) -> impl IntoView {
    let remark = remark(&node, share.as_ref());
    let platform = node.platform.as_ref().map(ToString::to_string);
    let name = node.name.to_string();
    let yours = share.is_some();
    view! {
        <li class:yours=yours>
            <span class="row"><span class="node">{name}</span> {simulated.then(Simulated)}</span>
            <span class="fine platform">{platform}</span>
            <GpuCells node yours=share.map(|share| share.gpus).unwrap_or_default() />
            <span class="remark" title=remark.clone()>{remark.clone()}</span>
        </li>
    }
}
