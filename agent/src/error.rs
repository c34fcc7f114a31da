//! What ends an agent, and what ends an attempt.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use slotwise_api::agent::Fault;

/// Why an agent cannot go on. Its tasks do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the agent's data folder {}", path.display())]
    Data { path: PathBuf, source: io::Error },
    #[error("another agent is using the data folder {}", .0.display())]
    Locked(PathBuf),
    #[error(transparent)]
    BadUrl(#[from] slotwise_api::BadServerUrl),
    #[error("the join token has a character that no token has")]
    BadToken,
    #[error(
        "this agent has not joined yet, and needs --token or --token-file; \
         `slotwise resource add` prints the whole command"
    )]
    NoToken,
    #[error("the server refuses this agent: {0}")]
    Refused(String),
    #[error(
        "the server belongs to another cluster than the one this agent joined; \
         to join it, give the agent a new data folder"
    )]
    OtherCluster,
    #[error("cannot read this machine's hardware")]
    Discovery(#[source] io::Error),
    #[error(
        "no container engine answers at {host}: {cause}; start Docker, \
         or pass `--runtime process` to run tasks with this machine's own programs"
    )]
    NoEngine { host: String, cause: String },
    #[error("cannot run tasks on Kubernetes: {0}")]
    Kubernetes(String),
    #[error("tasks cannot be kept apart on this machine: {0}")]
    NoNamespaces(String),
}

/// Why an attempt did not succeed, in the line that its owner reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub fault: Fault,
    pub reason: String,
}

impl Failure {
    const LONGEST_REASON: usize = 500;

    pub fn new(fault: Fault, reason: impl Display) -> Self {
        let reason = reason.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        Self { fault, reason: reason.chars().take(Self::LONGEST_REASON).collect() }
    }

    pub fn stopped() -> Self {
        Self::new(Fault::Stopped, "stopped")
    }

    pub fn disk_full() -> Self {
        Self::new(Fault::Storage, "disk full: the node has no space left")
    }
}

pub trait OrFail<T> {
    /// Fails the attempt with "cannot `action`: the cause".
    fn or_fail(self, fault: Fault, action: impl Display) -> Result<T, Failure>;
}

impl<T> OrFail<T> for io::Result<T> {
    fn or_fail(self, fault: Fault, action: impl Display) -> Result<T, Failure> {
        self.map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull => Failure::disk_full(),
            _ => Failure::new(fault, format!("cannot {action}: {error}")),
        })
    }
}

/// Says what an I/O error was about, and keeps its kind.
pub fn about<E: Into<io::Error>>(subject: impl Display) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("{subject}: {error}"))
    }
}
