//! How long things are kept, and deleting a run.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use slotwise_api::{Kept, RetentionChange, RetentionRule};
use slotwise_units::{RunId, Seconds};

use super::{Audit, Done, Shared, done};
use crate::error::Result;
use crate::store::Account;
use crate::{clock, retention};

/// How long each kind of thing is kept, and how much of it there is
#[utoipa::path(get, path = "/api/v1/retention", operation_id = "retention", tag = "retention", responses((status = OK, body = Vec<RetentionRule>)))]
pub async fn show(State(app): Shared) -> Result<Json<Vec<RetentionRule>>> {
    retention::rules(&app.store, &RetentionChange::default(), clock::now()).await.map(Json)
}

/// What a change of those times would remove
#[utoipa::path(post, path = "/api/v1/retention/what-if", operation_id = "retention_what_if", tag = "retention", request_body = RetentionChange, responses((status = OK, body = Vec<RetentionRule>)))]
pub async fn what_if(
    State(app): Shared,
    Json(change): Json<RetentionChange>,
) -> Result<(Extension<Audit>, Json<Vec<RetentionRule>>)> {
    retention::check(&change)?;
    let rules = retention::rules(&app.store, &change, clock::now()).await?;
    Ok((Extension(Audit::NOTHING), Json(rules)))
}

/// Change how long things are kept. What is past its time is removed at once, and for good
#[utoipa::path(put, path = "/api/v1/retention", operation_id = "set_retention", tag = "retention", request_body = RetentionChange, responses((status = NO_CONTENT)))]
pub async fn set(State(app): Shared, Json(change): Json<RetentionChange>) -> Result<Done> {
    retention::check(&change)?;
    app.store.set_retention(&change).await?;
    app.retention.wake.notify_one();
    let time = |(kind, keep): (&Kept, &Option<Seconds>)| match keep {
        Some(keep) => format!("{} for {keep}", kind.in_words()),
        None => format!("{} for ever", kind.in_words()),
    };
    let times: Vec<_> = change.keep_s.iter().map(time).collect();
    Ok(done(format!("Set retention: {}", times.join(", "))))
}

/// Delete a run that has ended, with its logs, outputs and job folder
#[utoipa::path(delete, path = "/api/v1/runs/{id}", operation_id = "delete_run", tag = "runs", params(("id" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn delete_run(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(id): Path<RunId>,
) -> Result<Done> {
    // On a task of its own: the run must stay seized until the commit, even if the caller hangs up.
    let note = format!("Deleted {id}");
    let deletion = tokio::spawn(async move { retention::delete_run(&app, &account, &id).await });
    deletion.await.map_err(|error| crate::error::Refusal::crashed(&error))??;
    Ok(done(note))
}
