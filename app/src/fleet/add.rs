//! "Add a node": a few choices, then the command to paste, and the nodes as they arrive.

use leptos::prelude::*;
use slotwise_api::{IssuedJoinToken, JoinTokenState, NewJoinToken, NodeView, is_loopback_url};
use slotwise_units::{PoolName, Seconds};

use super::{Fleet, nodes};
use crate::api;
use crate::node::{self, labels};
use crate::parts::{CheckField, Copyable, Dialog, Notice, Picker, Prose, Request, TextField, Tone};

const LIVES: [(&str, Seconds); 4] = [
    ("1 hour", Seconds::hours(1)),
    ("1 day", Seconds::days(1)),
    ("30 days", Seconds::days(30)),
    ("1 year", Seconds::days(365)),
];
const MOST_ARRIVALS_SHOWN: usize = 8;

pub fn dialog(
    open: RwSignal<bool>,
    pools: Vec<PoolName>,
    fleet: Memo<Fleet>,
    refresh: Callback<()>,
) -> AnyView {
    let pools = StoredValue::new(pools);
    let steps = move || {
        let issued = RwSignal::new(None);
        let on_issue = Callback::new(move |token| {
            issued.set(Some(token));
            refresh.run(());
        });
        move || match issued.get() {
            None => untrack(|| choices(pools.get_value(), on_issue)),
            Some(token) => untrack(|| command(&token, fleet, open)),
        }
    };
    view! { <Dialog open title="Add a node".to_owned() wide=true>{steps()}</Dialog> }.into_any()
}

/// A picker among wordings, which are also its values.
fn choice(label: &'static str, wordings: Vec<String>, value: RwSignal<String>) -> AnyView {
    let options: Vec<_> = wordings.into_iter().map(|wording| (wording.clone(), wording)).collect();
    let (chosen, on_pick) =
        (Signal::derive(move || Some(value.get())), Callback::new(move |new| value.set(new)));
    view! { <Picker label options chosen on_pick /> }.into_any()
}

fn choices(pools: Vec<PoolName>, on_issue: Callback<IssuedJoinToken>) -> AnyView {
    let pools: Vec<_> = pools.iter().map(ToString::to_string).collect();
    let [pool, life, typed] =
        [pools.first().cloned().unwrap_or_default(), LIVES[0].0.to_owned(), String::new()]
            .map(RwSignal::new);
    let (reusable, drained, request) =
        (RwSignal::new(false), RwSignal::new(false), Request::default());
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let labels = match labels::read(&typed.get_untracked()) {
            Ok(labels) => labels,
            Err(objection) => return request.failure.set(Some(objection)),
        };
        let wanted = NewJoinToken {
            reusable: reusable.get_untracked(),
            expires_in_s: LIVES
                .iter()
                .find(|(wording, _)| *wording == life.get_untracked())
                .map(|life| life.1),
            pool: Some(pool.get_untracked().into()),
            labels,
            drained: drained.get_untracked(),
        };
        request.send(async move { api::client().create_join_token(&wanted).await }, move |token| {
            on_issue.run(token)
        });
    };
    view! {
        <form class="stack" on:submit=submit>
            <div class="row">
                {choice("Pool", pools, pool)}
                {choice("Token lasts", LIVES.map(|(wording, _)| wording.to_owned()).into(), life)}
            </div>
            {labels::field(typed)}
            <div class="options">
                <CheckField label="Join drained, and get no work until undrained" value=drained />
                <CheckField label="Reusable: any number of nodes may join with the token" value=reusable />
            </div>
            {request.notice()}
            <div class="actions">
                <button class="button primary" disabled=move || request.busy.get()>"Get the command"</button>
            </div>
        </form>
    }
    .into_any()
}

fn command(issued: &IssuedJoinToken, fleet: Memo<Fleet>, open: RwSignal<bool>) -> AnyView {
    let (id, reusable) = (issued.view.id.clone(), issued.view.reusable);
    let progress = Memo::new(move |_| {
        let fleet = fleet.read();
        let token = fleet.tokens.iter().find(|token| token.id == id)?;
        let arrived = fleet.nodes.iter().filter(|node| token.nodes.contains(&node.usage.name));
        Some((token.state, arrived.cloned().collect::<Vec<_>>()))
    });
    // A server knows only its own address, and not that of a standby.
    let server = RwSignal::new(issued.server.clone());
    let issued = issued.clone();
    let copyable = move || {
        let text =
            IssuedJoinToken { server: server.get().replace(' ', ""), ..issued.clone() }.command();
        view! { <Copyable label="The command" text /> }
    };
    let local = move || {
        is_loopback_url(&server.read()).then(|| {
            view! { <Notice tone=Tone::Warn>"This address reaches the server from its own machine only."</Notice> }
        })
    };
    let lead = match reusable {
        true => {
            "Run this on each new node. The token is shown only now; `--token-file` reads it from a file."
        }
        false => "Run this on the new node. The token is shown only now.",
    };
    // The button that had the focus is gone.
    let first = NodeRef::<leptos::html::P>::new();
    Effect::new(move || _ = first.get().map(|first| first.focus()));
    view! {
        <p tabindex="-1" node_ref=first><Prose text=lead.to_owned() /></p>
        {copyable}
        <p class="fine">
            <Prose text="It needs the `slotwise` binary and Docker; without Docker, add `--runtime process`. Running it again is harmless, even after the token has expired.".to_owned() />
        </p>
        <TextField
            label="The server, as the node reaches it"
            value=server
            help="With standbys and no load balancer, list them all, with commas between them."
        />
        {local}
        <div class="stack arrivals" aria-live="polite">
            {move || arrivals(progress.get().unwrap_or((JoinTokenState::Valid, Vec::new())))}
        </div>
        <div class="actions"><button class="button" on:click=move |_| open.set(false)>"Done"</button></div>
    }
    .into_any()
}

fn arrivals((state, arrived): (JoinTokenState, Vec<NodeView>)) -> AnyView {
    let line = |node: &NodeView| {
        let (url, name) = (node::url(&node.usage.name), node.usage.name.to_string());
        let rest = format!(" has joined pool {}: {}", node.pool, nodes::hardware(node));
        view! { <Notice tone=Tone::Good><a href=url>{name}</a>{rest}</Notice> }
    };
    let more = arrived.len().saturating_sub(MOST_ARRIVALS_SHOWN);
    let (tone, outlook) = match state {
        JoinTokenState::Valid if arrived.is_empty() => (Tone::Active, "Waiting for the node"),
        JoinTokenState::Valid => (Tone::Active, "Waiting for more"),
        JoinTokenState::Expired => (Tone::Warn, "The token has expired"),
        JoinTokenState::Used => (Tone::Plain, "The token is spent"),
    };
    view! {
        {arrived.iter().take(MOST_ARRIVALS_SHOWN).map(line).collect_view()}
        <p class="row">
            {(more > 0).then(|| format!("And {more} more."))}
            <span class="badge" data-tone=tone.name()>{outlook}</span>
        </p>
    }
    .into_any()
}
