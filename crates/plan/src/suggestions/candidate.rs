//! A job as one change would leave it.

use slotwise_scheduler::TaskRequest;
use slotwise_spec::{Edit, Workflow};
use slotwise_units::{Priority, RunKey, Timestamp};

use super::Venue;
use super::search::Goal;
use crate::request::draft;
use crate::{Preview, Submission, preview};

pub(super) struct Candidate<'a> {
    pub job: Workflow,
    pub edits: Vec<Edit>,
    pub venue: &'a Venue,
    pub priority: Priority,
}

impl Candidate<'_> {
    pub fn preview(&self, now: Timestamp, steps: u32) -> Preview {
        let Venue { scheduler, terms, submission } = self.venue;
        let submission = Submission { priority: self.priority, ..submission.clone() };
        preview(scheduler, terms, &self.job, &submission, now, steps)
    }

    /// Where this says no, so would a preview. In a full pool most tries fail, and it takes none to
    /// see that.
    pub fn may_meet(&self, goal: Goal, now: Timestamp) -> bool {
        let Venue { scheduler, terms, submission } = self.venue;
        let request = draft(&self.job, terms, submission, RunKey(0)).request;
        let is_first = |task: &TaskRequest| {
            let group = &request.groups[task.group.position()];
            !group.completed && group.after.is_empty()
        };
        // The tasks of a sweep follow each other, and are alike.
        let runs = request.tasks.chunk_by(|a, b| a.shape == b.shape && is_first(a) == is_first(b));
        runs.map(|alike| &alike[0]).filter(|task| is_first(task)).all(|task| match goal {
            Goal::Now => scheduler.may_have_room(&task.shape),
            Goal::Within(most) => scheduler.may_have_room_by(&task.shape, now + most, now),
            Goal::Ever => true,
        })
    }
}
