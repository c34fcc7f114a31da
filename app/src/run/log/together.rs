//! The ends of many logs on one page. Lines carry no times, so logs cannot honestly be interleaved.

use leptos::prelude::*;
use slotwise_units::{AttemptId, Bytes};

use super::feed::{self, Held, Wanted};
use super::line::line;
use super::search::{Search, SearchBox};
use super::trouble;
use crate::parts::{ShowMore, StatusBadge};
use crate::run::Watched;
use crate::run::choice::Choice;
use crate::run::replicas::Listing;

const STEP: usize = 12;
const LINES_EACH: u32 = 4;

/// A log's last lines, or with a search that has found something, those at its first match.
#[component]
pub fn Excerpt(
    id: AttemptId,
    length: Memo<Bytes>,
    count: u32,
    #[prop(optional)] search: Option<Search>,
) -> impl IntoView {
    let held = RwSignal::new(Held::default());
    let around = move || search?.line.get().map(|line| line..line + u64::from(count));
    let wanted = Signal::derive(move || around().map_or(Wanted::Last(count), Wanted::Lines));
    let failure = feed::follow(id, length, wanted, held);
    let numbers = move || {
        let total = held.read().log.total;
        let wanted = around().unwrap_or(total.saturating_sub(count.into())..total);
        wanted.start..wanted.end.min(total)
    };
    let digits = move || format!("--digits: {}ch", held.read().log.total.to_string().len());
    view! {
        {trouble(failure.into())}
        {move || held.read().progress().map(|text| view! { <p class="fine padded">{text}</p> })}
        <div class="excerpt scrolls" style=digits tabindex="0" hidden=move || numbers().is_empty() || held.read().progress().is_some()>
            <For each=numbers key=|number| *number children=move |number| line(number, held, search) />
        </div>
    }
    .into_any()
}

#[component]
pub fn Together(watched: Watched, listing: Listing, search: RwSignal<String>) -> impl IntoView {
    let shown = RwSignal::new(STEP);
    let started = Memo::new(move |_| {
        let run = watched.run.read();
        let latest = |&position: &usize| Some((position, run.tasks[position].attempts.last()?.id));
        listing.matching.read().iter().filter_map(latest).collect::<Vec<_>>()
    });
    let total = Signal::derive(move || started.read().len());
    view! {
        <div class="card-head tools"><SearchBox text=search /></div>
        <Show when=move || total.get() == 0><p class="nothing">"None of these tasks has started."</p></Show>
        <For
            each=move || Vec::from_iter(started.read().iter().copied().take(shown.get()))
            key=|(_, id)| *id
            children=move |(position, id)| view! { <Tail watched position id search /> }
        />
        <ShowMore shown total step=STEP />
    }
}

#[component]
fn Tail(
    watched: Watched,
    position: usize,
    id: AttemptId,
    search: RwSignal<String>,
) -> impl IntoView {
    let (choice, length) = (Choice::latest(position), watched.log_length(id));
    let is_removed =
        watched.run.with_untracked(|run| choice.attempt(run)?.log_removed_at).is_some();
    let search = Search::start(id, length, if is_removed { RwSignal::default() } else { search });
    let status = Memo::new(move |_| watched.run.read().tasks[position].status);
    let remark = move || match length.get().is_zero() {
        true if is_removed => Some("Its log has been removed".to_owned()),
        true => Some("Nothing printed".to_owned()),
        false => search.failure.get().or_else(|| search.outcome(false)),
    };
    view! {
        <div class="tail" class:passed=move || !search.text.read().is_empty() && search.line.read().is_none()>
            <div class="row">
                <button class="link" title="Show its whole log" on:click=move |_| watched.picked.set(Some(choice))>
                    {choice.name(&watched.run.read_untracked())}
                </button>
                {move || view! { <StatusBadge status=status.get() /> }}
                <span class="fine">{remark}</span>
            </div>
            {(!is_removed).then(|| view! { <Excerpt id length count=LINES_EACH search /> })}
        </div>
    }
}
