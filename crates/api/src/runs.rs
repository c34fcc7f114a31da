//! Runs, as people see them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
pub use slotwise_scheduler::Status;
use slotwise_units::{
    AttemptId, Bytes, GpuUuid, MilliCpus, MilliGpus, NodeName, PoolName, Priority, RunId, TeamName,
    Timestamp, UserName,
};

use crate::agent::Totals;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RunSummary {
    pub id: RunId,
    pub name: String,
    pub user: UserName,
    pub team: TeamName,
    pub pool: PoolName,
    pub priority: Priority,
    pub labels: BTreeMap<String, String>,
    pub status: Status,
    /// Over all tasks.
    pub replicas: u32,
    /// Over all replicas, in thousandths.
    pub gpu_millis: MilliGpus,
    pub submitted_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default)]
pub struct RunFilter {
    /// Any part of the run's id, in either case.
    pub search: Option<String>,
    pub status: Option<Status>,
    pub team: Option<TeamName>,
    pub pool: Option<PoolName>,
    pub user: Option<UserName>,
    /// The job's name, without the run's number.
    pub name: Option<String>,
    /// `KEY=VALUE`.
    pub label: Option<String>,
    /// Only runs submitted before this one: the `next` of the page before.
    pub before: Option<RunId>,
    /// 50 if left out, and at most 1,000.
    pub limit: Option<u32>,
}

/// Newest first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RunPage {
    pub runs: Vec<RunSummary>,
    /// The `before` that gives the next page, if there is one.
    pub next: Option<RunId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RunView {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// Why it waits, failed or was canceled, in a line.
    pub reason: Option<String>,
    /// The attempt whose failure failed the run.
    pub at_fault: Option<AttemptId>,
    /// The run whose failed part this one repeats.
    pub restart_of: Option<RunId>,
    /// The id of its shared volume, until that is deleted.
    pub volume: Option<String>,
    /// When the server removed its job folder, without which it cannot be run again.
    pub job_folder_removed_at: Option<Timestamp>,
    /// So far, one entry for each currency. Empty where no rates applied.
    pub cost: Vec<crate::RunCost>,
    /// One entry for each replica of each task.
    pub tasks: Vec<ReplicaView>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ReplicaView {
    /// The task's name.
    pub name: String,
    pub replica: u32,
    pub group: String,
    /// The tasks of this run whose output it reads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    pub status: Status,
    pub reason: Option<String>,
    pub cpu_millis: MilliCpus,
    pub memory_bytes: Bytes,
    pub gpu_millis: MilliGpus,
    /// Oldest first. A task that a restart did not repeat shows the earlier run's attempt.
    pub attempts: Vec<AttemptView>,
}

impl ReplicaView {
    pub fn running_attempt(&self) -> Option<&AttemptView> {
        self.attempts.last().filter(|attempt| attempt.status == Status::Running)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AttemptView {
    pub id: AttemptId,
    pub node: NodeName,
    /// Whether the node's hardware is only described, not real.
    pub simulated: bool,
    pub gpus: Vec<GpuUuid>,
    pub status: Status,
    /// What it is busy with before its command starts, or why it did not succeed.
    pub reason: Option<String>,
    /// When it was given its node.
    pub placed_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub exit_code: Option<u32>,
    pub signal: Option<u32>,
    /// Known once it has ended.
    pub totals: Totals,
    /// How much of its log the server has.
    pub log_bytes: Bytes,
    /// The size of its output's archive, or zero if it left none.
    pub output_bytes: Bytes,
    /// When the server removed its log, whose length is then zero.
    pub log_removed_at: Option<Timestamp>,
    /// Likewise for its output.
    pub output_removed_at: Option<Timestamp>,
}

/// What a run was submitted as.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RunSource {
    pub text: String,
    /// The template's values, as they were given. Empty for the team's viewers.
    pub values: BTreeMap<String, String>,
}

/// The data of each server-sent event about a run. The first is the run itself, and the stream
/// closes once it has sent the run's end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RunEvent {
    Run {
        run: Box<RunView>,
    },
    /// An attempt's log has grown to `length`.
    Log {
        attempt: AttemptId,
        length: Bytes,
    },
}

/// A part of a log or an archive.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default)]
pub struct ByteRange {
    /// The first byte wanted.
    pub offset: u64,
    /// The most bytes wanted. Left out: all that there are.
    pub limit: Option<u64>,
}
