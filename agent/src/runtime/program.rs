//! A command as its supervisor has it.

use std::os::unix::net::UnixListener;

use serde::{Deserialize, Serialize};

use super::{Reusables, docker, pod, process};
use crate::error::Failure;
use crate::supervisor::{Outcome, Recorder};

/// What a supervisor starts.
#[derive(Serialize, Deserialize)]
pub enum Program {
    Process(Box<process::Sandbox>),
    Container(docker::Container),
    Pod(Box<process::Sandbox>),
}

pub enum Running {
    Process(Box<process::Running>),
    Container(docker::Container, UnixListener),
    Pod(pod::Running),
}

/// Records that the command may have run. It must succeed before the command starts.
pub trait Claim: FnOnce() -> Result<(), Failure> {}

impl<F: FnOnce() -> Result<(), Failure>> Claim for F {}

impl Program {
    /// Whether it leaves no thread of its own behind, so that the supervisor can take another.
    pub const fn spares_its_supervisor(&self) -> bool {
        matches!(self, Self::Process(_))
    }

    /// Agents connect to `entry`, which does not block, for each command that a user runs in it.
    pub fn start(
        self,
        entry: UnixListener,
        claim: impl Claim,
        reusables: &mut Reusables,
    ) -> Result<Running, Failure> {
        match self {
            Self::Process(sandbox) => {
                sandbox.start(entry, claim, reusables).map(Box::new).map(Running::Process)
            }
            Self::Container(container) => claim().map(|()| Running::Container(container, entry)),
            Self::Pod(sandbox) => {
                claim().and_then(|()| pod::Running::start(&sandbox, &entry)).map(Running::Pod)
            }
        }
    }
}

impl Running {
    /// Returns once nothing of the command runs any more, and all its output is recorded.
    pub async fn follow(
        self,
        recorder: &Recorder,
        reusables: &mut Reusables,
    ) -> Result<Outcome, Failure> {
        match self {
            Self::Process(running) => running.follow(recorder, reusables).await,
            Self::Container(container, entry) => container.run(recorder, entry).await,
            Self::Pod(running) => running.follow(recorder).await,
        }
    }
}
