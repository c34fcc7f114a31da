//! What the pool's rules, its teams' quotas and its users' cap hold back.

use slotwise_units::{Gather, MilliGpus};

use super::Inquiry;
use super::shortage::Finding;
use crate::Run;
use crate::obstacle::{Bar, Obstacle};
use crate::placement::Demand;
use crate::queue::{Bid, Turn};

impl Inquiry<'_> {
    /// What holds however much other work ends.
    pub(super) fn forbidden(&self, bid: &Bid) -> Vec<Finding> {
        let (policy, request) = (self.scheduler.policy(), self.run.request());
        let needs = bid.demand.gpus();
        let mut findings = Vec::new();
        for (at, class) in bid.demand.classes.iter().enumerate() {
            let Some(bar) = policy.bar(request, class.shape) else { continue };
            let class = matches!(bar, Bar::TaskCap { .. } | Bar::NoBorrowing).then_some(at);
            let finding = (class, Obstacle::Barred(bar));
            findings.extend((!findings.contains(&finding)).then_some(finding));
        }
        if let Some(quota) = self.binding_quota().filter(|&quota| needs > quota) {
            findings.push((None, Obstacle::OverQuota { needs, quota }));
        }
        if let Some(cap) = request.capped_user().and(policy.user_cap).filter(|&cap| needs > cap) {
            findings.push((None, Obstacle::OverUserCap { needs, cap }));
        }
        findings
    }

    /// What holds until other work of the same user or team ends.
    pub(super) fn used_up(&self, demand: &Demand, turn: Turn) -> impl Iterator<Item = Obstacle> {
        let quota = self.binding_quota();
        let of_team = quota.and_then(|quota| self.quota(demand, turn, quota));
        self.user_cap(self.run, demand.gpus()).into_iter().chain(of_team)
    }

    /// As [`Self::used_up`], for a group that has no turn yet.
    pub(super) fn in_use(&self, demand: &Demand) -> impl Iterator<Item = Obstacle> {
        let of_team = self.binding_quota().and_then(|it| self.quota_in_use(demand, it));
        self.user_cap(self.run, demand.gpus()).into_iter().chain(of_team)
    }

    /// `LOW` work borrows what is idle, and has none.
    fn binding_quota(&self) -> Option<MilliGpus> {
        self.scheduler.policy().quota(self.run.request().team).filter(|_| !self.run.borrows())
    }

    fn quota_in_use(&self, demand: &Demand, quota: MilliGpus) -> Option<Obstacle> {
        let (needs, used) = (demand.gpus(), self.scheduler.quota_used(self.run.request().team));
        let lacks = !needs.is_zero() && used + needs > quota;
        lacks.then_some(Obstacle::QuotaInUse { needs, used, quota })
    }

    fn user_cap(&self, run: &Run, needs: MilliGpus) -> Option<Obstacle> {
        let (user, cap) = run.request().capped_user().zip(self.scheduler.policy().user_cap)?;
        let claimed = self.claimed(|other| other.request().capped_user() == Some(user));
        let used = self.scheduler.cap_used(user) + claimed;
        (needs > cap.saturating_sub(used)).then_some(Obstacle::UserCapInUse { needs, used, cap })
    }

    fn quota(&self, demand: &Demand, turn: Turn, quota: MilliGpus) -> Option<Obstacle> {
        if let Some(obstacle) = self.quota_in_use(demand, quota) {
            return Some(obstacle);
        }
        let used = self.scheduler.quota_used(self.run.request().team);
        let needs = Some(demand.gpus()).filter(|needs| !needs.is_zero())?;
        let used = used + self.claimed(|other| other.account() == self.run.account());
        if used + needs > quota {
            return Some(Obstacle::BehindTeam);
        }
        let from = self.team_held_from.get_or_init(|| {
            let too_large = |gpus| gpus <= quota && used + gpus > quota;
            let patterns = self.scheduler.queue.patterns();
            let lanes = patterns
                .filter(|(p, _)| p.gpus().is_some_and(too_large))
                .flat_map(|(_, l)| l.iter());
            let own = lanes.filter(|(lane, _)| lane.account() == self.run.account());
            let heads = own.map(|(&lane, members)| self.order.turn(lane, members.oldest.0));
            let holds = |bid: Bid| {
                bid.bar().is_none()
                    && self.user_cap(bid.run, bid.demand.gpus()).is_none()
                    && bid.could_fit()
            };
            let mut heads = heads.distinct().into_iter();
            heads.find(|turn| Bid::of(self.scheduler, turn.key).is_some_and(holds))
        });
        from.is_some_and(|from| from < turn).then_some(Obstacle::BehindTeam)
    }

    /// The GPUs for which work is being evicted, of the runs that pass the test.
    fn claimed(&self, test: impl Fn(&Run) -> bool) -> MilliGpus {
        let claimants = self.scheduler.queue.claimants();
        let claims = claimants.filter_map(|key| Bid::of(self.scheduler, key));
        claims.filter(|claim| test(claim.run)).map(|claim| claim.demand.gpus()).sum()
    }
}
