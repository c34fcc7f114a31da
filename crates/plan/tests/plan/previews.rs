//! What a preview says, word for word.

use slotwise_plan::*;
use slotwise_scheduler::{Event, Verdict};
use slotwise_units::*;

use crate::{NOW, Pool, config, job, workflow};

const CLUSTER: &str = "
pools:
- name: lab
  max_time_limit: 10h
  platforms:
  - name: big
    match: {gpu_model: A100}
    rates: {gpu_hour: 2, cpu_hour: 0.1, memory_gib_hour: 0.01}
    allowed_mounts: [/data/]
  - {name: small, match: {gpu_model: T4}, allow_privileged: true}
  - {name: absent, match: {labels: {board: orin}}}
  teams: [{name: vision, gpu_quota: 20}]
nodes:
- {name: a, cpu: 32, memory: 256Gi, storage: 1Ti, gpus: {count: 8, model: NVIDIA A100}}
- {name: b, cpu: 32, memory: 256Gi, storage: 1Ti, gpus: {count: 8, model: NVIDIA A100}}
- {name: c, cpu: 64, memory: 128Gi, storage: 1Ti, gpus: {count: 1, model: Tesla T4}}
running:
- {node: a, gpu: 4, cpu: 4, memory: 6Gi, ends_in: 40m}
- {node: b, gpu: 4, cpu: 4, memory: 6Gi, team: vision}
";

fn a100(replicas: u32, gpus: u32, rest: &str) -> String {
    config(replicas, gpus, "A100", 1, 10, rest)
}

fn task(resources: &str, keys: &str) -> String {
    workflow(&[(resources, keys)], false, "")
}

#[test]
fn verdicts_come_with_their_reasons_in_figures() {
    let pool = Pool::new(CLUSTER);
    let next = "inputs: [{task: t0}]";
    let big = "gpu: 4, platform: big";
    let cases = [
        ("fits", a100(2, 2, "")),
        ("elastic", a100(4, 4, "min_available: 2")),
        ("pipeline", workflow(&[(big, ""), ("gpu: 8", next)], false, "")),
        ("more tasks than room", workflow(&[(big, ""); 3], false, "")),
        ("fragmented", a100(1, 8, "")),
        ("busy group", a100(3, 4, "")),
        ("behind work with no end", a100(2, 8, "")),
        ("queue limit", workflow(&[("gpu: 8", "")], false, "timeout: {queue_timeout: 5m}")),
        ("too many GPUs", a100(1, 9, "")),
        ("too much of two things", task("memory: 257Gi, storage: 2Ti", "")),
        ("too much together", task("gpu: 2, cpu: 40", "")),
        ("too many replicas", a100(5, 4, "")),
        ("over quota", a100(3, 8, "")),
        ("one-node volume", a100(3, 4, "shared_volume: {size: 1}")),
        ("no such model", config(1, 1, "A10", 1, 1, "")),
        ("no such platform", task("platform: smal", "")),
        ("empty platform", task("platform: absent", "")),
        ("all excluded", task("platform: small, nodesExcluded: [c, d]", "")),
        ("no sharing", task("gpu: 0.5", "")),
        ("over the time limit", a100(1, 1, "time_limit: 11h")),
        ("privileged anywhere", task("", "privileged: true")),
        ("privileged on big", task("platform: big", "privileged: true")),
        ("mount", task("", "volumeMounts: [/data, /etc]")),
        ("host network", task("", "hostNetwork: true")),
        ("one member too large", workflow(&[("gpu: 1", ""), ("gpu: 9", "")], true, "")),
        (
            "members too large together",
            workflow(&[("gpu: 8", ""), ("gpu: 5", ""), ("gpu: 4", "")], true, ""),
        ),
        (
            "members share a node",
            workflow(&[("gpu: 3", ""), ("gpu: 2", ""), ("gpu: 2", "")], true, ""),
        ),
        (
            "members cannot be shared out",
            workflow(&[("gpu: 6", ""), ("gpu: 5", ""), ("gpu: 4", "")], true, ""),
        ),
    ];
    let mut lines = Vec::new();
    for (title, job) in cases {
        let Preview { verdict, headline, detail, tasks, warnings, .. } = pool.preview(&job);
        lines.push(format!("# {title}\n{verdict:?}: {headline}\n{detail}"));
        for TaskPreview { name, reasons, .. } in tasks {
            let line = |r: &Reason| format!("- {name} [{:?}, {:?}] {}", r.kind, r.field, r.message);
            lines.extend(reasons.iter().map(line));
        }
        lines.extend(warnings.iter().map(|warning| format!("! {}", warning.message)));
        lines.push(String::new());
    }
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn the_json_has_the_start_the_place_and_the_cost() {
    insta::assert_json_snapshot!(Pool::new(CLUSTER).preview(&a100(3, 3, "time_limit: 90m")));
}

#[test]
fn cost_covers_every_replica_and_is_null_only_without_rates() {
    let pool = Pool::new(CLUSTER);
    for (job, per_hour, at_most) in [
        (a100(4, 4, "min_available: 1"), Some("32.80"), Some("328.00")),
        (a100(1, 9, "time_limit: 30m"), Some("18.20"), Some("9.10")),
        (task("platform: small", ""), None, None),
        (
            workflow(&[("platform: small", ""), ("platform: big", "")], false, ""),
            Some("0.11"),
            Some("1.10"),
        ),
    ] {
        let cost = pool.preview(&job).cost;
        let [hourly, most] =
            [cost.per_hour, cost.at_most].map(|sum| sum.map(|sum| sum.to_string()));
        assert_eq!((hourly.as_deref(), most.as_deref()), (per_hour, at_most), "{job}");
    }
}

#[test]
fn defaults_fill_in_what_a_job_leaves_out() {
    let defaults = "name: lab\n  default_platform: small\n  default_resources: {cpu: 2.5, gpu: 1}";
    let pool = Pool::new(&CLUSTER.replace("name: lab", defaults));
    let first = |job: String| pool.preview(&job).tasks.remove(0);
    let bare = first(task("memory: 3Gi", ""));
    let expected = Amounts {
        cpu: MilliCpus(2500),
        memory: Bytes::gib(3),
        storage: Bytes::gib(1),
        gpus: MilliGpus::ONE,
    };
    assert_eq!((bare.resources, bare.platform), (expected, Some("small".into())));
    assert_eq!(first(a100(1, 1, "")).platform, Some("big".into()));
    assert_eq!(first(config(1, 0, "", 1, 1, "")).resources.gpus, MilliGpus::ZERO);
}

#[test]
fn what_is_previewed_is_what_is_granted_and_then_shown_as_used() {
    let (mut pool, text) = (Pool::new(CLUSTER), a100(2, 3, ""));
    let promised = pool.preview(&text).tasks.remove(0).placements;
    let key = pool.submit(&text);
    let granted = pool.scheduler.run(key).unwrap().attempts();
    let granted: Vec<_> =
        granted.map(|a| (a.placement.node.clone(), a.placement.gpu_uuids())).collect();
    assert_eq!(granted, promised.into_iter().map(|p| (p.node, p.gpus)).collect::<Vec<_>>());

    let nodes = node_usage(&pool.scheduler);
    let used: Vec<_> = nodes[0].gpus.iter().map(|gpu| gpu.used.devices()).collect();
    assert_eq!(used, [1, 1, 1, 1, 1, 1, 1, 0]);
    let PoolUsage { used, total, .. } = PoolUsage::of(&nodes);
    assert_eq!((used.gpus, total.gpus), (MilliGpus::whole(14), MilliGpus::whole(17)));
    assert_eq!((used.memory, total.memory), (Bytes::gib(32), Bytes::gib(640)));
}

#[test]
fn a_queued_run_is_explained_in_the_same_words() {
    let mut pool = Pool::new(&CLUSTER.replace("gpu_quota: 20", "gpu_quota: 12"));
    let summary = |pool: &mut Pool, text: String| {
        let key = pool.submit(&text);
        waits(&pool.scheduler, key, &job(&text), NOW, FORECAST_STEPS).remove(0).summary
    };
    assert_eq!(
        summary(&mut pool, a100(1, 8, "")),
        "needs 8 GPUs; 8 GPUs are free, but at most 4 on one big node; expected to start within 40m"
    );
    pool.submit(&a100(1, 4, ""));
    assert_eq!(
        summary(&mut pool, a100(1, 5, "")).split("; expected").next(),
        Some("needs 5 GPUs; the team uses 8 of its quota of 12")
    );
}

#[test]
fn what_is_free_agrees_with_its_verb() {
    let pool = Pool::new(
        "pools: [{name: p, gpu_sharing: true}]
nodes:
- {name: a, cpu: 1, memory: 8Gi, gpus: {count: 1}}
- {name: b, cpu: 1, memory: 8Gi, gpus: {count: 1}}
running: [{node: a, cpu: 0.5, gpu: 0.6}, {node: b, cpu: 0.5, gpu: 0.6}]",
    );
    for (asked, free) in
        [("cpu: 1", "1 CPU is free"), ("cpu: 0.1, gpu: 0.5", "0.8 of a GPU is free")]
    {
        let detail = pool.preview(&task(asked, "")).detail;
        assert!(detail.contains(free), "{detail}");
    }
}

#[test]
fn a_node_without_containers_is_owned_up_to() {
    let mut pool = Pool::new("pools: []");
    let machine = crate::clean(read_machine("{name: box, cpu: 4, memory: 8Gi}")).machine;
    let abilities = Abilities { containers: false, private_paths: false };
    let node = PoolConfig::new("default".into())
        .node(&NodeBasis { abilities, ..NodeBasis::plain(machine) });
    pool.scheduler.apply(Event::NodeJoined(node), NOW);
    assert_eq!(pool.preview(&task("", "")).warnings[0].kind, WarningKind::ImageNotUsed);
    for (path, verdict) in [("/tmp/a", Verdict::Never), ("'{{output}}/a'", Verdict::Now)] {
        let files = format!("files: [{{path: {path}, contents: x}}]");
        assert_eq!(pool.preview(&task("", &files)).verdict, verdict);
    }
}

#[test]
fn a_job_with_no_place_is_warned_only_of_the_nodes_that_it_could_get() {
    let closed = "pools: [{name: p, status: maintenance}]\n";
    let docker = "nodes: [{name: docker, cpu: 16, memory: 8Gi}]";
    for (nodes, cpu, place) in [
        ("", 1, Some("in this pool")),
        (docker, 1, Some("on four and two")),
        (docker, 3, Some("on four")),
        (docker, 8, None),
    ] {
        let mut pool = Pool::new(&format!("{closed}{nodes}"));
        for bare in ["{name: two, cpu: 2, memory: 8Gi}", "{name: four, cpu: 4, memory: 8Gi}"] {
            let abilities = Abilities { containers: false, private_paths: false };
            let basis = NodeBasis::plain(crate::clean(read_machine(bare)).machine);
            let node = PoolConfig::new("p".into()).node(&NodeBasis { abilities, ..basis });
            pool.scheduler.apply(Event::NodeJoined(node), NOW);
        }
        let warnings = pool.preview(&task(&format!("cpu: {cpu}"), "")).warnings;
        let said = warnings.first().and_then(|it| it.message.split(':').next());
        assert_eq!(said, place.map(|place| format!("The image is not used {place}")).as_deref());
    }
}

#[test]
fn on_kubernetes_it_names_nodes_only_and_refuses_what_a_pod_cannot_be() {
    let mut pool = Pool::new("pools: [{name: default, gpu_sharing: true}]");
    let described = "{name: k, cpu: 4, memory: 8Gi, gpus: {count: 2, model: L4}}";
    let mut machine = crate::clean(read_machine(described)).machine;
    machine.foreign = Some(Default::default());
    let node = PoolConfig::new("default".into()).node(&NodeBasis::plain(machine));
    pool.scheduler.apply(Event::NodeJoined(node), NOW);
    let whole = pool.preview(&task("gpu: 1", ""));
    assert_eq!(whole.warnings[0].kind, WarningKind::NodesOnly);
    assert_eq!(whole.tasks[0].placements[0].gpus, []);
    assert!(pool.preview(&task("gpu: 0.5", "")).detail.contains("only whole ones"));
    pool.terms.run_as_submitter = true;
    assert!(pool.preview(&task("gpu: 1", "")).detail.contains("no such accounts"));
}

#[test]
fn a_restart_is_judged_only_on_what_is_left() {
    let mut pool = Pool::new(CLUSTER);
    pool.submission.completed = vec![GroupIndex(0)];
    let job =
        workflow(&[("platform: gone", ""), ("platform: big", "inputs: [{task: t0}]")], false, "");
    assert_eq!(pool.preview(&job).headline, "Starts now on a");
}

#[test]
fn nodes_are_counted_as_fitting_and_as_free() {
    let Pool { scheduler, terms, submission } = Pool::new(CLUSTER);
    let asked = ["cpu: 1", "gpu: 4", "gpu: 8", "gpu: 9", "platform: small"].map(|it| (it, ""));
    let rooms = rooms(&scheduler, &terms, &job(&workflow(&asked, false, "")), &submission);
    let counts: Vec<_> = rooms.iter().map(|room| (room.nodes, room.fitting, room.free)).collect();
    assert_eq!(counts, [(3, 3, 3), (3, 2, 2), (3, 2, 0), (3, 0, 0), (3, 1, 1)]);
    assert_eq!(scheduler.free_gpus(&"a".into()).count(), 4);
}

#[test]
fn a_volume_must_fit_a_disk_unless_storage_is_shared() {
    let of_size = |size| a100(1, 1, &format!("shared_volume: {{size: {size}}}"));
    assert_eq!(Pool::new(CLUSTER).preview(&of_size(1024)).verdict, Verdict::Now);
    let refused = Pool::new(CLUSTER).preview(&of_size(1025));
    assert_eq!(refused.verdict, Verdict::Never);
    assert!(refused.detail.ends_with("that it fits has 1Ti."), "{}", refused.detail);
    let shared = CLUSTER.replace("  max_time_limit", "  shared_storage: /nfs\n  max_time_limit");
    assert_eq!(Pool::new(&shared).preview(&of_size(1025)).verdict, Verdict::Now);
}

#[test]
fn a_gpu_job_is_told_how_large_its_shared_memory_is() {
    let detail = |tasks: &[_]| Pool::new(CLUSTER).preview(&workflow(tasks, true, "")).detail;
    let (gpu, larger, cpu) = (("gpu: 1, memory: 2Gi", ""), ("gpu: 1, memory: 8Gi", ""), ("", ""));
    assert!(detail(&[gpu, cpu]).ends_with("/dev/shm holds up to 2Gi."));
    assert!(detail(&[gpu, larger]).ends_with("/dev/shm holds up to each task's memory."));
    assert!(!detail(&[cpu]).contains("/dev/shm"));
}

#[test]
fn replicas_that_the_default_platform_cannot_hold_are_told_of_it() {
    let cluster =
        CLUSTER.replace("  max_time_limit", "  default_platform: small\n  max_time_limit");
    let preview = Pool::new(&cluster).preview(&config(3, 0, "", 24, 1, ""));
    assert_eq!(
        preview.detail,
        "Task j needs room for 3 replicas at once, each with 24 CPUs; there is room for 2 on small \
         even when the pool is idle (the job names no platform, so the pool chose)."
    );
}

#[test]
fn a_later_task_is_told_of_what_it_would_lack_but_for_what_its_own_run_holds() {
    let then =
        |first, second| workflow(&[(first, ""), (second, "inputs: [{task: t0}]")], false, "");
    let mut pool = Pool::new(CLUSTER);
    let headline = |pool: &Pool| pool.preview(&then("cpu: 1", "gpu: 8")).headline;
    assert_eq!(headline(&pool), "Starts now, but t1 may have to wait");
    pool.submission.expected.insert(GroupIndex(0), Seconds::minutes(10));
    assert_eq!(headline(&pool), "Starts now, but t1 then waits about 30m");

    let all_of_small = "gpu: 1, platform: small";
    let in_turn = pool.preview(&then(all_of_small, all_of_small));
    assert_eq!(in_turn.verdict, Verdict::Now);
    assert!(in_turn.detail.ends_with("1 more task follows once its inputs are ready."));
}

#[test]
fn a_forecast_that_would_run_out_of_steps_says_so_and_one_that_would_not_is_made() {
    let ends = (1..=20).map(|at| format!("- {{node: c, cpu: 1, memory: 1Gi, ends_in: {at}m}}\n"));
    let Pool { scheduler, terms, submission } =
        Pool::new(&ends.fold(CLUSTER.to_owned(), |all, end| all + &end));
    let tasks = [("cpu: 1", ""), ("cpu: 1", "inputs: [{task: t0}]")];
    let job = job(&workflow(&tasks, false, "timeout: {exec_timeout: 30m}"));
    // One step for now, one for each of the twenty ends, and one for the first task's.
    let start =
        |steps| preview(&scheduler, &terms, &job, &submission, NOW, steps).tasks[1].starts_in_s;
    assert_eq!([start(21), start(22)], [None, Some(Seconds::minutes(30))]);
}
