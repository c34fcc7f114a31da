//! A personal HTCondor pool, with its timers at their shortest.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use crate::debian::Root;
use crate::peer::{CLOCK, NO_OP, Peer, poll, processes_named, read_clock};

const FOLDER: &str = "/home/bench/pool";
const PAUSE: Duration = Duration::from_millis(20);
const EVERY_JOB: &str = "should_transfer_files = NO\ntransfer_executable = false\n\
                         request_memory = 64\nrequest_disk = 1024\nlog = events\n";

pub struct HtCondor {
    root: Root,
    submitted: usize,
}

impl HtCondor {
    pub fn start(root: Root, cores: usize) -> Result<Self> {
        let root = root.enter("bench", FOLDER, format!("CONDOR_CONFIG={FOLDER}/config"))?;
        root.write("config", &format!("{}NUM_CPUS = {cores}\n", include_str!("htcondor.conf")))?;
        root.write("no-op", &format!("{EVERY_JOB}executable = {NO_OP}\n"))?;
        let [program, format] = CLOCK;
        let clock = format!("executable = {program}\narguments = {format}\noutput = time\n");
        root.write("clock", &format!("{EVERY_JOB}{clock}"))?;
        root.run(&["mkdir", "log", "spool", "execute"])?;
        root.run(&["condor_master"])?;
        let is_listed = |kind| root.run(&["condor_status", kind]).is_ok_and(|it| !it.is_empty());
        poll(Duration::from_millis(500), || Ok(is_listed("-startd") && is_listed("-schedd")))?;
        Ok(Self { root, submitted: 0 })
    }

    fn submit(&mut self, file: &str, count: u32) -> Result<()> {
        self.submitted += count as usize;
        self.root.run(&["condor_submit", file, "-queue", &count.to_string()]).map(drop)
    }

    fn drain(&self) -> Result<SystemTime> {
        poll(PAUSE, || {
            let events = self.root.read("events");
            ensure!(!events.contains("Job was held"), "a job was held:\n{events}");
            Ok(events.matches("(return value 0)").count() == self.submitted)
        })
    }
}

impl Peer for HtCondor {
    fn name(&mut self) -> Result<String> {
        let version = self.root.run(&["condor_version"])?;
        let version = version.split_whitespace().nth(1).unwrap_or_default();
        Ok(format!("HTCondor {version}, by `condor_submit`"))
    }

    fn processes(&self) -> Result<Vec<u32>> {
        processes_named(&["condor_"])
    }

    fn tell_the_time(&mut self) -> Result<SystemTime> {
        self.submit("clock", 1)?;
        self.drain()?;
        read_clock(&self.root.read("time"))
    }

    fn run_separately(&mut self, count: u32) -> Result<SystemTime> {
        (0..count).try_for_each(|_| self.submit("no-op", 1))?;
        self.drain()
    }

    fn run_replicas(&mut self, count: u32) -> Result<SystemTime> {
        self.submit("no-op", count)?;
        self.drain()
    }
}
