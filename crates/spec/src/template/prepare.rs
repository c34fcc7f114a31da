//! One pass over a template's tags before Jinja sees them: hides the tokens, and refuses what is
//! nested deeply enough to overflow the stack of Jinja's compiler.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use minijinja::Value;
use slotwise_units::Arrange;

use super::engine::SETTLE_FILTER;
use super::errors::RAW_HELP;
use crate::diagnostic::{Diagnostic, Edit, Span};
use crate::limits::{MAX_TEMPLATE_NESTING, MAX_TEMPLATE_OPERATORS};
use crate::tokens::{LONGEST_TOKEN, Token};

/// Stand for a token's braces until YAML has been read. They mean nothing to Jinja or to YAML, so
/// a token needs no quotes.
const OPEN: &str = "^(";
const CLOSE: &str = ")^";

/// An `elif` nests the rest of its `if`, but takes less of the stack than a block does.
const ELIFS_PER_BLOCK: usize = 4;

pub(super) struct Prepared<'t> {
    pub edits: Vec<Edit>,
    pub has_tags: bool,
    /// Every word in a tag.
    pub words: BTreeSet<&'t str>,
    /// The words that a `for`, `set`, `with` or `macro` gives a value.
    bound: BTreeSet<&'t str>,
    /// For each open block, how deep it and its `elif`s go.
    blocks: Vec<usize>,
}

pub(super) fn prepare<'t>(
    text: &'t str,
    values: &BTreeMap<String, Value>,
) -> Result<Prepared<'t>, Box<Diagnostic>> {
    let mut prepared = Prepared {
        edits: Vec::new(),
        has_tags: false,
        words: BTreeSet::new(),
        bound: BTreeSet::new(),
        blocks: Vec::new(),
    };
    let mut at = 0;
    while let Some(start) = text[at..].find('{').map(|found| at + found) {
        let is_variable = |word: &str| values.contains_key(word) || prepared.bound.contains(word);
        if let Some(edit) = shield(text, start, is_variable) {
            at = edit.span.end;
            prepared.edits.push(edit);
            continue;
        }
        at = match text.as_bytes().get(start + 1) {
            Some(b'#') => text[start + 2..].find("#}").map_or(text.len(), |end| start + end + 4),
            Some(b'{') => prepared.tag(text, start, "}}")?.end,
            Some(b'%') => prepared.statement(text, start)?,
            _ => {
                at = start + 1;
                continue;
            }
        };
        prepared.has_tags = true;
    }
    prepared.edits.arrange();
    Ok(prepared)
}

/// The edit that hides a token at `start`. With spaces, `{{ output }}` is the template's own
/// variable if it has one of that name.
fn shield(text: &str, start: usize, is_variable: impl Fn(&str) -> bool) -> Option<Edit> {
    let rest = text[start..].strip_prefix("{{")?;
    let length =
        rest.bytes().take(LONGEST_TOKEN).position(|byte| matches!(byte, b'{' | b'}' | b'\n'))?;
    let (written, after) = rest.split_at(length);
    let body = written.split(':').map(str::trim).collect::<Vec<_>>().join(":");
    if after.starts_with("}}") {
        Token::parse(&body).filter(|_| body == written || !is_variable(&body))?;
        Some(Edit::replace(Span::new(start, start + length + 4), shielded(&body)))
    } else {
        // `{{host:worker-{{ i }}}}`: the name is finished by the template.
        Token::parse(&format!("{body}x"))
            .filter(|_| after.starts_with("{{") && body.contains(':'))?;
        Some(Edit::replace(Span::new(start, start + length + 2), format!("{OPEN}{body}")))
    }
}

/// A token as the parsed text has it.
pub(crate) fn shielded(body: &str) -> String {
    format!("{OPEN}{body}{CLOSE}")
}

/// Gives the tokens their braces back.
pub(crate) fn unshield(text: &str) -> Cow<'_, str> {
    let mut restored = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices('^').filter(|(start, _)| text[*start..].starts_with(OPEN))
    {
        let rest = &text[start + OPEN.len()..];
        let Some(length) =
            rest.bytes().take(LONGEST_TOKEN).position(|byte| matches!(byte, b')' | b'}'))
        else {
            continue;
        };
        let (body, after) = rest.split_at(length);
        if start >= done
            && Token::parse(body).is_some()
            && (after.starts_with(CLOSE) || after.starts_with("}}"))
        {
            restored.extend([&text[done..start], "{{", body, "}}"]);
            done = start + length + 4;
        }
    }
    if done == 0 { text.into() } else { (restored + &text[done..]).into() }
}

struct Tag<'t> {
    end: usize,
    /// The words before any `=` or `in`.
    leading_words: Vec<&'t str>,
    /// The words that may be names in `with a = 1` or `macro m(a, b)`.
    parameters: Vec<&'t str>,
    /// What follows the first `=` outside brackets.
    assigned: Option<Span>,
}

impl<'t> Prepared<'t> {
    fn statement(&mut self, text: &'t str, start: usize) -> Result<usize, Box<Diagnostic>> {
        let tag = self.tag(text, start, "%}")?;
        let Some((keyword, names)) = tag.leading_words.split_first() else { return Ok(tag.end) };
        if matches!(*keyword, "for" | "set" | "with" | "macro" | "call") {
            self.bound.extend(
                names.iter().chain(
                    tag.parameters.iter().filter(|_| *keyword != "set" && *keyword != "for"),
                ),
            );
        }
        if *keyword == "raw" {
            return Ok(end_of_raw(text, tag.end));
        }
        self.settle(text, start, &tag);
        let depth = self.blocks.last().copied().unwrap_or(0);
        match *keyword {
            "set" if tag.assigned.is_some() => {}
            "elif" => self.blocks.last_mut().into_iter().for_each(|depth| *depth += 1),
            "if" | "for" | "set" | "with" | "macro" | "call" | "filter" | "block"
            | "autoescape" => {
                self.blocks.push(depth + ELIFS_PER_BLOCK);
            }
            _ if keyword.starts_with("end") => _ = self.blocks.pop(),
            _ => {}
        }
        if self.blocks.last().is_some_and(|depth| depth / ELIFS_PER_BLOCK > MAX_TEMPLATE_NESTING) {
            let fault = format!(
                "blocks nest deeper than the limit of {MAX_TEMPLATE_NESTING}, where {ELIFS_PER_BLOCK} `elif`s count as one"
            );
            return Err(too_complex(start, fault));
        }
        Ok(tag.end)
    }

    /// Passes the values that a statement gives to variables through the filter that bounds them.
    fn settle(&mut self, text: &str, start: usize, tag: &Tag) {
        let names = match (tag.leading_words.as_slice(), tag.assigned) {
            (["set", ..], Some(value)) => {
                let is_for_namespace = text[start..value.start].contains('.');
                let filter = format!(")|{SETTLE_FILTER}({is_for_namespace})");
                return self
                    .edits
                    .extend([Edit::insert(value.start, "("), Edit::insert(value.end, filter)]);
            }
            // One loop alone cannot feed a value back into itself, and most loops are alone.
            (["for", names @ ..], _)
                if !self.blocks.is_empty() || text[start..tag.end].contains("recursive") =>
            {
                names
            }
            (["with" | "macro" | "call", ..], _) => &tag.parameters,
            _ => return,
        };
        // Before the tag's own end, so that a `-%}` still trims what follows.
        let end = text[..tag.end - 2].trim_end_matches(['-', '+']).len();
        let check =
            format!(" %}}{{% set {SETTLE_FILTER} = [{}]|{SETTLE_FILTER}(false) ", names.join(","));
        self.edits.push(Edit::insert(end, check));
    }

    fn tag(
        &mut self,
        text: &'t str,
        start: usize,
        closer: &str,
    ) -> Result<Tag<'t>, Box<Diagnostic>> {
        let bytes = text.as_bytes();
        let mut tag = Tag {
            end: text.len(),
            leading_words: Vec::new(),
            parameters: Vec::new(),
            assigned: None,
        };
        let mut value_start = None;
        let mut is_leading = true;
        // The operators on the way to here, for each open bracket. A comma starts afresh.
        let mut operators = vec![0_usize];
        let mut at = start + 2;
        while let Some(&byte) = bytes.get(at) {
            if operators.len() == 1 && bytes[at..].starts_with(closer.as_bytes()) {
                let value_end = text[..at].trim_end_matches(['-', '+']).len();
                tag.assigned = value_start.map(|start| Span::new(start, value_end.max(start)));
                tag.end = at + 2;
                return Ok(tag);
            }
            let mut next = at + 1;
            let mut is_operator = false;
            match byte {
                b'"' | b'\'' => {
                    next = end_of_string(bytes, at);
                    self.edits.extend(percent_format(text, next));
                }
                b'(' | b'[' | b'{' => is_operator = true,
                b')' | b']' | b'}' if operators.len() > 1 => _ = operators.pop(),
                b',' => operators.last_mut().into_iter().for_each(|count| *count = 0),
                b'=' if operators.len() == 1 && value_start.is_none() => {
                    (value_start, is_leading) = (Some(next), false)
                }
                _ if is_word_byte(byte) => {
                    next = at + bytes[at..].iter().take_while(|byte| is_word_byte(**byte)).count();
                    let word = &text[at..next];
                    self.words.insert(word);
                    tag.parameters.extend(
                        text[next..].trim_start().starts_with(['=', ',', ')']).then_some(word),
                    );
                    is_leading &= word != "in";
                    tag.leading_words.extend(is_leading.then_some(word));
                    is_operator = matches!(word, "and" | "or" | "not" | "if" | "is" | "in");
                }
                _ => is_operator = byte.is_ascii_punctuation(),
            }
            operators.last_mut().into_iter().for_each(|count| *count += usize::from(is_operator));
            operators.extend(matches!(byte, b'(' | b'[' | b'{').then_some(0));
            if is_operator {
                check_complexity(start, &operators)?;
            }
            at = next;
        }
        let message = format!(
            "this `{}` starts a Jinja tag, and no `{closer}` ends it",
            &text[start..start + 2]
        );
        Err(Diagnostic::error("template-syntax", Span::new(start, start + 2), message)
            .with_help(RAW_HELP)
            .into())
    }
}

fn check_complexity(start: usize, operators: &[usize]) -> Result<(), Box<Diagnostic>> {
    if operators.len() > MAX_TEMPLATE_NESTING {
        Err(too_complex(
            start,
            format!("brackets nest deeper than the limit of {MAX_TEMPLATE_NESTING}"),
        ))
    } else if operators.iter().sum::<usize>() > MAX_TEMPLATE_OPERATORS {
        Err(too_complex(
            start,
            format!("expression has more operators than the limit of {MAX_TEMPLATE_OPERATORS}"),
        ))
    } else {
        Ok(())
    }
}

fn too_complex(start: usize, fault: String) -> Box<Diagnostic> {
    let problem = Diagnostic::error(
        "template-limit",
        Span::new(start, start + 2),
        format!("this template's {fault}"),
    );
    problem.with_help("check that the tag is closed, or split it with `{% set %}`").into()
}

/// After a string, Python's `% name` or `% (a, b)` as the filter that does the same here.
fn percent_format(text: &str, after_string: usize) -> Option<Edit> {
    let operator = text.get(after_string..)?.trim_start();
    let operand = operator.strip_prefix('%')?.trim_start();
    let length = operand.bytes().take_while(|byte| is_word_byte(*byte) || *byte == b'.').count();
    let (name, rest) = operand.split_at(length);
    let span = Span::new(text.len() - operator.len(), text.len() - rest.len());
    match name {
        "" => rest.starts_with('(').then(|| Edit::replace(span, "|format")),
        _ => (!rest.trim_start().starts_with(['|', '[', '(', '*']))
            .then(|| Edit::replace(span, format!("|format({name})"))),
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn end_of_string(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = bytes.get(at).filter(|byte| **byte != bytes[start]) {
        at += if byte == b'\\' { 2 } else { 1 };
    }
    at + 1
}

fn end_of_raw(text: &str, from: usize) -> usize {
    let ends_raw = |at: &usize| {
        let after =
            text[at + 2..].trim_start_matches(['-', '+']).trim_start().strip_prefix("endraw");
        after.is_some_and(|after| {
            after.trim_start().trim_start_matches(['-', '+']).starts_with("%}")
        })
    };
    text[from..]
        .match_indices("{%")
        .map(|(at, _)| from + at)
        .find(ends_raw)
        .map_or(text.len(), |at| at + 2)
}
