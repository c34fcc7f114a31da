//! The chart as it is installed, with the server and the agent in Pods.

use std::process::Command;

use serde_json::json;
use slotwise_api::Status;

use crate::cluster::{REAL, await_namespace, get, install, kubectl, provide_volume};
use crate::submit;
use crate::support::containers::task;
use crate::support::{Outcome, Site, wait_for};

#[test]
fn a_pipeline_passes_data_on_a_fresh_installation() {
    let mut site = Site::new(&[]);
    provide_volume(&site, "for-server", "ReadWriteOnce");
    provide_volume(&site, "for-agent", "ReadWriteOnce");
    let volumes = "server.volume.storageClass=for-server,agent.volume.storageClass=for-agent";
    let nodes = format!("agent.nodes={REAL}");
    install("whole", &[volumes, &nodes, "agent.tasks.podSecurity=baseline"]);
    kubectl(&["wait", "--for=condition=Available", "deployment/whole-server", "--timeout=3m"]);
    let service = get(&["service", "whole-server"]);
    site.url = format!("http://{}:7420", service["spec"]["clusterIP"].as_str().unwrap());
    site.write("data/admin-token", &site.read("for-server/server/admin-token"));
    wait_for("the Service to lead there", || (site.cli(&["list"]).status == 0).then_some(()));
    let token = format!("--from-literal=token={}", site.join_token(&[]));
    kubectl(&["create", "secret", "generic", "whole-agent", &token]);
    wait_for("the node to join", || site.nodes().pop());
    await_namespace("whole-tasks");

    let sum = "echo $(( $(cat {{input:0}}/a) + $(wc -l < {{input:0}}/deep/b) )) > {{output}}/sum";
    let tasks = [
        task("make", "cd {{output}}; echo 42 > a; mkdir deep; seq 300000 > deep/b", json!({})),
        task("add", sum, json!({"inputs": [{"task": "make"}], "image": "localhost/app:1"})),
    ];
    let id = submit(&site, json!({"tasks": tasks}));
    site.finish(&id, Status::Completed);
    site.ok(&["download", &id, "--task", "add", "--output", "got"]);
    assert_eq!(site.read("got/sum"), "300042\n");
    assert_eq!(kubectl(&["get", "pods,secrets", "-n", "whole-tasks", "-o", "name"]), "");

    for request in ["get secrets -n whole-tasks", "create pods -n default", "patch nodes"] {
        let mut ask = Command::new("kubectl");
        ask.args(["auth", "can-i", "--as=system:serviceaccount:default:whole-agent"]);
        assert_eq!(Outcome::of(ask.args(request.split(' '))).stdout, "no\n", "{request}");
    }
}
