//! A problem in a file: what, where, and how to mend it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Byte offsets into a text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub const fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    /// The empty span at an offset, where an insertion goes.
    pub const fn at(offset: usize) -> Self {
        Self::new(offset, offset)
    }

    pub const fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub const fn len(self) -> usize {
        self.end - self.start
    }

    pub const fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Counts the end as inside, since a cursor there touches the text.
    pub const fn touches(self, offset: usize) -> bool {
        self.start <= offset && offset <= self.end
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self::new(range.start, range.end)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// Stable and in kebab case, such as `unknown-key`.
    pub code: &'static str,
    pub message: String,
    /// Always in the text that the user wrote. For a problem in another file, where that is named.
    pub span: Span,
    pub help: Option<String>,
    pub file: Option<OtherFile>,
    /// Alternatives, the likeliest first.
    pub fixes: Vec<Fix>,
}

/// The place of a problem in a file that the checked one refers to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OtherFile {
    pub name: String,
    pub line: usize,
    pub column: usize,
}

impl Diagnostic {
    pub fn error(code: &'static str, span: Span, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code,
            message: message.into(),
            span,
            help: None,
            file: None,
            fixes: Vec::new(),
        }
    }

    pub fn warning(code: &'static str, span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, span, message) }
    }

    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Takes a fix or an optional one.
    #[must_use]
    pub fn with_fix(mut self, fix: impl Into<Option<Fix>>) -> Self {
        self.fixes.extend(fix.into());
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fix {
    /// An order, such as "Write `4Gi`".
    pub title: String,
    /// In order of position; they do not overlap.
    pub edits: Vec<Edit>,
    pub grade: Grade,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = FixGrade))]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// The only thing that the text can have meant. `validate --fix` applies it.
    Safe,
    /// A guess.
    NeedsReview,
}

impl Fix {
    pub fn new(grade: Grade, title: impl Into<String>, edits: Vec<Edit>) -> Self {
        Self { title: title.into(), edits, grade }
    }

    /// Replaces a span, under the title "Write `text`".
    pub fn write(grade: Grade, span: Span, text: &str) -> Self {
        Self::new(grade, format!("Write {}", quoted(text)), vec![Edit::replace(span, text)])
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Edit {
    pub fn replace(span: Span, text: impl Into<String>) -> Self {
        Self { span, text: text.into() }
    }

    pub fn insert(offset: usize, text: impl Into<String>) -> Self {
        Self::replace(Span::at(offset), text)
    }
}

/// The edits are in order of position, and do not overlap.
pub fn apply_edits(text: &str, edits: &[Edit]) -> String {
    let mut edited = String::with_capacity(text.len());
    let mut done = 0;
    for edit in edits {
        edited += text.get(done..edit.span.start).unwrap_or_default();
        edited += &edit.text;
        done = edit.span.end;
    }
    edited + text.get(done..).unwrap_or_default()
}

/// The user's text inside a message: in backticks, on one line, and cut short if it is long.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 72;
    let mut shown = String::from("`");
    for (count, character) in text.chars().enumerate() {
        if count == LONGEST {
            shown.push('…');
            break;
        } else if character.is_control() || (character.is_whitespace() && character != ' ') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown + "`"
}

/// A sentence in the style of a message, which has no capital and no full stop.
pub(crate) fn as_clause(sentence: &str) -> String {
    let mut clause = sentence.trim_end_matches('.').to_owned();
    if clause.as_bytes().get(1).is_some_and(|second| !second.is_ascii_uppercase()) {
        clause.get_mut(..1).into_iter().for_each(str::make_ascii_lowercase);
    }
    clause
}
