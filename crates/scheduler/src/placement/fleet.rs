//! The nodes that take work, indexed by what they have free, so that the best is found among a few.
//!
//! Nodes are shelved by their hardware, by each berth that they have and by their bottleneck. Those
//! three give the best score that any node of a shelf can have, and shelves are searched in that
//! order until none can beat the best so far. The answer is the one that scoring all would give.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::Arc;

use slotwise_units::{MilliGpus, NodeName};

use super::Site;
use super::outlook::Outlook;
use super::packing::{Berth, Figures, Need, Score, Tariff, Toll};
use crate::host::Host;
use crate::model::{Hardware, Mix};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Fleet {
    kinds: BTreeMap<Arc<Hardware>, Kind>,
}

/// The nodes with one kind of hardware, online or not.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Kind {
    nodes: u64,
    gpus: u64,
    outlook: Arc<Outlook>,
    /// By berth and bottleneck. A copy of the scheduler shares the shelves that it leaves alone.
    shelves: BTreeMap<(Berth, usize), Arc<Shelf>>,
}

type Shelf = BTreeMap<Figures, BTreeSet<NodeName>>;

pub(super) type Choice<'a> = (Score, &'a NodeName);

impl Fleet {
    /// How many GPUs each kind of hardware has.
    pub fn capacity(&self) -> Vec<(&Arc<Hardware>, u64)> {
        self.kinds.iter().map(|(hardware, kind)| (hardware, kind.gpus)).collect()
    }

    /// For a node with this hardware that is about to join.
    pub fn outlook(&self, hardware: &Hardware, mix: &Mix) -> Arc<Outlook> {
        let known = self.kinds.get(hardware).map(|kind| kind.outlook.clone());
        known.unwrap_or_else(|| Outlook::new(mix, hardware).into())
    }

    pub fn join(&mut self, host: &Host) {
        let kind = self.kinds.entry(host.hardware.clone()).or_insert_with(|| Kind {
            nodes: 0,
            gpus: 0,
            outlook: host.outlook.clone(),
            shelves: BTreeMap::new(),
        });
        kind.nodes += 1;
        kind.gpus += host.load.gpus.len() as u64;
        kind.shelve(host);
    }

    pub fn leave(&mut self, host: &Host) {
        let Some(kind) = self.kinds.get_mut(&host.hardware) else { return };
        kind.unshelve(host);
        kind.nodes -= 1;
        kind.gpus -= host.load.gpus.len() as u64;
        if kind.nodes == 0 {
            self.kinds.remove(&host.hardware);
        }
    }

    /// Keeps up with an edit of the host's load.
    pub fn update(&mut self, host: &mut Host, edit: impl FnOnce(&mut Host)) {
        let Some(kind) = self.kinds.get_mut(&host.hardware) else { return edit(host) };
        kind.unshelve(host);
        edit(host);
        kind.shelve(host);
    }

    /// Appraises every host again.
    pub fn relearn<'a>(&mut self, mix: &Mix, hosts: impl Iterator<Item = &'a mut Host>) {
        self.kinds.clear();
        for host in hosts {
            host.outlook = self.outlook(&host.hardware, mix);
            self.join(host);
        }
    }

    /// The node with the best score, and then the first name, unless `best` is better still.
    /// `judge` gives a node's score, or `None` to pass it over.
    pub(super) fn best<'a>(
        &'a self,
        need: Need,
        mut best: Option<Choice<'a>>,
        mut judge: impl FnMut(&NodeName) -> Option<Score>,
    ) -> Option<Choice<'a>> {
        let kinds = self.kinds.iter().filter(|(hardware, _)| hardware.suits(need.shape));
        let leads: Vec<Lead> = kinds.flat_map(|(_, kind)| kind.leads(need)).collect();
        let bounds = leads.iter().enumerate().map(|(at, lead)| Reverse((lead.bound, at)));
        let mut order: BinaryHeap<_> = bounds.collect();
        while let Some(Reverse((bound, at))) = order.pop() {
            if best.is_some_and(|(score, _)| score < with_figures(bound, Figures::default())) {
                break;
            }
            leads[at].search(need, &mut best, &mut judge);
        }
        best
    }
}

impl Kind {
    fn shelve(&mut self, host: &Host) {
        for (label, figures) in entries(host) {
            let shelf = Arc::make_mut(self.shelves.entry(label).or_default());
            shelf.entry(figures).or_default().insert(host.record.node.name.clone());
        }
    }

    fn unshelve(&mut self, host: &Host) {
        for (label, figures) in entries(host) {
            let Some(shelf) = self.shelves.get_mut(&label).map(Arc::make_mut) else { continue };
            let Some(names) = shelf.get_mut(&figures) else { continue };
            names.remove(&host.record.node.name);
            if names.is_empty() {
                shelf.remove(&figures);
            }
            if shelf.is_empty() {
                self.shelves.remove(&label);
            }
        }
    }

    /// The shelves whose berths have room for the need's GPUs.
    fn leads(&self, need: Need) -> impl Iterator<Item = Lead<'_>> {
        let tariff = Tariff::new(&self.outlook, need);
        let least = if need.gpus.is_share() { need.gpus } else { MilliGpus::ONE };
        let shelves = self.shelves.range((Berth::shared(least), 0)..);
        shelves.filter_map(move |((berth, bottleneck), shelf)| {
            let is_whole = !berth.is_shared();
            if is_whole && berth.whole < need.gpus.devices() {
                return None;
            }
            let toll = tariff.at(berth);
            let spans_slots = is_whole && berth.whole_in_a_slot < need.shape.gpus.devices();
            let bound = (spans_slots, toll.least_loss(*bottleneck), berth.whole);
            Some(Lead { bound, toll, shelf })
        })
    }
}

/// Where a host is shelved. One that takes no work is nowhere.
fn entries(host: &Host) -> impl Iterator<Item = ((Berth, usize), Figures)> {
    let site = Site::current(host);
    let figures = Figures::of(&site);
    let shared = host.load.gpus.iter().map(|&used| MilliGpus::ONE.saturating_sub(used));
    let berths = shared.filter(|&free| free.is_share()).map(Berth::shared);
    let berths = berths.chain([Berth::whole(&site)]).filter(|_| host.takes_work());
    berths.map(move |berth| ((berth, figures.bottleneck()), figures))
}

/// The first fields of a score.
type Bound = (bool, i64, u64);

fn with_figures((spans_slots, loss, whole_gpus): Bound, figures: Figures) -> Score {
    Score { spans_slots, loss, whole_gpus, figures }
}

/// A shelf that may have the best node.
struct Lead<'a> {
    bound: Bound,
    toll: Toll,
    shelf: &'a Shelf,
}

impl<'a> Lead<'a> {
    fn search(
        &self,
        need: Need,
        best: &mut Option<Choice<'a>>,
        judge: &mut impl FnMut(&NodeName) -> Option<Score>,
    ) {
        let (spans_slots, _, whole_gpus) = self.bound;
        for (&figures, names) in self.shelf.range(Figures::lowest(need.cpu)..) {
            if best.is_some_and(|(score, _)| score < with_figures(self.bound, figures)) {
                return;
            }
            if figures.memory < need.memory {
                continue;
            }
            let spans_slots = spans_slots
                || figures.slot_cpu < need.shape.cpu
                || figures.slot_memory < need.shape.memory;
            // A node's own score can only be worse than this, or else it is on a better shelf too.
            let hope = Score { spans_slots, loss: self.toll.loss(&figures), whole_gpus, figures };
            for name in names {
                if best.is_some_and(|best| best <= (hope, name)) {
                    break;
                }
                *best = judge(name).map(|score| (score, name)).into_iter().chain(*best).min();
            }
        }
    }
}
