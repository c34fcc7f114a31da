//! What a sandbox uses: by its cgroups' count, or else by adding up its processes.

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use slotwise_units::Bytes;

use super::cgroup::Cgroups;
use crate::procfs::{Process, descendants};
use crate::supervisor::Usage;

pub fn so_far(cgroup: &Cgroups, init: u32) -> Usage {
    let (cpu, memory) = (cgroup.cpu_milliseconds(), cgroup.memory_in_use());
    let processes = if cpu.and(memory).is_some() { Vec::new() } else { descendants(init) };
    let add_up =
        || processes.iter().chain(&Process::find(init)).map(|it| it.cpu_milliseconds).sum();
    Usage {
        cpu_milliseconds: cpu.unwrap_or_else(add_up),
        memory: memory.unwrap_or_else(|| processes.iter().map(Process::resident).sum()),
        leader: Some(init),
        ..Usage::default()
    }
}

/// For the sandbox's first process, once it has waited for all the others. The kernel then gives the
/// peak of the largest, which catches one that came between two measurements.
pub fn of_children() -> Usage {
    let Ok(children) = getrusage(UsageWho::RUSAGE_CHILDREN) else { return Usage::default() };
    let time = (children.user_time() + children.system_time()).num_milliseconds();
    Usage {
        cpu_milliseconds: time.unsigned_abs(),
        peak_memory: Bytes::kib(children.max_rss().unsigned_abs()),
        ..Usage::default()
    }
}

/// `counted` is from [`of_children`].
pub fn in_all(cgroup: &Cgroups, counted: Usage) -> Usage {
    Usage {
        cpu_milliseconds: cgroup.cpu_milliseconds().unwrap_or(counted.cpu_milliseconds),
        ..counted
    }
}
