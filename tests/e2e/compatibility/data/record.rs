//! Fills a server's and an agent's folders with some of everything, and packs them.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Map, Value, json};
use slotwise_api::Status;

use super::{ANSWERS, ARCHIVE, SECRET, ask, of_attempts, on_sqlite, rewrite_attempts, submit_made};
use crate::access::{add_member, as_user};
use crate::cluster::{MACHINE, SIMULATED};
use crate::compatibility::covering::in_lines;
use crate::people::{PASSWORD, post, welcome};
use crate::support::{Gate, Outcome, Site, wait_for};
use crate::tasks::supervisors;
use crate::{job, task, workflow};

/// Nothing of the record may expire while tests still read it.
const CENTURY: &str = "36500d";

const QUESTIONS: [&str; 19] = [
    "users",
    "teams/vision/members",
    "teams/vision/credentials",
    "tokens?user=ada",
    "templates",
    "templates/vision/greet",
    "templates/vision/greet/1",
    "pools/default",
    "pools/default/revisions",
    "nodes/north",
    "volumes",
    "retention",
    "audit",
    "runs?team=vision",
    "runs/made-1",
    "runs/made-1/source",
    "runs/broken-1",
    "runs/writer-1",
    "runs/writer-1/submission",
];

pub fn record(release: &Path) {
    let mut site = on_sqlite();
    site.start();
    site.write("machine.yaml", MACHINE);
    site.start_agent("north", &[&SIMULATED[..], &["--advertise", "127.0.0.1"]].concat());
    let token = add_people(&site);
    add_ended_runs(&site, &token);
    leave_work(&mut site, &token);

    let days =
        [("runs/made-1", "submitted_at"), ("runs/writer-1", "ended_at")].map(|(run, moment)| {
            let moment =
                jiff::Timestamp::from_millisecond(ask(&site, run)[moment].as_i64().unwrap());
            moment.unwrap().strftime("%F").to_string()
        });
    let period = format!("team=vision&from={}&to={}", days[0], days[1]);
    let mut questions = Vec::from(QUESTIONS.map(str::to_owned));
    questions.extend([format!("usage?{period}"), format!("usage/ledger?{period}")]);
    let answers = Map::from_iter(questions.into_iter().map(|it| (it.clone(), ask(&site, &it))));
    fs::write(release.join(ANSWERS), in_lines(&Value::Object(answers), 1) + "\n").unwrap();

    site.ok(&["admin", "backup", "backup.gz", "--data", "data"]);
    site.kill();
    forget_this_machine(&site);
    site.write("token", &token);
    site.write("origin", &site.path("").canonicalize().unwrap().display().to_string());
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--file"]).arg(release.join(ARCHIVE));
    tar.args(["data", "agent-north", "backup.gz", "machine.yaml", "token", "origin"]);
    Outcome::of(tar.current_dir(site.path(""))).expect_status(0);
}

/// Its cgroups' names, its hosts, and the mount points that stand for its top folders.
fn forget_this_machine(site: &Site) {
    rewrite_attempts(site, |text| {
        let parts = text.split('"').map(|it| if it.starts_with("/sys/") { "/gone" } else { it });
        Vec::from_iter(parts).join("\"")
    });
    let within = |part| ["tasks", "spares"].map(|folder| of_attempts(site, folder, part)).concat();
    let hosts = within("").into_iter().filter(|path| !path.ends_with("root"));
    for path in
        &Vec::from_iter(within("root").into_iter().filter(|it| !it.ends_with("osmo")).chain(hosts))
    {
        fs::remove_dir_all(path).or_else(|_| fs::remove_file(path)).unwrap();
    }
}

/// Returns Ada's token.
fn add_people(site: &Site) -> String {
    add_member(site, "grace", "speech");
    site.ok(&["user", "set", "ada", "--team", "vision"]);
    site.ok(&["team", "add", "vision", "ada", "--role", "lead"]);
    let link = site.ok(&["user", "reset", "ada"]).stdout;
    assert!(post(site, &welcome(&link), &[], &json!({ "password": PASSWORD })).status < 300);
    site.ok(&["credential", "set", "hub", "--team", "vision", &format!("token={SECRET}")]);
    site.ok(&["retention", "set", "--logs", CENTURY, "--uploads", CENTURY, "--yes"]);
    for (quota, note) in [(1, "At first"), (2, "More for vision")] {
        let platform = "{name: l4, match: {gpu_model: L4}, rates: {gpu_hour: 3600}}";
        let teams = format!("{{name: vision, gpu_quota: {quota}}}, {{name: speech, gpu_quota: 2}}");
        let rest = format!("platforms: [{platform}], teams: [{teams}]");
        site.write("pool.yaml", &format!("{{name: default, volume_expiry: {CENTURY}, {rest}}}"));
        site.ok(&["pool", "apply", "pool.yaml", "--note", note]);
    }
    let created = site.ok(&["token", "create", "laptop", "--user", "ada", "--no-expiry"]);
    created.stdout.trim().to_owned()
}

fn add_ended_runs(site: &Site, token: &str) {
    let ada = |words: &[&str]| as_user(site, token, words).expect_status(0);
    for word in ["hello", "goodbye"] {
        job(site, "greet", 0, &format!("echo {word}"), "replicas: 1");
        ada(&["template", "publish", "greet", "greet", "--note", word]);
    }
    site.finish(&submit_made(site, token, "nightly"), Status::Completed);
    ada(&["submit", &workflow(site, "broken", 1, &[task("t", "echo alas; exit 3", "")])]);
    site.finish("broken-1", Status::Failed);
    let volume = "replicas: 1\nshared_volume: {size: 1, name: notes}";
    job(site, "writer", 0, "echo noted > /home/note", volume);
    ada(&["submit", "writer", "--follow"]);
}

/// One task ends while its agent is dead, and two runs wait for its GPUs.
fn leave_work(site: &mut Site, token: &str) {
    let mut gate = Gate::new();
    let script = format!("{}; echo unseen | tee {{{{output}}}}/word", gate.wait_command());
    let unseen = workflow(site, "unseen", 2, &[task("t", &script, "")]);
    site.ok(&["submit", &unseen, "--team", "speech"]);
    gate.await_arrivals(1);
    site.await_run("unseen-1", "its start", |run| run.tasks[0].running_attempt().is_some());
    site.agents.clear();
    drop(gate);
    wait_for("the task to end", || supervisors(site).is_empty().then_some(()));
    wait_for("the node to go offline", || (!site.nodes()[0].usage.online).then_some(()));

    let uses = ", inputs: [{task: 'made-1:t'}], credentials: {hub: {TOKEN: token}}";
    let script = "cat {{input:0}}/answer; echo $TOKEN > {{output}}/token";
    let queued = workflow(site, "queued", 1, &[task("t", script, uses)]);
    job(site, "reader", 1, "cat /home/note", "replicas: 1\nshared_volume: {size: 1, name: notes}");
    for path in [&queued, "reader"] {
        as_user(site, token, &["submit", path]).expect_status(0);
    }
}
