//! The supervisor's side of a sandbox: it starts the sandbox's first process and listens to it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::net::Shutdown;
use std::num::NonZeroU32;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, fchmod};
use nix::sys::wait::wait;
use serde::{Deserialize, Serialize};
use slotwise_api::agent::{Fault, Grant};
use slotwise_units::{Bytes, Seconds};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;

use super::cgroup::Cgroups;
use super::first_process::{self, Host};
use super::init::{Init, Notice};
use super::mounting::{detach_from_node, mount_proc};
use super::mounts::Mounts;
use super::task_cgroups::TaskCgroups;
use super::usage;
use crate::error::{Failure, OrFail};
use crate::runtime::{Account, Claim, descriptors, out_of_memory};
use crate::supervisor::{Outcome, Recorder, Usage};

#[derive(Serialize, Deserialize)]
pub struct Sandbox {
    pub name: String,
    pub command: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub workdir: PathBuf,
    /// `None` stays the agent's user, who is then not root.
    pub account: Option<Account>,
    /// `None` where there are no namespaces.
    pub mounts: Option<Mounts>,
    pub cgroups: Cgroups,
    pub grant: Grant,
    /// Whether it may lock memory without limit, as RDMA needs.
    pub locks_memory: bool,
    pub grace: Seconds,
}

/// What a supervisor keeps from one task for the next.
#[derive(Default)]
pub struct Reusables {
    host: Host,
    cgroups: Option<TaskCgroups>,
}

pub struct Running {
    /// The first process's id, from when it exists.
    init: Arc<AtomicI32>,
    channel: UnixStream,
    output: PipeReader,
    cgroups: TaskCgroups,
    memory: Bytes,
}

impl Sandbox {
    /// The first process makes its mounts while this one makes the `claim` and the cgroups.
    pub fn start(
        self,
        entry: UnixListener,
        claim: impl Claim,
        reusables: &mut Reusables,
    ) -> Result<Running, Failure> {
        let (sandbox, init) = (Arc::new(self), Arc::<AtomicI32>::default());
        let (mut channel, output) = sandbox
            .start_init(init.clone(), entry, &mut reusables.host)
            .or_fail(Fault::Start, "make the sandbox")?;
        let Self { name, cgroups, grant, .. } = &*sandbox;
        let admit = |cgroups: TaskCgroups| match descriptors::send(&channel, &cgroups.doors) {
            // The first process has gone, and the channel says why.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(cgroups),
            sent => sent.map(|()| cgroups),
        };
        let admitted = claim().and_then(|()| {
            TaskCgroups::new(cgroups, name, grant, reusables.cgroups.take())
                .and_then(admit)
                .or_fail(Fault::Start, "make the sandbox")
        });
        let cgroups = admitted.inspect_err(|_| {
            let _ = channel.shutdown(Shutdown::Write);
            let _ = io::copy(&mut channel, &mut io::sink());
        })?;
        Ok(Running { init, channel, output, cgroups, memory: grant.memory })
    }

    /// Returns the channel to it, which ends when all of the sandbox has gone, and the task's output.
    fn start_init(
        self: &Arc<Self>,
        id: Arc<AtomicI32>,
        entry: UnixListener,
        host: &mut Host,
    ) -> io::Result<(UnixStream, PipeReader)> {
        let ((output, writer), (channel, far_end)) = (output_pipe()?, UnixStream::pair()?);
        let (sandbox, near_end) = (self.clone(), channel.as_raw_fd());
        host.give(move || {
            let ran = sandbox.run_init(&id, (near_end, &far_end), &entry, &writer);
            if let Err(failure) = ran.or_fail(Fault::Start, "make the sandbox") {
                Notice::Ended(failure.into(), Usage::default()).send(&far_end);
            }
        })?;
        Ok((channel, output))
    }

    fn run_init(
        &self,
        id: &AtomicI32,
        (near_end, far_end): (RawFd, &UnixStream),
        entry: &UnixListener,
        output: &PipeWriter,
    ) -> io::Result<()> {
        let (soft, hard) = getrlimit(Resource::RLIMIT_MEMLOCK)?;
        if self.locks_memory {
            // Where the agent may not raise the limit, the task gets the one that it has.
            let _ = setrlimit(Resource::RLIMIT_MEMLOCK, RLIM_INFINITY, RLIM_INFINITY);
        }
        let ran = first_process::run(self.mounts.is_some(), id, |entered| {
            // With its own copy open, it would never notice that the supervisor has gone.
            let _ = nix::unistd::close(near_end);
            let (Ok(channel), Ok(entry), Ok(output)) =
                (far_end.try_clone(), entry.try_clone(), output.try_clone())
            else {
                return false;
            };
            let cgroup_doors = OnceCell::new();
            Init { sandbox: self, channel, entry, output, cgroup_doors, confines: true }
                .run(entered)
        });
        // This supervisor's next task may not lock memory.
        setrlimit(Resource::RLIMIT_MEMLOCK, soft, hard)?;
        ran.map(drop)
    }
}

impl Running {
    pub async fn follow(
        self,
        recorder: &Recorder,
        reusables: &mut Reusables,
    ) -> Result<Outcome, Failure> {
        let Self { init, channel, output, cgroups, memory } = self;
        let measure = async || {
            let init = NonZeroU32::new(init.load(Ordering::Relaxed).cast_unsigned())?;
            Some(usage::so_far(&cgroups.groups, init.get()))
        };
        let heard = tokio::select! {
            heard = listen(channel, &output, recorder) => heard,
            never = recorder.meter.repeat(measure) => match never {},
        };
        let counted = match &heard {
            // The kernel takes a while over the namespaces, and only the supervisor need wait for that.
            Ok(Some((_, counted))) => Some(*counted),
            _ => {
                while wait().is_ok() {}
                None
            }
        };
        recorder.meter.record(usage::in_all(&cgroups.groups, counted.unwrap_or_default()));
        let out_of_room = cgroups.groups.ran_out_of_memory();
        let process_limit = cgroups.groups.ran_out_of_processes();
        let can_serve_again = counted.is_some() && !out_of_room && process_limit.is_none();
        reusables.cgroups = can_serve_again.then_some(cgroups).and_then(TaskCgroups::into_spare);
        drain(output, recorder);
        if let Some(limit) = process_limit {
            let note =
                format!("the task reached this node's limit of {limit} processes and threads");
            recorder.output(format!("\n[slotwise] {note}\n").as_bytes());
        }

        let lost = || Failure::new(Fault::Lost, "the task vanished: its sandbox was killed");
        let (mut outcome, _) = heard.or_fail(Fault::Lost, "follow the task")?.ok_or_else(lost)?;
        if out_of_room && outcome.exit_code != Some(0) && outcome.failure.is_none() {
            outcome.failure = Some(out_of_memory(memory));
        }
        Ok(outcome)
    }
}

/// Whoever the task is, it must be able to open /dev/stdout.
pub fn output_pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (output, writer) = io::pipe()?;
    fchmod(&writer, Mode::from_bits_truncate(0o666))?;
    Ok((output, writer))
}

/// After [`listen`]. It stops at the end, or where it would block.
pub fn drain(mut output: PipeReader, recorder: &Recorder) {
    let mut rest = Vec::new();
    let _ = output.read_to_end(&mut rest);
    recorder.output(&rest);
}

/// Records output until the sandbox's first process says how the command did, or ends without that.
pub async fn listen(
    channel: UnixStream,
    output: &PipeReader,
    recorder: &Recorder,
) -> io::Result<Option<(Outcome, Usage)>> {
    channel.set_nonblocking(true)?;
    let (notices, mut orders) = tokio::net::UnixStream::from_std(channel)?.into_split();
    let mut notices = BufReader::new(notices).lines();
    let mut output = pipe::Receiver::from_owned_fd(OwnedFd::from(output.try_clone()?))?;
    let (mut buffer, mut told) = (Vec::with_capacity(1 << 16), false);
    loop {
        tokio::select! {
            Ok(1..) = output.read_buf(&mut buffer) => {
                recorder.output(&buffer);
                buffer.clear();
            }
            () = recorder.stop.cancelled(), if !told => {
                told = true;
                let _ = orders.write_all(&[0]).await;
            }
            // An error is an end too: an order that was never read resets the connection.
            line = notices.next_line() => match line.ok().flatten() {
                None => return Ok(None),
                Some(line) => match serde_json::from_str(&line)? {
                    Notice::Started => recorder.started(),
                    Notice::Ended(outcome, counted) => return Ok(Some((outcome, counted))),
                },
            },
        }
    }
}

/// Succeeds where sandboxes can be made, and otherwise prints why not.
pub fn probe_main() -> ExitCode {
    let complain = |error: &io::Error| eprintln!("{error}");
    let ended = first_process::run(true, &AtomicI32::new(0), |entered| {
        let mounted =
            entered.and_then(|()| detach_from_node()).and_then(|()| mount_proc(Path::new("/proc")));
        mounted.inspect_err(complain).is_ok()
    });
    if ended.inspect_err(complain).unwrap_or(false) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
