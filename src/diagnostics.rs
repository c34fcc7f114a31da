//! Shows problems in a file the way a compiler does: the line, a mark under the place, the fix.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};
use slotwise_spec::{
    Diagnostic, LineIndex, LocatedDiagnostic, LocatedFix, Position, Severity, locate,
};
use slotwise_units::count;

/// A fix with more edits than this is shown by its first few.
const MOST_EDITS_SHOWN: usize = 4;

/// Prints to standard error. `name` is the file as the user called it.
pub fn print(name: &str, text: &str, diagnostics: &[Diagnostic]) {
    print_located(name, text, &locate(text, diagnostics));
}

/// As [`print`], for diagnostics that came from the server.
pub fn print_located(name: &str, text: &str, diagnostics: &[LocatedDiagnostic]) {
    let file = File { name, text, index: LineIndex::new(text) };
    for diagnostic in diagnostics {
        anstream::eprintln!("{}\n", Renderer::styled().render(&file.report(diagnostic)));
    }
}

/// As [`print`], for slot rules, whose diagnostics carry the line that they are about.
pub fn print_of_rules(diagnostics: &[slotwise_slots::Diagnostic]) {
    for diagnostic in diagnostics {
        let slotwise_slots::Diagnostic { file, line, excerpt, .. } = diagnostic;
        let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
        let group =
            Group::with_title(level.primary_title(&diagnostic.message).id(&diagnostic.code));
        let offset = |column| LineIndex::new(excerpt).offset(Position { line: 1, column });
        let mark =
            AnnotationKind::Primary.span(offset(diagnostic.column)..offset(diagnostic.end_column));
        let group = match excerpt.is_empty() {
            true => group.element(Origin::path(file)),
            false => group
                .element(Snippet::source(excerpt).line_start(*line).path(file).annotation(mark)),
        };
        let help = diagnostic.help.iter().map(|help| Level::HELP.message(help));
        anstream::eprintln!("{}\n", Renderer::styled().render(&[group.elements(help)]));
    }
}

/// "2 errors, 1 warning", leaving out a kind that there is none of.
pub fn tally(diagnostics: &[LocatedDiagnostic]) -> String {
    let counts =
        [(Severity::Error, "error"), (Severity::Warning, "warning")].map(|(severity, noun)| {
            (diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count(), noun)
        });
    let parts = counts.iter().filter(|(found, _)| *found > 0);
    parts.map(|(found, noun)| count(found, noun)).collect::<Vec<_>>().join(", ")
}

struct File<'a> {
    name: &'a str,
    text: &'a str,
    index: LineIndex<'a>,
}

impl<'a> File<'a> {
    fn report(&self, diagnostic: &'a LocatedDiagnostic) -> Vec<Group<'a>> {
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group =
            Group::with_title(level.primary_title(&diagnostic.message).id(&diagnostic.code));
        let LocatedDiagnostic { line, column, end_line, end_column, .. } = *diagnostic;
        let marked = self.offset(line, column)..self.offset(end_line, end_column);
        // An empty span at the very start stands for the file as a whole.
        group = if marked.end == 0 {
            group.element(Origin::path(self.name))
        } else {
            let (snippet, start) = self.snippet(line, end_line);
            group.element(snippet.annotation(AnnotationKind::Primary.span(relative(marked, start))))
        };
        if let Some(other) = &diagnostic.file {
            group =
                group.element(Origin::path(&other.name).line(other.line).char_column(other.column));
        }
        let help = diagnostic.help.iter().map(|help| Level::HELP.message(help));
        [group.elements(help)]
            .into_iter()
            .chain(diagnostic.fixes.iter().filter_map(|fix| self.suggestion(fix)))
            .collect()
    }

    fn suggestion(&self, fix: &'a LocatedFix) -> Option<Group<'a>> {
        let edits = &fix.edits[..fix.edits.len().min(MOST_EDITS_SHOWN)];
        let (snippet, start) = self.snippet(edits.first()?.line, edits.last()?.end_line);
        let patches = edits.iter().map(|edit| {
            let replaced =
                self.offset(edit.line, edit.column)..self.offset(edit.end_line, edit.end_column);
            Patch::new(relative(replaced, start), &edit.text)
        });
        let mut title = fix.title.clone();
        title.get_mut(..1)?.make_ascii_lowercase();
        Some(Level::HELP.secondary_title(title).element(snippet.patches(patches)))
    }

    /// Only the lines concerned, with their offset: the renderer reads all that it is given.
    fn snippet<T: Clone>(&self, first: usize, last: usize) -> (Snippet<'a, T>, usize) {
        let start = self.offset(first, 1);
        let lines = &self.text[start..self.offset(last, usize::MAX).max(start)];
        (Snippet::source(lines).line_start(first).path(self.name), start)
    }

    fn offset(&self, line: usize, column: usize) -> usize {
        self.index.offset(Position { line, column })
    }
}

fn relative(range: Range<usize>, start: usize) -> Range<usize> {
    range.start.saturating_sub(start)..range.end.max(range.start).saturating_sub(start)
}

#[cfg(test)]
mod tests {
    use slotwise_spec::{Source, check};

    use super::*;

    fn render(text: &str) -> String {
        let file = File { name: "job.yaml", text, index: LineIndex::new(text) };
        let located = locate(text, &check(&Source::new(text)).diagnostics);
        let reports =
            located.iter().map(|diagnostic| Renderer::plain().render(&file.report(diagnostic)));
        reports.collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn a_problem_shows_its_line_and_its_fix() {
        let text = "resources: {cpu: 1, memory: 1}\r\nreplicas: 2\r\nmin_availble: 1\r\n";
        insta::assert_snapshot!(render(text), @"
        error[unknown-key]: `min_availble` is not a key of a job config
         --> job.yaml:3:1
          |
        3 | min_availble: 1
          | ^^^^^^^^^^^^
          |
        help: write `min_available`
          |
        3 | min_available: 1
          |          +
        ");
    }

    #[test]
    fn a_file_cut_off_anywhere_can_be_shown() {
        let text = "workflow:\r\n  name: “é🚀”\n  tasks:\n  - name: a\n\n    args: {{ x }}\n    resources:\n      gpu: 1\n\t# é\n";
        for (end, _) in text.char_indices() {
            assert!(render(&text[..end]).contains("job.yaml"), "{}", &text[..end]);
        }
    }
}
