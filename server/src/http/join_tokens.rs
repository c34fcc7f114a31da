//! Join tokens.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use slotwise_api::{IssuedJoinToken, JoinTokenView, NewJoinToken};

use super::{Audit, Done, Shared, done};
use crate::error::Result;
use crate::front::Caller;
use crate::secrets::{hash, new_id, new_token};
use crate::store::Account;

/// Join tokens, newest first, until a day after they expire
#[utoipa::path(
    get, path = "/api/v1/join-tokens", operation_id = "join_tokens", tag = "nodes",
    responses((status = OK, body = Vec<JoinTokenView>)),
)]
pub async fn list(State(app): Shared) -> Result<Json<Vec<JoinTokenView>>> {
    app.control.call(|control, now| control.join_token_views(now)).await.map(Json)
}

/// Make a token with which a node, or a fleet of them, can join
#[utoipa::path(
    post, path = "/api/v1/join-tokens", operation_id = "create_join_token", tag = "nodes",
    request_body = NewJoinToken,
    responses((status = OK, body = IssuedJoinToken)),
)]
pub async fn create(
    State(app): Shared,
    Extension(admin): Extension<Account>,
    Extension(caller): Extension<Caller>,
    Json(request): Json<NewJoinToken>,
) -> Result<(Extension<Audit>, Json<IssuedJoinToken>)> {
    let token = new_token("swj");
    let (id, hash) = (new_id(), hash(&token));
    let view = app
        .control
        .call(move |control, now| control.add_join_token(id, hash, request, &admin, now));
    let view = view.await??;
    let note = format!(
        "Made the {} join token {}",
        if view.reusable { "reusable" } else { "single-use" },
        view.id
    );
    Ok((Extension(Audit::note(note)), Json(IssuedJoinToken { token, server: caller.url, view })))
}

/// Revoke a join token. The nodes that have joined with it stay
#[utoipa::path(
    delete, path = "/api/v1/join-tokens/{id}", operation_id = "revoke_join_token", tag = "nodes",
    params(("id" = String, Path)),
    responses((status = NO_CONTENT)),
)]
pub async fn revoke(State(app): Shared, Path(id): Path<String>) -> Result<Done> {
    let note = format!("Revoked the join token {id}");
    app.control.call(move |control, _| control.revoke_join_token(&id)).await??;
    Ok(done(note))
}
