//! Copies of the pools that a job could go to instead. They are fetched, not followed.

use std::rc::Rc;

use gloo_net::http::Request;
use slotwise_api::{PoolState, from_json, paths};
use slotwise_plan::{Submission, Venue};
use slotwise_units::{PoolName, Seconds, Timestamp};
use wasm_bindgen_futures::spawn_local;

use super::Worker;
use super::messages::Question;
use crate::pool::Pool;

const KEPT_FOR: Seconds = Seconds(30);

#[derive(Default)]
pub(super) struct OtherPools {
    pools: Vec<Pool>,
    /// Which were last asked for, and when.
    asked: (Vec<PoolName>, Timestamp),
}

pub(super) fn venue(pool: &Pool, question: &Question) -> Venue {
    let budget = pool.budget(question.submission.team);
    Venue {
        scheduler: pool.scheduler.clone(),
        terms: pool.terms.clone(),
        submission: Submission { budget, ..question.submission.clone() },
    }
}

/// Those at hand that the team may use. Where they are old, new ones bring on another round.
pub(super) fn venues(worker: &Rc<Worker>, question: &Question) -> Vec<Venue> {
    let mut state = worker.state.borrow_mut();
    let (names, now) = (&question.other_pools, state.now);
    let (asked, at) = &state.others.asked;
    if !names.is_empty() && (asked != names || now.since(*at) >= KEPT_FOR) {
        state.others.asked = (names.clone(), now);
        spawn_local(refresh(worker.clone(), names.clone()));
    }
    let is_open = |pool: &&Pool| {
        names.contains(&pool.terms.pool)
            && pool.teams.iter().any(|team| team.id == question.submission.team)
    };
    state.others.pools.iter().filter(is_open).map(|pool| venue(pool, question)).collect()
}

async fn refresh(worker: Rc<Worker>, names: Vec<PoolName>) {
    let mut pools = Vec::new();
    for name in &names {
        pools.extend(fetch(name).await);
    }
    let mut state = worker.state.borrow_mut();
    state.others.pools = pools;
    worker.wake_when_rested(&mut state);
}

/// A pool that cannot be fetched is not suggested. The page's client would not do: it leaves for
/// the sign-in page when a session has ended.
async fn fetch(name: &PoolName) -> Option<Pool> {
    let body = Request::get(&paths::pool_state(name)).send().await.ok()?.text().await.ok()?;
    from_json::<PoolState>(&body).ok().map(Pool::from)
}
