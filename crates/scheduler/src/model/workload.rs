//! What work has arrived of late, which decides what room is worth keeping.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use slotwise_units::{Arrange, Bytes, MilliCpus, MilliGpus, PlatformName};

use super::{Node, Shape, TaskRequest, model_matches};

/// About how many replicas are remembered: this many for each node, and at least the minimum.
const MEMORY_A_NODE: u64 = 4;
const LEAST_MEMORY: u64 = 2048;
/// The most replicas that one task counts for, so that one sweep does not erase everything else.
const MAX_WEIGHT: u32 = 64;
/// The most entries in either list of a mix. The lightest gives way.
const MAX_ENTRIES: usize = 64;
/// A replica past these fits no machine, and would outweigh all that do.
const MAX_GPUS: MilliGpus = MilliGpus::whole(64);
const MAX_CPU: MilliCpus = MilliCpus::cores(1024);
const MAX_MEMORY: Bytes = Bytes::tib(8);

/// Placement goes by `settled` alone. That changes seldom, because each change has every node
/// appraised again.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub(crate) settled: Arc<Mix>,
    fresh: Mix,
}

/// Sums over the replicas that have arrived.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mix {
    pub replicas: u64,
    pub gpus: u64,
    /// The part of `gpus` asked for by tasks that need more than one at once.
    pub large: u64,
    /// What was asked for beside GPUs.
    pub cpu: u64,
    pub memory_mib: u64,
    /// How many replicas asked for each share of one GPU.
    pub shares: Vec<(MilliGpus, u64)>,
    /// The GPUs asked for by work that is tied to some hardware, times the pool's size over the
    /// size of that hardware.
    pub pressure: Vec<(Arc<Hardware>, u64)>,
}

/// What a task can choose its nodes by.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Hardware {
    platform: Option<PlatformName>,
    models: Vec<String>,
}

impl Hardware {
    pub fn of(node: &Node) -> Self {
        let mut models: Vec<_> = node.gpus().map(|gpu| &gpu.model).collect();
        models.arrange();
        models.dedup();
        Self { platform: node.platform.clone(), models: models.into_iter().cloned().collect() }
    }

    pub fn suits(&self, shape: &Shape) -> bool {
        let has_model = |wanted: &String| self.models.iter().any(|own| model_matches(own, wanted));
        let is_own = |wanted| Some(wanted) == self.platform.as_ref();
        (shape.platforms.is_empty() || shape.platforms.iter().any(is_own))
            && (shape.gpus.is_zero()
                || shape.gpu_models.is_empty()
                || shape.gpu_models.iter().any(has_model))
    }
}

impl Workload {
    /// `capacity` has the GPUs of each kind of hardware, which are on `nodes` nodes in all.
    pub(crate) fn with(
        &self,
        tasks: &[TaskRequest],
        capacity: &[(&Arc<Hardware>, u64)],
        nodes: u64,
    ) -> Self {
        let Self { mut settled, mut fresh } = self.clone();
        tasks.iter().for_each(|task| fresh.add(task, capacity));
        if fresh.replicas * 4 >= settled.replicas.max(1) {
            let is_full = settled.replicas > LEAST_MEMORY.max(MEMORY_A_NODE * nodes);
            let fade = |sum: u64| if is_full { sum / 4 * 3 + sum % 4 * 3 / 4 } else { sum };
            settled = std::mem::take(&mut fresh).joined(&settled, fade).into();
        }
        Self { settled, fresh }
    }
}

impl Mix {
    fn add(&mut self, task: &TaskRequest, capacity: &[(&Arc<Hardware>, u64)]) {
        let Shape { gpus, cpu, memory, .. } = task.shape;
        if gpus > MAX_GPUS || cpu > MAX_CPU || memory > MAX_MEMORY {
            return;
        }
        let weight = u64::from(task.replicas.min(MAX_WEIGHT));
        self.replicas += weight;
        if gpus.is_zero() {
            return;
        }
        let demand = gpus.0 * weight;
        self.gpus += demand;
        self.cpu += cpu.0 * weight;
        self.memory_mib += (memory.0 >> 20) * weight;
        if gpus.times(task.min_available.into()) > MilliGpus::ONE {
            self.large += demand;
        }
        if gpus < MilliGpus::ONE {
            count(&mut self.shares, &gpus, weight);
        }
        let suited: Vec<_> = capacity.iter().filter(|(kind, _)| kind.suits(&task.shape)).collect();
        let some: u64 = suited.iter().map(|(_, gpus)| gpus).sum();
        let all: u64 = capacity.iter().map(|(_, gpus)| gpus).sum();
        if (1..all).contains(&some) {
            suited
                .iter()
                .for_each(|(kind, _)| count(&mut self.pressure, kind, demand * all / some));
        }
    }

    fn joined(mut self, old: &Self, fade: impl Fn(u64) -> u64) -> Self {
        self.replicas += fade(old.replicas);
        self.gpus += fade(old.gpus);
        self.large += fade(old.large);
        self.cpu += fade(old.cpu);
        self.memory_mib += fade(old.memory_mib);
        old.shares.iter().for_each(|(share, sum)| count(&mut self.shares, share, fade(*sum)));
        old.pressure.iter().for_each(|(kind, sum)| count(&mut self.pressure, kind, fade(*sum)));
        self
    }
}

/// Adds to one of `sums`, which are sorted by key.
fn count<K: Ord + Clone>(sums: &mut Vec<(K, u64)>, key: &K, more: u64) {
    match sums.binary_search_by(|(own, _)| own.cmp(key)) {
        Ok(at) => sums[at].1 += more,
        Err(at) if more > 0 => sums.insert(at, (key.clone(), more)),
        Err(_) => {}
    }
    if sums.len() > MAX_ENTRIES
        && let Some(lightest) = (0..sums.len()).min_by_key(|&at| sums[at].1)
    {
        sums.remove(lightest);
    }
}

#[cfg(test)]
mod tests {
    use slotwise_units::GroupIndex;

    use super::*;

    fn after(workload: Workload, shares: impl Iterator<Item = u64>) -> Workload {
        shares.fold(workload, |workload, share| {
            let task = TaskRequest {
                group: GroupIndex(0),
                shape: Shape { gpus: MilliGpus(share), ..Shape::default() },
                replicas: 1,
                min_available: 1,
                exit_rules: Vec::new(),
                topology: Vec::new(),
            };
            workload.with(&[task], &[], 1)
        })
    }

    #[test]
    fn it_stays_small_and_forgets_what_no_longer_arrives() {
        let varied = after(Workload::default(), (1..1000).cycle().take(5000));
        assert_eq!(varied.settled.shares.len(), MAX_ENTRIES);

        let later = after(varied, std::iter::repeat_n(250, 20_000)).settled;
        assert_eq!(later.shares, [(MilliGpus(250), later.shares[0].1)]);
        assert!(later.replicas < 2 * LEAST_MEMORY, "{later:?}");
    }

    #[test]
    fn an_absurd_request_teaches_nothing() {
        assert_eq!(after(Workload::default(), [u64::MAX].into_iter()), Workload::default());
    }
}
