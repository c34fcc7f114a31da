//! The running work that a draft would not have let start, and how it drains away.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use slotwise_scheduler::{Bar, Goal, Policy, PoolStatus, Run, Scheduler};
use slotwise_units::{MilliGpus, Priority, RunKey, TeamId, Timestamp, UserId, count};

use super::{Excess, Inventory};
use crate::outlook::expected_end;
use crate::reasons::gpus;
use crate::words::roughly;

/// The runs that an admin may have stopped with the change, for the pool to be within it at once.
pub fn runs_in_excess(today: &Scheduler, draft: &Policy, now: Timestamp) -> BTreeSet<RunKey> {
    breaches(today, draft, now).into_iter().flat_map(|breach| breach.runs).collect()
}

/// Those that allow nothing come first, so that a limit asks for no more than is still over it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    Closed { takes_runs: bool },
    Unlisted(TeamId),
    NoBorrowing(TeamId),
    TaskCap,
    UserCap(UserId, MilliGpus),
    Quota(TeamId, MilliGpus),
}

/// One attempt that is under a rule.
#[derive(Clone, Copy)]
struct Holding {
    run: RunKey,
    gpus: MilliGpus,
    placed_at: Timestamp,
    ends_at: Option<Timestamp>,
}

pub(super) struct Breach {
    rule: Rule,
    holdings: Vec<Holding>,
    pub runs: Vec<RunKey>,
}

/// Only of the rules that the draft brings in or tightens.
pub(super) fn breaches(today: &Scheduler, draft: &Policy, now: Timestamp) -> Vec<Breach> {
    let mut under: BTreeMap<Rule, Vec<Holding>> = BTreeMap::new();
    for run in today.runs() {
        for attempt in run.attempts().filter(|a| a.is_live() && a.counts() && a.goal != Goal::Stop)
        {
            let Some(group) = run.group_of(attempt.id.task) else { continue };
            let holding = Holding {
                run: attempt.id.run,
                gpus: attempt.placement.gpu_amount(),
                placed_at: attempt.placed_at,
                ends_at: expected_end(run, group.key(), group.started_at.unwrap_or(now), now),
            };
            let task = attempt.id.task.position();
            let known = rules(today.policy(), run, task);
            for rule in rules(draft, run, task) {
                if !known.iter().any(|old| old.is_as_strict_as(rule)) {
                    under.entry(rule).or_default().push(holding);
                }
            }
        }
    }
    let mut stopped = BTreeSet::new();
    let breach = |(rule, holdings): (Rule, Vec<Holding>)| {
        let over = rule.limit().is_none_or(|limit| held(holdings.iter()) > limit);
        let runs = to_stop(rule, &holdings, &mut stopped);
        over.then_some(Breach { rule, holdings, runs })
    };
    under.into_iter().filter_map(breach).collect()
}

fn rules(policy: &Policy, run: &Run, task: usize) -> Vec<Rule> {
    let request = run.request();
    let (team, shape) = (request.team, &request.tasks[task].shape);
    let closed = Rule::Closed { takes_runs: policy.status != PoolStatus::Offline };
    let mut rules = Vec::from_iter((policy.status != PoolStatus::Online).then_some(closed));
    rules.extend(match policy.bar(request, shape) {
        Some(Bar::TeamUnlisted) => Some(Rule::Unlisted(team)),
        Some(Bar::NoBorrowing) => Some(Rule::NoBorrowing(team)),
        Some(Bar::TaskCap { .. }) => Some(Rule::TaskCap),
        Some(Bar::Closed(_)) | None => None,
    });
    if request.priority != Priority::Low && !shape.gpus.is_zero() {
        rules.extend(request.user.zip(policy.user_cap).map(|(user, cap)| Rule::UserCap(user, cap)));
        rules.extend(policy.quota(team).map(|quota| Rule::Quota(team, quota)));
    }
    rules
}

/// The last to start go first, since they lose the least work.
fn to_stop(rule: Rule, holdings: &[Holding], stopped: &mut BTreeSet<RunKey>) -> Vec<RunKey> {
    let mut by_run: BTreeMap<RunKey, (Timestamp, MilliGpus)> = BTreeMap::new();
    for holding in holdings.iter().filter(|holding| !stopped.contains(&holding.run)) {
        let (first, gpus) =
            by_run.entry(holding.run).or_insert((holding.placed_at, MilliGpus::ZERO));
        (*first, *gpus) = (holding.placed_at.min(*first), *gpus + holding.gpus);
    }
    let mut runs: Vec<_> =
        by_run.into_iter().map(|(run, (first, gpus))| (first, run, gpus)).collect();
    runs.sort_by_key(|&run| Reverse(run));
    if let Some(limit) = rule.limit() {
        let mut left: MilliGpus = runs.iter().map(|(.., gpus)| *gpus).sum();
        runs.retain(|&(.., gpus)| {
            let needed = left > limit;
            left = if needed { left.saturating_sub(gpus) } else { left };
            needed
        });
        // A large run that had to go can leave room for a small one that was named before it.
        runs.reverse();
        runs.retain(|&(.., gpus)| {
            let needed = left + gpus > limit;
            left = if needed { left } else { left + gpus };
            needed
        });
        runs.reverse();
    }
    stopped.extend(runs.iter().map(|(_, run, _)| *run));
    runs.into_iter().map(|(_, run, _)| run).collect()
}

fn held<'h>(holdings: impl Iterator<Item = &'h Holding>) -> MilliGpus {
    holdings.map(|holding| holding.gpus).sum()
}

impl Rule {
    fn limit(self) -> Option<MilliGpus> {
        match self {
            Self::UserCap(_, limit) | Self::Quota(_, limit) => Some(limit),
            _ => None,
        }
    }

    /// Of two rules that one attempt is under.
    fn is_as_strict_as(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other) && self <= other
    }
}

impl Breach {
    /// When enough of it has ended by itself.
    fn within_at(&self) -> Option<Timestamp> {
        let mut holdings = self.holdings.clone();
        holdings.sort_by_key(|holding| (holding.ends_at.is_none(), holding.ends_at));
        let Some(limit) = self.rule.limit() else { return holdings.last()?.ends_at };
        let mut left = held(holdings.iter());
        let is_enough = |holding: &Holding| {
            left = left.saturating_sub(holding.gpus);
            left <= limit
        };
        holdings.into_iter().find(is_enough)?.ends_at
    }

    pub fn describe(&self, names: &Inventory, now: Timestamp) -> Excess {
        let used = held(self.holdings.iter());
        let runs = self.holdings.iter().map(|holding| holding.run).collect::<BTreeSet<_>>();
        let runs = count(runs.len(), "run");
        let over = |who: String, limit: MilliGpus, what: &str| {
            format!(
                "{who} uses {}, {} over the new {what} of {limit}",
                gpus(used),
                used.saturating_sub(limit)
            )
        };
        let state = match self.rule {
            Rule::Closed { .. } => format!("The pool has {runs} under way"),
            Rule::Unlisted(team) => {
                format!("Team {}, no longer listed, has {runs} under way", names.team(team))
            }
            Rule::NoBorrowing(team) => {
                format!("Team {} has borrowed {} for {runs}", names.team(team), gpus(used))
            }
            Rule::TaskCap => format!("The pool has {runs} under way with a task over the new caps"),
            Rule::UserCap(user, cap) => {
                let who =
                    names.users.get(&user).map_or("A user".to_owned(), |it| format!("User {it}"));
                over(who, cap, "cap")
            }
            Rule::Quota(team, quota) => over(format!("Team {}", names.team(team)), quota, "quota"),
        };
        let within_in_s = self.within_at().map(|at| at.since(now));
        let course = match (self.rule.limit(), within_in_s.map(roughly)) {
            (Some(_), Some(span)) => {
                format!("It gets no more GPUs until it is within that, in about {span}")
            }
            (Some(_), None) => {
                "It gets no more GPUs until it is within that, and its work has no known end"
                    .to_owned()
            }
            (None, Some(span)) => format!("Left alone, that work ends in about {span}"),
            (None, None) => "That work has no known end".to_owned(),
        };
        let runs = self.runs.iter().map(|&run| names.run(run)).collect();
        Excess { message: format!("{state}. {course}."), within_in_s, runs }
    }
}
