//! Requests that arrive at random, at a set rate, however slowly they are answered.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use slotwise_api::{RunFilter, Status};
use slotwise_bench::Api;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::Sizes;
use crate::fleet::Fleet;
use crate::history::History;
use crate::workload::{KINDS, POOL, Person, Workload, one_of};

/// The part of the lists that an admin asks for, who sees every team's runs.
const BY_ADMIN: f64 = 0.2;

#[derive(Default)]
pub struct Timings(BTreeMap<&'static str, Vec<Duration>>);

pub async fn measure(
    sizes: &Sizes,
    admin: &Api,
    workload: &Workload,
    fleet: &Fleet,
    history: &History,
    rng: &mut Rng,
) -> Result<Timings> {
    let admin = Api::new(admin.line.clone());
    let admin = Arc::new(Person { name: "admin".into(), teams: Vec::new(), api: admin });
    let (submissions, lists) = (f64::from(sizes.submissions), f64::from(sizes.lists));
    // Some runs have two tasks that end apart.
    let ends = submissions * 1.06;
    let rate = submissions + lists + ends;
    let (mut due, mut requests) = (Instant::now(), JoinSet::new());
    let end = due + Duration::from_secs(sizes.seconds);
    while due < end {
        sleep_until(due).await;
        let drawn = rng.f64() * rate;
        let request: Option<(_, BoxFuture<Result<()>>)> = if drawn < submissions {
            Some(("Submit", workload.submit(rng).map(|id| id.map(drop)).boxed()))
        } else if drawn < submissions + lists {
            let person = workload.anyone(rng);
            let (kind, filter) = list(&person, history, rng);
            let asker = if rng.f64() < BY_ADMIN { admin.clone() } else { person };
            Some((kind, async move { Ok(asker.api.runs(&filter).await.map(drop)?) }.boxed()))
        } else {
            fleet.end_one(rng);
            None
        };
        // From when it was due, so that a delay here counts too.
        if let Some((kind, request)) = request {
            requests.spawn(async move { request.await.map(|()| (kind, due.elapsed())) });
        }
        due += Duration::from_secs_f64(-(1.0 - rng.f64()).ln() / rate);
    }
    let mut timings = Timings::default();
    while let Some(done) = requests.join_next().await {
        let (kind, took) = done??;
        timings.0.entry(kind).or_default().push(took);
    }
    Ok(timings)
}

fn list(person: &Person, history: &History, rng: &mut Rng) -> (&'static str, RunFilter) {
    let all = RunFilter::default();
    let (kind, old) = (one_of(rng, KINDS), history.ids[rng.usize(..history.ids.len())].clone());
    let status =
        Some(one_of(rng, [Status::Pending, Status::Running, Status::Failed, Status::Canceled]));
    let (user, team) = (Some(person.name.clone()), Some(person.teams[0].clone()));
    let search = |text: String| ("List, searched", RunFilter { search: Some(text), ..all.clone() });
    let filtered = |filter| ("List, filtered", filter);
    match rng.u32(..16) {
        0..4 => ("List, first page", all),
        4 => filtered(RunFilter { status, ..all }),
        5 => filtered(RunFilter { status, user, ..all }),
        6 => filtered(RunFilter { team, pool: Some(POOL.into()), ..all }),
        7 => filtered(RunFilter {
            label: Some(format!("project={}-{kind}", person.teams[0])),
            ..all
        }),
        8 => search(kind[..5].to_owned()),
        9 => search(format!("{kind}-{}", person.name)),
        10 => search(old.to_string()),
        11 => search("no-such-run".to_owned()),
        12..15 => ("List, a page at any depth", RunFilter { before: Some(old), ..all }),
        _ => ("List, a page at any depth", RunFilter { before: Some(old), status, ..all }),
    }
}

impl Timings {
    /// Returns the highest 99th percentile.
    pub fn print(self) -> Duration {
        let mut slowest = Duration::ZERO;
        println!("| Request | Count | Median | 99% | Worst |\n|---|---|---|---|---|");
        for (kind, mut times) in self.0 {
            times.sort_unstable();
            let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
            let [median, high, worst] = [50, 99, 100].map(|it| at(it).as_secs_f64() * 1e3);
            println!(
                "| {kind} | {} | {median:.1} ms | {high:.1} ms | {worst:.1} ms |",
                times.len()
            );
            slowest = slowest.max(at(99));
        }
        slowest
    }
}
