//! Goes through the waiting groups in order, and decides which start and what makes way for them.

mod bid;
mod claims;
mod eviction;
mod hopes;
mod order;
mod promises;
mod quotas;
mod reservation;
mod sieve;
mod spares;
mod timeline;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::Arc;

use slotwise_units::{MilliGpus, TaskIndex, TeamId, Timestamp, UserId};

pub(crate) use self::bid::{Bid, domain, part};
pub(crate) use self::eviction::Victim;
use self::hopes::Hope;
pub(crate) use self::order::{Entry, Lane, Order, Pattern, Queue, Turn};
use self::order::{Limit, Purpose};
use self::promises::Promises;
pub(crate) use self::spares::Spares;
use self::timeline::Timeline;
use crate::Scheduler;
use crate::ledger::{Layer, end_of};
use crate::model::{GroupKey, Placement};
use crate::placement::Gang;

/// Hopes fade as a round goes on. A sweep of all lanes or patterns costs about as much as trying
/// one in this many, so that is how long it is put off.
const SWEEP: usize = 16;

pub(crate) type Seats = Vec<(TaskIndex, Arc<Placement>)>;

pub(crate) enum Decision {
    Place(Gang),
    Restart,
    /// Evict the victims, and keep these places. With none, it gives up its claim.
    Claim(Seats, Vec<Victim>),
}

/// One pass over the queue. Each decision must be carried out before the next is asked for.
///
/// It merges the lanes, and drops a whole lane as soon as it knows that none of its members can
/// start, so its cost follows the number of patterns and teams rather than of groups.
pub(crate) struct Round {
    now: Timestamp,
    order: Order,
    heads: BinaryHeap<Reverse<Head>>,
    findings: Vec<Findings>,
    promises: Promises,
    timelines: [Option<Timeline>; Layer::ALL.len()],
    spares: Spares,
    /// Lanes that can neither start nor reserve, and whose teams have quota to spare. `None` until
    /// the reservations are all made.
    sidelined: Option<Vec<Head>>,
    /// How many heads have come up since lanes were last sidelined.
    considered: usize,
    /// How many bids have failed since a decision took room that hopes still count on.
    letdowns: Option<usize>,
    /// The most GPUs that any group needs in order to start.
    largest: MilliGpus,
    last: Option<Head>,
    /// Whether it mends a running group, which can put `LOW` work before other work.
    repairs: bool,
    /// Whether no lane that is left can come to a decision.
    is_hopeless: bool,
    /// The quota that is kept for each team's claimants.
    claimed: BTreeMap<TeamId, MilliGpus>,
    claimed_by_user: BTreeMap<UserId, MilliGpus>,
    /// Teams with a group that waits for quota, which their later work must not take.
    held_teams: BTreeSet<TeamId>,
}

/// The next member of a lane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    turn: Turn,
    lane: Lane,
    /// Its pattern's position in `findings`.
    pattern: usize,
    limit: Limit,
    /// Of all in its lane.
    shortest: Limit,
}

/// What the round has learnt of a pattern. Room only shrinks during a round, so it stays true.
struct Findings {
    pattern: Arc<Pattern>,
    /// For firm and for borrowing work.
    hopes: [Hope; 2],
    /// Whether it would fit if the nodes that take work were idle.
    could_fit: Option<bool>,
}

/// What is to become of a lane after its head.
enum Sequel {
    Next,
    Close,
}

impl Round {
    pub fn new(scheduler: &Scheduler, spares: Spares, now: Timestamp) -> Self {
        let order = Order::of(scheduler);
        let lanes = scheduler.queue.patterns().map(|(_, lanes)| lanes.len()).sum();
        let (mut heads, mut findings) = (Vec::with_capacity(lanes), Vec::new());
        for (at, (pattern, lanes)) in scheduler.queue.patterns().enumerate() {
            findings.push(Findings {
                pattern: pattern.clone(),
                hopes: [Hope::Any; 2],
                could_fit: None,
            });
            heads.extend(lanes.iter().map(|(&lane, members)| {
                let ((key, limit), shortest) = (members.oldest, members.shortest);
                Reverse(Head { turn: order.turn(lane, key), lane, pattern: at, limit, shortest })
            }));
        }
        let mut round = Self {
            now,
            order,
            repairs: heads.iter().any(|Reverse(head)| head.lane.purpose == Purpose::Repair),
            is_hopeless: false,
            heads: heads.into(),
            largest: findings
                .iter()
                .filter_map(|found| found.pattern.gpus())
                .max()
                .unwrap_or_default(),
            findings,
            promises: Promises::default(),
            timelines: Default::default(),
            spares,
            sidelined: None,
            considered: 0,
            letdowns: None,
            last: None,
            claimed: BTreeMap::new(),
            claimed_by_user: BTreeMap::new(),
            held_teams: BTreeSet::new(),
        };
        round.sift(scheduler);
        for bid in scheduler.queue.claimants().filter_map(|key| Bid::of(scheduler, key)) {
            round.claim(&bid, bid.claim());
        }
        round
    }

    /// What the next round can use again.
    pub fn end_with_spares(mut self) -> Spares {
        self.timelines.into_iter().flatten().for_each(|timeline| self.spares.keep(timeline));
        self.spares
    }

    pub fn next(&mut self, scheduler: &Scheduler) -> Option<(GroupKey, Decision)> {
        self.recall(scheduler);
        while let Some(Reverse(head)) = self.heads.pop() {
            let (decision, sequel) = self.consider(scheduler, head);
            if self.is_hopeless {
                break;
            }
            if let Sequel::Next = sequel {
                self.advance(scheduler, head);
            }
            self.considered += 1;
            let misled = self.letdowns.is_some_and(|count| count > self.findings.len() / SWEEP);
            if misled {
                self.sift(scheduler);
            }
            let due =
                misled || self.sidelined.is_none() || self.considered > self.heads.len() / SWEEP;
            if due && !self.promises.can_reserve() {
                self.sideline(scheduler);
            }
            if let Some(decision) = decision {
                self.last = Some(head);
                self.letdowns.get_or_insert(0);
                return Some((head.turn.key, decision));
            }
        }
        None
    }

    fn consider(&mut self, scheduler: &Scheduler, head: Head) -> (Option<Decision>, Sequel) {
        let ordinary = head.lane.purpose == Purpose::StartOrGrow;
        if head.lane.purpose == Purpose::Claim {
            self.bid(scheduler, head).into_iter().for_each(|bid| self.lift_claim(&bid));
        }
        let allowance = self.allowance(scheduler, head.lane);
        let of_user = self.user_allowance(scheduler, head.lane);
        if let Some(gpus) = self.findings[head.pattern].pattern.gpus().filter(|_| ordinary) {
            // It holds nothing back: the rest of its team may use the quota.
            if of_user.is_some_and(|left| gpus > left) {
                return (None, Sequel::Close);
            }
            if allowance.is_some_and(|left| gpus > left) {
                self.hold_team(scheduler, head, gpus);
                return (None, Sequel::Close);
            }
            if !self.is_within(self.hope(head), head.limit) && !self.may_reserve(head) {
                return (None, Sequel::Next);
            }
        }
        let Some(mut bid) = self.bid(scheduler, head) else { return (None, Sequel::Next) };
        // A group that is running may replace a lost member, so that a new rule does not stop it.
        if head.lane.purpose != Purpose::Repair && bid.bar().is_some() {
            return match ordinary {
                true => (None, Sequel::Close),
                false => (Some(Decision::Claim(Vec::new(), Vec::new())), Sequel::Next),
            };
        }
        let allowance = allowance.into_iter().chain(of_user).min();
        let within_quota = allowance.is_none_or(|left| bid.demand.gpus() <= left);
        allowance.into_iter().for_each(|left| bid.demand.limit_gpus(left));
        let decision = match head.lane.purpose {
            Purpose::Repair => {
                let broken = bid.run.group(head.turn.key.group).2.missing > 0;
                let start = within_quota.then(|| self.rejoin(&bid)).flatten();
                start.or(broken.then_some(Decision::Restart))
            }
            Purpose::Claim if within_quota => self.start(&bid).or_else(|| self.keep_claim(bid)),
            Purpose::Claim => Some(Decision::Claim(Vec::new(), Vec::new())),
            Purpose::StartOrGrow if within_quota => self.start_or_wait(bid, head),
            Purpose::StartOrGrow => None,
        };
        (decision, Sequel::Next)
    }

    /// `None` for a group that an earlier decision of this round has moved.
    fn bid<'a>(&self, scheduler: &'a Scheduler, head: Head) -> Option<Bid<'a>> {
        let key = head.turn.key;
        let pattern = &self.findings[head.pattern].pattern;
        scheduler.queue.contains(pattern, head.lane, key).then(|| Bid::of(scheduler, key))?
    }

    fn start_or_wait(&mut self, bid: Bid, head: Head) -> Option<Decision> {
        let starting = self.findings[head.pattern].pattern.gpus().is_some();
        if self.is_within(self.hope(head), head.limit) {
            let evicts = starting && !bid.run.borrows() && bid.scheduler.ledger.has_borrowers();
            let decision = self.start(&bid).or_else(|| evicts.then(|| self.evict(&bid))?);
            if decision.is_some() {
                return decision;
            }
            let hope = self.hope_of_shorter(&bid, evicts);
            let known = &mut self.findings[head.pattern].hopes[usize::from(bid.run.borrows())];
            *known = hope.min(*known);
            self.letdowns = self.letdowns.map(|count| count + 1);
        }
        if self.may_reserve(head) && self.has_any_behind(bid.scheduler, head) {
            self.reserve(&bid.without_extras(), head);
        }
        None
    }

    fn start(&mut self, bid: &Bid) -> Option<Decision> {
        let end = self.end(bid, self.now);
        let gang = self.promises.place_now(bid, self.promises.binding(end, bid.run.borrows()))?;
        self.promises.grant(bid, &gang.seats, end);
        Some(Decision::Place(gang))
    }

    /// A retried member goes back to its node if it can, since the others have that address.
    fn rejoin(&mut self, bid: &Bid) -> Option<Decision> {
        let mut home = bid.clone().without_extras();
        let mut members = bid.demand.classes.iter().flat_map(|class| &class.members);
        let task = members.find(|member| member.least > 0)?.task;
        let last = bid.run.waiting_replicas(task).next().and_then(|n| bid.run.node_of(task, n));
        let layout = &mut home.demand.layout;
        if layout.fixed_ports && layout.node.is_none() && last.is_some() {
            layout.node = last;
            return self.start(&home).or_else(|| self.start(bid));
        }
        self.start(bid)
    }

    /// When the group's time limit falls, if it has not started and does so at `start`.
    fn end(&self, bid: &Bid, start: Timestamp) -> Timestamp {
        let (request, state, _) = bid.run.group(bid.demand.key.group);
        end_of(state.started_at.unwrap_or(start), request.time_limit)
    }
}
