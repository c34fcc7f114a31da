//! Tries one change after another, and counts the work.

use slotwise_scheduler::Verdict;
use slotwise_spec::{Edit, LineIndex, Reviser, Setting, Source, Workflow, apply_edits, check};
use slotwise_units::{Priority, Seconds, Timestamp, count};

use super::candidate::Candidate;
use super::{Suggestion, SuggestionKind, Venue, hardware};
use crate::words::list;
use crate::{FORECAST_STEPS, Preview, ReasonKind, TaskPreview};

/// No change is worth making to save less than this, or less than a tenth of the wait.
const LEAST_GAIN: Seconds = Seconds::minutes(1);
/// What a try costs beside its forecast: a step for this much text, and for this many nodes, runs
/// and replicas.
const BYTES_A_STEP: usize = 2000;
const RECORDS_A_STEP: usize = 50;
const MOST_READINGS: usize = 16;

pub(super) enum Change<'a> {
    /// Each with the name of its task.
    Text(Vec<(&'a str, Setting)>),
    Priority(Priority),
    Pool(&'a Venue),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Now,
    /// For a job that can never run as it is.
    Ever,
    Within(Seconds),
}

/// A change that works, with the preview that says so.
pub(super) struct Found {
    pub kind: SuggestionKind,
    pub preview: Preview,
    change: String,
    edits: Vec<Edit>,
    priority: Option<Priority>,
}

pub(super) struct Search<'a> {
    source: Source<'a>,
    pub reviser: Reviser<'a>,
    pub job: Workflow,
    warnings: usize,
    /// Of the text, before or after templating, whichever is more.
    bytes: usize,
    pub as_it_is: &'a Preview,
    pub venue: &'a Venue,
    now: Timestamp,
    steps_left: u32,
    /// Of the change that last met a goal, if it took a full preview to tell.
    last_met: Option<(Preview, Vec<Edit>)>,
    /// What the first edits made of the job. The next goal begins with the same ones.
    readings: Vec<(Vec<Edit>, Option<Workflow>)>,
}

impl<'a> Search<'a> {
    /// `None` where there is nothing to gain.
    pub fn new(
        source: Source<'a>,
        as_it_is: &'a Preview,
        venue: &'a Venue,
        now: Timestamp,
        steps_left: u32,
    ) -> Option<Self> {
        if as_it_is.starts_in_s.is_some_and(|wait| wait < LEAST_GAIN) && !holds_up_later(as_it_is) {
            return None;
        }
        let checked = check(&source);
        let (job, warnings) = (checked.workflow?, checked.diagnostics.len());
        let bytes = source.text.len().max(checked.rendered.len());
        let reviser = Reviser::new(source)?;
        Some(Self {
            source,
            reviser,
            job,
            warnings,
            bytes,
            as_it_is,
            venue,
            now,
            steps_left,
            last_met: None,
            readings: Vec::new(),
        })
    }

    /// The hardest first. Only a start at once is sure to beat a start time that is unknown.
    pub fn goals(&self) -> impl Iterator<Item = Goal> + use<> {
        let sooner = |wait: Seconds| wait.saturating_sub(LEAST_GAIN.max(Seconds(wait.0 / 10)));
        let second = match self.as_it_is.verdict {
            Verdict::Never => Some(Goal::Ever),
            _ if holds_up_later(self.as_it_is) => None,
            _ => self.as_it_is.starts_in_s.map(|wait| Goal::Within(sooner(wait))),
        };
        std::iter::once(Goal::Now).chain(second)
    }

    /// The tasks that the verdict is owed to, with their positions in the job.
    pub fn held_tasks(&self) -> impl Iterator<Item = (usize, &'a TaskPreview)> + Clone + use<'a> {
        let verdict = self.as_it_is.verdict;
        self.as_it_is.tasks.iter().enumerate().filter(move |(_, task)| {
            task.verdict == verdict && task.reasons.iter().any(|r| r.kind != ReasonKind::Inputs)
        })
    }

    /// `None` once the steps are spent, or where the text cannot be changed so.
    pub fn meets(&mut self, change: &Change, goal: Goal) -> Option<bool> {
        let steps = if matches!(goal, Goal::Within(_)) { FORECAST_STEPS } else { 0 };
        if self.steps_left < self.cost(change) + steps {
            return None;
        }
        let candidate = self.candidate(change);
        if candidate.as_ref().is_some_and(|it| !it.may_meet(goal, self.now)) {
            self.steps_left -= self.cost(change);
            return Some(false);
        }
        let (preview, edits) = self.pay_for(change, candidate, steps)?;
        let meets = match goal {
            Goal::Now if holds_up_later(self.as_it_is) => preview.verdict == Verdict::Now,
            Goal::Now => preview.verdict == Verdict::Now || holds_up_later(&preview),
            Goal::Ever => preview.verdict != Verdict::Never,
            Goal::Within(most) => preview.starts_in_s.is_some_and(|wait| wait <= most),
        };
        if meets {
            self.last_met = (steps > 0).then_some((preview, edits));
        }
        Some(meets)
    }

    /// Previews in full the change that last met a goal. That may overdraw the steps, but only once.
    pub fn settle(&mut self, kind: SuggestionKind, change: &Change) -> Option<Found> {
        let (preview, edits) = match self.last_met.take() {
            Some(known) => known,
            None => {
                let candidate = self.candidate(change);
                self.pay_for(change, candidate, FORECAST_STEPS)?
            }
        };
        let (change, priority) = match change {
            Change::Text(settings) => (self.lines(settings), None),
            Change::Priority(priority) => (format!("priority {priority}"), Some(*priority)),
            Change::Pool(other) => (format!("pool {}", other.terms.pool), None),
        };
        Some(Found { kind, preview, change, edits, priority })
    }

    pub fn word(&self, found: Found, index: &LineIndex) -> Suggestion {
        let catch = self.catch(&found);
        let Found { kind, preview, change, edits, priority } = found;
        Suggestion {
            kind,
            change,
            headline: preview.headline,
            catch,
            verdict: preview.verdict,
            starts_in_s: preview.starts_in_s,
            cost: preview.cost,
            edits: edits.iter().map(|edit| index.locate(edit)).collect(),
            pool: (kind == SuggestionKind::Pool).then_some(preview.pool),
            priority,
        }
    }

    /// A forecast is paid for in full, since it does not say how far it went.
    fn pay_for(
        &mut self,
        change: &Change,
        candidate: Option<Candidate>,
        steps: u32,
    ) -> Option<(Preview, Vec<Edit>)> {
        let tried = candidate.map(|it| (it.preview(self.now, steps), it.edits));
        let forecasts = tried.as_ref().is_some_and(|(preview, _)| {
            preview.verdict != Verdict::Never
                && preview.tasks.iter().any(|task| task.verdict == Verdict::Later)
        });
        let cost = self.cost(change) + if forecasts { steps } else { 0 };
        self.steps_left = self.steps_left.saturating_sub(cost);
        tried
    }

    fn cost(&self, change: &Change) -> u32 {
        let pool = &if let Change::Pool(other) = change { other } else { self.venue }.scheduler;
        let replicas: usize = self.job.tasks.iter().map(|task| task.replicas as usize).sum();
        let records = pool.nodes().count() + pool.runs().count() + replicas;
        (1 + self.bytes / BYTES_A_STEP + records / RECORDS_A_STEP) as u32
    }

    fn candidate<'c>(&mut self, change: &Change<'c>) -> Option<Candidate<'c>>
    where
        'a: 'c,
    {
        let (venue, priority): (&'c Venue, _) = (self.venue, self.venue.submission.priority);
        let unedited = |venue, priority| Candidate {
            job: self.job.clone(),
            edits: Vec::new(),
            venue,
            priority,
        };
        let settings = match change {
            Change::Text(settings) => settings,
            Change::Pool(other) => return Some(unedited(*other, other.submission.priority)),
            Change::Priority(priority) => return Some(unedited(venue, *priority)),
        };
        let edits = self.reviser.edits(settings)?;
        let job = match self.readings.iter().find(|(known, _)| *known == edits) {
            Some((_, job)) => job.clone(),
            None => {
                let job = self.read(&edits);
                if self.readings.len() < MOST_READINGS {
                    self.readings.push((edits.clone(), job.clone()));
                }
                job
            }
        };
        Some(Candidate { job: job?, edits, venue, priority })
    }

    /// `None` unless the edits make the same job ask for something else.
    fn read(&self, edits: &[Edit]) -> Option<Workflow> {
        let text = apply_edits(self.source.text, edits);
        if text == self.source.text {
            return None;
        }
        let checked = check(&Source { text: &text, ..self.source });
        let job = checked.workflow.filter(|_| checked.diagnostics.len() <= self.warnings)?;
        // A template's variable may also decide the job's name, or which tasks there are.
        let is_same_job = job.name == self.job.name
            && job.groups == self.job.groups
            && job.tasks.iter().map(|task| &task.name).eq(self.job.tasks.iter().map(|t| &t.name));
        is_same_job.then_some(job)
    }

    /// `gpu: 4, cpu: 16`
    fn lines(&self, settings: &[(&str, Setting)]) -> String {
        let mut lines = Vec::new();
        for (key, value) in settings.iter().filter_map(|(_, it)| it.written(self.reviser.format()))
        {
            let line = format!("{key}: {value}");
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        lines.join(", ")
    }

    fn catch(&self, found: &Found) -> Option<String> {
        let pairs = self.as_it_is.tasks.iter().zip(&found.preview.tasks);
        match found.kind {
            SuggestionKind::Priority => Some("it can be evicted, and then starts again".to_owned()),
            SuggestionKind::TimeLimit => Some("it is stopped if it runs longer".to_owned()),
            SuggestionKind::Platform => hardware::memory_difference(self, &found.preview),
            _ if self.job.tasks.len() == 1 => None,
            _ => {
                let changed = pairs.filter(|(old, new)| old.resources != new.resources);
                let names: Vec<_> = changed.map(|(task, _)| &task.name).collect();
                match names.len() {
                    0 => None,
                    1..=3 => Some(format!("for {}", list(names.iter()))),
                    many => Some(format!("for {}", count(many, "task"))),
                }
            }
        }
    }
}

/// Whether the job starts at once, and it is a later task of it that lacks room.
fn holds_up_later(preview: &Preview) -> bool {
    let follows = |task: &TaskPreview| task.reasons.iter().any(|it| it.kind == ReasonKind::Inputs);
    preview.verdict == Verdict::Later
        && preview.tasks.iter().all(|task| task.verdict == Verdict::Now || follows(task))
}
