//! Slot rules: shown by `slotwise slots`, and followed by a node.

use serde_json::{Value, json};
use slotwise_api::Status;
use slotwise_plan::NodeUsage;

use crate::support::{Gate, Site, assert_contains, wait_for};
use crate::{submit_script, task, workflow};

const MACHINE: &str = include_str!("../../examples/slots/two-sockets.yaml");
const RULES: &str = include_str!("../../examples/slots/two-sockets.conf");
const PLAIN: [&str; 4] = ["--runtime", "process", "--machine", "machine.yaml"];

fn with_files(site: Site, rules: &str) -> Site {
    site.write("machine.yaml", MACHINE);
    site.write("etc/rules.conf", rules);
    site
}

fn start_agent(site: &mut Site) {
    site.start_agent("n", &[&PLAIN[..], &["--slots", "etc/rules.conf"]].concat());
}

fn node_with(rules: &str) -> Site {
    let mut site = with_files(Site::server(), rules);
    start_agent(&mut site);
    site
}

fn gpus_by_slot(node: &NodeUsage) -> Vec<u64> {
    node.slots.iter().map(|slot| slot.total.gpus.devices()).collect()
}

#[track_caller]
fn await_node(site: &Site, what: &str, condition: impl Fn(&NodeUsage) -> bool) -> NodeUsage {
    wait_for(what, || Some(site.nodes().remove(0).usage).filter(&condition))
}

#[track_caller]
fn await_slots(site: &Site, gpus: &[u64]) -> NodeUsage {
    await_node(site, &format!("slots of {gpus:?} GPUs"), |node| gpus_by_slot(node) == gpus)
}

#[test]
fn a_gpu_whose_numa_node_is_unknown_is_kept_and_said_to_be_unpinned() {
    let site = Site::new(&[]);
    site.write("machine.yaml", &MACHINE.replacen("numa: 0}", "numa: -1}", 1));
    let shown = site.ok(&["slots", "--machine", "machine.yaml"]).stdout;
    let (pinned, last) = shown.split_once("slot3").unwrap();
    assert!(!pinned.contains("not pinned") && !shown.contains("node -1"), "{shown}");
    assert_contains(last, "not pinned");
    assert_contains(last, "0000:11:00.0");
}

#[test]
fn twelve_of_sixteen_gpus_make_four_and_eight_with_rules_or_without() {
    let site = with_files(Site::new(&[]), RULES);
    let plain = ["slots", "--machine", "machine.yaml"];
    let ruled = [&plain[..], &["--config", "etc/rules.conf"]].concat();
    for (command, largest) in [(&plain[..], 12), (&ruled, 8)] {
        let report: Value = site.ok(&[command, &["--json"]].concat()).json();
        let count = |slot: &Value| slot["gpus"].as_array().unwrap().len();
        assert_eq!(
            report["slots"].as_array().unwrap().iter().map(count).collect::<Vec<_>>(),
            [4, 8]
        );
        assert_eq!(report["unassigned_gpus"], json!([]));
        assert_eq!(report["largest_tasks"][0]["gpus"], largest);
    }
    let shown = site.ok(&ruled);
    assert_contains(&shown.stdout, "slot1  4 GPUs, 16 CPUs, 225Gi; cores 0-15 on NUMA node 0");
    assert_contains(&shown.stderr, "slot1 asks for 8 GPUs and gets 4\n --> etc/rules.conf:6:3");
}

#[test]
fn commands_run_beside_the_rules_and_their_mistakes_are_placed() {
    let site = with_files(Site::new(&[]), "include command : sh count.sh \"1 + 2\"");
    let command = ["slots", "--machine", "machine.yaml", "--config", "etc/rules.conf"];
    site.write("etc/count.sh", "echo NUM_SLOTS = $1");
    assert_contains(&site.ok(&command).stdout, "slot3  4 GPUs");
    for (script, expected) in [
        ("echo; echo NUM_SLOTS = x", "--> the output of `sh count.sh \"1 + 2\"`:2:13"),
        ("echo no driver >&2; exit 3", "exit status: 3. no driver"),
    ] {
        site.write("etc/count.sh", script);
        assert_contains(&site.cli(&command).expect_status(1).stderr, expected);
    }
}

#[test]
fn a_task_does_not_cross_a_wall_and_runs_on_when_the_rules_change() {
    let site = node_with("include : more.conf");
    site.write("etc/more.conf", RULES);
    await_node(&site, "the walls", |node| node.slots[0].kind != Default::default());
    let wide = workflow(&site, "wide", 10, &[task("only", "true", "")]);
    let refusal = site.cli(&["submit", &wide]).expect_status(1);
    assert_contains(&(refusal.stdout + &refusal.stderr), "slot has 8");

    let mut gate = Gate::new();
    let first = submit_script(&site, "first", 8, &gate.wait_command());
    gate.await_arrivals(1);
    site.write("etc/more.conf", "use FEATURE : PartitionableSlot(1, GPUs=11)");
    let node = await_slots(&site, &[11]);
    assert_eq!((node.used.gpus.devices(), node.unassigned_gpus.len()), (8, 1));
    assert_contains(&site.ok(&["resource", "info", "n"]).stdout, "have their share");

    let second = site.submit(&wide);
    assert_eq!(site.query(&second).tasks[0].attempts.len(), 0);
    drop(gate);
    assert_eq!(site.finish(&first, Status::Completed).tasks[0].attempts.len(), 1);
    site.finish(&second, Status::Completed);
}

#[test]
fn a_bad_edit_keeps_the_last_good_layout_across_restarts() {
    let mut site = node_with("NUM_SLOTS = 3");
    site.write("etc/rules.conf", "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = memory=60%");
    await_node(&site, "the error", |node| !node.slot_diagnostics.is_empty());
    site.agents.clear();
    site.kill();
    site.start();
    start_agent(&mut site);

    assert_eq!(gpus_by_slot(&site.nodes()[0].usage), [4, 4, 4]);
    let error = "etc/rules.conf:2:15: error: the slots add up to 120% of the memory";
    assert_contains(&site.ok(&["resource", "info", "n"]).stdout, error);
    site.write("etc/rules.conf", "NUM_SLOTS = 2");
    assert_eq!(await_slots(&site, &[6, 6]).slot_diagnostics, []);
}

#[test]
fn a_platform_gives_rules_to_the_nodes_that_have_none() {
    let mut site = with_files(Site::server(), "NUM_SLOTS = 1");
    site.start_agent("n", &PLAIN);
    let apply = |site: &Site, rules: &str| {
        site.write(
            "pool.yaml",
            &format!("name: default\nplatforms:\n- name: all\n  slots: |\n    {rules}\n"),
        );
        site.cli(&["pool", "apply", "pool.yaml"])
    };
    apply(&site, "NUM_SLOTS = 4").expect_status(0);
    assert_contains(&apply(&site, "NUM_SLOTS = four").expect_status(1).stderr, "pool.yaml:5:17");
    assert_contains(&apply(&site, "NUM_SLOTS = 33").expect_status(3).stderr, "need 33 CPUs");
    assert_eq!(gpus_by_slot(&site.nodes()[0].usage), [3, 3, 3, 3]);

    site.agents.clear();
    await_node(&site, "the node to leave", |node| !node.online);
    start_agent(&mut site);
    assert_eq!(gpus_by_slot(&site.nodes()[0].usage), [12]);
}
