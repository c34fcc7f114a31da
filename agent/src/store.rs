//! The agent's data folder.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use slotwise_api::agent::{AgentId, ClusterId, Volume};
use slotwise_units::AttemptId;

use crate::Error;
use crate::error::about;
use crate::files::Folder;

/// A killed agent's lock outlives it for as long as a child of its is between fork and exec.
const LOCK_TRIES: u32 = 40;
const LOCK_PAUSE: Duration = Duration::from_millis(25);

const VOLUMES: &str = "volumes";
const SPARES: &str = "spares";
const CONTENTS: &str = "home";

pub struct Store {
    path: PathBuf,
    /// Holds what tasks use directly. It is `path`, unless they could not reach that.
    scratch: PathBuf,
    pub agent: AgentId,
    pub shared_storage: SharedStorage,
    _lock: File,
}

/// Whether volumes go on their pool's shared file system, or else in the data folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SharedStorage {
    Required,
    /// A simulated node's pool may name a folder that this machine does not have.
    WherePresent,
    /// The agent plays a whole cluster, so its own folder is shared by all the nodes.
    Unused,
}

#[derive(Serialize, Deserialize)]
struct Identity {
    agent: AgentId,
    cluster: Option<ClusterId>,
}

/// Where one supervised command keeps its things.
#[derive(Debug, Clone)]
pub struct Place {
    /// Unique on this machine, for a container or a cgroup.
    pub name: String,
    /// What the agent and the supervisor record. The task never sees it.
    pub records: PathBuf,
    /// The task's own files, laid out as it sees them.
    pub root: PathBuf,
}

impl Place {
    /// Holds `root`, and the files that are mounted in that.
    pub fn files(&self) -> &Path {
        self.root.parent().unwrap_or(&self.root)
    }

    /// The place of the command that installs this one's dependencies.
    pub fn installer(&self) -> Self {
        Self {
            name: format!("{}-install", self.name),
            records: self.records.join("install"),
            root: self.root.with_file_name("install"),
        }
    }
}

impl Store {
    pub async fn open(path: &Path) -> Result<Self, Error> {
        let failed = |source| Error::Data { path: path.to_owned(), source };
        let absolute = lay_out(path).map_err(failed)?;
        let lock = File::create(absolute.join("lock")).map_err(failed)?;
        for _ in 0..LOCK_TRIES {
            match lock.try_lock() {
                Ok(()) => {
                    let agent = identify(&absolute).map_err(failed)?.agent;
                    return Ok(Self {
                        scratch: absolute.clone(),
                        path: absolute,
                        agent,
                        shared_storage: SharedStorage::Required,
                        _lock: lock,
                    });
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
                Err(TryLockError::Error(error)) => return Err(failed(error)),
            }
        }
        Err(Error::Locked(path.to_owned()))
    }

    /// Keeps tasks' files where another account can reach them by their real paths.
    pub fn use_public_scratch(&mut self) -> Result<(), Error> {
        let path = PathBuf::from(format!("/var/tmp/slotwise-{}", self.agent.0));
        let claim = || {
            fs::create_dir_all(&path)?;
            let found = fs::symlink_metadata(&path)?;
            if !found.is_dir() || found.uid() != nix::unistd::geteuid().as_raw() {
                return Err(io::Error::other("it belongs to another user"));
            }
            fs::set_permissions(&path, fs::Permissions::from_mode(0o711))
        };
        claim().map_err(|source| Error::Data { path: path.clone(), source })?;
        self.scratch = path;
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn error(&self, source: io::Error) -> Error {
        Error::Data { path: self.path.clone(), source }
    }

    pub fn cluster(&self) -> Result<Option<ClusterId>, Error> {
        Ok(identify(&self.path).map_err(|error| self.error(error))?.cluster)
    }

    pub fn join(&self, cluster: ClusterId) -> Result<(), Error> {
        let identity = Identity { agent: self.agent.clone(), cluster: Some(cluster) };
        write_identity(&self.path, &identity).map_err(|error| self.error(error))
    }

    /// Starts the name of everything that this agent makes outside its folder.
    pub fn prefix(&self) -> String {
        format!("slotwise-{}", self.agent.0.chars().take(8).collect::<String>())
    }

    pub fn attempts(&self) -> io::Result<Vec<AttemptId>> {
        let entries = fs::read_dir(self.path.join("attempts"))?;
        Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
    }

    pub fn place(&self, id: AttemptId) -> Place {
        Place {
            name: format!("{}-{id}", self.prefix()),
            records: self.path.join(format!("attempts/{id}")),
            root: task_root(&self.scratch, id),
        }
    }

    /// The records go last and in one step, or a crash could leave what looks like an attempt that
    /// has yet to run.
    pub fn remove(&self, id: AttemptId) -> io::Result<()> {
        let files = remove_tree(self.place(id).files());
        let discarded = self.path.join(format!("trash/{id}"));
        remove_tree(&discarded)?;
        match fs::rename(self.place(id).records, &discarded) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            // What stays in the trash is housekeeping's, which may be at it already.
            _ => {
                let _ = remove_tree(&discarded);
                files
            }
        }
    }

    /// Those whose entries are named for attempts, apart from the records.
    pub fn folders_by_attempt(&self) -> [PathBuf; 2] {
        [self.scratch.join("tasks"), self.path.join("trash")]
    }

    pub fn spares(&self) -> PathBuf {
        self.path.join(SPARES)
    }

    pub fn dependencies(&self) -> PathBuf {
        self.scratch.join("dependencies")
    }

    /// A private folder around the volume's contents, which are open to whoever a task runs as.
    pub fn volume(&self, volume: &Volume) -> io::Result<PathBuf> {
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
        if volume.id.is_empty() || !volume.id.chars().all(plain) {
            return Err(io::Error::other(format!("{:?} is not a volume's name", volume.id)));
        }
        let shared =
            volume.root.as_ref().map(PathBuf::from).filter(|root| match self.shared_storage {
                SharedStorage::Required => true,
                SharedStorage::WherePresent => root.is_dir(),
                SharedStorage::Unused => false,
            });
        Ok(shared.unwrap_or_else(|| self.path.join(VOLUMES)).join(&volume.id))
    }

    pub fn volume_contents(&self, volume: &Volume) -> io::Result<PathBuf> {
        Ok(self.volume(volume)?.join(CONTENTS))
    }

    /// A node that lacks the shared file system must not report that the volume is gone from it.
    pub fn remove_volume(&self, volume: &Volume) -> io::Result<()> {
        let path = self.volume(volume)?;
        if let Some(root) = path.parent() {
            root.metadata().map_err(about(root.display()))?;
        }
        remove_tree(&path).map_err(about(path.display()))
    }

    /// A missing root is an error: the shared file system is then not mounted on this node.
    pub fn create_volume(&self, volume: &Volume) -> io::Result<PathBuf> {
        let (outer, contents) = (self.volume(volume)?, self.volume_contents(volume)?);
        for (folder, mode) in [(&outer, 0o700), (&contents, 0o777)] {
            match DirBuilder::new().mode(0o700).create(folder) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(about(folder.display())(error));
                }
                _ => fs::set_permissions(folder, fs::Permissions::from_mode(mode))?,
            }
        }
        Ok(contents)
    }
}

pub fn task_root(scratch: &Path, id: AttemptId) -> PathBuf {
    scratch.join(format!("tasks/{id}/root"))
}

/// Where the contents are of a volume that is kept in the data folder.
pub fn volume_in(data: &Path, volume: &Volume) -> PathBuf {
    data.join(VOLUMES).join(&volume.id).join(CONTENTS)
}

fn lay_out(path: &Path) -> io::Result<PathBuf> {
    for part in ["attempts", SPARES, VOLUMES, "trash"] {
        fs::create_dir_all(path.join(part))?;
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    path.canonicalize()
}

fn identify(folder: &Path) -> io::Result<Identity> {
    match read_json(&folder.join("identity.json")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let identity = Identity { agent: AgentId(random_hex()?), cluster: None };
            write_identity(folder, &identity)?;
            Ok(identity)
        }
        found => found.map_err(about("identity.json")),
    }
}

/// 128 bits.
pub fn random_hex() -> io::Result<String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(random))
}

fn write_identity(folder: &Path, identity: &Identity) -> io::Result<()> {
    write_json_durably(&folder.join("identity.json"), identity)
}

/// As [`write_json`], and the value also outlasts a power cut.
pub fn write_json_durably(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

/// A reader sees the whole value or none of it.
pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let draft = path.with_extension("new");
    fs::write(&draft, serde_json::to_vec(value)?)?;
    fs::rename(draft, path)
}

/// Deletes a folder that a task may have written in. One that does not exist is no error.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match Folder::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        folder => folder?.empty().and_then(|()| fs::remove_dir(path)),
    }
}
