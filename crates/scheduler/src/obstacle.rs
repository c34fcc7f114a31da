//! Why a group does not start, in figures.

use serde::{Deserialize, Serialize};
use slotwise_units::{GroupIndex, MilliGpus, NodeName, PlatformName, Seconds, TaskIndex};

use crate::model::{PoolStatus, Shape};

/// Sorts from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Now,
    Later,
    Never,
}

/// An obstacle to a group, and the tasks of it that run into it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hindrance {
    pub group: GroupIndex,
    /// Empty where it is the group as a whole.
    pub tasks: Vec<TaskIndex>,
    pub obstacle: Obstacle,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    NoNodes,
    /// The run is tied to a node that is not in the pool.
    NodeGone(NodeName),
    NoPlatform,
    /// No node of its platforms has such a GPU. These are the models that they do have.
    NoModel {
        present: Vec<String>,
    },
    AllExcluded,
    NoPrivatePaths,
    /// It would not fit even on idle nodes.
    TooLarge(Shortage),
    OverQuota {
        needs: MilliGpus,
        quota: MilliGpus,
    },
    OverUserCap {
        needs: MilliGpus,
        cap: MilliGpus,
    },
    Barred(Bar),

    /// The groups that have not completed yet.
    Inputs(Vec<GroupIndex>),
    /// Its earlier attempts have not ended yet.
    Stopping,
    /// It starts once the work that is being evicted for it has stopped.
    Evicting {
        attempts: u32,
        gpus: MilliGpus,
        grace: Seconds,
    },
    QuotaInUse {
        needs: MilliGpus,
        used: MilliGpus,
        quota: MilliGpus,
    },
    UserCapInUse {
        needs: MilliGpus,
        used: MilliGpus,
        cap: MilliGpus,
    },
    /// An earlier group of its team waits for the quota that is left.
    BehindTeam,
    /// It needs some of these.
    Offline(Vec<NodeName>),
    Drained(Vec<NodeName>),
    /// It needs some GPUs that are out of service: their nodes, each with a reason.
    Withheld(Vec<(NodeName, String)>),
    /// It needs room that other people's Pods hold on these nodes.
    Foreign(Vec<NodeName>),
    Busy(Shortage),
    /// The nodes with room are each held by another group with fixed ports.
    PortsTaken,
    /// It would fit, but could delay one of the groups ahead of it.
    Reserved {
        ahead: u32,
    },
    /// Its shapes may fit together, but the search found no way within its steps.
    Unarranged,
}

impl Obstacle {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Barred(Bar::Closed(_)) => Verdict::Later,
            Self::NoNodes
            | Self::Barred(_)
            | Self::OverUserCap { .. }
            | Self::NodeGone(_)
            | Self::NoPlatform
            | Self::NoModel { .. }
            | Self::AllExcluded
            | Self::NoPrivatePaths
            | Self::TooLarge(_)
            | Self::OverQuota { .. } => Verdict::Never,
            _ => Verdict::Later,
        }
    }
}

/// A rule of the pool that keeps work from starting, whatever is free.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bar {
    Closed(PoolStatus),
    /// The pool has stopped listing its team, which would otherwise be under no quota.
    TeamUnlisted,
    NoBorrowing,
    /// In the resource's smallest unit.
    TaskCap {
        resource: Resource,
        needs: u64,
        cap: u64,
    },
}

/// What the nodes of the right kind lack. Amounts are in the resource's smallest unit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shortage {
    /// No node has enough for one replica.
    Resource {
        resource: Resource,
        needs: u64,
        /// On any one node, and on all together.
        most: u64,
        total: u64,
        /// Where some node has enough, but none that also has enough of these.
        beside: Vec<Resource>,
        /// Where all the nodes looked at are of one platform, and the pool has others.
        platform: Option<PlatformName>,
        /// Whether `most` is that of a slot, which a task cannot span.
        walled: bool,
    },
    /// A node has enough of everything for one replica, but in different slots.
    Walls,
    /// Some replicas fit, but not enough. `scarcest` is what runs out first.
    Replicas { needs: u32, room: u64, scarcest: Resource, tie: Option<Tie> },
    /// No rack, zone or the like has room for the replicas that a rule keeps together.
    Domain {
        key: String,
        /// The one that the group's running members are in.
        settled: Option<String>,
        needs: u32,
        /// In the best one. `None` if no node has the label.
        room: Option<u64>,
    },
    /// Each shape fits alone, but together they need more than their nodes have in all.
    Total { replicas: u32, resource: Resource, needs: u64, total: u64 },
    /// There is enough in all, but no way to share it out.
    Together { replicas: u32, tie: Option<Tie> },
}

/// What keeps a group's members near each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tie {
    Volume,
    /// The nodes do not let a group span them, or it has started on a private network.
    Network,
    Topology,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Gpus,
    Cpu,
    Memory,
    Storage,
}

impl Resource {
    pub const ALL: [Self; 4] = [Self::Gpus, Self::Cpu, Self::Memory, Self::Storage];

    /// In thousandths or bytes.
    pub fn of(self, shape: &Shape) -> u64 {
        match self {
            Self::Gpus => shape.gpus.0,
            Self::Cpu => shape.cpu.0,
            Self::Memory => shape.memory.0,
            Self::Storage => shape.storage.0,
        }
    }
}
