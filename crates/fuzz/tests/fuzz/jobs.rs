//! Both job formats: checks, fixes, the editor's help and forms, and admission.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use slotwise_plan::{Cluster, Submission, admit, read_cluster};
use slotwise_spec::limits::{MAX_EXPANDED_BYTES, MAX_TASKS};
use slotwise_spec::{
    self as spec, Checked, Completion, Source, Workflow, apply_edits, apply_safe_fixes, complete,
    fill, form, hover, parameters,
};
use slotwise_units::{Priority, RunKey, TeamId, Timestamp};

use crate::damage::{odd_value, pick};
use crate::diagnostics::{self, assert_within};

/// Whatever file a job names is there, and is a template too.
struct AnyFile;

impl spec::Neighbours for AnyFile {
    fn read(&self, _: &str) -> Result<String, String> {
        Ok("print({{ 1 + 1 }}, '{{output}}')\n".to_owned())
    }

    fn exists(&self, path: &str) -> bool {
        path != "requirements.txt"
    }
}

pub fn is_one(name: &str, text: &str) -> bool {
    let starts = |line: &str| line.starts_with("workflow:") || line.starts_with("resources:");
    name.ends_with(".yaml") && text.lines().any(starts)
}

fn source(text: &str) -> Source<'_> {
    Source { neighbours: &AnyFile, ..Source::new(text) }
}

pub fn check(text: &str, rng: &mut Rng) -> Vec<String> {
    let checked = spec::check(&source(text));
    let answers = diagnostics::check(text, &checked.diagnostics, checked.workflow.is_some());
    assert!(checked.rendered.len() <= MAX_EXPANDED_BYTES, "a template passes its limit");
    for task in &checked.task_spans {
        let values = [task.resources, task.cpu, task.memory, task.gpus, task.replicas];
        let spans = values.into_iter().flatten().chain([task.name]);
        spans.for_each(|span| assert_within(text, span));
    }
    checked.workflow.iter().for_each(check_workflow);
    check_fixes(text, &checked, rng);
    check_help(text, rng);
    if rng.u8(..4) == 0 {
        check_form(text, &checked, rng);
    }
    answers
}

fn check_workflow(workflow: &Workflow) {
    static CLUSTER: LazyLock<Cluster> =
        LazyLock::new(|| read_cluster(include_str!("../../seeds/cluster.yaml")).value.unwrap());
    assert!(workflow.tasks.len() <= MAX_TASKS as usize, "there are too many tasks");
    let stored: Workflow = serde_json::from_str(&serde_json::to_string(workflow).unwrap()).unwrap();
    assert!(stored == *workflow, "a stored workflow does not read back");
    let (pool, now) = (&CLUSTER.pools[0], Timestamp(1 << 40));
    let (scheduler, submission) =
        (CLUSTER.scheduler(pool, now), Submission::new(TeamId(1), Priority::Normal));
    if let Err(preview) = admit(&scheduler, &pool.terms(), workflow, &submission, RunKey(9), now) {
        assert!(!preview.headline.is_empty(), "a job is refused with no reason");
    }
}

fn check_fixes(text: &str, checked: &Checked, rng: &mut Rng) {
    let fixes: Vec<_> = checked.diagnostics.iter().flat_map(|it| &it.fixes).collect();
    if fixes.is_empty() {
        return;
    }
    let (fixed, _) = apply_safe_fixes(&source(text));
    assert!(apply_safe_fixes(&source(&fixed)).1 == 0, "safe fixes do not converge");
    if checked.workflow.is_some() {
        let is_same = spec::check(&source(&fixed)).workflow == checked.workflow;
        assert!(is_same, "a safe fix changes what a valid file means: {fixed:?}");
    }
    let guessed = apply_edits(text, &pick(&fixes, rng).edits);
    let after = spec::check(&source(&guessed));
    diagnostics::check(&guessed, &after.diagnostics, after.workflow.is_some());
}

fn check_help(text: &str, rng: &mut Rng) {
    let live = |_: spec::Live| vec![Completion::value("live", "")];
    // An offset may be past the end, or inside a character.
    for offset in [text.len(), rng.u32(..text.len() as u32 + 2) as usize] {
        let spans = [
            complete(text, offset, &live).map(|it| it.span),
            hover(text, offset, &live).map(|it| it.span),
        ];
        spans.into_iter().flatten().for_each(|span| assert_within(text, span));
    }
}

fn check_form(text: &str, checked: &Checked, rng: &mut Rng) {
    for parameter in parameters(text, &Default::default(), checked).iter().flatten().take(1) {
        let _ = spec::set_default(text, &parameter.name, odd_value(rng));
    }
    let Ok(before) = form(text, 0) else { return };
    let (field, _) = *pick(&before.fields, rng);
    let Ok(filled) = fill(text, 0, field, odd_value(rng)) else { return };
    let after = form(&filled, 0).unwrap_or_else(|_| panic!("a filled form is lost: {filled:?}"));
    let after: BTreeMap<_, _> =
        after.fields.iter().map(|(it, to)| (format!("{it:?}"), to)).collect();
    for (other, was) in before.fields.iter().filter(|(other, _)| *other != field) {
        let is_kept = after.get(&format!("{other:?}")).is_none_or(|is| *is == was);
        assert!(is_kept, "filling one field changes another: {field:?} {other:?} {filled:?}");
    }
}
