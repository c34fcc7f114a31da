//! Cores and memory, from procfs, sysfs and the agent's own cgroup.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use slotwise_slots::{CoreId, NumaId, NumaNode, core_list};
use slotwise_units::{Bytes, MilliCpus};

/// What this process may use.
pub struct Host {
    pub cpu: MilliCpus,
    pub memory: Bytes,
    pub numa: Vec<NumaNode>,
    pub siblings: Vec<Vec<CoreId>>,
    /// The memory of the NUMA nodes that have no cores at all, which is left out of `memory`. It is
    /// often a GPU's own.
    pub coreless_memory: Bytes,
}

/// Of the machine whose files are under `root`.
pub fn inspect(root: &Path) -> io::Result<Host> {
    let installed = total_memory(&fs::read_to_string(root.join("proc/meminfo"))?)
        .ok_or_else(|| io::Error::other("/proc/meminfo has no MemTotal"))?;
    let allowed = Allowed::under(root)?;
    let whole = numa_nodes(root);
    let coreless_memory = whole.iter().filter(|it| it.cores.is_empty()).map(|it| it.memory).sum();
    let out_of_reach = |node: &&NumaNode| node.cores.is_empty() || !allowed.has_memory_on(node.id);
    let unusable = whole.iter().filter(out_of_reach).map(|node| node.memory).sum();
    let limited_by = |controller| own_cgroups(root, controller).into_iter();
    let memory = limited_by("memory").filter_map(|group| memory_limit(&group));
    let cpu = limited_by("cpu").filter_map(|group| cpu_limit(&group));
    Ok(Host {
        cpu: cpu.fold(MilliCpus::cores(allowed.cores.len() as u64), Ord::min),
        memory: memory.fold(installed.saturating_sub(unusable), Ord::min),
        numa: whole.into_iter().map(|node| allowed.part_of(node)).collect(),
        siblings: siblings(root, &allowed.cores),
        coreless_memory,
    })
}

/// This process's cpuset.
pub struct Allowed {
    pub cores: Vec<CoreId>,
    /// How many the whole machine has in use, if it says.
    pub online: Option<usize>,
    /// `None` where the kernel has no cpusets.
    memory_nodes: Option<Vec<NumaId>>,
}

impl Allowed {
    pub fn under(root: &Path) -> io::Result<Self> {
        let status = fs::read_to_string(root.join("proc/self/status")).unwrap_or_default();
        let field =
            |name| core_list::parse(status.lines().find_map(|it| it.strip_prefix(name))?).ok();
        let mut cores = field("Cpus_allowed_list:").map_or_else(affinity, Ok)?;
        let online = list(&root.join("sys/devices/system/cpu/online"));
        if let Some(online) = &online {
            cores.retain(|core| online.contains(core));
        }
        let nodes = field("Mems_allowed_list:");
        let memory_nodes = nodes.map(|it| it.iter().map(|n| NumaId(n.0)).collect());
        Ok(Self { cores, online: online.map(|online| online.len()), memory_nodes })
    }

    pub fn has_memory_on(&self, node: NumaId) -> bool {
        self.memory_nodes.as_ref().is_none_or(|nodes| nodes.contains(&node))
    }

    fn part_of(&self, mut node: NumaNode) -> NumaNode {
        node.cores.retain(|core| self.cores.contains(core));
        let memory = if self.has_memory_on(node.id) { node.memory } else { Bytes::ZERO };
        NumaNode { memory, ..node }
    }
}

fn affinity() -> io::Result<Vec<CoreId>> {
    let set = sched_getaffinity(Pid::this())?;
    let allowed = (0..CpuSet::count()).filter(|&core| set.is_set(core).unwrap_or(false));
    Ok(allowed.filter_map(|core| core.try_into().ok().map(CoreId)).collect())
}

/// This process's cgroup for `controller`, and then each of its parents that can be seen.
pub fn own_cgroups(root: &Path, controller: &str) -> Vec<PathBuf> {
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let find = |wanted: &str| {
        memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|name| name == wanted).then(|| path.trim_start_matches('/'))
        })
    };
    let mounts = root.join("sys/fs/cgroup");
    let (top, own) = match (find(controller), find("")) {
        (Some(own), _) => (mounts.join(controller), own),
        (None, Some(own)) => (mounts, own),
        (None, None) => return Vec::new(),
    };
    // In a container the path is the host's, and only its end is mounted, as the top.
    Path::new(own).ancestors().map(|path| top.join(path)).filter(|path| path.is_dir()).collect()
}

fn numbers(path: PathBuf) -> Option<Vec<u64>> {
    fs::read_to_string(path).ok()?.split_whitespace().map(|word| word.parse().ok()).collect()
}

fn number(path: PathBuf) -> Option<u64> {
    numbers(path)?.first().copied()
}

fn memory_limit(group: &Path) -> Option<Bytes> {
    number(group.join("memory.max"))
        .or_else(|| number(group.join("memory.limit_in_bytes")))
        .map(Bytes)
}

fn cpu_limit(group: &Path) -> Option<MilliCpus> {
    let (quota, period) = match numbers(group.join("cpu.max")).as_deref() {
        Some(&[quota, period]) => (quota, period),
        _ => (number(group.join("cpu.cfs_quota_us"))?, number(group.join("cpu.cfs_period_us"))?),
    };
    MilliCpus::cores(quota).0.checked_div(period).map(MilliCpus)
}

fn total_memory(meminfo: &str) -> Option<Bytes> {
    meminfo.split_once("MemTotal:")?.1.split_whitespace().next()?.parse().ok().map(Bytes::kib)
}

/// With all their cores and memory, whoever may use them.
pub fn numa_nodes(root: &Path) -> Vec<NumaNode> {
    let read = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let id = NumaId(entry.file_name().to_str()?.strip_prefix("node")?.parse().ok()?);
        let memory = total_memory(&fs::read_to_string(entry.path().join("meminfo")).ok()?)?;
        Some(NumaNode { id, cores: list(&entry.path().join("cpulist"))?, memory })
    };
    let entries = fs::read_dir(root.join("sys/devices/system/node")).into_iter().flatten();
    let mut nodes: Vec<_> = entries.filter_map(read).collect();
    nodes.sort_by_key(|node| node.id);
    nodes
}

fn siblings(root: &Path, allowed: &[CoreId]) -> Vec<Vec<CoreId>> {
    let threads = |core: &CoreId| {
        let path = format!("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", core.0);
        let mut threads = list(&root.join(path))?;
        threads.retain(|thread| allowed.contains(thread));
        (threads.len() > 1).then_some(threads)
    };
    allowed.iter().filter_map(threads).collect::<BTreeSet<_>>().into_iter().collect()
}

fn list(path: &Path) -> Option<Vec<CoreId>> {
    core_list::parse(&fs::read_to_string(path).ok()?).ok()
}
