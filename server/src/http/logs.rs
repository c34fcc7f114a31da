//! An attempt's log, by line.

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use slotwise_api::{LineRange, LogLines, LogMatches, LogSearch, MAX_SEARCH};
use slotwise_units::AttemptId;

use super::Shared;
use super::attempts::check_log;
use crate::error::{Refusal, Result};
use crate::store::Account;

/// Lines of a log, as a terminal would have left them
#[utoipa::path(get, path = "/api/v1/attempts/{attempt}/log/lines", operation_id = "log_lines", tag = "runs", params(("attempt" = String, Path), LineRange), responses((status = OK, body = LogLines)))]
pub async fn lines(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(attempt): Path<AttemptId>,
    Query(range): Query<LineRange>,
) -> Result<Json<LogLines>> {
    check_log(&app, &account, attempt).await?;
    app.logs.lines(&app.blobs, attempt, range).await.map(Json)
}

/// The lines of a log that have some text, a part of the log at a time
#[utoipa::path(get, path = "/api/v1/attempts/{attempt}/log/matches", operation_id = "log_matches", tag = "runs", params(("attempt" = String, Path), LogSearch), responses((status = OK, body = LogMatches)))]
pub async fn matches(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(attempt): Path<AttemptId>,
    Query(search): Query<LogSearch>,
) -> Result<Json<LogMatches>> {
    check_log(&app, &account, attempt).await?;
    check_search(&search.text)?;
    app.logs.matches(&app.blobs, attempt, search).await.map(Json)
}

pub fn check_search(text: &str) -> Result<()> {
    if text.len() <= MAX_SEARCH {
        return Ok(());
    }
    Err(Refusal::bad_request(format!("the search is too long: the limit is {MAX_SEARCH} bytes")))
}
