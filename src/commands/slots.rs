//! `slotwise slots`

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use slotwise_agent::{read_rules, this_machine};
use slotwise_plan::read_machine;
use slotwise_slots::{Gpu, Layout, Machine, Slot, SlotKind, core_list, layout};
use slotwise_units::{Bytes, MilliCpus, count};

use crate::cluster_file;
use crate::diagnostics::print_of_rules;
use crate::failure::{Failure, Result};
use crate::output::{BOLD, Output, note};
use crate::table::plain;

#[derive(clap::Args)]
pub struct Args {
    /// The machine that this file describes [default: this one]
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,
    /// Slot rules in HTCondor's syntax; any `include command` in them is run
    #[arg(long, visible_alias = "slots", value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(args: Args, output: Output) -> Result {
    let machine = match &args.machine {
        Some(file) => cluster_file::read(file, read_machine)?.machine,
        None => {
            let (machine, remarks) = this_machine(Path::new("."))?;
            remarks.into_iter().for_each(note);
            machine
        }
    };
    let empty = |diagnostics| Layout { slots: Vec::new(), unassigned: Vec::new(), diagnostics };
    let layout = match &args.config {
        None => layout(&machine, None),
        Some(file) => match read_rules(file, &machine).await {
            Ok(rules) => layout(&machine, Some(&rules)),
            Err(unreadable) => empty(vec![*unreadable]),
        },
    };
    let layout = if layout.has_errors() { empty(layout.diagnostics) } else { layout };
    if !output.json {
        print_of_rules(&layout.diagnostics);
    }
    if output.json || !layout.has_errors() {
        output.show(&report(&layout), |_| drawing(&machine, &layout));
    }
    if layout.has_errors() { Err(Failure::Shown) } else { Ok(()) }
}

/// The most that one task can have of each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    gpus: usize,
    cpu: MilliCpus,
    memory: Bytes,
}

impl Size {
    fn of(slots: &[Slot]) -> Self {
        Self {
            gpus: slots.iter().map(|slot| slot.gpus.len()).sum(),
            cpu: slots.iter().map(|slot| slot.cpu).sum(),
            memory: slots.iter().map(|slot| slot.memory).sum(),
        }
    }

    /// Those of the slots that no other slot equals or beats in everything, largest first.
    fn of_largest(slots: &[Slot]) -> Vec<Self> {
        let mut sizes: Vec<_> = slots.chunks(1).map(Self::of).collect();
        sizes.sort_by(|a, b| b.cmp(a));
        let mut largest: Vec<Self> = Vec::new();
        for size in sizes {
            if !largest.iter().any(|other| other.cpu >= size.cpu && other.memory >= size.memory) {
                largest.push(size);
            }
        }
        largest
    }

    fn words(self) -> String {
        let Self { gpus, cpu, memory } = self;
        format!("{}, {}, {memory}", count(gpus, "GPU"), count(cpu, "CPU"))
    }
}

fn largest_tasks(slots: &[Slot]) -> Vec<Size> {
    if slots.iter().all(Slot::is_walled) { Size::of_largest(slots) } else { vec![Size::of(slots)] }
}

fn report(layout: &Layout) -> Value {
    // Automatic slots can have part of a CPU.
    let number = |cpu: MilliCpus| cpu.to_string().parse::<Value>().unwrap_or_default();
    let slots = layout.slots.iter().map(|slot| {
        json!({
            "name": slot.name,
            "kind": slot.kind,
            "cpus": number(slot.cpu),
            "memory_mib": slot.memory.0 >> 20,
            "storage_mib": slot.storage.map(|storage| storage.0 >> 20),
            "numa": slot.numa,
            "cores": slot.cores,
            "gpus": slot.gpus.iter().map(address).collect::<Vec<_>>(),
        })
    });
    let unassigned = layout.unassigned.iter().map(
        |left| json!({ "bus_id": address(&left.gpu), "uuid": left.gpu.uuid, "reason": left.reason }),
    );
    let largest = largest_tasks(&layout.slots).into_iter().map(
        |size| json!({ "gpus": size.gpus, "cpus": number(size.cpu), "memory_mib": size.memory.0 >> 20 }),
    );
    json!({
        "slots": slots.collect::<Vec<_>>(),
        "unassigned_gpus": unassigned.collect::<Vec<_>>(),
        "largest_tasks": largest.collect::<Vec<_>>(),
        "diagnostics": layout.diagnostics,
    })
}

/// A described GPU need not have one, and then goes by its UUID.
fn address(gpu: &Gpu) -> &str {
    gpu.bus_id.as_deref().unwrap_or(gpu.uuid.as_str())
}

fn drawing(machine: &Machine, layout: &Layout) -> String {
    let Layout { slots, unassigned, .. } = layout;
    let whole =
        Size { gpus: machine.gpus.len(), cpu: machine.whole_cpu(), memory: machine.whole_memory() };
    let mut branches: Vec<_> = slots
        .iter()
        .map(|slot| (heading(slot), slot.gpus.iter().map(gpu_line).collect::<Vec<_>>()))
        .collect();
    if !unassigned.is_empty() {
        let lines =
            unassigned.iter().map(|u| format!("{}: {}", gpu_line(&u.gpu), plain(&u.reason)));
        branches.push((format!("{BOLD}in no slot{BOLD:#}"), lines.collect()));
    }
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}  {}", machine.name, whole.words())];
    for (at, (heading, leaves)) in branches.iter().enumerate() {
        let (fork, stem) = if at + 1 == branches.len() { ('└', ' ') } else { ('├', '│') };
        lines.push(format!("{fork}─ {heading}"));
        lines.extend(leaves.iter().map(|leaf| format!("{stem}    {leaf}")));
    }
    lines.push(String::new());
    lines.extend(summary(slots, whole));
    lines.join("\n")
}

fn heading(slot: &Slot) -> String {
    let kind = match slot.kind {
        SlotKind::Automatic => "automatic",
        SlotKind::Partitionable => "partitionable",
        SlotKind::Static => "static, one task at a time",
    };
    let cores = match &slot.cores[..] {
        [] => "not pinned".to_owned(),
        cores => format!("cores {}", core_list::format(cores)),
    };
    let numa = slot.numa.map(|numa| format!(" on NUMA node {}", numa.0)).unwrap_or_default();
    let disk = slot.storage.map(|storage| format!(", {storage} of disk")).unwrap_or_default();
    let size = Size::of(std::slice::from_ref(slot)).words();
    format!("{BOLD}{}{BOLD:#}  {size}{disk}; {cores}{numa} ({kind})", slot.name)
}

fn gpu_line(gpu: &Gpu) -> String {
    let numa = gpu.numa.map(|numa| format!("  NUMA node {}", numa.0)).unwrap_or_default();
    plain(&format!("{}  {}{numa}", address(gpu), gpu.model))
}

fn summary(slots: &[Slot], whole: Size) -> Vec<String> {
    let either =
        |sizes: Vec<Size>| sizes.into_iter().map(Size::words).collect::<Vec<_>>().join("; or ");
    let largest = format!("The largest task: {}.", either(largest_tasks(slots)));
    let is_walled = slots.iter().any(Slot::is_walled);
    let spanning = match is_walled {
        true => "A task cannot span these slots.".to_owned(),
        false => {
            format!("The largest that stays in one slot: {}.", either(Size::of_largest(slots)))
        }
    };
    let used = Size::of(slots);
    let (cpu, memory) =
        (whole.cpu.saturating_sub(used.cpu), whole.memory.saturating_sub(used.memory));
    let fate = if is_walled { "In no slot" } else { "Kept for the system" };
    // Less than this is what rounding leaves.
    let memory = (memory >= Bytes::mib(100)).then(|| format!("{memory} of memory"));
    let rest: Vec<_> =
        (!cpu.is_zero()).then(|| count(cpu, "CPU")).into_iter().chain(memory).collect();
    let rest = (!rest.is_empty()).then(|| format!("{fate}: {}.", rest.join(" and ")));
    [Some(largest), (slots.len() > 1).then_some(spanning), rest].into_iter().flatten().collect()
}
