//! What a task is given.

use std::net::TcpListener;

use serde_json::{Value, json};
use slotwise_api::Status;

use crate::cluster::{Rig, TASKS, address, get, provide_volume};
use crate::support::containers::{HOLD, configure, merged, task};
use crate::support::{Site, assert_contains, wait_for};
use crate::{submit, submit_script};

#[test]
fn a_task_has_its_files_and_credentials_and_kubernetes_sees_neither() {
    let rig = Rig::new(&[]);
    let site = &rig.site;
    site.ok(&["credential", "set", "login", "--type", "generic", "password=open-sesame"]);
    site.ok(&["credential", "set", "keys", "--type", "generic", "key=second-secret"]);
    let script = format!(
        "echo $(id -un) $PWD $(./near.sh) $(cat /etc/far/away) $(stat -c %a /etc/keys/key) $PLAIN
         echo $PASSWORD $(cat /etc/keys/key) $(df -m /dev/shm | awk 'NR == 2 {{ print $2 }}')
         test $PASSWORD = open-sesame; test ! -e /var/run/secrets; printf 'no newline'; {HOLD}"
    );
    let more = json!({
        "image": "localhost/app:1",
        "files": [{"path": "/tmp/near.sh", "contents": "echo near"}, {"path": "/etc/far/away", "contents": "far"}],
        "environment": {"PLAIN": "$(HOME)"},
        "credentials": {"login": {"PASSWORD": "password"}, "keys": "/etc/keys"},
    });
    let id = submit_script(site, &script, more);
    site.await_run(&id, "the whole log", |_| site.logs(&id).contains("no newline"));
    let objects = rig.objects();
    assert_eq!(objects.len(), 1);
    assert!(!["sesame", "second-secret"].iter().any(|it| objects[0].to_string().contains(it)));
    rig.release(&rig.pod_of(&id, 0));
    let expected = "app /tmp near far 600 $(HOME)\n[MASKED] [MASKED] 64\nno newline";
    assert_eq!(site.output(&id).trim_end(), expected);
    assert!(site.query(&id).tasks[0].attempts[0].totals.peak_memory_bytes.is_some());
    rig.assert_nothing_is_left();
}

#[test]
fn a_group_starts_together_and_talks() {
    let rig = Rig::new(&[]);
    // A name that does not resolve at once fails the task, as the barrier is to have seen to that.
    let call = "grep -q listener /etc/hosts; until echo hello | nc {{host:listener}} 7000; do sleep 0.1; done";
    let members = [
        task(
            "listener",
            "grep -q caller /etc/hosts; nc -l -p 7000 -e sh -c 'head -1 > /tmp/got'; cat /tmp/got",
            json!({"lead": true}),
        ),
        task("caller", call, json!({})),
    ];
    let group = json!({"name": "pair", "ignoreNonleadStatus": false, "tasks": members});
    let id = submit(&rig.site, json!({"groups": [group]}));
    assert_contains(&rig.site.output(&id), "hello");
    rig.assert_nothing_is_left();
}

const REPLICA: &str = r#"
import os, pathlib, socket, time
import greeter
replica, master = os.environ["SLOTWISE_REPLICA"], (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
if replica == "0":
    socket.create_server(("", master[1])).accept()
else:
    while socket.socket().connect_ex(master):
        time.sleep(0.1)
pathlib.Path("/home", replica).write_text(f"{greeter.WORD} from {replica}")
"#;

#[test]
fn replicas_get_their_dependencies_their_master_and_one_volume() {
    let rig = Rig::new(&["--storage-class", "shared"]);
    let site = &rig.site;
    provide_volume(site, "shared", "ReadWriteMany");
    site.write("job/main.py", REPLICA);
    site.write("job/requirements.txt", site.add_wheel("job", "hello"));
    site.write(
        "job/config.yaml",
        "image: localhost/python:1\nreplicas: 2\nshared_volume: {size: 1}\nresources: {cpu: 0.05, memory: 0.25}",
    );
    assert!(!site.ok(&["preview", "job"]).stdout.contains("no shared storage"));
    let id = site.submit("job");
    assert_contains(&site.output(&id), "Successfully installed greeter");
    site.ok(&["download", &id, "--volume", "--output", "got"]);
    assert_eq!([site.read("got/0"), site.read("got/1")], ["hello from 0", "hello from 1"]);

    let volumes: Value = site.ok(&["volume", "list", "--json"]).json();
    assert_eq!(rig.objects()[0]["spec"]["accessModes"], json!(["ReadWriteMany"]));
    site.ok(&["volume", "delete", volumes[0]["id"].as_str().unwrap()]);
    wait_for("the claim to go", || rig.objects().is_empty().then_some(()));
}

#[test]
fn a_shell_has_what_its_task_has_and_a_cancel_gives_its_grace() {
    let rig = Rig::new(&[]);
    let site = &rig.site;
    let more = json!({"image": "localhost/app:1", "environment": {"OWN": "value"}});
    let id = submit_script(site, &Site::identifying_script(), more);
    let polite = submit_script(
        site,
        "trap 'echo saved; exit' TERM; echo ready; sleep 600 & wait",
        json!({}),
    );
    site.check_shells(&id);
    wait_for("the trap", || (site.logs(&polite) == "ready\n").then_some(()));
    for id in [&id, &polite] {
        site.ok(&["cancel", id]);
    }
    site.finish(&polite, Status::Canceled);
    assert_eq!(site.logs(&polite), "ready\nsaved\n");
    site.finish(&id, Status::Canceled);
    rig.assert_nothing_is_left();
}

#[test]
fn a_port_is_reached_and_on_the_nodes_network_only_if_it_is_the_tasks() {
    let rig = Rig::new(&[]);
    let site = &rig.site;
    site.write("set", "mounted");
    let mount = json!({"source": site.path("set"), "target": "/set", "writable": false});
    let platform = json!({"name": "any", "allow_host_network": true, "default_mounts": [mount]});
    configure(site, json!({"platforms": [platform]}));
    let echo =
        json!({"image": "localhost/python:1", "command": ["python3", "-c", Site::LATE_ECHO]});
    let ids = [false, true]
        .map(|on| submit_script(site, "", merged(echo.clone(), json!({"hostNetwork": on}))));
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    for id in &ids {
        site.check_forwarding(id);
        site.check_refused(id, service.local_addr().unwrap().port(), "is not listening");
    }
    let pod = get(&["pod", "-n", TASKS, &rig.pod_of(&ids[1], 0)]);
    assert_eq!(pod["status"]["podIP"], address());
    assert_eq!(site.exec(&ids[0], "cat /set; ! echo >/set").expect_status(0).stdout, "mounted");
}

#[test]
fn a_checkpoint_is_taken_from_anywhere_in_the_container_and_read_back() {
    let rig = Rig::new(&[]);
    let site = &rig.site;
    let url = format!("override_url=http://{}:9000", address());
    let keys = ["endpoint=s3://tests", "access_key_id=tester", "access_key=s3-password", &url];
    site.ok(&[&["credential", "set", "store", "--type", "data"], &keys[..]].concat());
    let checkpoint = json!({"path": "/link/saved", "url": "s3://tests/saved", "frequency": "1h"});
    let save = "mkdir -p /real/saved; ln -s /real /link; echo final > /link/saved/state";
    site.finish(&submit_script(site, save, json!({"checkpoint": [checkpoint]})), Status::Completed);
    let id = submit_script(
        site,
        "cat {{input:0}}/state",
        json!({"inputs": [{"url": "s3://tests/saved"}]}),
    );
    assert_eq!(site.output(&id), "final\n");
}
