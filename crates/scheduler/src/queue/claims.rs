//! The room and the quota that a group keeps while work is evicted for it.

use slotwise_units::Gather;

use super::eviction::Evictor;
use super::promises::Binding;
use super::{Bid, Decision, Round, Seats};
use crate::ledger::Layer;

impl Round {
    /// Nothing is evicted for a group that will fit once what is stopping has stopped.
    pub(super) fn evict(&mut self, bid: &Bid) -> Option<Decision> {
        let from = self.now + bid.scheduler.policy().preemption_grace;
        let binding = self.promises.binding(self.end(bid, from), false);
        if !self.promises.may_fit(bid, (Layer::Firm, binding)) {
            return None;
        }
        let bid = &bid.clone().without_extras();
        if self.promises.fits(bid, (Layer::Soon, binding)) {
            return None;
        }
        let found = Evictor { bid, promises: &self.promises, binding, now: self.now }.smallest()?;
        if found.victims.is_empty() {
            return None;
        }
        self.promises.forget_room();
        self.claim(bid, &found.gang.seats);
        Some(Decision::Claim(found.gang.seats, found.victims))
    }

    /// Gives the claim up if its nodes no longer promise the room.
    pub(super) fn keep_claim(&mut self, bid: Bid) -> Option<Decision> {
        let bid = &bid.without_extras();
        let view = (Layer::Soon, Binding::default());
        let names = bid.claim().iter().map(|(_, place)| &place.node).distinct();
        let sites =
            names.into_iter().filter_map(|name| self.promises.site_in(bid.scheduler, name, view));
        if bid.place(&sites.collect::<Vec<_>>()).is_err() {
            return Some(Decision::Claim(Vec::new(), Vec::new()));
        }
        self.claim(bid, bid.claim());
        None
    }

    pub(super) fn claim(&mut self, bid: &Bid, seats: &Seats) {
        self.promises.claim(bid, seats, self.now + bid.scheduler.policy().preemption_grace);
        *self.claimed.entry(bid.run.request().team).or_default() += bid.demand.gpus();
        if let Some(user) = bid.run.request().capped_user() {
            *self.claimed_by_user.entry(user).or_default() += bid.demand.gpus();
        }
    }

    /// So that the claimant itself can use the room and the quota.
    pub(super) fn lift_claim(&mut self, bid: &Bid) {
        self.promises.lift_claim(bid);
        let request = bid.run.request();
        let of_user = request.capped_user().and_then(|user| self.claimed_by_user.get_mut(&user));
        for claimed in self.claimed.get_mut(&request.team).into_iter().chain(of_user) {
            *claimed = claimed.saturating_sub(bid.demand.gpus());
        }
    }
}
