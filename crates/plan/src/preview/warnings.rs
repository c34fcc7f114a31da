//! What a job may not expect, though it can run.

use std::collections::{BTreeMap, BTreeSet};

use slotwise_scheduler::{Confinement, Node};
use slotwise_units::{Gather, Priority, count};

use super::pods::is_of_kubernetes;
use super::{Field, Overrun, TaskPreview, Trial, Warning, WarningKind};
use crate::words::list;

pub(super) fn warnings(trial: &Trial, tasks: &[TaskPreview]) -> Vec<Warning> {
    use WarningKind::*;
    let found = [
        (OneNodeVolume, Some(Field::SharedVolume), one_node_volume(trial)),
        (SharedPorts, None, shared_ports(trial)),
        (ImageNotUsed, Some(Field::Image), image_not_used(trial, tasks)),
        (NodesOnly, None, nodes_only(trial, tasks)),
        (SharedGpu, Some(Field::Gpus), shared_gpu(trial, tasks)),
        (Evicts, None, evicts(trial)),
        (Evictable, None, evictable(trial)),
        (Topology, Some(Field::Topology), topology(trial)),
        (UnknownNode, Some(Field::NodesExcluded), unknown_nodes(trial)),
        (NoRates, None, no_rates(tasks)),
    ];
    let warning = |(kind, field, message): (_, _, Option<String>)| {
        message.map(|message| Warning { kind, message, field })
    };
    let budget = trial.overrun.as_ref().and_then(Overrun::warning);
    budget.into_iter().chain(found.into_iter().filter_map(warning)).collect()
}

fn one_node_volume(trial: &Trial) -> Option<String> {
    match &trial.run.request().confinement {
        Confinement::Anywhere => None,
        Confinement::OneNode => Some(
            "The pool has no shared storage, so the volume keeps all replicas and their retries \
             on one node."
                .to_owned(),
        ),
        Confinement::Node(node) => {
            Some(format!("The volume is on {node} alone, so all replicas run there."))
        }
    }
}

fn shared_ports(trial: &Trial) -> Option<String> {
    let mut sharers: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (index, task) in trial.job.indexed_tasks() {
        for attempt in trial.attempts(index).into_iter().filter(|a| a.placement.holds_ports) {
            sharers.entry((task.group, &attempt.placement.node)).or_default().push(&task.name);
        }
    }
    let ((_, node), tasks) = sharers.into_iter().find(|(_, tasks)| tasks.len() > 1)?;
    Some(format!(
        "Tasks {} share the network of {node}, so no two of them can listen on the same port.",
        list(tasks.iter())
    ))
}

/// Of the job's nodes, or before it has any, of those that it could get.
fn image_not_used(trial: &Trial, tasks: &[TaskPreview]) -> Option<String> {
    let scheduler = trial.scheduler;
    let is_bare = |node: &Node| !node.isolates_networks;
    let warning = |place: &str| {
        format!(
            "The image is not used {place}: tasks there run as processes, with the node's own \
             programs."
        )
    };
    let placements = tasks.iter().flat_map(|task| &task.placements);
    let placed = placements.filter_map(|placement| scheduler.node(&placement.node));
    let mut nodes: Vec<_> = placed.map(|record| &*record.node).collect();
    if nodes.is_empty() {
        // Most pools are of one runtime, and need no trial of each node.
        scheduler.nodes().find(|record| is_bare(&record.node))?;
        if scheduler.nodes().all(|record| is_bare(&record.node)) {
            return Some(warning("in this pool"));
        }
        let shapes = trial.run.request().tasks.iter().map(|task| &task.shape).distinct();
        nodes
            .extend(shapes.into_iter().flat_map(|shape| scheduler.some_nodes_for(shape, &is_bare)));
    }
    let bare = nodes.into_iter().filter(|node| is_bare(node)).map(|node| &node.name).distinct();
    (!bare.is_empty()).then(|| warning(&format!("on {}", list(bare.iter()))))
}

fn nodes_only(trial: &Trial, tasks: &[TaskPreview]) -> Option<String> {
    let mut placements = tasks.iter().flat_map(|task| &task.placements);
    placements.any(|placement| is_of_kubernetes(trial.scheduler, &placement.node)).then(|| {
        "On Kubernetes the preview names nodes only: the kubelet picks the GPUs and cores."
            .to_owned()
    })
}

fn shared_gpu(trial: &Trial, tasks: &[TaskPreview]) -> Option<String> {
    (trial.terms.gpu_sharing && tasks.iter().any(|task| task.resources.gpus.is_share())).then(|| {
        "Tasks that share a GPU are not isolated from each other: any of them can use all of its \
         memory."
            .to_owned()
    })
}

fn evicts(trial: &Trial) -> Option<String> {
    let evicted = trial.forecast.starts.values().flat_map(|start| &start.evicts).distinct();
    let runs = evicted.iter().map(|id| id.run).distinct();
    (!runs.is_empty()).then(|| {
        format!(
            "Starting it evicts {} of {}, which will be queued again.",
            count(evicted.len(), "task"),
            count(runs.len(), "LOW run"),
        )
    })
}

fn evictable(trial: &Trial) -> Option<String> {
    (trial.run.request().priority == Priority::Low).then(|| {
        format!(
            "LOW work can be evicted at any time. It gets {} after SIGTERM to save its state, and \
             is queued again.",
            trial.scheduler.policy().preemption_grace
        )
    })
}

/// A set of tasks that is meant to be together, and will or may not be.
fn topology(trial: &Trial) -> Option<String> {
    let mut sets: BTreeMap<_, (BTreeSet<_>, BTreeSet<_>)> = BTreeMap::new();
    for (index, task) in trial.job.indexed_tasks() {
        for rule in &task.resources.topology {
            let (groups, domains) = sets.entry((&rule.key, &rule.group)).or_default();
            let nodes = trial.attempts(index).into_iter().map(|attempt| &attempt.placement.node);
            let records = nodes.filter_map(|name| trial.scheduler.node(name));
            domains.extend(records.map(|record| record.node.domains.get(&rule.key)));
            groups.insert(task.group);
        }
    }
    sets.into_iter().find_map(|((key, _), (groups, domains))| match (groups.len(), domains.len()) {
        (2.., _) => Some(format!(
            "`topology` keeps together only the tasks of one group, so those of different groups \
             may not share a {key}."
        )),
        (_, 2..) => Some(format!("No one {key} has room for the tasks that prefer to share it.")),
        _ => None,
    })
}

fn unknown_nodes(trial: &Trial) -> Option<String> {
    let excluded = trial.job.tasks.iter().flat_map(|task| &task.resources.nodes_excluded);
    let unknown = excluded.filter(|name| trial.scheduler.node(name).is_none()).distinct();
    (!unknown.is_empty()).then(|| {
        format!("`nodesExcluded` names nodes that the pool lacks: {}.", list(unknown.iter()))
    })
}

fn no_rates(tasks: &[TaskPreview]) -> Option<String> {
    let free: Vec<_> = tasks.iter().filter(|task| task.cost_per_hour.is_none()).collect();
    (!free.is_empty() && free.len() < tasks.len()).then(|| {
        format!(
            "The cost leaves out {}, for which no rates apply.",
            list(free.iter().map(|t| &t.name))
        )
    })
}
