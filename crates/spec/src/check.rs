//! The entry points.

use slotwise_units::Arrange;

use crate::diagnostic::{Diagnostic, Edit, Grade, Span, apply_edits};
use crate::limits::MAX_SPEC_BYTES;
use crate::outline::Outline;
use crate::read::{self, Lowered};
use crate::source::{Checked, Format, Source};
use crate::template::{self, Template};
use crate::yaml::Reader;

/// Finds every problem in a job of either format, and lowers it if none is an error.
///
/// A job config that has no command yet passes, with an empty one.
pub fn check(source: &Source) -> Checked {
    run(source, false)
}

/// As [`check`], but every task of the result has a command.
pub fn check_submission(source: &Source) -> Checked {
    run(source, true)
}

/// What a check will take the text for, at a small part of its cost.
pub fn format_of(text: &str) -> Format {
    let outline = (text.len() <= MAX_SPEC_BYTES).then(|| Outline::of(text));
    outline.and_then(|outline| outline.format).unwrap_or(Format::Workflow)
}

fn run(source: &Source, needs_command: bool) -> Checked {
    let mut reader = Reader::default();
    let is_loaded = reader.load(source.text, MAX_SPEC_BYTES).is_some();
    let outline = Outline::of(reader.parsed_text());
    let mut rendered = String::new();
    let lowered = match outline.format {
        _ if !is_loaded => None,
        Some(Format::Workflow) => workflow(&mut reader, source, &outline, &mut rendered),
        Some(Format::Job) => {
            rendered = source.text.to_owned();
            let root = reader.parse_loaded(|text| text.into());
            root.and_then(|root| read::job(&mut reader, &root, source, needs_command))
        }
        None => unrecognised(&mut reader),
    };
    let (workflow, task_spans) = match lowered {
        Some(lowered) if !reader.has_errors() => (Some(lowered.workflow), lowered.task_spans),
        _ => (None, Vec::new()),
    };
    let format = outline.format.unwrap_or(Format::Workflow);
    Checked { format, diagnostics: reader.finish(), workflow, rendered, task_spans }
}

fn workflow(
    reader: &mut Reader,
    source: &Source,
    outline: &Outline,
    rendered: &mut String,
) -> Option<Lowered> {
    let mut template = Template::new(reader, outline, source.overrides)?;
    template.render(reader)?;
    if !reader.has_errors() {
        *rendered = template::unshield(reader.parsed_text()).into_owned();
    }
    let root = reader.parse_loaded(|text| template::unshield(text).into())?;
    let lowered = read::workflow(reader, &root, source, &mut template);
    template.warn_of_unused_values(reader);
    lowered
}

fn unrecognised(reader: &mut Reader) -> Option<Lowered> {
    let root = reader.parse_loaded(|text| text.into())?;
    let (code, message) = if root.is_null() {
        ("empty-file", "the file is empty")
    } else {
        ("unknown-format", "this is neither a workflow nor a job config")
    };
    let help =
        "a workflow starts with `workflow:`, and a job config has `resources:` and `replicas:`";
    reader.refuse(Diagnostic::error(code, root.head(), message).with_help(help))
}

/// The text with every safe fix applied, and how many that was. All else stays byte for byte.
pub fn apply_safe_fixes(source: &Source) -> (String, usize) {
    // One fix can uncover the next, and a check reports only so many. The bound is for a template
    // that undoes a fix, such as one line of it that is read under two keys.
    const MOST_ROUNDS: usize = 50;
    let mut text = source.text.to_owned();
    let mut applied = 0;
    for _ in 0..MOST_ROUNDS {
        let checked = check(&Source { text: &text, ..*source });
        let mut edits: Vec<Edit> = Vec::new();
        let fixes = checked.diagnostics.iter().filter_map(|diagnostic| diagnostic.fixes.first());
        for fix in fixes.filter(|fix| fix.grade == Grade::Safe) {
            if !fix.edits.iter().any(|edit| collides(&edits, edit.span)) {
                edits.extend(fix.edits.iter().cloned());
                edits.arrange();
                applied += 1;
            }
        }
        if edits.is_empty() {
            break;
        }
        text = apply_edits(&text, &edits);
    }
    (text, applied)
}

fn collides(sorted: &[Edit], span: Span) -> bool {
    let next = sorted.partition_point(|edit| edit.span.end < span.start);
    sorted.get(next).is_some_and(|edit| edit.span.start <= span.end)
}
