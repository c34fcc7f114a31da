//! When waiting work will start, found by running a copy of the scheduler forward.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use slotwise_units::{AttemptId, RunKey, Seconds, TaskIndex, Timestamp};

use crate::Scheduler;
use crate::life::Step;
use crate::model::*;

/// The nodes and patterns of queued work that one step pays for.
const SIZE_OF_A_STEP: usize = 500;
/// What a group is taken to need if earlier runs took no time to speak of.
const SHORTEST: Seconds = Seconds(1);

/// It takes nothing new to arrive, commands to start as soon as they are placed, evicted work to
/// use all of its grace, and each group to succeed after its expected time or else its time limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Forecast<K = TaskIndex> {
    /// For each task or group asked about, the next of its replicas to be placed, if that is known.
    pub starts: BTreeMap<K, Start>,
    pub horizon: Horizon,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Start {
    pub at: Timestamp,
    /// When its group's inputs are ready.
    pub ready_at: Timestamp,
    pub attempts: Vec<Attempt>,
    pub basis: Basis,
    /// What is evicted for its run by then.
    pub evicts: Vec<AttemptId>,
}

/// What a start time rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// All that ends before it was taken to use its whole time limit or grace.
    Limits,
    /// Some of that was taken to last as long as earlier runs did.
    EarlierRuns,
}

/// Why a forecast looked no further.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Horizon {
    /// Nothing that was asked about still waits.
    Reached,
    /// Nothing that is left has a known end.
    UnknownEnds,
    /// The run would be over first, as when it times out in the queue.
    RunEnds,
    OutOfSteps,
}

impl Scheduler {
    /// Looks past at most `steps` moments at which something ends, and fewer in a large pool or a
    /// varied queue, where each costs more.
    pub fn forecast(
        &self,
        run: RunKey,
        tasks: BTreeSet<TaskIndex>,
        now: Timestamp,
        steps: u32,
    ) -> Forecast {
        let name = |_: GroupKey, id: AttemptId| (id.run == run).then_some(id.task);
        let is_over = |future: &Self| future.run(run).is_none_or(|r| r.state().ended_at.is_some());
        self.look_ahead(tasks, name, is_over, |future| future.quiet_until(run), now, steps)
    }

    /// For every group that has replicas waiting, whether for room or for its inputs. One that
    /// would be over first has no start.
    pub fn forecast_queue(&self, now: Timestamp, steps: u32) -> Forecast<GroupKey> {
        let groups = self.runs().flat_map(|run| {
            let waits = |state: &&GroupState| run.group(state.group).2.waiting > 0;
            run.groups().iter().filter(|state| state.outcome.is_none()).filter(waits)
        });
        let is_over = |future: &Self| future.runs().next().is_none();
        let groups = groups.map(GroupState::key).collect();
        self.look_ahead(groups, |group, _| Some(group), is_over, |_| None, now, steps)
    }

    /// Nothing that is wanted starts before the time that `quiet_until` gives.
    fn look_ahead<K: Ord>(
        &self,
        mut wanted: BTreeSet<K>,
        name: impl Fn(GroupKey, AttemptId) -> Option<K>,
        is_over: impl Fn(&Self) -> bool,
        quiet_until: impl Fn(&Future) -> Option<Timestamp>,
        now: Timestamp,
        mut steps: u32,
    ) -> Forecast<K> {
        let mut starts: BTreeMap<K, Start> = BTreeMap::new();
        if wanted.is_empty() || steps == 0 {
            let horizon = if wanted.is_empty() { Horizon::Reached } else { Horizon::OutOfSteps };
            return Forecast { starts, horizon };
        }
        let mut future = Future::of(self, now);
        let horizon = loop {
            match steps {
                _ if wanted.is_empty() => break Horizon::Reached,
                _ if is_over(&future.scheduler) => break Horizon::RunEnds,
                0 => break Horizon::OutOfSteps,
                _ => {}
            }
            let Some(placed) = future.step() else { break Horizon::UnknownEnds };
            let mut started = Vec::new();
            for (group, attempt) in placed {
                let Some(key) = name(group, attempt.id).filter(|key| wanted.contains(key)) else {
                    continue;
                };
                started.extend(name(group, attempt.id));
                starts.entry(key).or_insert_with(|| future.start(group)).attempts.push(attempt);
            }
            started.iter().for_each(|key| _ = wanted.remove(key));
            if future.reports.is_empty() {
                let size = self.hosts.len() + future.scheduler.queue.patterns().len();
                let cost = 1 + (size / SIZE_OF_A_STEP) as u32;
                steps = steps.saturating_sub(cost);
                let moments = steps.div_ceil(cost) as usize;
                if quiet_until(&future).is_some_and(|at| future.has_moments_before(at, moments)) {
                    steps = 0;
                }
            }
        };
        Forecast { starts, horizon }
    }
}

/// A copy of the scheduler, with agents that do as the forecast assumes.
struct Future {
    scheduler: Scheduler,
    now: Timestamp,
    /// What the agents say at once.
    reports: Vec<Event>,
    /// Whether all that can start now has.
    is_settled: bool,
    agenda: BTreeSet<(Timestamp, Due)>,
    basis: Basis,
    evicted: BTreeMap<RunKey, BTreeSet<AttemptId>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    /// The expected end of a group.
    End(GroupKey),
    /// The end of an evicted attempt's grace.
    Kill(AttemptId),
}

impl Future {
    fn of(scheduler: &Scheduler, now: Timestamp) -> Self {
        let mut future = Self {
            scheduler: scheduler.clone(),
            now,
            reports: Vec::new(),
            is_settled: false,
            agenda: BTreeSet::new(),
            basis: Basis::Limits,
            evicted: BTreeMap::new(),
        };
        for run in scheduler.runs() {
            // Most attempts just run to their time limits, which the scheduler sees to by itself.
            let has_history = run.request().groups.iter().any(|group| group.expected.is_some());
            for attempt in run.attempts() {
                let runs_on = attempt.phase == Phase::Running && attempt.goal == Goal::Run;
                if has_history || !runs_on || !attempt.counts() {
                    future.follow(attempt.id);
                }
            }
        }
        future
    }

    /// Goes on to the next thing that happens, and gives the attempts that are placed then. `None`
    /// if nothing more is known to.
    fn step(&mut self) -> Option<Vec<(GroupKey, Attempt)>> {
        let mut ends = Vec::new();
        // That a command runs, as was assumed all along, makes no room and changes no one's turn.
        let is_no_news = |event: &Event| matches!(event, Event::Attempt(_, Report::Running { .. }));
        let needs_no_pass = std::mem::replace(&mut self.is_settled, true)
            && !self.reports.is_empty()
            && self.reports.iter().all(is_no_news);
        if self.reports.is_empty() {
            while self.agenda.first().is_some_and(|&(at, due)| !self.holds(at, due)) {
                self.agenda.pop_first();
            }
            let due = self.agenda.first().map(|(at, _)| *at);
            self.now = due.into_iter().chain(self.scheduler.next_deadline()).min()?.max(self.now);
            while let Some(&(at, due)) = self.agenda.first().filter(|(at, _)| *at <= self.now) {
                self.agenda.pop_first();
                match due {
                    _ if !self.holds(at, due) => {}
                    Due::End(group) => ends.push(group),
                    Due::Kill(id) => self.reports.push(self.stopped(id)),
                }
            }
        }
        if !ends.is_empty() {
            self.basis = Basis::EarlierRuns;
        }
        let mut step = Step::new(&mut self.scheduler, self.now);
        self.reports.drain(..).for_each(|event| step.handle(event));
        ends.into_iter().for_each(|group| step.complete(group));
        step.complete_at_time_limits();

        let mut placed = Vec::new();
        for change in if needs_no_pass { step.into_changes() } else { step.finish() } {
            let Change::Attempt(attempt) = change else { continue };
            self.follow(attempt.id);
            if attempt.phase == Phase::Assigned && attempt.counts() && attempt.goal != Goal::Stop {
                placed.extend(self.scheduler.group_of(attempt.id).map(|group| (group, attempt)));
            }
        }
        Some(placed)
    }

    /// Plans what the attempt's agent does next.
    fn follow(&mut self, id: AttemptId) -> Option<()> {
        let attempt = self.scheduler.attempt(id).filter(|attempt| attempt.is_live())?;
        self.scheduler.hosts.get(&attempt.placement.node).filter(|host| host.is_online())?;
        let is_running = attempt.phase == Phase::Running;
        if let Standing::Preempted { at, by } = attempt.standing {
            self.evicted.entry(by).or_default().insert(id);
            if is_running {
                self.agenda.insert((at + self.scheduler.policy().preemption_grace, Due::Kill(id)));
                return Some(());
            }
        }
        if attempt.goal == Goal::Stop {
            self.reports.push(self.stopped(id));
        } else if attempt.goal == Goal::Prepare {
            self.reports.push(Event::Attempt(id, Report::Ready));
        } else if !is_running {
            self.reports.push(Event::Attempt(id, Report::Running { since: self.now }));
        } else {
            // A group that has outlasted earlier runs is taken to need its whole limit.
            let group = self.scheduler.group_of(id)?;
            let end = self.expected_end(group).filter(|&end| end > self.now)?;
            self.agenda.insert((end, Due::End(group)));
        }
        Some(())
    }

    /// For a run with no group in the queue: when the first of those that are running ends.
    fn quiet_until(&self, run: RunKey) -> Option<Timestamp> {
        let run = self.scheduler.run(run)?;
        let mut first = None;
        for state in
            run.groups().iter().filter(|it| it.queued_at.is_some() && it.ended_at.is_none())
        {
            let (request, _, tally) = run.group(state.group);
            let started_at =
                state.started_at.filter(|_| tally.waiting == 0 && state.outcome.is_none())?;
            let limit = request.time_limit.map(|limit| started_at + limit);
            first = [first, self.expected_end(state.key()), limit].into_iter().flatten().min();
        }
        first
    }

    /// Whether other work is sure to end at so many moments first. In a large pool that uses up a
    /// forecast's steps long before a pipeline's next group is ready, and need not be gone through.
    fn has_moments_before(&self, end: Timestamp, count: usize) -> bool {
        let is_running = |key: &GroupKey| {
            self.scheduler
                .run(key.run)
                .is_some_and(|run| run.group(key.group).1.started_at.is_some())
        };
        let limits = self.scheduler.enforceable_limits().take_while(|(at, _)| *at < end);
        let mut last = None;
        let moments = limits.filter(|(at, key)| is_running(key) && last.replace(*at) != Some(*at));
        moments.take(count).count() == count
    }

    fn expected_end(&self, key: GroupKey) -> Option<Timestamp> {
        let (request, state, _) = self.scheduler.run(key.run)?.group(key.group);
        let expected = request.expected.filter(|&span| request.time_limit.is_none_or(|l| span < l));
        Some(state.started_at.filter(|_| state.outcome.is_none())? + expected?.max(SHORTEST))
    }

    /// Whether an entry of the agenda has not been overtaken by events.
    fn holds(&self, at: Timestamp, due: Due) -> bool {
        match due {
            Due::End(group) => self.expected_end(group) == Some(at),
            Due::Kill(id) => self.scheduler.attempt(id).is_some_and(Attempt::is_live),
        }
    }

    fn stopped(&self, id: AttemptId) -> Event {
        let ending = Ending { at: self.now, exit_code: None, fault: Some(Fault::Stopped) };
        Event::Attempt(id, Report::Ended { started_at: None, ending })
    }

    fn start(&self, GroupKey { run, group }: GroupKey) -> Start {
        let queued_at = self.scheduler.run(run).and_then(|run| run.group(group).1.queued_at);
        let ready_at = queued_at.unwrap_or(self.now);
        let evicts = self.evicted.get(&run).into_iter().flatten().copied().collect();
        Start { at: self.now, ready_at, attempts: Vec::new(), basis: self.basis, evicts }
    }
}
