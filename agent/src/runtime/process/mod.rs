//! Runs a task with the node's own programs, in private mount and PID namespaces.
//!
//! The task's root is a folder of its own, into which the node's folders are mounted read-only. So it
//! can write where a container could, and nothing is ever created in the node's root.

mod cgroup;
mod confinement;
mod enter;
mod first_process;
mod init;
mod interpreters;
mod mounting;
mod mounts;
mod pinning;
mod redirect;
mod sandbox;
mod scaffold;
mod spares;
mod spawn;
mod task_cgroups;
mod usage;
mod visitors;

use std::fs::{self, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use slotwise_api::agent::{Fault, Launch};

use super::{Account, Base, Bind, GivenFile, Layout, Workload};
use crate::discovery::Sources;
use crate::error::{Failure, OrFail};
use crate::files::{Access, Folder};
use crate::lately::Lately;
use crate::store::{Place, Store};
use crate::{Config, Error, THIS_PROGRAM, blocking};
pub use cgroup::Cgroups;
pub use enter::{connect, enter};
pub use init::Init;
use interpreters::Interpreters;
use mounts::Mounts;
pub use sandbox::{Reusables, Running, Sandbox, drain, listen, output_pipe, probe_main};
pub use scaffold::is_mount_point;
use scaffold::is_private;
use spares::{Owner, Spares};

pub const PROBE_NAME: &str = "sandbox-probe";

/// Not `/home`, which a shared volume would fill with every replica's caches.
const HOME: &str = "/osmo/home";
const HOSTS: &str = "/etc/hosts";

pub struct Processes {
    /// Why there are no namespaces, where there are none.
    remedy: Option<String>,
    cgroups: Cgroups,
    interpreters: Interpreters,
    hidden: Vec<PathBuf>,
    hardware: Sources,
    has_device_files: Lately<bool>,
    python_id: Lately<String>,
    pub spares: Spares,
}

impl Processes {
    pub async fn new(
        config: &Config,
        hidden: Vec<PathBuf>,
        store: &mut Store,
    ) -> Result<Self, Error> {
        let single_user = config.single_user;
        let remedy = probe().await.err().map(|cause| {
            format!(
                "private namespaces cannot be made ({cause}); use Docker, or run as root outside a \
                 container, or allow user namespaces (on Ubuntu: \
                 `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`)"
            )
        });
        match &remedy {
            Some(remedy) if !single_user => return Err(Error::NoNamespaces(remedy.clone())),
            Some(_) if geteuid().is_root() => store.use_public_scratch()?,
            _ => {}
        }
        let interpreters = Interpreters::of_agent(single_user, &hidden);
        let cgroups = Cgroups::find(Path::new("/"), config.max_processes);
        let hardware = Sources::from_environment();
        let spares = Spares::new(store.spares());
        let (has_device_files, python_id) = Default::default();
        Ok(Self {
            remedy,
            cgroups,
            interpreters,
            hidden,
            hardware,
            has_device_files,
            python_id,
            spares,
        })
    }

    pub fn remedy(&self) -> Option<&str> {
        self.remedy.as_deref()
    }

    pub fn notes(&self) -> Vec<String> {
        let image =
            "Tasks run with this machine's own programs: their image is not used.".to_owned();
        let exposed = self.remedy().map(|remedy| format!("Tasks are not isolated: {remedy}."));
        let devices = [
            (
                self.remedy.is_some() && self.hardware.has_device_files(),
                "A task can open GPUs that it was not given: only CUDA_VISIBLE_DEVICES keeps it off.",
            ),
            (
                self.hardware.lacks_unified_memory(),
                "CUDA needs /dev/nvidia-uvm, which a task may not create. \
                 Run `nvidia-modprobe -u -c 0` at each boot.",
            ),
        ];
        let devices = devices.into_iter().filter(|it| it.0).map(|(_, note)| note.to_owned());
        std::iter::once(image).chain(exposed).chain(devices).chain(self.cgroups.notes()).collect()
    }

    pub fn base(&self, wanted: Option<Account>) -> Result<Base, Failure> {
        let agent = geteuid();
        let refuse =
            |name, why| Failure::new(Fault::Start, format!("cannot run as `{name}`: {why}"));
        let account = match wanted {
            Some(Account { uid: 0, name, .. }) => {
                return Err(refuse(name, "a task outside a container is never root"));
            }
            Some(Account { uid, name, .. }) if !agent.is_root() && uid != agent.as_raw() => {
                return Err(refuse(name, "the node's agent is not root"));
            }
            None if agent.is_root() => Some(Account::nobody()),
            account => account,
        };
        let mut environment = self.interpreters.environment.clone();
        environment.insert("HOME".to_owned(), HOME.to_owned());
        let given_away = account.as_ref().filter(|_| agent.is_root());
        let access = given_away.map_or(Access::Agent, Account::access);
        Ok(Base {
            id: self.python_id.get(|| self.interpreters.python_id()).to_string(),
            environment,
            workdir: "/".into(),
            access,
            account,
        })
    }

    /// Gives the place a spare root, if one will serve, and says whether it has.
    pub fn reuse_root(&self, place: &Place, launch: &Launch, base: &Base, layout: &Layout) -> bool {
        let can_seal = self.remedy.is_none() && matches!(base.access, Access::Account { .. });
        let Some(scope) = launch.root_scope.clone().filter(|_| can_seal) else { return false };
        let owner = Owner { scope, access: base.access };
        let is_lent = keeps_to_private(launch, layout) && self.spares.lend(place, &owner);
        self.spares.expect(place, owner);
        is_lent
    }

    pub fn create(&self, workload: Workload) -> Result<Sandbox, Failure> {
        let Workload { place, launch, base, layout, .. } = workload;
        let root = Folder::open(&layout.root).and_then(|root| {
            let root = root.giving(base.access);
            ["/tmp", HOME].into_iter().try_for_each(|path| root.make(path.as_ref()).map(drop))
        });
        root.or_fail(Fault::Start, "create the task's folders")?;
        let mut sandbox = Sandbox {
            name: place.name.clone(),
            command: self.interpreters.adapt(&launch.command),
            environment: launch.environment.clone(),
            workdir: layout.workdir.clone(),
            account: base.account.clone().filter(|_| geteuid().is_root()),
            mounts: None,
            cgroups: self.cgroups.needed_for(&launch.grant),
            grant: launch.grant.clone(),
            locks_memory: launch.rdma,
            grace: launch.grace,
        };
        if self.remedy.is_some() {
            redirect::redirect(&mut sandbox, &workload)?;
        } else {
            sandbox.mounts =
                Some(self.mounts(&workload).or_fail(Fault::Start, "write /etc/hosts")?);
            for file in &workload.files {
                layout.write(
                    &GivenFile { path: past_links(&file.path), ..file.clone() },
                    base.access,
                )?;
            }
        }
        Ok(sandbox)
    }

    /// The supervisor has done this, unless it was killed.
    pub async fn settle(&self, place: &Place) {
        let group = self.cgroups.named(&place.name);
        if group.exists() {
            blocking(move || group.remove()).await;
        }
    }

    /// Removes the cgroups whose names `is_leftover` picks.
    pub async fn remove_leftovers(&self, is_leftover: impl Fn(&str) -> bool) {
        for name in self.cgroups.children() {
            if is_leftover(&name) {
                tracing::info!("removing the cgroup {name}, which no attempt has");
                let group = self.cgroups.named(&name);
                blocking(move || group.remove()).await;
            }
        }
    }

    fn mounts(&self, workload: &Workload) -> io::Result<Mounts> {
        let Workload { launch, layout, .. } = workload;
        let resolved = |bind: &Bind| Bind {
            source: Path::new("/").join(&bind.source),
            target: past_links(&bind.target),
            ..*bind
        };
        let mut binds: Vec<_> = layout.binds.iter().map(resolved).collect();
        let as_it_is = |path: &PathBuf| Bind::foreign(path, path, false);
        binds.extend(self.interpreters.folders.iter().map(as_it_is));
        // With systemd-resolved it is a link into /run.
        let resolver = Path::new("/etc/resolv.conf").canonicalize().ok();
        binds.extend(resolver.filter(|path| is_private(path)).as_ref().map(as_it_is));
        if !workload.files.iter().any(|file| file.path == Path::new(HOSTS)) {
            binds.push(Bind::own(write_hosts(workload)?, past_links(HOSTS.as_ref()), false));
        }
        binds.sort_by_key(|bind| bind.target.components().count());
        let mut hidden = self.hidden.clone();
        hidden.extend(
            launch.volume.iter().filter_map(|it| Path::new(it.root.as_ref()?).canonicalize().ok()),
        );
        let has_device_files = self.has_device_files.get(|| self.hardware.has_device_files());
        let gpu_files = workload.gpu_files.clone().filter(|_| *has_device_files);
        let (root, shared_memory) = (layout.root.clone(), launch.grant.memory);
        Ok(Mounts { root, is_reused: layout.is_reused, binds, hidden, gpu_files, shared_memory })
    }
}

async fn probe() -> Result<(), String> {
    let mut command = tokio::process::Command::new(THIS_PROGRAM);
    match command.arg0(PROBE_NAME).env_clear().output().await {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

/// Anywhere else, a spare root's mount points would be in the way of what the agent has to make.
fn keeps_to_private(launch: &Launch, layout: &Layout) -> bool {
    let files = launch.files.iter().map(|file| &file.path);
    let mut written = files.chain(launch.checkpoints.iter().map(|checkpoint| &checkpoint.path));
    let mut targets = layout.binds.iter().map(|bind| &*bind.target).chain([Path::new(HOSTS)]);
    written.all(|path| is_private(&layout.absolute(path.as_ref())))
        && targets.all(|target| is_private(target) || target.exists())
}

/// Where `path` leads among the node's folders: `/bin/run` is `/usr/bin/run` on most.
fn past_links(path: &Path) -> PathBuf {
    let existing = path.ancestors().find_map(|above| {
        let (mut real, below) = (above.canonicalize().ok()?, path.strip_prefix(above).ok()?);
        real.extend(below);
        Some(real)
    });
    existing.filter(|_| !is_private(path)).unwrap_or_else(|| path.to_owned())
}

fn write_hosts(workload: &Workload) -> io::Result<PathBuf> {
    let (names, address) = workload.local_hosts();
    let own: String = names.iter().map(|name| format!("{address} {name}\n")).collect();
    let nodes = fs::read_to_string(HOSTS).unwrap_or_default();
    let text = format!("127.0.0.1 localhost\n{own}{}", without_names(&nodes, &names));
    let path = workload.place.root.with_extension("hosts");
    // A spare root has one. If that were emptied first, ext4 would write it out at once.
    let file = OpenOptions::new().write(true).create(true).truncate(false).open(&path)?;
    file.write_all_at(text.as_bytes(), 0)?;
    file.set_len(text.len() as u64)?;
    file.set_permissions(Permissions::from_mode(0o644))?;
    Ok(path)
}

/// A name on two lines has both addresses, and the resolver prefers loopback.
fn without_names(hosts: &str, names: &[String]) -> String {
    let keep = |line: &str| {
        let words = line.split_whitespace().filter(|word| !names.iter().any(|name| name == word));
        words.collect::<Vec<_>>().join(" ") + "\n"
    };
    hosts.lines().map(keep).collect()
}
