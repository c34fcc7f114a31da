//! Damages good files at random, and holds each reader to what must be true of any text.

mod allocator;
mod damage;
mod diagnostics;
mod files;
mod jobs;
mod rules;
mod search;

use search::{Target, search};

#[test]
fn jobs() {
    search(Target { name: "jobs", accepts: jobs::is_one, check: jobs::check, cases: 600 });
}

#[test]
fn slot_rules() {
    let accepts = |name: &str, _: &str| name.ends_with(".conf");
    search(Target { name: "rules", accepts, check: rules::check, cases: 1000 });
}

#[test]
fn cluster_pool_and_machine_files() {
    let accepts = |name: &str, text: &str| name.ends_with(".yaml") && !jobs::is_one(name, text);
    search(Target { name: "files", accepts, check: files::check, cases: 400 });
}
