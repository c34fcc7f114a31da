//! Real containers, a real registry and a real S3 server. `scripts/test-docker` provides them.

mod compose;
mod containers;
mod hardware;
mod housekeeping;
mod images;
mod jobs;
mod s3;
mod shells;
#[path = "../support/mod.rs"]
pub mod support;

use std::process::Command;

use serde_json::{Value, json};
use support::containers::{HOLD, SHELL_IMAGE, configure, merged, run, submit_sized, task};
use support::{Site, wait_for};

const MACHINE: &str = "{name: node, cpu: 8, memory: 8Gi, gpus: {count: 2, model: NVIDIA L4}}";

/// A server with no node yet.
fn server() -> Site {
    // Any other engine would be somebody's own.
    assert!(std::env::var("TEST_PODMAN_HOST").is_ok(), "run these tests with scripts/test-docker");
    Site::server()
}

/// A server with a simulated node for each name.
fn cluster(names: &[&str]) -> Site {
    let mut site = server();
    names.iter().for_each(|name| add_node(&mut site, name));
    site
}

fn add_node(site: &mut Site, name: &str) {
    site.write("machine.yaml", MACHINE);
    site.start_agent(name, &["--machine", "machine.yaml"]);
}

fn submit(site: &Site, body: Value) -> String {
    submit_sized(site, json!({"cpu": 0.5, "memory": "64Mi", "storage": "100Mi"}), body)
}

fn submit_script(site: &Site, script: &str, more: Value) -> String {
    submit(site, json!({"tasks": [task("only", script, more)]}))
}

/// The ids of the containers or networks of the agent of `node`.
fn made_by(site: &Site, node: &str, listing: &[&str]) -> Vec<String> {
    let identity: Value =
        serde_json::from_str(&site.read(&format!("agent-{node}/identity.json"))).unwrap();
    let label =
        format!("label=slotwise.agent=slotwise-{}", &identity["agent"].as_str().unwrap()[..8]);
    run("docker", &[listing, &["-q", "--filter", &label]].concat())
        .lines()
        .map(Into::into)
        .collect()
}

fn await_containers(site: &Site, node: &str, count: usize) -> Vec<String> {
    wait_for("containers to run", || {
        Some(made_by(site, node, &["ps"])).filter(|ids| ids.len() == count)
    })
}

fn release(container: &str) {
    // The container may end, and take this command with it, before the command has.
    let _ = Command::new("docker").args(["exec", container, "touch", "/osmo/go"]).output();
}

#[track_caller]
fn assert_nothing_is_left(site: &Site, node: &str) {
    assert_eq!(made_by(site, node, &["ps", "--all"]), [""; 0]);
    assert_eq!(made_by(site, node, &["network", "ls"]), [""; 0]);
    let tasks = site.path(&format!("agent-{node}/tasks"));
    wait_for("the tasks' files to go", || (tasks.read_dir().unwrap().count() == 0).then_some(()));
}
