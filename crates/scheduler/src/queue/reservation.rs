//! Finds the places that a blocked group will get soonest, so that smaller work cannot starve it.
//!
//! Nothing is stored: each round works its reservations out again from what is running.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use slotwise_units::{Arrange, Gather, NodeName, Timestamp};

use super::bid::Bid;
use super::promises::{Binding, Promises};
use super::timeline::Timeline;
use super::{Findings, Head, Round};
use crate::Scheduler;
use crate::ledger::{Layer, Lease, NEVER};
use crate::placement::{Gang, Site};

/// A node as it will be once the first `ended` of its leases have.
struct Prospect<'a> {
    site: Site<'a>,
    ended: usize,
    /// For each class.
    rooms: Vec<u64>,
}

impl Round {
    pub(super) fn reserve(&mut self, bid: &Bid, head: Head) {
        let layer = if bid.run.borrows() { Layer::Soon } else { Layer::Firm };
        if !self.could_fit(bid, head) {
            return;
        }
        // A reservation only keeps later work out, and in a full pool there is mostly none to keep out.
        self.is_hopeless = !self.has_hope(bid.scheduler, head);
        if !self.is_hopeless {
            let timeline = self.timelines[layer as usize]
                .get_or_insert_with(|| self.spares.take(&bid.scheduler.ledger, layer, self.now));
            self.findings[head.pattern].could_fit = Some(timeline.reserve(bid, &mut self.promises));
        }
    }

    pub(super) fn could_fit(&mut self, bid: &Bid, head: Head) -> bool {
        let Findings { pattern, could_fit, .. } = &mut self.findings[head.pattern];
        *could_fit.get_or_insert_with(|| self.spares.fits(pattern, || bid.could_fit()))
    }

    pub(super) fn may_reserve(&self, head: Head) -> bool {
        let Findings { pattern, could_fit, .. } = &self.findings[head.pattern];
        self.promises.can_reserve() && pattern.gpus().is_some() && *could_fit != Some(false)
    }

    pub(super) fn has_any_behind(&self, scheduler: &Scheduler, head: Head) -> bool {
        let pattern = &self.findings[head.pattern].pattern;
        !self.heads.is_empty()
            || scheduler.queue.behind(pattern, head.lane, head.turn.key).next().is_some()
    }
}

impl Bid<'_> {
    /// Whether waiting can help: whether it would fit if the nodes that take work were idle.
    pub fn could_fit(&self) -> bool {
        Promises::default().fits(&self.clone().without_extras(), (Layer::Idle, Binding::default()))
    }
}

impl Timeline {
    /// Says whether it did: there is nothing to keep for a group that waiting cannot help.
    fn reserve(&self, bid: &Bid, promises: &mut Promises) -> bool {
        let Some((from, gang)) = self.soonest(bid, promises) else { return false };
        // Where the time is unknown, whatever of its places comes free must stay free.
        let has_ended = |lease: &&Lease| from != NEVER && lease.end(self.now()) <= from;
        let names = gang.seats.iter().map(|(_, place)| &place.node).distinct();
        let sites = names.into_iter().filter_map(|name| {
            let leases = self.leases(bid.scheduler, promises, name);
            site_with(bid.scheduler, name, leases.into_iter().filter(|lease| !has_ended(lease)))
        });
        let sites = sites.collect();
        promises.reserve(bid, &gang, from, self.now(), sites);
        true
    }

    /// Lets leases end in order, on the nodes where that can matter, until the group fits.
    fn soonest(&self, bid: &Bid, promises: &Promises) -> Option<(Timestamp, Gang)> {
        let classes = &bid.demand.classes;
        let mut moments = self.first_chances(bid);
        let mut prospects: BTreeMap<usize, Prospect> = BTreeMap::new();
        let mut totals = vec![0; classes.len()];
        let (mut seen, mut next_trial) = (0, 0);
        while let Some(Reverse((moment, distance, at))) = moments.pop() {
            let name = self.name(at);
            let leases = self.leases(bid.scheduler, promises, name);
            let before = prospects.remove(&at);
            // Leases that end at the same known time go together. The others go one by one.
            let known = moment.min(Timestamp(NEVER.0 - 1));
            let mut ended = leases.partition_point(|lease| lease.end(self.now()) <= known);
            if moment == NEVER {
                ended = leases.len().min(ended.max(before.as_ref().map_or(0, |p| p.ended)) + 1);
            }
            let site = site_with(bid.scheduler, name, leases[ended..].iter().copied())?;
            let rooms: Vec<_> = classes.iter().map(|class| site.room(class.shape)).collect();
            for (class, total) in totals.iter_mut().enumerate() {
                *total += rooms[class];
                *total -= before.as_ref().map_or(0, |before| before.rooms[class]);
            }
            prospects.insert(at, Prospect { site, ended, rooms });
            moments.extend(leases.get(ended).map(|l| Reverse((l.end(self.now()), distance, at))));

            seen += 1;
            let enough = classes.iter().zip(&totals).all(|(c, &total)| total >= c.least.into());
            if enough && (seen >= next_trial || moments.is_empty()) {
                let useful = prospects.values().filter(|p| p.rooms.iter().any(|&room| room > 0));
                let sites: Vec<_> = useful.map(|prospect| prospect.site.scratch()).collect();
                if let Ok(gang) = bid.place(&sites) {
                    return Some((moment, gang));
                }
                // A group that is tied to a domain can fail many times, each dearer than the last.
                next_trial = seen + sites.len() / 8;
            }
        }
        None
    }

    /// What is held or promised of a node, soonest to end first.
    fn leases<'a>(
        &self,
        scheduler: &'a Scheduler,
        promises: &'a Promises,
        name: &NodeName,
    ) -> Vec<&'a Lease> {
        let held = scheduler.ledger.page(name).into_iter().flat_map(|page| &page.leases);
        let mut leases: Vec<_> = held.filter(|lease| !self.layer().leaves_out(lease)).collect();
        leases.extend(promises.leases_on(name));
        leases.arrange_by_key(|lease| lease.end(self.now()));
        leases
    }
}

fn site_with<'a, 'l>(
    scheduler: &'a Scheduler,
    name: &NodeName,
    leases: impl Iterator<Item = &'l Lease>,
) -> Option<Site<'a>> {
    let mut site = Site::idle(&scheduler.node(name)?.node);
    leases.for_each(|lease| site.add(&lease.placement, lease.group));
    Some(site)
}
