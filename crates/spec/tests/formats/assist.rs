//! Completion, hover text, the schema and the reference.

use slotwise_spec::{Completion, Format, Live, complete, field_reference, hover, json_schema};

use crate::{JOB, TASK, task_with};

/// One value of each kind, which is named after it.
fn live(kind: Live) -> Vec<Completion> {
    let name = match kind {
        Live::CredentialKeys(credential) => format!("{credential}-key"),
        kind => format!("{kind:?}"),
    };
    vec![Completion::value(&name, "live").with_doc("It is in the pool.")]
}

/// `$` marks the cursor.
fn offered(marked: &str) -> Vec<Completion> {
    complete(&marked.replace('$', ""), marked.find('$').unwrap(), &live)
        .map_or(Vec::new(), |found| found.items)
}

fn labels(marked: &str) -> String {
    offered(marked).into_iter().map(|item| item.label).collect::<Vec<_>>().join(" ")
}

#[test]
fn completion_follows_the_cursors_place() {
    let spec = |rest: &str| format!("{TASK}  resources:\n    default:\n      {rest}");
    for (marked, expected) in [
        ("resources:\n  cpu: 1\n  $\nreplicas: 1\n".to_owned(), "memory gpu"),
        ("resources:\n  me$\n  gpu:\n    accelerator: x\n".to_owned(), "cpu memory"),
        ("resources: {cpu: 1, gpu: {acc$".to_owned(), "accelerator_count accelerator"),
        ("resources: {gpu: {accelerator: x}, $}".to_owned(), "cpu memory"),
        (format!("{JOB}complete_when: $"), "all lead"),
        (format!("{TASK}$"), "default-values version"),
        (format!("{TASK}  timeout:\r\n    {{% if x %}}\r\n    $"), "exec_timeout queue_timeout"),
        (task_with("inputs:\n- $"), "task url regex"),
        (task_with("inputs:\n- url: x\n  $"), "task regex"),
        (task_with("inputs: [{task: $") + "  - name: 'b' # later\n", "b"),
        (task_with("lead: t$"), "true false"),
        (
            task_with("resource: $")
                + "  resources:\n    small: {cpu: 1}\n    large:\n      cpu: 8\n",
            "small large",
        ),
        (spec("memory: 48$"), "48Gi 48Mi 48Ti"),
        (spec("cpu: 3$"), ""),
        (
            task_with("args: ['{{ $") + "default-values:\n  epochs: 3\n",
            "epochs output input: host: workflow_id",
        ),
        (task_with("# $"), ""),
        (task_with("args:\n- |\n  $"), ""),
        (task_with("environment:\n  $"), ""),
    ] {
        assert_eq!(labels(&marked), expected, "{marked}");
    }
    assert!(labels("$").starts_with("workflow default-values version resources replicas"));
}

#[test]
fn the_pool_and_the_user_supply_their_own_values() {
    let spec = |rest: &str| format!("{TASK}  resources:\n    default:\n      {rest}");
    for (marked, expected) in [
        (format!("{TASK}  pool: $"), "Pools"),
        (spec("platform: dg$"), "Platforms"),
        (spec("nodesExcluded: [a, $]"), "Nodes"),
        (spec("nodesExcluded:\n      - $"), "Nodes"),
        (spec("topology:\n      - key: $"), "TopologyKeys"),
        ("replicas: 1\nresources: {gpu: {accelerator: $".to_owned(), "GpuModels"),
        (task_with("volumeMounts: [/da$"), "Mounts"),
        (task_with("credentials:\n  $"), "Credentials"),
        (task_with("credentials:\n  Credentials: /secrets\n  $"), ""),
        (task_with("credentials:\n  hf:\n    $"), "HF_KEY: hf-key"),
        (task_with("credentials:\n  hf:\n    TOKEN: $"), "hf-key"),
        (task_with("credentials: {hf: {TOKEN: $"), "hf-key"),
        (task_with("environment:\n  platform: $"), ""),
    ] {
        assert_eq!(labels(&marked), expected, "{marked}");
    }
    let text = "replicas: 1\nresources: {gpu: {accelerator: ";
    let unknown = complete(text, text.len(), &|_| Vec::new()).unwrap();
    assert_eq!((&*unknown.items[0].label, unknown.are_all), ("A100", false));
    assert!(complete(text, text.len(), &live).unwrap().are_all);
}

#[test]
fn tasks_are_offered_only_where_they_can_be_used() {
    let in_b = |rest: &str| {
        format!(
            "workflow:\n  groups:\n  - name: g\n    tasks: [{{name: a}}]\n  - name: h\n    tasks:\n    \
             - name: b\n      {rest}\n      inputs:\n      - url: s3://x\n      - task: a\n    \
             - name: c\n"
        )
    };
    for (marked, expected) in [
        (in_b("inputs: [{task: $"), "a"),
        (in_b("args: ['{{host:$"), "b c"),
        (in_b("args:\n      - |\n        cat {{ input:$"), "0 1 a"),
    ] {
        assert_eq!(labels(&marked), expected, "{marked}");
    }
}

#[test]
fn a_key_is_inserted_with_the_start_of_its_value() {
    let insert = |marked: &str, label| {
        offered(marked).into_iter().find(|item| item.label == label).unwrap().insert
    };
    assert_eq!(insert(&task_with("$"), "inputs"), "inputs:\n    - ");
    assert_eq!(insert(&task_with("$"), "environment"), "environment:\n      ");
    assert_eq!(insert(&task_with("le$: true"), "lead"), "lead");
    assert_eq!(insert(&task_with("outputs:\n  $"), "url"), "- url: ");
    assert_eq!(insert(&task_with("args: ['{{ou$']"), "output"), "output}}");
    assert_eq!(insert(&task_with("args: ['{{ ou$']"), "output"), "output }}");
    assert_eq!(insert(&task_with("args: ['{{ou$}}']"), "output"), "output");
    assert_eq!(insert(&task_with("args: ['{{in$']"), "input:"), "input:");
    assert_eq!(insert(&task_with("{% end$"), "endfor"), "endfor %}");
}

#[test]
fn hover_explains_keys_and_tokens_but_not_the_users_own_names() {
    let text = task_with("environment: {image: '{{output}}'}\nfiles: [{path: /a}]");
    let title =
        |needle| hover(&text, text.rfind(needle).unwrap() + 1, &live).map(|hover| hover.title);
    assert_eq!(title("command").as_deref(), Some("command: list of text, required"));
    assert_eq!(title("path").as_deref(), Some("path: text, required"));
    assert_eq!(title("output").as_deref(), Some("{{output}}"));
    assert_eq!(title("image"), None);
}

#[test]
fn hover_says_what_a_name_stands_for() {
    let text = task_with("resource: big\nargs: ['{{ epochs }}']")
        + "  resources:\n    big: {cpu: 8, platform: Platforms}\ndefault-values: {epochs: 3}\n";
    for (word, title, doc) in [
        ("big", "big: resource spec", "`cpu: 8`, `platform: Platforms`"),
        ("epochs", "epochs: variable", "It is `3`, unless the submission sets it."),
        ("Platforms", "Platforms: live", "It is in the pool."),
    ] {
        let found = hover(&text, text.find(word).unwrap() + 1, &live).unwrap();
        assert_eq!((&text[found.span.range()], &*found.title, &*found.doc), (word, title, doc));
    }
}

#[test]
fn the_schema_has_the_accepted_keys_only() {
    let schema = json_schema(Some(Format::Workflow));
    let task = &schema["properties"]["workflow"]["properties"]["tasks"]["items"];
    assert_eq!(task["required"], serde_json::json!(["name", "image", "command"]));
    assert_eq!(task["properties"]["lead"]["type"], "boolean");
    assert!(task["properties"].get("kpis").is_none());
    assert_eq!(
        json_schema(None)["anyOf"][1]["required"],
        serde_json::json!(["resources", "replicas"])
    );
}

#[test]
fn the_manuals_reference_is_current() {
    let is_current = field_reference() == include_str!("../../../../docs/fields.md");
    assert!(is_current, "run `slotwise schema --markdown > docs/fields.md`");
}
