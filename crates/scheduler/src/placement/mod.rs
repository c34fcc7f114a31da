//! Finds a group its places: all that it must have, or none.

mod demand;
mod fleet;
mod indexed;
mod links;
mod outlook;
mod packing;
mod search;
mod seat;
mod site;
mod walls;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use slotwise_units::{Arrange, NodeName, TaskIndex};

pub(crate) use demand::{Class, Demand, Layout};
pub(crate) use fleet::Fleet;
pub(crate) use outlook::Outlook;
use packing::Need;
pub(crate) use site::Site;

use crate::model::{Network, Placement};
use crate::obstacle::Resource;

/// The places of the replicas that start together. There is at least one.
#[derive(Debug, Clone)]
pub(crate) struct Gang {
    pub network: Network,
    /// The node that later members must join.
    pub node: Option<NodeName>,
    pub seats: Vec<(TaskIndex, Arc<Placement>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Misfit {
    Certain,
    /// The search for an arrangement ran out of steps.
    Undecided,
}

/// `sites` are sorted by name, which breaks ties.
pub(crate) fn place(demand: &Demand, sites: &[Site]) -> Result<Gang, Misfit> {
    let layout = &demand.layout;
    let sites = layout.within(sites);
    if !layout.may_span() {
        return on_one_node(demand, sites, false).ok_or(Misfit::Certain);
    }
    if layout.joining.is_some() {
        return across_nodes(demand, sites);
    }
    // On one node a group has a private network and the fastest links.
    if let Some(gang) = demand.complete.then(|| on_one_node(demand, sites, true)).flatten() {
        return Ok(gang);
    }
    across_nodes(demand, sites).or_else(|misfit| on_one_node(demand, sites, false).ok_or(misfit))
}

/// On the node that takes the most replicas. With `whole`, it must take all.
fn on_one_node(demand: &Demand, sites: &[Site], whole: bool) -> Option<Gang> {
    let layout = &demand.layout;
    let totals = totals(&demand.classes, |class| class.needed(whole));
    let ranked = |(at, site)| Some(Reverse((rank(demand, site, totals, whole)?, at)));
    let mut ranked: BinaryHeap<_> = sites.iter().enumerate().filter_map(ranked).collect();

    std::iter::from_fn(|| ranked.pop()).find_map(|Reverse((_, at))| {
        let site = &sites[at];
        let mut trial = Trial::new(demand, vec![site.scratch()]);
        trial.fill_least().then_some(())?;
        let network = layout.network_on(site);
        let could_leave = network == Network::Host && site.node.group_networking;
        let node = (layout.several && !could_leave).then(|| site.node.name.clone());
        let gang = trial.finish(network, node);
        let all: u64 = demand.classes.iter().map(|class| class.needed(true)).sum();
        (!whole || gang.seats.len() as u64 == all).then_some(gang)
    })
}

/// Lower is better: the most replicas, and then the best fit.
type Rank = (Reverse<u64>, packing::Score);

/// `None` for a node that plainly cannot hold what the demand needs, which comes to `totals`.
fn rank(demand: &Demand, site: &Site, totals: Totals, whole: bool) -> Option<Rank> {
    let layout = &demand.layout;
    let mut replicas = 0;
    for class in &demand.classes {
        let room = Some(site.room(class.shape)).filter(|&room| room >= class.needed(whole))?;
        replicas += room.min(class.needed(true));
    }
    let together = demand.classes.len() == 1 || suffice(std::slice::from_ref(site), totals);
    (together && layout.can_use(site, layout.network_on(site)))
        .then(|| (Reverse(replicas), packing::score(site, Need::all(&demand.classes))))
}

fn across_nodes(demand: &Demand, sites: &[Site]) -> Result<Gang, Misfit> {
    let useful = |site: &&Site| {
        demand.layout.can_span(site) && demand.classes.iter().any(|c| site.room(c.shape) > 0)
    };
    let sites: Vec<_> = sites.iter().filter(useful).map(Site::scratch).collect();
    let fits_alone = |class: &Class| room(&sites, class) >= class.least.into();
    let totals = totals(&demand.classes, |class| class.least.into());
    if !suffice(&sites, totals) || !demand.classes.iter().all(fits_alone) {
        return Err(Misfit::Certain);
    }
    let mut trial = Trial::new(demand, sites.clone());
    // For one shape, filling node after node is exact. Mixed shapes can get in each other's way.
    if !trial.fill_least() {
        trial = Trial::new(demand, sites);
        search::arrange(&mut trial)?;
    }
    Ok(trial.finish(Network::Host, None))
}

fn room(sites: &[Site], class: &Class) -> u64 {
    sites.iter().map(|site| site.room(class.shape)).sum()
}

type Totals = [(Resource, u64); 4];

/// What `count` replicas of each class need in all.
pub(crate) fn totals(classes: &[Class], count: impl Fn(&Class) -> u64) -> Totals {
    Resource::ALL.map(|resource| {
        let each = classes.iter().map(|c| resource.of(c.shape).saturating_mul(count(c)));
        (resource, each.fold(0, u64::saturating_add))
    })
}

fn suffice(sites: &[Site], totals: Totals) -> bool {
    totals.into_iter().all(|(resource, total)| {
        sites.iter().map(|site| site.free(resource)).fold(0, u64::saturating_add) >= total
    })
}

/// Places being tried out on scratch copies of the nodes.
struct Trial<'a> {
    demand: &'a Demand<'a>,
    sites: Vec<Site<'a>>,
    /// For each class.
    placed: Vec<Vec<Placement>>,
}

impl<'a> Trial<'a> {
    fn new(demand: &'a Demand<'a>, sites: Vec<Site<'a>>) -> Self {
        Self { demand, sites, placed: vec![Vec::new(); demand.classes.len()] }
    }

    fn push(&mut self, class: usize, at: usize) {
        let placement = seat::seat(&self.sites[at], self.demand.classes[class].shape);
        self.sites[at].add(&placement, self.demand.key);
        self.placed[class].push(placement);
    }

    fn pop(&mut self, class: usize, at: usize) {
        if let Some(placement) = self.placed[class].pop() {
            self.sites[at].remove(&placement, self.demand.key);
        }
    }

    /// Those that insist on a model choose first, and then the largest.
    fn fill_least(&mut self) -> bool {
        let classes = &self.demand.classes;
        let mut order: Vec<_> = (0..classes.len()).collect();
        order.arrange_by_key(|&class| classes[class].shape.gpu_models.is_empty());
        order.into_iter().all(|class| self.fill(class, classes[class].least))
    }

    /// Fills the best node, then the next best, and says whether all `count` were placed.
    fn fill(&mut self, class: usize, count: u32) -> bool {
        let shape = self.demand.classes[class].shape;
        let mut left = u64::from(count);
        let open = self.sites.iter().enumerate().filter(|(_, s)| left > 0 && s.room(shape) > 0);
        let mut ranked: BinaryHeap<_> =
            open.map(|(at, site)| Reverse((packing::score(site, Need::one(shape)), at))).collect();
        while left > 0
            && let Some(Reverse((_, at))) = ranked.pop()
        {
            let here = self.sites[at].room(shape).min(left);
            (0..here).for_each(|_| self.push(class, at));
            left -= here;
        }
        left == 0
    }

    /// Adds as many of the extra replicas as fit.
    fn finish(mut self, network: Network, node: Option<NodeName>) -> Gang {
        let demand = self.demand;
        for (at, class) in demand.classes.iter().enumerate() {
            self.fill(at, class.extra);
        }
        let holds_ports = demand.layout.holds_ports(network);
        let seats = demand.classes.iter().zip(self.placed).flat_map(|(class, placed)| {
            class.tasks().zip(placed.into_iter().map(|p| Placement { holds_ports, ..p }.into()))
        });
        Gang { network, node, seats: seats.collect() }
    }
}
