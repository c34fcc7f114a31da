//! The room that a round keeps for groups that cannot start yet, and the nodes as later work may
//! therefore use them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use slotwise_units::{Gather, NodeName, Seconds, Timestamp};

use super::Seats;
use super::bid::Bid;
use crate::Scheduler;
use crate::host::Load;
use crate::ledger::{Amounts, Free, Layer, Lease, NEVER, Tenure, end_of};
use crate::placement::{Class, Gang, Site};

/// More would leave more idle, for groups whose turn is far off anyway.
const MAX_RESERVATIONS: usize = 4;
/// With fewer nodes to choose from, it is quickest to look at them all.
const FEW_NODES: usize = 16;

/// A bit for each reservation that some work must keep clear of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Binding(u32);

struct Reservation {
    /// [`NEVER`] where it waits for work with no time limit.
    from: Timestamp,
    /// Whether it binds `LOW` work. That can otherwise use the room until it is evicted.
    binds_borrowers: bool,
}

/// What is promised of one node.
#[derive(Default)]
struct Promised {
    /// The places for which work is being evicted.
    claims: Vec<Lease>,
    /// The places of reservations.
    reserved: Vec<Lease>,
    /// For each reservation that is here, the node as it will be once that has started.
    loads: Vec<(usize, Load)>,
    known: RefCell<Vec<((Layer, Binding), Free)>>,
}

#[derive(Default)]
pub(super) struct Promises {
    reservations: Vec<Reservation>,
    nodes: BTreeMap<NodeName, Promised>,
}

impl Promises {
    pub fn can_reserve(&self) -> bool {
        self.reservations.len() < MAX_RESERVATIONS
    }

    /// The reservations that work ending at `end` could delay.
    pub fn binding(&self, end: Timestamp, borrows: bool) -> Binding {
        let binds =
            |r: &Reservation| (end > r.from || r.from == NEVER) && (r.binds_borrowers || !borrows);
        Binding(self.reservations.iter().enumerate().map(|(at, r)| u32::from(binds(r)) << at).sum())
    }

    /// The latest end with which work would be free of one of these reservations.
    pub fn escape(&self, binding: Binding) -> Option<Timestamp> {
        let bound = self.reservations.iter().enumerate().filter(|(at, _)| binding.has(*at));
        bound.map(|(_, reservation)| reservation.from).filter(|&from| from != NEVER).max()
    }

    pub fn leases_on(&self, name: &NodeName) -> impl Iterator<Item = &Lease> {
        self.nodes.get(name).into_iter().flat_map(|node| node.claims.iter().chain(&node.reserved))
    }

    /// A node without the leases that are `gone`, and with what is promised of it taken.
    pub fn site<'a>(
        &self,
        scheduler: &'a Scheduler,
        name: &NodeName,
        binding: Binding,
        gone: impl Fn(&Lease) -> bool,
    ) -> Option<Site<'a>> {
        let mut site = scheduler.site_without(name, &gone)?;
        let Some(promised) = self.nodes.get(name) else { return Some(site) };
        if !promised.claims.is_empty() {
            let stopped = |lease: &Lease| gone(lease) || lease.tenure == Tenure::Stopping;
            let mut then = scheduler.site_without(name, stopped)?;
            promised.claims.iter().for_each(|claim| then.add(&claim.placement, claim.group));
            site.load.to_mut().cover(&then.load);
        }
        for (_, load) in promised.loads.iter().filter(|(at, _)| binding.has(*at)) {
            site.load.to_mut().cover(load);
        }
        Some(site)
    }

    pub fn site_in<'a>(
        &self,
        scheduler: &'a Scheduler,
        name: &NodeName,
        (layer, binding): (Layer, Binding),
    ) -> Option<Site<'a>> {
        self.site(scheduler, name, binding, |lease| layer.leaves_out(lease))
    }

    /// The nodes that may have room for a replica of the class, each with at most how much.
    fn candidates<'a>(
        &self,
        bid: &Bid<'a>,
        class: &Class<'a>,
        view: (Layer, Binding),
    ) -> impl Iterator<Item = (&'a NodeName, u64)> {
        let (scheduler, needs, tied) =
            (bid.scheduler, Amounts::of(class.shape), bid.demand.layout.node);
        let own = tied.and_then(|name| Some((scheduler.ledger.page(name)?.free(view.0), name)));
        let any = tied.is_none().then(|| scheduler.ledger.candidates(view.0, class.shape));
        let all =
            own.into_iter().chain(any.into_iter().flatten().map(|(free, name)| (*free, name)));
        all.filter_map(move |(free, name)| {
            let room = self.free(scheduler, name, view).unwrap_or(free).room(needs);
            (room > 0).then_some((name, room))
        })
    }

    /// `None` for a node of which nothing is promised.
    fn free(&self, scheduler: &Scheduler, name: &NodeName, view: (Layer, Binding)) -> Option<Free> {
        let mut known = self.nodes.get(name)?.known.borrow_mut();
        if let Some((_, free)) = known.iter().find(|(own, _)| *own == view) {
            return Some(*free);
        }
        let free = Free::of(&self.site_in(scheduler, name, view)?);
        known.push((view, free));
        Some(free)
    }

    /// A quick test. What fails it does not fit.
    pub fn may_fit(&self, bid: &Bid, view: (Layer, Binding)) -> bool {
        let spans = bid.demand.layout.may_span();
        bid.demand.classes.iter().filter(|class| class.least > 0).all(|class| {
            let mut total = 0;
            self.candidates(bid, class, view).any(|(_, room)| {
                total = room + if spans { total } else { 0 };
                total >= class.least.into()
            })
        })
    }

    /// The nodes that may have room for some replica, by name.
    pub fn useful<'a>(&self, bid: &Bid<'a>, view: (Layer, Binding)) -> BTreeSet<&'a NodeName> {
        let classes = bid.demand.classes.iter();
        classes.flat_map(|class| self.candidates(bid, class, view)).map(|(name, _)| name).gather()
    }

    /// Whether it fits, tried on twice as many nodes each time.
    pub fn fits(&self, bid: &Bid, view: (Layer, Binding)) -> bool {
        if !self.may_fit(bid, view) {
            return false;
        }
        let classes = bid.demand.classes.iter();
        let mut streams: Vec<_> = classes.map(|class| self.candidates(bid, class, view)).collect();
        let mut names = BTreeSet::new();
        loop {
            let batch = names.len().max(1);
            let more = streams.iter_mut().flat_map(|stream| stream.take(batch));
            let more: Vec<_> = more.map(|(name, _)| name).collect();
            if more.is_empty() {
                return false;
            }
            names.extend(more);
            let sites = names.iter().filter_map(|name| self.site_in(bid.scheduler, name, view));
            if bid.place(&sites.collect::<Vec<_>>()).is_ok() {
                return true;
            }
        }
    }

    /// The best places that it can have at once.
    pub fn place_now(&self, bid: &Bid, binding: Binding) -> Option<Gang> {
        let view = (Layer::Now, binding);
        if !self.may_fit(bid, view) {
            return None;
        }
        let site = |name| self.site_in(bid.scheduler, name, view);
        let rooms = bid.demand.classes.iter().flat_map(|class| self.candidates(bid, class, view));
        if bid.has_rules || rooms.take(FEW_NODES).count() < FEW_NODES {
            let sites: Vec<_> = self.useful(bid, view).into_iter().filter_map(site).collect();
            return bid.place(&sites).ok();
        }
        // Most promised nodes are full, and a promise cannot make those any less likely to be chosen.
        let needs: Vec<_> =
            bid.demand.classes.iter().map(|class| Amounts::of(class.shape)).collect();
        let has_room = |name: &&NodeName| {
            let free = bid.scheduler.ledger.page(name).map(|page| page.free(Layer::Now));
            free.is_some_and(|free| needs.iter().any(|needs| free.room(*needs) > 0))
        };
        let altered: Vec<_> = self.nodes.keys().filter(has_room).filter_map(site).collect();
        bid.scheduler.place(&bid.demand, &altered).ok()
    }

    /// Takes note of places that are granted, and held until `end`.
    pub fn grant(&mut self, bid: &Bid, seats: &Seats, end: Timestamp) {
        let binding = self.binding(end, bid.run.borrows());
        for (_, placement) in seats {
            let Some(promised) = self.nodes.get_mut(&placement.node) else { continue };
            let Some(record) = bid.scheduler.node(&placement.node) else { continue };
            promised.known.get_mut().clear();
            for (_, load) in promised.loads.iter_mut().filter(|(at, _)| binding.has(*at)) {
                load.add(&record.node, placement, bid.demand.key);
            }
        }
    }

    /// Keeps places that will be free once what is being stopped has stopped, by `from`.
    pub fn claim(&mut self, bid: &Bid, seats: &Seats, from: Timestamp) {
        self.grant(bid, seats, end_of(from, limit(bid)));
        for lease in leases(bid, seats, from) {
            self.nodes.entry(lease.placement.node.clone()).or_default().claims.push(lease);
        }
    }

    pub fn lift_claim(&mut self, bid: &Bid) {
        for (_, placement) in bid.claim() {
            if let Some(promised) = self.nodes.get_mut(&placement.node) {
                promised.claims.retain(|claim| claim.group != bid.demand.key);
                promised.known.get_mut().clear();
            }
        }
    }

    /// For when work is evicted, which can make room on any of its nodes.
    pub fn forget_room(&mut self) {
        self.nodes.values_mut().for_each(|promised| promised.known.get_mut().clear());
    }

    /// `sites` are the gang's nodes as they will be at `from`, before it starts.
    pub fn reserve(
        &mut self,
        bid: &Bid,
        gang: &Gang,
        from: Timestamp,
        now: Timestamp,
        sites: Vec<Site>,
    ) {
        let at = self.reservations.len();
        let binds_borrowers = bid.run.borrows() || from <= now;
        self.reservations.push(Reservation { from, binds_borrowers });
        for lease in leases(bid, &gang.seats, from) {
            self.nodes.entry(lease.placement.node.clone()).or_default().reserved.push(lease);
        }
        for mut site in sites {
            let Some(promised) = self.nodes.get_mut(&site.node.name) else { continue };
            for lease in promised.reserved.iter().filter(|lease| lease.group == bid.demand.key) {
                site.add(&lease.placement, lease.group);
            }
            promised.loads.push((at, site.load.into_owned()));
        }
    }
}

impl Binding {
    fn has(self, reservation: usize) -> bool {
        self.0 >> reservation & 1 == 1
    }
}

fn limit(bid: &Bid) -> Option<Seconds> {
    bid.run.group(bid.demand.key.group).0.time_limit
}

fn leases(bid: &Bid, seats: &Seats, from: Timestamp) -> impl Iterator<Item = Lease> {
    seats.iter().map(move |(task, placement)| Lease {
        attempt: None,
        group: bid.demand.key,
        placement: placement.clone(),
        amounts: Amounts::of(&bid.run.task(*task).shape),
        tenure: Tenure::Firm,
        since: Some(from),
        limit: limit(bid),
    })
}
