//! What tasks cost at their platforms' rates.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;

use slotwise_scheduler::{Scheduler, Shape};
use slotwise_units::{Accrued, Gather, Money, NodeName, PlatformName, Seconds, Timestamp};

use super::{Cost, TaskPreview};
use crate::{Amounts, Submission, Terms};

pub(super) struct Price {
    /// The first replica's, or the only one that it could have.
    pub platform: Option<PlatformName>,
    pub per_hour: Option<Money>,
}

pub(super) struct Pricer<'a> {
    scheduler: &'a Scheduler,
    terms: &'a Terms,
    candidates: BTreeMap<&'a Shape, BTreeSet<Option<&'a PlatformName>>>,
}

impl<'a> Pricer<'a> {
    pub fn new(scheduler: &'a Scheduler, terms: &'a Terms) -> Self {
        Self { scheduler, terms, candidates: BTreeMap::new() }
    }

    /// `nodes` are those of the replicas whose places are known. The others are priced at the
    /// dearest platform that they could get.
    pub fn price<'n>(
        &mut self,
        shape: &'a Shape,
        replicas: u32,
        nodes: impl Iterator<Item = &'n NodeName>,
    ) -> Price {
        let (scheduler, terms) = (self.scheduler, self.terms);
        let price_on = |platform: Option<&PlatformName>| price_on(terms, platform, shape);
        let placed: Vec<_> =
            nodes.map(|name| scheduler.node(name)?.node.platform.as_ref()).collect();
        let mut prices: Vec<_> = placed.iter().map(|&platform| price_on(platform)).collect();
        let mut platform = placed.first().copied();

        let unplaced = u64::from(replicas).saturating_sub(placed.len() as u64);
        if unplaced > 0 || placed.is_empty() {
            let candidates = self.candidates(shape);
            let dearest = candidates.iter().filter_map(|&platform| price_on(platform)).max();
            prices.push(dearest.map(|price| price.scaled(unplaced, 1)));
            platform = platform.or(candidates.first().copied().filter(|_| candidates.len() == 1));
        }
        Price { platform: platform.flatten().cloned(), per_hour: sum_of_known(prices) }
    }

    /// One replica's hour on the cheapest and on the dearest platform that it could get.
    pub fn range(&mut self, shape: &'a Shape) -> (Money, Money) {
        let terms = self.terms;
        let platforms = self.candidates(shape).iter();
        let prices =
            platforms.map(|&platform| price_on(terms, platform, shape).unwrap_or_default());
        (prices.clone().min().unwrap_or_default(), prices.max().unwrap_or_default())
    }

    fn candidates(&mut self, shape: &'a Shape) -> &BTreeSet<Option<&'a PlatformName>> {
        self.candidates.entry(shape).or_insert_with(|| match shape.platforms.as_slice() {
            [only] => once(Some(only)).gather(),
            _ => self.scheduler.platforms_for(shape),
        })
    }
}

/// All replicas of one task, and how long they may take.
pub(super) struct Outlay {
    pub per_hour: Option<Money>,
    pub expected: Option<Seconds>,
    pub time_limit: Option<Seconds>,
}

impl From<&TaskPreview> for Outlay {
    fn from(task: &TaskPreview) -> Self {
        let TaskPreview { cost_per_hour, expected_s, time_limit_s, .. } = *task;
        Self { per_hour: cost_per_hour, expected: expected_s, time_limit: time_limit_s }
    }
}

/// Rounded once, at the end, as the ledger's sums are.
pub(super) fn total(
    tasks: &[Outlay],
    terms: &Terms,
    submission: &Submission,
    now: Timestamp,
) -> Cost {
    let per_hour = sum_of_known(tasks.iter().map(|task| task.per_hour));
    let over = |duration: fn(&Outlay) -> Option<Seconds>| {
        let add = |sum, task: &Outlay| match task.per_hour.unwrap_or_default() {
            Money::ZERO => Some(sum),
            rate => Some(sum + Accrued::over(rate, duration(task)?)),
        };
        per_hour.and(tasks.iter().try_fold(Accrued::default(), add)).map(Accrued::rounded)
    };
    let expected = over(|task| {
        task.expected.map(|usual| task.time_limit.map_or(usual, |limit| limit.min(usual)))
    });
    let expected = expected.filter(|_| submission.earlier_runs > 0);
    let expected_basis = expected.map(|_| match submission.earlier_runs {
        1 => "from the last run".to_owned(),
        runs => format!("from the last {runs} runs"),
    });
    Cost {
        currency: terms.currency.clone(),
        per_hour,
        expected,
        expected_basis,
        at_most: over(|task| task.time_limit),
        budget: submission.budget.map(|budget| budget.as_of(now)),
    }
}

fn price_on(terms: &Terms, platform: Option<&PlatformName>, shape: &Shape) -> Option<Money> {
    Some(terms.platform(platform?)?.rates?.per_hour(Amounts::of(shape)))
}

fn sum_of_known(amounts: impl IntoIterator<Item = Option<Money>>) -> Option<Money> {
    amounts.into_iter().flatten().reduce(|sum, more| sum + more)
}
