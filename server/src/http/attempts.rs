//! What an attempt left, for the people who may see its run.

use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::{Extension, Json};
use slotwise_api::ByteRange;
use slotwise_api::agent::Sample;
use slotwise_units::AttemptId;

use super::{Shared, replies};
use crate::app::App;
use crate::blobs::Blob;
use crate::error::{Refusal, Result};
use crate::retention::check_kept;
use crate::store::{Account, StoredAttempt};

/// An attempt's standard output and standard error, merged
#[utoipa::path(get, path = "/api/v1/attempts/{attempt}/log", tag = "runs", params(("attempt" = String, Path), ByteRange), responses((status = OK, content_type = "text/plain")))]
pub async fn log(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(attempt): Path<AttemptId>,
    Query(range): Query<ByteRange>,
) -> Result<Response> {
    check_log(&app, &account, attempt).await?;
    replies::blob(&app, Blob::Log(attempt), range).await
}

/// What an attempt used over time, oldest first
#[utoipa::path(
    get, path = "/api/v1/attempts/{attempt}/samples", tag = "runs",
    params(("attempt" = String, Path)),
    responses((status = OK, body = Vec<Sample>)),
)]
pub async fn samples(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(attempt): Path<AttemptId>,
) -> Result<Json<Vec<Sample>>> {
    visible(&app, &account, attempt).await?;
    Ok(Json(app.store.samples(attempt).await?))
}

pub async fn check_log(app: &App, account: &Account, id: AttemptId) -> Result<()> {
    visible(app, account, id).await?;
    check_kept("the log", app.store.removals(id.run).await?.and_then(|removed| removed.logs))
}

pub async fn visible(app: &App, account: &Account, id: AttemptId) -> Result<StoredAttempt> {
    let found = app.store.attempt(id).await?.filter(|(team, _)| account.sees(*team));
    found.map(|(_, stored)| stored).ok_or_else(|| Refusal::not_found("attempt", id))
}
