//! A pool's queue in order, kept fresh.

use std::time::Duration;

use leptos::prelude::*;
use leptos_router::hooks::{use_navigate, use_query_map};
use leptos_router::location::Url;
use slotwise_api::{PoolSummary, Queue, QueueRange, WaitingGroup};
use slotwise_units::{PoolName, RunId};

use super::explanation::{Suggestions, outlook, reasons};
use super::{name, shape, soon};
use crate::parts::{Elapsed, Empty, NoPools, PoolPicker, Reconnecting, loaded};
use crate::{api, browser, live, words};

const PAGE_SIZE: u32 = 50;
const REFRESH: Duration = Duration::from_secs(2);

#[component]
pub fn QueuePage() -> impl IntoView {
    browser::title(|| "Queue".to_owned());
    let query = use_query_map();
    let wanted = move || {
        let offset = query.read().get_str("offset").and_then(|offset| offset.parse().ok());
        let range = QueueRange { offset: offset.unwrap_or(0), limit: Some(PAGE_SIZE) };
        (query.read().get_str("pool").map(PoolName::from), range)
    };
    let data = Resource::new(wanted, |(wanted, range)| {
        let client = api::client();
        async move {
            let pools = client.pools().await?;
            let usual = pools.iter().find(|pool| !pool.teams.is_empty()).or(pools.first());
            let Some(name) = wanted.or(usual.map(|pool| pool.name.clone())) else {
                return Ok(None);
            };
            Ok(Some((pools, range, client.queue(&name, range).await?)))
        }
    });
    loaded(data, |data| match data {
        Some((pools, range, first)) => view! { <FreshQueue pools range first /> }.into_any(),
        None => view! { <NoPools /> }.into_any(),
    })
}

fn url(pool: &PoolName, offset: u32) -> String {
    let offset = if offset > 0 { format!("&offset={offset}") } else { String::new() };
    format!("/queue?pool={}{offset}", Url::escape(pool.as_str()))
}

#[component]
fn FreshQueue(pools: Vec<PoolSummary>, range: QueueRange, first: Queue) -> impl IntoView {
    let pool = Signal::stored(first.pool.clone());
    let (queue, lost, _) = live::poll(REFRESH, first, move || {
        let pool = pool.get_untracked();
        async move { api::client().queue(&pool, range).await }
    });
    let navigate = use_navigate();
    let on_pick = Callback::new(move |pool| navigate(&url(&pool, 0), Default::default()));
    let length = Memo::new(move |_| queue.read().length);
    let waiting = move || {
        (length.get() > 0).then(|| format!("{} waiting", words::count(length.get(), "group")))
    };
    let paging = move || {
        let link = |label, class, offset| view! { <a class=class href=url(&pool.get(), offset)>{label}</a> };
        let next = range.offset.saturating_add(PAGE_SIZE);
        let front = (range.offset > 0).then(|| link("Front of the queue", "button small", 0));
        let next = (next < length.get()).then(|| link("Further back", "button small push", next));
        (front.is_some() || next.is_some())
            .then(|| view! { <nav class="more" aria-label="Paging">{front} {next}</nav> })
    };
    view! {
        <div class="page">
            <div class="page-head">
                <h1>"Queue"</h1>
                <span class="muted" role="status">{waiting}</span>
                <div class="push"><PoolPicker pools chosen=pool on_pick /></div>
            </div>
            <Reconnecting when=lost />
            <section class="card">
                <Show
                    when=move || !queue.read().groups.is_empty()
                    fallback=move || view! { <Nothing paged={ range.offset > 0 } /> }
                >
                    <QueueTable queue />
                </Show>
                {paging}
            </section>
        </div>
    }
}

#[component]
fn Nothing(paged: bool) -> impl IntoView {
    view! {
        <Empty title=if paged { "The queue is not this long" } else { "Nothing is waiting" }>
            <p>"Work that cannot start at once is listed here, with when it will and why."</p>
        </Empty>
    }
}

/// One's own group keeps its row, open or closed, as it moves up. Others have only their places.
#[derive(Clone, PartialEq, Eq, Hash)]
enum RowKey {
    Own(RunId, String),
    Other(Option<u32>),
}

fn key_of(group: &WaitingGroup) -> RowKey {
    match &group.work.names {
        Some(names) => RowKey::Own(names.run.clone(), names.group.clone()),
        None => RowKey::Other(group.position),
    }
}

#[component]
fn QueueTable(queue: Memo<Queue>) -> impl IntoView {
    let keys = move || queue.read().groups.iter().map(key_of).collect::<Vec<_>>();
    view! {
        <div class="scrolls">
            <table class="table queue">
                <thead>
                    <tr>
                        <th class="place">"#"</th>
                        <th>"Run"</th>
                        <th class="wide-only">"Team"</th>
                        <th class="wide-only">"Priority"</th>
                        <th>"Needs"</th>
                        <th class="wide-only figure">"Waited"</th>
                        <th class="figure">"Starts"</th>
                    </tr>
                </thead>
                <For each=keys key=RowKey::clone children=move |key| view! { <Row queue key /> } />
            </table>
        </div>
    }
}

#[component]
fn Row(queue: Memo<Queue>, key: RowKey) -> impl IntoView {
    let own = if let RowKey::Own(id, _) = &key { Some(id.clone()) } else { None };
    let group =
        Memo::new(move |_| queue.read().groups.iter().find(|it| key_of(it) == key).cloned());
    let explanation = own.map(|id| view! { <Explanation id group /> });
    view! { <tbody>{move || group.read().as_ref().map(facts)} {explanation}</tbody> }
}

fn facts(group: &WaitingGroup) -> impl IntoView + use<> {
    let names = group.work.names.as_ref();
    let (since, basis) = (group.waiting_since, group.basis.clone());
    view! {
        <tr>
            <td class="place muted">{group.position}</td>
            <th scope="row">{name(names)}</th>
            <td class="wide-only">{names.map_or("–".to_owned(), |names| names.team.to_string())}</td>
            <td class="wide-only">{words::priority(group.work.priority)}</td>
            <td>{shape(&group.work)}</td>
            <td class="wide-only figure"><Elapsed start=since end=None /></td>
            <td class="figure" title=basis>{soon(group.starts_at)}</td>
        </tr>
    }
}

#[component]
fn Explanation(id: RunId, group: Memo<Option<WaitingGroup>>) -> impl IntoView {
    let open = RwSignal::new(false);
    let more = move || {
        let outlook = move || group.read().as_ref().map(outlook);
        open.get().then(|| view! { {outlook} <Suggestions id=id.clone() /> })
    };
    view! {
        <tr class="explanation">
            <td></td>
            <td colspan="6">
                <div class="stack">
                    <div class="reason">
                        {move || group.read().as_ref().map(reasons)}
                        <button
                            class="link"
                            aria-expanded=move || open.get().to_string()
                            on:click=move |_| open.update(|open| *open = !*open)
                        >
                            {move || if open.get() { "Hide details" } else { "Details" }}
                        </button>
                    </div>
                    {more}
                </div>
            </td>
        </tr>
    }
}
