//! Nodes joining with tokens, and what admins then do to them.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use slotwise_api::{JoinTokenState, JoinTokenView, NodeView, Status};

use crate::access::{add_member, as_user, bearer, http};
use crate::cluster::{MACHINE, SIMULATED, with_agents};
use crate::submit_script;
use crate::support::{Gate, Process, Site, assert_contains, wait_for};

fn server() -> Site {
    let site = Site::server();
    site.write("machine.yaml", MACHINE);
    site
}

/// `words` follow `slotwise`.
fn start(site: &Site, name: &str, words: &[&str]) -> Process {
    let data = format!("agent-{name}");
    let arguments = [words, &["--name", name, "--data", &data], &SIMULATED].concat();
    Process::spawn(&mut site.command(&arguments), &site.path(name))
}

fn node(site: &Site, name: &str, online: bool) -> NodeView {
    wait_for("the node to come or go", || {
        site.nodes()
            .into_iter()
            .find(|it| it.usage.name.as_str() == name && it.usage.online == online)
    })
}

#[test]
fn the_printed_command_joins_one_node_and_can_be_run_again() {
    let mut site = server();
    let printed = site.ok(&["resource", "add"]).stdout;
    let words: Vec<_> = printed.split_whitespace().skip(1).collect();
    let agent = start(&site, "north", &words);
    node(&site, "north", true);
    let mode = fs::metadata(site.path("agent-north/credential")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_contains(&start(&site, "south", &words).wait().expect_status(3).stderr, "has been used");

    drop(agent);
    site.kill();
    let secrets = [site.read("agent-north/credential"), words.last().unwrap().to_string()];
    let stored = site.stored();
    assert!(secrets.iter().all(|secret| !stored.contains(secret.trim())));
    site.start();
    let _agent = start(&site, "north", &words);
    node(&site, "north", true);
    let tokens: Vec<JoinTokenView> = site.ok(&["resource", "token", "list", "--json"]).json();
    assert_eq!(
        (tokens[0].state, &tokens[0].nodes[..]),
        (JoinTokenState::Used, &["north".into()][..])
    );
    let bare = start(&site, "bare", &["agent", "--server", &site.url]).wait().expect_status(2);
    assert_contains(&bare.stderr, "needs --token");
}

#[test]
fn a_node_whose_welcome_is_lost_is_not_stranded_by_its_spent_token() {
    let site = server();
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let (token, url) = (site.join_token(&[]), format!("http://{}", relay.local_addr().unwrap()));
    let agent = start(&site, "north", &["agent", "--server", &url, "--token", &token]);
    let (mut near, _) = relay.accept().unwrap();
    let mut far = TcpStream::connect(site.url.trim_start_matches("http://")).unwrap();
    let (mut from, mut to) = (near.try_clone().unwrap(), far.try_clone().unwrap());
    std::thread::spawn(move || io::copy(&mut from, &mut to));
    // Only the handshake's answer is passed back.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        far.read_exact(&mut byte).unwrap();
        head.push(byte[0]);
    }
    near.write_all(&head).unwrap();
    node(&site, "north", true);
    assert!(!agent.stderr().contains("joined"));
    drop(agent);
    far.shutdown(Shutdown::Both).unwrap();
    node(&site, "north", false);

    let _agent = start(&site, "north", &["agent", "--server", &site.url, "--token", &token]);
    node(&site, "north", true);
}

#[test]
fn a_fleet_joins_from_a_file_and_is_labelled_moved_and_removed() {
    let site = server();
    site.write(
        "pool.yaml",
        "{name: lab, platforms: [{name: racked, match: {labels: {rack: r2}}}]}",
    );
    site.ok(&["pool", "apply", "pool.yaml"]);
    let add = "resource add --reusable --expires 2d --pool lab --label rack=r1 --drained --token-file fleet";
    assert!(!site.ok(&add.split(' ').collect::<Vec<_>>()).stdout.contains("swj_"));
    let words = ["agent", "--server", &site.url, "--token-file", "fleet"];
    let [north, south] = ["north", "south"].map(|name| start(&site, name, &words));
    for joined in ["north", "south"].map(|name| node(&site, name, true)) {
        assert_eq!((joined.pool.as_str(), joined.labels["rack"].as_str()), ("lab", "r1"));
        assert!(joined.usage.drained && joined.usage.platform.is_none());
    }
    site.ok(&["resource", "label", "north", "rack=r2"]);
    assert_eq!(node(&site, "north", true).usage.platform, Some("racked".into()));

    site.ok(&["resource", "remove", "south"]);
    assert_contains(&south.wait().expect_status(3).stderr, "admin removed south");
    assert_contains(
        &start(&site, "south", &words).wait().expect_status(3).stderr,
        "admin removed south",
    );

    site.ok(&["resource", "move", "north", "default"]);
    site.ok(&["resource", "undrain", "north"]);
    let tokens: Vec<JoinTokenView> = site.ok(&["resource", "token", "list", "--json"]).json();
    site.ok(&["resource", "token", "revoke", &tokens[0].id]);
    assert_contains(&start(&site, "late", &words).wait().expect_status(3).stderr, "revoked");
    drop(north);
    fs::remove_file(site.path("fleet")).unwrap();
    let _north = start(&site, "north", &words);
    site.finish(&submit_script(&site, "moved", 1, "true"), Status::Completed);
}

#[test]
fn a_node_has_only_its_own_attempts_and_its_task_outlives_its_revocation() {
    let mut site = with_agents(Site::server(), &["north"]);
    let mut gate = Gate::new();
    let id = submit_script(&site, "steady", 1, &format!("{}; echo whole", gate.wait_command()));
    gate.await_arrivals(1);
    site.await_run(&id, "running", |run| run.summary.status == Status::Running);
    site = with_agents(site, &["south"]);
    let (attempt, south) =
        (site.query(&id).tasks[0].attempts[0].id, site.read("agent-south/credential"));
    for (method, part) in [
        ("GET", "launch"),
        ("GET", "job-folder"),
        ("GET", "inputs/0"),
        ("PUT", "log"),
        ("PUT", "output"),
    ] {
        let route = format!("{method} /api/v1/agent/attempts/{attempt}/{part}");
        assert_eq!(http(&site, &route, &[&bearer(&south)], "").status, 401, "{route}");
    }

    assert_contains(
        &site.cli(&["resource", "remove", "north"]).expect_status(3).stderr,
        "is running work",
    );
    site.ok(&["resource", "revoke", "north"]);
    let said = site.agents.remove("north").unwrap().wait().expect_status(3).stderr;
    assert_contains(&said, "admin revoked the credential of north");
    assert_contains(&said, "is left running");
    assert!(node(&site, "north", false).revoked);
    let token = site.join_token(&[]);
    let taken =
        ["agent", "--server", &site.url, "--token", &token, "--name", "north", "--data", "other"];
    assert_contains(
        &site.cli(&[&taken[..], &SIMULATED].concat()).expect_status(3).stderr,
        "another data folder",
    );

    drop(gate);
    site = with_agents(site, &["north"]);
    assert_eq!(site.finish(&id, Status::Completed).tasks[0].attempts.len(), 1);
    assert_eq!(site.logs(&id), "whole\n");
}

#[test]
fn an_admins_join_tokens_end_when_they_are_demoted_or_removed() {
    let site = server();
    let admin = bearer(&site.read("data/admin-token"));
    for (name, method, body) in
        [("demoted", "PUT", r#"{"admin": false}"#), ("removed", "DELETE", "")]
    {
        let (own, user) = (add_member(&site, name, "default"), format!("/api/v1/users/{name}"));
        assert_eq!(
            http(&site, &format!("PUT {user}"), &[&admin], r#"{"admin": true}"#).status,
            200
        );
        let printed = as_user(&site, &own, &["resource", "add"]).expect_status(0).stdout;
        assert!(http(&site, &format!("{method} {user}"), &[&admin], body).status < 300);
        let words: Vec<_> = printed.split_whitespace().skip(1).collect();
        assert_contains(&start(&site, name, &words).wait().expect_status(3).stderr, "revoked");
    }
}
