//! Why one run waits, the work ahead of it, and what would start sooner.

use std::time::Duration;

use leptos::prelude::*;
use slotwise_api::{WaitingGroup, Why, WorkAhead};
use slotwise_plan::Suggestion;
use slotwise_units::RunId;

use super::{name, shape, soon, suggestion};
use crate::parts::{Prose, Reconnecting};
use crate::{api, live, words};

const REFRESH: Duration = Duration::from_secs(4);
const NODES_SHOWN: usize = 4;
const GROUPS_SHOWN: usize = 3;

fn follow(id: RunId) -> (Memo<Option<Why>>, ReadSignal<bool>) {
    let (why, lost, _) = live::poll(REFRESH, None, move || {
        let id = id.clone();
        async move { api::client().why(&id).await.map(Some) }
    });
    (why, lost)
}

/// The card on a run's page. It is there while some of the run is in the queue.
#[component]
pub fn RunWaits(id: RunId) -> impl IntoView {
    let (why, _) = follow(id);
    move || {
        let why = why.get()?;
        let queued = why.groups.iter().filter(|group| group.position.is_some());
        let more = queued.clone().count().checked_sub(1)?.saturating_sub(GROUPS_SHOWN - 1);
        let more = (more > 0)
            .then(|| view! { <p class="fine">"More of its groups wait behind these."</p> });
        let groups = queued.take(GROUPS_SHOWN).map(|group| {
            view! { <div class="stack">{reasons(group)} {outlook(group)}</div> }
        });
        Some(view! {
            <section class="card padded stack waits" aria-label="Why it waits">
                <h2>{why.headline.clone()}</h2>
                {groups.collect_view()}
                {more}
                {sooner(&why.suggestions)}
            </section>
        })
    }
}

/// What a row of the queue opens to. The search for suggestions is made only then.
#[component]
pub fn Suggestions(id: RunId) -> impl IntoView {
    let (why, lost) = follow(id);
    let found = move || match why.read().as_ref().map(|why| sooner(&why.suggestions)) {
        Some(Some(list)) => list.into_any(),
        Some(None) => {
            view! { <p class="fine">"No change was found that starts it sooner."</p> }.into_any()
        }
        None => view! { <p class="fine" role="status">"Looking for ways to start sooner…"</p> }
            .into_any(),
    };
    view! { <Reconnecting when=lost /> {found} }
}

pub fn reasons(group: &WaitingGroup) -> impl IntoView + use<> {
    let lines =
        group.reasons.iter().map(|it| view! { <p><Prose text=format!("{}.", it.message) /></p> });
    view! { <div>{lines.collect_view()}</div> }
}

/// Its start, what that rests on, and the work ahead.
pub fn outlook(group: &WaitingGroup) -> impl IntoView + use<> {
    let mut nodes: Vec<_> = group.nodes.iter().take(NODES_SHOWN).map(ToString::to_string).collect();
    let more = group.nodes.len() - nodes.len();
    nodes.extend((more > 0).then(|| format!("{more} more")));
    let start = group.starts_at.map(|at| {
        view! { "It starts " {soon(Some(at))} {format!(" on {}. ", nodes.join(", "))} }
    });
    let place = group.position.map(|position| format!("Number {position} in the queue. "));
    let ahead = (!group.ahead.is_empty()).then(|| work_ahead(&group.ahead));
    view! { <p class="muted">{place} {start} {group.basis.clone()}</p> {ahead} }
}

fn work_ahead(ahead: &[WorkAhead]) -> impl IntoView + use<> {
    let row = |it: &WorkAhead| {
        let starts = if it.running { "running".into_any() } else { soon(it.starts_at).into_any() };
        view! {
            <tr>
                <th scope="row">{name(it.work.names.as_ref())}</th>
                <td class="wide-only">{words::priority(it.work.priority)}</td>
                <td>{shape(&it.work)}</td>
                <td class="figure">{starts}</td>
                <td class="figure">{soon(it.ends_at)}</td>
            </tr>
        }
    };
    view! {
        <div class="scrolls">
            <table class="table tight ahead">
                <thead>
                    <tr>
                        <th>"Work ahead"</th>
                        <th class="wide-only">"Priority"</th>
                        <th>"Takes"</th>
                        <th class="figure">"Starts"</th>
                        <th class="figure">"Ends"</th>
                    </tr>
                </thead>
                <tbody>{ahead.iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
}

fn sooner(suggestions: &[Suggestion]) -> Option<impl IntoView + use<>> {
    suggestions.first()?;
    Some(view! {
        <div>
            <h3 class="card-title">"Start sooner"</h3>
            <p class="fine">"Cancel the run, and submit it again with one of these changes."</p>
            <ul class="suggestions">{suggestions.iter().map(|it| suggestion(it, ())).collect_view()}</ul>
        </div>
    })
}
