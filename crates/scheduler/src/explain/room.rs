//! How much of the pool a shape could have, leaving the queue aside.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use slotwise_slots::Gpu;
use slotwise_units::{NodeName, PlatformName, Timestamp};

use crate::Scheduler;
use crate::ledger::{Amounts, Layer, Lease, Page, end_of};
use crate::model::Shape;
use crate::placement::Site;

/// Counts of nodes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Room {
    pub nodes: u32,
    /// Those that could hold a replica if they were idle.
    pub fitting: u32,
    /// Those that have room for one now, though it may be kept for work in the queue.
    pub free: u32,
}

impl Scheduler {
    pub fn room_for(&self, shape: &Shape) -> Room {
        let mut room = Room { nodes: self.hosts.len() as u32, ..Room::default() };
        let may_have_room = self.may_have_room(shape);
        for host in self.hosts.values() {
            let site = Site::current(host);
            if site.is_of_platform(shape) {
                let has_room = may_have_room && site.room(shape) > 0;
                room.fitting += u32::from(has_room || Site::idle(site.node).room(shape) > 0);
                room.free += u32::from(has_room && host.takes_work());
            }
        }
        room
    }

    /// Takes no look at each node. Where it says no, no node has room for a replica now.
    pub fn may_have_room(&self, shape: &Shape) -> bool {
        self.ledger.candidates(Layer::Now, shape).next().is_some()
    }

    /// Where it says no, too little of what runs now is due to end by then, and a forecast would
    /// find no start for a replica either.
    pub fn may_have_room_by(&self, shape: &Shape, at: Timestamp, now: Timestamp) -> bool {
        let (needs, kinds) = (Amounts::of(shape), Vec::from_iter(self.ledger.kinds_for(shape)));
        let has_ended = |lease: &&Lease| {
            let usual = || self.run(lease.group.run)?.group(lease.group.group).0.expected;
            lease.end(now) <= at || end_of(lease.since.unwrap_or(now), usual()) <= at
        };
        let has_room = |page: &Arc<Page>| {
            let firm = page.leases.iter().filter(|lease| !Layer::Firm.leaves_out(lease));
            let free = page.free(Layer::Firm).amounts;
            firm.filter(has_ended).fold(free, |free, lease| free.plus(lease.amounts)).covers(needs)
        };
        let is_of_kind = |page: &&Arc<Page>| kinds.iter().any(|kind| Arc::ptr_eq(kind, &page.kind));
        self.ledger.pages().filter(is_of_kind).any(has_room)
    }

    /// Those of [`Self::nodes_for`], found with a look at few nodes where most would do.
    pub fn platforms_for(&self, shape: &Shape) -> BTreeSet<Option<&PlatformName>> {
        let mut found = BTreeSet::new();
        for names in self.ledger.nodes_by_kind(shape) {
            let mut nodes = names.filter_map(|name| Some(&self.node(name)?.node));
            let roomy = nodes.find(|node| Site::idle(node).room(shape) > 0);
            found.extend(roomy.map(|node| node.platform.as_ref()));
        }
        // The ledger lacks those that take no work.
        let any_left = self.ledger.len() < self.hosts.len();
        for host in self.hosts.values().take_while(|_| any_left).filter(|host| !host.takes_work()) {
            let node = &host.record.node;
            let platform = node.platform.as_ref();
            if !found.contains(&platform) && Site::idle(node).room(shape) > 0 {
                found.insert(platform);
            }
        }
        if found.is_empty() {
            found.extend(self.nodes_for(shape).iter().map(|node| node.platform.as_ref()));
        }
        found
    }

    /// Those of which no share is taken. A node that takes no work has none.
    pub fn free_gpus<'a>(&'a self, node: &NodeName) -> impl Iterator<Item = &'a Gpu> + use<'a> {
        let host = self.hosts.get(node).filter(|host| host.takes_work());
        let gpus = host.into_iter().flat_map(|host| host.record.node.gpus().zip(&host.load.gpus));
        gpus.filter(|(_, used)| used.is_zero()).map(|(gpu, _)| gpu)
    }
}
