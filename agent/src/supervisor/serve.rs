//! The supervisor's own process.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;

use nix::sys::wait::wait;
use slotwise_api::agent::{Fault, MAX_LOG};
use tokio::io::AsyncReadExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::Builder;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::mask::Masker;
use super::meter::Meter;
use super::order::Order;
use super::record::{Entry, Record};
use super::spool::Spool;
use super::{ENTRY, Outcome, Plan, USAGE, listen};
use crate::error::{Failure, OrFail};
use crate::now;
use crate::runtime::{Reusables, Running};

/// Its standard input is its channel to the agent, on which a byte says that it can take another order.
pub fn main() -> ExitCode {
    // Out of reach of the terminal's Ctrl-C. It cannot fail in a new child.
    let _ = nix::unistd::setsid();
    let runtime = Builder::new_current_thread().enable_all().build();
    let Ok(runtime) = runtime.inspect_err(|error| refuse(&io::stdin(), error)) else {
        return ExitCode::FAILURE;
    };
    let mut reusables = Reusables::default();
    while let Some(order) = Order::receive(&io::stdin()) {
        let is_spared = order.plan.program.spares_its_supervisor();
        let Ok(fault) = runtime.block_on(carry_out(order, &mut reusables)) else {
            return ExitCode::FAILURE;
        };
        let can_go_on = is_spared && fault != Some(Fault::Lost);
        while wait().is_ok() {}
        if !can_go_on || nix::unistd::write(io::stdin(), &[0]).is_err() {
            break;
        }
    }
    ExitCode::SUCCESS
}

/// Ends the order that is waiting, for a supervisor that cannot be had.
pub fn refuse(channel: &impl AsRawFd, error: &io::Error) {
    if let Some(order) = Order::receive(channel) {
        let failure = Failure::new(Fault::Start, format!("cannot start a supervisor: {error}"));
        let _ = Record::create(&order.records).and_then(|record| record.fail(failure));
    }
}

/// The agent takes the end of its connection as its cue to read the outcome, so that is written first.
async fn carry_out(
    Order { records, plan, listener }: Order,
    reusables: &mut Reusables,
) -> io::Result<Option<Fault>> {
    let agents = listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener))?;
    let record = Rc::new(Record::create(&records)?);
    let room = record.reserve().or_fail(Fault::Start, "record the start");
    let (running, recorder) = match room.and_then(|()| start(&records, plan, &record, reusables)) {
        Ok(started) => started,
        Err(failure) => return record.fail(failure.clone()).map(|()| Some(failure.fault)),
    };
    let finish = async {
        let outcome = running.follow(&recorder, reusables).await.unwrap_or_else(Outcome::from);
        recorder.close();
        let fault = outcome.failure.as_ref().map(|failure| failure.fault);
        record.add(&Entry::Ended { outcome, usage: recorder.meter.latest() }).map(|()| fault)
    };
    tokio::select! {
        recorded = finish => recorded,
        never = answer_agents(&agents, &recorder) => match never {},
    }
}

/// Makes it known, even after a power cut, that the command may have run.
fn claim(records: &Path) -> Result<(), Failure> {
    let synced = records.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all());
    synced.or_fail(Fault::Start, "record the start")
}

fn start(
    records: &Path,
    plan: Plan,
    record: &Rc<Record>,
    reusables: &mut Reusables,
) -> Result<(Running, Recorder), Failure> {
    let recorder =
        Recorder::new(records, &plan, record.clone()).or_fail(Fault::Start, "open the log")?;
    let entry =
        listen(records, ENTRY).and_then(|entry| entry.set_nonblocking(true).map(|()| entry));
    let entry = entry.or_fail(Fault::Start, "listen for shells")?;
    Ok((plan.program.start(entry, || claim(records), reusables)?, recorder))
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
    // The last news may have gone to a connection that only asked whether there is a supervisor.
    if recorder.has_news.get() {
        recorder.news.notify_one();
    }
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
    record: Rc<Record>,
    masker: RefCell<Masker>,
    spool: RefCell<Spool>,
    news: Notify,
    /// Whether there has ever been any.
    has_news: Cell<bool>,
    pub meter: Meter,
    /// Cancelled when the agent asks for the command to be stopped.
    pub stop: CancellationToken,
}

impl Recorder {
    fn new(records: &Path, plan: &Plan, record: Rc<Record>) -> io::Result<Self> {
        Ok(Self {
            record,
            masker: Masker::new(&plan.secrets).map_err(io::Error::other)?.into(),
            spool: Spool::open(&plan.log, MAX_LOG)?.into(),
            news: Notify::new(),
            has_news: Cell::new(false),
            meter: Meter::new(records.join(USAGE)),
            stop: CancellationToken::new(),
        })
    }

    /// A failing disk costs the start time, and must not cost the task its supervisor.
    pub fn started(&self) {
        let _ = self.record.add(&Entry::Started(now()));
        self.nudge();
    }

    pub fn output(&self, bytes: &[u8]) {
        self.spool.borrow_mut().write(&self.masker.borrow_mut().feed(bytes));
        self.nudge();
    }

    fn nudge(&self) {
        self.has_news.set(true);
        self.news.notify_one();
    }

    fn close(&self) {
        let mut spool = self.spool.borrow_mut();
        spool.write(&self.masker.borrow_mut().finish());
        spool.close();
    }
}
