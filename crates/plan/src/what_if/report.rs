//! What a what-if says.

use std::fmt;

use serde::{Deserialize, Serialize};
use slotwise_scheduler::Verdict;
use slotwise_units::{Bytes, MilliCpus, NodeName, PlatformName, RunId, Seconds, TeamName, count};

use crate::SettingChange;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct WhatIf {
    pub impact: Impact,
    /// Such as `1 queued run could no longer start`.
    pub headline: String,
    /// Whole sentences.
    pub detail: String,
    pub changes: Vec<SettingChange>,
    /// Every node of the pool, by name.
    pub nodes: Vec<NodeChange>,
    /// The runs that would start at another time, the worst off first.
    pub queue: Vec<QueueChange>,
    /// The running work that the draft would not have let start. It goes on unless it is stopped.
    pub excess: Vec<Excess>,
    /// The `LOW` runs that would make way for work that the draft lets start, and queue again.
    pub evicted: Vec<RunId>,
    /// Whole sentences.
    pub warnings: Vec<String>,
}

impl WhatIf {
    /// The runs to stop, for the pool to be within the draft at once.
    pub fn stops(&self) -> Vec<RunId> {
        self.excess.iter().flat_map(|excess| &excess.runs).cloned().collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    /// On the nodes and the work that the pool has now.
    None,
    Harmless,
    /// Some work is worse off, or some GPUs go unused.
    Adverse,
    /// The server would not take it.
    Refused,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NodeChange {
    pub name: NodeName,
    pub today: NodeOutline,
    pub draft: NodeOutline,
}

impl NodeChange {
    pub fn differs(&self) -> bool {
        self.today != self.draft
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NodeOutline {
    pub platform: Option<PlatformName>,
    pub slots: Vec<SlotOutline>,
    /// Whether a task must stay inside one slot.
    pub walled: bool,
    /// For each GPU that is in no slot, which it is and why.
    pub unused_gpus: Vec<String>,
}

impl NodeOutline {
    pub fn gpus(&self) -> u32 {
        self.slots.iter().map(|slot| slot.gpus).sum()
    }
}

/// Its slots: `4 + 2 GPUs in 2 slots`.
impl fmt::Display for NodeOutline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slots = count(self.slots.len(), if self.walled { "written slot" } else { "slot" });
        let each: Vec<_> = self.slots.iter().map(|slot| slot.gpus.to_string()).collect();
        let gpus = match each.len() {
            _ if self.gpus() == 0 => "no GPUs".to_owned(),
            ..=4 => count(each.join(" + "), "GPU"),
            _ => count(self.gpus(), "GPU"),
        };
        write!(f, "{gpus} in {slots}")?;
        match self.unused_gpus.len() {
            0 => Ok(()),
            unused => write!(f, ", {unused} unused"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SlotOutline {
    pub gpus: u32,
    pub cpu_millis: MilliCpus,
    pub memory_bytes: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct QueueChange {
    pub run: RunId,
    pub team: TeamName,
    pub shift: Shift,
    pub today: NextStart,
    pub draft: NextStart,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Shift {
    Never,
    Later,
    Sooner,
}

/// When the next of a run's waiting replicas starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NextStart {
    pub verdict: Verdict,
    pub starts_in_s: Option<Seconds>,
    /// Such as `starts now`, `in about 40m` or `waits for quota`.
    pub summary: String,
    /// For `never`, in figures. It continues the run's name.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Excess {
    /// What is over which limit, and how it comes back under by itself. Whole sentences.
    pub message: String,
    /// When it is back under, where the ends of enough of that work are known.
    pub within_in_s: Option<Seconds>,
    /// The runs to stop for it to be under at once: those that started last. A run that an earlier
    /// entry names is not named again.
    pub runs: Vec<RunId>,
}
