//! The server's own TLS, with certificates from a private authority that `openssl` makes.

use std::fs;

use crate::support::{Outcome, Process, Site, assert_contains, wait_for};
use crate::{task, workflow};

#[test]
fn commands_and_agents_work_over_tls_and_a_renewed_certificate_needs_no_restart() {
    let mut site =
        Site::new(&["server", "--tls-cert", "old-server.pem", "--tls-key", "old-server.key"]);
    site.issue("old", "127.0.0.1");
    site.issue("new", "127.0.0.1");
    let mismatched = [
        "server",
        "--tls-cert",
        "old-server.pem",
        "--tls-key",
        "new-server.key",
        "--listen",
        "127.0.0.1:0",
    ];
    assert_contains(&site.cli(&mismatched).expect_status(1).stderr, "does not suit");
    site.start();
    assert!(site.sign_in_link.starts_with("https://"));

    let url = site.url.replace("http:", "https:");
    let bare = |arguments: &[&str]| {
        let mut command = site.command(arguments);
        Outcome::of(command.env_remove("SLOTWISE_URL").env_remove("SLOTWISE_TOKEN"))
    };
    let token = site.read("data/admin-token");
    let login = |more: &[&str]| bare(&[&["login", &url, "--token", token.trim()], more].concat());
    assert_contains(&login(&[]).expect_status(3).stderr, "--ca-file");
    login(&["--ca-file", "old.pem"]).expect_status(0);

    site.write("node.yaml", "{name: far, cpu: 2, memory: 2Gi, storage: 9Gi}");
    let mut agent =
        site.command(&["agent", "--server", &url, "--ca-file", "old.pem", "--data", "far"]);
    agent.args([
        "--token",
        &site.join_token(&[]),
        "--machine",
        "node.yaml",
        "--runtime",
        "process",
    ]);
    let mut agent = Process::spawn(&mut agent, &site.path("far"));
    wait_for("the node to join", || {
        agent.assert_running();
        site.nodes().iter().any(|node| node.usage.online).then_some(())
    });
    let job = workflow(&site, "sealed", 0, &[task("only", "echo over-$((1+1))", "")]);
    assert_contains(&bare(&["submit", &job, "--follow"]).expect_status(0).stdout, "over-2");

    // Half way through a renewal, the old pair is still in use.
    fs::rename(site.path("new-server.pem"), site.path("old-server.pem")).unwrap();
    bare(&["list"]).expect_status(0);
    fs::rename(site.path("new-server.key"), site.path("old-server.key")).unwrap();
    assert_contains(&bare(&["list"]).expect_status(3).stderr, "certificate");
    login(&["--ca-file", "new.pem"]).expect_status(0);

    // From 127.0.0.1 to another of this machine's addresses stands in for another machine.
    let mut wide = Site::new(&["server", "--tls-cert", "server.pem", "--tls-key", "server.key"]);
    wide.write("server.pem", &site.read("old-server.pem"));
    wide.write("server.key", &site.read("old-server.key"));
    wide.url = "http://127.0.0.2:0".to_owned();
    wide.start();
    assert_contains(&wide.cli(&["list"]).expect_status(3).stderr, "use https://");
    wide.kill();
}
