//! Pool, cluster and machine files.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use slotwise_plan::*;
use slotwise_units::{Bytes, Money};

use crate::clean;

const POOL: &str = r#"name: lab
description: "Rack 4: the old machines"
status: maintenance
currency: EUR
default_platform: "4090"
default_image: registry.example:5000/base:1.10
default_resources:
  cpu: 0.5
  memory: 1536Mi
  storage: 2Ti
  gpu: 0.25
max_task_resources:
  cpu: 64
  memory: 512Gi
  storage: 4Ti
  gpu: 8
max_gpus_per_user: 12
gpu_sharing: true
default_time_limit: 1h30m
max_time_limit: 7d
default_queue_limit: 1d
max_queue_limit: 2d
max_retries: 0
node_loss_grace: 45s
start_limit: 20m
usage_half_life: 7d
preemption_grace: 5m
topology_keys:
- zone
- rack
shared_storage: /mnt/volumes
volume_expiry: 14d
run_as: submitter
platforms:
- name: "4090"
  match:
    gpu_model: RTX 4090
    labels:
      rack: "4"
  rates:
    gpu_hour: 1.5
    cpu_hour: 0.000001
    memory_gib_hour: 0
  environment:
    DEBUG: "no"
    EMPTY: ""
  default_mounts:
  - /data
  - source: /scratch
    target: /work
    writable: true
  allowed_mounts:
  - /models
  - source: /results
    writable: true
  allow_privileged: true
  allow_host_network: true
  group_networking: false
  rdma: true
  slots: |
    NUM_SLOTS = 2
teams:
- name: vision
  gpu_quota: 2.5
  may_borrow: false
  monthly_budget: 5000.5
  over_budget: refuse
- name: speech
"#;

fn through_yaml_and_json(pool: &PoolConfig) -> [PoolConfig; 3] {
    let json = serde_json::to_string(pool).unwrap();
    let yaml = read_pools(&pool.to_yaml()).value.unwrap().remove(0);
    let value = serde_json::from_value(serde_json::to_value(pool).unwrap()).unwrap();
    [yaml, serde_json::from_str(&json).unwrap(), value]
}

#[test]
fn a_pool_with_every_key_is_written_back_as_it_was_read() {
    let pool = clean(read_pools(POOL)).remove(0);
    assert_eq!(pool.to_yaml(), POOL);
    assert_eq!(through_yaml_and_json(&pool), [pool.clone(), pool.clone(), pool]);
}

#[test]
fn a_pool_has_at_most_a_thousand_teams() {
    let teams: Vec<_> = (0..1001).map(|at| format!("{{name: t{at}}}")).collect();
    let reading = read_pool(&format!("{{name: p, teams: [{}]}}", teams.join(",")));
    assert_eq!(reading.diagnostics[0].message, "`teams` has 1001 items; the limit is 1000");
}

#[test]
fn the_rule_for_names_can_take_a_full_stop() {
    let help = read_pool("name: two words").diagnostics.remove(0).help.unwrap();
    assert!(help.ends_with("digits, `.`, `-` and `_`"), "{help}");
}

#[test]
fn terms_have_no_team_and_no_variable() {
    let terms = serde_json::to_string(&clean(read_pools(POOL))[0].terms()).unwrap();
    assert!(terms.contains("/models") && !terms.contains("vision") && !terms.contains("DEBUG"));
}

#[test]
fn json_is_held_to_the_rules_of_the_file() {
    let json = r#"{"name": "lab", "default_resources": {"memory": "4GB"}}"#;
    let error = serde_json::from_str::<PoolConfig>(json).unwrap_err().to_string();
    assert!(error.starts_with("`memory` needs a binary unit"), "{error}");
}

#[test]
fn a_pool_file_may_be_a_cluster_file_that_has_pools() {
    assert_eq!(clean(read_pools("pools: [{name: a}, {name: b}]")).len(), 2);
    for text in ["", "pools:", "pools: []", "nodes: []"] {
        assert_eq!(read_pools(text).value, None, "{text}");
    }
}

#[test]
fn counted_gpus_are_spread_over_the_numa_nodes_and_keep_their_uuids() {
    let text = "{name: n1, cpu: 8, memory: 8Gi, numa: [{}, {}], gpus: {count: 4}}";
    let machine = clean(read_machine(text)).machine;
    let homes: Vec<_> = machine.gpus.iter().map(|gpu| gpu.numa.unwrap().0).collect();
    assert_eq!(homes, [0, 0, 1, 1]);
    assert_eq!((machine.numa[1].cores[0].0, machine.numa[1].memory), (4, Bytes::gib(4)));
    assert_eq!(machine.gpus[0].uuid.as_str(), "GPU-f8e09f80-be48-917e-c509-0b428a5255c6");
}

#[test]
fn each_mistake_is_reported_at_its_place() {
    let pool = |keys| format!("pools: [{{name: p, {keys}}}]");
    let node = |keys| format!("nodes: [{{name: n, cpu: 4, memory: 8Gi, {keys}}}]");
    for (text, code, blamed) in [
        (String::new(), "empty-file", ""),
        (pool("gpu_shairng: true"), "unknown-key", "gpu_shairng"),
        (pool("default_platform: a41, platforms: [{name: a40}]"), "unknown-name", "a41"),
        (pool("platforms: [{name: a}, {name: a}]"), "repeated-name", "a"),
        (pool("default_time_limit: 2d, max_time_limit: 1d"), "out-of-range", "2d"),
        (pool("status: of"), "bad-choice", "of"),
        (pool("max_task_resources: {memory: 512Mi}"), "out-of-range", "512Mi"),
        (pool("node_loss_grace: 0s"), "out-of-range", "0s"),
        (pool("default_resources: {gpu: 0.5}"), "bad-number", "0.5"),
        (pool("shared_storage: volumes"), "bad-path", "volumes"),
        (pool("teams: [{name: t, gpu_quota: -1}]"), "bad-number", "-1"),
        (pool("platforms: [{name: a, default_mounts: [/a/../b]}]"), "bad-path", "/a/../b"),
        (
            pool("platforms: [{name: a, allowed_mounts: [{source: /a, writable: on}]}]"),
            "writable-mount",
            "on",
        ),
        (pool("platforms: [{name: a, environment: {A=B: c}}]"), "bad-name", "A=B"),
        ("nodes: [{name: a/b, cpu: 1, memory: 1Gi}]".to_owned(), "bad-name", "a/b"),
        (node("pool: other"), "unknown-name", "other"),
        (node("gpus: 8"), "wrong-type", "8"),
        (node("gpus: {count: 4000000000}"), "out-of-range", "4000000000"),
        (node("gpus: [{uuid: G}, {uuid: G}]"), "repeated-name", "G"),
        (node("numa: [{cpus: 0-4000000000}]"), "bad-cores", "0-4000000000"),
        (node("numa: [{cpus: 0-2}, {cpus: 2-3}]"), "repeated-name", "2-3"),
        (node("") + "\nrunning: [{node: m}]", "unknown-name", "m"),
        (node("") + "\nrunning: [{node: n, cpu: 3}, {cpu: 2, node: n}]", "over-committed", "cpu"),
    ] {
        let Reading { value, diagnostics } = read_cluster(&text);
        let found: Vec<_> = diagnostics.iter().map(|d| (d.code, &text[d.span.range()])).collect();
        assert_eq!((value, found), (None, vec![(code, blamed)]), "{text}");
    }
}

#[test]
fn a_small_file_cannot_describe_a_vast_cluster() {
    let node = |at| format!("- {{name: n{at}, cpu: 1, memory: 1Gi, numa: [{{cpus: 0-8191}}]}}\n");
    let text = format!("nodes:\n{}", (0..600).map(node).collect::<String>());
    let codes: Vec<_> = read_cluster(&text).diagnostics.iter().map(|d| d.code).collect();
    assert_eq!(codes, ["too-many"]);
}

#[test]
fn slot_rules_are_checked_at_their_line_in_the_pool_and_written_back_as_lines() {
    let file = |share| {
        format!(
            "name: p\nplatforms:\n- name: big\n  slots: |\n    NUM_SLOTS_TYPE_1 = 2\n\n    \
             SLOT_TYPE_1 @=end\n      cpus = 400\n      {share}\n    @end\n"
        )
    };
    let wrong = file("GPU = 1");
    let Reading { value, diagnostics } = read_pools(&wrong);
    let blamed: Vec<_> = diagnostics.iter().map(|problem| problem.span.start).collect();
    assert_eq!((value, blamed), (None, vec![wrong.find("GPU").unwrap()]));
    let including = "{name: p, platforms: [{name: a, slots: 'include command : true'}]}";
    assert!(read_pools(including).diagnostics[0].message.contains("may not include"));

    let pool = clean(read_pools(&file("GPUs = 1"))).remove(0);
    assert!(pool.to_yaml().contains("slots: |\n    NUM_SLOTS_TYPE_1 = 2\n"));
    assert_eq!(through_yaml_and_json(&pool), [pool.clone(), pool.clone(), pool]);
}

#[test]
fn a_machine_can_have_links_and_hyperthreads() {
    let file = |peer| {
        format!(
            "{{name: n, cpu: 4, memory: 1Gi, siblings: ['0,2', '1,3'], gpus: [\
             {{uuid: a, nvlinks: {{{peer}: 2}}, nvswitches: {{s: 6}}}}, {{uuid: b}}, \
             {{uuid: c, nvswitches: {{s: 4, t: 2}}}}]}}"
        )
    };
    let machine = clean(read_machine(&file("b"))).machine;
    let links = [(1, 0), (0, 2), (1, 2)].map(|(a, b)| machine.gpus[a].links_to(&machine.gpus[b]));
    assert_eq!((links, machine.siblings.len()), ([2, 4, 0], 2));
    assert_eq!(read_machine(&file("z")).diagnostics[0].code, "unknown-name");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_size_and_rate_survive_being_written(
        text in prop_oneof![any::<String>(), "[a1 :#'\"\\\\\\t\\n\u{a0}\u{201c}{}~-]{0,6}"],
        memory in 1..1u64 << 50,
        rate in 0..100_000_000_000_000u64,
    ) {
        let mut pool = clean(read_pools(POOL)).remove(0);
        pool.description = text.clone();
        pool.default_resources.memory = Bytes(memory);
        pool.max_task_resources.memory = Some(Bytes(memory));
        pool.platforms[0].matcher.labels.insert(text.clone(), text);
        pool.platforms[0].rates = Some(Rates { gpu_hour: Money::from_micros(rate), ..Rates::default() });
        prop_assert_eq!(through_yaml_and_json(&pool), [pool.clone(), pool.clone(), pool]);
    }

    #[test]
    fn a_damaged_file_gives_a_value_or_an_error_within_it(at in 0..2500usize, cut in 0..12usize, with in "[ -~\n]{0,3}") {
        let mut text = include_str!("../../../../examples/clusters/demo.yaml").to_owned();
        text.replace_range(at..at + cut, &with);
        let Reading { value, diagnostics } = read_cluster(&text);
        prop_assert_eq!(value.is_none(), diagnostics.iter().any(|d| d.is_error()));
        prop_assert!(diagnostics.iter().all(|d| text.get(d.span.range()).is_some()));
    }
}
