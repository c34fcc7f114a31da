//! A task that only seems to run.

use std::time::SystemTime;

use fastrand::Rng;
use slotwise_api::agent::{Ending, Fault, Goal, GpuSample, Phase, Resource, Sample, Totals};
use slotwise_bench::Line;
use slotwise_units::{AttemptId, Bytes, GpuUuid, MilliCpus, Timestamp};
use tokio::time::Instant;

use crate::fleet::TRANSFERS;

const LOG_LINE: &str = "step 1200/50000  loss 2.3141  lr 3.0e-4  tokens/s 18211\n";

pub struct Attempt {
    line: Line,
    pub goal: Goal,
    pub phase: Phase,
    pub gpus: Vec<GpuUuid>,
    pub is_ending: bool,
    /// These two are set while it runs.
    pub sample_at: Option<Instant>,
    pub log_at: Option<Instant>,
    log_length: usize,
}

impl Attempt {
    pub fn new(line: Line, goal: Goal) -> Self {
        Self {
            line,
            goal,
            phase: Phase::Preparing { activity: "starting".to_owned() },
            gpus: Vec::new(),
            is_ending: false,
            sample_at: None,
            log_at: None,
            log_length: 0,
        }
    }

    pub fn sample(&self, rng: &mut Rng) -> Sample {
        let gpus = self.gpus.iter().map(|gpu| GpuSample {
            gpu: gpu.clone(),
            utilization_percent: Some(rng.u32(..=100)),
            memory_bytes: Some(Bytes::gib(40)),
        });
        let (cpu_millis, memory_bytes) = (MilliCpus::cores(3), Bytes::gib(12));
        Sample { at: now(), cpu_millis, memory_bytes, gpus: gpus.collect() }
    }

    /// Sends one more line.
    pub fn log(&mut self, id: AttemptId) -> impl Future<Output = ()> + use<> {
        let path = format!("{}?offset={}", Resource::Log.path(id), self.log_length);
        self.log_length += LOG_LINE.len();
        let line = self.line.clone();
        async move {
            let _turn = TRANSFERS.acquire().await;
            drop(line.put(path, LOG_LINE.to_owned()).await);
        }
    }

    pub fn ending(&self, fails: bool) -> Ending {
        let is_stopped = self.goal > Goal::Run;
        Ending {
            started_at: match self.phase {
                Phase::Running { since } => Some(since),
                _ => None,
            },
            at: now(),
            exit_code: Some(if is_stopped { 143 } else { fails.into() }),
            signal: is_stopped.then_some(15),
            fault: is_stopped.then_some(Fault::Stopped),
            reason: None,
            totals: Totals::default(),
            output_sent: false,
        }
    }
}

pub fn now() -> Timestamp {
    Timestamp(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64)
}
