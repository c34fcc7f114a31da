//! What is asked of each system.

use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use slotwise_bench::PATIENCE;
use slotwise_units::Bytes;

pub const NO_OP: &str = "/bin/true";
pub const CLOCK: [&str; 2] = ["/bin/date", "+%s%N"];

/// Each job takes one core, and must succeed.
pub trait Peer {
    /// With its version.
    fn name(&mut self) -> Result<String>;
    /// Those of its server and its worker.
    fn processes(&self) -> Result<Vec<u32>>;
    /// Runs [`CLOCK`], and returns what that printed.
    fn tell_the_time(&mut self) -> Result<SystemTime>;
    /// Submits [`NO_OP`] so many times, one after another, and returns when the last ended.
    fn run_separately(&mut self, count: u32) -> Result<SystemTime>;
    /// The same with one submission.
    fn run_replicas(&mut self, count: u32) -> Result<SystemTime>;
}

pub fn read_clock(printed: &str) -> Result<SystemTime> {
    let nanoseconds =
        printed.trim().parse().with_context(|| format!("a job printed {printed:?}"))?;
    Ok(SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds))
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("running {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Returns when `holds` was asked for the last time. Asking costs the system that is measured.
pub fn poll(pause: Duration, mut holds: impl FnMut() -> Result<bool>) -> Result<SystemTime> {
    let began = Instant::now();
    loop {
        let asked = SystemTime::now();
        if holds()? {
            return Ok(asked);
        }
        ensure!(began.elapsed() < PATIENCE, "waited {PATIENCE:?}");
        std::thread::sleep(pause);
    }
}

/// In all of them, by a figure of the kernel's such as `Rss`.
pub fn memory(processes: &[u32], figure: &str) -> Result<Bytes> {
    let of_one = |process| {
        let figures = std::fs::read_to_string(format!("/proc/{process}/smaps_rollup"))?;
        let kib = figures.lines().find_map(|line| line.strip_prefix(figure)?.strip_prefix(':'));
        Ok(Bytes::kib(kib.unwrap_or("0").trim_end_matches("kB").trim().parse()?))
    };
    processes.iter().map(of_one).sum()
}

/// All whose names begin with one of these.
pub fn processes_named(starts: &[&str]) -> Result<Vec<u32>> {
    processes_where("comm", |name| starts.iter().any(|start| name.starts_with(start)))
}

/// By one of their files in `/proc`.
pub fn processes_where(file: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<u32>> {
    let entries = std::fs::read_dir("/proc")?.flatten();
    let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    let read = |process: &u32| std::fs::read_to_string(format!("/proc/{process}/{file}"));
    Ok(processes.filter(|process| read(process).is_ok_and(|text| is_wanted(&text))).collect())
}
