//! Times jobs that do nothing, on Slotwise and its peers: `./x bench peers`. It prints Markdown.
//!
//! `scripts/bench-peers` installs the peers, and runs this as root in namespaces of its own.

mod bare;
mod debian;
mod htcondor;
mod hyperqueue;
mod peer;
mod report;
mod slotwise;
mod slurm;

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::peer::{Peer, memory};
use crate::report::Figures;

/// Before each measurement, so that the one before has tidied up.
const REST: Duration = Duration::from_millis(300);
const IDLE: Duration = Duration::from_secs(3);

#[derive(Parser)]
#[command(name = "./x bench peers")]
struct Options {
    /// Single jobs, for the time from submission to start
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// Jobs or replicas in one measurement of a rate. Slurm and HTCondor get a twentieth
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(40..=10_000))]
    jobs: u32,
    /// Measurements of each rate
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Measure only these, and hold no figure to its target
    #[arg(long, value_delimiter = ',')]
    only: Vec<Kind>,
    /// The program to measure [default: the `slotwise` beside this one]
    #[arg(long)]
    program: Option<PathBuf>,
    /// Where the peers are.
    #[arg(long, hide = true)]
    installed: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    Bare,
    Hyperqueue,
    SlotwiseApi,
    SlotwiseCommand,
    Slurm,
    Htcondor,
}

impl Kind {
    fn start(self, options: &Options) -> Result<Box<dyn Peer>> {
        let cores = std::thread::available_parallelism()?.get();
        let beside = std::env::current_exe()?.with_file_name("slotwise");
        let (program, installed) = (options.program.clone().unwrap_or(beside), &options.installed);
        let root = debian::Root::at(installed.join("debian"));
        Ok(match self {
            Self::Bare => Box::new(bare::Bare { cores }),
            Self::Hyperqueue => Box::new(hyperqueue::HyperQueue::start(installed, cores)?),
            Self::SlotwiseApi => Box::new(slotwise::Slotwise::start(program, cores, false)?),
            Self::SlotwiseCommand => Box::new(slotwise::Slotwise::start(program, cores, true)?),
            Self::Slurm => Box::new(slurm::Slurm::start(root, cores)?),
            Self::Htcondor => Box::new(htcondor::HtCondor::start(root, cores)?),
        })
    }

    /// The batch systems' rates are set by timers, so more jobs would only take longer.
    fn share_of(self, jobs: u32) -> u32 {
        if matches!(self, Self::Slurm | Self::Htcondor) { jobs / 20 } else { jobs }
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let kinds = if options.only.is_empty() { Kind::value_variants() } else { &options.only };
    let mut peers = Vec::new();
    for &kind in kinds {
        let mut peer = kind.start(&options).with_context(|| format!("starting {kind:?}"))?;
        peer.tell_the_time().with_context(|| format!("the first job of {kind:?}"))?;
        let mut figures = Figures::new(kind, peer.name()?);
        // Now, before a second Slotwise shares the first one's pages.
        sleep(IDLE);
        let processes = peer.processes()?;
        (figures.resident, figures.idle) = (memory(&processes, "Rss")?, memory(&processes, "Pss")?);
        peers.push((peer, figures));
    }
    let mut in_turn =
        |what: &str, times, measure: &dyn Fn(&mut dyn Peer, &mut Figures) -> Result<()>| {
            eprintln!("Measuring {what}");
            for _ in 0..times {
                for (peer, figures) in &mut peers {
                    sleep(REST);
                    measure(peer.as_mut(), figures)
                        .with_context(|| format!("{what}, of {}", figures.name))?;
                }
            }
            anyhow::Ok(())
        };
    in_turn("the time to start", options.samples, &|peer, figures| {
        let began = SystemTime::now();
        figures.latencies.push(peer.tell_the_time()?.duration_since(began)?);
        Ok(())
    })?;
    in_turn("the rates", options.rounds, &|peer, figures| {
        let count = figures.kind.share_of(options.jobs);
        figures.separate.push(rate(count, || peer.run_separately(count))?);
        sleep(REST);
        figures.replicas.push(rate(count, || peer.run_replicas(count))?);
        Ok(())
    })?;
    let all: Vec<_> = peers.into_iter().map(|(_, figures)| figures).collect();
    report::print(&all);
    if options.only.is_empty() { report::check(&all) } else { Ok(()) }
}

/// `run` returns when the last job ended.
fn rate(count: u32, run: impl FnOnce() -> Result<SystemTime>) -> Result<f64> {
    let began = SystemTime::now();
    Ok(f64::from(count) / run()?.duration_since(began)?.as_secs_f64())
}
