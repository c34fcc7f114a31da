//! One try of one replica on one node.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use slotwise_slots::{CoreId, NumaId, core_list};
use slotwise_units::{
    AttemptId, Bytes, GpuUuid, MilliCpus, MilliGpus, NodeName, RunKey, Timestamp,
};

/// It holds its placement until its phase is [`Phase::Ended`], whatever its standing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub id: AttemptId,
    pub placement: Arc<Placement>,
    pub goal: Goal,
    pub phase: Phase,
    pub standing: Standing,
    pub placed_at: Timestamp,
    /// When its command started.
    pub started_at: Option<Timestamp>,
}

impl Attempt {
    /// Whether its status and outputs are the replica's.
    pub fn counts(&self) -> bool {
        self.standing == Standing::Counts
    }

    pub fn ending(&self) -> Option<Ending> {
        match self.phase {
            Phase::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    pub fn is_live(&self) -> bool {
        self.ending().is_none()
    }

    /// The GPUs that its team is charged for.
    pub(crate) fn charge(&self) -> MilliGpus {
        if self.is_awaited() { self.placement.gpu_amount() } else { MilliGpus::ZERO }
    }

    /// Whether its group must hear of its end before ending or starting afresh.
    pub(crate) fn is_awaited(&self) -> bool {
        self.is_live() && self.standing != Standing::Lost
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub node: NodeName,
    pub slots: Vec<SlotShare>,
    pub storage: Bytes,
    pub gpus: Vec<GpuShare>,
    /// All the cores of its slots, of which it may use its `cpu`. Empty where it is not pinned.
    #[serde(with = "core_list")]
    pub cores: Vec<CoreId>,
    pub numa: Vec<NumaId>,
    /// Its group has the node's ports to itself.
    pub holds_ports: bool,
}

impl Placement {
    pub fn cpu(&self) -> MilliCpus {
        self.slots.iter().map(|share| share.cpu).sum()
    }

    pub fn memory(&self) -> Bytes {
        self.slots.iter().map(|share| share.memory).sum()
    }

    pub fn gpu_amount(&self) -> MilliGpus {
        self.gpus.iter().map(|gpu| gpu.share).sum()
    }

    pub fn gpu_uuids(&self) -> Vec<GpuUuid> {
        self.gpus.iter().map(|gpu| gpu.uuid.clone()).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlotShare {
    pub slot: String,
    pub cpu: MilliCpus,
    pub memory: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuShare {
    pub uuid: GpuUuid,
    pub share: MilliGpus,
}

/// What the agent should do with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Get ready, and wait at the barrier.
    Prepare,
    Run,
    Stop,
}

/// What the agent last said of it. It only moves forward.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The agent has not acknowledged it yet.
    Assigned,
    Preparing,
    Ready,
    Running,
    Ended(Ending),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Counts,
    /// Its replica is to be tried again.
    Superseded,
    /// Evicted to make room for another run. Its replica is queued again, and loses no retry.
    Preempted {
        at: Timestamp,
        by: RunKey,
    },
    /// Given up because it was not ready within the pool's start limit.
    Overdue,
    /// Given up with its node. It may run on until the node hears again.
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ending {
    pub at: Timestamp,
    pub exit_code: Option<u32>,
    pub fault: Option<Fault>,
}

impl Ending {
    /// The code that exit actions match: a fault's, or else the command's own.
    pub fn code(&self) -> u32 {
        self.fault.map(Fault::code).or(self.exit_code).unwrap_or(Fault::Other.code())
    }
}

/// What went wrong around a command, as opposed to in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Stopped,
    ImagePull,
    Download,
    Upload,
    Dependencies,
    Start,
    StartLimit,
    OutOfMemory,
    Storage,
    Lost,
    Hardware,
    /// Its node did not admit it, so it never began.
    Refused,
    Other,
}

impl Fault {
    /// The special exit code that workflow files know it by.
    pub const fn code(self) -> u32 {
        match self {
            Self::Dependencies => 256,
            Self::Download => 2010,
            Self::Upload => 2012,
            Self::Stopped | Self::Lost | Self::Hardware | Self::Refused => 3001,
            Self::ImagePull | Self::Start | Self::StartLimit => 3003,
            Self::OutOfMemory | Self::Storage => 3004,
            Self::Other => 4000,
        }
    }

    pub(crate) const fn phrase(self) -> &'static str {
        match self {
            Self::Stopped => "it was stopped on its node",
            Self::ImagePull => "its image could not be pulled",
            Self::Download => "an input could not be downloaded",
            Self::Upload => "its output could not be uploaded",
            Self::Dependencies => "its dependencies could not be installed",
            Self::Start => "its command could not be started",
            Self::StartLimit => "it was not ready within the pool's start limit",
            Self::OutOfMemory => "it ran out of memory",
            Self::Storage => "it ran out of storage",
            Self::Lost => "it was lost with its node",
            Self::Hardware => "one of its GPUs failed",
            Self::Refused => "its node did not admit it",
            Self::Other => "its node reported a fault",
        }
    }
}
