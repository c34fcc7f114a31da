//! What a draft makes of each node.

use slotwise_scheduler::{Node, Scheduler};
use slotwise_slots::{Slot, UnassignedGpu};
use slotwise_units::{MilliGpus, count};

use super::{NodeChange, NodeOutline, SlotOutline};
use crate::PoolConfig;
use crate::words::list;

pub(super) fn compare(today: &Scheduler, nodes: &[Node]) -> Vec<NodeChange> {
    let change = |node: &Node| {
        let today = outline(&today.node(&node.name)?.node);
        Some(NodeChange { name: node.name.clone(), today, draft: outline(node) })
    };
    nodes.iter().filter_map(change).collect()
}

fn outline(node: &Node) -> NodeOutline {
    let slot = |slot: &Slot| SlotOutline {
        gpus: slot.gpus.len() as u32,
        cpu_millis: slot.cpu,
        memory_bytes: slot.memory,
    };
    let unused = |UnassignedGpu { gpu, reason, .. }: &UnassignedGpu| {
        // `GPU-` and eight digits is the short form that slot rules take too.
        let name = gpu.bus_id.clone().unwrap_or_else(|| format!("{:.12}", gpu.uuid));
        format!("{name}: {reason}")
    };
    NodeOutline {
        platform: node.platform.clone(),
        slots: node.slots.iter().map(slot).collect(),
        walled: node.is_walled(),
        unused_gpus: node.unassigned.iter().map(unused).collect(),
    }
}

/// Hardware comes and goes, so none of these makes a configuration invalid.
pub(super) fn warnings(draft: &PoolConfig, nodes: &[NodeChange]) -> Vec<String> {
    let mut warnings = Vec::new();
    if nodes.is_empty() {
        return warnings;
    }
    let gpus = MilliGpus::whole(nodes.iter().map(|node| u64::from(node.draft.gpus())).sum());
    let promised: MilliGpus = draft.teams.iter().filter_map(|team| team.gpu_quota).sum();
    if promised > gpus {
        warnings.push(format!(
            "The quotas add up to {}, and the pool has {gpus}. Teams that want more than there is \
             take turns by fair share.",
            count(promised, "GPU")
        ));
    }
    for name in draft.platforms.iter().map(|platform| &platform.name) {
        if nodes.iter().all(|node| node.draft.platform.as_ref() != Some(name)) {
            let effect = match draft.default_platform.as_ref() == Some(name) {
                true => " It is the default, so a job that names no hardware is refused.",
                false => "",
            };
            warnings.push(format!("No node is of platform {name}.{effect}"));
        }
    }
    let stray: Vec<_> = nodes.iter().filter(|node| node.draft.platform.is_none()).collect();
    if !draft.platforms.is_empty() && !stray.is_empty() {
        let names = list(stray.iter().map(|node| &node.name));
        warnings.push(format!("No platform matches {names}, so work there has no rates."));
    }
    warnings
}
