//! Which of the nodes that have room is best: the one that loses least of its worth.
//!
//! A node is worth the GPUs that later work can be expected to use: what its free GPUs are worth,
//! as far as its free CPU and memory can serve them.

use slotwise_units::{Bytes, MilliCpus, MilliGpus};

use super::outlook::Outlook;
use super::seat::fits_one_slot;
use super::site::Opening;
use super::{Class, Site, totals};
use crate::model::Shape;
use crate::obstacle::Resource;

/// For putting a share on a GPU that was whole, and could have gone to any task.
const SHARING_PRICE: i64 = 20;

/// Lower is better, and fields count in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score {
    pub spans_slots: bool,
    pub loss: i64,
    /// The rest is best fit. It fills nodes that are in use first, which keeps others whole.
    pub whole_gpus: u64,
    pub figures: Figures,
}

/// What a node has free.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Figures {
    pub cpu: MilliCpus,
    pub memory: Bytes,
    /// By its GPUs, its CPU and its memory. The node is worth the least of them.
    worth: [i64; 3],
    /// The most in any one slot.
    pub slot_cpu: MilliCpus,
    pub slot_memory: Bytes,
}

/// GPUs of one node that a task could be put on: a shared one, or all that are whole.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Berth {
    /// Of each of them.
    pub free: MilliGpus,
    /// How many are whole, and the most of those in one slot.
    pub whole: u64,
    pub whole_in_a_slot: u64,
    /// None of the node's GPUs is in use.
    is_untouched: bool,
}

/// What is to go on one node.
#[derive(Clone, Copy)]
pub(super) struct Need<'a> {
    /// Of one replica, the largest.
    pub shape: &'a Shape,
    pub gpus: MilliGpus,
    pub cpu: MilliCpus,
    pub memory: Bytes,
}

/// What a need takes at a berth, whichever node has it.
#[derive(Clone, Copy)]
pub(super) struct Toll {
    /// Off each of [`Figures::worth`].
    taken: [i64; 3],
    price: i64,
}

/// Prices one need on nodes of one kind.
#[derive(Clone, Copy)]
pub(super) struct Tariff<'a> {
    outlook: &'a Outlook,
    gpus: MilliGpus,
    base: Toll,
}

impl<'a> Need<'a> {
    pub fn one(shape: &'a Shape) -> Self {
        Self { shape, gpus: shape.gpus, cpu: shape.cpu, memory: shape.memory }
    }

    /// The replicas that must be placed. Shares do not add up to GPUs, so one stands for them.
    pub fn all(classes: &[Class<'a>]) -> Self {
        let mut need = Self::one(classes[0].shape);
        if classes.iter().all(|class| !class.shape.gpus.is_share()) {
            for (resource, total) in totals(classes, |class| class.least.into()) {
                match resource {
                    Resource::Gpus => need.gpus.0 = total,
                    Resource::Cpu => need.cpu.0 = total,
                    Resource::Memory => need.memory.0 = total,
                    Resource::Storage => {}
                }
            }
        }
        need
    }
}

impl Figures {
    pub fn of(site: &Site) -> Self {
        let (cpu, memory) = (site.free(Resource::Cpu), site.free(Resource::Memory));
        let gpus = site.gpus().map(|gpu| site.outlook.of_gpu(gpu.free)).sum();
        let served = site.outlook.served(cpu, memory).map(|s| s.unwrap_or(Outlook::UNBOUNDED));
        Self {
            cpu: MilliCpus(cpu),
            memory: Bytes(memory),
            worth: [gpus, served[0], served[1]],
            slot_cpu: site.vacancies().map(|slot| slot.cpu).max().unwrap_or_default(),
            slot_memory: site.vacancies().map(|slot| slot.memory).max().unwrap_or_default(),
        }
    }

    /// Comes before all that have at least this much.
    pub fn lowest(cpu: MilliCpus) -> Self {
        Self { cpu, ..Self::default() }
    }

    /// Which of its resources limits its worth.
    pub fn bottleneck(&self) -> usize {
        (0..self.worth.len()).min_by_key(|&at| self.worth[at]).unwrap_or(0)
    }
}

impl Berth {
    pub fn shared(free: MilliGpus) -> Self {
        Self { free, ..Self::default() }
    }

    /// Every node has this one, even if it has no whole GPU.
    pub fn whole(site: &Site) -> Self {
        let mut berth = Self::shared(MilliGpus::ONE);
        let (mut slot, mut in_slot) = (0, 0);
        for gpu in site.gpus().filter(|gpu| gpu.free == MilliGpus::ONE) {
            (slot, in_slot) = (gpu.slot, if gpu.slot == slot { in_slot + 1 } else { 1 });
            berth.whole += 1;
            berth.whole_in_a_slot = berth.whole_in_a_slot.max(in_slot);
        }
        Self {
            is_untouched: berth.whole > 0 && berth.whole == site.load.gpus.len() as u64,
            ..berth
        }
    }

    pub fn is_shared(&self) -> bool {
        self.free < MilliGpus::ONE
    }
}

impl<'a> Tariff<'a> {
    pub fn new(outlook: &'a Outlook, need: Need) -> Self {
        let [cpu, memory] = outlook.served(need.cpu.0, need.memory.0).map(|s| s.unwrap_or(0));
        let gpus = need.gpus.0.min(u32::MAX.into()) as i64;
        let base = Toll { taken: [gpus, cpu, memory], price: outlook.price_of_hardware(need.gpus) };
        Self { outlook, gpus: need.gpus, base }
    }

    pub fn at(&self, berth: &Berth) -> Toll {
        let Self { outlook, gpus, base: mut toll } = *self;
        if gpus.is_share() {
            let left = berth.free.saturating_sub(gpus);
            toll.taken[0] = outlook.of_gpu(berth.free) - outlook.of_gpu(left);
            toll.price += if berth.is_shared() { 0 } else { SHARING_PRICE };
        }
        if berth.is_untouched {
            toll.price += outlook.price_of_opening(berth.whole);
        }
        toll
    }
}

impl Toll {
    pub fn loss(&self, figures: &Figures) -> i64 {
        let ([a, b, c], [x, y, z]) = (figures.worth, self.taken);
        a.min(b).min(c) - (a - x).min(b - y).min(c - z) + self.price
    }

    /// No node with this [bottleneck](Figures::bottleneck) loses less.
    pub fn least_loss(&self, bottleneck: usize) -> i64 {
        self.taken[bottleneck] + self.price
    }
}

/// Scores the GPUs of one node for one need.
pub(super) struct Appraisal<'a> {
    tariff: Tariff<'a>,
    figures: Figures,
    whole: Berth,
}

impl<'a> Appraisal<'a> {
    pub fn new(site: &Site<'a>, need: Need) -> Self {
        let tariff = Tariff::new(site.outlook, need);
        Self { tariff, figures: Figures::of(site), whole: Berth::whole(site) }
    }

    pub fn score(&self, free: MilliGpus, spans_slots: bool) -> Score {
        let berth = if free < MilliGpus::ONE { Berth::shared(free) } else { self.whole };
        let loss = self.tariff.at(&berth).loss(&self.figures);
        Score { spans_slots, loss, whole_gpus: berth.whole, figures: self.figures }
    }
}

/// The site must have room for the need.
pub(super) fn score(site: &Site, need: Need) -> Score {
    let (appraisal, shape) = (Appraisal::new(site, need), need.shape);
    let of_share = |opening: Opening| {
        let stays = site.vacancies().nth(opening.slot).is_some_and(|free| free.holds(shape));
        appraisal.score(opening.free, !stays)
    };
    let best = need.gpus.is_share().then(|| site.openings(shape).map(of_share).min()).flatten();
    best.unwrap_or_else(|| appraisal.score(MilliGpus::ONE, !fits_one_slot(site, shape)))
}
