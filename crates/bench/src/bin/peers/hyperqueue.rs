//! HyperQueue, whose makers package only its Python API. That has a real server and worker inside.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::peer::{CLOCK, NO_OP, Peer, read_clock};

pub struct HyperQueue {
    driver: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    _folder: TempDir,
}

impl HyperQueue {
    pub fn start(installed: &Path, cores: usize) -> Result<Self> {
        let _folder = TempDir::with_prefix("hyperqueue-")?;
        let mut driver = Command::new(installed.join("hyperqueue/bin/python"))
            .args(["-c", include_str!("hyperqueue.py"), &cores.to_string(), NO_OP])
            .args(CLOCK)
            .current_dir(&_folder)
            .env("TQDM_DISABLE", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let questions = driver.stdin.take().context("no input")?;
        let answers = BufReader::new(driver.stdout.take().context("no output")?);
        Ok(Self { driver, questions, answers, _folder })
    }

    fn ask(&mut self, question: &str, count: u32) -> Result<String> {
        self.questions.write_all(format!("{question} {count}\n").as_bytes())?;
        let mut answer = String::new();
        ensure!(self.answers.read_line(&mut answer)? > 0, "its driver has ended");
        Ok(answer.trim().to_owned())
    }
}

impl Peer for HyperQueue {
    fn name(&mut self) -> Result<String> {
        Ok(format!("HyperQueue {}, by its API", self.ask("version", 0)?))
    }

    fn processes(&self) -> Result<Vec<u32>> {
        Ok(vec![self.driver.id()])
    }

    fn tell_the_time(&mut self) -> Result<SystemTime> {
        self.run_separately(0)
    }

    fn run_separately(&mut self, count: u32) -> Result<SystemTime> {
        read_clock(&self.ask("separate", count)?)
    }

    fn run_replicas(&mut self, count: u32) -> Result<SystemTime> {
        read_clock(&self.ask("replicas", count)?)
    }
}
