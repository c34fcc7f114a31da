//! The admin's page of nodes: all of them, whatever their pool, and the tokens that add more.

mod add;
mod nodes;
mod tokens;

use std::time::Duration;

use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use slotwise_api::{Client, JoinTokenView, NodeFilter, NodeView, Transport};
use slotwise_units::PoolName;

use crate::parts::{AdminTabs, Reconnecting, loaded};
use crate::{api, browser, live};

pub const PATH: &str = "/admin/nodes";

/// The pools' streams would take a connection each, and say nothing of tokens.
const REFRESH: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Fleet {
    nodes: Vec<NodeView>,
    tokens: Vec<JoinTokenView>,
}

async fn fetch(client: &Client<impl Transport>) -> slotwise_api::Result<Fleet> {
    // In this order, so that a node that a token names is among the nodes.
    let tokens = client.join_tokens().await?;
    Ok(Fleet { tokens, nodes: client.nodes(&NodeFilter::default()).await? })
}

#[component]
pub fn FleetPage() -> impl IntoView {
    browser::title(|| "Nodes".to_owned());
    let data = Resource::new(
        || (),
        |()| {
            let client = api::client();
            async move {
                let pools =
                    client.pools().await?.into_iter().map(|pool| pool.name).collect::<Vec<_>>();
                Ok((pools, fetch(&client).await?))
            }
        },
    );
    loaded(data, |(pools, first)| page(pools, first))
}

fn page(pools: Vec<PoolName>, first: Fleet) -> AnyView {
    let (fleet, lost, refresh) =
        live::poll(REFRESH, first, || async { fetch(&api::client()).await });
    let adding = RwSignal::new(false);
    view! {
        <div class="page">
            <AdminTabs current=PATH />
            <div class="page-head">
                <h1>"Nodes"</h1>
                <span class="muted">{move || nodes::summary(&fleet.read().nodes)}</span>
                <button class="button primary push" on:click=move |_| adding.set(true)>"Add a node"</button>
            </div>
            <Reconnecting when=lost />
            {nodes::card(fleet, refresh)}
            {tokens::card(fleet, refresh)}
            {add::dialog(adding, pools, fleet, refresh)}
        </div>
    }
    .into_any()
}
