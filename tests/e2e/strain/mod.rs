//! Full disks, killed processes, tasks that will not behave, and peers that stall or are cut off.

mod connections;
mod disks;
mod kills;

use slotwise_api::Status;

use crate::cluster::{MACHINE, SIMULATED};
use crate::support::{Site, assert_contains, wait_for};
use crate::tasks::{marker, processes_with};
use crate::{job, submit_script};

/// It forks without end only once it has found, with a bounded number, that there is a limit.
const FORKER: &str = "
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
children = []
try:
    while len(children) < 60:
        children.append(os.fork() or time.sleep(600) or os._exit(0))
    sys.exit('there is no limit')
except BlockingIOError:
    print('refused after', len(children), flush=True)
for child in children:
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
while True:
    try:
        os.fork()
    except BlockingIOError:
        time.sleep(0.5)
";

#[test]
fn a_task_that_forks_without_end_and_ignores_sigterm_is_contained_and_killed() {
    let mut site = Site::server();
    site.write("machine.yaml", MACHINE);
    site.start_agent("north", &[&SIMULATED[..], &["--max-processes", "20"]].concat());
    let name = marker(&site);
    job(&site, "forker", 1, &format!("exec python3 fork.py {name}"), "replicas: 1");
    site.write("forker/fork.py", FORKER);
    let id = site.submit("forker");
    if site.nodes()[0].notes.concat().contains("limits are not enforced") {
        site.failure(&id);
        return assert_contains(&site.logs(&id), "there is no limit");
    }
    // Python writes a line in several goes, and the log may be read between them.
    site.await_run(&id, "the limit", |_| site.logs(&id).ends_with('\n'));
    assert_eq!(site.logs(&id), "refused after 19\n");
    assert_eq!(site.output(&submit_script(&site, "neighbour", 1, "echo a | cat")), "a\n");
    wait_for("it to fill its limit", || (processes_with(&name).len() == 20).then_some(()));

    site.ok(&["cancel", &id]);
    assert_eq!(site.finish(&id, Status::Canceled).tasks[0].attempts[0].signal, Some(9));
    assert_eq!(processes_with(&name), []);
    assert_contains(&site.logs(&id), "limit of 20 processes and threads");
}
