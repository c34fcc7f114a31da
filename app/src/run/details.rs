//! The tabs at the foot of a run's page. The tab and the task are kept in the address.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use slotwise_units::{AttemptId, RunId, Timestamp};

use super::choice::Choice;
use super::events::Events;
use super::log::{Log, Together};
use super::outputs::Outputs;
use super::replicas::Listing;
use super::usage::Usage;
use super::{Watched, url};
use crate::parts::{Moment, Picker, Prose, Tabs, loaded};
use crate::{api, browser};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tab {
    Log,
    Usage,
    Outputs,
    Events,
    Spec,
}

const TABS: [Tab; 5] = [Tab::Log, Tab::Usage, Tab::Outputs, Tab::Events, Tab::Spec];
const NAMES: &[&str] = &["Log", "Usage", "Outputs", "Events", "Spec"];

#[component]
pub fn Details(watched: Watched, listing: Listing) -> impl IntoView {
    let Watched { run, picked, chosen, attempt, .. } = watched;
    let wanted = use_query_map().read_untracked().get("tab").unwrap_or_default();
    let position = NAMES.iter().position(|name| name.eq_ignore_ascii_case(&wanted));
    let position = RwSignal::new(position.unwrap_or(0));
    let tab = Memo::new(move |_| TABS[position.get()]);
    keep_in_address(watched, position);

    let all = RwSignal::new(false);
    let together = Memo::new(move |_| all.get() && tab.get() == Tab::Log);
    Effect::watch(move || picked.track(), move |_, _, _| all.set(false), false);
    let options = Signal::derive(move || {
        let run = run.read();
        let mut choices = listing.choices(&run);
        choices.extend(Some(chosen.get()).filter(|chosen| !choices.contains(chosen)));
        let all = (tab.get() == Tab::Log && run.tasks.len() > 1).then(|| (None, "All".to_owned()));
        all.into_iter().chain(choices.into_iter().map(|it| (Some(it), it.name(&run)))).collect()
    });
    let on_pick = Callback::new(move |choice: Option<Choice>| match choice {
        Some(_) => picked.set(choice),
        None => all.set(true),
    });
    let in_picker = Signal::derive(move || Some((!together.get()).then(|| chosen.get())));
    let has_choice = move || {
        let is_of_attempt = matches!(tab.get(), Tab::Log | Tab::Usage | Tab::Outputs);
        is_of_attempt && run.with(|it| it.tasks.len() > 1 || it.tasks[0].attempts.len() > 1)
    };

    // It outlasts a change of task, so that one search can be tried on each.
    let search = RwSignal::new(String::new());
    let id = Memo::new(move |_| attempt.read().as_ref().map(|attempt| attempt.id));
    let of_attempt = move |show: &dyn Fn(AttemptId) -> AnyView| match id.get() {
        Some(id) => show(id),
        None => view! { <NotStarted watched /> }.into_any(),
    };
    let removed_at = Memo::new(move |_| {
        attempt.read().as_ref().and_then(|attempt| match tab.get() {
            Tab::Log => attempt.log_removed_at,
            _ => attempt.output_removed_at,
        })
    });
    let unless_removed = move |what, show: &dyn Fn(AttemptId) -> AnyView| match removed_at.get() {
        Some(moment) => view! { <Removed what moment /> }.into_any(),
        None => of_attempt(show),
    };
    let content = move || match tab.get() {
        Tab::Log if together.get() => view! { <Together watched listing search /> }.into_any(),
        Tab::Log => unless_removed("log", &|id| view! { <Log watched id search /> }.into_any()),
        Tab::Usage => of_attempt(&|id| view! { <Usage watched id /> }.into_any()),
        Tab::Outputs => unless_removed("output", &|id| view! { <Outputs watched id /> }.into_any()),
        Tab::Events => view! { <Events run /> }.into_any(),
        Tab::Spec => view! { <Spec id=run.read_untracked().summary.id.clone() /> }.into_any(),
    };
    view! {
        <section class="card details" aria-label="Details" node_ref=watched.details>
            <div class="details-head">
                <Tabs label="Details" names=NAMES chosen=position />
                <Show when=has_choice><Picker label="Task" options chosen=in_picker on_pick /></Show>
            </div>
            <div on:focusin=move |_| if !together.get_untracked() { watched.hold() }>{content}</div>
        </section>
    }
    .into_any()
}

/// Goes past the router, so that the page neither scrolls nor adds to the browser's history.
fn keep_in_address(watched: Watched, tab: RwSignal<usize>) {
    let address = move || {
        let run = watched.run.read_untracked();
        let mut query = watched.picked.get().map_or_else(Vec::new, |choice| choice.query(&run));
        query.extend((tab.get() != 0).then(|| ("tab", NAMES[tab.get()].to_lowercase())));
        browser::address(&url(&run.summary.id), &query)
    };
    let write = |address: &String, _: Option<&String>, _| {
        let Ok(history) = window().history() else { return };
        let _ =
            history.replace_state_with_url(&history.state().unwrap_or_default(), "", Some(address));
    };
    Effect::watch(address, write, false);
}

#[component]
fn NotStarted(watched: Watched) -> impl IntoView {
    let why = move || {
        let (run, chosen) = (watched.run.read(), watched.chosen.get());
        let has = if run.tasks[chosen.position].status.has_ended() { "never" } else { "has not" };
        let text = format!("`{}` {has} started.", chosen.name(&run));
        view! { <Prose text /> }
    };
    view! { <p class="nothing">{why}</p> }
}

#[component]
fn Removed(what: &'static str, moment: Timestamp) -> impl IntoView {
    view! {
        <p class="nothing">
            {format!("This {what} was past its retention time, and was removed (")} <Moment moment /> ")."
        </p>
    }
}

#[component]
fn Spec(id: RunId) -> impl IntoView {
    let source = Resource::new(
        move || id.clone(),
        |id| {
            let client = api::client();
            async move { client.run_source(&id).await }
        },
    );
    loaded(source, |source| {
        let has_values = !source.values.is_empty();
        let values = source.values.into_iter();
        let values = values.map(|(key, value)| view! { <div><dt>{key}</dt><dd>{value}</dd></div> });
        view! {
            {has_values.then(|| view! { <dl class="facts" aria-label="Template values">{values.collect_view()}</dl> })}
            <pre class="source scrolls" role="group" aria-label="The submitted text" tabindex="0">
                <code>{source.text}</code>
            </pre>
        }
    })
}
