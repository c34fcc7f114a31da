//! What the suites that run containers share.

use std::process::Command;

use serde_json::{Value, json};

use super::{Outcome, Site};

pub const SHELL_IMAGE: &str = "localhost/shell:1";

/// Holds a task until `/osmo/go` is made in its container.
pub const HOLD: &str = "until [ -e /osmo/go ]; do sleep 0.1; done";

pub fn configure(site: &Site, pool: Value) {
    site.write("pool.yaml", &merged(json!({"name": "default"}), pool).to_string());
    site.ok(&["pool", "apply", "pool.yaml"]);
}

pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn task(name: &str, script: &str, more: Value) -> Value {
    merged(json!({"name": name, "image": SHELL_IMAGE, "command": ["sh", "-ec", script]}), more)
}

/// Submits a workflow with `body`. Its tasks take `small`, and two GPUs if they name the resource `gpus`.
pub fn submit_sized(site: &Site, small: Value, body: Value) -> String {
    let resources = json!({"default": small, "gpus": merged(small.clone(), json!({"gpu": 2}))});
    let workflow = merged(json!({"name": "test", "resources": resources}), body);
    // With spaces between its braces, so that JSON is not taken for a template.
    site.write("workflow.yaml", &format!("{:#}", json!({"workflow": workflow})));
    site.submit("workflow.yaml")
}

#[track_caller]
pub fn run(program: &str, arguments: &[&str]) -> String {
    Outcome::of(Command::new(program).args(arguments)).expect_status(0).stdout
}
