//! What an editor needs of the server: room for files, links to drafts, and earlier runs' jobs.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use slotwise_api::{Role, ShareLink, SharedJob, StoredFile, Submission};
use slotwise_units::RunId;

use super::{Shared, runs};
use crate::app::App;
use crate::error::{Refusal, Result};
use crate::store::{Account, Share};
use crate::{job_files, library};

/// Store the files of a tar archive of at most 256 MiB, for a job's `stored_files`
#[utoipa::path(post, path = "/api/v1/files", tag = "runs", request_body(content_type = "application/x-tar"), responses((status = CREATED, body = BTreeMap<String, StoredFile>)))]
pub async fn store_files(
    State(app): Shared,
    Extension(account): Extension<Account>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<BTreeMap<String, StoredFile>>)> {
    let folder = runs::receive_archive(&app, &account, &headers, body).await?;
    let files = job_files::stored(&app, &folder).await;
    if files.is_err() {
        app.store.note_folder(&folder, Default::default(), None).await?;
        app.retention.wake.notify_one();
    }
    Ok((StatusCode::CREATED, Json(files?)))
}

/// A run's job with its files and values, ready to be changed and submitted again
#[utoipa::path(get, path = "/api/v1/runs/{id}/submission", operation_id = "run_submission", tag = "runs", params(("id" = String, Path)), responses((status = OK, body = Submission)))]
pub async fn of_run(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(id): Path<RunId>,
) -> Result<Json<Submission>> {
    let head = app.controlled_run(&id, &account).await?;
    let is_own = head.summary.user == account.user.name;
    let mut job = library::submission_of(&app, head).await?;
    if !is_own {
        // People pass their own keys that way.
        job.set_env.values_mut().for_each(String::clear);
    }
    Ok(Json(job))
}

/// Share a draft with its team
#[utoipa::path(post, path = "/api/v1/shares", tag = "templates", request_body = Submission, responses((status = CREATED, body = ShareLink)))]
pub async fn share(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Json(job): Json<Submission>,
) -> Result<(StatusCode, Json<ShareLink>)> {
    let team = job.team.as_ref().ok_or_else(|| Refusal::invalid("say which `team` may see it"))?;
    let team = app.team(team, &account, Role::Member).await?;
    let id = library::share(&app, &account, team, job).await?;
    Ok((StatusCode::CREATED, Json(ShareLink { id })))
}

/// A draft that was shared with one of your teams
#[utoipa::path(get, path = "/api/v1/shares/{id}", operation_id = "shared_job", tag = "templates", params(("id" = String, Path)), responses((status = OK, body = SharedJob)))]
pub async fn shared(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(id): Path<String>,
) -> Result<Json<SharedJob>> {
    Ok(Json(visible_share(&app, &account, &id).await?.shared))
}

/// Withdraw a link that you made, or one of a team that you lead
#[utoipa::path(delete, path = "/api/v1/shares/{id}", operation_id = "withdraw_share", tag = "templates", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn withdraw(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    let share = visible_share(&app, &account, &id).await?;
    if share.author != account.id {
        account.require(share.team, Role::Lead)?;
    }
    app.store.delete_share(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn visible_share(app: &App, account: &Account, id: &str) -> Result<Share> {
    let share = app.store.share(id).await?.filter(|share| account.sees(share.team));
    share.ok_or_else(|| Refusal::not_found("shared draft", id))
}
