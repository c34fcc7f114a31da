//! What is removed and what is kept, on the server and on nodes.

mod nodes;
mod uploads;

use serde_json::{Value, json};
use slotwise_api::{Kept, RetentionRule, Status};

use crate::access::{add_member, as_user, bearer, http};
use crate::library::call;
use crate::metrics::scrape;
use crate::support::{Gate, Site, assert_contains, wait_for};
use crate::{TWO_NODES, job, submit_script, task, workflow};

const MAKE: &str = "echo said; echo made > {{output}}/file";

fn set(site: &Site, times: &[&str]) {
    site.ok(&[&["retention", "set", "--yes"], times].concat());
}

fn rule(site: &Site, kind: Kept) -> RetentionRule {
    let rules: Vec<RetentionRule> = site.ok(&["retention", "show", "--json"]).json();
    rules.into_iter().find(|rule| rule.kind == kind).unwrap()
}

/// Waits until the server has deleted exactly so much from its store, whichever that is.
fn await_freed(site: &Site, bytes: u64) {
    let line = format!("\nslotwise_removed_bytes_total {bytes}\n");
    wait_for("the objects to go", || scrape(site).contains(&line).then_some(()));
}

fn get(site: &Site, path: &str) -> (u16, String) {
    let reply = http(site, &format!("GET {path}"), &[&bearer(&site.read("data/admin-token"))], "");
    (reply.status, reply.body)
}

#[test]
fn a_change_is_shown_first_and_what_it_removes_is_said_to_be_removed() {
    let mut site = Site::up(TWO_NODES);
    let id = submit_script(&site, "old", 0, MAKE);
    let attempt = site.finish(&id, Status::Completed).tasks[0].attempts[0].clone();
    let mut gate = Gate::new();
    let live = submit_script(&site, "live", 0, &format!("echo early; {}", gate.wait_command()));
    gate.await_arrivals(1);
    assert_eq!(rule(&site, Kept::Logs).keep_s, None);

    let change = ["retention", "set", "--logs", "1s", "--outputs", "1s"];
    let due =
        json!([{"count": 1, "size_bytes": 5}, {"count": 1, "size_bytes": attempt.output_bytes}]);
    wait_for("the run to be old enough", || {
        let shown: Value = site.ok(&[&change[..], &["--dry-run", "--json"]].concat()).json();
        (json!([shown["rules"][0]["due"], shown["rules"][1]["due"]]) == due).then_some(())
    });
    assert_contains(&site.cli(&change).expect_status(1).stderr, "add --yes");
    for (time, status, why) in [("90", 2, "with its unit"), ("0s", 1, "from 1s to")] {
        let refused = site.cli(&["retention", "set", "--yes", "--logs", time]);
        assert_contains(&refused.expect_status(status).stderr, why);
    }
    assert_eq!((rule(&site, Kept::Logs).keep_s, site.logs(&id)), (None, "said\n".to_owned()));

    set(&site, &change[2..]);
    await_freed(&site, 5 + attempt.output_bytes.0);
    assert_contains(&scrape(&site), "slotwise_removed_total{kind=\"logs\"} 1\n");
    site.kill();
    site.start();
    assert_contains(&site.ok(&["logs", &id]).stderr, "the log of only was removed on 2");
    assert_contains(&site.cli(&["download", &id]).expect_status(1).stderr, "were removed on 2");
    assert_contains(&site.ok(&["query", &id]).stdout, "logs on 2");
    for part in ["log", "log/lines", "log/matches?text=s", "output", "output/folder"] {
        let (status, body) = get(&site, &format!("/api/v1/attempts/{}/{part}", attempt.id));
        assert_eq!((status, body.contains("was removed on 2")), (410, true), "{part}: {body}");
    }
    let link = format!("GET {}", site.sign_in_link.strip_prefix(&site.url).unwrap());
    let signed_in = http(&site, &link, &[], "");
    let session = signed_in.header("set-cookie").unwrap().split(';').next().unwrap();
    let cookie = format!("Cookie: {session}");
    for (tab, what) in [("log", "log"), ("outputs", "output")] {
        let page = http(&site, &format!("GET /runs/{id}?tab={tab}"), &[&cookie], "").body;
        assert_contains(&page, &format!("This {what} was past its retention time"));
    }
    let reader = task("late", "true", &format!(", inputs: [{{task: '{id}:only'}}]"));
    let refused = site.cli(&["submit", &workflow(&site, "late", 0, &[reader])]).expect_status(1);
    assert_contains(&(refused.stdout + &refused.stderr), "it was removed on 2");
    wait_for("a live run's log", || (site.logs(&live) == "early\n").then_some(()));
    assert_contains(&site.ok(&["audit"]).stdout, "Set retention: logs for 1s, outputs for 1s");
}

#[test]
fn an_output_stays_until_the_run_that_takes_it_has_ended() {
    let site = Site::up(TWO_NODES);
    let [taken, spare] = ["taken", "spare"].map(|name| submit_script(&site, name, 0, MAKE));
    site.finish(&taken, Status::Completed);
    let gate = Gate::new();
    let inputs = format!(", inputs: [{{task: '{taken}:only'}}, {{task: wait}}]");
    let tasks =
        [task("wait", &gate.wait_command(), ""), task("read", "cat {{input:0}}/file", &inputs)];
    let reader = site.submit(&workflow(&site, "reader", 0, &tasks));
    assert_contains(&site.cli(&["delete", &taken]).expect_status(3).stderr, "reader-1 takes");

    set(&site, &["--outputs", "1s"]);
    let is_removed = |id: &str| {
        site.query(id).tasks[0].attempts.first().is_some_and(|it| it.output_removed_at.is_some())
    };
    let later = submit_script(&site, "later", 0, MAKE);
    wait_for("the other outputs to go", || {
        (is_removed(&spare) && is_removed(&later)).then_some(())
    });
    drop(gate);
    assert_eq!(site.output(&reader), "[read] made\n");
    wait_for("that one to go too", || is_removed(&taken).then_some(()));

    set(&site, &["--runs", "1s"]);
    wait_for("the runs to go", || (rule(&site, Kept::Runs).stored.count == 0).then_some(()));
    assert_contains(&site.cli(&["query", &reader]).expect_status(3).stderr, "was deleted on 2");
}

#[test]
fn a_run_is_deleted_by_its_submitter_or_a_lead_and_leaves_its_cost_and_its_number() {
    let mut site = Site::up(TWO_NODES);
    let [owner, mate, lead] = ["owner", "mate", "lead"].map(|it| add_member(&site, it, "vision"));
    let outsider = add_member(&site, "outsider", "speech");
    site.ok(&["team", "add", "vision", "lead", "--role", "lead"]);
    let tasks = [task("make", MAKE, ""), task("fail", "false", ", inputs: [{task: make}]")];
    let path = workflow(&site, "twice", 1, &tasks);
    let submit = ["submit", &path, "--key", "nightly"];
    as_user(&site, &owner, &submit).expect_status(0);
    let made = site.finish("twice-1", Status::Failed).tasks[0].attempts[0].output_bytes;
    as_user(&site, &owner, &["restart", "twice-1"]).expect_status(0);
    site.finish("twice-2", Status::Failed);
    let ledger = get(&site, "/api/v1/usage/ledger").1;
    assert_contains(&ledger, "twice-2");

    for (token, why) in [(&mate, "submitter or a lead"), (&owner, "twice-2 is a restart")] {
        assert_contains(
            &as_user(&site, token, &["delete", "twice-1"]).expect_status(3).stderr,
            why,
        );
    }
    as_user(&site, &lead, &["delete", "twice-2", "twice-9"]).expect_status(3);
    as_user(&site, &lead, &["delete", "twice-2"]).expect_status(0);
    as_user(&site, &owner, &["delete", "twice-1"]).expect_status(0);
    await_freed(&site, 5 + made.0);
    assert_contains(&site.ok(&["audit", "--user", "lead"]).stdout, "Deleted twice-2");
    for (token, told) in [(&mate, "was deleted on"), (&outsider, "there is no run")] {
        assert_contains(&call(&site, token, "GET /runs/twice-1", &Value::Null).body, told);
    }

    site.kill();
    site.start();
    assert_eq!(get(&site, "/api/v1/usage/ledger").1, ledger);
    assert_eq!(as_user(&site, &owner, &submit).stdout, "twice-1\n");
    assert_eq!(site.submit(&path), "twice-3");
}

#[test]
fn a_run_without_its_job_folder_says_why_it_cannot_run_again() {
    let site = Site::up(TWO_NODES);
    job(&site, "broken", 0, "false", "replicas: 1");
    let id = site.submit("broken");
    site.failure(&id);
    let size = wait_for("the run to be counted", || {
        Some(rule(&site, Kept::JobFolders).stored.size_bytes.0).filter(|size| *size > 0)
    });
    set(&site, &["--job-folders", "1s"]);
    await_freed(&site, size);
    let refused = site.cli(&["restart", &id]).expect_status(3);
    assert_contains(&refused.stderr, "cannot be restarted: its job folder was removed on 2");
    assert_eq!(get(&site, &format!("/api/v1/runs/{id}/submission")).0, 410);
}
