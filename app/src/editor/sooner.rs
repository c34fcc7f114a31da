//! Changes that would make the job start sooner, each applied with a click.

use leptos::prelude::*;
use slotwise_plan::Suggestion;
use slotwise_scheduler::Verdict;
use slotwise_spec::LineIndex;
use slotwise_units::{PoolName, Priority};

use super::codemirror::Handle;
use super::job::Job;
use super::problems::Edit;
use crate::browser;
use crate::waiting::suggestion;

/// All of the draft that a suggestion changes.
#[derive(Clone, PartialEq, Eq)]
struct Choices {
    text: String,
    pool: Option<PoolName>,
    priority: Priority,
}

#[derive(Clone, PartialEq, Eq)]
struct Applied {
    change: String,
    before: Choices,
    after: Choices,
}

fn choices(job: Job) -> Choices {
    let draft = job.kept.draft.read();
    Choices { text: draft.content.text.clone(), pool: draft.pool.clone(), priority: draft.priority }
}

#[component]
pub fn SoonerCard(job: Job, handle: Handle) -> impl IntoView {
    let found = job.forecasts.found;
    let verdict = Memo::new(move |_| job.outlook.get().map(|outlook| outlook.preview.verdict));
    let offered = Memo::new(move |_| match verdict.get() {
        _ if job.forecasts.has_failed.get() => Vec::new(),
        None | Some(Verdict::Now) => Vec::new(),
        Some(_) => found.read().suggestions.clone(),
    });
    // The edits hold only in the text that they were made for.
    let is_stale =
        Memo::new(move |_| found.read().question != job.question.get() || !job.is_fresh.get());
    let is_behind = browser::lasts(is_stale);

    let applied = RwSignal::new(None::<Applied>);
    let undoable = Memo::new(move |_| applied.get().filter(|it| it.after == choices(job)));
    let row = move |it: Suggestion| {
        let (label, chosen) = (format!("Apply {}", it.change), it.clone());
        let on_click = move |_| applied.set(Some(untrack(|| apply(job, handle, &chosen))));
        let button = view! {
            <button class="button small" aria-label=label disabled=is_stale on:click=on_click>"Apply"</button>
        };
        suggestion(&it, button)
    };
    let undo = move |Applied { change, before, .. }| {
        view! {
            <li>
                <p role="status">"Applied " <strong>{change}</strong></p>
                <button class="button small" on:click=move |_| restore(job, before.clone())>"Undo"</button>
            </li>
        }
    };
    view! {
        <Show when=move || !offered.read().is_empty() || undoable.read().is_some()>
            <section class="card padded sooner fades" class:behind=is_behind>
                <h2 class="card-title">
                    {move || if verdict.get() == Some(Verdict::Never) { "Make it fit" } else { "Start sooner" }}
                </h2>
                <ul class="suggestions">
                    {move || undoable.get().map(undo)}
                    {move || offered.get().into_iter().map(row).collect_view()}
                </ul>
            </section>
        </Show>
    }
}

/// The text is changed through its box, so that the change is one step of the box's own history.
fn apply(job: Job, handle: Handle, suggestion: &Suggestion) -> Applied {
    let before = choices(job);
    if suggestion.edits.is_empty() {
        let team = job.team.get().map(|team| team.name);
        job.kept.change(|draft| {
            draft.priority = suggestion.priority.unwrap_or(draft.priority);
            if suggestion.pool.is_some() {
                // The other pool's first team may be another than it was tried for.
                (draft.pool, draft.team) = (suggestion.pool.clone(), team);
            }
        });
    } else {
        let index = LineIndex::new(&before.text);
        let edits = suggestion.edits.iter().map(|edit| Edit::of(&index, &index.edit(edit)));
        handle.apply(&edits.collect::<Vec<_>>());
    }
    Applied { change: suggestion.change.clone(), before, after: choices(job) }
}

fn restore(job: Job, Choices { text, pool, priority }: Choices) {
    job.kept
        .change(|draft| (draft.content.text, draft.pool, draft.priority) = (text, pool, priority));
}
