//! What the team's earlier runs say that the job should ask for, each change applied with a click.

use leptos::prelude::*;
use slotwise_plan::{Sizing, right_size};
use slotwise_spec::{Diagnostic, LineIndex, Position, Span, apply_located};

use super::content::Content;
use super::hints::Advice;
use super::job::Job;
use crate::browser;
use crate::parts::{Icon, Tone};

#[derive(Clone, PartialEq, Eq)]
struct Applied {
    change: String,
    before: String,
    after: String,
}

#[component]
pub fn SizingCard(job: Job) -> impl IntoView {
    // It takes another reading of the text, so it waits for a pause in the typing.
    let found = RwSignal::new((Content::default(), Vec::<Sizing>::new()));
    let find = move || {
        let (content, checked) = (job.content.get_untracked(), job.checked.read_untracked());
        if checked.workflow.is_some() {
            let history = job.history.read_untracked();
            let advice = content.with_source(|source| right_size(source, &checked, &history));
            found.set((content, advice));
        }
    };
    let offered = Memo::new(move |_| match job.history.read().tasks.is_empty() {
        true => Vec::new(),
        false => found.read().1.clone(),
    });
    Effect::new(move || {
        if job.content.with(|_| !job.history.read().tasks.is_empty()) {
            browser::after_a_pause(find);
        }
    });
    // The edits hold only in the text that they were made for.
    let is_stale = Memo::new(move |_| found.read().0 != *job.content.read());
    Effect::new(move || {
        let advice = match offered.get() {
            none if none.is_empty() => Advice::default(),
            some => in_the_text(&job.content.read().text, &found.read().0.text, &some),
        };
        if *job.advice.read_untracked() != advice {
            job.advice.set(advice);
        }
    });

    let applied = RwSignal::new(None::<Applied>);
    let undoable =
        Memo::new(move |_| applied.get().filter(|it| it.after == job.content.read().text));
    let row = move |Sizing { tasks, evidence, change, too_small, edits, .. }| {
        let (label, named, has_edits) =
            (format!("Apply {change}"), change.clone(), !edits.is_empty());
        let apply = move |_| {
            let before = job.content.read_untracked().text.clone();
            let after = apply_located(&before, &edits);
            job.kept.type_text(after.clone());
            applied.set(Some(Applied { change: named.clone(), before, after }));
            find();
        };
        view! {
            <li data-tone=Tone::Warn.name()>
                {too_small.then(|| view! { <Icon glyph=Tone::Warn.glyph() /> })}
                <p><strong>{change}</strong> {format!(" since {tasks} {evidence}")}</p>
                <span class="fine" hidden=has_edits>"Set by the template"</span>
                <button class="button small" aria-label=label hidden=!has_edits disabled=is_stale on:click=apply>"Apply"</button>
            </li>
        }
    };
    let undo = move |Applied { change, before, .. }| {
        let restore = move |_| {
            job.kept.type_text(before.clone());
            find();
        };
        view! {
            <li>
                <p role="status">"Applied " <strong>{change}</strong></p>
                <button class="button small" on:click=restore>"Undo"</button>
            </li>
        }
    };
    view! {
        <Show when=move || !offered.read().is_empty() || undoable.read().is_some()>
            <section class="card padded sizing fades">
                <h2 class="card-title">"Right size"</h2>
                <ul class="suggestions">
                    {move || undoable.get().map(undo)}
                    {move || offered.get().into_iter().map(row).collect_view()}
                </ul>
            </section>
        </Show>
    }
}

/// A hint beside each value, and a warning on one that is too small. They stay on the lines that
/// are still as they were in the text that they were `made_for`.
fn in_the_text(text: &str, made_for: &str, all: &[Sizing]) -> Advice {
    let (index, mut advice) = (LineIndex::new(text), Advice::default());
    for Sizing { tasks, evidence, too_small, line, .. } in all {
        let Some(line) = *line else { continue };
        let written =
            text.lines().nth(line - 1).filter(|it| made_for.lines().nth(line - 1) == Some(it));
        let Some(written) = written else { continue };
        let end = index.offset(Position { line, column: 1 }) + written.len();
        let span = Span::new(end - written.trim_start().len(), end);
        match too_small {
            true => advice.diagnostics.push(Diagnostic::warning(
                "too-small",
                span,
                format!("`{tasks}` {evidence}"),
            )),
            false => advice.hints.push((span, evidence.clone())),
        }
    }
    advice
}
