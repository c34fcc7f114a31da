//! Each disk is a small tmpfs that only its server or agent has.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use nix::unistd::geteuid;
use serde_json::json;
use slotwise_api::Status;

use crate::access::{bearer, http};
use crate::cluster::with_agents;
use crate::library::call;
use crate::submit_script;
use crate::support::{BINARY, Gate, Outcome, Site, assert_contains, wait_for};

/// `start` starts a process that has a disk of `size` at `folder`. Returns the way to it from here.
fn on_disk(
    mut site: Site,
    folder: &str,
    size: &str,
    start: impl FnOnce(Site) -> Site,
) -> (Site, PathBuf) {
    fs::create_dir_all(site.path(folder)).unwrap();
    // A user is root only for as long as the mount takes.
    let (flags, back) = match geteuid().is_root() {
        true => ("-m", ""),
        false => ("-rm", "unshare --map-user=1000 --map-group=1000"),
    };
    let script = format!(
        "mount -t tmpfs -o size={size} tmpfs {folder} && mkdir {folder}/database {folder}/objects && \
         echo $$ > pid && exec {back} \"$@\""
    );
    let plain = site.launcher.clone();
    site.wrap(&["unshare", flags, "sh", "-c", &script, "sh"]);
    let mut site = start(site);
    site.launcher = plain;
    let way = format!("/proc/{}/cwd/{folder}", site.read("pid").trim());
    (site, way.into())
}

fn small_server() -> (Site, PathBuf) {
    let mut site = Site::new(&["server"]);
    site.services = None;
    fs::create_dir(site.path("data")).unwrap();
    for part in ["database", "objects"] {
        symlink(format!("../disk/{part}"), site.path("data").join(part)).unwrap();
    }
    let (site, disk) = on_disk(site, "disk", "40m", |mut site| {
        site.start();
        site
    });
    (with_agents(site, &["north"]), disk)
}

#[test]
fn logs_that_fill_the_servers_disk_wait_on_their_node_until_a_run_is_deleted() {
    const SCRIPT: &str = "seq -f %099g 130000";
    let (site, _) = small_server();
    let first = submit_script(&site, "first", 0, SCRIPT);
    site.finish(&first, Status::Completed);
    let second = submit_script(&site, "second", 0, SCRIPT);
    wait_for("the disk to fill", || site.read("server.err").contains("disk is full").then_some(()));
    let token = bearer(&site.read("data/admin-token"));
    let refused = http(&site, "POST /api/v1/folders", &[&token], &"x".repeat(8 << 20));
    assert_eq!(refused.status, 503);
    assert_contains(&refused.body, "the server's disk is full");
    site.await_run(&second, "it to read as running", |run| run.summary.status == Status::Running);

    site.ok(&["delete", &first]);
    assert!(site.output(&second).lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=130_000));
}

#[test]
fn a_server_whose_disk_something_else_fills_acknowledges_nothing_and_loses_nothing() {
    let (site, disk) = small_server();
    let mut gate = Gate::new();
    let id = submit_script(&site, "held", 1, &format!("{}; echo last", gate.wait_command()));
    gate.await_arrivals(1);
    let mut filler = File::create(disk.join("filler")).unwrap();
    let full = io::copy(&mut io::repeat(1), &mut filler).unwrap_err();
    assert_eq!(full.kind(), io::ErrorKind::StorageFull);
    drop(gate);
    let token = site.read("data/admin-token");
    // SQLite writes over its old log, so this is larger than that has room for.
    let files = format!("[{{path: /tmp/large, contents: '{}'}}]", "\"".repeat(900_000));
    let task = format!("{{name: t, image: debian, command: [echo], files: {files}}}");
    let text = format!("workflow: {{name: late, tasks: [{task}]}}");
    let submit = || call(&site, &token, "POST /runs", &json!({ "text": text, "key": "once" }));
    assert_eq!(submit().status, 503);
    assert_contains(&site.ok(&["list"]).stdout, &id);

    filler.set_len(0).unwrap();
    let accepted = wait_for("the server to go on", || Some(submit()).filter(|it| it.status == 201));
    assert_contains(&accepted.body, "late-1");
    wait_for("the node to return", || site.nodes()[0].usage.online.then_some(()));
    assert_eq!(site.finish(&id, Status::Completed).tasks[0].attempts.len(), 1);
    assert_eq!(site.logs(&id), "last\n");
    site.finish("late-1", Status::Completed);
}

#[test]
fn a_node_outlasts_tasks_that_fill_its_disk_with_files_or_with_their_log() {
    let (site, disk) =
        on_disk(Site::server(), "agent-north", "4m", |site| with_agents(site, &["north"]));
    let await_clean = || {
        let is_empty = |folder| disk.join(folder).read_dir().unwrap().count() == 0;
        wait_for("the disk to clear", || {
            ["attempts", "trash"].into_iter().all(is_empty).then_some(())
        });
    };
    let id = submit_script(&site, "files", 0, "cat /dev/zero > /tmp/all");
    assert_contains(&site.failure(&id), "disk full: the node has no space left");
    await_clean();

    // It prints more than a pipe holds, so some of it meets the full disk.
    let script = "cat /dev/zero > /tmp/all 2>/dev/null; seq 50000; rm /tmp/all; echo after";
    let log = site.output(&submit_script(&site, "gap", 0, script));
    assert_contains(&log, "[slotwise] output is lost here, because the node's disk was full\n");
    assert!(log.ends_with("after\n"));
    await_clean();

    let flood = submit_script(&site, "flood", 0, "yes");
    site.await_run(&flood, "a full disk", |run| {
        run.tasks[0].attempts.iter().any(|attempt| attempt.log_bytes.0 > 3 << 20)
    });
    site.ok(&["cancel", &flood]);
    site.finish(&flood, Status::Canceled);
    await_clean();
    assert_eq!(site.output(&submit_script(&site, "next", 0, "echo fine")), "fine\n");
}

#[test]
fn a_restore_to_a_disk_of_any_size_is_whole_or_leaves_the_old_database() {
    let mut site = Site::new(&["server"]);
    site.services = None;
    site.start();
    site.ok(&["admin", "backup", "b.gz", "--data", "data"]);
    // A remount would otherwise repeat the old options, whose uid a user namespace may not know.
    let script = r#"mkdir small
        for size in $(seq 128 128 8192); do
            mount -t tmpfs -o size=${size}k tmpfs small && mkdir small/database || exit
            echo old > small/database/slotwise.sqlite
            if "$0" admin restore b.gz --overwrite --data small >/dev/null; then
                mount --options-mode ignore -o remount,size=64m small &&
                    "$0" admin backup again.gz --data small >&2 && echo whole
                break
            fi
            cat small/database/slotwise.sqlite && umount small
        done | uniq"#;
    let flags = if geteuid().is_root() { "-m" } else { "-rm" };
    let mut restores = site.command_of("unshare", &[flags, "sh", "-c", script, BINARY]);
    let outcome = Outcome::of(&mut restores);
    assert_eq!(outcome.stdout, "old\nwhole\n", "{}", outcome.stderr);
}
