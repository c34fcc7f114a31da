//! Parses a text and collects its diagnostics, in the user's own positions.

use std::collections::BTreeSet;

use slotwise_units::{Arrange, Bytes};

use super::node::Node;
use super::table::Table;
use super::{paste, tree};
use crate::diagnostic::{Diagnostic, Edit, Fix, Grade, Span, apply_edits, as_clause};
use crate::limits::MAX_DIAGNOSTICS;
use crate::source_map::SourceMap;

/// Pairs of characters compared in looking for what was meant. Without a bound, thousands of
/// wrong names among thousands of right ones would take minutes.
const MAX_SUGGESTION_WORK: usize = 500_000;

/// Reads one file.
#[derive(Debug, Default)]
pub struct Reader {
    /// The text that spans refer to: the user's, after each step in `maps`.
    text: String,
    maps: Vec<SourceMap>,
    diagnostics: Vec<Diagnostic>,
    /// A loop or an alias repeats one mistake many times. It is reported once.
    reported: BTreeSet<(Span, &'static str, &'static str)>,
    errors: usize,
    warnings: usize,
    suggestion_work: usize,
    /// Stands for a value that is already reported as missing. Text with it draws no more blame.
    pub(crate) placeholder: Option<&'static str>,
    /// The first table read, to tell where a misplaced key belongs.
    pub(super) root_table: Option<&'static Table>,
}

impl Reader {
    /// Parses a file of at most `max_bytes`. An empty one gives a null node.
    pub fn parse(&mut self, text: &str, max_bytes: usize) -> Option<Node> {
        self.load(text, max_bytes)?;
        self.parse_loaded(|scalar| scalar.into())
    }

    /// Takes the text in, and mends what pasting did to it.
    pub(crate) fn load(&mut self, text: &str, max_bytes: usize) -> Option<()> {
        if text.len() > max_bytes {
            return self.refuse(Self::too_large(max_bytes));
        }
        self.text = text.to_owned();
        let repairs = paste::repairs(text);
        repairs.diagnostics.into_iter().for_each(|diagnostic| self.report(diagnostic));
        self.edit(&repairs.edits);
        (!self.has_errors()).then_some(())
    }

    /// The refusal of a file over its limit, for callers that stop reading there.
    pub fn too_large(max_bytes: usize) -> Diagnostic {
        let message = format!("the file is larger than the limit of {}", Bytes(max_bytes as u64));
        Diagnostic::error("file-too-large", Span::default(), message)
    }

    pub(crate) fn parse_loaded(&mut self, scalar: tree::ScalarText) -> Option<Node> {
        let (root, diagnostics) = tree::parse(&self.text, scalar);
        diagnostics.into_iter().for_each(|diagnostic| self.report(diagnostic));
        root
    }

    pub(crate) fn edit(&mut self, edits: &[Edit]) {
        if !edits.is_empty() {
            let map = SourceMap::of_edits(self.text.len(), edits);
            self.derive(apply_edits(&self.text, edits), map);
        }
    }

    /// A reader of text that is not YAML, and so needs no mending.
    pub(crate) fn of_plain(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    /// Reads an edited text for a while, then goes back to the present one.
    pub(crate) fn aside<T>(&mut self, edits: &[Edit], read: impl FnOnce(&mut Self) -> T) -> T {
        let (text, steps) = (self.text.clone(), self.maps.len());
        self.edit(edits);
        let result = read(self);
        self.text = text;
        self.maps.truncate(steps);
        result
    }

    /// Moves on to a text made from the present one.
    pub(crate) fn derive(&mut self, text: String, map: SourceMap) {
        self.text = text;
        self.maps.push(map);
    }

    /// The text that nodes' spans refer to.
    pub fn parsed_text(&self) -> &str {
        &self.text
    }

    pub(crate) fn written(&self, span: Span) -> &str {
        self.text.get(span.range()).unwrap_or_default()
    }

    /// Where a node's span is in the user's text.
    pub fn origin(&self, span: Span) -> Span {
        self.maps.iter().rev().fold(span, |span, map| map.origin(span))
    }

    /// As [`origin`](Self::origin), but only for text that the user wrote out, and so can be edited.
    pub(crate) fn copied_from(&self, span: Span) -> Option<Span> {
        self.maps.iter().rev().try_fold(span, |span, map| map.copied_from(span))
    }

    /// Records a diagnostic whose spans are those of nodes.
    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.report_about("", diagnostic);
    }

    /// `topic` tells apart diagnostics that have the same code and place.
    pub(crate) fn report_about(&mut self, topic: &'static str, mut diagnostic: Diagnostic) {
        let count = if diagnostic.is_error() { self.errors } else { self.warnings };
        if count > MAX_DIAGNOSTICS || self.blames_placeholder(&diagnostic) {
            return;
        }
        diagnostic.span = self.origin(diagnostic.span);
        if !self.reported.insert((diagnostic.span, diagnostic.code, topic)) {
            return;
        }
        *(if diagnostic.is_error() { &mut self.errors } else { &mut self.warnings }) += 1;
        if count == MAX_DIAGNOSTICS {
            let message = format!("there are more problems than the {MAX_DIAGNOSTICS} shown");
            let more = Diagnostic::error("too-many-problems", diagnostic.span, message);
            return self.diagnostics.push(Diagnostic { severity: diagnostic.severity, ..more });
        }
        for fix in std::mem::take(&mut diagnostic.fixes) {
            match self.fix_in_origin(&fix) {
                Some(fix) => diagnostic.fixes.push(fix),
                // The text came out of a template, so the advice stands but the edit cannot.
                None => _ = diagnostic.help.get_or_insert(as_clause(&fix.title)),
            }
        }
        self.diagnostics.push(diagnostic);
    }

    /// Reports, and gives the `None` that a reading function then returns.
    pub fn refuse<T>(&mut self, diagnostic: Diagnostic) -> Option<T> {
        self.report(diagnostic);
        None
    }

    fn blames_placeholder(&self, diagnostic: &Diagnostic) -> bool {
        self.placeholder.is_some_and(|placeholder| {
            self.written(diagnostic.span).contains(placeholder)
                || diagnostic.message.contains(placeholder)
        })
    }

    fn fix_in_origin(&self, fix: &Fix) -> Option<Fix> {
        let edits = fix.edits.iter();
        let edits = edits.map(|edit| Some(Edit::replace(self.copied_from(edit.span)?, &edit.text)));
        let edits = edits.collect::<Option<Vec<_>>>()?;
        let is_ordered = edits.is_sorted_by(|first, next| first.span.end <= next.span.start);
        is_ordered.then(|| Fix::new(fix.grade, fix.title.clone(), edits))
    }

    /// The candidate that a wrong word most likely means, and how sure that is.
    pub fn closest<'c>(
        &mut self,
        word: &str,
        candidates: impl IntoIterator<Item = &'c str>,
    ) -> Option<(&'c str, Grade)> {
        if self.suggestion_work > MAX_SUGGESTION_WORK {
            return None;
        }
        let word = skeleton(word);
        let letters = word.chars().count();
        let mut near = Vec::new();
        for candidate in candidates {
            let cost = (word.len() + 1).saturating_mul(candidate.len() + 1);
            self.suggestion_work = self.suggestion_work.saturating_add(cost);
            if self.suggestion_work > MAX_SUGGESTION_WORK {
                return None;
            }
            let distance = strsim::osa_distance(&word, &skeleton(candidate));
            if distance <= letters.max(candidate.chars().count()) / 3 {
                near.push((distance, candidate));
            }
        }
        near.arrange_by_key(|(distance, _)| *distance);
        let (distance, best) = *near.first()?;
        let is_alone = near.get(1).is_none_or(|(next, _)| *next > distance);
        // One letter makes `cpu` of `gpu`, so only a long word is sure to be a slip.
        let is_slip = distance == 0 || (distance == 1 && letters >= 5);
        Some((best, if is_alone && is_slip { Grade::Safe } else { Grade::NeedsReview }))
    }

    /// A fix for a reference to something that is not there: the nearest name that is.
    pub fn did_you_mean<'c>(
        &mut self,
        node: &Node,
        candidates: impl IntoIterator<Item = &'c str>,
    ) -> Option<Fix> {
        let (best, _) = self.closest(node.as_text()?, candidates)?;
        Some(Fix::write(Grade::NeedsReview, node.span, best))
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether further errors go unreported, so that nothing need be spent on their advice.
    pub(crate) fn is_saturated(&self) -> bool {
        self.errors > MAX_DIAGNOSTICS
    }

    /// The diagnostics in order of position, with spans in the user's text.
    pub fn finish(mut self) -> Vec<Diagnostic> {
        self.diagnostics.arrange_by_key(|it| (it.code == "too-many-problems", it.span.start));
        self.diagnostics
    }
}

/// A word without its case and separators: `minAvailable` and `min-available` are the same.
fn skeleton(word: &str) -> String {
    word.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase()).collect()
}
