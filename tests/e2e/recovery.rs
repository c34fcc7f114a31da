//! What survives `kill -9`.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use slotwise_api::Status;

use crate::cluster::with_agents;
use crate::support::{Gate, Process, Site, assert_contains, wait_for};
use crate::{TWO_NODES, job, submit_script, task, workflow};

#[test]
fn acknowledged_runs_each_execute_once_however_often_the_server_is_killed() {
    let mut site = Site::up(TWO_NODES);
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.extend((0..6).map(|_| submit_script(&site, "once", 1, "echo executed")));
        site.kill();
        site.start();
    }
    assert_eq!(ids, (1..=18).map(|number| format!("once-{number}")).collect::<Vec<_>>());
    for id in ids {
        assert_eq!(site.finish(&id, Status::Completed).tasks[0].attempts.len(), 1);
        assert_eq!(site.logs(&id), "executed\n");
    }
}

#[test]
fn a_follower_sees_every_line_once_across_a_restart() {
    let mut site = Site::up(TWO_NODES);
    let gate = Gate::new();
    let path = workflow(
        &site,
        "long",
        0,
        &[task("t", &format!("echo before; {}; echo after; exit 4", gate.wait_command()), "")],
    );
    let follower =
        Process::spawn(&mut site.command(&["submit", &path, "--follow"]), &site.path("follower"));
    wait_for("the first line", || follower.stdout().contains("before").then_some(()));
    site.kill();
    drop(gate);
    site.start();

    let outcome = follower.wait().expect_status(1);
    assert_eq!(outcome.stdout, "long-1\nbefore\nafter\n");
    assert_contains(&outcome.stderr, "exit code 4");
}

#[test]
fn a_key_gives_the_same_run_for_the_same_job_and_no_other() {
    let mut site = Site::up(TWO_NODES);
    job(&site, "keyed", 0, "true", "replicas: 1");
    let submit = |site: &Site| site.cli(&["submit", "keyed", "--key", "nightly"]);
    let first = submit(&site).expect_status(0).stdout;
    site.finish(first.trim(), Status::Completed);
    site.kill();
    site.start();
    assert_eq!(submit(&site).stdout, first);
    job(&site, "keyed", 0, "true", "replicas: 2");
    assert_contains(&submit(&site).expect_status(3).stderr, "keyed-1 was submitted under this key");
}

#[test]
fn a_key_gives_the_same_run_from_another_folder_unless_that_names_the_job() {
    let site = Site::up(TWO_NODES);
    let text = site.read(&workflow(&site, "w", 0, &[task("t", "true", "")]));
    let config = "{command: ['true'], resources: {cpu: 1, memory: 1}, replicas: 1}";
    for folder in ["here", "there"] {
        site.write(&format!("{folder}/config.yaml"), config);
        site.write(&format!("{folder}/w.yaml"), &text);
    }
    let submit = |path, key| site.cli(&["submit", path, "--key", key]);
    for path in ["here/w.yaml", "there/w.yaml"] {
        assert_eq!(submit(path, "workflow").expect_status(0).stdout, "w-1\n");
    }
    assert_eq!(submit("here", "config").expect_status(0).stdout, "here-1\n");
    assert_contains(&submit("there", "config").expect_status(3).stderr, "here-1 was submitted");
}

#[test]
fn a_lost_nodes_task_is_retried_and_its_gpus_are_held_until_the_node_returns() {
    let mut site = with_agents(Site::server(), &["north"]);
    site.write("pool.yaml", "{name: default, node_loss_grace: 1s}");
    site.ok(&["pool", "apply", "pool.yaml"]);
    let mut gate = Gate::new();
    let id = submit_script(
        &site,
        "moved",
        2,
        &format!("{}; echo $CUDA_VISIBLE_DEVICES > {{{{output}}}}/gpus", gate.wait_command()),
    );
    gate.await_arrivals(1);
    site.agents.remove("north");
    site = with_agents(site, &["south"]);
    gate.await_arrivals(2);
    let used = |site: &Site| {
        site.nodes().iter().map(|node| node.usage.used.gpus.devices()).collect::<Vec<_>>()
    };
    assert_eq!(used(&site), [2, 2]);

    drop(gate);
    let run = site.finish(&id, Status::Completed);
    let attempts: Vec<_> = run.tasks[0]
        .attempts
        .iter()
        .map(|attempt| (attempt.node.as_str(), attempt.status))
        .collect();
    assert_eq!(attempts, [("north", Status::Failed), ("south", Status::Completed)]);
    assert_eq!(used(&site), [2, 0]);
    site = with_agents(site, &["north"]);
    wait_for("the returned node to be empty", || (used(&site) == [0, 0]).then_some(()));
    site.ok(&["download", &id, "--output", "got"]);
    assert_contains(&site.read("got/only/gpus"), run.tasks[0].attempts[1].gpus[0].as_str());
}

#[test]
fn a_restored_server_is_obeyed_and_takes_no_forgotten_run_for_a_new_one() {
    let mut site = with_agents(Site::server(), &["north"]);
    site.ok(&["admin", "backup", "backup.gz", "--data", "data"]);
    for _ in 0..2 {
        site.kill();
        site.start();
    }
    let mut gate = Gate::new();
    submit_script(&site, "forgotten", 0, &format!("echo theirs; {}", gate.wait_command()));
    gate.await_arrivals(1);
    site.kill();
    site.ok(&["admin", "restore", "backup.gz", "--data", "data", "--overwrite"]);
    site.start();
    let id = submit_script(&site, "new", 0, "echo mine");
    site.finish(&id, Status::Completed);
    assert_eq!(site.logs(&id), "mine\n");
}

#[test]
fn what_answers_in_the_servers_place_costs_a_task_nothing() {
    let mut site = with_agents(Site::server(), &["north"]);
    let mut gate = Gate::new();
    let id = submit_script(
        &site,
        "patient",
        0,
        &format!("{}; echo last | tee {{{{output}}}}/n", gate.wait_command()),
    );
    gate.await_arrivals(1);
    site.kill();
    let proxy = TcpListener::bind(site.url.trim_start_matches("http://")).unwrap();
    drop(gate);
    // An upload is repeated only by an agent that did not believe the first refusal.
    let mut output_uploads = 0;
    proxy.set_nonblocking(true).unwrap();
    wait_for("the output to be sent again", || {
        let (mut socket, _) = proxy.accept().ok()?;
        let mut request = [0; 1 << 16];
        let length = socket.read(&mut request).ok()?;
        socket
            .write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            .ok()?;
        output_uploads +=
            u32::from(String::from_utf8_lossy(&request[..length]).contains("/output?"));
        (output_uploads == 2).then_some(())
    });
    drop(proxy);
    site.start();
    assert!(!site.finish(&id, Status::Completed).tasks[0].attempts[0].output_bytes.is_zero());
    assert_eq!(site.logs(&id), "last\n");
}

#[test]
fn a_second_server_is_kept_out_of_the_data_folder() {
    let site = Site::server();
    let second =
        site.cli(&["server", "--data", "data", "--listen", "127.0.0.1:0"]).expect_status(1);
    assert_contains(&second.stderr, "another Slotwise is using");
}

#[test]
fn deleting_the_admin_token_replaces_it_at_the_next_start() {
    let mut site = Site::server();
    let old = site.read("data/admin-token");
    site.kill();
    fs::remove_file(site.path("data/admin-token")).unwrap();
    site.start();
    site.ok(&["list"]);
    let refused =
        crate::support::Outcome::of(site.command(&["list"]).env("SLOTWISE_TOKEN", old.trim()));
    assert_contains(&refused.expect_status(3).stderr, "does not know that token");
}
