//! A problem in the rules, and where it is.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = RuleSeverity))]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

/// A problem in slot rules. Lines and columns count from 1, in characters; the end is exclusive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = RuleDiagnostic))]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The rules, or the file or command that they include.
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub end_column: usize,
    /// The start of that line, so that the problem can be shown away from the file.
    pub excerpt: String,
}

impl Diagnostic {
    /// For a file that has no text to point into.
    pub fn unreadable(file: &str, cause: &str) -> Self {
        Self {
            severity: Severity::Error,
            code: "unreadable".to_owned(),
            message: format!("cannot read the rules: {cause}"),
            help: None,
            file: file.to_owned(),
            line: 1,
            column: 1,
            end_column: 1,
            excerpt: String::new(),
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, message, .. } = self;
        let severity = if self.is_error() { "error" } else { "warning" };
        write!(f, "{file}:{line}:{column}: {severity}: {message}")
    }
}

/// Byte offsets into all the texts that were read, laid end to end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

/// A diagnostic that has not been given its line yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Problem {
    pub severity: Severity,
    pub code: &'static str,
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

pub(crate) type Result<T> = std::result::Result<T, Problem>;

impl Span {
    pub fn error(self, code: &'static str, message: impl Into<String>) -> Problem {
        Problem { severity: Severity::Error, code, span: self, message: message.into(), help: None }
    }

    pub fn warning(self, code: &'static str, message: impl Into<String>) -> Problem {
        Problem { severity: Severity::Warning, ..self.error(code, message) }
    }

    /// `what` continues "the limit of".
    pub fn past_limit(self, limit: impl fmt::Display, what: &str) -> Problem {
        self.error(PAST_LIMIT, format!("this goes past the limit of {limit} {what}"))
    }
}

pub(crate) const PAST_LIMIT: &str = "past-limit";

impl Problem {
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Names the one of `known` that was probably meant, or else all of them.
    #[must_use]
    pub fn suggesting(self, written: &str, known: &[&str]) -> Self {
        self.with_help(match closest(written, known) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("write one of {}", known.join(", ")),
        })
    }
}

pub(crate) fn closest<'k>(written: &str, known: &[&'k str]) -> Option<&'k str> {
    let written = written.to_ascii_lowercase();
    let near = known.iter().filter(|known| known.len().abs_diff(written.len()) <= 2);
    near.map(|known| (strsim::osa_distance(&written, &known.to_ascii_lowercase()), *known))
        .filter(|(distance, known)| *distance <= (known.len() / 3).min(2))
        .min()
        .map(|(_, known)| known)
}

/// An admin's text inside a message: on one line, and cut short if it is long.
pub(crate) fn shown(text: &str) -> String {
    const LONGEST: usize = 100;
    let start: String = text.chars().take(LONGEST).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("`{}{more}`", start.replace(char::is_control, " "))
}
