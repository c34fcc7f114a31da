//! Right-sizing from earlier runs.

use slotwise_plan::{AttemptUse, History, Sizing, TaskUse, right_size};
use slotwise_spec::{Source, apply_located, check};
use slotwise_units::{Bytes, MilliCpus, MilliGpus, RunKey};

/// Tasks that share one resource spec.
fn job(resources: &str, tasks: &[&str]) -> String {
    let task = |name| format!("  - {{name: {name}, image: alpine, command: [run]}}\n");
    let tasks: String = tasks.iter().map(task).collect();
    format!(
        "workflow:\n  name: w\n  resources:\n    default: {{{resources}}}  # kept\n  tasks:\n{tasks}"
    )
}

/// Sizes are in Gi. Without a peak it was killed.
fn ran(run: u64, task: &str, peak: Option<u64>, held: u64) -> AttemptUse {
    AttemptUse {
        run: RunKey(run),
        task: task.to_owned(),
        was_killed: peak.is_none(),
        memory: (peak.map(Bytes::gib), Bytes::gib(held)),
        cpu: (None, MilliCpus::cores(32)),
        gpus: (None, MilliGpus::whole(4)),
    }
}

fn sized(text: &str, attempts: &[AttemptUse]) -> Vec<Sizing> {
    let history = History { tasks: TaskUse::of_all(attempts), ..History::default() };
    right_size(Source::new(text), &check(&Source::new(text)), &history)
}

/// Also requires that each edit settles its own advice, and keeps the comment.
fn advice(text: &str, attempts: &[AttemptUse]) -> String {
    let said = |sizing: Sizing| {
        let edited = apply_located(text, &sizing.edits);
        assert!(edited.contains("# kept") && check(&Source::new(&edited)).workflow.is_some());
        assert!(sized(&edited, attempts).iter().all(|next| next.evidence != sizing.evidence));
        format!("{} {}: {}", sizing.tasks, sizing.evidence, sizing.change)
    };
    sized(text, attempts).into_iter().map(said).collect::<Vec<_>>().join("; ")
}

#[test]
fn memory_follows_the_peaks_and_the_kills() {
    let (ok, killed) =
        (|run, peak, held| ran(run, "a", Some(peak), held), |run, held| ran(run, "a", None, held));
    for (asked, attempts, expected) in [
        (900, vec![], ""),
        (
            900,
            vec![ok(1, 200, 900), ok(2, 212, 900), ok(2, 90, 900)],
            "a peaked at 212Gi in 2 earlier runs: memory: 256Gi",
        ),
        (300, vec![ok(1, 212, 900)], ""),
        (128, vec![ok(1, 212, 900)], "a peaked at 212Gi in 1 earlier run: memory: 256Gi"),
        (
            16,
            vec![killed(1, 8), killed(2, 16)],
            "a ran out of memory at 16Gi in 2 earlier runs: memory: 32Gi",
        ),
        (64, vec![killed(1, 16)], ""),
        // Never back down to what was too little, however low a later peak was measured.
        (64, vec![killed(1, 16), ok(2, 4, 64)], "a peaked at 4Gi in 1 earlier run: memory: 24Gi"),
        (16, vec![killed(1, 16), ok(2, 12, 16)], ""),
    ] {
        assert_eq!(advice(&job(&format!("memory: {asked}Gi"), &["a"]), &attempts), expected);
    }
}

#[test]
fn idle_gpus_and_cores_are_given_back_unless_all_were_used() {
    let used = |gpus, cpu| AttemptUse {
        gpus: (Some(MilliGpus::whole(gpus)), MilliGpus::whole(4)),
        cpu: (Some(MilliCpus(cpu)), MilliCpus::cores(32)),
        ..ran(1, "a", Some(1), 2)
    };
    assert_eq!(
        advice(&job("gpu: 4, cpu: 32", &["a"]), &[used(1, 3140)]),
        "a used 1 of 4 GPUs in 1 earlier run: gpu: 1; a used at most 3.2 of 32 CPUs in 1 earlier run: cpu: 4"
    );
    assert_eq!(advice(&job("gpu: 8, cpu: 128", &["a"]), &[used(4, 31_000)]), "");
    assert_eq!(advice(&job("gpu: 4, cpu: 32", &["a"]), &[ran(1, "a", Some(1), 2)]), "");
}

#[test]
fn a_shared_value_must_suit_every_task_that_has_it() {
    let text = job("memory: 100Gi", &["a", "b"]);
    assert_eq!(advice(&text, &[ran(1, "a", Some(2), 100)]), "");
    assert_eq!(
        advice(&text, &[ran(1, "a", Some(2), 100), ran(1, "b", Some(30), 100)]),
        "a and b peaked at 30Gi in 1 earlier run: memory: 48Gi"
    );
}

#[test]
fn a_job_config_is_advised_in_its_own_terms() {
    let text = "name: a\nresources: {cpu: 1, memory: 64}  # kept\nreplicas: 2\n";
    assert_eq!(
        advice(text, &[ran(1, "a", Some(5), 64)]),
        "a peaked at 5Gi in 1 earlier run: memory: 6"
    );
}
