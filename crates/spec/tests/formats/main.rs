//! Both job formats, through the crate's public interface.

mod assist;
mod edits;
mod forms;
mod jobs;
mod limits;
mod mistakes;
mod pasted;
mod templates;
mod tokens;
mod workflows;

use slotwise_spec::{Checked, Source, Workflow, apply_edits, check};

/// A workflow whose one task is open for more keys, four spaces in.
const TASK: &str =
    "workflow:\n  name: w\n  tasks:\n  - name: a\n    image: alpine\n    command: [echo]\n";
const JOB: &str = "resources:\n  cpu: 2\n  memory: 8\nreplicas: 4\n";

fn task_with(lines: &str) -> String {
    lines.lines().fold(TASK.to_owned(), |text, line| format!("{text}    {line}\n"))
}

/// A workflow whose default resource spec has these keys.
fn spec_with(keys: &str) -> String {
    format!("{TASK}  resources:\n    default: {{{keys}}}\n")
}

fn checked(text: &str) -> Checked {
    check(&Source::new(text))
}

/// The workflow of a source that draws no diagnostic at all.
#[track_caller]
fn clean_source(source: &Source) -> Workflow {
    let checked = check(source);
    assert_eq!(checked.diagnostics, [], "in\n{}", source.text);
    checked.workflow.unwrap()
}

#[track_caller]
fn clean(text: &str) -> Workflow {
    clean_source(&Source::new(text))
}

/// Each diagnostic as its code and the text that it marks.
fn blamed(source: &Source) -> Vec<String> {
    let diagnostics = check(source).diagnostics;
    diagnostics.iter().map(|it| format!("{} {}", it.code, &source.text[it.span.range()])).collect()
}

#[track_caller]
fn assert_blames(text: &str, expected: &[&str]) {
    assert_eq!(blamed(&Source::new(text)), expected, "in\n{text}");
}

/// The text after the first fix of the first diagnostic.
#[track_caller]
fn fixed(text: &str) -> String {
    let diagnostics = checked(text).diagnostics;
    let fix = diagnostics.first().and_then(|diagnostic| diagnostic.fixes.first());
    apply_edits(text, &fix.unwrap_or_else(|| panic!("no fix in {diagnostics:?} for\n{text}")).edits)
}
