//! How tasks end, and what they survive.

use std::fs;

use nix::sys::signal::{Signal, kill};
use slotwise_api::Status;

use super::{as_each_user, await_no_leftovers, marker, processes_with, site, supervisors};
use crate::cluster::with_agents;
use crate::support::{Gate, Site, assert_contains, wait_for};
use crate::{TWO_NODES, submit_script, task, workflow};

/// Starts a process that leaves its parent, its session and its group, and ignores SIGTERM.
fn stray(name: &str) -> String {
    format!(
        "(setsid bash -c 'trap \"\" TERM; touch /tmp/up; exec -a {name} sleep 600' &); until [ -e /tmp/up ]; do sleep .01; done"
    )
}

#[test]
fn cancel_warns_the_whole_tree_and_then_kills_it() {
    let site = Site::up(TWO_NODES);
    let (mut gate, name) = (Gate::new(), marker(&site));
    let child = format!("trap 'echo warned; exit' TERM; {} & wait", gate.wait_command());
    let id = submit_script(&site, "tree", 1, &format!("{}; ({child}) & wait", stray(&name)));
    gate.await_arrivals(1);
    site.ok(&["cancel", &id]);
    let run = site.finish(&id, Status::Canceled);
    assert_eq!(processes_with(&name), []);
    assert_contains(&site.logs(&id), "warned\n");
    assert_eq!(run.tasks[0].attempts[0].signal, Some(15));
}

#[test]
fn the_commands_end_is_the_end_of_all_that_it_started_and_wrote() {
    as_each_user(
        |_| {},
        |site| {
            let name = marker(site);
            let script = format!(
                "{}; mkdir -p /tmp/a/b; touch /tmp/a/b/c; chmod 0 /tmp/a/b /tmp/a",
                stray(&name)
            );
            site.finish(&submit_script(site, "leaver", 0, &script), Status::Completed);
            assert_eq!(processes_with(&name), []);
            await_no_leftovers(site, "data/agent");
        },
    );
}

#[test]
fn a_task_that_ends_while_agent_and_server_are_dead_still_reports() {
    as_each_user(
        |_| {},
        |site| {
            let mut gate = Gate::new();
            let script = format!("echo first; {}; printf last; exit 9", gate.wait_command());
            let id = submit_script(site, "alone", 1, &script);
            gate.await_arrivals(1);
            site.kill();
            assert_eq!(supervisors(site).len(), 1);
            drop(gate);
            wait_for("the task to end", || supervisors(site).is_empty().then_some(()));
            site.start();
            let run = site.finish(&id, Status::Failed);
            assert_eq!(
                run.tasks[0].attempts.iter().map(|it| it.exit_code).collect::<Vec<_>>(),
                [Some(9)]
            );
            assert_eq!(site.logs(&id).trim_end(), "first\nlast");
        },
    );
}

#[test]
fn a_restarted_agent_takes_its_tasks_back_and_can_stop_them() {
    let mut site = with_agents(Site::server(), &["north"]);
    let mut gate = Gate::new();
    let script = format!("echo before; {}; echo after", gate.wait_command());
    let [kept, stopped] = [(); 2].map(|()| submit_script(&site, "held", 1, &script));
    gate.await_arrivals(2);
    site.agents.clear();
    site.ok(&["cancel", &stopped]);
    wait_for("the node to go offline", || (!site.nodes()[0].usage.online).then_some(()));
    site = with_agents(site, &["north"]);
    site.finish(&stopped, Status::Canceled);
    drop(gate);
    assert_eq!(site.output(&kept), "before\nafter\n");
    await_no_leftovers(&site, "agent-north");
}

#[test]
fn a_task_whose_supervisor_is_killed_is_lost_whole_and_tried_again() {
    let site = Site::up(TWO_NODES);
    let mut gate = Gate::new();
    let id = submit_script(&site, "orphan", 1, &gate.wait_command());
    gate.await_arrivals(1);
    let first = processes_with(&gate.wait_command());
    kill(supervisors(&site)[0], Signal::SIGKILL).unwrap();
    gate.await_arrivals(2);
    assert!(processes_with(&gate.wait_command()).iter().all(|pid| !first.contains(pid)));
    drop(gate);
    let run = site.finish(&id, Status::Completed);
    assert_contains(run.tasks[0].attempts[0].reason.as_ref().unwrap(), "vanished");
}

#[test]
fn a_command_starts_as_from_a_shell() {
    let site = Site::up(TWO_NODES);
    // With no `#!`, found by the task's own PATH, and with more arguments than a small stack holds.
    let script = "echo $# $(pwd); yes | head -1; grep SigBlk /proc/self/status | xargs";
    let task = format!(
        "{{name: t, image: debian, command: [plain], args: [{}], environment: {{PATH: '/own:/usr/bin:/bin'}}, \
         files: [{{path: /own/plain, contents: '{script}'}}]}}",
        ["a"; 10_000].join(",")
    );
    let log = site.output(&site.submit(&workflow(&site, "plain", 0, &[task])));
    assert_eq!(log, "10000 /\ny\nSigBlk: 0000000000000000\n");
}

#[test]
fn tasks_start_after_the_binary_has_been_replaced() {
    let mut site = site();
    site.use_own_binary();
    site.start();
    fs::remove_file(site.path("slotwise")).unwrap();
    site.write("slotwise", "half of an upgrade");
    assert_eq!(site.output(&submit_script(&site, "later", 0, "echo ran")), "ran\n");
}

#[test]
fn a_second_agent_is_kept_out_of_the_data_folder() {
    let site = with_agents(Site::server(), &["north"]);
    let second =
        site.cli(&["agent", "--server", &site.url, "--token", "t", "--data", "agent-north"]);
    assert_contains(&second.stderr, "another agent is using");
}

#[test]
fn every_failure_says_why() {
    let site = Site::up(TWO_NODES);
    let direct = |program| format!("{{name: t, image: debian, command: [{program}]}}");
    let script = ", files: [{path: /run.sh, contents: '#!/no/such/shell'}]}";
    for (task, expected) in [
        (direct("no-such-program"), "command not found: no-such-program"),
        (direct("/etc/passwd"), "cannot start /etc/passwd: Permission denied"),
        (direct("/run.sh").replace('}', script), "not found: the interpreter that /run.sh names"),
        (task("t", "no-such-program", ""), "127"),
        (task("t", "kill -SEGV $$", ""), "SIGSEGV"),
        (task("t", "kill -40 $$", ""), "signal 40"),
    ] {
        assert_contains(&site.failure(&site.submit(&workflow(&site, "bad", 0, &[task]))), expected);
    }
}
