//! From the draft to its preview. All of it runs in the browser, on the copy of the pool.

use std::sync::Arc;

use leptos::prelude::*;
use slotwise_api::{HistoryOf, PoolSummary, Team};
use slotwise_plan::{History, Submission, demand_of};
use slotwise_spec::Checked;
use slotwise_units::PoolName;

use super::content::Content;
use super::draft::KeptDraft;
use super::forecasts::Forecasts;
use super::hints::Advice;
use super::outlook::{self, Demand, Fresh, Steady};
use super::problems::{self, Problem};
use super::{history, templates};
use crate::browser;
use crate::clock::Clock;
use crate::pool::LivePool;
use crate::worker::messages::{Outlook, Question};

#[derive(Clone, Copy)]
pub struct Job {
    pub kept: KeptDraft,
    pub content: Memo<Content>,
    pub checked: Memo<Checked>,
    pub pools: StoredValue<Vec<PoolName>>,
    /// The pool that the text named when it was last valid.
    pub named_pool: Memo<Option<String>>,
    pub pool_name: Memo<PoolName>,
    pub live: LivePool,
    pub team: Memo<Option<Team>>,
    pub history: Memo<History>,
    pub advice: RwSignal<Advice>,
    pub forecasts: Forecasts,
    /// These two are of the last text that could be previewed.
    pub demand: Memo<Option<Arc<Demand>>>,
    pub outlook: Memo<Option<Arc<Outlook>>>,
    /// The same two, for what draws start times. See [`outlook::steady`].
    pub steady: Memo<Option<Steady>>,
    /// Whether that is the text as it is now.
    pub is_fresh: Memo<bool>,
    /// For what marks places in the text: it is never of another text, even for a moment.
    pub fresh_outlook: Memo<Option<Fresh>>,
    pub lacks_start_times: Memo<bool>,
    /// Goes up whenever the draft changes in a way that a suggestion depends on.
    pub question: Memo<u32>,
    pub problems: Memo<Vec<Problem>>,
}

impl Job {
    pub fn open(pools: &[PoolSummary]) -> Self {
        let usual = pools.iter().find(|pool| !pool.teams.is_empty()).unwrap_or(&pools[0]);
        let kept = KeptDraft::open(templates::first(!usual.usage.total.gpus.is_zero()));
        let draft = kept.draft;
        let content = Memo::new(move |_| draft.read().content.clone());
        let checked = Memo::new(move |_| content.read().check());

        let named_pool = Memo::new(move |before| match &checked.read().workflow {
            Some(workflow) => workflow.pool.clone(),
            None => before.cloned().flatten(),
        });
        let names =
            StoredValue::new(pools.iter().map(|pool| pool.name.clone()).collect::<Vec<_>>());
        let usual = usual.name.clone();
        let pool_name = detached(Memo::new(move |_| {
            let wanted = [draft.read().pool.clone(), named_pool.get().map(PoolName::from)];
            let names = names.read_value();
            wanted.into_iter().flatten().find(|name| names.contains(name)).unwrap_or(usual.clone())
        }));
        let forecasts = Forecasts::start();
        let live = LivePool::relay(pool_name.into(), None, move |event| forecasts.pass_on(event));
        let team = detached(Memo::new(move |_| {
            let pool = live.pool.read();
            let teams = &pool.as_ref().filter(|pool| pool.terms.pool == pool_name.get())?.teams;
            let chosen = teams.iter().find(|team| draft.read().team.as_ref() == Some(&team.name));
            chosen.or(teams.first()).cloned()
        }));

        let named = Memo::new(move |before| match &checked.read().workflow {
            Some(job) => Some(HistoryOf { team: team.get()?.name, name: job.name.clone() }),
            None => before.cloned().flatten(),
        });
        let history = history::of(detached(named));
        let venue = detached(Memo::new(move |_| {
            let (team, name) = (team.get()?.id, pool_name.get());
            let pool = live.pool.read();
            let pool = pool.as_ref().filter(|pool| pool.terms.pool == name)?;
            let (user, budget) = (Some(pool.user), pool.budget(team));
            let priority = draft.read().priority;
            Some((name, Submission { user, budget, ..Submission::new(team, priority) }))
        }));

        // With whether it is of the text as it is now.
        let latest = Memo::new(move |before: Option<&(Option<Arc<Demand>>, bool)>| {
            let before = before.and_then(|(demand, _)| demand.clone());
            let checked = checked.read();
            let Some(((pool, submission), job)) = venue.get().zip(checked.workflow.as_ref()) else {
                return (before, false);
            };
            let submission = submission.with_history(&history.read(), job);
            (Some(Demand::after(before, pool, demand_of(job), submission)), true)
        });
        let demand = Memo::new(move |_| latest.read().0.clone());
        let is_fresh = Memo::new(move |_| latest.read().1);
        let (outlook, lacks_start_times) = outlook::of(demand, live, forecasts);
        let question = Memo::new(move |before: Option<&u32>| {
            // Both are read, since a memo that is only tracked is not brought up to date.
            content.with(|_| demand.with(|_| before.map_or(1, |before| before + 1)))
        });

        let advice = RwSignal::new(Advice::default());
        let steady = outlook::steady(demand, outlook, lacks_start_times);
        let fresh_outlook = Memo::new(move |_| {
            let fresh = Fresh { outlook: outlook.get()?, steady: steady.get()?.outlook };
            is_fresh.get().then_some(fresh)
        });
        let problems = Memo::new(move |_| {
            let fresh = fresh_outlook.get();
            let preview = fresh.as_ref().map(|fresh| &fresh.outlook.preview);
            problems::find(
                &content.read().text,
                &checked.read(),
                preview,
                &advice.read().diagnostics,
            )
        });
        let job = Self {
            kept,
            content,
            checked,
            pools: names,
            named_pool,
            pool_name,
            live,
            team,
            history,
            advice,
            forecasts,
            demand,
            outlook: detached(outlook),
            steady: detached(steady),
            is_fresh: detached(is_fresh),
            fresh_outlook,
            lacks_start_times: detached(lacks_start_times),
            question,
            problems,
        };
        let clock = expect_context::<Clock>();
        Effect::new(move || {
            // The worker takes a core, which the browser may need to paint the key.
            if question.with(|_| is_fresh.get()) {
                browser::once_shown(move || {
                    untrack(|| job.question(clock)).into_iter().for_each(|it| forecasts.ask(it));
                });
            }
        });
        job
    }

    fn question(self, clock: Clock) -> Option<Question> {
        let (number, demand) = (self.question.get(), self.demand.get()?);
        let pools = self.pools.get_value().into_iter();
        Some(Question {
            number,
            demand: demand.number,
            job: self.content.read().checkable(&self.checked.read()),
            submission: demand.submission.clone(),
            pool: demand.pool.clone(),
            other_pools: pools.filter(|name| *name != demand.pool).collect(),
            now: clock.now(),
        })
    }
}

/// Follows `memo` a moment later, though before the browser does anything else. Leptos visits what
/// may depend on a change once for each path to it, which from the draft to the cards came to
/// thousands of visits at every key. No path leads through this unless its value has changed.
pub fn detached<T: Clone + PartialEq + Send + Sync + 'static>(memo: Memo<T>) -> Memo<T> {
    let (copy, set_copy) = signal(memo.get_untracked());
    Effect::new(move || set_copy.set(memo.get()));
    Memo::new(move |_| copy.get())
}
