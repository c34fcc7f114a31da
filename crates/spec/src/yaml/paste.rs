//! Mends what web pages, chat and word processors do to YAML, and says so.
//!
//! This runs before templating, on text that need not parse, so it follows only as much of YAML
//! as it takes to tell structure from quoted text, block text and comments.

use slotwise_units::Arrange;

use super::tree;
use crate::diagnostic::{Diagnostic, Edit, Fix, Grade, Span, apply_edits};

pub(super) struct Repairs {
    /// What to read the text with, in order of position.
    pub edits: Vec<Edit>,
    pub diagnostics: Vec<Diagnostic>,
}

pub(super) fn repairs(text: &str) -> Repairs {
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut scan = Scan::default();
    scan.silent.extend((start > 0).then(|| Edit::replace(Span::new(0, start), "")));
    if !text.is_ascii() || text.contains('\t') || text.contains("```") {
        let mut offset = start;
        for line in text[start..].split_inclusive(['\n', '\r']) {
            scan.line(offset, line.trim_end_matches(['\n', '\r']));
            offset += line.len();
        }
    }
    if scan.has_odd_indentation {
        // The whole file went through something that rewrites spaces, scripts and all.
        let odd = text[start..].char_indices().filter_map(|(at, c)| plain_space(start + at, c));
        scan.spaces = odd.collect();
    }
    let mut diagnostics: Vec<_> = control_character(text).into_iter().collect();
    diagnostics.extend(tabs(text, &scan.tabs, scan.deepest_spaces));
    let mut edits = scan.silent;
    for (found, code, problem, title) in [
        (
            scan.spaces,
            "odd-space",
            "a non-breaking or invisible space is read as plain",
            "Use plain spaces",
        ),
        (
            scan.quotes,
            "curly-quotes",
            "curly quotes are read as straight ones",
            "Use straight quotes",
        ),
        (scan.dashes, "long-dash", "a long dash is read as the `-` of a list", "Use plain dashes"),
        (
            scan.fences,
            "code-fence",
            "a Markdown code fence is not part of the file",
            "Remove the fence",
        ),
    ] {
        let Some(first) = found.first() else { continue };
        let help = "this comes from pasting out of a web page, a chat or a word processor";
        let fix = Fix::new(Grade::Safe, title, found.clone());
        diagnostics
            .push(Diagnostic::warning(code, first.span, problem).with_help(help).with_fix(fix));
        edits.extend(found);
    }
    edits.arrange();
    edits.dedup_by(|next, kept| next.span.start < kept.span.end);
    Repairs { edits, diagnostics }
}

#[derive(Default)]
struct Scan {
    /// Inside a `|` or `>` block: lines indented more than this are its text.
    block_parent: Option<usize>,
    open_quote: Option<char>,
    flow_depth: usize,
    has_odd_indentation: bool,
    spaces: Vec<Edit>,
    quotes: Vec<Edit>,
    dashes: Vec<Edit>,
    fences: Vec<Edit>,
    /// Valid YAML that the parser is strict about.
    silent: Vec<Edit>,
    tabs: Vec<usize>,
    deepest_spaces: usize,
}

impl Scan {
    fn line(&mut self, offset: usize, line: &str) {
        let content = line.trim_start_matches(is_blank);
        let indentation = &line[..line.len() - content.len()];
        let depth = line.len() - line.trim_start_matches(' ').len();
        if self.block_parent.is_some_and(|parent| content.is_empty() || depth > parent) {
            return;
        }
        self.block_parent = None;
        if self.open_quote.is_none() {
            if content.starts_with("```") {
                return self.fences.push(Edit::replace(Span::new(offset, offset + line.len()), ""));
            }
            self.has_odd_indentation |= !content.is_empty() && !indentation.is_ascii();
            let matters =
                self.flow_depth == 0 && !content.is_empty() && !content.starts_with(['#', '{']);
            if matters {
                self.deepest_spaces = self.deepest_spaces.max(depth);
            }
            for (at, _) in indentation.match_indices('\t') {
                if matters {
                    self.tabs.push(offset + at);
                } else {
                    self.silent.push(Edit::replace(Span::new(offset + at, offset + at + 1), " "));
                }
            }
            self.spaces.extend(
                indentation.char_indices().filter_map(|(at, c)| plain_space(offset + at, c)),
            );
        }
        self.content(offset + indentation.len(), content, indentation.chars().count());
    }

    fn content(&mut self, offset: usize, content: &str, column: usize) {
        let mut at_value_start = true;
        let mut value_start = 0;
        // Where the key or dash that would own a block starts.
        let mut owner = 0;
        let mut at = 0;
        let mut seeks_curly_pairs = true;
        while let Some(character) = content[at..].chars().next() {
            let mut next = at + character.len_utf8();
            let ends_word = content[next..].chars().next().is_none_or(is_blank);
            let span = Span::new(offset + at, offset + next);
            match (self.open_quote, character) {
                (Some('"'), '\\') => next = content.ceil_char_boundary(next + 1),
                (Some('\''), '\'') if content[next..].starts_with('\'') => next += 1,
                (Some(quote), _) => self.open_quote = (character != quote).then_some(quote),
                (None, '#') if content[..at].chars().next_back().is_none_or(is_blank) => return,
                (None, '\t') if at_value_start => self.silent.push(Edit::replace(span, " ")),
                (None, _) if is_blank(character) => {
                    self.spaces.extend(plain_space(span.start, character))
                }
                (None, ':') if ends_word || self.flow_depth > 0 && content[..at].ends_with('"') => {
                    (at_value_start, owner) = (true, value_start);
                }
                (None, ',') if self.flow_depth > 0 => at_value_start = true,
                (None, '[' | '{') if at_value_start || self.flow_depth > 0 => self.flow_depth += 1,
                (None, ']' | '}') if self.flow_depth > 0 => {
                    self.flow_depth -= 1;
                    at_value_start = false;
                }
                (None, _) if !at_value_start => {}
                (None, '-') if ends_word => owner = at,
                (None, '–' | '—') if ends_word && at == 0 => {
                    self.dashes.push(Edit::replace(span, "-"))
                }
                (None, '|' | '>') if self.flow_depth == 0 => {
                    self.block_parent = Some(column + owner);
                    at_value_start = false;
                }
                (None, _) => {
                    (at_value_start, value_start) = (false, at);
                    if matches!(character, '"' | '\'') {
                        self.open_quote = Some(character);
                    } else if seeks_curly_pairs && straight(character).is_some() {
                        let length = self.curly_value(span.start, &content[at..]);
                        seeks_curly_pairs = length.is_some();
                        next = length.map_or(next, |length| at + length);
                    }
                }
            }
            at = next;
        }
    }

    /// Straightens a value that is in curly quotes from end to end, and gives its length.
    fn curly_value(&mut self, offset: usize, text: &str) -> Option<usize> {
        let quote = straight(text.chars().next()?);
        let closers: &[char] =
            if self.flow_depth > 0 { &[',', ']', '}', ':', '#'] } else { &[':', '#'] };
        let length = text.char_indices().skip(1).find_map(|(at, character)| {
            let end = at + character.len_utf8();
            let is_closer = straight(character) == quote || quote == Some(&text[at..end]);
            let ends_value = || {
                let after = text[end..].trim_start_matches(is_blank);
                after.is_empty() || after.starts_with(closers)
            };
            (is_closer && !text[..at].ends_with('\\') && ends_value()).then_some(end)
        })?;
        self.quotes.extend(text[..length].char_indices().filter_map(|(at, character)| {
            Some(Edit::replace(character_span(offset + at, character), straight(character)?))
        }));
        Some(length)
    }
}

pub(crate) fn straight(character: char) -> Option<&'static str> {
    match character {
        '“' | '”' | '„' => Some("\""),
        '‘' | '’' | '‚' => Some("'"),
        _ => None,
    }
}

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || is_invisible(character)
}

pub(crate) fn is_odd_space(character: char) -> bool {
    !character.is_ascii() && is_blank(character)
}

fn plain_space(offset: usize, character: char) -> Option<Edit> {
    let plain = if is_invisible(character) { "" } else { " " };
    is_odd_space(character).then(|| Edit::replace(character_span(offset, character), plain))
}

fn character_span(offset: usize, character: char) -> Span {
    Span::new(offset, offset + character.len_utf8())
}

/// The parser takes a NUL for the end of the file, which would drop the rest in silence.
fn control_character(text: &str) -> Option<Diagnostic> {
    let is_stray = |byte: u8| byte.is_ascii_control() && !matches!(byte, b'\t' | b'\n' | b'\r');
    let offset = text.bytes().position(is_stray)?;
    let span = Span::new(offset, offset + 1);
    let message =
        format!("the control character U+{:04X} cannot be in a YAML file", text.as_bytes()[offset]);
    let fix = Fix::new(Grade::NeedsReview, "Remove it", vec![Edit::replace(span, "")]);
    Some(Diagnostic::error("control-character", span, message).with_fix(fix))
}

/// How wide a tab was is a guess: the first usual width with which the file parses.
fn tabs(text: &str, offsets: &[usize], deepest_spaces: usize) -> Option<Diagnostic> {
    const LONGEST_TRIAL: usize = 64 << 10;
    let span = |offset: &usize| Span::new(*offset, offset + 1);
    let first = span(offsets.first()?);
    let edits = |width| {
        offsets.iter().map(|at| Edit::replace(span(at), " ".repeat(width))).collect::<Vec<_>>()
    };
    let parses =
        |width: &usize| tree::parser(&apply_edits(text, &edits(*width))).all(|event| event.is_ok());
    let mut widths = [2, 4, 8, 6];
    // An editor that turns spaces into tabs leaves only runs that are shorter than a tab.
    widths.arrange_by_key(|width| *width <= deepest_spaces);
    let width =
        widths.into_iter().filter(|_| text.len() <= LONGEST_TRIAL).find(parses).unwrap_or(2);
    let fix = Fix::new(
        Grade::NeedsReview,
        format!("Indent with {width} spaces for each tab"),
        edits(width),
    );
    let message = "this line is indented with a tab, and YAML allows only spaces";
    Some(Diagnostic::error("tab-indentation", first, message).with_fix(fix))
}
