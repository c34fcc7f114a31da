//! Limits on CPU, memory and processes, pinning and accounting, on either version of cgroups.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{AccessFlags, Pid, access};
use serde::{Deserialize, Serialize};
use slotwise_api::agent::Grant;
use slotwise_units::Bytes;

use crate::discovery::own_cgroups;
use crate::error::about;
use crate::runtime::{CPU_PERIOD_US, cpu_quota_us, number_list, without_cache};

/// Where the agent moves itself on version 2, in which a group holds processes or groups, not both.
const AGENT_LEAF: &str = "agent";

/// A group for each controller that can be used. On version 2 they are the same one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cgroups {
    memory: Option<PathBuf>,
    cpu: Option<PathBuf>,
    cpuset: Option<PathBuf>,
    /// Counts CPU time, which on version 2 every group does.
    cpuacct: Option<PathBuf>,
    #[serde(default)]
    pids: Option<PathBuf>,
    #[serde(default)]
    max_processes: u32,
    unified: bool,
}

impl Cgroups {
    /// The groups in which the agent may make its tasks' ones.
    pub fn find(root: &Path, max_processes: u32) -> Self {
        if root.join("sys/fs/cgroup/cgroup.controllers").exists() {
            let parent = unified_parent(&own_cgroups(root, "memory"));
            let having = |name| parent.clone().filter(|parent| enable(parent, name).is_ok());
            let [memory, cpu, cpuset, pids] = ["memory", "cpu", "cpuset", "pids"].map(having);
            return Self {
                cpuacct: memory.clone().or(cpu.clone()),
                memory,
                cpu,
                cpuset,
                pids,
                max_processes,
                unified: true,
            };
        }
        let writable = |controller| {
            let own = own_cgroups(root, controller).into_iter().next()?;
            (own.join("tasks").exists() && access(&own, AccessFlags::W_OK).is_ok()).then_some(own)
        };
        let [memory, cpu, cpuset, cpuacct, pids] =
            ["memory", "cpu", "cpuset", "cpuacct", "pids"].map(writable);
        Self { memory, cpu, cpuset, cpuacct, pids, max_processes, unified: false }
    }

    /// The groups that this process is in, to be read.
    pub fn own() -> Self {
        let own = |controller| own_cgroups("/".as_ref(), controller).into_iter().next();
        let unified = Path::new("/sys/fs/cgroup/cgroup.controllers").exists();
        Self { memory: own("memory"), cpuacct: own("cpuacct"), unified, ..Self::default() }
    }

    /// As they are reached from outside the container whose root is at `root`.
    pub fn under(&self, root: &Path) -> Self {
        let [memory, cpu, cpuset, cpuacct, pids] =
            self.each().map(|it| Some(root.join(it.as_ref()?.strip_prefix("/").ok()?)));
        Self { memory, cpu, cpuset, cpuacct, pids, ..*self }
    }

    pub fn notes(&self) -> Vec<String> {
        let remedy = "Run it as root, or as a systemd service with Delegate=yes.";
        let unlimited = match (&self.memory, &self.cpu) {
            (Some(_), Some(_)) => None,
            (Some(_), None) => Some("CPU"),
            (None, Some(_)) => Some("Memory"),
            (None, None) => Some("CPU and memory"),
        };
        let limits = unlimited.map(|what| {
            format!("{what} limits are not enforced: the agent may not create cgroups. {remedy}")
        });
        let pinning = (!self.pins()).then(|| {
            format!(
                "Tasks start on their cores and NUMA nodes, but can leave them: the agent may not \
                 create cpusets. {remedy}"
            )
        });
        limits.into_iter().chain(pinning).collect()
    }

    pub fn pins(&self) -> bool {
        self.cpuset.is_some()
    }

    pub fn needed_for(&self, grant: &Grant) -> Self {
        Self { cpuset: self.cpuset.clone().filter(|_| !grant.cores.is_empty()), ..self.clone() }
    }

    pub fn named(&self, name: &str) -> Self {
        let [memory, cpu, cpuset, cpuacct, pids] =
            self.each().map(|it| Some(it.as_ref()?.join(name)));
        Self { memory, cpu, cpuset, cpuacct, pids, ..*self }
    }

    /// The names of what is in these groups, whoever made it.
    pub fn children(&self) -> BTreeSet<String> {
        let entries = self.groups().flat_map(|group| group.read_dir()).flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    pub fn exists(&self) -> bool {
        self.groups().any(|group| group.exists())
    }

    /// Returns the files that a process joins by, by writing `0` to each.
    pub fn create(&self, grant: &Grant) -> io::Result<Vec<File>> {
        self.groups()
            .try_for_each(|group| fs::create_dir_all(group).map_err(about(group.display())))?;
        if let Some(group) = self.memory.as_ref().filter(|_| !grant.memory.is_zero()) {
            let (limit, swap, swap_limit) = match self.unified {
                true => ("memory.max", "memory.swap.max", 0),
                false => ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", grant.memory.0),
            };
            set(group, limit, grant.memory.0)?;
            // Absent where the kernel does not count swap.
            let _ = set(group, swap, swap_limit);
        }
        match (&self.cpu, cpu_quota_us(grant.cpu)) {
            (Some(group), Some(quota)) if self.unified => {
                set(group, "cpu.max", format!("{quota} {CPU_PERIOD_US}"))?;
            }
            (Some(group), Some(quota)) => match set(group, "cpu.cfs_quota_us", quota) {
                // More than a group above allows, as a simulated node may grant. That limit holds.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                result => result?,
            },
            _ => {}
        }
        if let Some(group) = &self.pids {
            set(group, "pids.max", self.max_processes)?;
        }
        if let Some(group) = &self.cpuset {
            set(
                group,
                "cpuset.cpus",
                number_list(grant.cores.iter().map(|it| it.0)).unwrap_or_default(),
            )?;
            // Version 1 admits no process until it has memory nodes. A kernel without NUMA has node 0.
            let nodes = number_list(grant.numa.iter().map(|node| node.0));
            set(group, "cpuset.mems", nodes.as_deref().unwrap_or("0"))?;
        }
        // Moving one thread spares the kernel-wide lock that moving a process takes.
        let door = if self.unified { "cgroup.procs" } else { "tasks" };
        self.groups().map(|group| OpenOptions::new().write(true).open(group.join(door))).collect()
    }

    pub fn ran_out_of_memory(&self) -> bool {
        let file = if self.unified { "memory.events" } else { "memory.oom_control" };
        figure(self.memory.as_deref(), file, "oom_kill ").is_some_and(|count| count > 0)
    }

    /// The limit, if it has kept a process or a thread from starting.
    pub fn ran_out_of_processes(&self) -> Option<u32> {
        let refused = figure(self.pids.as_deref(), "pids.events", "max ")?;
        (refused > 0).then_some(self.max_processes)
    }

    pub fn cpu_milliseconds(&self) -> Option<u64> {
        let group = self.cpuacct.as_deref();
        match self.unified {
            true => Some(figure(group, "cpu.stat", "usage_usec ")? / 1000),
            false => Some(figure(group, "cpuacct.usage", "")? / 1_000_000),
        }
    }

    pub fn memory_in_use(&self) -> Option<Bytes> {
        let group = self.memory.as_deref();
        let file = if self.unified { "memory.current" } else { "memory.usage_in_bytes" };
        let statistic = |name: &str| figure(group, "memory.stat", &format!("{name} "));
        Some(without_cache(figure(group, file, "")?, statistic))
    }

    /// Sets the count of CPU time back, if the groups can serve another task: they are of version 1,
    /// which alone can rename them, and are charged no more than `most`.
    pub fn start_afresh(&self, most: Bytes) -> bool {
        let charged = || figure(self.memory.as_deref(), "memory.usage_in_bytes", "");
        !self.unified
            && charged().is_some_and(|charged| charged <= most.0)
            && self.cpuacct.iter().all(|group| set(group, "cpuacct.usage", 0).is_ok())
    }

    pub fn rename(&self, to: &Self) -> io::Result<()> {
        self.groups().zip(to.groups()).try_for_each(|(from, to)| match fs::rename(from, to) {
            // It has another path too, and was renamed under that.
            Err(_) if !from.exists() && to.exists() => Ok(()),
            renamed => renamed,
        })
    }

    /// Kills whatever is left in the groups, and removes them once they are empty.
    pub fn remove(&self) {
        const PAUSE: Duration = Duration::from_millis(20);
        const TRIES: u32 = 500;
        for group in self.groups() {
            for _ in 0..TRIES {
                if !fs::remove_dir(group).is_err_and(|it| it.kind() == io::ErrorKind::ResourceBusy)
                {
                    break;
                }
                for pid in members(group) {
                    let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
                }
                std::thread::sleep(PAUSE);
            }
        }
    }

    fn each(&self) -> [&Option<PathBuf>; 5] {
        [&self.memory, &self.cpu, &self.cpuset, &self.cpuacct, &self.pids]
    }

    /// Controllers that are mounted together give one group under two paths, which does no harm.
    fn groups(&self) -> impl Iterator<Item = &PathBuf> {
        self.each().into_iter().flatten().collect::<BTreeSet<_>>().into_iter()
    }
}

/// The number on the line of `file` that starts with `label`.
fn figure(group: Option<&Path>, file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(group?.join(file)).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label)?.parse().ok())
}

/// A group of its own at the top, where the agent may make one: systemd cannot restart a service whose
/// group has been subdivided. Otherwise the agent's own group, if nobody else is in it.
fn unified_parent(own_and_above: &[PathBuf]) -> Option<PathBuf> {
    let (own, top) = (own_and_above.first()?, own_and_above.last()?);
    if enable(top, "memory").is_ok() && fs::create_dir_all(top.join("slotwise")).is_ok() {
        let _ = ["cpu", "cpuset", "pids"].map(|controller| enable(top, controller));
        return Some(top.join("slotwise"));
    }
    if own.ends_with(AGENT_LEAF) {
        return own_and_above.get(1).cloned();
    }
    let leaf = own.join(AGENT_LEAF);
    let alone = members(own) == [Pid::this().as_raw()];
    let moved =
        alone && fs::create_dir_all(&leaf).and_then(|()| set(&leaf, "cgroup.procs", 0)).is_ok();
    moved.then(|| own.clone())
}

/// A process of another PID namespace is listed as 0, which to `kill` would mean our own group.
fn members(group: &Path) -> Vec<i32> {
    let listed = fs::read_to_string(group.join("cgroup.procs")).unwrap_or_default();
    listed.lines().filter_map(|line| line.parse().ok()).filter(|&pid| pid > 0).collect()
}

fn enable(group: &Path, controller: &str) -> io::Result<()> {
    set(group, "cgroup.subtree_control", format!("+{controller}"))
}

fn set(group: &Path, name: &str, value: impl ToString) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(group.join(name));
    file.and_then(|mut file| file.write_all(value.to_string().as_bytes())).map_err(about(name))
}
