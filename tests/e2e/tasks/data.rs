//! Logs, outputs and dependencies.

use super::as_each_user;
use crate::support::{Gate, Site, assert_contains, wait_for};
use crate::{TWO_NODES, job, submit_script, task, workflow};

#[test]
fn a_secret_is_masked_even_when_it_is_written_in_two_goes() {
    let site = Site::up(TWO_NODES);
    site.ok(&["credential", "set", "api", "key=correct-horse"]);
    let gate = Gate::new();
    let script =
        format!("printf 'key: %s' ${{KEY:0:5}}; {}; echo ${{KEY:5}} $KEY", gate.wait_command());
    let tasks = [task("t", &script, ", credentials: {api: {KEY: key}}")];
    let id = site.submit(&workflow(&site, "secret", 0, &tasks));
    wait_for("the first part", || site.logs(&id).contains("key: ").then_some(()));
    drop(gate);
    assert_eq!(site.output(&id), "key: [MASKED] [MASKED]\n");
}

#[test]
fn a_log_of_many_pieces_arrives_whole() {
    let site = Site::up(TWO_NODES);
    let log = site.output(&submit_script(&site, "chatty", 0, "seq -f %099g 200000"));
    assert!(log.lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=200_000));
}

#[test]
fn an_output_arrives_filtered_with_its_links_unfollowed() {
    as_each_user(
        |_| {},
        |site| {
            let token = site.path("data/admin-token");
            let make = format!(
                "cd {{{{output}}}}; mkdir -p keep/deep; seq 3000000 > keep/deep/big; echo no > drop; \
                 mkfifo keep/fifo; ln -s {} keep/link",
                token.display()
            );
            let check = "cd {{input:0}}; find . ! -type d -printf '%y %p\\n' | sort; seq 3000000 | cmp - keep/deep/big";
            let tasks = [
                task("make", &make, ""),
                task("check", check, ", inputs: [{task: make, regex: keep}]"),
            ];
            let id = site.submit(&workflow(site, "pass", 0, &tasks));
            site.output(&id);
            let seen = site.ok(&["logs", &id, "--task", "check"]).stdout;
            assert_eq!(seen, "f ./keep/deep/big\nl ./keep/link\n");
        },
    );
}

#[test]
fn an_output_folder_that_has_become_a_link_is_not_uploaded() {
    let site = Site::up(TWO_NODES);
    let id = submit_script(&site, "swap", 0, "rmdir {{output}} && ln -s /usr/share {{output}}");
    assert_contains(&site.failure(&id), "replaced by a link");
}

#[test]
fn dependencies_are_installed_once_for_the_same_contents() {
    as_each_user(
        |site| site.wrap(&["env", "PIP_NO_INDEX=1"]),
        |site| {
            let script =
                "greet; python -c 'import greeter; print(greeter.WORD)'; echo pip:$PIP_NO_INDEX";
            job(site, "needy", 0, script, "replicas: 3");
            let run = |word: &str, installations| {
                let log = site.output(&site.submit("needy"));
                assert_eq!(log.matches(&format!("] {word}\n")).count(), 6, "{log}");
                assert_eq!(log.matches("] pip:\n").count(), 3, "{log}");
                // By name, since a Python that has no pip first installs that.
                let installed = log.matches("Successfully installed greeter").count();
                assert_eq!(installed, installations, "{log}");
            };
            site.write("needy/requirements.txt", site.add_wheel("needy", "one"));
            run("one", 1);
            site.write("needy/notes.txt", "has nothing to do with the requirements");
            run("one", 0);
            site.add_wheel("needy", "two");
            run("two", 1);

            job(site, "needy", 0, script, "replicas: 1\ndependencies: [no-such-package]");
            let reason = site.failure(&site.submit("needy"));
            assert_contains(&reason, "No matching distribution found for no-such-package");
        },
    );
}

#[test]
fn a_simulated_cluster_needs_no_shared_file_system() {
    let site = Site::up(
        &TWO_NODES.replace("- name: lab", "- name: lab\n  shared_storage: /no/such/mount"),
    );
    job(&site, "both", 2, "touch /home/$SLOTWISE_REPLICA", "replicas: 2\nshared_volume: {size: 1}");
    let id = site.submit("both");
    site.output(&id);
    site.ok(&["download", &id, "--volume", "--output", "got"]);
    assert!(site.path("got/0").exists() && site.path("got/1").exists());
}

#[test]
fn replicas_on_one_node_are_distinct_to_torchrun_and_reachable_from_other_nodes() {
    let mut site = Site::server();
    site.write("machine.yaml", "{name: node, cpu: 4, memory: 8Gi}");
    site.start_agent(
        "n",
        &["--runtime", "process", "--machine", "machine.yaml", "--advertise", "192.0.2.7"],
    );
    let script =
        "echo $PET_LOCAL_ADDR $(getent -s files hosts $HOSTNAME pair-1 | cut -d' ' -f1 | uniq)";
    job(&site, "pair", 0, script, "replicas: 2");
    assert_eq!(
        site.output(&site.submit("pair")),
        "[pair-0] 192.0.2.7 192.0.2.7\n[pair-1] 192.0.2.7-peer-1 192.0.2.7\n"
    );
}
