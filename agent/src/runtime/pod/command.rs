//! The supervisor's side of a command in the task's container.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};

use slotwise_api::agent::Fault;
use slotwise_units::Bytes;

use super::{door, path_of};
use crate::error::{Failure, OrFail};
use crate::runtime::out_of_memory;
use crate::runtime::process::{Cgroups, Sandbox, drain, listen, output_pipe};
use crate::supervisor::{Outcome, Recorder, Usage};

pub struct Running {
    channel: UnixStream,
    output: PipeReader,
    /// Reached by way of the container's root.
    cgroups: Cgroups,
    _root: OwnedFd,
    memory: Bytes,
}

impl Running {
    pub fn start(sandbox: &Sandbox, entry: &UnixListener) -> Result<Self, Failure> {
        let start = || {
            let (channel, greeting, root) = door::knock()?;
            let (output, writer) = output_pipe()?;
            door::send(&channel, sandbox, &[entry.as_fd(), writer.as_fd()])?;
            let cgroups = greeting.cgroups.under(&path_of(&root));
            io::Result::Ok(Self {
                channel,
                output,
                cgroups,
                _root: root,
                memory: sandbox.grant.memory,
            })
        };
        start().or_fail(Fault::Lost, "reach the task's container")
    }

    pub async fn follow(self, recorder: &Recorder) -> Result<Outcome, Failure> {
        let Self { channel, output, cgroups, _root, memory } = self;
        let usage = || {
            let (cpu_milliseconds, memory) =
                cgroups.cpu_milliseconds().zip(cgroups.memory_in_use())?;
            Some(Usage { cpu_milliseconds, memory, ..Usage::default() })
        };
        let heard = tokio::select! {
            heard = listen(channel, &output, recorder) => heard,
            never = recorder.meter.repeat(async || usage()) => match never {},
        };
        usage().into_iter().for_each(|usage| recorder.meter.record(usage));
        drain(output, recorder);
        // On version 2 of cgroups, running out of memory kills the whole container. The agent puts
        // this right if the kubelet gives another cause.
        let killed = || out_of_memory(memory);
        let (mut outcome, _) = heard.or_fail(Fault::Lost, "follow the task")?.ok_or_else(killed)?;
        if cgroups.ran_out_of_memory() && outcome.exit_code != Some(0) && outcome.failure.is_none()
        {
            outcome.failure = Some(killed());
        }
        Ok(outcome)
    }
}
