//! The floor: starting the same programs with no system at all.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

use anyhow::{Result, ensure};

use crate::peer::{CLOCK, NO_OP, Peer, output, read_clock};

pub struct Bare {
    pub cores: usize,
}

impl Peer for Bare {
    fn name(&mut self) -> Result<String> {
        Ok("A bare spawn".to_owned())
    }

    fn processes(&self) -> Result<Vec<u32>> {
        Ok(Vec::new())
    }

    fn tell_the_time(&mut self) -> Result<SystemTime> {
        read_clock(&output(Command::new(CLOCK[0]).arg(CLOCK[1]))?)
    }

    fn run_separately(&mut self, count: u32) -> Result<SystemTime> {
        let taken = AtomicU32::new(0);
        let work = || {
            while taken.fetch_add(1, Ordering::Relaxed) < count {
                ensure!(Command::new(NO_OP).status()?.success(), "{NO_OP} failed");
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..self.cores).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("it does not panic"))
        })?;
        Ok(SystemTime::now())
    }

    fn run_replicas(&mut self, count: u32) -> Result<SystemTime> {
        self.run_separately(count)
    }
}
