//! Puts one real server under a large cluster: `./x bench scale`. It prints Markdown.

mod agent;
mod attempt;
mod fleet;
mod history;
mod load;
mod machine;
mod pages;
mod workload;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, stream};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use slotwise_api::{RunFilter, Status};
use slotwise_bench::{Api, Server, until};

use crate::fleet::Fleet;
use crate::workload::Workload;

/// The most runs that really run for the history. The rest are copies of them.
const REAL_HISTORY: u32 = 2000;
/// A little more than a full node has.
const TASKS_A_NODE: u64 = 3;
/// How many submissions are under way at once, where they go as fast as they can.
const AT_ONCE: usize = 64;
const MEMORY_TARGET_MIB: u64 = 1024;
/// At the 99th percentile.
const LATENCY_TARGET: Duration = Duration::from_millis(100);

#[derive(Parser)]
#[command(name = "./x bench scale")]
struct Sizes {
    /// Each has a node of 8 GPUs
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(6..))]
    agents: u32,
    /// Tasks that wait
    #[arg(long, default_value_t = 100_000)]
    queued: u64,
    /// Runs that have ended
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(100..))]
    history: u32,
    /// Each has four users
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(2..=1000))]
    teams: u32,
    /// Submissions a second. As many runs end
    #[arg(long, default_value_t = 20)]
    submissions: u32,
    /// Lists of runs a second
    #[arg(long, default_value_t = 40)]
    lists: u32,
    /// How long to measure those
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// How often each running task adds a line to its log
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u64).range(1..))]
    log_every: u64,
    /// Fill most of the queue by copying rows, as the history is: for a slow build
    #[arg(long)]
    copy_queue: bool,
    /// Only check that it works: hold no figure to its target, and ask for no preview
    #[arg(long)]
    smoke: bool,
    /// The program to measure [default: the `slotwise` beside this one]
    #[arg(long, env = "SLOTWISE")]
    program: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let sizes = Sizes::parse();
    let (_, files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    ensure!(files > u64::from(sizes.agents) + 500, "a process may open only {files} files");
    let beside = std::env::current_exe()?.with_file_name("slotwise");
    let mut server = Server::new(sizes.program.clone().unwrap_or(beside))?;
    server.start().await?;
    setrlimit(Resource::RLIMIT_NOFILE, files, files)?;

    let admin = server.admin()?;
    let workload = Arc::new(Workload::set_up(&admin, sizes.teams, sizes.agents).await?);
    let began = Instant::now();
    let fleet = Fleet::join(&admin, sizes.agents, Duration::from_secs(sizes.log_every)).await?;
    progress("The agents joined", began);

    let mut rng = Rng::with_seed(1);
    let real = REAL_HISTORY.min(sizes.history / 4);
    let no_ops = run_no_ops(&admin, &workload, &fleet, real, &mut rng).await?;
    let mut copies = 1;
    if sizes.copy_queue {
        workload.set_status(&admin, "maintenance").await?;
        submit_while(&workload, &mut rng, |submitted| submitted < real).await?;
        let tasks = sizes.queued + TASKS_A_NODE * u64::from(sizes.agents);
        copies = tasks.div_ceil(workload.tasks_submitted());
        workload.scale_count(copies);
    }
    server.kill().await?;
    let began = Instant::now();
    let history =
        history::multiply(&server.database(), sizes.history / real, copies as u32).await?;
    progress("The history was written", began);
    fleet.until_connected(0).await?;
    server.start().await?;
    fleet.until_connected(sizes.agents).await?;
    if sizes.copy_queue {
        let began = Instant::now();
        workload.set_status(&admin, "online").await?;
        let is_half_full = || fleet.running() > u64::from(sizes.agents);
        until("the tasks to start", async || Ok(is_half_full() && fleet.is_quiet())).await?;
        progress("The tasks started", began);
    }
    let fill = fill_the_queue(&workload, &fleet, sizes.queued, &mut rng).await?;

    let (before, began) = (server.cpu_time()?, Instant::now());
    let (ends, starts) = (fleet.counts.ended.load(Relaxed), fleet.counts.started.load(Relaxed));
    let timings = load::measure(&sizes, &admin, &workload, &fleet, &history, &mut rng).await?;
    let cores = (server.cpu_time()? - before).as_secs_f64() / began.elapsed().as_secs_f64();
    let (running, queued) = (fleet.running(), fleet.queued(workload.tasks_submitted()));
    println!(
        "{} agents; {} ended runs in {:.1} GiB; {running} tasks running and {queued} queued.\n\
         In {} seconds {} tasks ended and {} started, and the server used {cores:.2} cores.\n",
        sizes.agents,
        history.runs,
        history.bytes as f64 / f64::from(1 << 30),
        sizes.seconds,
        fleet.counts.ended.load(Relaxed) - ends,
        fleet.counts.started.load(Relaxed) - starts,
    );
    let slowest = timings.print();
    println!("\n| | |\n|---|---|");
    let peak = server.peak_memory_mib()?;
    println!("| Peak resident memory | {peak} MiB |");
    println!("| Runs a second that end at once, from submission to end | {no_ops:.0} |");
    if !sizes.copy_queue {
        println!("| Submissions a second while the queue was filled | {fill:.0} |");
    }
    let dropped = fleet.counts.dropped.load(Relaxed) - u64::from(sizes.agents);
    println!("| Connections lost while the server was up | {dropped} |");
    restart(&mut server, &fleet, sizes.agents).await?;
    let peak = peak.max(server.peak_memory_mib()?);
    pages::measure(&server, &admin, &workload, &fleet, sizes.smoke, &mut rng).await?;
    if !sizes.smoke {
        ensure!(dropped == 0, "{dropped} connections were lost");
        ensure!(peak < MEMORY_TARGET_MIB, "{peak} MiB is over the target, {MEMORY_TARGET_MIB}");
        ensure!(slowest < LATENCY_TARGET, "{slowest:.0?} is over the target, {LATENCY_TARGET:?}");
    }
    Ok(())
}

/// Returns how many a second.
async fn run_no_ops(
    admin: &Api,
    workload: &Workload,
    fleet: &Fleet,
    runs: u32,
    rng: &mut Rng,
) -> Result<f64> {
    let began = Instant::now();
    fleet.counts.ends_at_once.store(true, Relaxed);
    submit_while(workload, rng, |submitted| submitted < runs).await?;
    for status in [Status::Pending, Status::Running] {
        let filter = RunFilter { status: Some(status), limit: Some(1), ..RunFilter::default() };
        until("the runs to end", async || Ok(admin.runs(&filter).await?.runs.is_empty())).await?;
    }
    let rate = f64::from(runs) / began.elapsed().as_secs_f64();
    until("the agents to be idle", async || Ok(fleet.running() == 0)).await?;
    fleet.counts.ends_at_once.store(false, Relaxed);
    fleet.counts.started.store(0, Relaxed);
    fleet.counts.ended.store(0, Relaxed);
    fleet.counts.evicted.store(0, Relaxed);
    workload.scale_count(0);
    progress("The first runs ended", began);
    Ok(rate)
}

/// Returns how many submissions a second.
async fn fill_the_queue(
    workload: &Workload,
    fleet: &Fleet,
    tasks: u64,
    rng: &mut Rng,
) -> Result<f64> {
    let began = Instant::now();
    let is_short = |_| fleet.queued(workload.tasks_submitted()) < tasks;
    let runs = submit_while(workload, rng, is_short).await?;
    progress("The queue was filled", began);
    Ok(f64::from(runs) / began.elapsed().as_secs_f64())
}

async fn submit_while(
    workload: &Workload,
    rng: &mut Rng,
    go_on: impl Fn(u32) -> bool,
) -> Result<u32> {
    let jobs = (0..).take_while(|&count| go_on(count)).map(|_| workload.submit(rng));
    let submitted = stream::iter(jobs).buffer_unordered(AT_ONCE);
    submitted.try_fold(0, async |count, _| Ok(count + 1)).await
}

async fn restart(server: &mut Server, fleet: &Fleet, agents: u32) -> Result<()> {
    let began = Instant::now();
    server.kill().await?;
    fleet.until_connected(0).await?;
    server.start().await?;
    println!("| From a kill until it answers again | {:.1} s |", began.elapsed().as_secs_f64());
    fleet.until_connected(agents).await?;
    println!("| Until every agent is back | {:.1} s |", began.elapsed().as_secs_f64());
    println!("| Peak resident memory of the new process | {} MiB |", server.peak_memory_mib()?);
    let lost = fleet.counts.disowned.load(Relaxed);
    ensure!(lost == 0, "{lost} running tasks did not outlast the restart");
    Ok(())
}

fn progress(what: &str, began: Instant) {
    eprintln!("{what} in {:.1} s", began.elapsed().as_secs_f64());
}
