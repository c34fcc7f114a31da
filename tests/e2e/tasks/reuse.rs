//! What one task leaves for the next: its supervisor, its cgroups and its root.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use slotwise_api::Status;
use slotwise_units::Bytes;

use super::{as_each_user, await_no_leftovers, processes_with, supervisors};
use crate::access::{add_member, as_user};
use crate::support::{Gate, Site, assert_contains, wait_for};
use crate::{submit_script, task, workflow};

const DATA: &str = "data/agent";

/// All that a task can tell of the folders that are its own.
const SURVEY: &str = r#"
import os
def show(path):
    found = os.lstat(path)
    link = os.path.islink(path) and os.readlink(path)
    print(path, oct(found.st_mode), found.st_uid, link, [] if link or os.path.ismount(path) else attributes(path))
def attributes(path):
    return os.listxattr(path) if os.access(path, os.W_OK) else []
for top in ['/', '/var']:
    for name in ['.'] + sorted(os.listdir(top)): show(os.path.join(top, name))
for top in ['/home', '/job', '/osmo', '/root', '/run', '/tmp', '/var/tmp']:
    for folder, folders, files in sorted(os.walk(top)):
        for name in sorted(folders + files): show(os.path.join(folder, name))
print(open('/etc/hosts').read())
"#;

const MESS: &str = r#"
import os
for path in ['/new', '/var/new', '/tmp/new', '/osmo/data/new', '/osmo/data/output/new']:
    os.makedirs(path + '/deeper')
    open(path + '-file', 'w').write('left')
    os.chmod(path + '/deeper', 0o500)
os.chmod('/home', 0o700)
os.rmdir('/osmo/home')
os.symlink('/etc', '/osmo/home')
os.rmdir('/job')
try: os.setxattr('/root', 'user.left', b'1')
except OSError: pass
links = [f'{top}/{name}' for top in ['', '/var'] for name in os.listdir(top + '/') if os.path.islink(f'{top}/{name}')]
for link, name in zip(links, ['/job', '/stray'] + links): os.rename(link, name)
"#;

fn python(name: &str, program: &str) -> String {
    format!(
        "{{name: {name}, image: debian, command: [python3, -c, {}]}}",
        serde_json::json!(program)
    )
}

/// They are held open, so that no new folder can get the same number.
fn spare_roots(site: &Site) -> Vec<File> {
    await_no_leftovers(site, DATA);
    let spares = fs::read_dir(site.path(DATA).join("spares")).unwrap();
    spares.map(|spare| File::open(spare.unwrap().path().join("root")).unwrap()).collect()
}

fn as_root(test: impl Fn(&mut Site)) {
    as_each_user(
        |_| {},
        |site| match fs::metadata(site.path(DATA)).unwrap().uid() {
            0 => test(site),
            // A task has this agent's user, so nothing could be closed to it.
            _ => {
                site.finish(&submit_script(site, "plain", 0, "true"), Status::Completed);
                assert!(spare_roots(site).is_empty());
            }
        },
    );
}

#[test]
fn a_root_that_is_used_again_cannot_be_told_from_a_new_one() {
    as_root(|site| {
        let run = |name, program| {
            site.output(&site.submit(&workflow(site, "turn", 0, &[python(name, program)])))
        };
        let new = run("look", SURVEY);
        let [root] = &spare_roots(site)[..] else { panic!("not one spare") };
        run("with-a-much-longer-name", MESS);
        let [kept] = &spare_roots(site)[..] else { panic!("not one spare") };
        let [root, kept] = [root, kept].map(|it| it.metadata().unwrap());
        assert_eq!((kept.ino(), kept.uid(), kept.mode() & 0o777), (root.ino(), 0, 0o700));
        assert_eq!(run("look", SURVEY), new);

        spare_roots(site);
        run("mess", "import os; os.rename('/var', '/rav')");
        assert_eq!(spare_roots(site).len(), 1);
        assert_eq!(run("look", SURVEY), new);

        spare_roots(site);
        run("mess", "import os; os.chmod('/', 0o777)");
        assert!(spare_roots(site).is_empty());
    });
}

#[test]
fn a_root_goes_only_to_its_owners_next_task_and_to_none_with_a_credential() {
    as_root(|site| {
        let [ada, grace] = ["ada", "grace"].map(|name| add_member(site, name, "vision"));
        site.ok(&["credential", "set", "hub", "--team", "vision", "token=secret"]);
        let gets_a_spare = |token: &str, more: &str| {
            let spares = spare_roots(site);
            let path = workflow(site, "turn", 0, &[task("t", "stat -c %i /", more)]);
            let id = as_user(site, token, &["submit", &path]).expect_status(0).stdout;
            let own: u64 = site.output(id.trim()).trim().parse().unwrap();
            spares.iter().any(|spare| spare.metadata().unwrap().ino() == own)
        };
        assert!(!gets_a_spare(&ada, ""));
        assert!(!gets_a_spare(&grace, ""));
        assert!(!gets_a_spare(&ada, ", credentials: {hub: {TOKEN: token}}"));
        assert!(!gets_a_spare(&ada, ", files: [{path: /etc/given, contents: a}]"));
        assert!(gets_a_spare(&ada, ", files: [{path: /tmp/given, contents: a}]"));
        assert!(gets_a_spare(&grace, ""));

        assert_eq!(spare_roots(site).len(), 3);
        site.kill();
        site.start();
        let spares = site.path(DATA).join("spares");
        wait_for("the spares to go", || {
            fs::read_dir(&spares).unwrap().next().is_none().then_some(())
        });
    });
}

#[test]
fn a_task_is_counted_and_judged_apart_from_the_one_before() {
    as_root(|site| {
        let cpu = |script: &str| {
            let run = site.finish(&submit_script(site, "turn", 0, script), Status::Completed);
            run.tasks[0].attempts[0].totals.cpu_milliseconds.unwrap()
        };
        let greedy = submit_script(site, "turn", 0, "printf -v kept %400000000s");
        assert_contains(&site.failure(&greedy), "out of memory");
        assert_contains(&site.failure(&submit_script(site, "turn", 0, "exit 3")), "exit code 3");
        for _ in 0..3 {
            let busy = cpu("for ((i = 0; i < 300000; i++)); do :; done");
            assert!(cpu("true") < busy);
        }

        let id =
            submit_script(site, "turn", 0, "grep -o 'slotwise-.*' /proc/self/cgroup | sort -u");
        let (name, attempt) = (site.output(&id), site.query(&id).tasks[0].attempts[0].id);
        let agent = name.strip_suffix(&format!("{attempt}\n")).unwrap();
        site.kill();
        wait_for("the cgroups to go", || {
            (!has_group("/sys/fs/cgroup".as_ref(), agent)).then_some(())
        });
    });
}

fn has_group(folder: &Path, prefix: &str) -> bool {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut groups = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    groups.any(|it| {
        it.file_name().to_string_lossy().starts_with(prefix) || has_group(&it.path(), prefix)
    })
}

#[test]
fn a_supervisor_whose_sandbox_is_killed_reports_that_and_takes_no_other_task() {
    as_each_user(
        |_| {},
        |site| {
            let mut gate = Gate::new();
            let id = submit_script(site, "orphan", 1, &gate.wait_command());
            gate.await_arrivals(1);
            let [supervisor] = supervisors(site)[..] else { panic!("not one supervisor") };
            let helpers = processes_with("task-supervisor\0").into_iter();
            let is_child = |pid: &Pid| {
                let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
                status.contains(&format!("PPid:\t{supervisor}\n"))
            };
            helpers.filter(is_child).for_each(|first| kill(first, Signal::SIGKILL).unwrap());
            gate.await_arrivals(2);
            drop(gate);
            let run = site.finish(&id, Status::Completed);
            assert_contains(
                run.tasks[0].attempts[0].reason.as_ref().unwrap(),
                "sandbox was killed",
            );
            wait_for("it to go", || (!supervisors(site).contains(&supervisor)).then_some(()));
        },
    );
}

#[test]
fn a_supervisor_takes_one_task_after_another_and_none_learns_of_the_last() {
    as_each_user(
        |_| {},
        |site| {
            let look = "echo $$ /proc/[0-9]*; ls -A /tmp /dev/shm | xargs; touch /tmp/a; echo a > /dev/shm/a";
            let run = |site: &Site, more: &str| {
                let id = submit_script(site, "turn", 0, &format!("{look}; {more}"));
                assert_eq!(site.output(&id), "2 /proc/1 /proc/2\n/dev/shm: /tmp:\n");
                let [attempt] = &site.query(&id).tasks[0].attempts[..] else { panic!("retried") };
                attempt.totals.peak_memory_bytes.unwrap()
            };
            assert!(run(site, "printf -v kept %60000000s") > Bytes::mib(57));
            for _ in 0..5 {
                assert!(run(site, "true") < Bytes::mib(57));
            }
            let idle = supervisors(site);
            assert!((1..4).contains(&idle.len()), "{idle:?}");

            idle.iter().for_each(|&pid| kill(pid, Signal::SIGKILL).unwrap());
            let is_gone = |pid: &Pid| !Path::new(&format!("/proc/{pid}")).exists();
            wait_for("the supervisors to go", || idle.iter().all(is_gone).then_some(()));
            run(site, "true");
            site.kill();
            wait_for("the idle supervisor to go", || supervisors(site).is_empty().then_some(()));
        },
    );
}
