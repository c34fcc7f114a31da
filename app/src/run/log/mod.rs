//! An attempt's log. The server turns it into lines, and the page holds only those near the view.

mod feed;
mod line;
mod pane;
mod scroll;
mod search;
mod together;

use leptos::prelude::*;
use slotwise_api::{ByteRange, paths};
use slotwise_units::AttemptId;

use self::feed::Held;
use self::pane::{Pane, Viewport};
use self::search::{Search, SearchBox};
pub use self::together::{Excerpt, Together};
use super::Watched;
use crate::parts::{Glyph, Icon, Notice, Tone};
use crate::words;

#[component]
pub fn Log(watched: Watched, id: AttemptId, search: RwSignal<String>) -> impl IntoView {
    let (text, length, held) = (search, watched.log_length(id), RwSignal::new(Held::default()));
    let (viewport, search) = (Viewport::over(held), Search::start(id, length, text));
    let failure = feed::follow(id, length, Signal::derive(move || viewport.wanted()), held);
    let ended =
        Memo::new(move |_| watched.attempt.read().as_ref().is_some_and(|it| it.status.has_ended()));
    let silence = move || {
        let wording = match (held.read().log.total, length.get().is_zero()) {
            (1.., _) => return None,
            (0, false) if held.read().log.log_bytes.is_zero() => "Loading…",
            _ if ended.get() => "This task printed nothing.",
            _ => "Waiting for output…",
        };
        Some(view! { <p class="nothing">{wording}</p> })
    };
    let extent = move || {
        let held = held.read();
        let lines = words::count(words::thousands(held.log.total), "line");
        held.progress().or((held.log.total > 0).then_some(lines))
    };
    let file = watched.run.with_untracked(|run| {
        let name = watched.chosen.get_untracked().name(run).replace('#', "");
        format!("{}-{}.log", run.summary.id, name.replace(", ", "-").replace(' ', "-"))
    });
    let following = viewport.following;
    Effect::new(move || {
        if !following.get() {
            watched.hold();
        }
    });
    view! {
        <div class="card-head tools">
            <SearchBox text search />
            <span class="fine push extent">{extent}</span>
            <a class="button small" href=paths::log(id, ByteRange::default()) download=file aria-label="Download the log">
                <Icon glyph=Glyph::Download />
                <span class="wide-only">"Download"</span>
            </a>
        </div>
        {trouble(Signal::derive(move || failure.get().or_else(|| search.failure.get())))}
        <Pane viewport held search>{silence}</Pane>
        <button class="button small follow" hidden=following on:click=move |_| following.set(true)>
            {move || if ended.get() { "Go to the end" } else { "Follow the end" }}
        </button>
    }
    .into_any()
}

fn trouble(failure: Signal<Option<String>>) -> impl IntoView {
    move || {
        failure.get().map(|why| view! { <Notice tone=Tone::Warn>{why} " Trying again…"</Notice> })
    }
}
