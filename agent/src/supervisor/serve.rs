//! The supervisor's own process.

use std::cell::RefCell;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use slotwise_api::agent::{Fault, MAX_LOG};
use tokio::io::AsyncReadExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::mask::Masker;
use super::meter::Meter;
use super::spool::Spool;
use super::{ENTRY, OUTCOME, Outcome, PLAN, Plan, STARTED, USAGE, listen};
use crate::error::{Failure, OrFail};
use crate::now;
use crate::store::{read_json, write_json};

/// Set aside for the outcome beforehand, so that it can be written on a full disk.
const OUTCOME_ROOM: usize = 4096;

pub fn main(records: &Path) -> ExitCode {
    // Out of reach of the terminal's Ctrl-C. It cannot fail in a new child.
    let _ = nix::unistd::setsid();
    let run = || {
        let mut file = File::create_new(records.join(OUTCOME))?;
        let outcome = file
            .write_all(&[b' '; OUTCOME_ROOM])
            .or_fail(Fault::Start, "record the start")
            .and_then(|()| supervise(records));
        file.write_all_at(&serde_json::to_vec(&outcome.unwrap_or_else(Outcome::from))?, 0)
    };
    if run().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Makes it known, even after a power cut, that the command may have run.
fn claim(records: &Path) -> Result<(), Failure> {
    let synced = records.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all());
    synced.or_fail(Fault::Start, "record the start")
}

fn supervise(records: &Path) -> Result<Outcome, Failure> {
    let plan: Plan = read_json(&records.join(PLAN)).or_fail(Fault::Start, "read the plan")?;
    let recorder = Recorder::new(records, &plan).or_fail(Fault::Start, "open the log")?;
    let entry =
        listen(records, ENTRY).and_then(|entry| entry.set_nonblocking(true).map(|()| entry));
    let entry = entry.or_fail(Fault::Start, "listen for shells")?;
    // Before the runtime exists, because it may fork.
    let running = plan.program.start(entry, || claim(records))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.or_fail(Fault::Start, "start the supervisor")?.block_on(async {
        let listener = inherited_listener().or_fail(Fault::Start, "listen for the agent")?;
        tokio::select! {
            outcome = running.follow(&recorder) => outcome,
            never = answer_agents(&listener, &recorder) => match never {},
        }
    });
    recorder.close();
    outcome
}

fn inherited_listener() -> io::Result<UnixListener> {
    let listener =
        std::os::unix::net::UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    UnixListener::from_std(listener)
}

async fn answer_agents(listener: &UnixListener, recorder: &Recorder) -> Infallible {
    loop {
        if let Ok((agent, _)) = listener.accept().await {
            answer(agent, recorder).await;
        }
    }
}

/// A byte to the agent means that there is news on disk, and a byte from it means stop.
async fn answer(mut agent: UnixStream, recorder: &Recorder) {
    let mut heard = [0; 256];
    recorder.news.notify_one();
    if agent.writable().await.is_err() {
        return;
    }
    loop {
        tokio::select! {
            read = agent.read(&mut heard) => match read {
                Ok(1..) => recorder.stop.cancel(),
                _ => return,
            },
            // A full socket holds news enough.
            () = recorder.news.notified() => drop(agent.try_write(&[0])),
        }
    }
}

/// Where a runtime tells the supervisor what its command does.
pub struct Recorder {
    records: PathBuf,
    masker: RefCell<Masker>,
    spool: RefCell<Spool>,
    news: Notify,
    pub meter: Meter,
    /// Cancelled when the agent asks for the command to be stopped.
    pub stop: CancellationToken,
}

impl Recorder {
    fn new(records: &Path, plan: &Plan) -> io::Result<Self> {
        Ok(Self {
            records: records.to_owned(),
            masker: Masker::new(&plan.secrets).map_err(io::Error::other)?.into(),
            spool: Spool::open(&plan.log, MAX_LOG)?.into(),
            news: Notify::new(),
            meter: Meter::new(records.join(USAGE)),
            stop: CancellationToken::new(),
        })
    }

    /// A full disk costs the start time, and must not cost the task its supervisor.
    pub fn started(&self) {
        let _ = write_json(&self.records.join(STARTED), &now());
        self.news.notify_one();
    }

    pub fn output(&self, bytes: &[u8]) {
        self.spool.borrow_mut().write(&self.masker.borrow_mut().feed(bytes));
        self.news.notify_one();
    }

    fn close(self) {
        let mut spool = self.spool.into_inner();
        spool.write(&self.masker.into_inner().finish());
        spool.close();
    }
}
