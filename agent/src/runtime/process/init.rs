//! A sandbox's first process. It starts the command, and outlives everything that the command starts.

use std::cell::OnceCell;
use std::ffi::CString;
use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Pid, chdir};
use serde::{Deserialize, Serialize};
use slotwise_api::agent::Fault;

use super::confinement::Confinement;
use super::spawn::spawn;
use super::visitors::Visitors;
use super::{Mounts, Sandbox, pinning, usage};
use crate::error::{Failure, OrFail};
use crate::now;
use crate::procfs::descendants;
use crate::runtime::{descriptors, not_found};
use crate::supervisor::{Outcome, Usage};

/// The grace of what a command leaves running when it ends by itself.
const LEFTOVERS_GRACE: Duration = Duration::from_secs(2);
const KILL_INTERVAL: Duration = Duration::from_millis(100);

/// One line to the supervisor. A byte from it means stop, and its end means kill.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    Started,
    /// No process of the task is left. With what the kernel has counted for them all.
    Ended(Outcome, Usage),
}

impl Notice {
    pub fn send(&self, mut channel: &UnixStream) -> bool {
        let line = serde_json::to_string(self).unwrap_or_default() + "\n";
        channel.write_all(line.as_bytes()).is_ok()
    }
}

pub struct Init<'a> {
    pub sandbox: &'a Sandbox,
    pub channel: UnixStream,
    /// Where [`Visitors`] arrive.
    pub entry: UnixListener,
    pub output: PipeWriter,
    /// Only the command joins, so that running out of memory never costs it this process.
    /// Where they are not given, the command waits for the supervisor to send them.
    pub cgroup_doors: OnceCell<Vec<File>>,
    /// Whether to take a command's capabilities away. In a container it keeps those that it was given.
    pub confines: bool,
}

impl Init<'_> {
    pub fn run(&self, entered: io::Result<()>) -> bool {
        let ready = entered.and_then(|()| self.set_up()).or_fail(Fault::Start, "make the sandbox");
        if self.cgroup_doors.get().is_none() {
            let Ok(doors) = descriptors::receive(&self.channel) else { return false };
            self.cgroup_doors.get_or_init(|| doors.into_iter().map(File::from).collect());
        }
        let outcome = ready.and_then(|children| {
            let command = self.spawn()?;
            Notice::Started.send(&self.channel);
            let outcome = self.outlive(command, &children);
            self.sandbox.mounts.iter().for_each(Mounts::free_shared_memory);
            Ok(outcome)
        });
        Notice::Ended(outcome.unwrap_or_else(Outcome::from), usage::of_children())
            .send(&self.channel)
    }

    /// Returns what signals that a child has ended.
    fn set_up(&self) -> io::Result<SignalFd> {
        umask(Mode::from_bits_truncate(0o022));
        match &self.sandbox.mounts {
            Some(mounts) => mounts.enter(self.sandbox.account.as_ref())?,
            None => prctl::set_child_subreaper(true)?,
        }
        if !self.sandbox.cgroups.pins() {
            pinning::prefer(&self.sandbox.grant);
        }
        // The task may be the same user, and this process holds the log, the socket and the supervisor's
        // memory.
        prctl::set_dumpable(false)?;
        let children = SigSet::from(Signal::SIGCHLD);
        children.thread_block()?;
        Ok(SignalFd::with_flags(&children, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?)
    }

    /// What every process of the task goes through.
    pub fn confinement(&self) -> io::Result<Confinement> {
        let doors = self.cgroup_doors.get().map_or(&[][..], Vec::as_slice);
        Confinement::new(doors, self.confines, self.sandbox.account.as_ref())
    }

    /// Whether `program` is there at all. One folder in PATH that the task may not search turns
    /// "not found" into "denied".
    pub fn finds(&self, program: &str) -> bool {
        let Sandbox { environment, workdir, .. } = self.sandbox;
        if program.contains('/') {
            return workdir.join(program).exists();
        }
        let path = environment.get("PATH").map_or("", String::as_str);
        std::env::split_paths(path).any(|folder| workdir.join(folder).join(program).exists())
    }

    fn spawn(&self) -> Result<Pid, Failure> {
        let Sandbox { command: words, environment, workdir, mounts, account, .. } = self.sandbox;
        let program = words.first().map_or("", String::as_str);
        let start = || {
            let (confinement, input) = (self.confinement()?, File::open("/dev/null")?);
            let workdir = CString::new(workdir.as_os_str().as_bytes())?;
            let prepare = || confinement.enter().and_then(|()| chdir(&*workdir));
            mounts.iter().try_for_each(|mounts| mounts.unseal(account.as_ref()))?;
            // No process of the task exists yet, to meddle with one that shares this one's memory.
            spawn(words, environment, [input.as_fd(), self.output.as_fd()], prepare)
        };
        match start() {
            Ok(child) => Ok(child),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied)
                    && !self.finds(program) =>
            {
                Err(not_found(program))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let what = missing_interpreter(&workdir.join(program));
                Err(not_found(&format!(
                    "the interpreter that {program} names{}",
                    what.unwrap_or_default()
                )))
            }
            Err(error) => Err(error).or_fail(Fault::Start, format!("start {program}")),
        }
    }

    /// Waits until no process is left. The rest are ended when the command ends, and all of them
    /// when the supervisor says so or goes away.
    fn outlive(&self, command: Pid, children: &SignalFd) -> Outcome {
        let (mut outcome, mut stopped, mut listening) = (None, false, true);
        let mut kill_at: Option<Instant> = None;
        let mut visitors = Visitors::of(self);
        loop {
            while let Ok(Some(_)) = children.read_signal() {}
            let any_left = reap(|pid, status| {
                if pid == command {
                    outcome = Some(outcome_of(status, stopped));
                }
                visitors.ended(pid, exit_code(status));
            });
            if !any_left && let Some(outcome) = outcome {
                return outcome;
            }
            visitors.attend(stopped || outcome.is_some());
            match kill_at {
                Some(moment) if moment <= Instant::now() => self.signal_all(Signal::SIGKILL),
                None if stopped || outcome.is_some() => {
                    self.signal_all(Signal::SIGTERM);
                    let grace = if stopped { self.sandbox.grace.into() } else { LEFTOVERS_GRACE };
                    kill_at = Some(Instant::now() + grace);
                }
                _ => {}
            }
            let supervisor = listening.then(|| self.channel.as_fd());
            let sources =
                supervisor.into_iter().chain([children.as_fd()]).chain(visitors.sources());
            let mut sources: Vec<_> =
                sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            let timeout = PollTimeout::try_from(KILL_INTERVAL)
                .ok()
                .filter(|_| kill_at.is_some() || visitors.is_waiting());
            let _ = poll(&mut sources, timeout.unwrap_or(PollTimeout::NONE));
            if listening && sources[0].any() == Some(true) {
                stopped = true;
                if !matches!((&self.channel).read(&mut [0]), Ok(1)) {
                    (listening, kill_at) = (false, Some(Instant::now()));
                }
            }
        }
    }

    fn signal_all(&self, signal: Signal) {
        // To the first process of a PID namespace, -1 means all the others in it.
        let everyone = match self.sandbox.mounts {
            Some(_) => vec![-1],
            // Orphans are among them, because this process adopts those.
            None => descendants(std::process::id()).iter().map(|it| it.id.cast_signed()).collect(),
        };
        for pid in everyone {
            let _ = kill(Pid::from_raw(pid), signal);
        }
    }
}

/// Collects the children that have ended, and says whether any remain.
#[expect(unsafe_code, reason = "nix's waitpid loses a status whose signal is a real-time one")]
fn reap(mut ended: impl FnMut(Pid, i32)) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: it writes only to `status`.
        match Errno::result(unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) }) {
            Ok(0) => return true,
            Ok(pid) => ended(Pid::from_raw(pid), status),
            Err(_) => return false,
        }
    }
}

fn fatal_signal(status: i32) -> Option<u32> {
    libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status).cast_unsigned())
}

fn exit_code(status: i32) -> u32 {
    fatal_signal(status).map_or(libc::WEXITSTATUS(status).cast_unsigned(), |signal| 128 + signal)
}

fn outcome_of(status: i32, stopped: bool) -> Outcome {
    Outcome {
        at: now(),
        exit_code: Some(exit_code(status)),
        signal: fatal_signal(status),
        failure: stopped.then(Failure::stopped),
    }
}

/// What follows `#!`, quoted, for a script that can be read.
fn missing_interpreter(script: &std::path::Path) -> Option<String> {
    let mut start = [0; 256];
    let length = io::Read::read(&mut std::fs::File::open(script).ok()?, &mut start).ok()?;
    let text = String::from_utf8_lossy(&start[..length]);
    let line = text.strip_prefix("#!")?.split('\n').next()?;
    let remark = if line.ends_with('\r') { "; the script has Windows line ends" } else { "" };
    Some(format!(", {:?}{remark}", line.trim_start()))
}
