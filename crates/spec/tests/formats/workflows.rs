//! What a valid workflow lowers to.

use slotwise_spec::*;
use slotwise_units::{Bytes, GroupIndex, MilliCpus, MilliGpus, Seconds, TaskIndex};

use crate::{TASK, assert_blames, checked, clean, spec_with, task_with};

pub const EVERYTHING: &str = include_str!("everything.yaml");

#[test]
fn the_workflow_and_its_groups_are_read() {
    let workflow = clean(EVERYTHING);
    assert_eq!(
        (workflow.name.as_str(), workflow.pool.as_deref()),
        ("everything", Some("research"))
    );
    assert_eq!(workflow.labels["revision"], "7");
    assert_eq!(
        (workflow.time_limit, workflow.queue_limit),
        (Some(Seconds(5400)), Some(Seconds(600)))
    );
    let group = |name: &str, barrier, complete_when, lead| Group {
        name: name.into(),
        barrier,
        complete_when,
        lead: TaskIndex(lead),
    };
    assert_eq!(
        workflow.groups,
        [
            group("training", false, CompleteWhen::LeadUnlessAnyFails, 1),
            group("preparation", true, CompleteWhen::Lead, 2)
        ]
    );
    assert_eq!(workflow.tasks[2].group, GroupIndex(1));
}

#[test]
fn a_task_gets_its_named_spec_and_its_words_as_written() {
    let worker = clean(EVERYTHING).tasks.remove(0);
    assert_eq!(
        worker.command[2..],
        ["--peer={{host:chief}}", "1.10", "010", "yes", "2026-01-02", ""]
    );
    assert_eq!(
        worker.resources,
        Resources {
            cpu: Some(MilliCpus(500)),
            memory: Some(Bytes::mib(1536)),
            storage: Some(Bytes::tib(2)),
            gpus: Some(MilliGpus::whole(4)),
            gpu_model: None,
            platform: Some("dgx-h100".into()),
            nodes_excluded: vec!["node-7".into()],
            topology: vec![Topology {
                key: "rack".into(),
                group: "default".into(),
                required: false
            }],
        }
    );
}

#[test]
fn a_variable_that_looks_like_a_number_stays_as_written() {
    for value in ["1.9", "3.10", "1e3", "0x1F", "007"] {
        let task = clean(&task_with(&format!("environment: {{VERSION: {value}}}"))).tasks.remove(0);
        assert_eq!(task.environment["VERSION"], value);
    }
}

#[test]
fn every_other_key_of_a_task_is_read() {
    let chief = clean(EVERYTHING).tasks.remove(1);
    assert_eq!((&*chief.environment["EMPTY"], &*chief.environment["NOTHING"]), ("", "null"));
    assert_eq!(
        chief.inputs[1],
        Input { source: InputSource::Task(TaskIndex(2)), regex: Some(r".*\.csv".into()) }
    );
    assert_eq!(
        chief.inputs[2].source,
        InputSource::EarlierRun { run: "earlier-3".into(), task: "clean".into() }
    );
    assert_eq!(chief.checkpoints[0].every, Seconds::minutes(10));
    assert_eq!(
        chief.files[1],
        File { path: "/etc/key".into(), contents: FileContents::Base64("aGVsbG8=".into()) }
    );
    let deliveries: Vec<_> =
        chief.credentials.into_iter().map(|used| (used.name, used.delivery)).collect();
    assert_eq!(
        deliveries,
        [
            ("hub".into(), Delivery::Environment([("HUB_TOKEN".into(), "token".into())].into())),
            ("ssh".into(), Delivery::Folder("/root/.ssh".into())),
        ]
    );
    let rules: Vec<_> =
        chief.exit_actions.into_iter().map(|rule| (rule.codes, rule.action)).collect();
    assert_eq!(
        rules,
        [
            (3..=5, ExitAction::Reschedule),
            (9..=9, ExitAction::Reschedule),
            (0..=0, ExitAction::Complete)
        ]
    );
    let mounts: Vec<_> =
        chief.mounts.iter().map(|mount| (&*mount.source, &*mount.target)).collect();
    assert_eq!(mounts, [("/scratch", "/scratch"), ("/data", "/mnt/data")]);
    assert!(chief.privileged && chief.host_network);
}

#[test]
fn spans_point_at_the_values_that_a_task_uses() {
    let spans = checked(EVERYTHING).task_spans;
    let written = |span: Option<Span>| span.map(|span| &EVERYTHING[span.range()]);
    assert_eq!(written(Some(spans[0].name)), Some("worker"));
    assert_eq!(written(spans[0].gpus), Some("{{ gpus }}"));
    assert_eq!(written(spans[0].memory), Some("1.5Gi"));
    assert_eq!(written(spans[2].gpus), None);
}

#[test]
fn a_loose_task_has_its_own_group_and_leaves_resources_to_the_pool() {
    for text in [TASK, &spec_with("cpu: 0, gpu: 0, memory: ")] {
        let workflow = clean(text);
        assert_eq!(workflow.groups[0].name, "a");
        assert_eq!(workflow.tasks[0].resources, Resources::default());
    }
}

#[test]
fn quantities_are_exact() {
    let resources = |keys: &str| clean(&spec_with(keys)).tasks.remove(0).resources;
    for (written, millis) in
        [("2", 2000), ("'2'", 2000), ("2.0", 2000), (".5", 500), ("1500m", 1500), ("0.001", 1)]
    {
        assert_eq!(resources(&format!("cpu: {written}")).cpu, Some(MilliCpus(millis)), "{written}");
    }
    for (written, bytes) in
        [("1Ki", 1024), ("512MiB", 512 << 20), ("0.1Gi", 107_374_183), ("3Ti", 3 << 40)]
    {
        assert_eq!(
            resources(&format!("memory: {written}")).memory,
            Some(Bytes(bytes)),
            "{written}"
        );
    }
    assert_eq!(resources("gpu: 0.25").gpus, Some(MilliGpus(250)));
}

#[test]
fn durations_take_every_usual_form() {
    let text = |written| format!("{TASK}  timeout:\n    exec_timeout: {written}\n");
    for (written, seconds) in
        [("90", 90), ("1.5h", 5400), ("1d 2h", 93_600), ("1500ms", 2), ("P1DT1M", 86_460)]
    {
        assert_eq!(clean(&text(written)).time_limit, Some(Seconds(seconds)), "{written}");
    }
    for written in ["-5m", "P1M", "1h30", "soon"] {
        assert_blames(&text(written), &[&format!("bad-duration {written}")]);
    }
}

#[test]
fn json_is_read_like_yaml() {
    let json = r#"{"workflow": {"name": "{{ n }}", "tasks": [{"name": "a", "image": "alpine", "command": ["echo"]}]},
	"default-values": {"n": "w"}}"#;
    assert_eq!(clean(json), clean(TASK));
}
