//! What a job asks of a pool, apart from what it does there.

use std::collections::BTreeMap;

use slotwise_scheduler::{Room, Scheduler, Shape};
use slotwise_spec::{FileContents, Workflow};
use slotwise_units::RunKey;

use crate::request::draft;
use crate::{Submission, Terms};

/// The job without the parts that no preview depends on. Most typing changes only those, and then
/// needs no new preview.
pub fn demand_of(job: &Workflow) -> Workflow {
    let mut job = Workflow { name: String::new(), labels: BTreeMap::new(), ..job.clone() };
    for task in &mut job.tasks {
        task.image = None;
        task.command.clear();
        task.environment.clear();
        task.dependencies.clear();
        task.outputs.clear();
        task.checkpoints.clear();
        task.files.iter_mut().for_each(|file| file.contents = FileContents::Text(String::new()));
    }
    job
}

/// For each task, how many nodes one of its replicas fits.
pub fn rooms(
    scheduler: &Scheduler,
    terms: &Terms,
    job: &Workflow,
    submission: &Submission,
) -> Vec<Room> {
    KnownRooms::default().of(scheduler, terms, job, submission)
}

/// The last job's [`rooms`], which hold until the pool changes. A key leaves most of them alone.
#[derive(Debug, Default)]
pub struct KnownRooms(BTreeMap<Shape, Room>);

impl KnownRooms {
    pub fn of(
        &mut self,
        scheduler: &Scheduler,
        terms: &Terms,
        job: &Workflow,
        submission: &Submission,
    ) -> Vec<Room> {
        let before = std::mem::take(&mut self.0);
        let room =
            |shape: &_| before.get(shape).copied().unwrap_or_else(|| scheduler.room_for(shape));
        let tasks = draft(job, terms, submission, RunKey(0)).request.tasks.into_iter();
        tasks.map(|task| *self.0.entry(task.shape).or_insert_with_key(room)).collect()
    }
}
