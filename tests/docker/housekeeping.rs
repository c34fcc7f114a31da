//! What an agent removes from its engine, and what it leaves.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::wait_for;
use crate::{HOLD, MACHINE, SHELL_IMAGE, await_containers, release, run, server, submit_script};

fn exists(kind: &str, name: &str) -> bool {
    Command::new("docker").args([kind, "inspect", name]).output().unwrap().status.success()
}

/// An image of its own, in the registry and on the node.
fn publish(word: &str) -> String {
    let name = format!("127.0.0.1:5000/team/{word}:1");
    let container = run("docker", &["create", SHELL_IMAGE, word]);
    run("docker", &["commit", container.trim(), &name]);
    run("docker", &["rm", container.trim()]);
    run("docker", &["push", &name]);
    name
}

#[test]
fn the_agents_own_images_and_leftovers_go_and_nobody_elses() {
    let [pulled, busy, present] = ["pulled", "busy", "present"].map(publish);
    run("docker", &["rmi", &pulled, &busy]);
    let mut site = server();
    site.write("machine.yaml", MACHINE);
    site.start_agent("a", &["--machine", "machine.yaml", "--cache-time", "1s"]);
    let login = ["registry=127.0.0.1:5000", "username=tester", "auth=registry-password"];
    site.ok(&[&["credential", "set", "images", "--type", "registry"], &login[..]].concat());

    let held = submit_script(&site, HOLD, json!({ "image": busy }));
    let container = await_containers(&site, "a", 1).remove(0);
    for image in [&present, &pulled] {
        site.output(&submit_script(&site, "true", json!({ "image": image })));
    }
    wait_for("the unused image to go", || (!exists("image", &pulled)).then_some(()));
    assert!(exists("image", &busy));

    let identity: Value = serde_json::from_str(&site.read("agent-a/identity.json")).unwrap();
    let own = format!("slotwise-{}-99-0-0-1", &identity["agent"].as_str().unwrap()[..8]);
    let foreign = "slotwise-another-99-0-0-1";
    for name in [foreign, &own] {
        run("docker", &["create", "--name", name, SHELL_IMAGE, "true"]);
    }
    wait_for("the leftover to go", || (!exists("container", &own)).then_some(()));

    release(&container);
    site.output(&held);
    wait_for("the other image to go", || (!exists("image", &busy)).then_some(()));
    assert!(exists("image", &present) && exists("container", foreign));
}
