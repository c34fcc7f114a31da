//! The binary from outside: its commands and its API, with real tasks in the process runtime.

mod access;
mod backups;
mod browsing;
mod cluster;
mod commands;
mod compatibility;
mod drain;
mod forwarding;
mod gpus;
mod jobs;
mod joining;
mod library;
mod metrics;
mod people;
mod pools;
mod queue;
mod recovery;
mod retention;
mod shells;
mod simulate;
mod slots;
mod standbys;
mod strain;
#[path = "../support/mod.rs"]
pub mod support;
mod tasks;
mod terminal;
mod usage;
mod webhooks;
mod why;
mod workflows;

use serde_json::json;
use support::Site;

/// Two nodes of two GPUs each, at two a GPU-hour.
const TWO_NODES: &str = "
pools:
- name: lab
  platforms: [{name: l4, match: {gpu_model: L4}, rates: {gpu_hour: 2}}]
nodes:
- {name: left, cpu: 8, memory: 16Gi, storage: 50Gi, gpus: {count: 2, model: NVIDIA L4}}
- {name: right, cpu: 8, memory: 16Gi, storage: 50Gi, gpus: {count: 2, model: NVIDIA L4}}
";

/// One entry of a workflow's `tasks`. `more` continues its mapping: `, lead: true`.
fn task(name: &str, script: &str, more: &str) -> String {
    format!("{{name: {name}, image: debian, command: [bash, -c, {}]{more}}}", json!(script))
}

/// Writes `NAME.yaml`, whose tasks each take `gpus`, and returns that path.
fn workflow(site: &Site, name: &str, gpus: u32, tasks: &[String]) -> String {
    let path = format!("{name}.yaml");
    let resources = format!("{{default: {{cpu: 1, memory: 256Mi, gpu: {gpus}}}}}");
    site.write(
        &path,
        &format!(
            "workflow:\n  name: {name}\n  resources: {resources}\n  tasks: [{}]\n",
            tasks.join(", ")
        ),
    );
    path
}

/// Submits a workflow of one task, and returns the run's id.
fn submit_script(site: &Site, name: &str, gpus: u32, script: &str) -> String {
    site.submit(&workflow(site, name, gpus, &[task("only", script, "")]))
}

/// Writes the job folder `NAME`, whose replicas each take `gpus`. `more` continues its config.
fn job(site: &Site, name: &str, gpus: u32, script: &str, more: &str) {
    let gpu = if gpus > 0 {
        format!(", gpu: {{accelerator_count: {gpus}, accelerator: L4}}")
    } else {
        String::new()
    };
    site.write(&format!("{name}/main.sh"), script);
    site.write(
        &format!("{name}/config.yaml"),
        &format!("resources: {{cpu: 1, memory: 1{gpu}}}\ncommand: [bash, main.sh]\n{more}\n"),
    );
}
