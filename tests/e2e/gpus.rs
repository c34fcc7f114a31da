//! A real agent on hardware that a stand-in plays, and that fails under it.

use slotwise_api::agent::{GpuProblemKind, Sample};
use slotwise_api::{AttemptView, NodeDetail, Status};
use slotwise_test_hardware::machines::{self, Model};
use slotwise_test_hardware::{DRIVER_NOT_LOADED, Hardware};
use slotwise_units::Bytes;

use crate::access::{bearer, http};
use crate::support::{Gate, Site, assert_contains, wait_for};
use crate::tasks::{marker, processes_with};
use crate::{submit_script, task, workflow};

struct Node {
    site: Site,
    hardware: Hardware,
}

impl Node {
    fn new(model: Model) -> Self {
        Self::prepared(model, |_| {})
    }

    fn prepared(model: Model, prepare: impl Fn(&mut Site)) -> Self {
        let (mut site, hardware) = (Site::new(&["server"]), Hardware::new(model));
        prepare(&mut site);
        site.start();
        let [library, root] = hardware.environment();
        site.wrap(&["env", "-u", "CUDA_VISIBLE_DEVICES", &library, &root]);
        site.start_agent("real", &["--runtime", "process"]);
        Self { site, hardware }
    }

    /// Kills the agent, and starts another once `meanwhile` is done.
    fn restart(&mut self, meanwhile: impl FnOnce(&Hardware)) {
        self.site.agents.clear();
        wait_for("the node to go", || (!self.detail().node.usage.online).then_some(()));
        meanwhile(&self.hardware);
        self.site.start_agent("real", &["--runtime", "process"]);
    }

    fn detail(&self) -> NodeDetail {
        self.site.ok(&["resource", "info", "real", "--json"]).json()
    }

    fn problems(&self) -> Vec<(usize, GpuProblemKind)> {
        let devices = self.detail().devices.into_iter().enumerate();
        devices.filter_map(|(gpu, device)| Some((gpu, device.problem?.kind))).collect()
    }

    #[track_caller]
    fn await_problems(&self, expected: &[(usize, GpuProblemKind)]) {
        wait_for(&format!("{expected:?}"), || (self.problems() == expected).then_some(()));
    }

    fn gpus_in_slots(&self) -> Vec<u64> {
        self.detail().node.usage.slots.iter().map(|slot| slot.total.gpus.devices()).collect()
    }

    fn attempts(&self, run: &str) -> Vec<AttemptView> {
        self.site.query(run).tasks.remove(0).attempts
    }

    /// Starts a one-GPU task that runs `then` once the gate is gone. Returns its run and its GPU.
    fn hold(&self, gate: &Gate, then: &str) -> (String, usize) {
        let run = submit_script(&self.site, "hold", 1, &format!("{}; {then}", gate.wait_command()));
        self.site.finish(&run, Status::Running);
        let gpu = self.attempts(&run).remove(0).gpus.remove(0);
        (run, self.detail().devices.iter().position(|device| device.uuid == gpu).unwrap())
    }
}

#[test]
fn a_gpu_is_pulled_under_its_task_which_is_retried_while_the_rest_go_on() {
    let node = Node::new(machines::hgx_h100());
    let gate = Gate::new();
    let ((victim, gpu), (neighbour, _)) = (node.hold(&gate, "true"), node.hold(&gate, "true"));
    node.hardware.pull(gpu);
    wait_for("a retry", || {
        (node.attempts(&victim).get(1)?.status == Status::Running).then_some(())
    });
    let attempts = node.attempts(&victim);
    let blame = format!("{} failed: it is missing", node.hardware.uuid(gpu));
    assert_contains(attempts[0].reason.as_ref().unwrap(), &blame);
    assert_ne!(attempts[0].gpus, attempts[1].gpus);
    assert_eq!(node.problems(), [(gpu, GpuProblemKind::Missing)]);

    node.site.finish(&submit_script(&node.site, "rest", 5, "true"), Status::Completed);
    drop(gate);
    node.site.finish(&victim, Status::Completed);
    assert_eq!(node.site.finish(&neighbour, Status::Completed).tasks[0].attempts.len(), 1);

    let all = submit_script(&node.site, "all", 8, "true");
    assert_eq!(node.site.query(&all).summary.status, Status::Pending);
    node.hardware.plug_in(gpu);
    node.site.finish(&all, Status::Completed);
}

#[test]
fn a_hardware_error_quarantines_one_gpu_across_restarts_until_it_is_cleared() {
    let mut node = Node::new(machines::workstation());
    let gate = Gate::new();
    let ((victim, bad), (buggy, good)) = (node.hold(&gate, "true"), node.hold(&gate, "true"));
    node.hardware.raise_xid(good, 31);
    node.hardware.raise_xid(bad, 48);
    wait_for("a retry", || (node.attempts(&victim).len() == 2).then_some(()));
    node.restart(|_| {});
    assert_eq!(node.problems(), [(bad, GpuProblemKind::Quarantined)]);
    assert_contains(&node.site.ok(&["resource", "info", "real"]).stdout, "after Xid 48");
    drop(gate);
    assert_eq!(node.site.finish(&buggy, Status::Completed).tasks[0].attempts.len(), 1);

    node.site.ok(&["resource", "drain", "real", "--gpu", &bad.to_string()]);
    node.site.ok(&["resource", "clear", "real", "--gpu", &bad.to_string()]);
    assert_eq!((node.problems(), node.gpus_in_slots()), (vec![], vec![3]));
    node.restart(|_| {});
    node.site.ok(&["resource", "undrain", "real", "--gpu", &bad.to_string()]);
    node.site.finish(&submit_script(&node.site, "all", 4, "true"), Status::Completed);
}

#[test]
fn a_crash_is_laid_to_an_error_that_is_seen_only_after_it() {
    let mut node = Node::new(machines::workstation());
    let (gate, marker) = (Gate::new(), marker(&node.site));
    let (run, gpu) = node.hold(&gate, &format!("exit 3 # {marker}"));
    node.restart(|hardware| {
        drop(gate);
        wait_for("the crash", || processes_with(&format!("# {marker}")).is_empty().then_some(()));
        hardware.set(gpu, "uncorrected", 1);
    });
    assert_contains(&node.site.failure(&run), "exit code 3");
    let attempts = node.attempts(&run);
    assert_eq!(attempts.len(), 2);
    assert_contains(attempts[0].reason.as_ref().unwrap(), "an uncorrectable ECC error");
}

#[test]
fn a_gpu_is_not_handed_over_while_a_foreign_or_leaked_process_holds_it() {
    let mut node = Node::new(machines::workstation());
    let (gate, marker) = (Gate::new(), marker(&node.site));
    let (run, held) = node.hold(&gate, &format!("true # {marker}"));
    let (other, stranger) = ((held + 1) % 4, std::process::id());
    node.hardware.set(held, "processes", processes_with(&format!("# {marker}"))[0]);
    node.hardware.set(other, "processes", stranger);
    node.await_problems(&[(other, GpuProblemKind::Occupied)]);
    node.restart(|_| {});
    assert_eq!(node.problems(), [(other, GpuProblemKind::Occupied)]);
    let shown = node.site.ok(&["resource", "info", "real"]).stdout;
    assert_contains(&shown, &format!("held by process {stranger} ("));

    // The stand-in goes on listing the task's process, as the driver does one that is stuck.
    node.hardware.unset(other, "processes");
    drop(gate);
    node.site.finish(&run, Status::Completed);
    assert_eq!(node.problems(), [(held, GpuProblemKind::Occupied)]);

    node.hardware.unset(held, "processes");
    node.await_problems(&[]);
    node.hardware.set(other, "processes", stranger);
    let all = submit_script(&node.site, "all", 4, "true");
    node.site.await_run(&all, "waiting for the GPU", |run| {
        let ended = run.tasks[0].attempts.iter().all(|attempt| attempt.ended_at.is_some());
        ended && !node.problems().is_empty()
    });
    assert!(node.attempts(&all).iter().all(|attempt| attempt.started_at.is_none()));
    node.hardware.unset(other, "processes");
    node.site.finish(&all, Status::Completed);
}

#[test]
fn sixteen_gpus_come_back_as_four_and_eight() {
    let mut node = Node::new(machines::dgx_2h());
    assert_eq!(node.gpus_in_slots(), [8, 8]);
    let pulled = [1, 2, 4, 7];
    node.restart(|hardware| pulled.into_iter().for_each(|gpu| hardware.pull(gpu)));
    assert_eq!(node.gpus_in_slots(), [4, 8]);
    assert_eq!(node.problems(), pulled.map(|gpu| (gpu, GpuProblemKind::Missing)));
    node.site.finish(&submit_script(&node.site, "all", 12, "true"), Status::Completed);

    node.site.ok(&["resource", "accept", "real"]);
    node.restart(|_| {});
    assert_eq!((node.detail().devices.len(), node.problems()), (12, vec![]));
}

#[test]
fn a_driver_that_hangs_or_goes_away_stops_neither_the_agent_nor_its_tasks() {
    let node = Node::new(machines::workstation());
    let gate = Gate::new();
    let (run, gpu) = node.hold(&gate, "true");
    node.hardware.set(gpu, "hang", 1);
    node.await_problems(&[(gpu, GpuProblemKind::Missing)]);
    node.site.finish(&submit_script(&node.site, "rest", 3, "true"), Status::Completed);

    node.hardware.write("driver/error", DRIVER_NOT_LOADED);
    node.hardware.unset(gpu, "hang");
    node.await_problems(&[0, 1, 2, 3].map(|gpu| (gpu, GpuProblemKind::Missing)));
    node.site.finish(&submit_script(&node.site, "plain", 0, "true"), Status::Completed);

    node.hardware.delete("driver/error");
    node.await_problems(&[]);
    drop(gate);
    assert_eq!(node.site.finish(&run, Status::Completed).tasks[0].attempts.len(), 1);
}

/// As root and as an ordinary user, whose sandbox differs and who has no cgroups.
fn as_each_user(test: impl Fn(Node)) {
    test(Node::new(machines::workstation()));
    if nix::unistd::geteuid().is_root() {
        test(Node::prepared(machines::workstation(), Site::drop_privileges));
    }
}

#[test]
fn a_task_finds_only_its_own_gpus_files_in_a_dev_that_still_works() {
    as_each_user(|node| {
        let script = "exec 3<>/dev/ptmx && head -c1 /dev/urandom >/dev/shm/a 2>/dev/null || exit 1
            ls /dev | grep '^nvidia[0-9]' | sed 's/nvidia\\(.*\\)/GPU-0\\1c0ffee/' | paste -sd,";
        for count in [0, 2] {
            let run = submit_script(&node.site, "look", count, script);
            let found = node.site.output(&run);
            let granted = node.attempts(&run).remove(0).gpus;
            let granted: Vec<_> = granted.iter().map(ToString::to_string).collect();
            assert_eq!((found.trim(), granted.len()), (granted.join(",").as_str(), count as usize));
        }
    });
}

#[test]
fn attempts_and_gpus_are_measured() {
    as_each_user(|node| {
        for (fact, value) in
            [("utilization", 80), ("memory_used", 4096), ("celsius", 61), ("milliwatts", 250_000)]
        {
            (0..4).for_each(|gpu| node.hardware.set(gpu, fact, value));
        }
        let gate = Gate::new();
        let script = format!("printf -v kept %30000000s; {}; true", gate.wait_command());
        let run = submit_script(&node.site, "measured", 1, &script);
        node.site.finish(&run, Status::Running);
        let route = format!("GET /api/v1/attempts/{}/samples", node.attempts(&run)[0].id);
        let samples = wait_for("a sample with the memory", || {
            let reply =
                http(&node.site, &route, &[&bearer(&node.site.read("data/admin-token"))], "");
            let samples: Vec<Sample> = serde_json::from_str(&reply.body).unwrap();
            (samples.last()?.memory_bytes >= Bytes(30_000_000)).then_some(samples)
        });
        assert!(samples.iter().any(|sample| !sample.cpu_millis.is_zero()), "{samples:?}");
        let gpu = &samples[0].gpus[0];
        assert_eq!((gpu.utilization_percent, gpu.memory_bytes), (Some(80), Some(Bytes(4096))));
        let reading = wait_for("readings", || {
            node.detail().devices.remove(0).reading.filter(|it| it.power_milliwatts.is_some())
        });
        assert_eq!(
            (reading.temperature_celsius, reading.power_milliwatts),
            (Some(61), Some(250_000))
        );

        drop(gate);
        let totals = node.site.finish(&run, Status::Completed).tasks[0].attempts[0].totals;
        assert!(totals.cpu_milliseconds > Some(0), "{totals:?}");
        assert!(
            (30_000_000..256 << 20).contains(&totals.peak_memory_bytes.unwrap().0),
            "{totals:?}"
        );
    });
}

#[test]
fn a_job_that_left_gpus_idle_is_advised_to_ask_for_fewer() {
    let node = Node::new(machines::hgx_h100());
    let gate = Gate::new();
    let path = workflow(&node.site, "idle", 4, &[task("t", &gate.wait_command(), "")]);
    let run = node.site.submit(&path);
    node.site.finish(&run, Status::Running);
    let attempt = node.attempts(&run).remove(0);
    for (gpu, device) in node.detail().devices.iter().enumerate() {
        node.hardware.set(gpu, "utilization", if device.uuid == attempt.gpus[0] { 90 } else { 0 });
    }
    let (route, token) = (
        format!("GET /api/v1/attempts/{}/samples", attempt.id),
        node.site.read("data/admin-token"),
    );
    wait_for("three samples", || {
        let reply = http(&node.site, &route, &[&bearer(&token)], "");
        let samples: Vec<Sample> = serde_json::from_str(&reply.body).unwrap();
        let is_read = |it: &&Sample| it.gpus.iter().all(|gpu| gpu.utilization_percent.is_some());
        (samples.iter().filter(is_read).count() >= 3).then_some(())
    });
    drop(gate);
    node.site.finish(&run, Status::Completed);
    assert_contains(&node.site.ok(&["preview", &path]).stdout, "used 1 of 4 GPUs in 1 earlier run");
}
