//! Slurm, with no accounting, no cgroups and its quickest scheduler.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use crate::debian::Root;
use crate::peer::{CLOCK, NO_OP, Peer, poll, processes_named, read_clock};

const FOLDER: &str = "/srv/slurm";
const PAUSE: Duration = Duration::from_millis(100);

pub struct Slurm(Root);

impl Slurm {
    pub fn start(root: Root, cores: usize) -> Result<Self> {
        let root = root.enter("root", FOLDER, format!("SLURM_CONF={FOLDER}/slurm.conf"))?;
        let node = format!("NodeName=localhost NodeAddr=127.0.0.1 CPUs={cores} RealMemory=1024");
        root.write("slurm.conf", &format!("{}{node}\n", include_str!("slurm.conf")))?;
        root.write("cgroup.conf", "CgroupPlugin=disabled\n")?;
        root.run(&["mkdir", "state", "spool"])?;
        root.run(&["mungekey", "--create", "--keyfile", "munge.key"])?;
        let files = ["key-file", "socket", "pid-file", "log-file", "seed-file"];
        let files = files.map(|it| format!("--{it}={FOLDER}/munge.{}", it.replace("-file", "")));
        let files = files.each_ref().map(String::as_str);
        root.run(&[&["munged", "--num-threads=10"], &files[..]].concat())?;
        root.run(&["slurmctld"])?;
        root.run(&["slurmd"])?;
        poll(PAUSE, || Ok(root.run(&["sinfo", "-h", "-o%t"]).is_ok_and(|it| it.trim() == "idle")))?;
        Ok(Self(root))
    }

    fn submit(&self, flags: &[&str], command: &str) -> Result<()> {
        self.0.run(&[&["sbatch", "--wrap", command], flags].concat()).map(drop)
    }

    fn drain(&self) -> Result<SystemTime> {
        let ended = poll(PAUSE, || Ok(self.0.run(&["squeue", "--noheader"])?.is_empty()))?;
        let failed = self.0.run(&["squeue", "--noheader", "--states=FAILED"])?;
        ensure!(failed.is_empty(), "these jobs failed:\n{failed}");
        Ok(ended)
    }
}

impl Peer for Slurm {
    fn name(&mut self) -> Result<String> {
        let version = self.0.run(&["sinfo", "--version"])?;
        Ok(format!("Slurm {}, by `sbatch`", version.split_whitespace().last().unwrap_or_default()))
    }

    fn processes(&self) -> Result<Vec<u32>> {
        processes_named(&["slurm", "munged"])
    }

    fn tell_the_time(&mut self) -> Result<SystemTime> {
        self.submit(&["--output=time"], &CLOCK.join(" "))?;
        self.drain()?;
        read_clock(&self.0.read("time"))
    }

    fn run_separately(&mut self, count: u32) -> Result<SystemTime> {
        (0..count).try_for_each(|_| self.submit(&["--output=/dev/null"], NO_OP))?;
        self.drain()
    }

    fn run_replicas(&mut self, count: u32) -> Result<SystemTime> {
        self.submit(&["--output=/dev/null", &format!("--array=1-{count}")], NO_OP)?;
        self.drain()
    }
}
