//! `deploy/Dockerfile` and `deploy/compose.yaml`, on images made of this machine's programs.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{BINARY, Outcome, Site, assert_contains, wait_for};

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");
const ADDRESS: &str = "127.0.0.1:7421";

fn compose(arguments: &[&str]) -> Outcome {
    let mut command = Command::new("docker-compose");
    command.args(["--env-file", "/dev/null", "--file", &format!("{DEPLOY}/compose.yaml")]).envs([
        ("SLOTWISE_IMAGE", "localhost/slotwise:compose"),
        ("SLOTWISE_LISTEN", ADDRESS),
        ("POSTGRES_IMAGE", "localhost/postgres:1"),
        ("POSTGRES_PASSWORD", "not/in@a#url"),
    ]);
    Outcome::of(command.args(arguments))
}

#[test]
fn the_compose_file_keeps_its_records_in_postgresql_when_the_containers_are_replaced() {
    assert!(std::env::var("TEST_PODMAN_HOST").is_ok(), "run these tests with scripts/test-docker");
    let site = Site::new(&[]);
    fs::copy(BINARY, site.path("slotwise")).unwrap();
    // The engine's own client, whose BuildKit skips the stage that compiles.
    let mut build = Command::new("/usr/bin/docker");
    build.env("DOCKER_BUILDKIT", "1").current_dir(site.path(""));
    build.args(["build", "--file", &format!("{DEPLOY}/Dockerfile")]);
    build.args(["--build-arg=BINARY=given", "--build-arg=BASE=localhost/base:1"]);
    Outcome::of(build.args(["--tag", "localhost/slotwise:compose", "."])).expect_status(0);

    let in_server = |words: &[&str]| compose(&[&["exec", "-T", "server"], words].concat());
    let slotwise = |arguments: &[&str]| {
        let token = in_server(&["cat", "/var/lib/slotwise/server/admin-token"]).stdout;
        let mut command = site.command(arguments);
        command.env("SLOTWISE_URL", format!("http://{ADDRESS}"));
        Outcome::of(command.env("SLOTWISE_TOKEN", token.trim()))
    };
    let start = || {
        compose(&["up", "--detach", "--no-build"]).expect_status(0);
        wait_for("the server to be ready", || {
            let logs = compose(&["logs"]).stdout;
            let restarting = compose(&["ps", "--quiet", "--status", "restarting"]).stdout;
            assert_eq!(restarting, "", "{logs}");
            logs.contains("server is at").then_some(())
        });
    };

    start();
    slotwise(&["team", "create", "vision"]).expect_status(0);
    assert_eq!(in_server(&["id", "-un"]).stdout, "slotwise\n");
    assert_eq!(in_server(&["ls", "/var/lib/slotwise/server/database"]).expect_status(0).stdout, "");
    compose(&["down"]).expect_status(0);
    start();
    let teams: Value = slotwise(&["team", "list", "--json"]).expect_status(0).json();
    assert_contains(&teams.to_string(), "vision");
    compose(&["down", "--volumes"]).expect_status(0);
}
