//! Everything that an agent needs to run one attempt. The server has decided all of it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use slotwise_slots::{CoreId, NumaId};
use slotwise_units::{Bytes, GpuUuid, MilliCpus, NodeName, RunId, Seconds};

/// Where a task finds its job folder, its shared volume, its inputs and its output.
pub const JOB_PATH: &str = "/job";
pub const VOLUME_PATH: &str = "/home";
pub const INPUTS_PATH: &str = slotwise_spec::INPUT_FOLDER;
pub const OUTPUT_PATH: &str = slotwise_spec::OUTPUT_FOLDER;

/// Holds credentials in the clear, so it is never logged and only its agent can read it on disk.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub run: RunId,
    pub task: String,
    #[serde(default)]
    pub node: Option<NodeName>,
    pub image: String,
    pub registry_login: Option<RegistryLogin>,
    /// Tokens are filled in here and everywhere below.
    pub command: Vec<String>,
    /// The agent adds the variables that name the granted GPUs.
    pub environment: BTreeMap<String, String>,
    pub files: Vec<TaskFile>,
    /// Values to mask in the log.
    pub secrets: Vec<String>,
    pub grant: Grant,
    /// Whether to fetch the job's folder to [`JOB_PATH`] and work there.
    pub job_folder: bool,
    /// Installed together with the job folder's `requirements.txt`.
    pub dependencies: Vec<String>,
    /// Installed dependencies are shared only among attempts with the same scope.
    pub cache_scope: String,
    /// A node may give the attempt the emptied folders of an earlier one with the same scope.
    #[serde(default)]
    pub root_scope: Option<String>,
    /// Each goes in the folder under [`INPUTS_PATH`] that is named for its position.
    pub inputs: Vec<Input>,
    /// Where [`OUTPUT_PATH`] goes when the command ends by itself, whatever its exit code.
    pub outputs: Vec<Upload>,
    /// Whether [`OUTPUT_PATH`] also goes to the server.
    pub keep_output: bool,
    pub checkpoints: Vec<Checkpoint>,
    pub volume: Option<Volume>,
    pub mounts: Vec<Mount>,
    pub network: Network,
    /// The members of this task's group that are on the same node, this task among them: the names
    /// that must resolve to each other. Members elsewhere are named by their node's address.
    pub local_hosts: Vec<String>,
    /// This task's own entry in `local_hosts`.
    pub hostname: String,
    pub privileged: bool,
    /// Whether to pass in the InfiniBand devices and let the task lock memory.
    pub rdma: bool,
    pub run_as: RunAs,
    /// How long the command has between SIGTERM and SIGKILL when it is stopped.
    pub grace: Seconds,
}

impl fmt::Debug for Launch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { run, task, .. } = self;
        formatter
            .debug_struct("Launch")
            .field("run", run)
            .field("task", task)
            .finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub cpu: MilliCpus,
    pub memory: Bytes,
    /// `None` where the job states none, and none is enforced.
    pub storage: Option<Bytes>,
    pub gpus: Vec<GpuUuid>,
    /// Empty where the task is not pinned.
    pub cores: Vec<CoreId>,
    pub numa: Vec<NumaId>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegistryLogin {
    pub registry: String,
    pub username: String,
    pub password: String,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskFile {
    /// Absolute, or relative to the task's working folder.
    pub path: String,
    pub base64: String,
    /// For the task's user alone, as ssh demands of a key.
    pub secret: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// `None` for an earlier task's output, which the server has.
    pub from: Option<S3Location>,
    /// Keeps the files whose relative path matches from its start.
    pub regex: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upload {
    pub to: S3Location,
    pub regex: Option<String>,
}

/// Uploads `path`, waits, and repeats; once more when the command ends.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub path: String,
    pub every: Seconds,
    pub upload: Upload,
}

/// An object or a prefix, with all that is needed to reach it. The agent's own environment and a
/// cloud's metadata service are never consulted.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct S3Location {
    pub bucket: String,
    pub key: String,
    /// `None` for Amazon's own.
    pub endpoint: Option<String>,
    pub region: Option<String>,
    /// `None` sends unsigned requests, which suits a public bucket.
    pub keys: Option<S3Keys>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct S3Keys {
    pub access_key_id: String,
    pub secret_access_key: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    /// The folder's name: letters, digits and `-`.
    pub id: String,
    /// The pool's shared file system. `None` keeps the volume in the agent's data folder, as
    /// simulated nodes do unless they have an agent each and the folder exists.
    pub root: Option<String>,
    pub size: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub source: String,
    pub target: String,
    pub writable: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Network {
    /// The task's own.
    Own,
    /// A private one for the attempts on this node that give the same `name`.
    Group { name: String },
    /// The node's.
    Host,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RunAs {
    /// The image's user in a container; an account with no rights in the `process` runtime.
    Image,
    /// This Unix account of the node, with its groups and home.
    Account { name: String },
}
