//! What passes over an agent's socket.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use slotwise_slots::{Machine, NodeRules};
use slotwise_units::{AttemptId, Bytes, GpuUuid, NodeName, PoolName, Timestamp};

use super::{AttemptSample, GpuProblem, Launch, NodeReadings, Totals, Volume};
use crate::Target;

/// How often each side pings the other.
pub const PING_INTERVAL: Duration = Duration::from_secs(5);
/// A socket that has carried nothing for this long is closed.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromAgent {
    /// The first message on every connection.
    Hello(Hello),
    /// The attempts whose phase has changed.
    Report { attempts: Vec<AttemptReport> },
    /// The nodes of the hello, as they are now. Their pools cannot change this way, and only
    /// nodes of Kubernetes can come and go.
    Offer { nodes: Vec<NodeOffer> },
    /// Answers a [`ToAgent::Errand`].
    ErrandDone { id: u64, error: Option<String> },
    /// Readings replace the last ones of their node. Samples add to their attempt's, and come before
    /// the report of its end.
    Measured { nodes: Vec<NodeReadings>, attempts: Vec<AttemptSample> },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToAgent {
    /// The answer to a hello that the server accepts. The agent records the cluster's id before it
    /// starts anything.
    Welcome {
        cluster: ClusterId,
    },
    /// The answer to one that it does not, and the last message to an agent that is revoked. The
    /// agent stops no task because of it.
    Refused {
        reason: String,
    },
    Desired(Desired),
    /// May come just before the [`Desired`] that first lists an attempt, and spares the agent fetching it.
    Launch {
        id: AttemptId,
        launch: Box<Launch>,
    },
    Errand {
        id: u64,
        errand: Errand,
    },
    #[serde(other)]
    Unknown,
}

/// Made with a server's database, so that an agent can tell its own server from a new one at the
/// same address.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ClusterId(pub String);

/// Made with an agent's data folder, so that a server can tell a restarted agent from another
/// machine with the same name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AgentId(pub String);

impl AgentId {
    /// The fewest hexadecimal digits that a credential's secret part may have.
    const SHORTEST_SECRET: usize = 32;
    const LONGEST_CREDENTIAL: usize = 200;

    /// `secret` is random hexadecimal digits.
    pub fn credential(&self, secret: &str) -> String {
        format!("swn_{}_{secret}", self.0)
    }

    /// The agent that a credential is for, if it has the form of one.
    pub fn of_credential(credential: &str) -> Option<Self> {
        let (agent, secret) = credential.strip_prefix("swn_")?.split_once('_')?;
        let fits = secret.len() >= Self::SHORTEST_SECRET
            && credential.len() <= Self::LONGEST_CREDENTIAL
            && agent.bytes().chain(secret.bytes()).all(|byte| byte.is_ascii_alphanumeric());
        fits.then(|| Self(agent.to_owned()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    /// The agent's release, for people.
    pub version: String,
    pub agent: AgentId,
    /// The cluster that this agent joined before, if it did.
    pub cluster: Option<ClusterId>,
    /// One for a real machine; any number for Kubernetes or a simulated cluster.
    pub nodes: Vec<NodeOffer>,
    /// Every attempt that the agent has on disk.
    pub attempts: Vec<AttemptReport>,
    /// Only on a connection that was opened with a join token.
    #[serde(default)]
    pub joining: Option<Joining>,
    /// Whether it has a use for [`ToAgent::Launch`].
    #[serde(default)]
    pub takes_launches: bool,
}

/// Asks for the join token to be exchanged for a credential, which the agent has made and stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Joining {
    pub credential: String,
    /// Whether its nodes are to start drained, even if the token does not say so.
    pub drained: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeOffer {
    pub machine: Machine,
    #[serde(default)]
    pub rules: NodeRules,
    /// `None` joins its token's pool, or else the first.
    pub pool: Option<PoolName>,
    /// Where tasks on other nodes reach this one.
    pub address: String,
    pub runtime: Runtime,
    pub simulated: bool,
    /// Whether a task gets paths of its own, such as `/job`, `/home` and `/tmp`.
    pub private_paths: bool,
    /// What this node cannot do or enforce, each as a sentence for its page.
    pub notes: Vec<String>,
    /// One for each GPU that the agent names in the machine's `withheld`.
    #[serde(default)]
    pub problems: Vec<GpuProblem>,
    #[serde(default)]
    pub condition: Condition,
}

/// How a node is that its agent does not run on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    #[default]
    Open,
    /// It counts as drained.
    Closed,
    /// It counts as offline.
    Silent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    Process,
    Docker,
    Kubernetes,
}

/// Every attempt that should exist on the agent's nodes.
///
/// An attempt that is not listed is stopped if it still runs, and then forgotten. The server lists
/// an attempt until it has stored its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Desired {
    /// Rises each time a server starts. A message whose epoch and generation are lower than ones
    /// already seen is ignored.
    pub epoch: u64,
    pub generation: u64,
    pub attempts: Vec<Wanted>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wanted {
    pub id: AttemptId,
    pub node: NodeName,
    pub goal: Goal,
    /// The bearer token for this attempt's HTTP routes.
    pub token: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Fetch the image and inputs, then wait at the group's barrier.
    Prepare,
    Run,
    /// An attempt that the agent has never heard of is reported as stopped.
    Stop,
    /// As `Stop`, but its group has completed, so its output is wanted as if it had ended by itself.
    Conclude,
    /// As `Stop`, but it uploads nothing more: its retry may have written newer checkpoints.
    Abandon,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptReport {
    pub id: AttemptId,
    #[serde(flatten)]
    pub phase: Phase,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "snake_case")]
pub enum Phase {
    /// The attempt is on the agent's disk. `activity` is for people: `pulling the image (40%)`.
    Preparing {
        activity: String,
    },
    /// Waiting at the barrier.
    Ready,
    Running {
        since: Timestamp,
    },
    /// Nothing of the attempt runs any more, and the server has its whole log and its outputs.
    Ended(Ending),
}

impl Phase {
    /// Whether other work may be waiting for it.
    pub const fn is_awaited(&self) -> bool {
        matches!(self, Self::Ready | Self::Ended(_))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// When the command started, if it did.
    pub started_at: Option<Timestamp>,
    pub at: Timestamp,
    /// The command's own, or 128 plus the signal that ended it.
    pub exit_code: Option<u32>,
    pub signal: Option<u32>,
    /// `None` where the command simply ended by itself.
    pub fault: Option<Fault>,
    /// Why it did not succeed, in one line: `out of memory: the limit is 4Gi`.
    pub reason: Option<String>,
    #[serde(default)]
    pub totals: Totals,
    /// Whether what the server has of its output is the whole archive.
    pub output_sent: bool,
}

/// What went wrong around a command, as opposed to in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The server asked for it.
    Stopped,
    ImagePull,
    Download,
    Upload,
    Dependencies,
    /// The command could not be started: not found, or the sandbox could not be made.
    Start,
    OutOfMemory,
    /// Over the stated storage or volume size, or the node's disk is full.
    Storage,
    /// The task vanished with no exit status, as after a reboot.
    Lost,
    /// One of its GPUs failed, or was out of service when it was to start.
    Hardware,
    /// Kubernetes did not admit its Pod. Its group goes back to the queue, and spends no retry.
    Refused,
    #[serde(other)]
    Other,
}

/// A one-off request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Errand {
    /// Stream the volume as a tar archive in one `PUT` to `path`, with `token` as bearer token.
    SendVolume { volume: Volume, path: String, token: String },
    /// Open a WebSocket to [`TUNNEL_PATH`](super::TUNNEL_PATH), with `token` as bearer token, and
    /// join it to `target`. The answer comes as soon as the socket is open.
    DialTunnel { attempt: AttemptId, target: Target, token: String },
    /// Deleting a volume that does not exist succeeds.
    DeleteVolume { volume: Volume },
    /// Puts a quarantined GPU back in service. A new offer comes before the answer.
    ClearQuarantine { node: NodeName, gpu: GpuUuid },
    /// Forgets the GPUs that are missing. A new offer comes before the answer.
    AcceptInventory { node: NodeName },
    #[serde(other)]
    Unknown,
}

/// The answer to every upload of a log or an output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Stored {
    /// How much the server holds, which is where the next piece starts.
    pub length: Bytes,
}
