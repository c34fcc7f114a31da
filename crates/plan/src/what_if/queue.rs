//! When each queued run starts, today and under a draft.

use std::collections::{BTreeMap, BTreeSet};

use slotwise_scheduler::{
    Affinity, Forecast, GroupKey, Horizon, Obstacle, Run, Scheduler, Shape, Shortage, Verdict,
};
use slotwise_units::{
    GroupIndex, NodeName, Priority, RunKey, Seconds, TaskIndex, TeamId, Timestamp, UserId,
};

use super::{NextStart, QueueChange, Shift, Today};
use crate::reasons::{amount, figure, platforms};
use crate::rules;
use crate::words::roughly;

/// How many unlike runs are explained, each of which takes a look at every node.
const MOST_EXPLAINED: usize = 300;

/// Also says whether every run was looked at.
pub(super) fn compare(today: Today, after: &Scheduler, steps: u32) -> (Vec<QueueChange>, bool) {
    let Today { scheduler, inventory, now, .. } = today;
    let mut ready: BTreeMap<RunKey, BTreeSet<GroupKey>> = BTreeMap::new();
    for key in scheduler.waiting() {
        ready.entry(key.run).or_default().insert(key);
    }
    let mut futures = [scheduler, after].map(|it| Future::of(it, now, steps));
    let (mut changes, mut is_whole) = (Vec::new(), true);
    let none = BTreeSet::new();
    for run in scheduler.runs().filter(|run| waiting_tasks(run).next().is_some()) {
        let key = run.request().key;
        if after.run(key).is_none_or(|run| run.groups().iter().all(|g| g.outcome.is_some())) {
            continue;
        }
        let groups = ready.get(&key).unwrap_or(&none);
        let [Some(old), Some(new)] = futures.each_mut().map(|it| it.outlook(run, groups)) else {
            is_whole = false;
            continue;
        };
        let shift = match (old.rank(), new.rank()) {
            (old, new) if old == new => continue,
            (_, Rank::Never) => Shift::Never,
            (old, new) if old < new => Shift::Later,
            _ => Shift::Sooner,
        };
        // A start that a forecast ran out of steps before may be at any later time.
        let is_unsure = |it: &Outlook, future: &Future| {
            it.rank() == Rank::Unknown && future.forecast.horizon == Horizon::OutOfSteps
        };
        let is_timed = |it: &Outlook| matches!(it, Outlook::In(span) if !span.is_zero());
        if (is_unsure(&old, &futures[0]) && is_timed(&new))
            || (is_unsure(&new, &futures[1]) && is_timed(&old))
        {
            is_whole = false;
            continue;
        }
        let (run, team) = (inventory.run(key), inventory.team(run.request().team));
        changes.push(QueueChange { run, team, shift, today: old.into(), draft: new.into() });
    }
    changes.sort_by_key(|change| (change.shift, change.draft.verdict));
    (changes, is_whole)
}

#[derive(Clone)]
enum Outlook {
    In(Seconds),
    /// At a time that is unknown. It says what for.
    Waits(&'static str),
    Closed,
    Never(String),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    In(Seconds),
    Unknown,
    Closed,
    Never,
}

impl Outlook {
    fn rank(&self) -> Rank {
        match self {
            Self::In(span) => Rank::In(roughly(*span)),
            Self::Waits(_) => Rank::Unknown,
            Self::Closed => Rank::Closed,
            Self::Never(_) => Rank::Never,
        }
    }
}

impl From<Outlook> for NextStart {
    fn from(outlook: Outlook) -> Self {
        let later =
            |summary| Self { verdict: Verdict::Later, starts_in_s: None, summary, reason: None };
        match outlook {
            Outlook::In(span) if span.is_zero() => Self {
                verdict: Verdict::Now,
                starts_in_s: Some(span),
                ..later("starts now".into())
            },
            Outlook::In(span) => {
                Self { starts_in_s: Some(span), ..later(format!("in about {}", roughly(span))) }
            }
            Outlook::Waits(what) => later(format!("waits for {what}")),
            Outlook::Closed => later("waits for the pool to open".into()),
            Outlook::Never(why) => {
                Self { verdict: Verdict::Never, reason: Some(why), ..later("never".into()) }
            }
        }
    }
}

/// Runs that are alike in all this meet the same kind of obstacle.
type Likeness<'a> = (
    (TeamId, Option<UserId>, Priority, Option<&'a NodeName>),
    Vec<(GroupIndex, &'a Shape, u32, &'a [Affinity])>,
);

struct Future<'a> {
    scheduler: &'a Scheduler,
    forecast: Forecast<GroupKey>,
    explained: BTreeMap<Likeness<'a>, Outlook>,
    now: Timestamp,
}

impl<'a> Future<'a> {
    fn of(scheduler: &'a Scheduler, now: Timestamp, steps: u32) -> Self {
        let forecast = scheduler.forecast_queue(now, steps);
        Self { scheduler, forecast, explained: BTreeMap::new(), now }
    }

    /// `today` is the run before any change, and `ready` its groups that were in the queue then.
    fn outlook(&mut self, today: &Run, ready: &BTreeSet<GroupKey>) -> Option<Outlook> {
        let run = self.scheduler.run(today.request().key)?;
        let is_placed = run.attempts().any(|attempt| today.attempt(attempt.id).is_none());
        let starts = ready.iter().filter_map(|key| self.forecast.starts.get(key));
        let start = starts.map(|start| start.at.since(self.now)).min();
        let start = is_placed.then_some(Seconds::ZERO).or(start).map(Outlook::In);
        let mut groups = waiting_tasks(run).filter_map(|task| run.group_of(task));
        if start.is_some() && groups.all(|group| self.forecast.starts.contains_key(&group.key())) {
            return start;
        }
        match (self.explain(run), start) {
            (never @ Some(Outlook::Never(_)), _) => never,
            (_, Some(start)) => Some(start),
            (held, None) => held,
        }
    }

    fn explain(&mut self, run: &'a Run) -> Option<Outlook> {
        let request = run.request();
        let tasks = waiting_tasks(run).map(|task| &request.tasks[task.position()]);
        let likeness = (
            (request.team, request.user, request.priority, run.state().node.as_ref()),
            tasks.map(|it| (it.group, &it.shape, it.min_available, &it.topology[..])).collect(),
        );
        if let Some(known) = self.explained.get(&likeness) {
            return Some(known.clone());
        }
        if self.explained.len() == MOST_EXPLAINED {
            return None;
        }
        let hindrances = self.scheduler.explain(request.key);
        let worst = hindrances.iter().min_by_key(|it| it.obstacle.verdict() != Verdict::Never);
        let outlook = worst.map_or(Outlook::Waits("room"), |it| {
            let task = it.tasks.first().unwrap_or(&request.groups[it.group.position()].lead);
            held_by(&it.obstacle, &request.tasks[task.position()].shape)
        });
        self.explained.insert(likeness, outlook.clone());
        Some(outlook)
    }
}

fn waiting_tasks(run: &Run) -> impl Iterator<Item = TaskIndex> {
    let open = run.groups().iter().filter(|group| group.outcome.is_none());
    let tasks = open.flat_map(|group| run.members(group.group)).copied();
    tasks.filter(|&task| run.waiting_replicas(task).next().is_some())
}

fn held_by(obstacle: &Obstacle, shape: &Shape) -> Outlook {
    let never = obstacle.verdict() == Verdict::Never;
    Outlook::Never(match obstacle {
        Obstacle::QuotaInUse { .. } | Obstacle::BehindTeam => return Outlook::Waits("quota"),
        Obstacle::UserCapInUse { .. } => return Outlook::Waits("its user's cap"),
        Obstacle::Inputs(_) => return Outlook::Waits("its inputs"),
        Obstacle::Barred(_) if !never => return Outlook::Closed,
        _ if !never => return Outlook::Waits("room"),
        Obstacle::Barred(bar) => rules::barred(*bar).2,
        Obstacle::OverQuota { needs, quota } => rules::over_quota(*needs, *quota).2,
        Obstacle::OverUserCap { needs, cap } => rules::over_user_cap(*needs, *cap).2,
        Obstacle::NoPlatform => {
            format!("needs a node of {}; the pool has none", platforms(shape))
        }
        Obstacle::TooLarge(Shortage::Resource { resource, needs, most, walled, .. }) => format!(
            "needs {}; the largest {} that it may use has {}",
            amount(*resource, *needs),
            if *walled { "slot" } else { "node" },
            figure(*resource, *most),
        ),
        Obstacle::TooLarge(Shortage::Replicas { needs, room, .. }) => {
            format!("needs room for {needs} at once; the nodes that it may use hold {room}")
        }
        _ => "does not fit on the nodes that it may use, even when they are idle".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_of_any_of_its_platforms_would_do() {
        let shape = Shape { platforms: vec!["a40".into(), "l4".into()], ..Shape::default() };
        let start = NextStart::from(held_by(&Obstacle::NoPlatform, &shape));
        assert_eq!(start.reason.unwrap(), "needs a node of a40 or l4; the pool has none");
    }
}
