//! The detached process that runs one command at a time and keeps its output and exit status on disk.
//!
//! The agent binds a socket for the command and hands it to the supervisor, so from before the
//! command exists until after it is gone, connecting succeeds. The supervisor creates the command's
//! record before it starts anything. Those two facts tell any later agent, exactly, whether the command
//! has yet to run, may be running, or is over.

mod mask;
mod meter;
mod nursery;
mod order;
mod record;
mod serve;
mod spool;

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use slotwise_api::agent::Fault;
use slotwise_units::Timestamp;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::backoff::Backoff;
use crate::error::Failure;
use crate::files::Folder;
use crate::runtime::Program;
use crate::store::read_json;
pub use meter::Usage;
pub use nursery::{Nursery, main};
use order::Packed;
pub use record::Outcome;
use record::{Entry, Record};
pub use serve::Recorder;

/// The supervisor's `argv[0]`. It leaves out the product's name, so that stopping the agent by name
/// spares the tasks.
pub const NAME: &str = "task-supervisor";

const SOCKET: &str = "socket";
/// Where agents ask for a user's command to be run in the task.
const ENTRY: &str = "entry";
/// The latest measurement, while the command runs.
const USAGE: &str = "usage.json";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub program: Program,
    /// Output is appended here.
    pub log: PathBuf,
    pub secrets: Vec<String>,
}

/// The agent's end of a supervisor, which may be running, gone or not yet started.
pub struct Supervisor {
    records: PathBuf,
    /// What has been read of its [`Record`], in which nothing changes once it is there.
    started_at: OnceLock<Timestamp>,
    end: OnceLock<(Outcome, Option<Usage>)>,
}

impl Supervisor {
    pub fn at(records: &Path) -> Self {
        Self { records: records.to_owned(), started_at: OnceLock::new(), end: OnceLock::new() }
    }

    pub fn start(&self, plan: &Plan, nursery: &Nursery) -> io::Result<()> {
        nursery.start(&Packed::new(&self.records, plan, listen(&self.records, SOCKET)?)?)
    }

    /// Whether the command has had its one chance to run, or is having it.
    pub async fn has_begun(&self) -> bool {
        self.connect().await.is_some() || Record::exists(&self.records)
    }

    pub fn started_at(&self) -> Option<Timestamp> {
        if self.started_at.get().is_none() {
            self.read_on();
        }
        self.started_at.get().copied()
    }

    /// `None` until the command has been measured.
    pub fn usage(&self) -> Option<Usage> {
        self.read_on();
        self.end.get().map_or_else(|| read_json(&self.records.join(USAGE)).ok(), |end| end.1)
    }

    /// Waits until nothing of the command runs any more. It is stopped once `stop` is ready, and
    /// `news` is called when it has started and when there is more output.
    pub async fn wait(&self, stop: impl Future<Output = ()>, mut news: impl FnMut()) -> Outcome {
        let (mut stop, mut stopping) = (std::pin::pin!(stop), false);
        let mut outcome = None;
        while outcome.is_none()
            && let Some(mut socket) = self.connect().await
        {
            let mut nudges = [0; 256];
            loop {
                if stopping {
                    // If this fails, the supervisor has gone and the read says so.
                    let _ = socket.write_all(&[0]).await;
                }
                tokio::select! {
                    () = &mut stop, if !stopping => stopping = true,
                    read = socket.read(&mut nudges) => match read {
                        Ok(1..) => news(),
                        _ => break,
                    },
                }
            }
            outcome = self.outcome();
        }
        news();
        outcome.or_else(|| self.outcome()).unwrap_or_else(|| {
            let reason = "the task vanished: its supervisor was killed, or the node restarted";
            Failure::new(Fault::Lost, reason).into()
        })
    }

    fn outcome(&self) -> Option<Outcome> {
        self.read_on();
        self.end.get().map(|(outcome, _)| outcome.clone())
    }

    fn read_on(&self) {
        if self.end.get().is_some() {
            return;
        }
        for entry in Record::read(&self.records) {
            match entry {
                Entry::Started(at) => _ = self.started_at.set(at),
                Entry::Ended { outcome, usage } => _ = self.end.set((outcome, usage)),
            }
        }
    }

    /// `None` while the command does not run.
    pub async fn entry(&self) -> Option<UnixStream> {
        self.dial(ENTRY).await
    }

    /// `None` only where it is certain that there is no supervisor.
    async fn connect(&self) -> Option<UnixStream> {
        self.dial(SOCKET).await
    }

    async fn dial(&self, name: &str) -> Option<UnixStream> {
        let mut backoff = Backoff::default();
        loop {
            let dial = async {
                let folder = Folder::open(&self.records)?;
                UnixStream::connect(folder.path().join(name)).await
            };
            match dial.await.map_err(|error| error.kind()) {
                Ok(socket) => return Some(socket),
                Err(ErrorKind::NotFound | ErrorKind::ConnectionRefused) => return None,
                Err(_) => backoff.pause().await,
            }
        }
    }
}

fn listen(records: &Path, name: &str) -> io::Result<UnixListener> {
    // By way of the descriptor, because a socket's path is limited to about a hundred bytes.
    let folder = Folder::open(records)?;
    let socket = folder.path().join(name);
    let _ = fs::remove_file(&socket);
    UnixListener::bind(socket)
}
