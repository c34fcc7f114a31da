//! The body of every response that is not a success.

use serde::{Deserialize, Serialize};
use slotwise_plan::Preview;
use slotwise_spec::LocatedDiagnostic;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[error("{message}")]
pub struct Problem {
    pub code: ProblemCode,
    /// For people: the cause, and what to do about it.
    pub message: String,
    /// What is wrong with the text that was sent, and where.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<LocatedDiagnostic>,
    /// Why the job can never start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Box<Preview>>,
}

impl Problem {
    pub fn new(code: ProblemCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), diagnostics: Vec::new(), preview: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ProblemCode {
    /// The request is malformed (400).
    BadRequest,
    /// No valid token or session (401).
    SignInNeeded,
    /// The user's role does not allow it (403).
    Forbidden,
    /// No such thing, or none that this user may see (404).
    NotFound,
    /// It cannot be done in the present state (409).
    Conflict,
    /// The attempt no longer counts, or what was asked for has been removed (410).
    Gone,
    /// Past a limit that the message names (413).
    TooLarge,
    /// The job or the configuration has errors (422).
    Invalid,
    /// The job is valid, but can never start in that pool (422).
    NeverFits,
    /// Too many tries; the message says how long to wait (429).
    Throttled,
    /// Trying again later may work (503).
    Unavailable,
    /// A fault of the server, or a code newer than this client (500).
    #[serde(other)]
    Internal,
}
