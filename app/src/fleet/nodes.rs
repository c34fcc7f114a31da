//! The list of nodes.

use leptos::prelude::*;
use slotwise_api::NodeView;
use slotwise_units::NodeName;

use super::Fleet;
use crate::node::{self, Actions, labels};
use crate::parts::{Empty, ShowMore, Simulated};
use crate::words;

const SHOWN: usize = 50;

pub fn summary(nodes: &[NodeView]) -> String {
    let online = nodes.iter().filter(|node| node.usage.online).count();
    if nodes.is_empty() { String::new() } else { format!("{online} of {} online", nodes.len()) }
}

/// `8 × NVIDIA A40 · 127 CPUs · 1006Gi`
pub fn hardware(node: &NodeView) -> String {
    let (gpus, total) = (&node.usage.gpus, node.usage.total);
    let rest = format!("{} · {}", words::count(total.cpu, "CPU"), words::size(total.memory));
    match gpus.first() {
        None => rest,
        Some(first) if gpus.iter().all(|gpu| gpu.model == first.model) => {
            format!("{} × {} · {rest}", gpus.len(), first.model)
        }
        Some(_) => format!("{} GPUs · {rest}", gpus.len()),
    }
}

/// Whether every word of `search` is in something that the node's row shows.
fn matches(node: &NodeView, search: &str) -> bool {
    let platform = node.usage.platform.as_ref().map_or("", |platform| platform.as_str());
    let parts = [
        node.usage.name.as_str(),
        node.pool.as_str(),
        platform,
        node::state(node).1,
        &hardware(node),
        &labels::written(&node.labels),
    ];
    let text = parts.join(" ").to_ascii_lowercase();
    search.to_ascii_lowercase().split(' ').all(|word| text.contains(word))
}

pub fn card(fleet: Memo<Fleet>, refresh: Callback<()>) -> AnyView {
    let actions = Actions::new("".into(), Callback::new(move |_| refresh.run(())));
    let (search, shown) = (RwSignal::new(String::new()), RwSignal::new(SHOWN));
    let found = Memo::new(move |_| {
        let (fleet, search) = (fleet.read(), search.read());
        let found = fleet.nodes.iter().filter(|node| matches(node, &search));
        found.map(|node| node.usage.name.clone()).collect::<Vec<_>>()
    });
    let names = move || found.read().iter().take(shown.get()).cloned().collect::<Vec<_>>();
    let empty = move || {
        let (title, text) = match (fleet.read().nodes.is_empty(), found.read().is_empty()) {
            (true, _) => (
                "There are no nodes yet",
                "“Add a node” gives a command to paste on a Linux machine. It appears here as it joins.",
            ),
            (false, true) => {
                ("No node matches", "Search by name, pool, platform, state, GPU model or label.")
            }
            (false, false) => return None,
        };
        Some(view! { <Empty title><p>{text}</p></Empty> })
    };
    view! {
        {actions.outcome()}
        <section class="card" aria-label="Nodes">
            <div class="card-head" hidden=move || fleet.read().nodes.is_empty()>
                <input
                    class="field fleet-search"
                    type="search"
                    aria-label="Search the nodes"
                    placeholder="Search by name, pool, state or label"
                    on:input=move |event| search.set(event_target_value(&event))
                />
            </div>
            <div class="scrolls" hidden=move || found.read().is_empty()>
                <table class="table">
                    <thead>
                        <tr>
                            <th>"Node"</th><th>"State"</th><th>"Pool"</th>
                            <th class="wide-only">"Hardware"</th><th class="wide-only">"Labels"</th>
                            <th><span class="unseen">"Actions"</span></th>
                        </tr>
                    </thead>
                    <tbody><For each=names key=NodeName::clone children=move |name| row(name, fleet, actions) /></tbody>
                </table>
            </div>
            {empty}
            <ShowMore shown total=Signal::derive(move || found.read().len()) step=SHOWN />
        </section>
    }
    .into_any()
}

fn row(name: NodeName, fleet: Memo<Fleet>, actions: Actions) -> AnyView {
    let actions = actions.on(name.clone());
    let node =
        Memo::new(move |_| fleet.read().nodes.iter().find(|node| node.usage.name == name).cloned());
    // Apart from the rest, so that the button keeps the focus while figures change.
    let drained = Memo::new(move |_| node.read().as_ref().is_some_and(|node| node.usage.drained));
    view! {
        <tr>
            {move || node.read().as_ref().map(cells)}
            <td class="figure">{move || actions.drain_button(None, drained.get())}</td>
        </tr>
    }
    .into_any()
}

fn cells(node: &NodeView) -> AnyView {
    let (tone, state) = node::state(node);
    let platform =
        node.usage.platform.as_ref().map_or("no platform".to_owned(), ToString::to_string);
    view! {
        <th scope="row">
            <span class="row">
                <a href=node::url(&node.usage.name)>{node.usage.name.to_string()}</a>
                {node.simulated.then(Simulated)}
            </span>
        </th>
        <td><span class="badge" data-tone=tone.name()>{state}</span></td>
        <td>{node.pool.to_string()}<p class="fine">{platform}</p></td>
        <td class="wide-only">{hardware(node)}</td>
        <td class="wide-only">{labels::shown(&node.labels)}</td>
    }
    .into_any()
}
