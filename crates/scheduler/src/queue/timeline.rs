//! What each node will have free as its leases end.
//!
//! Later grants and promises only take from that, so for the rest of a round it tells the earliest
//! moment at which a node is worth a look.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use slotwise_units::{Arrange, NodeName, Timestamp};

use super::bid::Bid;
use crate::ledger::{Amounts, Layer, Ledger, Page};

#[derive(Debug, Clone)]
pub(super) struct Timeline {
    layer: Layer,
    now: Timestamp,
    /// By name.
    nodes: Vec<Stretch>,
    /// A time here that has passed stands for `now`, so that it holds as time goes on.
    steps: Vec<(Timestamp, Amounts)>,
}

#[derive(Debug, Clone)]
struct Stretch {
    page: Arc<Page>,
    /// The address of its kind.
    kind: usize,
    distance: Distance,
    steps: Range<usize>,
    /// Whether it has work that has yet to start, whose end moves with the clock.
    drifts: bool,
}

/// Between nodes whose work ends together, or at no known time, the closest to free goes first.
type Distance = (u64, Reverse<u64>, u64);

/// A time, and a node's distance and position.
pub(super) type Moment = (Timestamp, Distance, usize);

impl Timeline {
    /// Of no nodes, until it is mended.
    pub fn new(layer: Layer) -> Self {
        Self { layer, now: Timestamp(0), nodes: Vec::new(), steps: Vec::new() }
    }

    pub fn layer(&self) -> Layer {
        self.layer
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn name(&self, at: usize) -> &NodeName {
        &self.nodes[at].page.name
    }

    pub fn mend(&mut self, ledger: &Ledger, now: Timestamp) {
        let in_use: usize = self.nodes.iter().map(|node| node.steps.len()).sum();
        if self.steps.len() > 2 * in_use {
            self.nodes.clear();
            self.steps.clear();
        }
        let moved = std::mem::replace(&mut self.now, now) != now;
        let mut at = 0;
        for page in ledger.pages() {
            // A page that is shared with a timeline is copied before it is changed.
            let holds = |node: &Stretch| Arc::ptr_eq(page, &node.page) && !(moved && node.drifts);
            if !self.nodes.get(at).is_some_and(holds) {
                let node = self.stretch(page);
                let stale = self.nodes[at..].iter().take_while(|old| old.page.name <= page.name);
                match stale.count() {
                    0 => self.nodes.insert(at, node),
                    stale => {
                        self.nodes.drain(at + 1..at + stale);
                        self.nodes[at] = node;
                    }
                }
            }
            at += 1;
        }
        self.nodes.truncate(at);
    }

    fn stretch(&mut self, page: &Arc<Page>) -> Stretch {
        let Self { layer, now, ref mut steps, .. } = *self;
        let (free, all) = (page.free(layer).amounts, page.free(Layer::Idle).amounts);
        let first = steps.len();
        steps.push((Timestamp(0), free));
        let held = page.leases.iter().filter(|lease| !layer.leaves_out(lease));
        steps.extend(held.clone().map(|lease| {
            (lease.end(if lease.since.is_some() { Timestamp(0) } else { now }), lease.amounts)
        }));
        steps[first + 1..].arrange_by_key(|(end, _)| *end);
        for at in first + 1..steps.len() {
            steps[at].1 = steps[at].1.plus(steps[at - 1].1);
        }
        Stretch {
            page: page.clone(),
            kind: Arc::as_ptr(&page.kind).addr(),
            distance: (all.gpus - free.gpus, Reverse(free.gpus), all.cpu - free.cpu),
            steps: first..steps.len(),
            drifts: held.clone().any(|lease| lease.since.is_none()),
        }
    }

    /// For each node, the first moment at which it may have room for a replica.
    pub fn first_chances(&self, bid: &Bid) -> BinaryHeap<Reverse<Moment>> {
        let mut wanted = Vec::new();
        for class in bid.demand.classes.iter().filter(|class| class.least > 0) {
            for kind in bid.scheduler.ledger.kinds_for(class.shape) {
                wanted.push((Arc::as_ptr(kind).addr(), Amounts::of(class.shape)));
            }
        }
        // Plain loops, as this is most of a round and the browser's build does not inline adapters.
        let (tied, mut chances) = (bid.demand.layout.node, Vec::with_capacity(self.nodes.len()));
        for (at, node) in self.nodes.iter().enumerate() {
            let mut first = node.steps.end;
            for (kind, needs) in &wanted {
                if *kind == node.kind {
                    let mut step = node.steps.start;
                    while step < first && !self.steps[step].1.covers(*needs) {
                        step += 1;
                    }
                    first = step;
                }
            }
            if first < node.steps.end && tied.is_none_or(|name| node.page.name == *name) {
                chances.push(Reverse((self.steps[first].0.max(self.now), node.distance, at)));
            }
        }
        chances.into()
    }
}
