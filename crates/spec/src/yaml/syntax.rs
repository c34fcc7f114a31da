//! The parser's errors, said in terms of what people did.

use granit_parser::{ErrorKind, ScanError};

use crate::diagnostic::{Diagnostic, Edit, Fix, Grade, Span, quoted};
use crate::limits::MAX_NESTING;
use crate::outline::leading_key;

pub(super) fn too_deep(span: Span) -> Diagnostic {
    let message = format!("lists and mappings are nested deeper than the limit of {MAX_NESTING}");
    Diagnostic::error("nested-too-deep", span, message)
}

/// `open_bracket` is the innermost `[` or `{` that has not been closed.
pub(super) fn explain(text: &str, error: &ScanError, open_bracket: Option<usize>) -> Diagnostic {
    let offset = error.marker().byte_offset().unwrap_or(0).min(text.trim_end().len());
    let offset = text.floor_char_boundary(offset);
    let line = line_at(text, offset);
    if *error.kind() == ErrorKind::RecursionLimitExceeded {
        return too_deep(Span::new(offset, text.ceil_char_boundary(offset + 1)));
    }
    let (message, help) = cause(error.kind(), &text[line.start.min(offset)..offset]);
    let word = text[offset..].split(char::is_whitespace).next().unwrap_or_default();
    let start = if message == MISALIGNED { line.start.min(offset) } else { offset };
    let problem = Diagnostic::error("yaml-syntax", Span::new(start, offset + word.len()), &message)
        .with_help(help);
    // The parser stops where it can go no further, which is often a line after the mistake.
    let above = line_at(text, text[..line.start].trim_end().len());
    let is_key_line = leading_key(text[line.range()].trim_start_matches(['-', ' '])).is_some();
    match open_bracket {
        Some(bracket) if bracket < line.start && is_key_line && message != UNCLOSED_QUOTE => {
            unclosed(text, bracket)
        }
        _ if message == NOT_A_PAIR => not_a_pair(text, line),
        _ if message == MISALIGNED && lacks_colon(text, above, line) => not_a_pair(text, above),
        _ if message == COLON_IN_VALUE && open_bracket.is_none() => {
            problem.with_fix(quote_value(text, line))
        }
        _ => problem,
    }
}

/// The line around an offset, without the blanks at its ends.
fn line_at(text: &str, offset: usize) -> Span {
    let start = text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1);
    let line = text[start..].split(['\n', '\r']).next().unwrap_or_default();
    let start = start + line.len() - line.trim_start().len();
    Span::new(start, start + line.trim().len())
}

fn lacks_colon(text: &str, above: Span, line: Span) -> bool {
    let column = |line: Span| text[..line.start].chars().rev().take_while(|c| *c == ' ').count();
    let written = &text[above.range()];
    let is_pair = written.contains(": ") || written.ends_with(':');
    above.start < line.start
        && column(above) <= column(line)
        && !is_pair
        && written.starts_with(char::is_alphabetic)
}

fn not_a_pair(text: &str, line: Span) -> Diagnostic {
    let written = &text[line.range()];
    let key = written
        .find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
        .unwrap_or(written.len());
    if written[..key].chars().count() >= LONGEST_KEY {
        let message =
            format!("a key must be shorter than YAML's limit of {LONGEST_KEY} characters");
        return Diagnostic::error("yaml-syntax", line, message);
    }
    let rest = written[key..].trim_start_matches([' ', ':', '=']);
    let is_mendable = key > 0
        && !written.starts_with('-')
        && (rest.is_empty() || key + rest.len() < written.len());
    let gap = Span::new(line.start + key, line.end - rest.len());
    let colon = if rest.is_empty() { ":" } else { ": " };
    let fix = (is_mendable && text[gap.range()] != *colon).then(|| {
        let edit = Edit::replace(gap, colon);
        Fix::new(
            Grade::NeedsReview,
            format!("Write `:` and a space after {}", quoted(&written[..key])),
            vec![edit],
        )
    });
    let help = "a key needs a colon and then a space, and a list item a dash and then a space";
    Diagnostic::error("yaml-syntax", line, NOT_A_PAIR).with_help(help).with_fix(fix)
}

fn unclosed(text: &str, bracket: usize) -> Diagnostic {
    let (open, close) = if text[bracket..].starts_with('[') { ('[', "]") } else { ('{', "}") };
    let line = line_at(text, bracket);
    let fix = Fix::new(
        Grade::NeedsReview,
        format!("End the line with `{close}`"),
        vec![Edit::insert(line.end, close)],
    );
    Diagnostic::error(
        "yaml-syntax",
        Span::new(bracket, line.end.max(bracket)),
        format!("this `{open}` is not closed"),
    )
    .with_fix(fix)
}

fn quote_value(text: &str, line: Span) -> Option<Fix> {
    let value = text[line.range()].split_once(": ")?.1.trim_start();
    let quote = ["'", "\""]
        .into_iter()
        .find(|quote| !value.contains(quote))
        .filter(|_| !value.contains('\\'))?;
    let edits = vec![Edit::insert(line.end - value.len(), quote), Edit::insert(line.end, quote)];
    Some(Fix::new(Grade::NeedsReview, "Add the quotes", edits))
}

const LONGEST_KEY: usize = 1024;
const NOT_A_PAIR: &str = "this is not a `key: value` line";
const COLON_IN_VALUE: &str = "a `: ` inside a value reads as the start of another key";
const UNCLOSED_QUOTE: &str = "a quote is opened and not closed";
const MISALIGNED: &str = "this line's indentation does not fit the lines above";
const QUOTE_IT: &str = "put the whole value in quotes";

/// `before` is the line up to the error.
fn cause(kind: &ErrorKind, before: &str) -> (String, &'static str) {
    use ErrorKind as E;
    let follows_a_key = before.contains(": ");
    let starts_line = before.trim().is_empty();
    let line_up = "keys of one mapping start in the same column, as do the dashes of one list";
    let (message, help) = match kind {
        E::MappingValueNotAllowed | E::InvalidColonPlacement if follows_a_key => {
            (COLON_IN_VALUE, QUOTE_IT)
        }
        E::MappingValueNotAllowed | E::InvalidColonPlacement => (
            MISALIGNED,
            "line it up with the keys beside it, and check that the line above has `: ` after its key",
        ),
        E::ExpectedBlockMappingKey | E::ExpectedBlockSequenceEntry if !starts_line => {
            ("there is more text after the end of this value", QUOTE_IT)
        }
        E::ExpectedBlockMappingKey
        | E::ExpectedBlockSequenceEntry
        | E::InvalidIndentation
        | E::InvalidBlockScalarIndent
        | E::ExpectedDocumentStart => (MISALIGNED, line_up),
        E::SimpleKeyExpected | E::InvalidSimpleKey => {
            (NOT_A_PAIR, "a key needs a colon and then a space")
        }
        E::BlockSequenceEntryNotAllowed => {
            ("a list cannot start on its key's line", "move the `-` to the next line")
        }
        E::UnclosedQuotedScalar
        | E::DocumentIndicatorInQuotedScalar
        | E::InvalidQuotedScalarIndent => (UNCLOSED_QUOTE, "add the closing quote"),
        E::InvalidTrailingSingleQuotedScalar | E::InvalidTrailingDoubleQuotedScalar => (
            "there is more text after a closing quote",
            "look for a missing comma, a quote left open above, or a quote inside the value",
        ),
        E::UnknownQuotedScalarEscape | E::InvalidQuotedScalarHexEscape => (
            "a backslash in double quotes starts an escape, and this is not one",
            "write `\\\\`, or use single quotes",
        ),
        E::UnclosedFlowCollection { open } => {
            return (format!("this `{open}` is not closed"), "add the closing bracket");
        }
        E::MismatchedFlowCollectionEnd { open, close } => {
            return (format!("a `{open}` is closed by a `{close}`"), "check the brackets");
        }
        E::ExpectedFlowSequenceSeparator | E::UnexpectedEofFlowSequence => (
            "a `,` or the `]` that ends the list is missing before this",
            "an item with `[`, `]`, `{`, `}`, `,` or `: ` in it needs quotes",
        ),
        E::ExpectedFlowMappingSeparator | E::UnexpectedEofFlowMapping => (
            "a `,` or the `}` that ends the mapping is missing before this",
            "a value with `[`, `]`, `{`, `}`, `,` or `: ` in it needs quotes",
        ),
        E::TabNotAllowed
        | E::TabInBlockIndentation
        | E::TabInIndentation
        | E::TabAtBlockScalarStart => ("YAML does not allow a tab here", "use spaces"),
        E::UnexpectedCharacter { character } => {
            return (format!("a value cannot start with `{}`", character.escape_debug()), QUOTE_IT);
        }
        other => {
            return (
                format!("this is not valid YAML: {other}"),
                "a value with punctuation may need quotes",
            );
        }
    };
    (message.to_owned(), help)
}
