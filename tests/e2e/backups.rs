//! `slotwise admin`

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use slotwise_api::Status;

use crate::access::{bearer, http};
use crate::cluster::with_agents;
use crate::support::{Gate, Outcome, Site, assert_contains, wait_for};
use crate::{job, submit_script};

fn admin(site: &Site, words: &[&str]) -> Outcome {
    site.cli(&[&["admin"], words, &["--data", "data"]].concat())
}

fn refusal_to_start(site: &Site) -> String {
    site.cli(&["server", "--data", "data", "--listen", "127.0.0.1:0"]).expect_status(1).stderr
}

#[test]
fn a_backup_of_a_running_server_is_restored_only_when_asked_for() {
    let mut site = with_agents(Site::server(), &["north"]);
    let kept = submit_script(&site, "kept", 0, "echo early");
    site.finish(&kept, Status::Completed);
    let mut gate = Gate::new();
    let live = submit_script(&site, "live", 0, &format!("{}; echo late", gate.wait_command()));
    gate.await_arrivals(1);
    assert_eq!(admin(&site, &["backup", "b.gz", "--json"]).json::<Value>()["runs"], 2);
    assert_eq!(site.path("b.gz").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    site.ok(&["user", "set", "latecomer"]);

    site.kill();
    assert_contains(&admin(&site, &["restore", "b.gz"]).expect_status(1).stderr, "--overwrite");
    if site.services.is_none() {
        site.write("data/database/slotwise.sqlite", "no longer a database");
    }
    let mut restore = site.command(&["admin", "restore", "-", "--data", "data", "--overwrite"]);
    let restored = Outcome::of(restore.stdin(fs::File::open(site.path("b.gz")).unwrap()));
    assert_contains(&restored.expect_status(0).stdout, "Restored 2 runs");
    site.start();
    drop(gate);
    assert_eq!((site.logs(&kept), site.output(&live)), ("early\n".into(), "late\n".into()));
    assert!(!site.ok(&["user", "list"]).stdout.contains("latecomer"));
}

#[test]
fn a_run_that_a_restore_queues_again_keeps_nothing_of_its_first_time() {
    let mut site = with_agents(Site::server(), &["north"]);
    site.ok(&["resource", "drain", "north"]);
    let script = "tee {{output}}/id </proc/sys/kernel/random/uuid";
    let id = submit_script(&site, "again", 0, script);
    admin(&site, &["backup", "b.gz"]).expect_status(0);
    let execute = |site: &Site, folder: &str| {
        wait_for("the node", || site.nodes()[0].usage.online.then_some(()));
        site.ok(&["resource", "undrain", "north"]);
        let log = site.output(&id);
        site.ok(&["download", &id, "--output", folder]);
        assert_eq!(site.read(&format!("{folder}/only/id")), log);
        log
    };
    let first = execute(&site, "first");
    let attempts = site.path("agent-north/attempts");
    wait_for("the node to forget it", || {
        attempts.read_dir().unwrap().next().is_none().then_some(())
    });
    site.kill();
    admin(&site, &["restore", "b.gz", "--overwrite"]).expect_status(0);
    site.start();
    assert_ne!(execute(&site, "second"), first);
}

#[test]
fn a_lost_key_or_store_stops_a_server_until_it_is_forgotten() {
    let mut site = Site::new(&["server"]);
    site.services = None;
    assert_contains(&admin(&site, &["backup", "b.gz"]).expect_status(1).stderr, "no database at");
    site.start();
    site.kill();
    fs::remove_file(site.path("data/secret-key")).unwrap();
    fs::remove_dir_all(site.path("data/objects")).unwrap();
    for lost in ["secret-key", "objects"] {
        assert_contains(&refusal_to_start(&site), &format!("slotwise admin forget {lost}"));
        admin(&site, &["forget", lost]).expect_status(0);
    }
    site.start();
}

#[test]
fn tokens_may_be_given_and_then_replace_the_old_ones() {
    let mut site = Site::server();
    let old = ["admin", "metrics"].map(|name| site.read(&format!("data/{name}-token")));
    let new = ["a", "m"].map(|letter| letter.repeat(32));
    site.kill();
    let short = Outcome::of(site.command(&["server"]).env("SLOTWISE_ADMIN_TOKEN", "hunter2"));
    assert_contains(&short.expect_status(2).stderr, "at least 32");
    let [for_admin, for_metrics] = &new;
    site.wrap(&["env", &format!("SLOTWISE_ADMIN_TOKEN={for_admin}")]);
    site.wrap(&["env", &format!("SLOTWISE_METRICS_TOKEN={for_metrics}")]);
    site.start();
    for (at, request) in ["GET /api/v1/users", "GET /metrics"].into_iter().enumerate() {
        let status = |token| http(&site, request, &[&bearer(token)], "").status;
        assert_eq!((status(&old[at]), status(&new[at])), (401, 200));
    }
}

#[test]
#[ignore = "needs PostgreSQL and S3: `./x test postgres` starts them and runs this"]
fn a_server_moves_to_postgres_and_s3_under_a_running_task() {
    let mut site = Site::new(&["server"]);
    let services = site.services.take().expect("`./x test postgres` starts what this needs");
    site.start();
    let mut site = with_agents(site, &["north"]);
    site.ok(&["credential", "set", "hub", "token=hunter2"]);
    let mut gate = Gate::new();
    job(
        &site,
        "moved",
        0,
        &format!("echo before; {}; echo after", gate.wait_command()),
        "replicas: 1",
    );
    let done = submit_script(&site, "done", 0, "echo early");
    site.finish(&done, Status::Completed);
    let live = site.submit("moved");
    gate.await_arrivals(1);

    site.services = Some(services);
    assert_contains(&admin(&site, &["copy"]).expect_status(1).stderr, "another Slotwise is using");
    site.kill();
    assert_contains(&admin(&site, &["copy"]).expect_status(0).stdout, "Copied and checked 2 runs");
    assert_contains(&admin(&site, &["copy"]).expect_status(1).stderr, "--overwrite");
    for folder in ["data/database", "data/objects"] {
        fs::remove_dir_all(site.path(folder)).unwrap();
    }
    site.start();
    drop(gate);
    assert_eq!(
        (site.logs(&done), site.output(&live)),
        ("early\n".into(), "before\nafter\n".into())
    );
    assert_contains(&site.ok(&["credential", "list"]).stdout, "hub");
}
