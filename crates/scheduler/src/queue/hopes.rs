//! What a round has learnt cannot start, so that it need not try every lane and member.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use slotwise_units::{Seconds, Timestamp};

use super::order::{Limit, Purpose};
use super::sieve::Sieve;
use super::{Bid, Findings, Head, Round};
use crate::Scheduler;
use crate::ledger::{Layer, end_of};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hope {
    None,
    /// Only for work that ends by then.
    Until(Timestamp),
    Any,
}

impl Round {
    /// Ends the hopes of the patterns for which there is plainly no room.
    pub(super) fn sift(&mut self, scheduler: &Scheduler) {
        let [mut free, mut evictable] =
            [Layer::Now, Layer::Firm].map(|layer| Sieve::new(&scheduler.ledger, layer));
        let may_evict = self.repairs || scheduler.ledger.has_borrowers();
        for Findings { pattern, hopes, .. } in &mut self.findings {
            if *hopes != [Hope::None; 2] && !free.passes(pattern) {
                let by_eviction = may_evict && evictable.passes(pattern);
                *hopes = [if by_eviction { hopes[0] } else { Hope::None }, Hope::None];
            }
        }
        self.letdowns = None;
    }

    /// Whether anything may yet start, of the lane of `head` or of those after it.
    pub(super) fn has_hope(&mut self, scheduler: &Scheduler, head: Head) -> bool {
        if self.letdowns.is_some() {
            self.sift(scheduler);
        }
        let is_hopeful = |head: Head| self.is_within(self.hope(head), head.shortest);
        is_hopeful(head) || self.heads.iter().any(|&Reverse(head)| is_hopeful(head))
    }

    /// Most lanes of a long queue have no hope. They matter only if they could hold their team.
    pub(super) fn sideline(&mut self, scheduler: &Scheduler) {
        let mut heads = std::mem::take(&mut self.heads).into_vec();
        let mut idle = self.sidelined.take().unwrap_or_else(|| Vec::with_capacity(heads.len()));
        let mut near = BTreeMap::new();
        heads.retain(|&Reverse(head)| {
            let nears_quota = || self.nears_quota(scheduler, head.lane);
            let matters = self.is_within(self.hope(head), head.shortest)
                || *near.entry(head.lane.account()).or_insert_with(nears_quota);
            idle.extend((!matters).then_some(head));
            matters
        });
        (self.heads, self.sidelined, self.considered) = (heads.into(), Some(idle), 0);
    }

    /// Brings a team's lanes back if the last decision has taken it near its quota.
    pub(super) fn recall(&mut self, scheduler: &Scheduler) {
        let last = self.last.take().filter(|last| self.nears_quota(scheduler, last.lane));
        if let Some((last, idle)) = last.zip(self.sidelined.as_mut()) {
            let own = idle.extract_if(.., |head| head.lane.account() == last.lane.account());
            self.heads.extend(own.filter(|head| head.turn > last.turn).map(Reverse));
        }
    }

    /// Brings up the lane's next member that has a hope of starting, or of a reservation.
    pub(super) fn advance(&mut self, scheduler: &Scheduler, head: Head) {
        let hope = if self.may_reserve(head) { Hope::Any } else { self.hope(head) };
        if !self.is_within(hope, head.shortest) {
            return;
        }
        let pattern = &self.findings[head.pattern].pattern;
        let mut behind = scheduler.queue.behind(pattern, head.lane, head.turn.key);
        if let Some((&key, &limit)) = behind.find(|(_, limit)| self.is_within(hope, **limit)) {
            self.heads.push(Reverse(Head { turn: self.order.turn(head.lane, key), limit, ..head }));
        }
    }

    pub(super) fn hope(&self, head: Head) -> Hope {
        match head.lane.purpose {
            Purpose::StartOrGrow => {
                self.findings[head.pattern].hopes[usize::from(head.lane.account().borrowed)]
            }
            _ => Hope::Any,
        }
    }

    pub(super) fn is_within(&self, hope: Hope, limit: Limit) -> bool {
        Hope::Until(end_of(self.now, limit.get())) <= hope
    }

    /// For a bid that has failed: like work can do better only by ending before a reservation.
    pub(super) fn hope_of_shorter(&self, bid: &Bid, evicts: bool) -> Hope {
        let escape = |delay: Seconds| {
            let binding = self.promises.binding(self.end(bid, self.now + delay), bid.run.borrows());
            Some(self.promises.escape(binding)? - delay)
        };
        let by_eviction = evicts.then(|| escape(bid.scheduler.policy().preemption_grace)).flatten();
        escape(Seconds::ZERO).max(by_eviction).map_or(Hope::None, Hope::Until)
    }
}
