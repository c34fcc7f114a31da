//! What an agent fetches and uploads for one attempt, with that attempt's token.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, put};
use axum::{Extension, Json};
use slotwise_api::agent::{Launch, MAX_LOG, MAX_OUTPUT, MAX_PIECE, Stored};
use slotwise_api::{ByteRange, ProblemCode};
use slotwise_scheduler::Attempt;
use slotwise_spec::InputSource;
use slotwise_units::{AttemptId, TaskIndex};

use super::{Routes, Shared, access, replies};
use crate::app::App;
use crate::blobs::Blob;
use crate::control::Control;
use crate::error::{Refusal, Result};
use crate::launch;
use crate::model::RunInfo;
use crate::news::RunNews;
use crate::retention::check_whole;

pub fn routes() -> Routes {
    Routes::new()
        .route("/api/v1/agent/attempts/{attempt}/launch", get(launch))
        .route("/api/v1/agent/attempts/{attempt}/job-folder", get(job_folder))
        .route("/api/v1/agent/attempts/{attempt}/inputs/{position}", get(input))
        .route("/api/v1/agent/attempts/{attempt}/log", put(log))
        .route("/api/v1/agent/attempts/{attempt}/output", put(output))
        .layer(DefaultBodyLimit::max(MAX_PIECE.0 as usize))
}

async fn launch(
    State(app): Shared,
    Extension(id): Extension<AttemptId>,
    headers: HeaderMap,
) -> Result<Json<Launch>> {
    let token = access::bearer(&headers).unwrap_or_default().to_owned();
    // Not a look: the facts include the pool's latest revision, which may not be on disk yet.
    let facts_with = async |named: Vec<TaskIndex>| {
        let token = token.clone();
        let facts = app.control.call(move |control, _| {
            check_live(control, &token, id, |_| true)?;
            control.launch_facts(id, &named).ok_or_else(|| Refusal::gone(id))
        });
        facts.await?
    };
    let mut facts = facts_with(Vec::new()).await?;
    let named = launch::named_hosts(&facts.run, id.task);
    if !named.is_empty() {
        facts = facts_with(named).await?;
    }
    launch::issue(&app, &facts).await.map(Json)
}

async fn job_folder(
    State(app): Shared,
    Extension(id): Extension<AttemptId>,
    Query(range): Query<ByteRange>,
    headers: HeaderMap,
) -> Result<Response> {
    let folder = live_run(&app, &headers, id, Attempt::counts).await?.job.folder.clone();
    replies::blob(
        &app,
        Blob::Folder(folder.ok_or_else(|| Refusal::not_found("job folder for", id))?),
        range,
    )
    .await
}

async fn input(
    State(app): Shared,
    Path((id, position)): Path<(AttemptId, usize)>,
    Query(range): Query<ByteRange>,
    headers: HeaderMap,
) -> Result<Response> {
    let run = live_run(&app, &headers, id, Attempt::counts).await?;
    let input = run.job.workflow.task(id.task).and_then(|task| task.inputs.get(position));
    let producer = match input.map(|input| &input.source) {
        Some(InputSource::Task(task)) => app.store.final_attempt(run.run_of(*task), *task).await?,
        Some(InputSource::EarlierRun { run: earlier, task }) => {
            run.job.earlier_outputs.get(earlier).and_then(|tasks| tasks.get(task)).copied()
        }
        Some(InputSource::Url(_)) | None => {
            return Err(Refusal::not_found("stored input", position));
        }
    };
    // A member that failed or was stopped in a group that completed may have left nothing, or half
    // an upload. Either reads as an empty archive.
    let stored = match producer {
        Some(producer) => app.store.attempt(producer).await?.map(|(_, stored)| stored),
        None => None,
    };
    match stored {
        Some(stored) if stored.remains.is_some_and(|remains| !remains.output.is_zero()) => {
            let output = Blob::Output(stored.attempt.id);
            check_whole(&app, &output, stored.remains.unwrap_or_default().output).await?;
            replies::blob(&app, output, range).await
        }
        Some(stored) if !stored.attempt.counts() => Err(Refusal::gone(stored.attempt.id)),
        _ => Ok(Response::default()),
    }
}

async fn log(
    State(app): Shared,
    Extension(attempt): Extension<AttemptId>,
    Query(range): Query<ByteRange>,
    headers: HeaderMap,
    piece: bytes::Bytes,
) -> Result<Json<Stored>> {
    live_run(&app, &headers, attempt, |_| true).await?;
    // The agent keeps to the limit, apart from its note of what it left out.
    if range.offset > (MAX_LOG + MAX_PIECE).0 {
        return Err(Refusal::new(
            ProblemCode::Gone,
            format!("the log is over the limit of {MAX_LOG}"),
        ));
    }
    let length = app.blobs.append(&Blob::Log(attempt), range.offset, piece).await?;
    app.news.runs.publish(&attempt.run, RunNews::Log { attempt, length });
    Ok(Json(Stored { length }))
}

async fn output(
    State(app): Shared,
    Extension(id): Extension<AttemptId>,
    Query(range): Query<ByteRange>,
    headers: HeaderMap,
    piece: bytes::Bytes,
) -> Result<Json<Stored>> {
    live_run(&app, &headers, id, Attempt::counts).await?;
    if range.offset.saturating_add(piece.len() as u64) > MAX_OUTPUT.0 {
        app.blobs.delete(&Blob::Output(id)).await?;
        let message = format!("it is over the limit of {MAX_OUTPUT}; send it to S3 with `outputs`");
        return Err(Refusal::new(ProblemCode::TooLarge, message));
    }
    Ok(Json(Stored { length: app.blobs.append(&Blob::Output(id), range.offset, piece).await? }))
}

async fn live_run(
    app: &App,
    headers: &HeaderMap,
    id: AttemptId,
    also: fn(&Attempt) -> bool,
) -> Result<Arc<RunInfo>> {
    let token = access::bearer(headers).unwrap_or_default().to_owned();
    app.control.look(move |control| check_live(control, &token, id, also)).await
}

/// A token is good only while its attempt has not ended, and its node keeps its credential.
fn check_live(
    control: &Control,
    token: &str,
    id: AttemptId,
    also: fn(&Attempt) -> bool,
) -> Result<Arc<RunInfo>> {
    let live = control.attempt(id).filter(|attempt| attempt.is_live() && also(attempt));
    let run = live.and(control.run_info(id.run)).ok_or_else(|| Refusal::gone(id))?;
    match control.is_current_token(id, token) {
        true => Ok(run),
        false => Err(access::sign_in_needed("that token ended with its node's credential")),
    }
}
