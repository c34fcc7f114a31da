//! Cluster, pool and machine files, and what is written from them.

use fastrand::Rng;
use slotwise_plan::{PoolConfig, Reading, read_cluster, read_machine, read_pool, read_pools};
use slotwise_slots::Machine;
use slotwise_units::Timestamp;

use crate::diagnostics;

pub fn check(text: &str, _: &mut Rng) -> Vec<String> {
    let mut answers = Vec::new();
    if !text.contains("nodes") {
        let machine = vet(text, read_machine(text), &mut answers).map(|file| file.machine);
        machine.inspect(|it| check_written(&PoolConfig::new("p".into()), std::slice::from_ref(it)));
        vet(text, read_pools(text), &mut answers).iter().flatten().for_each(check_pool);
    } else if let Some(cluster) = vet(text, read_cluster(text), &mut answers) {
        for pool in &cluster.pools {
            check_pool(pool);
            let own = cluster.nodes.iter().filter(|node| node.pool == pool.name);
            let machines: Vec<_> = own.map(|node| node.machine.clone()).collect();
            check_written(pool, &machines);
            let nodes = cluster.scheduler(pool, Timestamp(1 << 40)).nodes().count();
            assert!(nodes == machines.len(), "a node is not in its pool's scheduler");
        }
    }
    answers
}

fn vet<T>(text: &str, reading: Reading<T>, answers: &mut Vec<String>) -> Option<T> {
    answers.extend(diagnostics::check(text, &reading.diagnostics, reading.value.is_some()));
    reading.value
}

fn check_pool(pool: &PoolConfig) {
    let written = pool.to_yaml();
    let read = read_pool(&written);
    assert!(
        read.value.as_ref() == Some(pool),
        "a written pool does not read back: {written}{read:?}"
    );
    let stored = serde_json::from_str::<PoolConfig>(&serde_json::to_string(pool).unwrap());
    assert!(stored.as_ref().ok() == Some(pool), "a stored pool does not read back: {stored:?}");
}

fn check_written(pool: &PoolConfig, machines: &[Machine]) {
    let written = pool.to_cluster_yaml(machines);
    let Reading { value, diagnostics } = read_cluster(&written);
    let is_same = value.is_some_and(|it| it.nodes.iter().map(|node| &node.machine).eq(machines));
    assert!(is_same, "a written cluster does not read back: {written}{diagnostics:?}");
}
