//! The ways to run a command: in a container, in a Pod, or with the node's own programs.

mod account;
pub mod descriptors;
pub mod docker;
mod image;
mod layout;
pub mod pod;
mod ports;
pub mod process;
mod program;
mod session;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use rustix::fs::Stat;
use slotwise_api::Exec;
use slotwise_api::agent::{self, Fault, Launch, Network, RunAs};
use slotwise_units::{Bytes, MilliCpus};

use crate::error::Failure;
use crate::files::selection::{Piece, Selection};
use crate::files::{Access, Folder, pipe};
use crate::store::{Place, Store};
use crate::supervisor::Outcome;
use crate::{Config, Error, RuntimeChoice, blocking};
pub use account::Account;
use docker::Engine;
pub use image::pull_failure;
pub use layout::{Bind, GivenFile, Layout};
use process::Processes;
pub use process::Reusables;
pub use program::{Claim, Program, Running};
pub use session::Session;

const CPU_PERIOD_US: u64 = 100_000;
pub const GPU_VARIABLES: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"];
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub enum Runtime {
    Process(Processes),
    Docker(Engine),
    Pod(pod::Neighbour),
}

/// What a task starts from: its image, or the node itself.
pub struct Base {
    /// Changes when what is installed there does.
    pub id: String,
    /// Holds at least `PATH`.
    pub environment: BTreeMap<String, String>,
    pub workdir: PathBuf,
    pub access: Access,
    /// `None` for the image's user, or the agent's.
    pub account: Option<Account>,
}

/// A command that is ready to be given to a runtime.
pub struct Workload<'a> {
    pub place: &'a Place,
    /// With its whole environment.
    pub launch: &'a Launch,
    pub base: &'a Base,
    pub layout: &'a Layout,
    /// By their absolute paths in the task.
    pub files: Vec<GivenFile>,
    /// The device files of its GPUs, where they are known.
    pub gpu_files: Option<Vec<PathBuf>>,
    pub simulated: bool,
    /// The node's, as others reach it.
    pub address: &'a str,
}

impl Workload<'_> {
    /// Names that must resolve in the task, and the address that they all have.
    ///
    /// On the node's network that is the one that other nodes reach, and the node's own name is
    /// among them: many machines resolve that to loopback, and gloo listens wherever it leads.
    fn local_hosts(&self) -> (Vec<String>, IpAddr) {
        let mut names = self.launch.local_hosts.clone();
        let shares_network = self.launch.network == Network::Host;
        let advertised = self.address.parse::<IpAddr>().ok().filter(|_| shares_network);
        if advertised.is_some_and(|address| !address.is_loopback()) {
            let node = nix::unistd::gethostname().ok().and_then(|name| name.into_string().ok());
            names.splice(..0, node);
        }
        (names, advertised.unwrap_or(Ipv4Addr::LOCALHOST.into()))
    }
}

/// Where a slow step says how it is getting on.
pub trait Progress: Sync {
    /// Shown as the attempt's state.
    fn activity(&self, activity: &str);
    /// Kept in the attempt's log.
    fn note(&self, note: &str);
}

impl Runtime {
    pub async fn choose(config: &Config, store: &mut Store) -> Result<Self, Error> {
        let mut hidden = vec![store.path().to_owned()];
        let absolute =
            |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        hidden.extend(config.hidden.iter().filter_map(absolute));
        if config.runtime != RuntimeChoice::Process {
            match Engine::connect(store.prefix(), hidden.clone(), config.max_processes).await {
                Err(_) if config.runtime == RuntimeChoice::Auto && config.single_user => {}
                engine => return engine.map(Self::Docker),
            }
        }
        Processes::new(config, hidden, store).await.map(Self::Process)
    }

    pub fn kind(&self) -> agent::Runtime {
        match self {
            Self::Process(_) => agent::Runtime::Process,
            Self::Docker(_) => agent::Runtime::Docker,
            Self::Pod(_) => agent::Runtime::Kubernetes,
        }
    }

    pub const fn is_pod(&self) -> bool {
        matches!(self, Self::Pod(_))
    }

    pub fn notes(&self) -> Vec<String> {
        match self {
            Self::Process(processes) => processes.notes(),
            Self::Docker(engine) => engine.notes(),
            Self::Pod(_) => Vec::new(),
        }
    }

    /// Why tasks have no namespaces and what would give them some, where they have none.
    pub fn remedy(&self) -> Option<&str> {
        match self {
            Self::Process(processes) => processes.remedy(),
            Self::Docker(_) | Self::Pod(_) => None,
        }
    }

    pub fn has_private_paths(&self) -> bool {
        self.remedy().is_none()
    }

    pub fn refuses_gpus(&self) -> Option<&'static str> {
        match self {
            Self::Process(_) | Self::Pod(_) => None,
            Self::Docker(engine) => engine.refuses_gpus(),
        }
    }

    pub async fn base(&self, launch: &Launch, progress: &dyn Progress) -> Result<Base, Failure> {
        let account = match launch.run_as.clone() {
            RunAs::Account { name } => Some(blocking(move || Account::named(&name)).await?),
            RunAs::Image => None,
        };
        let mut base = match self {
            Self::Process(processes) => {
                if launch.privileged {
                    progress
                        .note("`privileged` gives no rights on this node, which has no containers");
                }
                processes.base(account)?
            }
            Self::Docker(engine) => engine.base(launch, account, progress).await?,
            Self::Pod(neighbour) => neighbour.base(&launch.image).await,
        };
        base.environment.extend(base.account.iter().flat_map(Account::environment));
        Ok(base)
    }

    /// Makes the task's root, or finds it one.
    pub fn root(
        &self,
        place: &Place,
        launch: &Launch,
        base: &Base,
        layout: &mut Layout,
    ) -> io::Result<Folder> {
        layout.is_reused =
            matches!(self, Self::Process(it) if it.reuse_root(place, launch, base, layout));
        match layout.is_reused {
            true => Ok(Folder::open(&place.root)?.giving(base.access)),
            false => Folder::create(&place.root, base.access),
        }
    }

    /// Does all but start the command.
    pub async fn create(&self, workload: Workload<'_>) -> Result<Program, Failure> {
        if workload.launch.command.is_empty() {
            return Err(Failure::new(Fault::Start, "the task has no command"));
        }
        match self {
            Self::Process(processes) => {
                processes.create(workload).map(|it| Program::Process(it.into()))
            }
            Self::Docker(engine) => engine.create(workload).await.map(Program::Container),
            Self::Pod(neighbour) => {
                neighbour.create(workload).await.map(|it| Program::Pod(it.into()))
            }
        }
    }

    /// Makes sure that the command has ended, and that the agent can read what it wrote.
    pub async fn settle(&self, place: &Place, outcome: &Outcome) {
        let is_lost = outcome.failure.as_ref().is_some_and(|failure| failure.fault == Fault::Lost);
        match self {
            Self::Process(processes) if is_lost => processes.settle(place).await,
            Self::Docker(engine) => engine.settle(place).await,
            Self::Process(_) | Self::Pod(_) => {}
        }
    }

    /// Removes all that is left of a command outside the agent's folder, once it has settled.
    pub async fn release(&self, place: &Place) {
        match self {
            Self::Docker(engine) => engine.release(place).await,
            Self::Process(_) | Self::Pod(_) => {}
        }
    }

    /// Starts a user's command in a running task, with what the task has and no more.
    pub async fn enter(&self, place: &Place, exec: &Exec) -> io::Result<Session> {
        match self {
            Self::Process(_) | Self::Pod(_) => process::enter(place, exec).await,
            Self::Docker(engine) => engine.enter(place, exec).await,
        }
    }

    /// Connects to a port that a running task listens on.
    pub async fn connect(&self, place: &Place, port: u16) -> io::Result<tokio::net::TcpStream> {
        let stream = match self {
            Self::Process(_) => process::connect(place, port).await?,
            Self::Docker(engine) => engine.connect_to(place, port).await?,
            Self::Pod(neighbour) => neighbour.connect(place, port).await?,
        };
        stream.set_nonblocking(true)?;
        tokio::net::TcpStream::from_std(stream)
    }

    /// Picks the folders in a task's root that are the runtime's, and hold nothing.
    pub fn scaffolding(&self) -> fn(&Stat) -> bool {
        match self {
            Self::Process(_) => process::is_mount_point,
            Self::Docker(_) | Self::Pod(_) => |_| false,
        }
    }

    /// What the task has written outside its place.
    pub async fn other_storage(&self, place: &Place) -> Bytes {
        match self {
            Self::Process(_) | Self::Pod(_) => Bytes::ZERO,
            Self::Docker(engine) => engine.layer_size(place).await,
        }
    }

    /// The files at `path`, as the task sees it.
    pub fn read<'a>(
        &'a self,
        place: &Place,
        layout: &Layout,
        path: &Path,
        selection: Selection,
    ) -> io::Result<BoxStream<'a, io::Result<Piece>>> {
        let path = layout.absolute(path);
        match self {
            Self::Docker(engine) if !layout.is_shared(&path) => {
                Ok(engine.read(place, &path, selection))
            }
            Self::Pod(neighbour) if !layout.is_shared(&path) => {
                neighbour.read(layout, &path, selection)
            }
            _ => {
                let (base, below) = layout.locate(&path)?;
                Ok(pipe::produce(move |to| selection.read_folder(&base, &below, to)).boxed())
            }
        }
    }
}

fn out_of_memory(limit: Bytes) -> Failure {
    Failure::new(Fault::OutOfMemory, format!("out of memory: the limit is {limit}"))
}

/// What a cgroup is charged, less the file cache that the kernel can take back. `statistic` looks in
/// its `memory.stat`.
fn without_cache(charged: u64, statistic: impl Fn(&str) -> Option<u64>) -> Bytes {
    let whole = |name| statistic(&format!("total_{name}")).or_else(|| statistic(name));
    Bytes(
        charged
            .saturating_sub(["active_file", "inactive_file"].into_iter().filter_map(whole).sum()),
    )
}

/// As a cpuset is written. `None` for no numbers.
fn number_list(numbers: impl Iterator<Item = u32>) -> Option<String> {
    Some(numbers.map(|it| it.to_string()).collect::<Vec<_>>().join(",")).filter(|it| !it.is_empty())
}

fn not_found(program: &str) -> Failure {
    Failure::new(Fault::Start, format!("command not found: {program}"))
}

/// The microseconds of CPU time in each [`CPU_PERIOD_US`], or `None` for no limit. The kernel takes
/// no less than a millisecond.
fn cpu_quota_us(cpu: MilliCpus) -> Option<u64> {
    (!cpu.is_zero()).then(|| cpu.times(CPU_PERIOD_US / 1000).0.max(1000))
}
