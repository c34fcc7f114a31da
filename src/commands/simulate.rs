//! `slotwise simulate`

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use slotwise_plan::read_cluster;
use slotwise_plan::simulate::{
    BadJob, Fate, MAX_JOB_LINE_BYTES, Overflow, Period, Simulation, WaitFigures, WaitTally,
};
use slotwise_units::{MilliGpus, PoolName, count};

use crate::cluster_file;
use crate::failure::{Failure, Result};
use crate::output::{self, Output};
use crate::table::{Table, listed, or_dash, plain, row};

const BAR_WIDTH: u64 = 30;

#[derive(clap::Args)]
pub struct Args {
    /// The pools and nodes
    #[arg(long, value_name = "FILE")]
    cluster: PathBuf,
    /// One job a line, as JSON, in order of `submit_s`
    #[arg(long, value_name = "FILE")]
    jobs: PathBuf,
    /// The pool [default: the first]
    #[arg(short, long)]
    pool: Option<String>,
    /// Offer each job once, and drop it if it does not fit
    #[arg(long)]
    no_queue: bool,
}

pub fn run(args: Args, output: Output) -> Result {
    let cluster = cluster_file::read(&args.cluster, read_cluster)?;
    let name = args.pool.map(PoolName::from);
    let pool = cluster.pool(name.as_ref()).ok_or_else(|| {
        let known = listed(cluster.pools.iter().map(|pool| &pool.name));
        Failure::Usage(format!(
            "the cluster has no pool {}; it has {known}",
            or_dash(name.as_ref())
        ))
    })?;
    let overflow = if args.no_queue { Overflow::Drop } else { Overflow::Queue };
    let mut simulation = Simulation::new(&cluster, pool, overflow);

    let mut tally = WaitTally::default();
    let mut take =
        |fate: Fate| if output.json { output.print_json(&fate) } else { tally.add(&fate) };
    simulate(&mut simulation, &args.jobs, &mut take)?;
    let allocation = allocation(&simulation);
    simulation.into_rest().for_each(take);
    if !output.json {
        output::print(format!("{}\n\n{allocation}", waits(&tally)));
    }
    Ok(())
}

fn simulate(
    simulation: &mut Simulation,
    path: &Path,
    mut take: impl FnMut(Fate),
) -> anyhow::Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(unreadable)?;
    let size = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
    let bar = output::progress("Simulating", size);
    let mut hand_out = |simulation: &mut Simulation| {
        std::iter::from_fn(|| simulation.next_settled()).for_each(&mut take);
    };
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    for number in 1u64.. {
        line.clear();
        let mut bounded = reader.by_ref().take(MAX_JOB_LINE_BYTES as u64 + 1);
        if bounded.read_until(b'\n', &mut line).with_context(unreadable)? == 0 {
            break;
        }
        offer(simulation, &line).with_context(|| format!("{}, line {number}", path.display()))?;
        hand_out(simulation);
        bar.inc(line.len() as u64);
    }
    bar.set_message("Emptying the queue");
    while simulation.step() {
        hand_out(simulation);
    }
    Ok(())
}

fn offer(simulation: &mut Simulation, line: &[u8]) -> anyhow::Result<()> {
    if line.len() > MAX_JOB_LINE_BYTES {
        return Err(BadJob::TooLong.into());
    }
    let line = str::from_utf8(line).map_err(|_| anyhow!("the text is not UTF-8"))?;
    let line = line.trim_start_matches('\u{feff}').trim_end();
    if !line.is_empty() {
        simulation.offer(line.parse()?)?;
    }
    Ok(())
}

fn waits(tally: &WaitTally) -> String {
    let line = |name: String, figures: WaitFigures| {
        let WaitFigures { jobs, started, mean, median, p95, longest } = figures;
        let waits = [mean, median, p95, longest].map(|wait| or_dash((started > 0).then_some(wait)));
        [row![name, jobs, started], waits.to_vec()].concat()
    };
    let table = |first, rows: Vec<_>| {
        Table::new(&[first, "Jobs", "Started", "Mean wait", "Median", "95%", "Longest"], rows)
    };
    let teams = tally.by_team().map(|(team, figures)| line(plain(&or_dash(team)), figures));
    let sizes = tally.by_size().map(|(size, figures)| line(size.to_owned(), figures));
    let all = line("All".to_owned(), tally.of_size(|_| true));
    let mut parts = vec![
        table("Team", teams.collect()).with_totals(all).to_string(),
        table("GPUs a job", sizes.collect()).to_string(),
    ];
    let reasons = tally.reasons.iter();
    let mut notes: Vec<_> =
        reasons.map(|(why, &jobs)| format!("{}: {why}", count(jobs, "job"))).collect();
    if tally.evictions > 0 {
        notes.push(count(tally.evictions, "eviction"));
    }
    parts.extend((!notes.is_empty()).then(|| notes.join("\n")));
    parts.join("\n\n")
}

fn allocation(simulation: &Simulation) -> String {
    let capacity = simulation.capacity();
    let part = |gpus: MilliGpus, of: u64| gpus.0 * of / capacity.0.max(1);
    let percent = |gpus| format!("{}.{}%", part(gpus, 100), part(gpus, 1000) % 10);
    let rows = simulation.periods().into_iter().map(|Period { from, allocated, waiting }| {
        let bar = "#".repeat(part(allocated, BAR_WIDTH) as usize);
        row![from, waiting, percent(allocated), bar]
    });
    let table = Table::new(&["From", "Most waiting", "GPUs allocated", ""], rows);
    let last = simulation.allocated();
    format!("{table}\n\nAt the end, {last} of {capacity} GPUs are allocated ({}).", percent(last))
}
