//! How long a job's groups usually take, going by its earlier runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotwise_spec::Workflow;
use slotwise_units::{Arrange, Gather, GroupIndex, Seconds};

use crate::{Submission, TaskUse};

/// How many of a job's latest completed runs count: enough to outvote two odd ones, and few enough
/// to follow a job that changes.
pub const RUNS_REMEMBERED: u32 = 5;

/// What one team's completed runs of one name say of the next.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct History {
    /// By the group's name.
    pub groups: BTreeMap<String, Usual>,
    /// What was used, by the task's name.
    #[serde(default)]
    pub tasks: BTreeMap<String, TaskUse>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Usual {
    /// The median, or the longer of the middle two.
    pub duration_s: Seconds,
    /// How many runs that is of.
    pub runs: u32,
}

/// From the name and the duration of each group of each run.
impl FromIterator<(String, Seconds)> for History {
    fn from_iter<I: IntoIterator<Item = (String, Seconds)>>(samples: I) -> Self {
        let mut by_name: BTreeMap<String, Vec<Seconds>> = BTreeMap::new();
        for (name, duration) in samples {
            by_name.entry(name).or_default().push(duration);
        }
        let usual = |(name, mut durations): (String, Vec<Seconds>)| {
            durations.arrange();
            let duration_s = durations[durations.len() / 2].max(Seconds(1));
            (name, Usual { duration_s, runs: durations.len() as u32 })
        };
        Self { groups: by_name.into_iter().map(usual).collect(), tasks: BTreeMap::new() }
    }
}

impl Submission {
    /// Expects each group to take as long as its namesake usually has.
    #[must_use]
    pub fn with_history(self, history: &History, job: &Workflow) -> Self {
        let groups = (0..).map(GroupIndex).zip(&job.groups);
        let known = groups.filter_map(|(at, group)| Some((at, history.groups.get(&group.name)?)));
        Self {
            earlier_runs: known.clone().map(|(_, usual)| usual.runs).max().unwrap_or(0),
            expected: known.map(|(at, usual)| (at, usual.duration_s)).gather(),
            ..self
        }
    }
}
