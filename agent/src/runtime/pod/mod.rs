//! Runs a task in the next container of the same Pod. This is the runtime of a Pod's sidecar.
//!
//! That container's first process is this program too (`first`), and starts commands as a sandbox's
//! does. So the task gets its environment and files from here, and none of them is in the Pod's spec.

mod command;
mod door;
pub mod first;
pub mod hosts;
pub mod tools;

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::net::TcpStream;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use slotwise_api::agent::{Fault, Grant, Network};
use tokio::sync::OnceCell;

use super::process::{self, Sandbox};
use super::{Base, DEFAULT_PATH, GPU_VARIABLES, Layout, Workload, ports};
use crate::backoff::Backoff;
use crate::blocking;
use crate::error::{Failure, OrFail};
use crate::files::selection::{Piece, Selection};
use crate::files::{Access, Folder, pipe};
use crate::store::Place;
pub use command::Running;
pub use door::DOOR_FOLDER;
use door::Greeting;

#[derive(Default)]
pub struct Neighbour {
    container: OnceCell<Container>,
    on_node_network: AtomicBool,
}

struct Container {
    greeting: Greeting,
    root: OwnedFd,
    /// The container ends when this is closed.
    _lifeline: UnixStream,
}

impl Neighbour {
    pub async fn base(&self, image: &str) -> Base {
        let Greeting { environment, workdir, uid, gid, .. } = &self.container().await.greeting;
        let mut environment = environment.clone();
        environment.entry("PATH".to_owned()).or_insert_with(|| DEFAULT_PATH.to_owned());
        let access = Access::Account { uid: *uid, gid: *gid };
        Base { id: image.to_owned(), environment, workdir: workdir.clone(), access, account: None }
    }

    pub async fn create(&self, workload: Workload<'_>) -> Result<Sandbox, Failure> {
        let Workload { place, launch, base, layout, .. } = workload;
        let container = self.container().await;
        for file in &workload.files {
            file.write(base.access, || {
                layout.locate(&file.path)?;
                let (folder, below) = container.nearest(&file.path, 1)?;
                Ok((Folder::open(&path_of(&folder))?, below))
            })?;
        }
        if launch.network == Network::Host {
            self.on_node_network.store(true, Relaxed);
            let (names, address) = workload.local_hosts();
            hosts::set(&names.into_iter().map(|name| (name, address)).collect())
                .or_fail(Fault::Start, "write /etc/hosts")?;
        }
        let mut environment = launch.environment.clone();
        // The kubelet has picked the devices, and the granted names only stand for their number.
        for name in GPU_VARIABLES.into_iter().filter(|_| !launch.grant.gpus.is_empty()) {
            environment.remove(name);
            environment.extend(base.environment.get(name).map(|it| (name.to_owned(), it.clone())));
        }
        Ok(Sandbox {
            name: place.name.clone(),
            command: launch.command.clone(),
            environment,
            workdir: layout.workdir.clone(),
            account: None,
            mounts: None,
            cgroups: Default::default(),
            grant: Grant { cores: Vec::new(), numa: Vec::new(), ..launch.grant.clone() },
            locks_memory: false,
            grace: launch.grace,
        })
    }

    pub async fn connect(&self, place: &Place, port: u16) -> io::Result<TcpStream> {
        if self.on_node_network.load(Relaxed) {
            let session = process::enter(place, &tools::exec(first::LIST_SOCKETS)).await?;
            let own: BTreeSet<_> = ports::listed_sockets(session).await;
            return blocking(move || ports::connect_to_own(port, &own)).await;
        }
        let addresses = move || ports::addresses(&ports::listeners("self", port), |_| true);
        blocking(move || ports::connect(port, &addresses())).await
    }

    /// From the container's own file system.
    pub fn read(
        &self,
        layout: &Layout,
        path: &Path,
        selection: Selection,
    ) -> io::Result<BoxStream<'static, io::Result<Piece>>> {
        layout.locate(path)?;
        let (folder, below) =
            self.container.get().ok_or(io::ErrorKind::NotFound)?.nearest(path, 0)?;
        Ok(pipe::produce(move |to| selection.read_folder(&path_of(&folder), &below, to)).boxed())
    }

    /// Waits for it to start.
    async fn container(&self) -> &Container {
        let meet = async || {
            let mut backoff = Backoff::default();
            loop {
                if let Ok((_lifeline, greeting, root)) = blocking(door::knock).await {
                    return Container { greeting, root, _lifeline };
                }
                backoff.pause().await;
            }
        };
        self.container.get_or_init(meet).await
    }

    /// Lets a container that was never needed end with this process.
    pub fn dismiss(&self) {
        if !self.container.initialized() {
            let _ = door::knock();
        }
    }
}

impl Container {
    /// The deepest folder on the way to `path`, less its last `skipped` names, and the rest of the
    /// way. Links are followed as the image means them, but never into a mount.
    fn nearest(&self, path: &Path, skipped: usize) -> io::Result<(OwnedFd, PathBuf)> {
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_XDEV);
        let open = |folder: &Path| {
            Some((openat2(&self.root, folder, how).ok()?, path.strip_prefix(folder).ok()?.into()))
        };
        match path.ancestors().skip(skipped).find_map(open) {
            Some(found) => Ok(found),
            None => Ok((self.root.try_clone()?, path.to_owned())),
        }
    }
}

fn path_of(handle: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

fn open_root() -> io::Result<OwnedFd> {
    Ok(fs::File::open("/")?.into())
}
