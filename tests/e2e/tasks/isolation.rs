//! What a task can see and do.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use nix::unistd::geteuid;
use slotwise_api::Status;

use super::{as_each_user, marker, processes_with, site};
use crate::support::{Gate, Outcome, Site, assert_contains};
use crate::{TWO_NODES, job, submit_script, task, workflow};

#[test]
fn a_task_has_no_rights_and_nothing_of_the_agents_environment() {
    let script = "grep -E '^(Cap(Prm|Eff|Bnd|Amb)|NoNewPrivs)' /proc/self/status | cut -f2 | xargs
        [ $(id -u) != 0 ] && echo not root
        env | grep -c -e AGENTS_OWN -e SLOTWISE_TOKEN
        echo processes: /proc/[0-9]*
        findmnt -no OPTIONS -T /usr/bin | tail -1 | cut -d, -f1
        ls /proc/self/fd | xargs
        echo by name > /dev/stderr";
    as_each_user(
        |site| site.wrap(&["sh", "-c", "AGENTS_OWN=1 exec \"$@\" 9</dev/null", "sh"]),
        |site| {
            let capabilities = "0000000000000000 ".repeat(4);
            assert_eq!(
                site.output(&submit_script(site, "who", 0, script)),
                format!(
                    "{capabilities}1\nnot root\n0\nprocesses: /proc/1 /proc/2\nro\n0 1 2 3\nby name\n"
                )
            );
        },
    );
}

#[test]
fn tasks_have_folders_of_their_own_and_leave_the_node_as_it_was() {
    let folders = "/tmp /var/tmp /home /job /osmo /dev/shm";
    as_each_user(
        |_| {},
        |site| {
            let (mut gate, name) = (Gate::new(), marker(site));
            let script = format!(
                "mkdir /{name}; for f in {folders} /{name}; do echo $WHO >> $f/{name}; done; {}
                for f in {folders} /{name}; do cat $f/{name}; done | xargs",
                gate.wait_command()
            );
            let tasks =
                ["a", "b"].map(|who| task(who, &script, &format!(", environment: {{WHO: {who}}}")));
            let id = site.submit(&workflow(site, "own", 0, &tasks));
            gate.await_arrivals(2);
            for folder in folders.split(' ').chain(["/"]) {
                assert!(!Path::new(folder).join(&name).exists(), "{folder}");
            }
            drop(gate);
            let log = site.output(&id);
            assert_contains(&log, "a a a a a a a\n");
            assert_contains(&log, "b b b b b b b\n");
        },
    );
}

#[test]
fn a_task_reads_the_nodes_var_but_has_its_own_var_tmp_with_or_without_a_file_there() {
    let _nodes_own = tempfile::NamedTempFile::new_in("/var/tmp").unwrap();
    let script =
        "mkdir /var/own; touch /tmp/own; ln /tmp/own /var/tmp; ls -A /var/tmp; ls -d /var/lib/.
        findmnt -no OPTIONS -T /var/lib | tail -1 | cut -d, -f1";
    as_each_user(
        |_| {},
        |site| {
            for files in ["", ", files: [{path: /var/given, contents: x}]"] {
                let id = site.submit(&workflow(site, "var", 0, &[task("t", script, files)]));
                assert_eq!(site.output(&id), "own\n/var/lib/.\nro\n", "{files}");
            }
        },
    );
}

#[test]
fn files_go_at_any_path_beside_what_the_node_has_there() {
    let paths = [
        "/etc/greeting/hello.sh",
        "/bin/hello-from-a-test",
        "/etc/shells",
        "/new/deep/hello",
        "/here",
    ];
    let files =
        paths.map(|path| format!("{{path: {path}, contents: \"#!/bin/sh\\necho {path}\"}}"));
    let script = "/etc/greeting/hello.sh; hello-from-a-test; /etc/shells; /new/deep/hello; /here
        grep -c ^root: /etc/passwd";
    as_each_user(
        |_| {},
        |site| {
            let task = task("t", script, &format!(", files: [{}]", files.join(", ")));
            let log = site.output(&site.submit(&workflow(site, "files", 0, &[task])));
            assert_eq!(log, format!("{}\n1\n", paths.join("\n")));
            assert!(!Path::new("/etc/greeting").exists());
        },
    );
}

#[test]
fn a_mount_is_read_only_and_does_not_reveal_the_data_folder() {
    let mount_the_site = |site: &mut Site| {
        fs::set_permissions(site.path(""), fs::Permissions::from_mode(0o777)).unwrap();
        let mount =
            format!("default_mounts: [{{source: {:?}, target: /mnt/site}}], rates:", site.path(""));
        site.write("cluster.yaml", &TWO_NODES.replace("rates:", &mount));
    };
    let script = "cd /mnt/site; grep -c pools: cluster.yaml; find data config -type f 2>&-; touch new 2>&- || echo refused";
    as_each_user(mount_the_site, |site| {
        assert_eq!(site.output(&submit_script(site, "look", 1, script)), "1\nrefused\n");
    });
}

#[test]
fn a_single_users_own_programs_are_found_but_not_the_files_beside_them() {
    let add_tool = |site: &mut Site| {
        site.write("home/tools/bin/hello", "#!/bin/sh\necho hello");
        site.write("home/tools/notes", "private");
        fs::set_permissions(site.path("home/tools/bin/hello"), fs::Permissions::from_mode(0o755))
            .unwrap();
        site.wrap(&[
            "env",
            &format!("PATH={}:/usr/bin:/bin", site.path("home/tools/bin").display()),
        ]);
    };
    as_each_user(add_tool, |site| {
        let script = format!("hello; ls {}", site.path("home/tools").display());
        assert_eq!(site.output(&submit_script(site, "tool", 0, &script)), "hello\nbin\n");
    });
}

#[test]
fn a_simulated_node_says_so_in_nvidia_smi() {
    let site = Site::up(TWO_NODES);
    let id = submit_script(&site, "smi", 1, "nvidia-smi; echo $NVIDIA_VISIBLE_DEVICES");
    let log = site.output(&id);
    let gpu = &site.query(&id).tasks[0].attempts[0].gpus[0];
    assert_contains(&log, "simulated");
    assert_contains(&log, &format!("GPU 0: NVIDIA L4 (UUID: {gpu})\n{gpu}\n"));
    assert_contains(&site.nodes()[0].notes.concat(), "image is not used");
}

/// Takes away what each kind of user needs to make namespaces.
fn forbid_namespaces(site: &mut Site, as_root: bool) {
    if as_root {
        return site.wrap(&["setpriv", "--bounding-set=-sys_admin"]);
    }
    let forbid =
        "echo 0 > /proc/sys/user/max_user_namespaces; exec setpriv --ambient-caps=-all \"$@\"";
    site.wrap(&["unshare", "--map-current-user", "--keep-caps", "sh", "-c", forbid, "sh"]);
    if geteuid().is_root() {
        site.drop_privileges();
    }
}

#[test]
fn without_namespaces_a_single_user_still_runs_tasks() {
    for as_root in [false].into_iter().chain(geteuid().is_root().then_some(true)) {
        let mut site = site();
        forbid_namespaces(&mut site, as_root);
        site.start();
        assert_contains(&site.nodes()[0].notes.concat(), "not isolated");

        let name = marker(&site);
        let make = format!(
            "(exec -a {name} setsid sleep 600 &); [ $(id -u) != 0 ] && echo made > {{{{output}}}}/it"
        );
        let tasks = [
            task("make", &make, ""),
            task("use", "cat {{input:0}}/it", ", inputs: [{task: make}]"),
        ];
        assert_contains(&site.output(&site.submit(&workflow(&site, "bare", 0, &tasks))), "made\n");
        assert_eq!(processes_with(&name), []);

        let wheel = site.add_wheel("folder", "installed");
        job(&site, "folder", 0, "greet", &format!("replicas: 1\ndependencies: [{wheel}]"));
        assert_contains(&site.output(&site.submit("folder")), "\ninstalled\n");

        let mut gate = Gate::new();
        let id = submit_script(
            &site,
            "held",
            0,
            &format!("(exec -a {name} sleep 600) & {}", gate.wait_command()),
        );
        gate.await_arrivals(1);
        site.ok(&["cancel", &id]);
        site.finish(&id, Status::Canceled);
        assert_eq!(processes_with(&name), []);

        let identity: serde_json::Value =
            serde_json::from_str(&site.read("data/agent/identity.json")).unwrap();
        drop(site);
        let _ = fs::remove_dir_all(format!(
            "/var/tmp/slotwise-{}",
            identity["agent"].as_str().unwrap()
        ));
    }
}

#[test]
fn an_agent_for_many_users_refuses_to_run_their_tasks_unprotected() {
    let mut site = Site::new(&[]);
    forbid_namespaces(&mut site, geteuid().is_root());
    let refusal = |runtime| {
        let mut agent = Command::new(&site.launcher[0]);
        agent.args(&site.launcher[1..]).current_dir(site.path(""));
        agent.args([
            "agent",
            "--server",
            &site.url,
            "--token",
            "t",
            "--data",
            "agent",
            "--runtime",
            runtime,
        ]);
        agent.env("DOCKER_HOST", format!("unix://{}", site.path("no.sock").display()));
        let outcome = Outcome::of(&mut agent);
        assert_ne!(outcome.status, 0);
        outcome.stderr
    };
    assert_contains(&refusal("process"), "allow user namespaces");
    assert_contains(&refusal("auto"), "--runtime process");
}
