//! Volumes and caches, on their nodes' disks.

use std::fs;

use slotwise_api::VolumeView;

use crate::cluster::{MACHINE, SIMULATED, with_agents};
use crate::job;
use crate::support::{Gate, Site, assert_contains, wait_for};

fn volumes(site: &Site) -> Vec<VolumeView> {
    site.ok(&["volume", "list", "--json"]).json()
}

fn count(site: &Site, folder: &str) -> usize {
    site.path(folder).read_dir().unwrap().count()
}

fn fill_volume(site: &Site) {
    let script = "mkdir /home/locked; echo 1 > /home/locked/file; chmod 0 /home/locked";
    job(site, "keep", 0, script, "replicas: 1\nshared_volume: {size: 1}");
    site.output(&site.submit("keep"));
}

#[test]
fn volumes_that_were_deleted_or_expired_while_their_node_was_away_go_when_it_returns() {
    let mut site = with_agents(Site::server(), &["north"]);
    (0..2).for_each(|_| fill_volume(&site));
    site.agents.remove("north");
    site.ok(&["volume", "delete", &volumes(&site)[0].id]);
    site.write("pool.yaml", "{name: default, volume_expiry: 1s}");
    site.ok(&["pool", "apply", "pool.yaml"]);
    wait_for("the other to expire", || {
        site.kill();
        site.start();
        volumes(&site).is_empty().then_some(())
    });
    assert_eq!(count(&site, "agent-north/volumes"), 2);

    fs::create_dir_all(site.path("agent-north/tasks/7-0-0-1/root")).unwrap();
    site = with_agents(site, &["north"]);
    wait_for("the files to go", || {
        (count(&site, "agent-north/volumes") + count(&site, "agent-north/tasks") == 0).then_some(())
    });
}

#[test]
fn a_node_that_has_lost_the_shared_file_system_does_not_call_a_volume_removed() {
    let mut site = Site::server();
    fs::create_dir(site.path("shared")).unwrap();
    let root = site.path("shared");
    site.write("pool.yaml", &format!("{{name: default, shared_storage: {}}}", root.display()));
    site.ok(&["pool", "apply", "pool.yaml"]);
    site.start_agent("real", &["--runtime", "process"]);
    fill_volume(&site);
    fs::rename(&root, site.path("away")).unwrap();
    site.ok(&["volume", "delete", &volumes(&site)[0].id]);
    wait_for("the refusal", || {
        site.read("server.err").contains("cannot remove volume").then_some(())
    });

    fs::rename(site.path("away"), &root).unwrap();
    assert_eq!(count(&site, "shared"), 1);
    site.kill();
    site.start();
    wait_for("the files to go", || (count(&site, "shared") == 0).then_some(()));
}

#[test]
fn dependencies_go_once_they_are_unused() {
    let mut site = Site::server();
    site.wrap(&["env", "PIP_NO_INDEX=1"]);
    site.write("machine.yaml", MACHINE);
    let limits = ["--cache-time", "1s", "--dependency-cache", "0"];
    site.start_agent("north", &[SIMULATED, limits].concat());
    let mut gate = Gate::new();
    job(&site, "needy", 0, &format!("{}; greet", gate.wait_command()), "replicas: 1");
    site.write("needy/requirements.txt", site.add_wheel("needy", "still here"));
    let id = site.submit("needy");
    gate.await_arrivals(1);
    // When this has gone, the cache has been trimmed with the task's installation in it.
    let stray = site.path("agent-north/dependencies/interrupted.1");
    fs::create_dir(&stray).unwrap();
    wait_for("a trim", || (!stray.exists()).then_some(()));
    drop(gate);
    assert_contains(&site.output(&id), "still here\n");
    wait_for("the cache to empty", || {
        (count(&site, "agent-north/dependencies") == 0).then_some(())
    });
}
