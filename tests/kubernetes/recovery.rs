//! Tasks need neither the agent nor the server while they run.

use serde_json::json;

use crate::cluster::{Rig, TASKS, create, kubectl};
use crate::support::containers::HOLD;
use crate::support::wait_for;
use crate::{await_running, submit_script};

#[test]
fn an_agent_that_is_killed_mid_run_adopts_its_pods_and_no_line_is_lost() {
    let mut rig = Rig::new(&[]);
    // More than the kubelet would keep of a container's own log.
    let script = format!("seq 1000; {HOLD}; seq 1001 1600000");
    let [ends, stays] = [&script, HOLD].map(|script| submit_script(&rig.site, script, json!({})));
    let [ending, staying] = [&ends, &stays].map(|id| {
        await_running(&rig.site, id);
        rig.pod_of(id, 0)
    });
    rig.site.agents.clear();
    rig.site.kill();
    rig.release(&ending);
    rig.site.start();
    kubectl(&[
        "wait",
        "-n",
        TASKS,
        "pod",
        &ending,
        "--for=jsonpath={.status.phase}=Succeeded",
        "--timeout=2m",
    ]);
    let metadata =
        json!({"name": "leftover", "namespace": TASKS, "labels": {"slotwise/agent": rig.prefix()}});
    let spec = json!({"containers": [{"name": "it", "image": "none"}], "schedulerName": "none"});
    create(
        &rig.site,
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
    );

    rig.start_agent();
    let expected: String = (1..=1_600_000).map(|line| format!("{line}\n")).collect();
    assert!(rig.site.output(&ends) == expected, "the log differs");
    assert_eq!(rig.site.exec(&stays, "hostname").expect_status(0).stdout, "only\n");
    rig.release(&staying);
    assert_eq!(rig.site.output(&stays), "");
    for id in [&ends, &stays] {
        assert_eq!(rig.site.query(id).tasks[0].attempts.len(), 1);
    }
    wait_for("the leftover to go", || rig.objects().is_empty().then_some(()));
    rig.assert_nothing_is_left();
}
