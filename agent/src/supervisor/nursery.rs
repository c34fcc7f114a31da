//! A small process that forks supervisors, since loading this program costs more than all the rest
//! of one. The agent cannot fork them itself, as it has threads. It ends when the agent does.

use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::sync::{Arc, Mutex};

use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{ForkResult, dup2_stdin, fork};
use tokio::io::AsyncReadExt;

use super::order::Packed;
use super::{NAME, serve};
use crate::THIS_PROGRAM;
use crate::runtime::descriptors;

/// How many supervisors wait for another command. A new one costs a fork, and a fault for each page.
const MOST_IDLE: usize = 4;

/// The agent's end. The process is started when it is first needed, and again if it has gone.
pub struct Nursery {
    /// Shown by `ps`, to tell one agent's supervisors from another's.
    data: PathBuf,
    channel: Mutex<Option<UnixStream>>,
    /// The channels of supervisors that are done. Each ends when its own is closed.
    idle: Arc<Mutex<Vec<tokio::net::UnixStream>>>,
}

impl Nursery {
    pub fn new(data: &Path) -> Self {
        Self { data: data.to_owned(), channel: Mutex::default(), idle: Arc::default() }
    }

    pub(super) fn start(&self, order: &Packed) -> io::Result<()> {
        let mut waiting = std::iter::from_fn(|| self.idle.lock().unwrap().pop());
        let taker = waiting.find(|supervisor| order.send(supervisor).is_ok());
        let mut supervisor = taker.map_or_else(|| self.start_anew(order), Ok)?;
        let idle = self.idle.clone();
        tokio::spawn(async move {
            if supervisor.read_u8().await.is_ok() {
                let mut idle = idle.lock().unwrap();
                idle.push(supervisor);
                idle.truncate(MOST_IDLE);
            }
        });
        Ok(())
    }

    fn start_anew(&self, order: &Packed) -> io::Result<tokio::net::UnixStream> {
        let (supervisor, far_end) = UnixStream::pair()?;
        order.send(&supervisor)?;
        supervisor.set_nonblocking(true)?;
        let (supervisor, request) = (tokio::net::UnixStream::from_std(supervisor)?, [far_end]);
        let mut channel = self.channel.lock().unwrap();
        if channel.as_ref().is_none_or(|open| descriptors::send(open, &request).is_err()) {
            descriptors::send(channel.insert(self.spawn()?), &request)?;
        }
        Ok(supervisor)
    }

    fn spawn(&self) -> io::Result<UnixStream> {
        let (channel, far_end) = UnixStream::pair()?;
        let mut command = tokio::process::Command::new(THIS_PROGRAM);
        command.arg0(NAME).arg(&self.data).env_clear().current_dir("/");
        command.stdin(OwnedFd::from(far_end)).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        tokio::spawn(async move { child.wait().await });
        Ok(channel)
    }
}

/// Returns in each supervisor too, when that is done.
pub fn main() -> ExitCode {
    let _ = nix::sys::prctl::set_name(c"task-supervisor");
    close_inherited();
    on_child_end(SigHandler::SigIgn);
    while let Ok(Ok([channel])) = descriptors::receive(&io::stdin()).map(<[_; 1]>::try_from) {
        match is_child() {
            Ok(true) => {
                on_child_end(SigHandler::SigDfl);
                return dup2_stdin(channel).map_or(ExitCode::FAILURE, |()| serve::main());
            }
            Ok(false) => {}
            Err(error) => serve::refuse(&channel, &error),
        }
    }
    ExitCode::SUCCESS
}

#[expect(unsafe_code, reason = "the standard library has no fork")]
fn is_child() -> io::Result<bool> {
    // SAFETY: this process has one thread, so no lock can be held across the fork.
    Ok(matches!(unsafe { fork() }?, ForkResult::Child))
}

/// A child whose end is ignored leaves no zombie, and no status to wait for.
#[expect(unsafe_code, reason = "nix has no safe way to set how a signal is handled")]
fn on_child_end(handling: SigHandler) {
    // SAFETY: it is given only the default and ignoring, which run no code of ours.
    let _ = unsafe { signal(Signal::SIGCHLD, handling) };
}

/// Whatever started the agent may have left it a lock or a pipe, which no task must get or hold open.
fn close_inherited() {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // One of them was the listing's own, and is closed already.
        let _ = nix::unistd::close(descriptor);
    }
}
