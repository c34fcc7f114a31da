//! `slotwise resource info`

use slotwise_api::agent::Runtime;
use slotwise_api::{Device, Holder, NodeDetail};
use slotwise_plan::{PlatformTerms, SlotUsage};

use super::{labels, shares, state};
use crate::table::{Table, facts, listed, or_dash, plain, row};

pub fn describe(detail: &NodeDetail) -> String {
    let node = &detail.node;
    let problems = node.usage.slot_diagnostics.iter().map(ToString::to_string);
    let remarks: Vec<_> =
        problems.chain(node.notes.iter().cloned()).map(|line| plain(&line)).collect();
    let sections = [
        Some(overview(detail)),
        Some(slots(&node.usage.slots).to_string()),
        (!detail.devices.is_empty()).then(|| devices(detail).to_string()),
        (!detail.holders.is_empty()).then(|| holders(&detail.holders).to_string()),
        (!remarks.is_empty()).then(|| remarks.join("\n")),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn overview(detail: &NodeDetail) -> String {
    let (node, usage) = (&detail.node, &detail.node.usage);
    let (used, total) = (usage.used, usage.total);
    let runtime = match node.runtime {
        Runtime::Process => "process",
        Runtime::Docker => "docker",
        Runtime::Kubernetes => "kubernetes",
    };
    let storage = format!("{} of {} used", used.storage, total.storage);
    let own = [
        ("Node", Some(format!("{} ({})", usage.name, state(node)))),
        ("Drain", detail.drain.as_ref().map(|drain| plain(&drain.describe()))),
        ("Pool", Some(node.pool.to_string())),
        ("Platform", Some(or_dash(usage.platform.as_ref()))),
        ("Labels", (!node.labels.is_empty()).then(|| labels(&node.labels))),
        ("Address", Some(plain(&node.address))),
        ("Runtime", Some(runtime.to_owned())),
        ("CPU", Some(format!("{} of {} used", used.cpu, total.cpu))),
        ("Memory", Some(format!("{} of {} used", used.memory, total.memory))),
        ("Storage", (!total.storage.is_zero()).then_some(storage)),
        ("GPUs", Some(format!("{} of {} used", used.gpus, total.gpus))),
    ];
    facts(own.into_iter().chain(node.terms.iter().flat_map(terms)))
}

fn terms(terms: &PlatformTerms) -> [(&'static str, Option<String>); 5] {
    let allowed = |allowed: bool| Some(if allowed { "allowed" } else { "not allowed" }.to_owned());
    let mount = |path: String, writable: bool| if writable { path + " (writable)" } else { path };
    let defaults = terms
        .default_mounts
        .iter()
        .map(|m| mount(format!("{}:{}", m.source, m.target), m.writable));
    let mounts = terms.allowed_mounts.iter().map(|m| mount(m.source.clone(), m.writable));
    let rates = terms.rates.map(|rates| {
        format!(
            "{} a GPU, {} a CPU, {} a Gi of memory",
            rates.gpu_hour, rates.cpu_hour, rates.memory_gib_hour
        )
    });
    [
        ("Hourly rates", rates),
        ("Privileged", allowed(terms.allow_privileged)),
        ("Host network", allowed(terms.allow_host_network)),
        ("Default mounts", Some(listed(defaults))),
        ("Allowed mounts", Some(listed(mounts))),
    ]
}

fn slots(slots: &[SlotUsage]) -> Table {
    let rows = slots.iter().map(|slot| {
        let cores = or_dash(Some(&slot.cores).filter(|cores| !cores.is_empty()));
        [row![slot.name, or_dash(slot.numa), cores], shares(slot.used, slot.total).split_off(1)]
            .concat()
    });
    Table::new(&["Slot", "NUMA", "Cores", "CPU [#]", "Memory [Gi]", "GPU [#]"], rows)
}

fn devices(detail: &NodeDetail) -> Table {
    let line = |(index, device): (usize, &Device)| {
        let reading = device.reading.as_ref();
        let is_held = detail.holders.iter().any(|holder| holder.gpus.contains(&device.uuid));
        row![
            index,
            plain(device.uuid.as_str()),
            plain(&device.model),
            or_dash(device.memory_bytes),
            or_dash(device.slot.as_ref()),
            or_dash(
                reading
                    .and_then(|read| read.temperature_celsius)
                    .map(|degrees| format!("{degrees} C"))
            ),
            or_dash(
                reading
                    .and_then(|read| read.power_milliwatts)
                    .map(|power| format!("{} W", power / 1000))
            ),
            plain(device.unused.as_deref().unwrap_or(if is_held { "busy" } else { "free" })),
        ]
    };
    let headings = ["GPU", "UUID", "Model", "Memory", "Slot", "Heat", "Power", "State"];
    Table::new(&headings, detail.devices.iter().enumerate().map(line))
}

fn holders(holders: &[Holder]) -> Table {
    let rows = holders.iter().map(|holder| {
        let owner = holder.owner.as_ref();
        row![
            owner.map_or("(another team)", |owner| owner.run.as_str()),
            or_dash(owner.map(|owner| &owner.task)),
            holder.priority,
            listed(&holder.slots),
            holder.cpu_millis,
            holder.memory_bytes,
            holder.gpu_millis,
        ]
    });
    Table::new(&["Run", "Task", "Priority", "Slots", "CPUs", "Memory", "GPUs"], rows)
}
