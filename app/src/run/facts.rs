//! A run's facts: whose it is, how long it has run and what it has cost.

use leptos::prelude::*;
use slotwise_api::{RunFilter, RunView, paths};
use slotwise_units::Money;

use super::url;
use crate::clock::Clock;
use crate::parts::{Ago, Elapsed, Glyph, Icon};
use crate::{runs, words};

const CENT: Money = Money::from_micros(10_000);

/// Millionths that change each second would be noise.
fn amount(cost: Money, currency: &str) -> String {
    match cost < CENT && cost != Money::ZERO {
        true => format!("under {}", words::money(CENT, currency)),
        false => words::money(cost, currency),
    }
}

#[component]
pub fn Facts(run: ReadSignal<RunView>) -> impl IntoView {
    let fact =
        |name: &'static str, value: AnyView| view! { <div><dt>{name}</dt><dd>{value}</dd></div> };
    let (summary, restart_of) =
        run.with_untracked(|it| (it.summary.clone(), it.restart_of.clone()));
    let times = Memo::new(move |_| run.with(|it| (it.summary.started_at, it.summary.ended_at)));
    let duration = move || {
        let (start, end) = times.get();
        view! { <Elapsed start end /> }
    };
    let clock = expect_context::<Clock>();
    let cost = Memo::new(move |_| run.read().cost.clone());
    let cost = move || {
        let (now, costs) = (clock.ticking(), cost.get());
        let amounts: Vec<_> = costs.iter().map(|it| amount(it.by(now), &it.currency)).collect();
        let name = if times.get().1.is_some() { "Cost" } else { "Cost so far" };
        (!amounts.is_empty()).then(|| fact(name, amounts.join(" + ").into_any()))
    };
    let restart_of = restart_of.map(|earlier| {
        fact("Restart of", view! { <a href=url(&earlier)>{earlier.to_string()}</a> }.into_any())
    });
    let volume = Memo::new(move |_| run.read().volume.as_deref().map(paths::volume_archive));
    let volume = move || {
        let link = |href| view! { <a class="row" href=href download=""><Icon glyph=Glyph::Download />"Download"</a> };
        volume.get().map(|href| fact("Shared volume", link(href).into_any()))
    };
    let folder = run
        .read_untracked()
        .job_folder_removed_at
        .map(|moment| fact("Job folder", view! { "Removed " <Ago moment /> }.into_any()));
    let labels = summary.labels.iter().map(|(key, value)| {
        let label = format!("{key}={value}");
        let href = runs::url(&RunFilter { label: Some(label.clone()), ..RunFilter::default() });
        view! { <a href=href>{label}</a> }
    });
    let labels = (!summary.labels.is_empty()).then(|| {
        fact("Labels", view! { <span class="row">{labels.collect_view()}</span> }.into_any())
    });
    view! {
        <dl class="card facts">
            {fact("Submitted", view! { <Ago moment=summary.submitted_at /> }.into_any())}
            {fact("Duration", duration.into_any())}
            {cost}
            {fact("User", summary.user.to_string().into_any())}
            {fact("Team", summary.team.to_string().into_any())}
            {fact("Pool", summary.pool.to_string().into_any())}
            {fact("Priority", words::priority(summary.priority).into_any())}
            {fact("GPUs", summary.gpu_millis.to_string().into_any())}
            {labels}
            {restart_of}
            {volume}
            {folder}
        </dl>
    }
    .into_any()
}
