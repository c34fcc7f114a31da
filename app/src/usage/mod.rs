//! What the user's teams have held and spent.

mod breakdown;
mod days;
mod figures;
mod filters;
mod now;

use std::time::Duration;

use leptos::prelude::*;
use leptos_router::hooks::use_location;
use slotwise_api::{Error, Problem, ProblemCode, UsageQuery, UsageReport, UsageRow};

use self::breakdown::Breakdowns;
use self::days::DayCharts;
use self::filters::Filters;
use self::now::{Budgets, IdleRuns};
use crate::parts::{Empty, Reconnecting, loaded};
use crate::{api, browser, live};

const REFRESH: Duration = Duration::from_secs(15);

#[component]
pub fn UsagePage() -> impl IntoView {
    browser::title(|| "Usage".to_owned());
    let search = use_location().search;
    let asked = Memo::new(move |_| read_query(&search.read()));
    let report = Resource::new(
        move || asked.get(),
        |asked| {
            let client = api::client();
            async move {
                let query = asked?;
                client.usage(&query).await.map(|report| (query, report))
            }
        },
    );
    let query = Memo::new(move |_| asked.get().unwrap_or_default());
    view! {
        <div class="page usage">
            <Filters query />
            {loaded(report, |(query, first)| view! { <Report query first /> })}
        </div>
    }
}

fn read_query(search: &str) -> slotwise_api::Result<UsageQuery> {
    serde_urlencoded::from_str(search.trim_start_matches('?')).map_err(|error| {
        let message = format!("the page's address has a mistake: {error}");
        Error::Refused(Problem::new(ProblemCode::BadRequest, message))
    })
}

fn url(query: &UsageQuery) -> String {
    browser::address("/usage", query)
}

#[component]
fn Report(query: UsageQuery, first: UsageReport) -> impl IntoView {
    let query = StoredValue::new(query);
    let (report, lost, _) = live::poll(REFRESH, first, move || {
        let query = query.get_value();
        async move { api::client().usage(&query).await }
    });
    let has_usage = Memo::new(move |_| !report.read().by_team.is_empty());
    let history = move || {
        match has_usage.get() {
        true => view! {
            <div class="totals">{move || totals(&report.read().total)}</div>
            <DayCharts report />
            <Breakdowns report query />
        }
        .into_any(),
        false => view! {
            <section class="card">
                <Empty title="Nothing ran in this period">
                    <p>"What your teams' runs hold and cost appears here from the moment they are placed."</p>
                </Empty>
            </section>
        }
        .into_any(),
    }
    };
    view! {
        <Reconnecting when=lost />
        {history}
        <Budgets report />
        <IdleRuns report query />
    }
}

fn totals(total: &UsageRow) -> impl IntoView + use<> {
    let card = |title: &'static str, figure: String, note: String| {
        view! {
            <section class="card padded total">
                <h2 class="card-title">{title}</h2>
                <b>{figure}</b>
                <p class="fine">{note}</p>
            </section>
        }
    };
    let cost_note = match total.cost.len() {
        0 => "No rates applied to this work",
        1 => "With the work that is still running",
        _ => "Currencies are never added together",
    };
    let (busy, busy_note) = match total.busy_percent() {
        Some(percent) => (
            figures::hours(total.gpu_hours_busy),
            format!(
                "{percent:.0}% of the {} that were measured",
                figures::hours(total.gpu_hours_measured)
            ),
        ),
        None => ("Not measured".to_owned(), "No node reported how busy these GPUs were".to_owned()),
    };
    let held_note = "From each attempt's placement to its end".to_owned();
    [
        card("Cost", figures::costs(total), cost_note.to_owned()),
        card("GPU-hours held", figures::hours(total.gpu_hours_held), held_note),
        card("GPU-hours busy", busy, busy_note),
    ]
}
