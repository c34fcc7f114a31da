//! A pool's configuration, and what a change to it would do.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use slotwise_api::{PoolChange, PoolDraft, PoolRevision, RevisionRange};
use slotwise_plan::what_if::{Inventory, Replay, WhatIf};
use slotwise_units::{PoolName, RunId};

use super::{Audit, Done, Shared, done};
use crate::app::off_thread;
use crate::control::Revision;
use crate::error::{Refusal, Result};
use crate::revisions;
use crate::store::Account;

const USUAL_PAGE: u32 = 20;
const LARGEST_PAGE: u32 = 100;

/// A pool's latest configuration
#[utoipa::path(get, path = "/api/v1/pools/{pool}", operation_id = "pool", tag = "pools", params(("pool" = String, Path)), responses((status = OK, body = PoolRevision)))]
pub async fn show(
    State(app): Shared,
    Path(pool): Path<PoolName>,
) -> Result<Json<Arc<PoolRevision>>> {
    app.control.call(move |control, _| control.pool_revision(&pool)).await?.map(Json)
}

/// Create a pool, or store a new revision of its configuration if that differs
#[utoipa::path(put, path = "/api/v1/pools/{pool}", operation_id = "apply_pool", tag = "pools", params(("pool" = String, Path)), request_body = PoolChange, responses((status = OK, body = PoolRevision)))]
pub async fn apply(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(pool): Path<PoolName>,
    Json(change): Json<PoolChange>,
) -> Result<(Extension<Audit>, Json<Arc<PoolRevision>>)> {
    let change = off_thread(|| Revision::try_from(change)).await??;
    revisions::check_pool_name(&pool, &change.config)?;
    let stop: Vec<_> = change.stop.iter().map(RunId::as_str).collect();
    let stop =
        if stop.is_empty() { String::new() } else { format!(", to stop {}", stop.join(", ")) };
    let latest = revisions::apply(&app, change, account).await?;
    let note = format!("Applied revision {} of pool {pool}{stop}", latest.revision);
    Ok((Extension(Audit::note(note)), Json(latest)))
}

/// Delete a pool that has no nodes, volumes or unfinished runs, with its revisions
#[utoipa::path(delete, path = "/api/v1/pools/{pool}", operation_id = "delete_pool", tag = "pools", params(("pool" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn delete(State(app): Shared, Path(pool): Path<PoolName>) -> Result<Done> {
    let note = format!("Deleted pool {pool}");
    app.control.call(move |control, _| control.delete_pool(&pool)).await??;
    Ok(done(note))
}

/// A pool's revisions, newest first
#[utoipa::path(get, path = "/api/v1/pools/{pool}/revisions", operation_id = "pool_revisions", tag = "pools", params(("pool" = String, Path), RevisionRange), responses((status = OK, body = Vec<PoolRevision>)))]
pub async fn list(
    State(app): Shared,
    Path(pool): Path<PoolName>,
    Query(range): Query<RevisionRange>,
) -> Result<Json<Vec<PoolRevision>>> {
    let most = range.limit.unwrap_or(USUAL_PAGE);
    if most > LARGEST_PAGE {
        return Err(Refusal::bad_request(format!("`limit` is at most {LARGEST_PAGE}")));
    }
    let latest = app.control.call(move |control, _| control.pool_revision(&pool)).await??;
    Ok(Json(app.store.revisions(&latest.config.name, range.up_to, most).await?))
}

/// What the portal's what-if needs beside the pool's state. Its shape is not promised
#[utoipa::path(get, path = "/api/v1/pools/{pool}/inventory", operation_id = "pool_inventory", tag = "pools", params(("pool" = String, Path)), responses((status = OK, body = Object)))]
pub async fn inventory(State(app): Shared, Path(pool): Path<PoolName>) -> Result<Json<Inventory>> {
    Ok(Json(revisions::copy(&app, pool).await?.inventory))
}

/// What a draft would do to the pool's nodes and work, if it were applied now
#[utoipa::path(post, path = "/api/v1/pools/{pool}/what-if", operation_id = "pool_what_if", tag = "pools", params(("pool" = String, Path)), request_body = PoolDraft, responses((status = OK, body = WhatIf)))]
pub async fn what_if(
    State(app): Shared,
    Path(pool): Path<PoolName>,
    Json(draft): Json<PoolDraft>,
) -> Result<(Extension<Audit>, Json<WhatIf>)> {
    Ok((Extension(Audit::NOTHING), Json(revisions::what_if(&app, pool, draft).await?)))
}

/// The waits of the last week's jobs, simulated under the pool's configuration and under a draft
#[utoipa::path(post, path = "/api/v1/pools/{pool}/replay", operation_id = "pool_replay", tag = "pools", params(("pool" = String, Path)), request_body = PoolDraft, responses((status = OK, body = Replay)))]
pub async fn replay(
    State(app): Shared,
    Path(pool): Path<PoolName>,
    Json(draft): Json<PoolDraft>,
) -> Result<(Extension<Audit>, Json<Replay>)> {
    Ok((Extension(Audit::NOTHING), Json(revisions::replay(&app, pool, draft.text).await?)))
}
