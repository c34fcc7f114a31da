//! Which slots and GPUs of a node one replica gets.

use std::cmp::Reverse;

use slotwise_units::{Arrange, Bytes, MilliCpus, MilliGpus};

use super::links::{Bond, best_joined};
use super::packing::{Appraisal, Need, Score};
use super::site::{Opening, Site, Vacancy};
use crate::model::{GpuShare, Placement, Shape, SlotShare};

/// How many sets of each size are tried. It is all of them for up to ten slots.
const SETS_TRIED: usize = 256;

/// What one slot has for a given shape.
struct Offer<'a> {
    slot: usize,
    free: Vacancy,
    /// What is free of all its GPUs. Work that needs none keeps away from their cores.
    idle: MilliGpus,
    /// For a share, the best first.
    gpus: Vec<Opening<'a>>,
}

/// The site must have [room](Site::room) for the shape.
pub(super) fn seat(site: &Site, shape: &Shape) -> Placement {
    let appraisal = shape.gpus.is_share().then(|| Appraisal::new(site, Need::one(shape)));
    let merit = |gpu: &Opening| (appraisal.as_ref().map(|a| a.score(gpu.free, false)), gpu.free);
    let offers = offers(site, shape, merit);
    let (chosen, gpus) = best_slot(&offers, shape, merit).unwrap_or_else(|| {
        let chosen = fewest_slots(&offers, shape);
        let (gpus, _) = pick(&chosen, shape);
        (chosen, gpus)
    });

    let weights: Vec<u64> = chosen
        .iter()
        .map(|offer| gpus.iter().filter(|gpu| gpu.slot == offer.slot).count() as u64)
        .collect();
    let cpus = spread(shape.cpu.0, &weights, chosen.iter().map(|offer| offer.free.cpu.0));
    let memories = spread(shape.memory.0, &weights, chosen.iter().map(|o| o.free.memory.0));

    let slots: Vec<_> = chosen.iter().map(|offer| &site.node.slots[offer.slot]).collect();
    let pinned = if slots.iter().all(|slot| !slot.cores.is_empty()) { &slots[..] } else { &[] };
    let mut cores: Vec<_> = pinned.iter().flat_map(|slot| &slot.cores).copied().collect();
    // The kernel refuses to bind memory to a NUMA node that has none.
    let with_memory = pinned.iter().filter(|slot| !slot.memory.is_zero());
    let mut numa: Vec<_> = with_memory.filter_map(|slot| slot.numa).collect();
    cores.arrange();
    cores.dedup();
    numa.arrange();
    numa.dedup();

    let shares = slots.iter().zip(cpus).zip(memories).map(|((slot, cpu), memory)| SlotShare {
        slot: slot.name.clone(),
        cpu: MilliCpus(cpu),
        memory: Bytes(memory),
    });
    let share = shape.gpus.min(MilliGpus::ONE);
    Placement {
        node: site.node.name.clone(),
        slots: shares.collect(),
        storage: shape.storage,
        gpus: gpus.iter().map(|open| GpuShare { uuid: open.gpu.uuid.clone(), share }).collect(),
        cores,
        numa,
        holds_ports: false,
    }
}

/// Whether a replica would stay inside one slot.
pub(super) fn fits_one_slot(site: &Site, shape: &Shape) -> bool {
    site.vacancies().enumerate().any(|(slot, free)| {
        let gpus = || site.openings(shape).filter(|opening| opening.slot == slot).count() as u64;
        free.holds(shape) && gpus() >= shape.gpus.devices()
    })
}

/// How good a GPU is for a share; lower is better. Whole GPUs are all alike in it.
type Merit = (Option<Score>, MilliGpus);

fn offers<'a>(site: &Site<'a>, shape: &Shape, merit: impl Fn(&Opening) -> Merit) -> Vec<Offer<'a>> {
    let empty = |(slot, free)| Offer { slot, free, idle: MilliGpus::ZERO, gpus: Vec::new() };
    let mut offers: Vec<_> = site.vacancies().enumerate().map(empty).collect();
    site.gpus().for_each(|gpu| offers[gpu.slot].idle += gpu.free);
    for opening in site.openings(shape) {
        offers[opening.slot].gpus.push(opening);
    }
    offers.iter_mut().for_each(|offer| offer.gpus.arrange_by_key(&merit));
    offers
}

fn suffice(offers: &[&Offer], shape: &Shape) -> bool {
    offers.iter().all(|offer| offer.free.tasks > 0 && offer.free.storage >= shape.storage)
        && offers.iter().map(|offer| offer.gpus.len() as u64).sum::<u64>() >= shape.gpus.devices()
        && offers.iter().map(|offer| offer.free.cpu).sum::<MilliCpus>() >= shape.cpu
        && offers.iter().map(|offer| offer.free.memory).sum::<Bytes>() >= shape.memory
}

/// The GPUs to take of these slots.
fn pick<'a>(offers: &[&Offer<'a>], shape: &Shape) -> (Vec<Opening<'a>>, Bond) {
    let mut open: Vec<_> = offers.iter().flat_map(|offer| &offer.gpus).copied().collect();
    if let Some(&best) = open.first().filter(|_| shape.gpus.is_share()) {
        open.retain(|opening| opening.free == best.free);
    }
    let gpus: Vec<_> = open.iter().map(|opening| opening.gpu).collect();
    let (taken, bond) = best_joined(&gpus, shape.gpus.devices() as usize);
    (taken.into_iter().map(|at| open[at]).collect(), bond)
}

/// Of the slots that hold it alone, the one with the best GPUs, and then the fullest.
fn best_slot<'o, 'a>(
    offers: &'o [Offer<'a>],
    shape: &Shape,
    merit: impl Fn(&Opening) -> Merit,
) -> Option<(Vec<&'o Offer<'a>>, Vec<Opening<'a>>)> {
    let able = offers.iter().filter(|offer| suffice(&[offer], shape));
    let picks = able.map(|offer| (offer, pick(&[offer], shape)));
    let (offer, (gpus, _)) = picks.min_by_key(|(offer, (gpus, bond))| {
        (Reverse(*bond), gpus.first().map(&merit), offer.idle, offer.free.cpu)
    })?;
    Some((vec![offer], gpus))
}

fn fewest_slots<'o, 'a>(offers: &'o [Offer<'a>], shape: &Shape) -> Vec<&'o Offer<'a>> {
    let mut all: Vec<_> = offers.iter().collect();
    all.arrange_by_key(|offer| Reverse((offer.gpus.len(), offer.free.cpu, offer.free.memory)));
    let count = all.len();
    let sets = (2..count).flat_map(|size| {
        std::iter::successors(Some((0..size).collect()), move |set: &Vec<_>| next_set(set, count))
            .take(SETS_TRIED)
    });
    let mut sets = sets.map(|set| set.into_iter().map(|at| all[at]).collect::<Vec<_>>());
    sets.find(|set| suffice(set, shape)).unwrap_or(all)
}

/// The set of as many numbers below `count` that follows in dictionary order.
fn next_set(set: &[usize], count: usize) -> Option<Vec<usize>> {
    let at = (0..set.len()).rfind(|&at| set[at] + set.len() - at < count)?;
    Some(set[..at].iter().copied().chain(set[at] + 1..).take(set.len()).collect())
}

/// Shares `total` among slots by their weights as far as their limits let it, then in order.
fn spread(total: u64, weights: &[u64], limits: impl Iterator<Item = u64> + Clone) -> Vec<u64> {
    let each = total.checked_div(weights.iter().sum()).unwrap_or(0);
    let fair = weights.iter().zip(limits.clone()).map(|(weight, limit)| limit.min(each * weight));
    let mut shares: Vec<u64> = fair.collect();
    let mut left = total - shares.iter().sum::<u64>();
    for (share, limit) in shares.iter_mut().zip(limits) {
        let more = left.min(limit - *share);
        *share += more;
        left -= more;
    }
    shares
}
