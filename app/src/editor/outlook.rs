//! The preview, in two parts. Fit and cost are worked out as the key is pressed. The worker's answer,
//! which has start times too, takes their place, and from then on follows the pool.

use std::sync::Arc;

use leptos::prelude::*;
use slotwise_plan::{Submission, fit};
use slotwise_scheduler::Verdict;
use slotwise_spec::Workflow;
use slotwise_units::PoolName;

use super::forecasts::Forecasts;
use crate::clock::Clock;
use crate::pool::LivePool;
use crate::worker::messages::Outlook;

/// All that a preview depends on, but for the state of the pool and the time.
#[derive(Debug, PartialEq, Eq)]
pub struct Demand {
    /// Tells it from the ones before.
    pub number: u32,
    pub pool: PoolName,
    pub job: Workflow,
    pub submission: Submission,
}

impl Demand {
    /// Stays as it was where nothing has changed, so that nothing is worked out again.
    pub fn after(
        before: Option<Arc<Self>>,
        pool: PoolName,
        job: Workflow,
        submission: Submission,
    ) -> Arc<Self> {
        let number = before.as_ref().map_or(0, |before| before.number);
        let next = Self { number, pool, job, submission };
        let same = before.filter(|before| **before == next);
        same.unwrap_or_else(|| Arc::new(Self { number: number + 1, ..next }))
    }
}

/// The outlook of the demand, and whether its start times are still to come.
pub fn of(
    demand: Memo<Option<Arc<Demand>>>,
    live: LivePool,
    forecasts: Forecasts,
) -> (Memo<Option<Arc<Outlook>>>, Memo<bool>) {
    let clock = expect_context::<Clock>();
    let foreseen = Memo::new(move |_| {
        let (number, outlook) = forecasts.outlook.get().filter(|_| !forecasts.has_failed.get())?;
        (number == demand.get()?.number).then_some(outlook)
    });
    let outlook = Memo::new(move |before: Option<&Option<Arc<Outlook>>>| {
        let demand = demand.get()?;
        if let Some(foreseen) = foreseen.get() {
            return Some(foreseen);
        }
        if forecasts.has_failed.get() {
            live.pool.track();
        }
        let pool = live.pool.read_untracked();
        let Some(pool) = pool.as_ref().filter(|pool| pool.terms.pool == demand.pool) else {
            return before.cloned().flatten();
        };
        let (Demand { job, submission, .. }, at) = (&*demand, clock.now());
        let preview = fit(&pool.scheduler, &pool.terms, job, submission, at);
        Some(Arc::new(Outlook { preview, rooms: pool.rooms(job, submission), at }))
    });
    (outlook, Memo::new(move |_| foreseen.read().is_none() && !forecasts.has_failed.get()))
}

#[derive(Clone, PartialEq, Eq)]
pub struct Steady {
    pub demand: Arc<Demand>,
    pub outlook: Arc<Outlook>,
    pub lacks_start_times: bool,
}

/// The outlook of the text as it is now, and the one whose start times are shown with it.
#[derive(Clone, PartialEq, Eq)]
pub struct Fresh {
    pub outlook: Arc<Outlook>,
    pub steady: Arc<Outlook>,
}

/// While the same tasks go on waiting, the last forecast stays until the next has come. The hints,
/// the map, the graph and the timeline would otherwise be drawn twice at each key.
pub fn steady(
    demand: Memo<Option<Arc<Demand>>>,
    outlook: Memo<Option<Arc<Outlook>>>,
    lacks_start_times: Memo<bool>,
) -> Memo<Option<Steady>> {
    Memo::new(move |before: Option<&Option<Steady>>| {
        let (demand, outlook) = demand.get().zip(outlook.get())?;
        let next = Steady { demand, outlook, lacks_start_times: lacks_start_times.get() };
        let waits = next.lacks_start_times && next.outlook.preview.verdict == Verdict::Later;
        let is_alike = |before: &Steady| {
            let [old, new] = [before, &next].map(|it| &it.outlook.preview);
            let mut pairs = old.tasks.iter().zip(&new.tasks);
            (&old.pool, old.tasks.len()) == (&new.pool, new.tasks.len())
                && pairs.all(|(old, new)| old.verdict == new.verdict && old.name == new.name)
        };
        before.cloned().flatten().filter(|before| waits && is_alike(before)).or(Some(next))
    })
}

#[cfg(test)]
mod tests {
    use slotwise_api::PoolEvent;
    use slotwise_scheduler::Change;
    use slotwise_spec::{Source, check};
    use slotwise_units::{Priority, TeamId, Timestamp};

    use super::*;
    use crate::editor::fixture;
    use crate::pool::{self, Pool};

    #[test]
    fn the_nodes_are_counted_again_when_the_job_or_the_pool_changes() {
        let count = |pool: &Option<Pool>, gpus: u32| {
            let text = format!(
                "workflow:\n  name: w\n  resources: {{default: {{gpu: {gpus}}}}}\n  \
                 tasks: [{{name: t, image: i, command: [c]}}]\n"
            );
            let job = check(&Source::new(&text)).workflow.unwrap();
            let submission = Submission::new(TeamId(99), Priority::Normal);
            let room = pool.as_ref().unwrap().rooms(&job, &submission)[0];
            (room.nodes, room.free)
        };
        let mut pool = Some(fixture::pool());
        assert_eq!([4, 4, 6].map(|gpus| count(&pool, gpus)), [(3, 2), (3, 2), (3, 1)]);

        let changes = vec![Change::NodeRemoved("c".into())];
        let event = PoolEvent::Changes { sequence: 1, now: Timestamp(0), changes, nodes: vec![] };
        pool::take(&mut pool, event, |_| {});
        assert_eq!(count(&pool, 6), (2, 1));
    }
}
