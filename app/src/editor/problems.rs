//! What is underlined in the text, and the list of it: the validator's diagnostics, and the values
//! that keep the job from starting.

use std::collections::BTreeSet;

use leptos::prelude::*;
use serde::Serialize;
use slotwise_plan::{Field, Preview};
use slotwise_scheduler::Verdict;
use slotwise_spec::{Checked, Diagnostic, LineIndex, Severity, Span, TaskSpans};
use slotwise_units::Arrange;

use crate::parts::{Icon, Prose, Tone};
use crate::words;

/// More than this is no help to anyone, and would slow the typing that mends it.
const MOST_SHOWN: usize = 100;

/// `from` and `to` count UTF-16 units, here and in [`Edit`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub from: usize,
    pub to: usize,
    line: usize,
    column: usize,
    severity: Severity,
    message: String,
    help: Option<String>,
    fixes: Vec<Fix>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
struct Fix {
    label: String,
    edits: Vec<Edit>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Edit {
    from: usize,
    to: usize,
    insert: String,
}

impl Edit {
    pub fn of(index: &LineIndex, edit: &slotwise_spec::Edit) -> Self {
        let (from, to) = (index.to_utf16(edit.span.start), index.to_utf16(edit.span.end));
        Self { from, to, insert: edit.text.clone() }
    }
}

/// `preview` and `advice` must be those of the same text.
pub fn find(
    text: &str,
    checked: &Checked,
    preview: Option<&Preview>,
    advice: &[Diagnostic],
) -> Vec<Problem> {
    let obstacles = preview.map(|preview| obstacles(checked, preview)).unwrap_or_default();
    locate(text, checked.diagnostics.iter().chain(&obstacles).chain(advice))
}

/// Errors come first.
pub fn locate<'a>(text: &str, found: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<Problem> {
    let mut all: Vec<_> = found.into_iter().collect();
    all.arrange_by_key(|diagnostic| (diagnostic.severity, diagnostic.span));
    let index = LineIndex::new(text);
    all.into_iter().take(MOST_SHOWN).map(|diagnostic| problem(&index, diagnostic)).collect()
}

fn obstacles(checked: &Checked, preview: &Preview) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    // Tasks that share a resource spec would each say the same of it.
    let mut marked = BTreeSet::new();
    for (task, spans) in preview.tasks.iter().zip(&checked.task_spans) {
        for reason in &task.reasons {
            let value = reason.field.and_then(|field| span_of(field, spans));
            let message = format!("`{}` {}", task.name, reason.message);
            let obstacle = match (task.verdict, value) {
                (Verdict::Never, _) => {
                    Diagnostic::error("never", value.unwrap_or(spans.name), message)
                }
                (_, Some(value)) => Diagnostic::warning("later", value, message),
                (_, None) => continue,
            };
            if marked.insert(obstacle.span) {
                found.push(obstacle);
            }
        }
    }
    found
}

fn span_of(field: Field, spans: &TaskSpans) -> Option<Span> {
    match field {
        Field::Cpu => spans.cpu,
        Field::Memory => spans.memory,
        Field::Storage => spans.storage,
        Field::Gpus => spans.gpus,
        Field::GpuModel => spans.gpu_model,
        Field::Platform => spans.platform,
        Field::Replicas => spans.replicas,
        Field::MinAvailable => spans.min_available.or(spans.replicas),
        Field::SharedVolume => spans.volume_size,
        _ => None,
    }
}

fn problem(index: &LineIndex, diagnostic: &Diagnostic) -> Problem {
    let fix = |fix: &slotwise_spec::Fix| Fix {
        label: fix.title.replace('`', ""),
        edits: fix.edits.iter().map(|edit| Edit::of(index, edit)).collect(),
    };
    let position = index.position(diagnostic.span.start);
    Problem {
        from: index.to_utf16(diagnostic.span.start),
        to: index.to_utf16(diagnostic.span.end),
        line: position.line,
        column: position.column,
        severity: diagnostic.severity,
        message: words::sentence(&diagnostic.message),
        help: diagnostic.help.as_ref().map(words::sentence),
        fixes: diagnostic.fixes.iter().map(fix).collect(),
    }
}

/// What the list says of a problem. Its offsets change with each key before it, and this does not.
#[derive(Clone, PartialEq, Eq)]
struct Entry {
    place: String,
    severity: Severity,
    message: String,
    help: Option<String>,
    fixes: Vec<String>,
}

impl Entry {
    fn of(problem: &Problem) -> Self {
        Self {
            place: format!("{}:{}", problem.line, problem.column),
            severity: problem.severity,
            message: problem.message.clone(),
            help: problem.help.clone(),
            fixes: problem.fixes.iter().map(|fix| fix.label.clone()).collect(),
        }
    }
}

#[component]
pub fn ProblemList(
    problems: Memo<Vec<Problem>>,
    on_show: Callback<(usize, usize)>,
    on_fix: Callback<Vec<Edit>>,
) -> impl IntoView {
    let row = move |at: usize, entry: Entry| {
        let (tone, severity) = match entry.severity {
            Severity::Error => (Tone::Bad, "Error at "),
            Severity::Warning => (Tone::Warn, "Warning at "),
        };
        let problem = move || problems.read_untracked().get(at).cloned();
        let show = move |_| _ = problem().map(|it| on_show.run((it.from, it.to)));
        let fix = move |(which, label): (usize, String)| {
            let fix = move || problem()?.fixes.into_iter().nth(which);
            let apply = move |_| _ = fix().map(|fix| on_fix.run(fix.edits));
            view! { <button class="button small" on:click=apply>{label}</button> }
        };
        view! {
            <li data-tone=tone.name()>
                <button class="problem" on:click=show>
                    <Icon glyph=tone.glyph() />
                    <span class="unseen">{severity}</span>
                    <span class="place">{entry.place}</span>
                    <span>
                        <Prose text=entry.message />
                        {entry.help.map(|text| view! { " " <span class="muted"><Prose text /></span> })}
                    </span>
                </button>
                {entry.fixes.into_iter().enumerate().map(fix).collect_view()}
            </li>
        }
    };
    let at_place = move |at: usize| {
        let entry = Memo::new(move |_| problems.read().get(at).map(Entry::of));
        move || entry.get().map(|entry| row(at, entry))
    };
    let count = Memo::new(move |_| problems.read().len());
    view! {
        <ul class="problems" aria-label="Problems">
            <For each=move || 0..count.get() key=|at| *at children=at_place />
            <Show when=move || count.get() == 0>
                <li data-tone=Tone::Good.name()>
                    <span class="problem muted"><Icon glyph=Tone::Good.glyph() />"No problems"</span>
                </li>
            </Show>
        </ul>
    }
}
