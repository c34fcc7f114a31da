//! The job file's text box with all its help, and the list of its problems.

use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;
use slotwise_api::CredentialView;
use slotwise_spec::{Format, LineIndex, Live, LiveValues};

use super::codemirror::{Handle, Help, TextBox, to_json};
use super::job::{Job, detached};
use super::problems::{Edit, ProblemList};
use super::values::Known;
use super::{hints, start};
use crate::{api, browser};

#[component]
pub fn JobText(job: Job, handle: Handle, #[prop(into)] hidden: Signal<bool>) -> impl IntoView {
    let credentials = credentials(job);
    let answer = move |ask: fn(&str, usize, LiveValues) -> Option<String>| {
        Callback::new(move |(text, offset): (String, usize)| {
            let (pool, pools) = (job.live.pool.read_untracked(), job.pools.read_value());
            let credentials = credentials.read_value();
            let known = Known { pool: pool.as_ref(), pools: &pools, credentials: &credentials };
            ask(&text, offset, &|kind: Live| known.values(kind))
        })
    };
    let hints = Memo::new(move |_| {
        let fresh = job.fresh_outlook.get()?;
        let (content, checked, advice) =
            (job.content.read(), job.checked.read(), job.advice.read());
        let time = |wait| start::time_of_day(fresh.steady.at, wait);
        Some(hints::of(&content.text, &checked.task_spans, &fresh, &advice.hints, &time))
    });
    let is_templated = Memo::new(move |_| job.checked.read().format == Format::Workflow);
    let help = Help { complete: answer(complete), explain: answer(explain), hints, is_templated };
    view! {
        <TextBox
            name="job.yaml"
            label="Job file"
            text=Signal::derive(move || job.content.read().text.clone())
            on_change=Callback::new(move |text| job.kept.type_text(text))
            problems=job.problems
            help
            handle
            hidden
        />
    }
}

/// `on_reveal` brings the job file's text box into view.
#[component]
pub fn JobProblems(job: Job, handle: Handle, on_reveal: Callback<()>) -> impl IntoView {
    let on_fix = Callback::new(move |edits: Vec<Edit>| {
        on_reveal.run(());
        handle.apply(&edits);
    });
    let on_show = Callback::new(move |(from, to)| {
        on_reveal.run(());
        // A hidden text box cannot take the focus.
        request_animation_frame(move || handle.select(from, to));
    });
    view! { <ProblemList problems=detached(job.problems) on_show on_fix /> }
}

/// The user's and the team's. They are asked for again on each return to the tab, since the user may
/// have left it to add one.
fn credentials(job: Job) -> StoredValue<Vec<CredentialView>> {
    let (known, visible) = (StoredValue::new(Vec::new()), browser::visible());
    Effect::new(move || {
        let Some(team) = job.team.get().filter(|_| visible()) else { return };
        spawn_local(async move {
            let client = api::client();
            let (own, shared) =
                (client.credentials().await, client.team_credentials(&team.name).await);
            let is_current = job.team.try_get_untracked() == Some(Some(team));
            if let (Ok(mut all), Ok(mut shared), true) = (own, shared, is_current) {
                // The user's own takes the place of the team's of the same name.
                shared.retain(|it| all.iter().all(|own| own.name != it.name));
                all.append(&mut shared);
                known.set_value(all);
            }
        });
    });
    known
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Completions {
    from: usize,
    to: usize,
    options: Vec<Completion>,
    are_all: bool,
}

#[derive(Serialize)]
struct Completion {
    label: String,
    insert: String,
    detail: String,
    help: String,
}

#[derive(Serialize)]
struct Hover {
    from: usize,
    to: usize,
    title: String,
    text: String,
}

fn complete(text: &str, offset: usize, live: LiveValues) -> Option<String> {
    let index = LineIndex::new(text);
    let found = slotwise_spec::complete(text, index.from_utf16(offset), live)?;
    let option = |slotwise_spec::Completion { label, insert, detail, doc, .. }| Completion {
        label,
        insert,
        detail,
        help: doc,
    };
    let (from, to) = (index.to_utf16(found.span.start), index.to_utf16(found.span.end));
    let options = found.items.into_iter().map(option).collect();
    Some(to_json(&Completions { from, to, options, are_all: found.are_all }))
}

fn explain(text: &str, offset: usize, live: LiveValues) -> Option<String> {
    let index = LineIndex::new(text);
    let found = slotwise_spec::hover(text, index.from_utf16(offset), live)?;
    let (from, to) = (index.to_utf16(found.span.start), index.to_utf16(found.span.end));
    Some(to_json(&Hover { from, to, title: found.title, text: found.doc }))
}
