//! What Kubernetes does to a Pod becomes the usual reasons.

use serde_json::json;
use slotwise_api::Status;

use crate::cluster::{NODE, REAL, Rig, TASKS, get, kubectl};
use crate::support::containers::{self, HOLD, task};
use crate::support::{assert_contains, wait_for};
use crate::{await_running, reasons, submit, submit_script};

#[test]
fn a_failure_has_its_reason_and_its_last_line() {
    let rig = Rig::new(&[]);
    let site = &rig.site;
    let cases = [
        ("echo last; exec tail /dev/zero", json!({}), "out of memory: the limit is 64Mi"),
        ("echo last; head -c 30000000 /dev/zero > /big; sleep 600", json!({}), "disk full"),
        ("", json!({"command": ["no-such-program"]}), "command not found: no-such-program"),
        (
            "true",
            json!({"image": "localhost/broken:1"}),
            "its Pod's container `task` ended with 128",
        ),
    ];
    let ids = cases.each_ref().map(|(script, more, _)| submit_script(site, script, more.clone()));
    for (id, (_, _, expected)) in ids.iter().zip(&cases) {
        assert_contains(&site.failure(id), expected);
    }
    assert_eq!([site.logs(&ids[0]), site.logs(&ids[1])], ["last\n"; 2]);
    assert_eq!(site.query(&ids[0]).tasks[0].attempts[0].exit_code, Some(137));
    rig.assert_nothing_is_left();
}

#[test]
fn a_private_image_takes_a_login_and_no_member_starts_without_its_image() {
    let rig = Rig::new(&[]);
    let site = &rig.site;
    let image = |name: &str| json!({"image": format!("127.0.0.1:5000/team/{name}")});
    let login = ["registry=127.0.0.1:5000", "username=tester", "auth=registry-password"];
    site.ok(&[&["credential", "set", "images", "--type", "registry"], &login[..]].concat());
    let [present, absent] =
        ["private:1", "absent"].map(|it| submit_script(site, "echo pulled", image(it)));
    assert_eq!(site.output(&present), "pulled\n");
    assert_contains(&site.failure(&absent), "image not found: 127.0.0.1:5000/team/absent");

    site.ok(&["credential", "delete", "images"]);
    let members = [
        task("boss", "echo started", json!({"lead": true})),
        task("helper", "true", image("private:1")),
    ];
    let group = json!({"name": "pair", "ignoreNonleadStatus": false, "tasks": members});
    let id = submit(site, json!({"groups": [group]}));
    assert_contains(&site.failure(&id), "needs a registry login");
    assert_eq!(site.logs(&id), "");
    rig.assert_nothing_is_left();
}

#[test]
fn a_task_that_is_evicted_or_loses_its_container_is_tried_again() {
    let rig = Rig::new(&[]);
    let site = &rig.site;
    let id = submit_script(
        site,
        "trap 'echo saved; exit' TERM; echo ready; sleep 600 & wait",
        json!({}),
    );
    wait_for("the trap", || (site.logs(&id) == "ready\n").then_some(()));
    let pod = rig.pod_of(&id, 0);
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    site.write("eviction.json", &eviction.to_string());
    let path = format!("/api/v1/namespaces/{TASKS}/pods/{pod}/eviction");
    kubectl(&["create", "--raw", &path, "-f", site.path("eviction.json").to_str().unwrap()]);
    let run = site.await_run(&id, "a second attempt", |run| run.tasks[0].attempts.len() == 2);
    assert_contains(&reasons(&run, 0)[0], "evicted by Kubernetes");
    assert_eq!(run.tasks[0].attempts[0].log_bytes.0, "ready\nsaved\n".len() as u64);

    site.await_run(&id, "the trap", |run| !run.tasks[0].attempts[1].log_bytes.is_zero());
    let pod = get(&["pod", "-n", TASKS, &rig.pod_of(&id, 0)]);
    let container = pod["status"]["containerStatuses"][1]["containerID"].as_str().unwrap();
    let container = container.trim_start_matches("containerd://");
    containers::run("ctr", &["-n", "k8s.io", "task", "kill", "-s", "KILL", container]);
    let run = site.await_run(&id, "a third attempt", |run| run.tasks[0].attempts.len() == 3);
    assert_contains(&reasons(&run, 0)[1], "container `task` ended with 137");
    // Most likely while its Pod is still starting.
    site.ok(&["cancel", &id]);
    site.finish(&id, Status::Canceled);
    rig.assert_nothing_is_left();
}

#[test]
fn a_quota_that_is_in_use_means_later_and_one_that_is_too_small_fails() {
    // It binds only Pods that have a deadline, and so no other test's.
    let mut rig = Rig::prepare(&["--node-selector", REAL, "--pod-template", "pod.json"]);
    rig.site.write("pod.json", r#"{"spec": {"activeDeadlineSeconds": 3600}}"#);
    kubectl(&[
        "create",
        "quota",
        "small",
        "-n",
        TASKS,
        "--hard=requests.memory=100Mi",
        "--scopes=Terminating",
    ]);
    kubectl(&[
        "wait",
        "quota",
        "small",
        "-n",
        TASKS,
        "--for=jsonpath={.status.used}",
        "--timeout=2m",
    ]);
    rig.start_agent();
    rig.await_node(NODE, "online", |node| node.usage.online);
    let site = &rig.site;
    let has_limit = |memory: &str| {
        let resources = json!({"default": {"cpu": 0.02, "memory": memory}});
        submit(site, json!({"resources": resources, "tasks": [task("only", HOLD, json!({}))]}))
    };
    let first = has_limit("64Mi");
    await_running(site, &first);
    let (second, huge) = (has_limit("64Mi"), has_limit("128Mi"));
    assert_contains(&site.failure(&huge), "exceeded quota");
    let run = site.await_run(&second, "a second try", |run| run.tasks[0].attempts.len() > 1);
    assert_contains(&reasons(&run, 0)[0], "queued again");
    site.ok(&["cancel", &first]);
    await_running(site, &second);
}
