//! What is free on each node that takes work, who holds the rest and until when.
//!
//! It lets the queue dismiss a shape, or find the few nodes worth a trial, without looking at every
//! node. Its figures are coarse: they may promise room that a placement then denies, never the
//! reverse.

mod free;
mod lease;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use slotwise_units::{AttemptId, NodeName};

pub(crate) use self::free::{Amounts, Free};
pub(crate) use self::lease::{Layer, Lease, NEVER, Tenure, end_of};
use crate::Scheduler;
use crate::host::Host;
use crate::model::{Hardware, Shape};
use crate::placement::Site;
use crate::shared_map::SharedMap;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Ledger {
    pages: SharedMap<NodeName, Arc<Page>>,
    shelves: BTreeMap<Arc<Kind>, [Arc<Shelves>; Layer::ALL.len()]>,
    /// How many leases could be evicted.
    borrowed: usize,
}

/// The nodes of one kind, by [`Free::shelf`].
type Shelves = BTreeMap<u64, BTreeSet<(Free, NodeName)>>;

/// One node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Page {
    pub name: NodeName,
    /// Shared by all pages of the kind, so that kinds can be compared by address.
    pub kind: Arc<Kind>,
    free: [Free; Layer::ALL.len()],
    /// In the order of their attempts.
    pub leases: Vec<Lease>,
}

/// What a shape may insist on, whatever is free.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Kind {
    hardware: Arc<Hardware>,
    private_paths: bool,
}

impl Kind {
    fn of(host: &Host) -> Self {
        Self { hardware: host.hardware.clone(), private_paths: host.record.node.private_paths }
    }

    fn suits(&self, shape: &Shape) -> bool {
        (self.private_paths || !shape.private_paths) && self.hardware.suits(shape)
    }
}

impl Page {
    pub fn free(&self, layer: Layer) -> Free {
        self.free[layer as usize]
    }

    fn site<'a>(&self, host: &'a Host, gone: impl Fn(&Lease) -> bool) -> Site<'a> {
        let mut site = Site::current(host);
        for lease in self.leases.iter().filter(|lease| gone(lease)) {
            site.remove(&lease.placement, lease.group);
        }
        site
    }

    fn borrowed(&self) -> usize {
        self.leases.iter().filter(|lease| lease.is_borrowed()).count()
    }
}

impl Ledger {
    pub fn page(&self, name: &NodeName) -> Option<&Arc<Page>> {
        self.pages.get(name)
    }

    /// By name.
    pub fn pages(&self) -> impl Iterator<Item = &Arc<Page>> {
        self.pages.values()
    }

    pub fn has_borrowers(&self) -> bool {
        self.borrowed > 0
    }

    pub fn kinds_for(&self, shape: &Shape) -> impl Iterator<Item = &Arc<Kind>> {
        self.shelves.keys().filter(|kind| kind.suits(shape))
    }

    pub fn len(&self) -> usize {
        self.pages.len()
    }

    /// For each kind that suits the shape, all of its nodes.
    pub fn nodes_by_kind(
        &self,
        shape: &Shape,
    ) -> impl Iterator<Item = impl Iterator<Item = &NodeName>> {
        let kinds = self.shelves.iter().filter(|(kind, _)| kind.suits(shape));
        kinds.map(|(_, [shelves, ..])| shelves.values().flatten().map(|(_, name)| name))
    }

    /// The nodes that may have room for a replica.
    pub fn candidates(
        &self,
        layer: Layer,
        shape: &Shape,
    ) -> impl Iterator<Item = &(Free, NodeName)> {
        let needs = Amounts::of(shape);
        let kinds = self.shelves.iter().filter(|(kind, _)| kind.suits(shape));
        kinds
            .flat_map(move |(_, layers)| layers[layer as usize].range(Free::shelf_of(needs.gpus)..))
            .flat_map(move |(_, nodes)| {
                nodes.iter().rev().take_while(move |(free, _)| free.amounts.cpu >= needs.cpu)
            })
            .filter(move |(free, _)| free.holds(needs))
    }

    /// For a node that is not in the ledger. `leases` are in the order of their attempts.
    pub fn add_node(&mut self, host: &Host, leases: Vec<Lease>) {
        let node = &host.record.node;
        let kind = self.shelves.entry(Arc::new(Kind::of(host)));
        let idle = Free::of(&Site::idle(node));
        let page =
            Page { name: node.name.clone(), kind: kind.key().clone(), free: [idle; _], leases };
        for shelves in kind.or_default() {
            shelve(shelves, idle, &page.name);
        }
        self.borrowed += page.borrowed();
        self.pages.insert(page.name.clone(), page.into());
        self.edit(host, |_| {});
    }

    pub fn remove_node(&mut self, name: &NodeName) {
        let Some(page) = self.pages.remove(name) else { return };
        self.borrowed -= page.borrowed();
        let Some(layers) = self.shelves.get_mut(&page.kind) else { return };
        for (shelves, free) in layers.iter_mut().zip(page.free) {
            unshelve(shelves, free, name);
        }
        if layers[0].is_empty() {
            self.shelves.remove(&page.kind);
        }
    }

    /// `host` has the attempt in its load already, or is rid of it.
    pub fn set_lease(&mut self, host: &Host, attempt: AttemptId, lease: Option<Lease>) {
        let Some(page) = self.pages.get(&host.record.node.name) else { return };
        match (page.leases.binary_search_by_key(&Some(attempt), |own| own.attempt), lease) {
            (Ok(at), Some(lease)) if page.leases[at].tenure == lease.tenure => {
                if let Some(page) = self.pages.get_mut(&host.record.node.name) {
                    Arc::make_mut(page).leases[at] = lease;
                }
            }
            (Ok(at), Some(lease)) => self.edit(host, |leases| leases[at] = lease),
            (Ok(at), None) => self.edit(host, |leases| drop(leases.remove(at))),
            (Err(at), Some(lease)) => self.edit(host, |leases| leases.insert(at, lease)),
            (Err(_), None) => {}
        }
    }

    fn edit(&mut self, host: &Host, edit: impl FnOnce(&mut Vec<Lease>)) {
        let Some(page) = self.pages.get_mut(&host.record.node.name) else { return };
        let Some(layers) = self.shelves.get_mut(&page.kind) else { return };
        let page = Arc::make_mut(page);
        self.borrowed -= page.borrowed();
        edit(&mut page.leases);
        self.borrowed += page.borrowed();

        let now = Free::of(&Site::current(host));
        for layer in [Layer::Now, Layer::Soon, Layer::Firm] {
            let gone = |lease: &Lease| layer.leaves_out(lease);
            let free =
                if page.leases.iter().any(gone) { Free::of(&page.site(host, gone)) } else { now };
            let old = std::mem::replace(&mut page.free[layer as usize], free);
            if old != free {
                unshelve(&mut layers[layer as usize], old, &page.name);
                shelve(&mut layers[layer as usize], free, &page.name);
            }
        }
    }
}

fn shelve(shelves: &mut Arc<Shelves>, free: Free, name: &NodeName) {
    Arc::make_mut(shelves).entry(free.shelf()).or_default().insert((free, name.clone()));
}

fn unshelve(shelves: &mut Arc<Shelves>, free: Free, name: &NodeName) {
    let shelves = Arc::make_mut(shelves);
    let Some(nodes) = shelves.get_mut(&free.shelf()) else { return };
    nodes.remove(&(free, name.clone()));
    if nodes.is_empty() {
        shelves.remove(&free.shelf());
    }
}

impl Scheduler {
    /// A node as it would be without some of its leases. `None` if it takes no work.
    pub(crate) fn site_without(
        &self,
        name: &NodeName,
        gone: impl Fn(&Lease) -> bool,
    ) -> Option<Site<'_>> {
        Some(self.ledger.page(name)?.site(self.hosts.get(name)?, gone))
    }
}
