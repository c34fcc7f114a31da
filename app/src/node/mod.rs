//! One node: its layout, who holds what, and what is out of service and why.

mod actions;
pub mod labels;
mod layout;
mod question;
mod tables;

use std::time::Duration;

use leptos::prelude::*;
use leptos_router::hooks::{use_navigate, use_params_map};
use leptos_router::location::Url;
use slotwise_api::agent::{GpuProblemKind, Runtime};
use slotwise_api::{NodeAction, NodeDetail, NodeView};
use slotwise_units::NodeName;

use crate::parts::{Notice, Prose, Reconnecting, Simulated, Tone, loaded};
use crate::{api, browser, cluster, fleet, live, words};
pub use actions::Actions;

/// Readings have no event stream, and agents send them less often than this.
const REFRESH: Duration = Duration::from_secs(2);

pub fn url(node: &NodeName) -> String {
    format!("/nodes/{}", Url::escape(node.as_str()))
}

#[component]
pub fn NodePage() -> impl IntoView {
    let params = use_params_map();
    let data = Resource::new(
        move || NodeName::from(params.read().get_str("name").unwrap_or_default()),
        |name| {
            let client = api::client();
            async move { client.node(&name).await }
        },
    );
    loaded(data, |first| view! { <LiveNode first /> })
}

#[component]
fn LiveNode(first: NodeDetail) -> impl IntoView {
    let name = StoredValue::new(first.node.usage.name.clone());
    browser::title(move || name.read_value().to_string());
    let (node, lost, refresh) = live::poll(REFRESH, first, move || {
        let name = name.get_value();
        async move { api::client().node(&name).await }
    });
    let navigate = use_navigate();
    let on_done = Callback::new(move |action| match action {
        NodeAction::Remove => navigate(fleet::PATH, Default::default()),
        _ => refresh.run(()),
    });
    let actions = Actions::new(name.get_value(), on_done);
    let offered = Memo::new(move |_| offered(&node.read()));
    let notices = Memo::new(move |_| notices(&node.read()));
    let notes = Memo::new(move |_| node.read().node.notes.clone());

    let notice = move |(tone, text, action): (Tone, String, Option<NodeAction>)| match action
        .and_then(|action| actions.offer(action))
    {
        Some(action) => view! { <Notice tone action><Prose text /></Notice> }.into_any(),
        None => view! { <Notice tone><Prose text /></Notice> }.into_any(),
    };
    view! {
        <div class="page">
            <div class="page-head">
                <h1>{name.read_value().to_string()}</h1>
                {move || identity(&node.read())}
                <div class="push row">{move || offered.get().into_iter().map(|action| actions.button(action)).collect_view()}</div>
            </div>
            <Reconnecting when=lost />
            {actions.outcome()}
            {move || notices.get().into_iter().map(notice).collect_view()}
            {move || node.with(|node| cluster::totals(None, node.node.usage.used, node.node.usage.total))}
            {move || layout::draw(&node.read())}
            <tables::Devices node actions />
            {move || tables::holders(&node.read())}
            {move || tables::links(&node.read().devices)}
            <Show when=move || !notes.read().is_empty()>
                <section class="card" aria-label="Limits">
                    <div class="card-head"><h2 class="card-title">"What this node cannot do or enforce"</h2></div>
                    <ul class="node-notes">
                        {move || notes.get().into_iter().map(|note| view! { <li><Prose text=words::sentence(note) /></li> }).collect_view()}
                    </ul>
                </section>
            </Show>
        </div>
    }
}

pub const fn state(node: &NodeView) -> (Tone, &'static str) {
    match (node.usage.online, node.usage.drained) {
        _ if node.revoked => (Tone::Bad, "Revoked"),
        (false, _) => (Tone::Bad, "Offline"),
        (true, true) => (Tone::Warn, "Drained"),
        (true, false) => (Tone::Good, "Online"),
    }
}

/// What an admin can do to the whole node.
fn offered(detail: &NodeDetail) -> Vec<NodeAction> {
    let node = &detail.node;
    let mut offered = vec![
        match detail.drain {
            Some(_) => NodeAction::Undrain { gpu: None },
            None => NodeAction::Drain { gpu: None, reason: None },
        },
        NodeAction::Label { set: detail.admin_labels.clone(), remove: Vec::new() },
        NodeAction::Move { pool: node.pool.clone() },
    ];
    offered.extend((!detail.built_in && !node.revoked).then_some(NodeAction::Revoke));
    offered.extend((!detail.built_in || !node.usage.online).then_some(NodeAction::Remove));
    offered
}

fn identity(detail: &NodeDetail) -> impl IntoView + use<> {
    let node = &detail.node;
    let (tone, state) = state(node);
    let platform =
        node.usage.platform.as_ref().map(|platform| format!(" · {platform}")).unwrap_or_default();
    let runtime = match node.runtime {
        Runtime::Process => "processes",
        Runtime::Docker => "Docker",
        Runtime::Kubernetes => "Kubernetes",
    };
    view! {
        <span class="badge" role="status" data-tone=tone.name()>{state}</span>
        {node.simulated.then(Simulated)}
        <p class="muted">
            <a href=cluster::url(&node.pool)>{format!("Pool {}", node.pool)}</a>
            {format!("{platform} · {runtime} · {}", node.address)}
        </p>
        {labels::shown(&node.labels)}
    }
}

/// What needs saying before anything else, each with what an admin can do about it.
fn notices(detail: &NodeDetail) -> Vec<(Tone, String, Option<NodeAction>)> {
    let mut notices = Vec::new();
    if detail.node.revoked {
        let text = "Its credential has been revoked, and its agent needs a new join token. What was running keeps its place until then.";
        notices.push((Tone::Bad, text.to_owned(), None));
    } else if !detail.node.usage.online {
        let text = "Its agent is not connected. What was running keeps its place until the node is heard from.";
        notices.push((Tone::Bad, text.to_owned(), None));
    }
    if let Some(drain) = &detail.drain {
        let text =
            format!("{} It finishes its work and gets no more.", words::sentence(drain.describe()));
        notices.push((Tone::Warn, text, None));
    }
    let problems = detail.devices.iter().filter_map(|device| device.problem.as_ref());
    let missing = problems.filter(|problem| problem.kind == GpuProblemKind::Missing).count();
    if missing > 0 {
        let verb = if missing == 1 { "is" } else { "are" };
        let text = format!(
            "{missing} of {} {verb} missing. The node serves with the rest.",
            words::count(detail.devices.len(), "GPU")
        );
        notices.push((Tone::Warn, text, Some(NodeAction::Accept)));
    }
    for diagnostic in &detail.node.usage.slot_diagnostics {
        let (tone, lead) = match diagnostic.is_error() {
            true => {
                (Tone::Bad, "The node keeps its last good layout, as its slot rules have an error.")
            }
            false => (Tone::Warn, "In the slot rules:"),
        };
        notices.push((tone, format!("{lead} {diagnostic}"), None));
    }
    notices
}
