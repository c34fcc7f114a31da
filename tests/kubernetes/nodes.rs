//! What the cluster's nodes offer, and what becomes of work when that changes.

use serde_json::{Value, json};
use slotwise_api::{RunView, Status};

use crate::cluster::{NODE, Rig, create, kubectl};
use crate::support::containers::{configure, task};
use crate::support::{Outcome, Site, assert_contains, wait_for};
use crate::{reasons, submit, submit_script};

fn add_pod(site: &Site, name: &str, spec: Value) {
    create(
        site,
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}),
    );
    kubectl(&["wait", "pod", name, "--for=jsonpath={.spec.nodeName}", "--timeout=2m"]);
}

fn container(name: &str, limits: Value) -> Value {
    json!({"name": name, "image": "localhost/pause:1", "resources": {"limits": limits}})
}

/// The only test that uses the real node's GPUs.
#[test]
fn a_foreign_pod_that_takes_the_gpus_first_sends_the_group_back_to_the_queue() {
    let rig = Rig::new(&[]);
    let site = &rig.site;
    configure(site, json!({"max_retries": 0}));
    // The agent hears of the foreign Pod only after the server has counted on its GPUs.
    rig.relay.cut();
    let members = [
        task(
            "first",
            "echo began ${CUDA_VISIBLE_DEVICES-unset}",
            json!({"lead": true, "resource": "gpus"}),
        ),
        task("second", "true", json!({"resource": "gpus"})),
    ];
    let id = submit(site, json!({"groups": [{"name": "pair", "tasks": members}]}));
    add_pod(site, "greedy", json!({"containers": [container("it", json!({"nvidia.com/gpu": 5}))]}));
    rig.relay.mend();

    let is_back = |run: &RunView| run.tasks.iter().all(|it| it.attempts[0].ended_at.is_some());
    let run = site.await_run(&id, "being back in the queue", is_back);
    let mut given = [reasons(&run, 0).concat(), reasons(&run, 1).concat()];
    given.sort();
    assert_contains(&given[0], "Insufficient nvidia.com/gpu");
    assert_contains(&given[1], "stopped, to start again with the rest of its group");
    let preview = site.ok(&["preview", "workflow.yaml"]).stdout;
    assert_contains(&preview, &format!("needs room that other Pods hold on {NODE}"));
    assert_eq!((run.summary.status, site.logs(&id).as_str()), (Status::Pending, ""));

    kubectl(&["delete", "pod", "greedy", "--now", "--wait=false"]);
    assert_contains(&site.output(&id), "began unset");
    assert!(site.query(&id).tasks.iter().all(|it| it.attempts.len() == 2));
    assert_contains(&site.ok(&["preview", "workflow.yaml"]).stdout, "names nodes only");
    rig.assert_nothing_is_left();
}

/// One with no kubelet, in the selection `set`.
fn add_node(site: &Site, name: &str, set: &str, pods: u32) {
    let has = json!({"cpu": "16", "memory": "64Gi", "ephemeral-storage": "1Ti", "nvidia.com/gpu": "4", "pods": pods.to_string()});
    let labels = json!({"set": set, "nvidia.com/gpu.product": "NVIDIA-L4", "nvidia.com/gpu.memory": "23034"});
    let status = json!({"capacity": has, "allocatable": has, "conditions": [{"type": "Ready", "status": "True"}]});
    create(
        site,
        &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}),
    );
    // Or the scheduler would put other tests' Pods here.
    let taints = json!({"spec": {"taints": [{"key": "made-up", "effect": "NoSchedule"}]}});
    kubectl(&["patch", "node", name, "--patch", &taints.to_string()]);
}

fn rig_of(set: &str) -> Rig {
    let mut rig =
        Rig::prepare(&["--node-selector", &format!("set={set}"), "--pod-template", "pod.json"]);
    rig.site.write(
        "pod.json",
        r#"{"spec": {"tolerations": [{"key": "made-up", "operator": "Exists"}]}}"#,
    );
    rig.start_agent();
    rig
}

#[test]
fn nodes_come_change_and_go_and_a_watch_that_is_cut_resumes() {
    let mut rig = rig_of("changing");
    add_node(&rig.site, "a", "changing", 9);
    let node = rig.await_node("a", "open", |node| node.usage.online && !node.usage.drained);
    let gpu = &node.usage.gpus[3];
    assert_eq!((gpu.model.as_str(), gpu.memory.unwrap().0 >> 20), ("NVIDIA-L4", 23034));
    assert_eq!((node.usage.total.cpu.0, node.labels["set"].as_str()), (16_000, "changing"));

    rig.relay.cut();
    let spec = json!({
        "nodeName": "a",
        "initContainers": [container("first", json!({"cpu": 6}))],
        "containers": [container("then", json!({"cpu": 1, "nvidia.com/gpu": 1}))],
    });
    add_pod(&rig.site, "lodger", spec);
    rig.relay.mend();
    rig.await_node("a", "smaller", |it| (it.usage.total.cpu.0, it.usage.gpus.len()) == (10_000, 3));
    for (change, note) in [
        ("cordon a", Some("it is cordoned")),
        ("uncordon a", None),
        ("taint node a team=b:NoSchedule", Some("do not tolerate its taint team=b:NoSchedule")),
        ("taint node a team-", None),
    ] {
        kubectl(&change.split(' ').collect::<Vec<_>>());
        let node = rig.await_node("a", change, |node| node.usage.drained == note.is_some());
        assert_contains(&node.notes.concat(), note.unwrap_or("It has the taint made-up"));
    }

    configure(&rig.site, json!({"node_loss_grace": "1s"}));
    let id = submit_script(&rig.site, "true", json!({}));
    rig.site.await_run(&id, "having a Pod", |run| reasons(run, 0) == ["starting its Pod"]);
    let pod = rig.pod_of(&id, 0);
    let silent = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    kubectl(&["patch", "node", "a", "--subresource=status", "--patch", &silent.to_string()]);
    add_node(&rig.site, "b", "changing", 9);
    let run = rig.site.await_run(&id, "moving", |run| run.tasks[0].attempts.len() == 2);
    assert_contains(&reasons(&run, 0)[0], "its node went silent");
    assert_eq!(run.tasks[0].attempts[1].node.as_str(), "b");

    // Kubernetes would delete a missing node's Pods by itself, after a minute.
    kubectl(&["delete", "node", "a"]);
    kubectl(&["delete", "pod", "-n", crate::cluster::TASKS, &pod, "--force", "--ignore-not-found"]);
    wait_for("a to go", || (rig.site.nodes().len() == 1).then_some(()));
    // With no kubelet to end its Pod, the run could not be stopped.
    rig.site.kill();
}

#[test]
fn a_node_that_refuses_for_a_reason_of_its_own_is_tried_ever_more_rarely() {
    let mut rig = rig_of("full");
    add_node(&rig.site, "full", "full", 0);
    rig.await_node("full", "open", |node| node.usage.online && !node.usage.drained);
    configure(&rig.site, json!({"max_retries": 0}));
    let id = submit_script(&rig.site, "true", json!({}));
    let run = rig.site.await_run(&id, "a third attempt", |run| run.tasks[0].attempts.len() >= 3);
    assert_contains(&reasons(&run, 0)[0], "Too many pods");
    let attempts = &run.tasks[0].attempts;
    assert!(attempts[2].placed_at.0 - attempts[1].placed_at.0 >= 6000, "{attempts:#?}");
}

#[test]
fn a_mistake_in_the_agents_settings_is_named_at_once() {
    for (arguments, expected) in [
        (["--node-selector", "a=b=c"], "cannot run tasks on Kubernetes"),
        (["--pod-template", "token"], "the Pod template token"),
        (["--name", "one"], "--name is for one machine"),
    ] {
        let outcome = Outcome::of(&mut Rig::prepare(&arguments).agent());
        assert_ne!(outcome.status, 0);
        assert_contains(&outcome.stderr, expected);
    }
}
