//! The list of runs. Its address holds the whole filter, so a view of it can be kept and shared.

mod cancel;
mod filters;
mod table;

use std::time::Duration;

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use leptos_router::params::ParamsMap;
use slotwise_api::{RunFilter, RunPage, Status, User};

use self::cancel::{CancelBar, Selection};
use self::filters::Filters;
use self::table::RunTable;
use crate::parts::{Empty, Reconnecting, loaded, status_name};
use crate::{api, browser, live};

const PAGE_SIZE: u32 = 50;
const REFRESH: Duration = Duration::from_secs(2);

pub fn url(filter: &RunFilter) -> String {
    browser::address("/runs", filter)
}

/// The address of the first page, once `filter` has been changed.
fn changed(filter: &RunFilter, change: &dyn Fn(&mut RunFilter)) -> String {
    let mut filter = RunFilter { before: None, ..filter.clone() };
    change(&mut filter);
    url(&filter)
}

fn filter_of(query: &ParamsMap) -> RunFilter {
    let text = |key| query.get(key).filter(|text| !text.is_empty());
    RunFilter {
        search: text("search"),
        status: Status::ALL.into_iter().find(|it| query.get_str("status") == Some(it.as_str())),
        team: text("team").map(Into::into),
        user: text("user").map(Into::into),
        pool: text("pool").map(Into::into),
        label: text("label"),
        before: text("before").map(Into::into),
        ..RunFilter::default()
    }
}

fn one_page(filter: &RunFilter) -> RunFilter {
    RunFilter { limit: Some(PAGE_SIZE), ..filter.clone() }
}

#[component]
pub fn RunsPage() -> impl IntoView {
    browser::title(|| "Runs".to_owned());
    let query = use_query_map();
    let filter = Memo::new(move |_| filter_of(&query.read()));
    let page = Resource::new(
        move || filter.get(),
        |filter| {
            let client = api::client();
            async move { client.runs(&one_page(&filter)).await.map(|page| (filter, page)) }
        },
    );
    let (seen, selection) = (RwSignal::new(Vec::new()), Selection::default());

    let tab = move |status: Option<Status>| {
        let current = move || (filter.read().status == status).to_string();
        let href = move || changed(&filter.read(), &|filter| filter.status = status);
        view! { <a href=href aria-current=current>{status.map_or("All", status_name)}</a> }
    };
    let submits = expect_context::<User>().submits();
    view! {
        <div class="page">
            <div class="page-head">
                <h1>"Runs"</h1>
                {submits.then(|| view! { <a class="button primary push" href="/">"New job"</a> })}
            </div>
            <section class="card" aria-label="Runs">
                <nav class="tabs ruled" aria-label="Status">
                    {tab(None)}
                    {Status::ALL.map(Some).map(tab).collect_view()}
                </nav>
                <Filters filter seen=seen.read_only() />
                {loaded(page, move |(filter, first)| view! { <FreshList filter first seen selection /> })}
                <CancelBar selection seen=seen.read_only() />
            </section>
        </div>
    }
}

#[component]
fn FreshList(
    filter: RunFilter,
    first: RunPage,
    seen: RwSignal<Vec<slotwise_api::RunSummary>>,
    selection: Selection,
) -> impl IntoView {
    let (is_filtered, is_paged) = (filter != RunFilter::default(), filter.before.is_some());
    let newest = changed(&filter, &|_| {});
    let filter = StoredValue::new(filter);
    let (page, lost, _) = live::poll(REFRESH, first, move || {
        let filter = one_page(&filter.read_value());
        async move { api::client().runs(&filter).await }
    });
    Effect::new(move || {
        selection.keep_within(&page.read().runs);
        seen.set(page.read().runs.clone());
    });
    let older = Memo::new(move |_| {
        let next = page.read().next.clone()?;
        Some(changed(&filter.read_value(), &|filter| filter.before = Some(next.clone())))
    });
    view! {
        <Reconnecting when=lost />
        <Show when=move || !page.read().runs.is_empty() fallback=move || view! { <NoRuns is_filtered /> }>
            <RunTable page filter selection />
        </Show>
        <nav class="more" aria-label="Paging" hidden=move || !is_paged && older.read().is_none()>
            {is_paged.then(|| view! { <a class="button small" href=newest>"Newest"</a> })}
            {move || older.get().map(|href| view! { <a class="button small push" href=href>"Older"</a> })}
        </nav>
    }
    .into_any()
}

#[component]
fn NoRuns(is_filtered: bool) -> impl IntoView {
    let (title, help, link) = match (is_filtered, expect_context::<User>().submits()) {
        (true, _) => (
            "No runs match",
            "Runs appear here as soon as they do.",
            Some(("/runs", "See all runs")),
        ),
        (false, true) => (
            "No runs yet",
            "Start from a template: each one runs as it is.",
            Some(("/", "Open the editor")),
        ),
        (false, false) => ("No runs yet", "Your teams' runs appear here.", None),
    };
    view! {
        <Empty title>
            <p>{help}</p>
            {link.map(|(href, label)| view! { <a class="button" href=href>{label}</a> })}
        </Empty>
    }
}
