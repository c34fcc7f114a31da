//! Jinja's errors, placed in the template and said in a workflow's terms.

use std::collections::BTreeMap;

use minijinja::{Error, ErrorKind, Value};
use slotwise_units::Bytes;

use crate::diagnostic::{Diagnostic, Edit, Fix, Grade, Span, quoted};
use crate::limits::{MAX_EXPANDED_BYTES, MAX_TEMPLATE_STEPS};
use crate::located::{LineIndex, Position};
use crate::yaml::Reader;

pub(super) const RAW_HELP: &str =
    "to keep braces as text, put them between `{% raw %}` and `{% endraw %}`";

const PLAIN_TOKENS: [&str; 2] = ["output", "workflow_id"];

/// The variable, if the error is that a whole variable has no value.
pub(super) fn undefined_name(error: &Error) -> Option<&str> {
    undefined_expression(error).filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

fn undefined_expression(error: &Error) -> Option<&str> {
    let (before, _) = error.detail()?.rsplit_once("` is undefined")?;
    Some(before.rsplit_once('`')?.1)
}

pub(super) fn explain(
    reader: &mut Reader,
    error: &Error,
    values: &BTreeMap<String, Value>,
) -> Diagnostic {
    let text = reader.parsed_text();
    let span = place(text, error);
    let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    match error.kind() {
        _ if undefined_expression(error).is_some() => undefined(reader, error, span, values),
        ErrorKind::OutOfFuel => {
            let message =
                format!("the template does more work than the limit of {MAX_TEMPLATE_STEPS} steps");
            let help = "look for a loop that runs too often, or a value that grows too large";
            Diagnostic::error("template-limit", span, message).with_help(help)
        }
        ErrorKind::SyntaxError if detail.contains("end of comment") => open_comment(text, span),
        ErrorKind::SyntaxError => {
            if let Some(problem) = unclosed_block(text)
                .filter(|_| detail.contains("end of input") || detail.contains("raw"))
            {
                return problem;
            }
            Diagnostic::error("template-syntax", span, format!("this is not valid Jinja: {detail}"))
                .with_help(RAW_HELP)
        }
        ErrorKind::TemplateNotFound | ErrorKind::BadInclude => {
            Diagnostic::error("template-error", span, "a workflow cannot include other templates")
        }
        _ if detail.contains("use % operator on unsupported types string") => {
            Diagnostic::error("template-error", span, "`%` cannot format this value").with_help(
                "put the value in brackets, or use the `format` filter: `text | format(value)`",
            )
        }
        _ => not_a_number(&detail, span).unwrap_or_else(|| {
            Diagnostic::error("template-error", span, format!("the template fails here: {detail}"))
        }),
    }
}

/// The engine names the number that it wanted by its type in Rust, such as `isize`.
fn not_a_number(detail: &str, span: Span) -> Option<Diagnostic> {
    let (found, wanted) = detail.strip_prefix("cannot convert ")?.split_once(" to ")?;
    let wanted = match wanted {
        "isize" | "i32" | "i64" | "i128" => "a whole number",
        "usize" | "u32" | "u64" => "a whole number from 0",
        "f32" | "f64" => "a number",
        _ => return None,
    };
    let (found, help) = match found {
        "string" => ("text", "write the value without quotes, or convert it: `value | int`"),
        "none" => ("nothing", "give the variable a value, under `default-values` or with `--set`"),
        _ => {
            return Some(Diagnostic::error("template-error", span, format!("this needs {wanted}")));
        }
    };
    let message = format!("this needs {wanted}, and is given {found}");
    Some(Diagnostic::error("template-error", span, message).with_help(help))
}

pub(super) fn too_much_output(text: &str) -> Diagnostic {
    let message = format!(
        "the template makes more text than the limit of {}",
        Bytes(MAX_EXPANDED_BYTES as u64)
    );
    let start = text.find("{%").or(text.find("{{")).unwrap_or(0);
    Diagnostic::error(
        "expands-too-far",
        Span::new(start, text.ceil_char_boundary(start + 2)),
        message,
    )
}

fn place(text: &str, error: &Error) -> Span {
    if let Some(range) = error.range() {
        let start = text.floor_char_boundary(range.start);
        return Span::new(start, text.ceil_char_boundary(range.end).max(start));
    }
    let index = LineIndex::new(text);
    let line = error.line().unwrap_or(1);
    let [start, end] = [1, usize::MAX].map(|column| index.offset(Position { line, column }));
    Span::new(end - text[start..end].trim_start().len(), end)
}

fn undefined(
    reader: &mut Reader,
    error: &Error,
    within: Span,
    values: &BTreeMap<String, Value>,
) -> Diagnostic {
    let expression = undefined_expression(error).unwrap_or_default();
    let written = reader.written(within);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let found = written.match_indices(expression).map(|(at, _)| at).find(|at| {
        !written[..*at].ends_with(is_word) && !written[at + expression.len()..].starts_with(is_word)
    });
    let span = found
        .map_or(within, |at| Span::new(within.start + at, within.start + at + expression.len()));
    let message = format!("the template variable {} has no value", quoted(expression));
    let problem = Diagnostic::error("undefined-variable", span, message);
    let Some(name) = undefined_name(error) else { return problem };
    if PLAIN_TOKENS.contains(&name) {
        let help =
            format!("`{{{{{name}}}}}` is filled in later, so it must stand alone in its braces");
        return problem.with_help(help);
    }
    let line = reader.parsed_text()[..span.start].rsplit('\n').next().unwrap_or_default();
    let help = if line.trim_start().starts_with('#') {
        format!("Jinja reads comments too; {RAW_HELP}")
    } else {
        format!("add it under `default-values`, or pass `--set {name}=VALUE`")
    };
    let meant = reader.closest(name, values.keys().map(String::as_str).chain(PLAIN_TOKENS));
    let fix = meant
        .filter(|_| found.is_some())
        .map(|(meant, _)| Fix::write(Grade::NeedsReview, span, meant));
    problem.with_help(help).with_fix(fix)
}

/// The usual cause is a shell's `${#name}`.
fn open_comment(text: &str, fallback: Span) -> Diagnostic {
    let from = text.rfind("#}").map_or(0, |at| at + 2);
    let from = if text[fallback.start..].starts_with("{#") { fallback.start } else { from };
    let span = text[from..].find("{#").map_or(fallback, |at| Span::new(from + at, from + at + 2));
    let fix = text[..span.start].ends_with('$').then(|| {
        Fix::new(
            Grade::Safe,
            "Keep it as text",
            vec![Edit::replace(span, "{% raw %}{#{% endraw %}")],
        )
    });
    Diagnostic::error("template-syntax", span, "`{#` opens a Jinja comment, and no `#}` closes it")
        .with_help(RAW_HELP)
        .with_fix(fix)
}

/// The end of the file says nothing; the innermost block that is still open does.
fn unclosed_block(text: &str) -> Option<Diagnostic> {
    let mut open = Vec::new();
    for (start, _) in text.match_indices("{%") {
        let rest = text[start + 2..].trim_start_matches(['-', '+', ' ']);
        let keyword = rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        match keyword {
            "if" | "for" | "macro" | "with" | "filter" | "call" | "raw" => {
                open.push((Span::new(start, text.len() - rest.len() + keyword.len()), keyword));
            }
            _ if keyword.starts_with("end") && keyword != "endset" => _ = open.pop(),
            _ => {}
        }
    }
    let (span, keyword) = open.pop()?;
    Some(Diagnostic::error(
        "template-syntax",
        span,
        format!("this `{keyword}` has no `{{% end{keyword} %}}`"),
    ))
}
