//! What a preview says.

use serde::{Deserialize, Serialize};
use slotwise_scheduler::Verdict;
use slotwise_units::{GpuUuid, Money, NodeName, PlatformName, PoolName, Seconds};

use crate::{Amounts, Budget};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Preview {
    pub pool: PoolName,
    /// `never` if any task's is, else `later` if any waits for resources, or would if its inputs
    /// were ready now.
    pub verdict: Verdict,
    /// When every task that needs no other's output has started, if that is known.
    pub starts_in_s: Option<Seconds>,
    /// Such as `Starts now on ovx-01`.
    pub headline: String,
    /// The reason that binds, and what a start time rests on. Whole sentences.
    pub detail: String,
    pub cost: Cost,
    /// In the order of the job's tasks.
    pub tasks: Vec<TaskPreview>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Cost {
    pub currency: String,
    /// All replicas of all tasks. Null where no rates apply.
    pub per_hour: Option<Money>,
    /// Null unless it is known how long the run is likely to take.
    pub expected: Option<Money>,
    /// What `expected` rests on, such as `from the last 3 runs`.
    pub expected_basis: Option<String>,
    /// If every group runs once, to its time limit. Null without a limit.
    pub at_most: Option<Money>,
    /// The team's in this pool, if it has one. This run is not in what it has spent.
    pub budget: Option<Budget>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TaskPreview {
    pub name: String,
    pub group: String,
    /// Also `later` for a task that waits only for its inputs.
    pub verdict: Verdict,
    pub starts_in_s: Option<Seconds>,
    pub replicas: u32,
    pub min_available: u32,
    /// What each replica gets, with the pool's defaults applied.
    pub resources: Amounts,
    pub time_limit_s: Option<Seconds>,
    /// How long its group usually takes.
    pub expected_s: Option<Seconds>,
    pub platform: Option<PlatformName>,
    /// For all of its replicas.
    pub cost_per_hour: Option<Money>,
    /// One for each replica that starts at `starts_in_s`.
    pub placements: Vec<PlannedPlacement>,
    /// Why it does not start now, or why some of its replicas do not.
    pub reasons: Vec<Reason>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PlannedPlacement {
    pub replica: u32,
    pub node: NodeName,
    pub gpus: Vec<GpuUuid>,
    pub numa: Vec<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reason {
    pub kind: ReasonKind,
    /// One line, in figures, with no capital or full stop.
    pub message: String,
    /// What the job could change to be rid of it.
    pub field: Option<Field>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    /// The pool's rules refuse it.
    Forbidden,
    /// The pool has no node of the kind.
    NoMatch,
    TooLarge,
    Quota,
    /// The cap on the GPUs that one user may have.
    UserCap,
    /// The pool is in maintenance, or offline.
    Closed,
    /// The team's monthly budget does not cover it.
    Budget,
    Busy,
    /// Enough is free, but not on one node.
    Fragmented,
    /// What is free is kept for work that is ahead in the queue.
    Reserved,
    Offline,
    Inputs,
    /// Its earlier attempts have not stopped yet.
    Stopping,
    /// `LOW` work is being evicted for it.
    Evicting,
}

/// A part of a job that a reason or a warning is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = JobField))]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Cpu,
    Memory,
    Storage,
    Gpus,
    GpuModel,
    Platform,
    NodesExcluded,
    Topology,
    Replicas,
    MinAvailable,
    TimeLimit,
    QueueLimit,
    SharedVolume,
    Mounts,
    Privileged,
    HostNetwork,
    Image,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = PreviewWarning))]
pub struct Warning {
    pub kind: WarningKind,
    /// Whole sentences.
    pub message: String,
    pub field: Option<Field>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    OneNodeVolume,
    SharedPorts,
    ImageNotUsed,
    /// It runs on Kubernetes, which picks the devices.
    NodesOnly,
    SharedGpu,
    /// Starting it evicts `LOW` work.
    Evicts,
    /// It is `LOW`, and can be evicted.
    Evictable,
    /// A topology rule does not do all that the job may expect.
    Topology,
    UnknownNode,
    NoRates,
    /// The team's monthly budget may not cover it.
    Budget,
}
