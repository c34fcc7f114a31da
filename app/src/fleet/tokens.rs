//! The join tokens that can still be used.

use leptos::prelude::*;
use slotwise_api::{JoinTokenState, JoinTokenView};

use super::Fleet;
use crate::clock::Clock;
use crate::node::labels;
use crate::parts::Request;
use crate::{api, words};

pub fn card(fleet: Memo<Fleet>, refresh: Callback<()>) -> AnyView {
    let request = Request::default();
    let valid = Memo::new(move |_| {
        let fleet = fleet.read();
        fleet
            .tokens
            .iter()
            .filter(|token| token.state == JoinTokenState::Valid)
            .cloned()
            .collect::<Vec<_>>()
    });
    let revoke = Callback::new(move |id: String| {
        request.send(async move { api::client().revoke_join_token(&id).await }, move |()| {
            refresh.run(())
        });
    });
    view! {
        <section class="card" aria-label="Join tokens">
            <div class="card-head">
                <h2 class="card-title">"Join tokens"</h2>
                <span class="fine">"Nodes stay when their token is revoked."</span>
            </div>
            {request.notice()}
            <p class="padded muted" hidden=move || !valid.read().is_empty()>"There is no token with which a node could join now."</p>
            <div class="scrolls" hidden=move || valid.read().is_empty()>
                <table class="table">
                    <thead>
                        <tr>
                            <th>"Token"</th><th class="wide-only">"Joins"</th><th>"Expires"</th><th>"Joined"</th>
                            <th><span class="unseen">"Actions"</span></th>
                        </tr>
                    </thead>
                    <tbody>{move || valid.get().into_iter().map(|token| row(token, revoke)).collect_view()}</tbody>
                </table>
            </div>
        </section>
    }
    .into_any()
}

fn row(token: JoinTokenView, revoke: Callback<String>) -> AnyView {
    let (clock, expires_at) = (expect_context::<Clock>(), token.expires_at);
    let pool = token.pool.map_or("any pool".to_owned(), |pool| format!("pool {pool}"));
    let origin = format!("{} · by {}", token.id, token.created_by);
    view! {
        <tr>
            <th scope="row">{if token.reusable { "Reusable" } else { "For one node" }}<p class="fine">{origin}</p></th>
            <td class="wide-only">
                <div class="row">{pool + if token.drained { ", drained" } else { "" }} {labels::shown(&token.labels)}</div>
            </td>
            <td>{move || format!("in {}", words::span(expires_at.since(clock.ticking())))}</td>
            <td>{words::count(token.nodes.len(), "node")}</td>
            <td class="figure">
                <button class="button small danger" on:click=move |_| revoke.run(token.id.clone())>"Revoke"</button>
            </td>
        </tr>
    }
    .into_any()
}
