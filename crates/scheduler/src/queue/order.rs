//! The waiting groups, filed so that like ones can be dismissed together, and their order.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use slotwise_units::{GroupIndex, MilliGpus, NodeName, Priority, RunKey, Seconds, TeamId, UserId};

use crate::model::{Account, Affinity, GroupKey, Shape};
use crate::placement::Demand;
use crate::{Run, Scheduler};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Queue {
    patterns: BTreeMap<Arc<Pattern>, Arc<BTreeMap<Lane, Members>>>,
    /// Users have lanes of their own only where they have a cap, since each lane costs a round time.
    by_user: bool,
}

/// The groups of one lane, each with its time limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Members {
    /// These two follow from `all`. Every round reads them of every lane, so they are kept at hand.
    pub oldest: (GroupKey, Limit),
    pub shortest: Limit,
    all: Arc<BTreeMap<GroupKey, Limit>>,
}

/// A time limit. Having none is the longest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Limit(Seconds);

impl Limit {
    const NONE: Self = Self(Seconds(u64::MAX));

    pub fn get(self) -> Option<Seconds> {
        (self != Self::NONE).then_some(self.0)
    }
}

impl Members {
    fn insert(&mut self, key: GroupKey, limit: Limit) {
        self.oldest = self.oldest.min((key, limit));
        self.shortest = self.shortest.min(limit);
        Arc::make_mut(&mut self.all).insert(key, limit);
    }

    /// Says whether any are left.
    fn remove(&mut self, key: GroupKey) -> bool {
        let removed = Arc::make_mut(&mut self.all).remove(&key);
        let Some((&key, &limit)) = self.all.first_key_value() else { return false };
        self.oldest = (key, limit);
        if removed == Some(self.shortest) && !self.all.values().any(|own| *own == self.shortest) {
            self.shortest = self.all.values().copied().fold(limit, Ord::min);
        }
        true
    }
}

/// Groups with equal patterns fit, or do not, alike.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pattern {
    Start {
        gpus: MilliGpus,
        /// How many of each shape it must have.
        classes: Vec<(Shape, u32)>,
        /// For each task that has rules: its class, its minimum and the rules.
        topology: Vec<(usize, u32, Vec<Affinity>)>,
        node: Option<NodeName>,
        layout: [bool; 4],
    },
    /// Replicas that are to join a running group are like no others.
    Join(GroupKey),
}

/// Within a lane, only age decides the order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lane {
    pub purpose: Purpose,
    pub priority: Priority,
    pub team: TeamId,
    pub user: Option<UserId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    /// A running group has lost a member that it needs, or whose address the others have.
    Repair,
    /// Work is being evicted for it.
    Claim,
    StartOrGrow,
}

/// A group's place in the queue, which holds until the usage record changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    purpose: Purpose,
    priority: Priority,
    /// Its team's decayed usage against its quota.
    share: u64,
    pub key: GroupKey,
}

impl Pattern {
    /// `None` if no replica waits.
    pub fn of(run: &Run, group: GroupIndex) -> Option<Self> {
        let (_, state, tally) = run.group(group);
        if tally.placed > 0 {
            return (tally.waiting > 0).then(|| Self::Join(state.key()));
        }
        let demand = Demand::of(run, group)?;
        let members = demand.classes.iter().enumerate().flat_map(|(at, class)| {
            class.members.iter().map(move |m| (at, m.least, run.task(m.task).topology.clone()))
        });
        let layout = demand.layout;
        Some(Self::Start {
            gpus: demand.gpus(),
            classes: demand.classes.iter().map(|c| (c.shape.clone(), c.least)).collect(),
            topology: members.filter(|(.., rules)| !rules.is_empty()).collect(),
            node: layout.node.cloned(),
            layout: [layout.several, layout.one_node, layout.host_network, layout.fixed_ports],
        })
    }

    /// What it needs in order to start. `None` for a group that is running.
    pub fn gpus(&self) -> Option<MilliGpus> {
        match self {
            Self::Start { gpus, .. } => Some(*gpus),
            Self::Join(_) => None,
        }
    }
}

impl Lane {
    /// `None` for a group that has nothing to place, or is not ready to.
    pub fn of(run: &Run, group: GroupIndex) -> Option<Self> {
        let (request, state, tally) = run.group(group);
        let purpose = match tally.placed {
            _ if state.queued_at.is_none() || state.outcome.is_some() => return None,
            _ if tally.waiting == 0 => return None,
            1.. if tally.missing > 0 => Purpose::Repair,
            // A replica must not run twice, so what was evicted or given up stops first.
            placed if tally.awaited > placed => return None,
            1.. if request.fixed_ports => Purpose::Repair,
            _ if !state.claim.is_empty() => Purpose::Claim,
            _ => Purpose::StartOrGrow,
        };
        let run = run.request();
        Some(Self { purpose, priority: run.priority, team: run.team, user: run.capped_user() })
    }

    pub fn account(self) -> Account {
        Account { team: self.team, borrowed: self.priority == Priority::Low }
    }
}

/// Where a group is filed.
#[derive(PartialEq)]
pub(crate) struct Entry {
    pattern: Pattern,
    lane: Lane,
    key: GroupKey,
    limit: Limit,
}

impl Entry {
    pub fn of(run: &Run, group: GroupIndex) -> Option<Self> {
        let (request, state, _) = run.group(group);
        let (lane, limit) = (Lane::of(run, group)?, request.time_limit.map_or(Limit::NONE, Limit));
        Some(Self { pattern: Pattern::of(run, group)?, lane, key: state.key(), limit })
    }
}

impl Queue {
    pub fn of<'a>(runs: impl Iterator<Item = &'a Run>, by_user: bool) -> Self {
        let mut queue = Self { by_user, ..Self::default() };
        for run in runs {
            run.groups().iter().for_each(|state| queue.replace(None, Entry::of(run, state.group)));
        }
        queue
    }

    pub fn replace(&mut self, old: Option<Entry>, new: Option<Entry>) {
        if old == new {
            return;
        }
        let filed = |mut entry: Entry| {
            entry.lane.user = entry.lane.user.filter(|_| self.by_user);
            entry
        };
        let (old, new) = (old.map(filed), new.map(filed));
        old.into_iter().for_each(|old| self.remove(&old));
        if let Some(Entry { pattern, lane, key, limit }) = new {
            let lanes = Arc::make_mut(self.patterns.entry(pattern.into()).or_default());
            let alone = || Members { oldest: (key, limit), shortest: limit, all: Arc::default() };
            lanes.entry(lane).or_insert_with(alone).insert(key, limit);
        }
    }

    fn remove(&mut self, Entry { pattern, lane, key, .. }: &Entry) {
        let Some(lanes) = self.patterns.get_mut(pattern).map(Arc::make_mut) else { return };
        let Some(members) = lanes.get_mut(lane) else { return };
        if !members.remove(*key) {
            lanes.remove(lane);
        }
        if lanes.is_empty() {
            self.patterns.remove(pattern);
        }
    }

    pub fn patterns(
        &self,
    ) -> impl ExactSizeIterator<Item = (&Arc<Pattern>, &Arc<BTreeMap<Lane, Members>>)> {
        self.patterns.iter()
    }

    /// The groups for which work is being evicted.
    pub fn claimants(&self) -> impl Iterator<Item = GroupKey> {
        let lanes = self
            .patterns
            .values()
            .flat_map(|lanes| lanes.iter().take_while(|(lane, _)| lane.purpose <= Purpose::Claim));
        lanes
            .filter(|(lane, _)| lane.purpose == Purpose::Claim)
            .flat_map(|(_, members)| members.all.keys().copied())
    }

    pub fn contains(&self, pattern: &Pattern, lane: Lane, key: GroupKey) -> bool {
        self.members(pattern, lane).is_some_and(|members| members.all.contains_key(&key))
    }

    /// The members of a lane that are younger than `key`.
    pub fn behind(
        &self,
        pattern: &Pattern,
        lane: Lane,
        key: GroupKey,
    ) -> impl Iterator<Item = (&GroupKey, &Limit)> {
        let members = self.members(pattern, lane).into_iter();
        members.flat_map(move |members| members.all.range((Excluded(key), Unbounded)))
    }

    fn members(&self, pattern: &Pattern, lane: Lane) -> Option<&Members> {
        self.patterns.get(pattern)?.get(&lane)
    }
}

/// The teams' standing at one moment.
pub(crate) struct Order(Vec<(Account, u64)>);

impl Order {
    /// A team with no quota is weighed as if it had the largest.
    pub fn of(scheduler: &Scheduler) -> Self {
        let policy = scheduler.policy();
        let largest = policy.quotas.iter().map(|quota| quota.gpus).max();
        let share = |&(account, parts): &(Account, u64)| {
            let quota = policy.quota(account.team).or(largest).unwrap_or(MilliGpus::ONE);
            (account, parts.saturating_mul(MilliGpus::ONE.0) / quota.0.max(1))
        };
        Self(scheduler.usage.averages.iter().map(share).collect())
    }

    pub fn turn(&self, lane: Lane, key: GroupKey) -> Turn {
        let found = self.0.binary_search_by_key(&lane.account(), |(account, _)| *account);
        let share = found.map_or(0, |at| self.0[at].1);
        Turn { purpose: lane.purpose, priority: lane.priority, share, key }
    }
}

impl Scheduler {
    /// The groups that are ready and wait for room or quota, in the order in which they are served.
    pub fn waiting(&self) -> Vec<GroupKey> {
        let mut turns: Vec<_> = self.turns(&Order::of(self)).collect();
        turns.sort_unstable();
        turns.into_iter().map(|turn| turn.key).collect()
    }

    /// How many groups are before the run's first in the queue. None, if it has none there.
    pub(crate) fn groups_ahead_of(&self, run: RunKey) -> u32 {
        let order = Order::of(self);
        let own = self.run(run).into_iter().flat_map(|run| {
            run.groups().iter().filter_map(|state| Some((Lane::of(run, state.group)?, state.key())))
        });
        let Some(own) = own.map(|(lane, key)| order.turn(lane, key)).min() else { return 0 };
        self.turns(&order).filter(|turn| *turn < own).count() as u32
    }

    /// In no order.
    fn turns(&self, order: &Order) -> impl Iterator<Item = Turn> {
        let lanes = self.queue.patterns().flat_map(|(_, lanes)| lanes.iter());
        lanes.flat_map(move |(&lane, members)| {
            members.all.keys().map(move |&key| order.turn(lane, key))
        })
    }
}
