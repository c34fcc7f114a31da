//! Each mistake is blamed on the right text, and its fix mends it.

use slotwise_spec::{LineIndex, Source, apply_edits, apply_safe_fixes};

use crate::{JOB, TASK, assert_blames, checked, clean, fixed, spec_with, task_with};

const PAIR: &str = "workflow:\n  name: w\n  groups:\n  - name: g\n    tasks:\n    - {name: a, image: x, command: [ls]}\n    - {name: b, image: x, command: [ls]}\n";

#[test]
fn a_key_for_shared_memory_is_refused_and_not_ignored() {
    for text in
        [spec_with("shmSize: 20Gi"), task_with("shmSize: 20Gi"), format!("{JOB}shmSize: 20")]
    {
        assert_blames(&text, &["unknown-key shmSize"]);
        assert_eq!(checked(&text).workflow, None);
    }
}

#[test]
fn a_word_in_another_script_is_near_to_no_choice() {
    for word in ["ｌｅａｄ", "全部完成", "первый"] {
        let found = checked(&format!("{JOB}complete_when: {word}\n")).diagnostics;
        assert_eq!((found[0].code, found[0].fixes.len()), ("bad-choice", 0), "{word}");
    }
}

#[test]
fn mistakes_in_a_resource_spec() {
    for (keys, blame, mended) in [
        ("memory: 4GB", "decimal-unit 4GB", Some("memory: 4Gi")),
        ("memory: 512m", "decimal-unit 512m", Some("memory: 512Mi")),
        ("memory: 4096", "missing-unit 4096", Some("memory: 4Gi")),
        ("memory: 16", "missing-unit 16", Some("memory: 16Gi")),
        ("memory: 2147483648", "missing-unit 2147483648", Some("memory: 2Gi")),
        ("memory: 4gi", "unit-case 4gi", Some("memory: 4Gi")),
        ("memory: 4 GiB", "unit-space 4 GiB", Some("memory: 4Gi")),
        ("memory: 0Gi", "out-of-range 0Gi", None),
        ("memory: 99999999999Ti", "out-of-range 99999999999Ti", None),
        ("memory: '1,5Gi'", "bad-size '1,5Gi'", None),
        ("memroy: 1Gi", "unknown-key memroy", Some("memory: 1Gi")),
        ("cpu: 4 cores", "bad-number 4 cores", Some("cpu: 4")),
        ("cpu: 0.0001", "bad-number 0.0001", None),
        ("cpu: 1e-4", "bad-number 1e-4", None),
        ("cpu: 1e-99999999999", "bad-number 1e-99999999999", None),
        ("cpu: 1e99999999999", "out-of-range 1e99999999999", None),
        ("cpu: 1e", "bad-number 1e", None),
        ("memory: 4e0", "missing-unit 4e0", Some("memory: 4e0Gi")),
        ("cpu:4", "unknown-key cpu:4", Some("cpu: 4")),
        ("gpu: 1.5", "bad-number 1.5", Some("gpu: 2")),
        ("gpu: -1", "bad-number -1", None),
        ("gpu: 1, gpu: 2", "duplicate-key gpu", None),
    ] {
        assert_blames(&spec_with(keys), &[blame]);
        if let Some(mended) = mended {
            assert_eq!(fixed(&spec_with(keys)), spec_with(mended));
        }
    }
}

#[test]
fn mistakes_in_a_task() {
    for (lines, blame, mended) in [
        ("enviroment: {}", "unknown-key enviroment", Some("environment: {}")),
        ("env: {}", "unknown-key env", Some("environment: {}")),
        ("memory: 1Gi", "unknown-key memory", None),
        ("args: --epochs 3", "wrong-type --epochs 3", Some("args: [--epochs, 3]")),
        ("args:\n- echo a: b", "wrong-type echo a", Some("args:\n- 'echo a: b'")),
        ("environment:\n  A: b: c", "yaml-syntax :", Some("environment:\n  A: 'b: c'")),
        ("environment:\n  A: #fff", "value-is-comment A", None),
        ("environment: {A=1: b}", "bad-variable A=1", None),
        ("environment: [A=b]", "wrong-type environment", Some("environment: {A: b}")),
        ("environment: A=b", "wrong-type A=b", Some("environment: {A: b}")),
        (
            "environment:\n- A=b=c\n- D=",
            "wrong-type environment",
            Some("environment: {A: \"b=c\", D: \"\"}"),
        ),
        (
            "environment:\n  - name: A\n    value: b\nlead: true",
            "wrong-type environment",
            Some("environment: {A: b}\nlead: true"),
        ),
        (
            "credentials: [hub]",
            "wrong-type credentials",
            Some("credentials: {hub: /credentials/hub}"),
        ),
        (
            "credentials:\n- name: hub",
            "wrong-type credentials",
            Some("credentials: {hub: /credentials/hub}"),
        ),
        (
            "environment: {CUDA_VISIBLE_DEVICES: 0}",
            "overwritten-variable CUDA_VISIBLE_DEVICES",
            None,
        ),
        ("args: [a, b\nlead: true", "yaml-syntax [a, b", Some("args: [a, b]\nlead: true")),
        ("lead:true\nargs: []", "yaml-syntax lead:true", Some("lead: true\nargs: []")),
        (" args: [a]", "yaml-syntax args:", None),
        ("args: [*.txt]", "unknown-alias *.txt", None),
        ("args: [!important x]", "yaml-tag x", None),
        ("args: &a [*a]", "alias-cycle *a", None),
        ("lead: ture", "wrong-type ture", Some("lead: true")),
        ("resource: big", "unknown-resource big", None),
        ("resources: default", "unsupported-key resources", Some("resource: default")),
        ("kpis: []", "unsupported-key kpis", None),
        ("backend: k8s", "unused-key backend", None),
        ("inputs: [{task: a}]", "dependency-cycle a", None),
        ("inputs: [{task: ghost}]", "unknown-task ghost", None),
        ("inputs: [{dataset: {name: x}}]", "unsupported-key dataset", None),
        ("inputs:\n- s3://b/c", "wrong-type s3://b/c", Some("inputs:\n- url: s3://b/c")),
        ("outputs:\n- url: gs://b/c", "unsupported-url gs://b/c", None),
        ("outputs:\n- url: s3://b/*.pt", "bad-url s3://b/*.pt", None),
        (
            "outputs:\n- {url: 's3://b', regex: '*.pt'}",
            "bad-regex '*.pt'",
            Some("outputs:\n- {url: 's3://b', regex: '.*\\.pt$'}"),
        ),
        ("files: [{path: /osmo/x, contents: a}]", "bad-path /osmo/x", None),
        ("files: [{path: /a/../osmo, contents: a}]", "bad-path /a/../osmo", None),
        ("files: [{path: /a, contents: a}, {path: //a, contents: b}]", "duplicate-path //a", None),
        (
            "files: [{path: a, contents: a}]",
            "relative-path a",
            Some("files: [{path: /a, contents: a}]"),
        ),
        ("files: [{path: /a, contents: '!', base64: true}]", "bad-base64 contents", None),
        ("files: [{path: /a, localpath: gone.sh}]", "unreadable-file gone.sh", None),
        ("exitActions: {RESTART: 1}", "unknown-key RESTART", Some("exitActions: {RESCHEDULE: 1}")),
        ("exitActions: {FAIL: 9-3}", "bad-exit-codes 9-3", None),
        ("exitActions: {FAIL: 1-5, COMPLETE: 5-7}", "overlapping-codes 5-7", None),
        ("volumeMounts: ['/a:/b:ro']", "bad-mount '/a:/b:ro'", None),
    ] {
        assert_blames(&task_with(lines), &[blame]);
        if let Some(mended) = mended {
            assert_eq!(fixed(&task_with(lines)), task_with(mended));
            clean(&task_with(mended));
        }
    }
}

#[test]
fn a_key_that_is_too_long_for_yaml_is_not_said_to_lack_its_colon() {
    let found = checked(&format!("{JOB}{}: 1\n", "k".repeat(1100))).diagnostics;
    assert!(found[0].message.contains("1024 characters") && found[0].fixes.is_empty(), "{found:?}");
}

#[test]
fn a_byte_order_mark_on_a_later_line_can_be_removed_by_line_and_column() {
    let text = format!("{JOB}\u{feff}name: joined\n");
    let (lines, found) = (LineIndex::new(&text), checked(&text).diagnostics);
    let edit = lines.edit(&lines.locate(&found[0].fixes[0].edits[0]));
    assert_eq!(apply_edits(&text, &[edit]), format!("{JOB}name: joined\n"));
}

#[test]
fn a_token_inside_an_expression_is_not_offered_as_its_own_fix() {
    let found = checked(&task_with("args: ['{{ workflow_id + 1 }}']")).diagnostics;
    let help = found[0].help.as_deref().unwrap_or_default();
    assert!(help.contains("filled in later") && found[0].fixes.is_empty(), "{found:?}");
}

#[test]
fn fixes_that_restructure_give_a_clean_file() {
    for (text, blame) in [
        (TASK.replace("    image: alpine\n", ""), "missing-key name"),
        (TASK.replace("[echo]", "echo $HOME | wc"), "wrong-type echo $HOME | wc"),
        (TASK.replace("[echo]", "[python train.py]"), "unsplit-command python train.py"),
        (TASK.replace("alpine", "Alpine:Edge"), "bad-image Alpine:Edge"),
        (TASK.replace("name: w", "name: 3d render"), "bad-name 3d render"),
        (TASK.replace("name: w", "name w"), "yaml-syntax name w"),
        (task_with("resources:\n  gpu: 4"), "unsupported-key resources"),
        (format!("{TASK}  resources:\n    cpu: 1\n    memory: 1Gi\n"), "unnamed-resource cpu"),
        (format!("{TASK}  timeout: 2h\n"), "wrong-type 2h"),
        (format!("version: 1\n{TASK}"), "unknown-version 1"),
        (PAIR.to_owned(), "no-lead g"),
        (PAIR.replace("[ls]", "[ls], lead: yes"), "several-leads yes"),
        (JOB.replace("  memory: 8\n", ""), "missing-key resources"),
        (JOB.replace("replicas: 4\n", ""), "missing-key resources"),
        (JOB.replace("  cpu", "  gpu: 2\n  cpu"), "wrong-type 2"),
        (format!("{JOB}shared_volume: 20\n"), "wrong-type 20"),
        (format!("{JOB}config_map:\n- A=b\n- C=d\n"), "wrong-type config_map"),
        (format!("{JOB}dependencies:\n- numpy, pandas\n"), "bad-dependency numpy, pandas"),
        (format!("{JOB}min_available: 5\n"), "minimum-over-replicas 5"),
        (format!("{JOB}time_limit: 2 hours\n"), "bad-duration 2 hours"),
        (format!("{JOB}dependencies: [numpy=2.1]\n"), "bad-dependency numpy=2.1"),
    ] {
        assert_blames(&text, &[blame]);
        clean(&fixed(&text));
        clean(&fixed(&text.replace('\n', "\r\n")));
    }
}

#[test]
fn names_and_order_are_checked_across_tasks() {
    let second = |keys: &str| format!("  - {{image: x, command: [ls], {keys}}}\n");
    assert_blames(&(TASK.to_owned() + &second("name: A")), &["duplicate-name A"]);
    let cycle = task_with("inputs: [{task: b}]")
        + &second("name: b, inputs: [{task: c}]")
        + &second("name: c, inputs: [{task: b}]");
    assert_eq!(
        checked(&cycle).diagnostics[0].message,
        "these inputs form a cycle: `b` waits for `c`, which waits for `b`"
    );
    let in_group = PAIR.replace("name: b", "name: b, lead: true, inputs: [{task: a}]");
    assert_blames(&in_group, &["dependency-cycle a"]);
    assert_blames(
        &format!("{TASK}  groups:\n  - {{name: g, tasks: []}}\n"),
        &["tasks-and-groups groups", "no-tasks tasks"],
    );
}

#[test]
fn a_file_of_neither_format_gets_one_error() {
    assert_blames("# only this\n", &["empty-file "]);
    assert_blames("apiVersion: v1\nkind: Pod\n", &["unknown-format apiVersion"]);
    assert_blames("name: w\ntasks: []\n", &["missing-key tasks"]);
    assert_blames(&format!("{JOB}---\n{JOB}"), &["second-document resources"]);
}

#[test]
fn all_problems_come_at_once_and_only_the_sure_fixes_are_applied() {
    let text = "workflow:  # mine\r\n  name: w\r\n  resourcs:\r\n    default: {memory: 4GB, storage: 20}\r\n  tasks:\r\n  - {name: a, image: x, comand: [ls]}\r\n";
    assert_blames(
        text,
        &["unknown-key resourcs", "decimal-unit 4GB", "missing-unit 20", "unknown-key comand"],
    );
    let expected =
        text.replace("resourcs", "resources").replace("4GB", "4Gi").replace("comand", "command");
    assert_eq!(apply_safe_fixes(&Source::new(text)), (expected, 3));
}

#[test]
fn dropping_the_dashes_is_advised_only_where_it_gives_what_was_meant() {
    for (lines, help) in [
        ("- A: b\n- C: d", "write the keys without a `-` before them"),
        ("- A", "write each item as its name, a colon and its value"),
        ("- {name: A, valueFrom: x}", "write each item as its name, a colon and its value"),
        ("- A=b # why\n- C=d", "write `{A: b, C: d}`"),
    ] {
        let problem = checked(&task_with(&format!("environment:\n{lines}"))).diagnostics.remove(0);
        assert_eq!((problem.help.as_deref(), problem.fixes), (Some(help), vec![]));
    }
}

#[test]
fn a_home_folder_is_said_not_to_be_expanded() {
    for lines in [
        "files: [{path: ~/.netrc, contents: a}]",
        "credentials: {hub: $HOME/.hub}",
        "checkpoint: [{path: ~/out, url: 's3://b/c', frequency: 1m}]",
    ] {
        let found = checked(&task_with(lines)).diagnostics;
        assert_eq!((found.len(), found[0].code, found[0].fixes.len()), (1, "unexpanded-path", 0));
    }
}
