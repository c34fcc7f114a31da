//! What would make a job start sooner, found by editing its text and previewing the result.
//!
//! Nothing is predicted: a suggestion's figures are those of the preview of the edited text.

mod candidate;
mod dials;
mod hardware;
mod search;
mod suggester;

use serde::{Deserialize, Serialize};
use slotwise_scheduler::{Scheduler, Verdict};
use slotwise_spec::{LocatedEdit, Source, Workflow};
use slotwise_units::{PoolName, Priority, Seconds, Timestamp};

pub use self::hardware::short_model_name;
pub use self::suggester::Suggester;
use crate::{Cost, Preview, Submission, Terms, preview};

/// The work that a search may take, in the unit of a forecast's steps.
pub const SUGGESTION_STEPS: u32 = 6000;

/// A pool as it is now, and how a job would be submitted to it.
#[derive(Debug, Clone)]
pub struct Venue {
    pub scheduler: Scheduler,
    pub terms: Terms,
    pub submission: Submission,
}

impl Venue {
    pub fn preview(&self, job: &Workflow, now: Timestamp, steps: u32) -> Preview {
        preview(&self.scheduler, &self.terms, job, &self.submission, now, steps)
    }
}

/// One change that makes a job start sooner. Exactly one of `edits`, `pool` and `priority` is set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Suggestion {
    pub kind: SuggestionKind,
    /// As the job would have it, such as `gpu: 4`.
    pub change: String,
    /// The headline of the changed job's preview, such as `Starts now on ovx-01`.
    pub headline: String,
    /// What is given up, with no capital or full stop.
    pub catch: Option<String>,
    pub verdict: Verdict,
    pub starts_in_s: Option<Seconds>,
    pub cost: Cost,
    /// To the job's text, in order of position.
    pub edits: Vec<LocatedEdit>,
    pub pool: Option<PoolName>,
    pub priority: Option<Priority>,
}

/// Among suggestions that start at the same time, they come in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum SuggestionKind {
    MinAvailable,
    Gpus,
    Memory,
    Cpu,
    Storage,
    TimeLimit,
    Priority,
    Platform,
    Pool,
}

impl Suggestion {
    /// Continues `change`: `starts now on ovx-01 (it can be evicted)`.
    pub fn outcome(&self) -> String {
        let mut outcome = self.headline.clone();
        outcome.get_mut(..1).into_iter().for_each(str::make_ascii_lowercase);
        outcome + &self.catch.as_ref().map(|catch| format!(" ({catch})")).unwrap_or_default()
    }
}

/// The soonest first. `as_it_is` is the outlook to beat: the job's preview in `venue`, or for a run
/// that is queued already, that preview with the run's own start time. `others` are the pools that
/// the job could go to instead. The search ends once it has used its `steps`.
pub fn suggest(
    source: Source,
    as_it_is: &Preview,
    venue: &Venue,
    others: &[Venue],
    now: Timestamp,
    steps: u32,
) -> Vec<Suggestion> {
    let Some(mut suggester) = Suggester::new(source, as_it_is, venue, others, now, steps) else {
        return Vec::new();
    };
    while suggester.advance() {}
    suggester.best()
}
