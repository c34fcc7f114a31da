//! What the server knows beyond the scheduler's records: names, jobs, offers and volumes.
//!
//! The serialisable types are stored as JSON, so a field added later needs `#[serde(default)]`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotwise_api::Drain;
use slotwise_api::agent::{self, AgentId, NodeOffer};
use slotwise_spec::{InputSource, Overrides, Workflow};
use slotwise_units::{
    AttemptId, Bytes, GpuUuid, GroupIndex, NodeName, PoolName, RunId, RunKey, TaskIndex, TeamId,
    Timestamp, UserId,
};

use crate::labels::Labels;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunInfo {
    pub key: RunKey,
    pub id: RunId,
    pub user: UserId,
    pub team: TeamId,
    pub pool: PoolName,
    pub submission: Option<SubmissionKey>,
    pub job: Job,
}

/// The key that a client gave a submission, and a hash of what it sent under that key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SubmissionKey {
    pub key: String,
    pub fingerprint: String,
}

/// A workflow with everything that it refers to resolved.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub workflow: Workflow,
    /// The template's values, with which its text gives `workflow` again.
    pub values: Overrides,
    #[serde(default)]
    pub given: Given,
    pub folder: Option<Folder>,
    /// The id of its shared volume.
    pub volume: Option<String>,
    pub restart_of: Option<RunId>,
    /// For each group that a restart does not repeat, the run in which it completed.
    pub reused: BTreeMap<GroupIndex, RunKey>,
    /// The attempts whose outputs its tasks read from earlier runs, by run and task.
    pub earlier_outputs: BTreeMap<RunId, BTreeMap<String, AttemptId>>,
}

/// The rest of what came with a job's text, kept so that it can be edited and run again.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Given {
    pub name: Option<String>,
    /// A workflow's `localpath` files, before they were rendered.
    pub files: BTreeMap<String, String>,
    pub set_env: BTreeMap<String, String>,
    pub command: Vec<String>,
    pub labels: BTreeMap<String, String>,
}

/// Kept by uploader, so that one user cannot submit another's folder by naming it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Folder {
    pub uploader: UserId,
    pub id: String,
}

impl RunInfo {
    /// The run in which a task runs or ran: this one, unless a restart reuses its result.
    pub fn run_of(&self, task: TaskIndex) -> RunKey {
        let group = self.job.workflow.task(task).map(|task| task.group);
        group.and_then(|group| self.job.reused.get(&group)).copied().unwrap_or(self.key)
    }
}

impl Job {
    /// Without the spare room that parsing leaves in each list, which is a third of a small job.
    pub fn compact(self) -> Self {
        self.clone()
    }

    /// The attempts of earlier runs whose outputs it reads.
    pub fn inputs(&self) -> impl Iterator<Item = AttemptId> {
        self.earlier_outputs.values().flat_map(BTreeMap::values).copied()
    }

    /// Whether a task's output comes to the server: unless it only goes to URLs, and no task reads it.
    pub fn keeps_output(&self, task: TaskIndex) -> bool {
        let mut inputs = self.workflow.tasks.iter().flat_map(|task| &task.inputs);
        self.workflow.task(task).is_some_and(|task| task.outputs.is_empty())
            || inputs.any(|input| input.source == InputSource::Task(task))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeEntry {
    pub agent: AgentId,
    pub pool: PoolName,
    /// Its machine has all of the node's labels.
    pub offer: NodeOffer,
    pub drains: Drains,
    pub labels: Labels,
}

impl NodeEntry {
    /// `offer` is as the agent sent it, and its labels replace the agent's in `labels`.
    pub fn new(
        agent: AgentId,
        pool: PoolName,
        mut offer: NodeOffer,
        drains: Drains,
        mut labels: Labels,
    ) -> Self {
        labels.agent = offer.machine.labels;
        offer.machine.labels = labels.together();
        Self { agent, pool, offer, drains, labels }
    }
}

/// What admins have taken out of service on one node.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drains {
    pub node: Option<Drain>,
    pub gpus: BTreeMap<GpuUuid, Drain>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    pub id: String,
    pub name: Option<String>,
    pub team: TeamId,
    pub pool: PoolName,
    pub size: Bytes,
    /// The pool's shared file system when the volume was made. `None` keeps it on `node`.
    pub root: Option<String>,
    /// A node that has had it mounted. `None` until then, when it does not exist anywhere yet.
    pub node: Option<NodeName>,
    pub last_run: RunId,
    pub last_used_at: Timestamp,
    /// It is gone for users, and stays on record until an agent has removed its files.
    pub deleted: bool,
}

impl Volume {
    pub fn for_agent(&self) -> agent::Volume {
        agent::Volume { id: self.id.clone(), root: self.root.clone(), size: self.size }
    }
}

/// The final lengths of what an attempt left on the server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Remains {
    pub log: Bytes,
    pub output: Bytes,
    /// An upload broke off, and what came of it is of no use.
    pub has_part_of_output: bool,
}

/// An agent's report, with the remains of an attempt that it says has ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub id: AttemptId,
    pub phase: agent::Phase,
    pub remains: Option<Remains>,
}

/// Each name's runs are numbered from 1.
pub fn run_id(name: &str, number: u64) -> RunId {
    format!("{name}-{number}").into()
}
