//! How a request fails.

use std::error::Error;
use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use slotwise_api::{Problem, ProblemCode};
use slotwise_units::AttemptId;

use crate::{blobs, store};

pub type Result<T> = std::result::Result<T, Refusal>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Refusal(pub Box<Problem>);

impl Refusal {
    pub fn new(code: ProblemCode, message: impl Into<String>) -> Self {
        Problem::new(code, message).into()
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(ProblemCode::BadRequest, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ProblemCode::Invalid, message)
    }

    pub fn gone(id: AttemptId) -> Self {
        Self::new(ProblemCode::Gone, format!("attempt {id} no longer counts"))
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ProblemCode::Conflict, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ProblemCode::Unavailable, message)
    }

    pub fn not_found(kind: &str, name: impl Display) -> Self {
        Self::new(ProblemCode::NotFound, format!("there is no {kind} `{name}`"))
    }

    /// For work on another thread or task that panicked.
    pub fn crashed(error: &tokio::task::JoinError) -> Self {
        tracing::error!("{error}");
        Self::new(ProblemCode::Internal, "the server failed on this request; its log says how")
    }

    /// The detail may name paths and queries, so it goes to the log alone.
    fn storage_failed(error: &(dyn Error + 'static)) -> Self {
        tracing::error!("{}", with_causes(error));
        let mut causes = std::iter::successors(Some(error), |error| Error::source(*error));
        let is_full = causes.any(|cause| {
            let cause = cause.downcast_ref::<std::io::Error>();
            cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::StorageFull)
        });
        Self::unavailable(match is_full {
            true => "the server's disk is full; deleting runs that have ended makes room",
            false => "the server cannot use its storage just now; its log says why",
        })
    }
}

pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| Error::source(*error));
    let mut causes: Vec<_> = chain.map(ToString::to_string).collect();
    // Some errors quote their cause, or end in the words that it adds only a number to.
    let gist = |cause: &str| cause.rsplit(": ").next().unwrap_or_default().to_owned();
    causes.dedup_by(|cause, before| before.ends_with(&gist(cause)));
    causes.join(": ")
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(Box::new(problem))
    }
}

impl From<store::Error> for Refusal {
    fn from(error: store::Error) -> Self {
        Self::storage_failed(&error)
    }
}

impl From<blobs::Error> for Refusal {
    fn from(error: blobs::Error) -> Self {
        Self::storage_failed(&error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            ProblemCode::BadRequest => StatusCode::BAD_REQUEST,
            ProblemCode::SignInNeeded => StatusCode::UNAUTHORIZED,
            ProblemCode::Forbidden => StatusCode::FORBIDDEN,
            ProblemCode::NotFound => StatusCode::NOT_FOUND,
            ProblemCode::Conflict => StatusCode::CONFLICT,
            ProblemCode::Gone => StatusCode::GONE,
            ProblemCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ProblemCode::Invalid | ProblemCode::NeverFits => StatusCode::UNPROCESSABLE_ENTITY,
            ProblemCode::Throttled => StatusCode::TOO_MANY_REQUESTS,
            ProblemCode::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            ProblemCode::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(self.0)).into_response()
    }
}

/// Checks a name that a user gives to something of theirs. Such names go in URLs, logs and tables.
pub fn check_name(kind: &str, name: &str) -> Result<()> {
    const LONGEST: usize = 64;
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
    if name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.len() <= LONGEST
        && name.chars().all(allowed)
    {
        return Ok(());
    }
    let shown: String = name.chars().take(LONGEST + 1).collect();
    Err(Refusal::invalid(format!(
        "{shown:?} cannot be the name of a {kind}: use at most {LONGEST} letters, digits, `-`, `_`, \
         `.` and `@`, and begin with a letter or a digit"
    )))
}

#[cfg(test)]
mod tests {
    use rusqlite::ffi;

    use super::*;

    #[test]
    fn a_cause_is_said_once() {
        let words = Some("database or disk is full".to_owned());
        let full = rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_FULL), words);
        let said = with_causes(&store::Error::from(full));
        assert_eq!(said.matches("disk is full").count(), 1, "{said}");
        assert_ne!(said, "database or disk is full");
    }
}
