//! What the agent does with a task, in the process runtime.

mod data;
mod isolation;
mod lifetime;
mod limits;
mod reuse;

use std::fs;

use nix::unistd::{Pid, geteuid, getsid};

use crate::TWO_NODES;
use crate::support::{Site, wait_for};

/// `up` on two simulated nodes, not yet started.
fn site() -> Site {
    let site = Site::new(&["up", "--cluster", "cluster.yaml", "--runtime", "process"]);
    site.write("cluster.yaml", TWO_NODES);
    site
}

/// Root's sandbox and an ordinary user's are built differently, so root tries both.
pub fn as_each_user(prepare: impl Fn(&mut Site), test: impl Fn(&mut Site)) {
    for unprivileged in [false].into_iter().chain(geteuid().is_root().then_some(true)) {
        let mut site = site();
        prepare(&mut site);
        if unprivileged {
            site.drop_privileges();
        }
        site.start();
        test(&mut site);
    }
}

/// The processes that have `text` in their command line.
pub fn processes_with(text: &str) -> Vec<Pid> {
    let matching = |entry: fs::DirEntry| {
        let line = fs::read(entry.path().join("cmdline")).ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        String::from_utf8_lossy(&line).contains(text).then_some(pid)
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(matching).collect()
}

pub fn supervisors(site: &Site) -> Vec<Pid> {
    let helpers = processes_with(&format!("task-supervisor\0{}", site.path("").display()));
    helpers.into_iter().filter(|&pid| getsid(Some(pid)) == Ok(pid)).collect()
}

fn await_no_leftovers(site: &Site, data: &str) {
    assert!(site.path(data).join("attempts").is_dir());
    wait_for("the attempts' files to go", || {
        let is_empty =
            |folder| !fs::read_dir(site.path(data).join(folder)).is_ok_and(|it| it.count() > 0);
        ["attempts", "tasks", "trash"].into_iter().all(is_empty).then_some(())
    });
}

/// A word that is in no command line but those that this site's tasks put it in.
pub fn marker(site: &Site) -> String {
    format!("marked{}", site.path("").file_name().unwrap().display())
}
