//! A real API server, scheduler and kubelet, which `scripts/test-kubernetes` provides. The tests run
//! side by side, each with a server and an agent of its own, so to each the others' Pods are foreign.

mod chart;
mod cluster;
mod endings;
mod nodes;
mod recovery;
mod relay;
#[path = "../support/mod.rs"]
pub mod support;
mod tasks;

use serde_json::{Value, json};
use slotwise_api::{RunView, Status};
use support::Site;
use support::containers::{submit_sized, task};

fn submit(site: &Site, body: Value) -> String {
    submit_sized(site, json!({"cpu": 0.02, "memory": "64Mi", "storage": "20Mi"}), body)
}

fn submit_script(site: &Site, script: &str, more: Value) -> String {
    submit(site, json!({"tasks": [task("only", script, more)]}))
}

#[track_caller]
fn await_running(site: &Site, id: &str) -> RunView {
    site.await_run(id, "running", |run| run.tasks.iter().all(|it| it.status == Status::Running))
}

/// Why each attempt of a run's task did not succeed.
fn reasons(run: &RunView, task: usize) -> Vec<String> {
    run.tasks[task].attempts.iter().map(|it| it.reason.clone().unwrap_or_default()).collect()
}
