//! Pins slots to the cores that the rules name, and warns of what is far apart.

use std::collections::{BTreeMap, BTreeSet};

use slotwise_units::{Bytes, MilliCpus, count};

use crate::config::Report;
use crate::diagnostic::Span;
use crate::{CoreId, Machine, NumaId, Slot, core_list};

type Affinities = BTreeMap<u64, (Vec<CoreId>, Span)>;

pub fn pin(slots: &mut [Slot], affinities: &Affinities, machine: &Machine, report: &mut Report) {
    let homes: BTreeMap<CoreId, NumaId> = machine
        .numa
        .iter()
        .flat_map(|node| node.cores.iter().map(|&core| (core, node.id)))
        .collect();
    let mut taken = BTreeSet::new();
    for (number, (cores, at)) in affinities {
        let name = format!("slot{number}");
        let mut warn = |code, message: String| report.add(at.warning(code, message));
        let Some(slot) = slots.iter_mut().find(|slot| slot.name == name) else {
            warn("unused", format!("there is no {name}"));
            continue;
        };
        let absent: Vec<_>;
        (slot.cores, absent) =
            cores.iter().partition(|&core| homes.is_empty() || homes.contains_key(core));
        let pinned = slot.cores.len() as u64;
        if !absent.is_empty() {
            warn("short", format!("the machine lacks these cores: {}", core_list::format(&absent)));
        } else if MilliCpus::cores(pinned) < slot.cpu {
            warn("few-cores", format!("{name} has {} CPUs on {}", slot.cpu, count(pinned, "core")));
        }
        let shared: Vec<_> =
            slot.cores.iter().copied().filter(|&core| !taken.insert(core)).collect();
        if !shared.is_empty() {
            let shared = core_list::format(&shared);
            warn("shared-cores", format!("an earlier slot has these cores too: {shared}"));
        }
        let of_cores: BTreeSet<_> =
            slot.cores.iter().filter_map(|core| homes.get(core).copied()).collect();
        let of_gpus: BTreeSet<_> = slot.gpus.iter().filter_map(|gpu| gpu.numa).collect();
        if !of_cores.is_empty() && !of_gpus.is_empty() && of_cores.union(&of_gpus).count() > 1 {
            let (cores, gpus) = (nodes(&of_cores), nodes(&of_gpus));
            warn("across-numa", format!("{name} joins cores of {cores} with GPUs of {gpus}"));
        }
        slot.numa = of_cores.first().copied().filter(|_| of_cores.len() == 1);
    }
    unbind_the_oversized(slots, machine);
}

/// Bound to a NUMA node that lacks the memory, tasks would be killed within their limits.
fn unbind_the_oversized(slots: &mut [Slot], machine: &Machine) {
    for node in &machine.numa {
        let bound: Vec<_> = slots.iter_mut().filter(|slot| slot.numa == Some(node.id)).collect();
        if bound.iter().map(|slot| slot.memory).sum::<Bytes>() > node.memory {
            bound.into_iter().for_each(|slot| slot.numa = None);
        }
    }
}

fn nodes(ids: &BTreeSet<NumaId>) -> String {
    let numbers: Vec<_> = ids.iter().map(|id| id.0.to_string()).collect();
    format!("NUMA node{} {}", if ids.len() == 1 { "" } else { "s" }, numbers.join(", "))
}
