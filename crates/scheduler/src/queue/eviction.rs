//! Chooses the least `LOW` work to evict, by trying the claimant's placement without it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;

use slotwise_units::{Arrange, AttemptId, Gather, MilliGpus, NodeName, Timestamp};

use super::bid::Bid;
use super::promises::{Binding, Promises};
use crate::Scheduler;
use crate::ledger::{Amounts, Layer, Lease, Page, Tenure};
use crate::model::{CompleteWhen, GroupKey};
use crate::placement::Gang;

/// How many of the most promising nodes are searched, each by itself.
const NODES_TRIED: usize = 8;
/// Among up to so many victims every set is tried. Of more, each is spared in turn if it can be.
const VICTIMS_COMBINED: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Victim {
    /// One that its group can do without.
    Replica(AttemptId),
    Group(GroupKey),
}

pub(super) struct Eviction {
    pub victims: Vec<Victim>,
    pub gang: Gang,
    cost: Cost,
}

/// Lower is better, and fields count in their order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    /// Of the groups that stop: their GPUs and their number.
    groups: (MilliGpus, u64),
    /// Likewise of single replicas.
    replicas: (MilliGpus, u64),
    /// The milliseconds for which the victims have run.
    work_lost: u64,
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, more| Self {
            groups: (sum.groups.0 + more.groups.0, sum.groups.1 + more.groups.1),
            replicas: (sum.replicas.0 + more.replicas.0, sum.replicas.1 + more.replicas.1),
            work_lost: sum.work_lost.saturating_add(more.work_lost),
        })
    }
}

pub(super) struct Evictor<'a> {
    pub bid: &'a Bid<'a>,
    pub promises: &'a Promises,
    pub binding: Binding,
    pub now: Timestamp,
}

/// The nodes among which the claimant is to be placed.
type Scene<'a> = BTreeSet<&'a NodeName>;

impl<'a> Evictor<'a> {
    /// `None` if evicting everything would not let it start.
    pub fn smallest(&self) -> Option<Eviction> {
        let view = (Layer::Firm, self.binding);
        let useful = self.promises.useful(self.bid, view);
        let pages = useful.iter().filter_map(|name| self.bid.scheduler.ledger.page(name));
        let mut ranked: Vec<_> = pages.map(|page| (self.guess(page), &page.name)).collect();
        ranked.arrange();
        let ranked: Vec<_> = ranked.into_iter().map(|(_, name)| name).collect();

        let mut counts = std::iter::successors(Some(1), |&count| {
            (count < ranked.len()).then(|| ranked.len().min(2 * count))
        });
        let first = |count: usize| ranked.iter().copied().take(count).gather::<Scene>();
        let cleared = |count| self.trial(&first(count), |lease| lease.is_borrowed());
        let (count, gang) = counts.find_map(|count| Some((count, cleared(count)?)))?;

        let mut scenes: Vec<Scene> =
            ranked.iter().take(NODES_TRIED).map(|&name| once(name).gather()).collect();
        if count > 1 {
            let counts: Vec<_> = (count / 2 + 1..count).collect();
            let least = counts.get(counts.partition_point(|&count| cleared(count).is_none()));
            let gang = least.and_then(|&count| cleared(count)).unwrap_or(gang);
            let used = gang.seats.iter().filter_map(|(_, place)| useful.get(&place.node).copied());
            scenes.push(self.widened(used.gather(), &useful));
        }
        if self.bid.demand.layout.may_span() {
            scenes.push(self.widened(first(NODES_TRIED), &useful));
        }
        scenes.iter().filter_map(|scene| self.smallest_in(scene)).min_by_key(|found| found.cost)
    }

    /// Roughly what it costs to make room for one replica on the node.
    fn guess(&self, page: &Page) -> (MilliGpus, u64, u64) {
        let needs = Amounts::of(self.bid.demand.classes[0].shape);
        let stake = |lease: &Lease| match lease.tenure {
            Tenure::Borrowed { stake } => Some((stake, lease.amounts, self.age(lease.since))),
            _ => None,
        };
        let mut stakes: Vec<_> = page.leases.iter().filter_map(stake).collect();
        stakes.arrange_by_key(|&(stake, _, age)| (stake, age));
        let mut free = page.free(Layer::Soon).amounts;
        let alone = stakes.iter().find(|(_, amounts, _)| free.plus(*amounts).covers(needs));
        let alone = alone.map(|&(stake, _, age)| (stake, 1, age));
        let mut sum = (MilliGpus::ZERO, 0, 0);
        for (stake, amounts, age) in stakes {
            if !free.covers(needs) {
                free = free.plus(amounts);
                sum = (sum.0 + stake, sum.1 + 1, age.saturating_add(sum.2));
            }
        }
        alone.map_or(sum, |alone| alone.min(sum))
    }

    /// With the other nodes of the groups that are there, which evicting those would free as well.
    fn widened(&self, mut scene: Scene<'a>, useful: &Scene<'a>) -> Scene<'a> {
        let groups = self.borrowed(&scene).map(|lease| lease.group).distinct();
        for key in groups {
            let run = &self.bid.scheduler.runs[&key.run];
            let live = run.group(key.group).2.live.iter().filter_map(|&id| run.attempt(id));
            scene.extend(live.filter_map(|attempt| useful.get(&attempt.placement.node)));
        }
        scene
    }

    fn smallest_in(&self, scene: &Scene) -> Option<Eviction> {
        let victims = self.victims(scene);
        let attempt = |chosen: &[(Cost, Victim)]| {
            let named = chosen.iter().map(|(_, victim)| *victim).distinct();
            let is_named = |victim| named.binary_search(&victim).is_ok();
            let gang = self.trial(scene, |lease| {
                is_named(Victim::Group(lease.group))
                    || lease.attempt.is_some_and(|id| is_named(Victim::Replica(id)))
            })?;
            let cost = chosen.iter().map(|(cost, _)| *cost).sum();
            Some(Eviction { victims: named, gang, cost })
        };
        let mut best = attempt(&victims)?;
        let mut chosen = victims.clone();
        for at in (0..victims.len()).rev() {
            let spared = chosen.remove(at);
            match attempt(&chosen) {
                Some(smaller) => best = smaller,
                None => chosen.insert(at, spared),
            }
        }
        if victims.len() > VICTIMS_COMBINED {
            return Some(best);
        }
        let set = |bits: u32| {
            victims.iter().enumerate().filter(move |(at, _)| bits >> at & 1 == 1).map(|(_, v)| *v)
        };
        let sets = (1..1 << victims.len()).map(|bits| (set(bits).map(|v| v.0).sum(), bits));
        let mut cheaper: Vec<(Cost, u32)> = sets.filter(|(cost, _)| *cost < best.cost).collect();
        cheaper.arrange();
        let mut sets = cheaper.into_iter().map(|(_, bits)| set(bits).collect::<Vec<_>>());
        Some(sets.find_map(|set| attempt(&set)).unwrap_or(best))
    }

    /// Cheapest first. A task's spare replicas are taken from the highest down, and never replica 0.
    fn victims(&self, scene: &Scene) -> Vec<(Cost, Victim)> {
        let mut groups: BTreeMap<GroupKey, Vec<AttemptId>> = BTreeMap::new();
        for lease in self.borrowed(scene) {
            groups.entry(lease.group).or_default().extend(lease.attempt);
        }
        let mut victims = Vec::new();
        for (key, mut here) in groups {
            let run = &self.bid.scheduler.runs[&key.run];
            let (request, state, tally) = run.group(key.group);
            let gpus = |id: &AttemptId| run.task(id.task).shape.gpus;
            let groups = (tally.live.iter().map(gpus).sum(), 1);
            let work_lost = self.age(state.started_at);
            victims.push((Cost { groups, work_lost, ..Cost::default() }, Victim::Group(key)));

            here.retain(|id| {
                id.replica > 0 && request.complete_when != CompleteWhen::LeadUnlessAnyFails
            });
            here.arrange_by_key(|id| (id.task, Reverse(id.replica)));
            for replicas in here.chunk_by(|a, b| a.task == b.task) {
                let spare = replicas.iter().take(run.surplus(replicas[0].task) as usize);
                victims.extend(spare.map(|id| {
                    let work_lost = self.age(run.attempt(*id).and_then(|a| a.started_at));
                    let replicas = (gpus(id), 1);
                    (Cost { replicas, work_lost, ..Cost::default() }, Victim::Replica(*id))
                }));
            }
        }
        victims.arrange_by_key(|&(cost, victim)| (cost, Reverse(victim)));
        victims
    }

    fn borrowed(&self, scene: &Scene) -> impl Iterator<Item = &'a Lease> {
        let scheduler: &'a Scheduler = self.bid.scheduler;
        let pages = scene.iter().filter_map(|name| scheduler.ledger.page(name));
        pages.flat_map(|page| &page.leases).filter(|lease| lease.is_borrowed())
    }

    fn trial(&self, scene: &Scene, evicted: impl Fn(&Lease) -> bool) -> Option<Gang> {
        let gone = |lease: &Lease| lease.tenure == Tenure::Stopping || evicted(lease);
        let site = |name: &&_| self.promises.site(self.bid.scheduler, name, self.binding, gone);
        self.bid.place(&scene.iter().filter_map(site).collect::<Vec<_>>()).ok()
    }

    fn age(&self, since: Option<Timestamp>) -> u64 {
        since.map_or(0, |since| self.now.0.saturating_sub(since.0))
    }
}
