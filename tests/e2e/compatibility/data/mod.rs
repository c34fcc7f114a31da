//! The folders of a release's server and agent, and its backup.

mod record;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use record::record;
use serde_json::{Map, Value, json};
use slotwise_api::Status;

use super::covering::losses;
use super::{assert_no_breaks, read, releases};
use crate::access::{as_user, bearer, http};
use crate::cluster::SIMULATED;
use crate::library::{body, call};
use crate::people::{PASSWORD, sign_in};
use crate::support::{Outcome, Process, Site};

/// An archive, since git keeps neither modes nor empty folders.
const ARCHIVE: &str = "folders.tar.gz";
/// What the release's API said of them, by path.
const ANSWERS: &str = "answers.json";
const SECRET: &str = "open-sesame";
/// Words for people, and what goes by today's date.
const LOOSE: [&str; 4] = ["reason", "notes", "last_seen_at", "last_used_at"];

pub fn on_sqlite() -> Site {
    let mut site = Site::new(&["server"]);
    site.services = None;
    site
}

fn ask(site: &Site, path: &str) -> Value {
    let token = bearer(&site.read("data/admin-token"));
    let reply = http(site, &format!("GET /api/v1/{path}"), &[&token], "");
    assert_eq!(reply.status, 200, "{path}: {}", reply.body);
    serde_json::from_str(&reply.body).unwrap_or_else(|_| reply.body.lines().collect())
}

/// A later version must know this job again by its key, so never change it.
fn submit_made(site: &Site, token: &str, key: &str) -> String {
    let text = "workflow:\n  name: made\n  resources: {default: {gpu: 1}}\n  tasks:\n  \
        - {name: t, image: debian, command: [sh, -c, 'echo 42 | tee {{output}}/answer']}\n";
    let job = json!({ "text": text, "key": key, "labels": {"paper": "first"} });
    body(call(site, token, "POST /runs", &job))["id"].as_str().unwrap().to_owned()
}

/// The files or folders in each folder that `folder` has for an attempt, under `part`.
fn of_attempts(site: &Site, folder: &str, part: &str) -> Vec<PathBuf> {
    let within = |folder: &Path| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let attempts = within(&site.path("agent-north").join(folder));
    attempts.flat_map(|attempt| within(&attempt.join(part))).collect()
}

fn rewrite_attempts(site: &Site, change: impl Fn(&str) -> String) {
    let files = of_attempts(site, "attempts", "").into_iter();
    for file in files.filter(|file| file.extension().is_some_and(|end| end == "jsonl")) {
        fs::write(&file, change(&fs::read_to_string(&file).unwrap())).unwrap();
    }
}

fn unpack(release: &Path) -> Site {
    let site = on_sqlite();
    let mut tar = Command::new("tar");
    tar.args(["--extract", "--gzip", "--no-same-owner", "--touch", "--file"]);
    Outcome::of(tar.arg(release.join(ARCHIVE)).current_dir(site.path(""))).expect_status(0);
    // An upgrade leaves an agent's folder where it is, so an attempt's records may name its path.
    let (origin, here) = (site.read("origin"), site.path("").canonicalize().unwrap());
    rewrite_attempts(&site, |text| text.replace(&origin, here.to_str().unwrap()));
    site
}

fn check_answers(site: &Site, release: &Path, is_asked: fn(&str) -> bool) {
    let answers: Map<_, _> = serde_json::from_str(&read(release, ANSWERS)).unwrap();
    let asked = answers.iter().filter(|(path, _)| is_asked(path));
    let lost = asked.flat_map(|(path, old)| losses(path, old, &ask(site, path), &LOOSE));
    assert_no_breaks(release, &Vec::from_iter(lost));
}

fn downloaded(site: &Site, run: &str, file: &str) -> String {
    site.ok(&["download", run]);
    site.read(&format!("{run}/t/{file}"))
}

#[test]
fn a_releases_folders_are_whole_and_its_work_goes_on() {
    for release in releases() {
        let mut site = unpack(&release);
        site.start();
        check_answers(&site, &release, |_| true);
        assert_eq!([site.logs("made-1"), site.logs("broken-1")], ["42\n", "alas\n"]);
        assert_eq!(downloaded(&site, "made-1", "answer"), "42\n");
        assert!(sign_in(&site, "ada", PASSWORD, &[]).status < 300);

        // With no join token, it gets in by the credential in its folder.
        let mut agent = site.command(&["agent", "--server", &site.url, "--name", "north"]);
        agent.args(["--data", "agent-north"]).args(SIMULATED);
        site.agents.insert("north".into(), Process::spawn(&mut agent, &site.path("north")));
        assert_eq!(site.finish("unseen-1", Status::Completed).tasks[0].attempts.len(), 1);
        assert_eq!(site.logs("unseen-1"), "unseen\n");
        assert_eq!(downloaded(&site, "unseen-1", "word"), "unseen\n");
        assert_eq!([site.output("queued-1"), site.output("reader-1")], ["42\n", "noted\n"]);
        assert_eq!(downloaded(&site, "queued-1", "token").trim(), SECRET);

        let ada = |words: &[&str]| as_user(&site, &site.read("token"), words).expect_status(0);
        assert_eq!(
            ada(&["submit", "--template", "greet@1", "--follow"]).stdout,
            "greet-1\nhello\n"
        );
        let ids = ["nightly", "other"].map(|key| submit_made(&site, &site.read("token"), key));
        assert_eq!(ids, ["made-1", "made-2"]);
    }
}

#[test]
fn a_releases_backup_is_restored() {
    for release in releases() {
        let mut site = unpack(&release);
        fs::remove_dir_all(site.path("data/database")).unwrap();
        site.ok(&["admin", "restore", "backup.gz", "--data", "data"]);
        site.start();
        // A restore puts those times back at for ever.
        check_answers(&site, &release, |path| path != "retention");
    }
}
