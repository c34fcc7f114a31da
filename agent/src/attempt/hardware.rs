//! An attempt's dealings with the node's hardware: where it is pinned, its GPUs, and what it uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use slotwise_api::agent::{AttemptSample, Fault, Grant, Totals};
use slotwise_units::{AttemptId, GpuUuid};

use super::Worker;
use super::journal::{Journal, Known};
use super::samples::Sampler;
use crate::discovery::{Allowed, numa_nodes};
use crate::error::Failure;
use crate::health::Gpus;
use crate::runtime::{Progress, Runtime};
use crate::store::Store;
use crate::supervisor::{Outcome, Supervisor, Usage};

const SAMPLING_PAUSE: Duration = Duration::from_secs(2);
/// A program can crash on a GPU's error before the driver has reported that.
const ERROR_DELAY: Duration = Duration::from_secs(1);

/// The GPUs of the attempts that an earlier agent started and did not see to their end.
pub async fn gpus_in_use(store: &Store) -> std::io::Result<BTreeMap<AttemptId, Vec<GpuUuid>>> {
    let mut held = BTreeMap::new();
    for id in store.attempts()? {
        let records = store.place(id).records;
        if let Known { prepared: Some(prepared), ending: None, .. } =
            Journal::open(&records).known()
            && !prepared.launch.grant.gpus.is_empty()
            && Supervisor::at(&records).has_begun().await
        {
            held.insert(id, prepared.launch.grant.gpus.clone());
        }
    }
    Ok(held)
}

impl Worker {
    /// Leaves in `grant` exactly the cores and memory nodes that the runtime is to allow, or none
    /// for all.
    pub(super) fn fit_pinning(&self, grant: &mut Grant) {
        let root = Path::new("/");
        let real = self.context.simulated_gpus.is_none();
        let look = || real.then(|| Some((Allowed::under(root).ok()?, numa_nodes(root)))).flatten();
        let Some((allowed, nodes)) = &*self.context.pinnable.get(look) else {
            (grant.cores, grant.numa) = Default::default();
            return;
        };
        let usable = nodes.iter().filter(|it| !it.memory.is_zero() && allowed.has_memory_on(it.id));
        // Cores and memory can go offline, and the agent's cpuset can shrink, after they were offered.
        grant.cores.retain(|core| allowed.cores.contains(core));
        let bound = usable.clone().any(|node| grant.numa.contains(&node.id));
        // CUDA fails unless it may use the nodes that are a GPU's own memory, which have no cores.
        let wanted =
            usable.filter(|it| !bound || it.cores.is_empty() || grant.numa.contains(&it.id));
        grant.numa = wanted.map(|node| node.id).collect();
        if grant.cores.is_empty() {
            grant.cores.clone_from(&allowed.cores);
        }
        let has_all_memory =
            nodes.iter().all(|it| it.memory.is_zero() || grant.numa.contains(&it.id));
        let is_whole_machine = has_all_memory && allowed.online == Some(grant.cores.len());
        // Such a cpuset would keep the task from nothing. Beside a container's cost, its own is none.
        if is_whole_machine && matches!(self.context.runtime, Runtime::Process(_)) {
            (grant.cores, grant.numa) = Default::default();
        }
    }

    /// `None` where they are not known.
    pub(super) fn gpu_files(&self, grant: &Grant) -> Option<Vec<PathBuf>> {
        self.context.gpus.as_ref().map_or(Some(Vec::new()), |gpus| gpus.device_files(&grant.gpus))
    }

    /// Makes sure, at the last moment, that the GPUs are sound and that nothing else is on them.
    pub(super) async fn claim_gpus(&self, granted: Vec<GpuUuid>) -> Result<(), Failure> {
        match self.context.gpus.as_ref().filter(|_| !granted.is_empty()) {
            Some(gpus) => gpus.claim(self.id, granted, self.place.records.clone()).await,
            None => Ok(()),
        }
    }

    pub(super) async fn gpu_failure(&self) -> Failure {
        match self.held_gpus() {
            Some(gpus) => gpus.failure(self.id).await,
            None => std::future::pending().await,
        }
    }

    /// Has the GPUs checked before anyone else gets them, and lays a failure at their door if it may
    /// be theirs.
    pub(super) async fn release_gpus(&self, mut outcome: Outcome) -> Outcome {
        let Some(gpus) = self.held_gpus() else { return outcome };
        let unexplained = match outcome.failure.as_ref().map(|failure| failure.fault) {
            None => outcome.exit_code != Some(0),
            Some(fault) => matches!(fault, Fault::Start | Fault::Lost),
        };
        if unexplained {
            tokio::time::sleep(ERROR_DELAY).await;
        }
        if let Some(failure) = gpus.release(self.id).await {
            self.note(&failure.reason);
            if unexplained {
                outcome.failure = Some(failure);
            }
        }
        outcome
    }

    fn held_gpus(&self) -> Option<&Gpus> {
        self.context.gpus.as_ref().filter(|gpus| gpus.are_held_by(self.id))
    }

    /// Sends samples while `command` runs, and a last one when it has ended. `earlier` is what it had
    /// used before this worker came.
    pub(super) async fn sampling<T>(
        &self,
        grant: &Grant,
        earlier: Option<Usage>,
        command: impl Future<Output = T>,
    ) -> T {
        let granted = if self.context.gpus.is_some() { &grant.gpus[..] } else { &[] };
        let mut sampler = None;
        let mut look = |is_last: bool| {
            let (usage, since) = (self.supervisor.usage()?, self.supervisor.started_at()?);
            let sampler = sampler.get_or_insert_with(|| Sampler::new(since, earlier, granted));
            sampler.observe(usage, &self.held_gpus().map(Gpus::readings).unwrap_or_default());
            let is_due = if is_last { sampler.is_worth_a_last() } else { sampler.is_due() };
            let sample = is_due.then(|| sampler.take())??;
            // After a long time without a server the queue is full, and the newest are dropped.
            self.context.samples.try_send(AttemptSample { id: self.id, sample }).ok()
        };
        let mut command = std::pin::pin!(command);
        loop {
            let ended = tokio::time::timeout(SAMPLING_PAUSE, &mut command).await;
            look(ended.is_ok());
            if let Ok(result) = ended {
                return result;
            }
        }
    }

    pub(super) fn totals(&self) -> Totals {
        let usage = self.supervisor.usage();
        Totals {
            cpu_milliseconds: usage.map(|usage| usage.cpu_milliseconds),
            peak_memory_bytes: usage.map(|usage| usage.peak_memory),
        }
    }
}
