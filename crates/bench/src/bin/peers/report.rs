//! The table, and its comparison with the targets.

use std::time::Duration;

use anyhow::{Result, ensure};
use slotwise_units::Bytes;

use crate::Kind;

const MOST_IDLE: Bytes = Bytes::mib(50);

pub struct Figures {
    pub kind: Kind,
    pub name: String,
    /// With a page that its processes share counted once, and counted for each.
    pub idle: Bytes,
    pub resident: Bytes,
    pub latencies: Vec<Duration>,
    /// Jobs a second, in each round.
    pub separate: Vec<f64>,
    pub replicas: Vec<f64>,
}

impl Figures {
    pub fn new(kind: Kind, name: String) -> Self {
        Self {
            kind,
            name,
            idle: Bytes::ZERO,
            resident: Bytes::ZERO,
            latencies: vec![],
            separate: vec![],
            replicas: vec![],
        }
    }

    fn latency_ms(&self, percent: usize) -> f64 {
        let all: Vec<_> = self.latencies.iter().map(|it| it.as_secs_f64() * 1e3).collect();
        percentile(&all, percent)
    }

    /// How many times as long it takes: to start a job, for separate jobs, and for replicas.
    fn slowness(&self, other: &Self) -> [f64; 3] {
        [
            self.latency_ms(50) / other.latency_ms(50),
            percentile(&other.separate, 50) / percentile(&self.separate, 50),
            percentile(&other.replicas, 50) / percentile(&self.replicas, 50),
        ]
    }
}

fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

fn spread(rates: &[f64]) -> String {
    let [least, median, most] = [0, 50, 100].map(|percent| percentile(rates, percent));
    let digits = usize::from(median < 100.0);
    format!("{median:.digits$} ({least:.digits$} to {most:.digits$})")
}

pub fn print(all: &[Figures]) {
    println!(
        "| | To start: median | 95% | Separate jobs a second | Replicas a second | Idle: PSS | RSS |"
    );
    println!("|---|---|---|---|---|---|---|");
    for figures in all {
        let [median, high] = [50, 95].map(|percent| figures.latency_ms(percent));
        let [separate, replicas] = [&figures.separate, &figures.replicas].map(|it| spread(it));
        let [idle, resident] = [figures.idle, figures.resident].map(|it| it.0 / Bytes::mib(1).0);
        let name = &figures.name;
        println!(
            "| {name} | {median:.1} ms | {high:.1} ms | {separate} | {replicas} | {idle} MiB | {resident} MiB |"
        );
    }
}

/// Like is compared with like: an API with an API, and a command with commands.
pub fn check(all: &[Figures]) -> Result<()> {
    let of = |kind| all.iter().find(|figures| figures.kind == kind).expect("all were measured");
    let targets = [
        (Kind::SlotwiseApi, Kind::Hyperqueue, 2.0),
        (Kind::SlotwiseCommand, Kind::Slurm, 1.0),
        (Kind::SlotwiseCommand, Kind::Htcondor, 1.0),
    ];
    println!("\n| Slotwise's time, over that of | To start | Separate jobs | Replicas | Target |");
    println!("|---|---|---|---|---|");
    let mut all_met = true;
    for (ours, theirs, target) in targets {
        let ratios @ [start, separate, replicas] = of(ours).slowness(of(theirs));
        let name = &of(theirs).name;
        println!("| {name} | {start:.3} | {separate:.3} | {replicas:.3} | Under {target} |");
        all_met &= ratios.iter().all(|&ratio| ratio < target);
    }
    let idle = of(Kind::SlotwiseApi).idle;
    ensure!(idle < MOST_IDLE, "the server and the agent idle in {idle}, over {MOST_IDLE}");
    ensure!(all_met, "a ratio is over its target");
    Ok(())
}
