//! The supervisor's side of a sandbox: it starts the sandbox's first process and listens to it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use nix::sched::CloneFlags;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, fchmod};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{Pid, getegid, geteuid};
use serde::{Deserialize, Serialize};
use slotwise_api::agent::{Fault, Grant};
use slotwise_units::{Bytes, Seconds};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;

use super::cgroup::Cgroups;
use super::init::{Init, Notice};
use super::mounts::{Mounts, detach_from_node, mount_proc};
use super::spawn::start_process;
use super::usage;
use crate::error::{Failure, OrFail, about};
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

pub struct Running {
    init: Pid,
    channel: UnixStream,
    output: PipeReader,
    cgroup: Cgroups,
    memory: Bytes,
}

impl Sandbox {
    /// The first process makes its mounts while this one makes the `claim` and the cgroups.
    pub fn start(self, entry: UnixListener, claim: impl Claim) -> Result<Running, Failure> {
        let running = self.fork_init(entry).or_fail(Fault::Start, "make the sandbox")?;
        let admit = |doors: Vec<File>| descriptors::send(&running.channel, &doors);
        let admitted = claim().and_then(|()| {
            running
                .cgroup
                .create(&self.grant)
                .and_then(admit)
                .or_fail(Fault::Start, "make the sandbox")
        });
        match admitted {
            Ok(()) => Ok(running),
            Err(failure) => {
                drop(running.channel);
                let _ = waitpid(running.init, None);
                running.cgroup.remove();
                Err(failure)
            }
        }
    }

    fn fork_init(&self, entry: UnixListener) -> io::Result<Running> {
        let (output, writer) = output_pipe()?;
        let (channel, far_end) = UnixStream::pair()?;
        let init = Init {
            sandbox: self,
            channel: far_end,
            entry,
            output: writer,
            cgroup_doors: OnceCell::new(),
            confines: true,
        };
        let (soft, hard) = getrlimit(Resource::RLIMIT_MEMLOCK)?;
        if self.locks_memory {
            // Where the agent may not raise the limit, the task gets the one that it has.
            let _ = setrlimit(Resource::RLIMIT_MEMLOCK, RLIM_INFINITY, RLIM_INFINITY);
        }
        let init = fork(self.mounts.is_some(), |entered| {
            // With its own copy open, it would never notice that the supervisor has gone.
            let _ = nix::unistd::close(channel.as_raw_fd());
            init.run(entered)
        });
        // This supervisor's next task may not lock memory.
        setrlimit(Resource::RLIMIT_MEMLOCK, soft, hard)?;
        let (cgroup, memory) = (self.cgroups.named(&self.name), self.grant.memory);
        Ok(Running { init: init?, channel, output, cgroup, memory })
    }
}

impl Running {
    pub async fn follow(self, recorder: &Recorder) -> Result<Outcome, Failure> {
        let Self { init, channel, output, cgroup, memory } = self;
        let measure = async || Some(usage::so_far(&cgroup, init.as_raw().cast_unsigned()));
        let heard = tokio::select! {
            heard = listen(channel, &output, recorder) => heard,
            never = recorder.meter.repeat(measure) => match never {},
        };
        let counted = match &heard {
            // The kernel takes a while over the namespaces, and only the supervisor need wait for that.
            Ok(Some((_, counted))) => *counted,
            _ => {
                let _ = waitpid(init, None);
                Usage::default()
            }
        };
        recorder.meter.record(usage::in_all(&cgroup, counted));
        let out_of_room = cgroup.ran_out_of_memory();
        let process_limit = cgroup.ran_out_of_processes();
        cgroup.remove();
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

/// Runs `child` in a new process, which if `isolated` is the first in new namespaces. It is told
/// whether entering them worked.
#[expect(unsafe_code, reason = "only clone starts a process in a new PID namespace directly")]
fn fork(isolated: bool, child: impl Fn(io::Result<()>) -> bool) -> io::Result<Pid> {
    let (uid, gid) = (geteuid(), getegid());
    let unprivileged = isolated && !uid.is_root();
    let mut flags = CloneFlags::empty();
    flags.set(
        CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC,
        isolated,
    );
    flags.set(CloneFlags::CLONE_NEWUSER, unprivileged);
    let enter = || {
        if unprivileged {
            fs::write("/proc/self/setgroups", "deny").map_err(about("setgroups"))?;
            fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")).map_err(about("uid_map"))?;
            fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")).map_err(about("gid_map"))?;
        }
        Ok(())
    };
    // SAFETY: helpers have one thread, and the child has its own copy of memory, as after a fork. Its
    // deepest recursion is one level for each name in a path, which the stack holds many times over.
    let pid = unsafe { start_process(flags, 1 << 20, || child(enter())) };
    pid.map_err(about("clone"))
}

/// Succeeds where sandboxes can be made, and otherwise prints why not.
pub fn probe_main() -> ExitCode {
    let complain = |error: &io::Error| eprintln!("{error}");
    let child = fork(true, |entered| {
        let mounted =
            entered.and_then(|()| detach_from_node()).and_then(|()| mount_proc(Path::new("/proc")));
        mounted.inspect_err(complain).is_ok()
    });
    match child.inspect_err(complain).map(|pid| waitpid(pid, None)) {
        Ok(Ok(WaitStatus::Exited(_, 0))) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
