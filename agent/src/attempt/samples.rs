//! Turns the supervisor's figures and the driver's readings into samples. No I/O.

use slotwise_api::agent::{GpuReading, GpuSample, Sample};
use slotwise_units::{Bytes, GpuUuid, MilliCpus, Timestamp};

use crate::supervisor::Usage;

/// CPU time is counted too coarsely for a command that is shorter.
const SHORTEST_LIFE_MS: u64 = 50;
const FIRST_SPAN_MS: u64 = 1000;
const USUAL_SPAN_MS: u64 = 10_000;
/// Later a sample spans this part of the attempt's age, which makes some 2,300 in a month.
const PARTS_OF_AGE: u64 = 300;

pub struct Sampler {
    started_at: Timestamp,
    /// Where the last sample ended.
    from: Usage,
    latest: Usage,
    memory: Bytes,
    gpus: Vec<Tally>,
}

struct Tally {
    gpu: GpuUuid,
    utilization: Vec<u32>,
    memory: Option<Bytes>,
}

impl Sampler {
    /// `earlier` is what the command had used before this agent knew of it.
    pub fn new(started_at: Timestamp, earlier: Option<Usage>, gpus: &[GpuUuid]) -> Self {
        let from = earlier.unwrap_or(Usage { at: started_at, ..Usage::default() });
        let tally = |gpu: &GpuUuid| Tally { gpu: gpu.clone(), utilization: vec![], memory: None };
        let gpus = gpus.iter().map(tally).collect();
        Self { started_at, from, latest: from, memory: Bytes::ZERO, gpus }
    }

    pub fn observe(&mut self, usage: Usage, readings: &[GpuReading]) {
        self.latest = usage;
        self.memory = self.memory.max(usage.memory);
        for tally in &mut self.gpus {
            if let Some(reading) = readings.iter().find(|reading| reading.gpu == tally.gpu) {
                tally.utilization.extend(reading.utilization_percent);
                tally.memory = tally.memory.max(reading.memory_used_bytes);
            }
        }
    }

    pub fn is_due(&self) -> bool {
        let span = match self.from.at.0.saturating_sub(self.started_at.0) {
            0 => FIRST_SPAN_MS,
            age => USUAL_SPAN_MS.max(age / PARTS_OF_AGE),
        };
        self.latest.at.0 >= self.from.at.0 + span
    }

    pub fn is_worth_a_last(&self) -> bool {
        self.latest.at.0 >= self.started_at.0 + SHORTEST_LIFE_MS
    }

    /// `None` if nothing has been measured since the last one.
    pub fn take(&mut self) -> Option<Sample> {
        let (from, to) = (self.from, self.latest);
        let cpu = MilliCpus::cores(to.cpu_milliseconds.saturating_sub(from.cpu_milliseconds));
        let cpu_millis = MilliCpus(cpu.0.checked_div(to.at.0.saturating_sub(from.at.0))?);
        let seen = std::mem::take(&mut self.memory);
        self.from = to;
        Some(Sample {
            at: to.at,
            cpu_millis,
            memory_bytes: if to.peak_memory > from.peak_memory { to.peak_memory } else { seen },
            gpus: self.gpus.iter_mut().map(Tally::take).collect(),
        })
    }
}

impl Tally {
    fn take(&mut self) -> GpuSample {
        let seen = std::mem::take(&mut self.utilization);
        let utilization_percent = seen.iter().sum::<u32>().checked_div(seen.len() as u32);
        GpuSample { gpu: self.gpu.clone(), utilization_percent, memory_bytes: self.memory.take() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(second: u64, cpu_seconds: u64, memory: u64, peak: u64) -> Usage {
        Usage {
            at: Timestamp(1000 * second),
            cpu_milliseconds: 1000 * cpu_seconds,
            memory: Bytes(memory),
            peak_memory: Bytes(peak),
            leader: None,
        }
    }

    fn reading(gpu: &str, utilization: u32, memory: u64) -> GpuReading {
        GpuReading {
            gpu: gpu.into(),
            utilization_percent: Some(utilization),
            memory_used_bytes: Some(Bytes(memory)),
            temperature_celsius: None,
            power_milliwatts: None,
        }
    }

    #[test]
    fn a_sample_has_the_means_and_the_most_since_the_last() {
        let earlier = usage(100, 500, 9, 9);
        let mut sampler = Sampler::new(Timestamp(0), Some(earlier), &["a".into(), "mute".into()]);
        assert_eq!(sampler.take(), None);
        let mut figures = |observed: &[(Usage, u32, u64)]| {
            for &(usage, busy, memory) in observed {
                sampler.observe(usage, &[reading("other", 1, 99), reading("a", busy, memory)]);
            }
            let Sample { cpu_millis, memory_bytes, gpus, .. } = sampler.take().unwrap();
            assert_eq!((gpus[1].utilization_percent, gpus[1].memory_bytes), (None, None));
            let gpu = (gpus[0].utilization_percent.unwrap(), gpus[0].memory_bytes.unwrap().0);
            (cpu_millis.0, memory_bytes.0, gpu)
        };
        let two = [(usage(105, 505, 7, 9), 100, 30), (usage(110, 515, 3, 9), 50, 20)];
        assert_eq!(figures(&two), (1500, 7, (75, 30)));
        assert_eq!(figures(&[(usage(120, 515, 2, 12), 0, 5)]), (0, 12, (0, 5)));
    }

    #[test]
    fn samples_come_soon_and_then_ever_further_apart() {
        let mut sampler = Sampler::new(Timestamp(0), None, &[]);
        let mut taken = Vec::new();
        for second in (2..30 * 24 * 3600).step_by(2) {
            sampler.observe(usage(second, 0, 0, 0), &[]);
            if sampler.is_due() {
                taken.push(sampler.take().unwrap().at.0 / 1000);
            }
        }
        assert_eq!(taken[..3], [2, 12, 22]);
        assert!((2000..2500).contains(&taken.len()), "{}", taken.len());
    }
}
