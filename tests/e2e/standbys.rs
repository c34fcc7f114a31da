//! Two servers on one PostgreSQL database and one bucket.

use std::net::TcpListener;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal;
use slotwise_api::{RunPage, Status};

use crate::access::{bearer, http};
use crate::cluster::with_agents;
use crate::support::{Gate, Outcome, Process, Site, assert_contains, wait_for};
use crate::{job, submit_script};

const KEY: [&str; 2] = ["--secret-key-file", "key"];

fn leader() -> Site {
    let mut site = Site::new(&["server", KEY[0], KEY[1]]);
    assert!(site.services.is_some(), "`./x test postgres` starts what this needs");
    site.write("key", "0123456789abcdef0123456789abcdef\n");
    site.start();
    site
}

/// Returns its URL.
#[track_caller]
fn await_role(server: &Process, leads: bool) -> String {
    let said =
        wait_for("a server's role", || server.announcement().filter(|it| it["leads"] == leads));
    format!("http://{}", said["address"].as_str().unwrap())
}

/// The site's agent and commands know both servers, the standby first.
fn pair() -> (Site, Process, Process) {
    let mut site = leader();
    let standby = site.spawn_server("second", "127.0.0.1:0");
    site.url = format!("{},{}", await_role(&standby, false), site.url);
    let first = site.server.take().unwrap();
    (with_agents(site, &["north"]), first, standby)
}

/// Submits job folders from two threads while `upset` runs. Its argument waits for some more of
/// them to be acknowledged. One run is followed throughout.
fn every_run_completes_once(site: &Site, upset: impl FnOnce(&dyn Fn())) {
    let gate = Gate::new();
    let script =
        format!("echo before; {}; echo after | tee {{{{output}}}}/last", gate.wait_command());
    let followed = submit_script(site, "followed", 0, &script);
    let follower =
        Process::spawn(&mut site.command(&["logs", "-f", &followed]), &site.path("follower"));
    wait_for("the first line", || follower.stdout().contains("before").then_some(()));

    // Counted outside Slotwise, where a second execution under the same name would not show.
    let counter = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = counter.local_addr().unwrap().port();
    job(site, "once", 0, &format!(": </dev/tcp/127.0.0.1/{port}; echo executed"), "replicas: 1");
    let (acknowledged, enough) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let allowed = AtomicUsize::new(0);
    let count = || acknowledged.lock().unwrap().len();
    thread::scope(|scope| {
        let _stop = SetOnDrop(&enough);
        for _ in 0..2 {
            scope.spawn(|| {
                while !enough.load(Ordering::Relaxed) {
                    // A bound, so that the test's length does not depend on the machine's speed.
                    if count() >= allowed.load(Ordering::Relaxed) {
                        thread::sleep(Duration::from_millis(10));
                        continue;
                    }
                    let id = site.submit("once");
                    acknowledged.lock().unwrap().push(id);
                }
            });
        }
        upset(&|| {
            let wanted = count() + 4;
            allowed.store(wanted + 4, Ordering::Relaxed);
            wait_for("more submissions", || (count() >= wanted).then_some(()));
        });
    });
    drop(gate);
    assert_eq!(follower.wait().expect_status(0).stdout, "before\nafter\n");
    site.ok(&["download", &followed, "--output", "got"]);
    assert_eq!(site.read("got/only/last"), "after\n");

    let mut acknowledged = acknowledged.into_inner().unwrap();
    for id in &acknowledged {
        assert_eq!(site.finish(id, Status::Completed).tasks[0].attempts.len(), 1);
        assert_eq!(site.logs(id), "executed\n");
    }
    counter.set_nonblocking(true).unwrap();
    assert_eq!(counter.incoming().map_while(Result::ok).count(), acknowledged.len());
    let page: RunPage = site.ok(&["list", "--count", "1000", "--json"]).json();
    let mut made: Vec<_> = page.runs.iter().map(|run| run.id.to_string()).collect();
    made.retain(|id| id.starts_with("once"));
    made.sort();
    acknowledged.sort();
    assert_eq!(made, acknowledged);
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "needs PostgreSQL and S3: `./x test postgres` starts them and runs this"]
fn every_acknowledged_run_completes_once_when_the_leader_is_killed() {
    let (site, first, second) = pair();
    every_run_completes_once(&site, |submit_more| {
        submit_more();
        drop(first);
        await_role(&second, true);
        submit_more();
    });
    assert_contains(&site.ok(&["resource", "add"]).stdout, &site.url);
    for token in ["admin-token", "metrics-token"] {
        assert_eq!(site.read(&format!("second/{token}")), site.read(&format!("data/{token}")));
    }
}

#[test]
#[ignore = "needs PostgreSQL and S3: `./x test postgres` starts them and runs this"]
fn every_acknowledged_run_completes_once_when_the_leader_is_paused_and_resumed() {
    let (site, first, second) = pair();
    every_run_completes_once(&site, |submit_more| {
        submit_more();
        first.signal(Signal::SIGSTOP);
        await_role(&second, true);
        submit_more();
        let agent = &site.agents["north"];
        wait_for("the agent to move", || {
            (agent.stderr().matches("joined").count() > 1).then_some(())
        });
        first.signal(Signal::SIGCONT);
        await_role(&first, false);
        submit_more();
        second.signal(Signal::SIGTERM);
        await_role(&first, true);
        submit_more();
    });
    second.wait().expect_status(0);
}

#[test]
#[ignore = "needs PostgreSQL and S3: `./x test postgres` starts them and runs this"]
fn a_standby_is_alive_and_not_ready_and_a_stopped_leader_frees_its_lease() {
    let mut site = leader();
    let standby = site.spawn_server("second", "127.0.0.1:0");
    let token = bearer(&site.read("data/admin-token"));
    let statuses = |site: &Site| {
        ["GET /healthz", "GET /readyz", "GET /api/v1/runs"]
            .map(|it| http(site, it, &[&token], "").status)
    };
    assert_eq!(statuses(&site), [200, 200, 200]);
    site.url = await_role(&standby, false);
    assert_eq!(statuses(&site), [200, 503, 503]);
    assert_contains(&http(&site, "GET /runs", &["Accept: text/html"], "").body, "standing by");
    let refused = site.cli(&["admin", "forget", "objects"]).expect_status(1);
    assert_contains(&refused.stderr, "a server is leading");

    drop(standby);
    let leader = site.server.take().unwrap();
    leader.signal(Signal::SIGTERM);
    leader.wait().expect_status(0);
    assert_eq!(site.services.as_ref().unwrap().query("SELECT expires_at FROM lease"), "0");
}

#[test]
#[ignore = "needs PostgreSQL and S3: `./x test postgres` starts them and runs this"]
fn a_server_outlives_the_loss_of_its_database() {
    let site = with_agents(leader(), &["north"]);
    let services = site.services.as_ref().unwrap();
    let mut gate = Gate::new();
    let id = submit_script(&site, "patient", 0, &format!("{}; echo done", gate.wait_command()));
    gate.await_arrivals(1);
    services.manage("ALTER DATABASE NAME ALLOW_CONNECTIONS false");
    services.disconnect();
    let server = site.server.as_ref().unwrap();
    wait_for("it to stand by", || server.stderr().contains("; trying again").then_some(()));
    let agent = &site.agents["north"];
    wait_for("the agent to be let go", || agent.stderr().contains("no connection").then_some(()));
    assert_eq!(
        ["GET /healthz", "GET /readyz"].map(|it| http(&site, it, &[], "").status),
        [200, 503]
    );

    drop(gate);
    services.manage("ALTER DATABASE NAME ALLOW_CONNECTIONS true");
    assert_eq!(site.output(&id), "done\n");
}

#[test]
#[ignore = "needs PostgreSQL and S3: `./x test postgres` starts them and runs this"]
fn a_server_that_could_not_lead_is_refused_at_its_start() {
    let site = leader();
    let services = site.services.as_ref().unwrap();
    let elsewhere = format!("{}-other", services.objects);
    let (absent, other) = (format!("{}-absent", services.database), Site::new(&[]));
    let empty = other.services.as_ref().unwrap().database.as_str();
    let refusal = |flags: &[&str], variables: &[(&str, &str)]| {
        let mut command = site.command(&["server", "--data", "second", "--listen", "127.0.0.1:0"]);
        Outcome::of(command.args(flags).envs(variables.iter().copied())).expect_status(1).stderr
    };
    let another_key = "k".repeat(32);
    for variables in [&[][..], &[("SLOTWISE_SECRET_KEY", another_key.as_str())]] {
        assert_contains(&refusal(&[], variables), "does not have the database's secret key");
    }
    for (name, value, expected) in [
        ("SLOTWISE_OBJECTS", "", "the same --objects"),
        ("SLOTWISE_OBJECTS", &elsewhere, &services.objects),
        ("SLOTWISE_OBJECTS", "s3://absent/x", "no such bucket"),
        ("SLOTWISE_OBJECTS", "tests/x", "must begin with s3://"),
        ("AWS_SECRET_ACCESS_KEY", "mistaken", "are refused"),
        ("AWS_ACCESS_KEY_ID", "tester\n", "a line break"),
        ("AWS_ENDPOINT_URL", "127.0.0.1", "must be like"),
        ("SLOTWISE_DATABASE", &absent, "does not exist"),
        ("SLOTWISE_DATABASE", empty, "another database's runs"),
    ] {
        assert_contains(&refusal(&KEY, &[(name, value)]), expected);
    }
    site.ok(&["list"]);
}
