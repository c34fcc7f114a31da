//! Submitting, listing and controlling runs.

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_LENGTH;
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use bytes::BytesMut;
use futures_util::StreamExt;
use slotwise_api::agent::MAX_PIECE;
use slotwise_api::{
    Previewed, RunFilter, RunPage, RunSource, RunView, Submission, Submitted, UploadedFolder,
};
use slotwise_units::{Bytes, RunId};

use super::logs::check_search;
use super::{Audit, Shared};
use crate::app::App;
use crate::audit_log::Asked;
use crate::control::Control;
use crate::error::{Refusal, Result};
use crate::model::Folder;
use crate::store::Account;
use crate::upload::Upload;
use crate::{admission, clock, job_files, library, run_view};

/// Where a job would run, when it would start and what it would cost
#[utoipa::path(post, path = "/api/v1/previews", tag = "runs", request_body = Submission, responses((status = OK, body = Previewed)))]
pub async fn preview(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Json(submission): Json<Submission>,
) -> Result<(Extension<Audit>, Json<Previewed>)> {
    Ok((Extension(Audit::NOTHING), Json(admission::preview(&app, account, submission).await?)))
}

/// Submit a job
#[utoipa::path(post, path = "/api/v1/runs", tag = "runs", request_body = Submission, responses((status = CREATED, body = Submitted)))]
pub async fn submit(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Extension(asked): Extension<Asked>,
    Json(submission): Json<Submission>,
) -> Result<(StatusCode, super::Noted<Submitted>)> {
    let submitted = admission::submit(&app, account, submission, asked).await?;
    Ok((StatusCode::CREATED, (Extension(Audit::WRITTEN), Json(submitted))))
}

/// Your teams' runs, newest first
#[utoipa::path(get, path = "/api/v1/runs", operation_id = "runs", tag = "runs", params(RunFilter), responses((status = OK, body = RunPage)))]
pub async fn list(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Query(filter): Query<RunFilter>,
) -> Result<Json<RunPage>> {
    check_search(filter.search.as_deref().unwrap_or_default())?;
    Ok(Json(app.store.runs(&filter, (!account.is_admin()).then_some(account.id)).await?))
}

/// One run, with its replicas and their attempts
#[utoipa::path(get, path = "/api/v1/runs/{id}", operation_id = "run", tag = "runs", params(("id" = String, Path)), responses((status = OK, body = RunView)))]
pub async fn show(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(id): Path<RunId>,
) -> Result<Json<RunView>> {
    run_view::load(&app, &app.visible_run(&id, &account).await?).await.map(Json)
}

/// The text that a run was submitted as
#[utoipa::path(get, path = "/api/v1/runs/{id}/source", tag = "runs", params(("id" = String, Path)), responses((status = OK, body = RunSource)))]
pub async fn source(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(id): Path<RunId>,
) -> Result<Json<RunSource>> {
    let head = app.visible_run(&id, &account).await?;
    Ok(Json(library::source_of(&app, &head, &account).await?))
}

/// Cancel a run. It reads as canceled once its tasks have stopped
#[utoipa::path(post, path = "/api/v1/runs/{id}/cancel", tag = "runs", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn cancel(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Extension(asked): Extension<Asked>,
    Path(id): Path<RunId>,
) -> Result<super::Done> {
    let key = app.controlled_run(&id, &account).await?.key;
    let cancel = move |control: &mut Control, now| {
        control.cancel(key, now);
        control.audit(asked.entry(&format!("Canceled {id}"), now));
    };
    app.control.call(cancel).await?;
    Ok((StatusCode::NO_CONTENT, Extension(Audit::WRITTEN)))
}

/// Start a new run of the groups that did not complete
#[utoipa::path(post, path = "/api/v1/runs/{id}/restart", tag = "runs", params(("id" = String, Path)), responses((status = CREATED, body = Submitted)))]
pub async fn restart(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Extension(asked): Extension<Asked>,
    Path(id): Path<RunId>,
) -> Result<(StatusCode, super::Noted<Submitted>)> {
    let head = app.controlled_run(&id, &account).await?;
    let submitted = admission::restart(&app, account, head, asked).await?;
    Ok((StatusCode::CREATED, (Extension(Audit::WRITTEN), Json(submitted))))
}

/// Upload a job's folder, as a tar archive of at most 256 MiB
#[utoipa::path(post, path = "/api/v1/folders", tag = "runs", request_body(content_type = "application/x-tar"), responses((status = CREATED, body = UploadedFolder)))]
pub async fn upload_folder(
    State(app): Shared,
    Extension(account): Extension<Account>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<UploadedFolder>)> {
    let Folder { id, .. } = receive_archive(&app, &account, &headers, body).await?;
    Ok((StatusCode::CREATED, Json(UploadedFolder { id })))
}

pub async fn receive_archive(
    app: &App,
    account: &Account,
    headers: &HeaderMap,
    body: Body,
) -> Result<Folder> {
    let announced =
        headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    job_files::check_size(Bytes(announced.unwrap_or(0)))?;
    let (mut upload, mut piece) = (Upload::begin(app, account.id).await, BytesMut::new());
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        piece.extend_from_slice(
            &chunk
                .map_err(|error| Refusal::bad_request(format!("the upload broke off: {error}")))?,
        );
        job_files::check_size(Bytes(upload.length() + piece.len() as u64))?;
        if piece.len() as u64 >= MAX_PIECE.0 {
            upload.write(piece.split().freeze()).await?;
        }
    }
    Ok(upload.finish(piece.freeze(), Some(clock::now())).await?.0)
}
