//! A small process that forks supervisors, since loading this program costs more than all the rest
//! of one. The agent cannot fork them itself, as it has threads. It ends when the agent does.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::sync::Mutex;

use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{ForkResult, dup2_stdin, fork};
use slotwise_api::agent::Fault;

use super::{NAME, OUTCOME, Outcome, serve};
use crate::THIS_PROGRAM;
use crate::error::Failure;
use crate::runtime::descriptors;
use crate::store::write_json;

/// The agent's end. The process is started when it is first needed, and again if it has gone.
pub struct Nursery {
    /// Shown by `ps`, to tell one agent's supervisors from another's.
    data: PathBuf,
    channel: Mutex<Option<UnixStream>>,
}

impl Nursery {
    pub fn new(data: &Path) -> Self {
        Self { data: data.to_owned(), channel: Mutex::default() }
    }

    /// `listener` takes connections while it is on its way too.
    pub(super) fn start(&self, records: &Path, listener: UnixListener) -> io::Result<()> {
        let request = [OwnedFd::from(File::open(records)?), listener.into()];
        let mut channel = self.channel.lock().unwrap();
        match &*channel {
            Some(open) if descriptors::send(open, &request).is_ok() => Ok(()),
            _ => descriptors::send(channel.insert(self.spawn()?), &request),
        }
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
    while let Ok(Ok([folder, listener])) =
        descriptors::receive(&io::stdin()).map(<[_; 2]>::try_from)
    {
        let Ok(records) = fs::read_link(format!("/proc/self/fd/{}", folder.as_raw_fd())) else {
            continue;
        };
        drop(folder);
        match is_child() {
            Ok(true) => {
                on_child_end(SigHandler::SigDfl);
                let moved = dup2_stdin(listener);
                return moved.map_or(ExitCode::FAILURE, |()| serve::main(&records));
            }
            Ok(false) => {}
            Err(error) => {
                let failure =
                    Failure::new(Fault::Start, format!("cannot start a supervisor: {error}"));
                let _ = write_json(&records.join(OUTCOME), &Outcome::from(failure));
            }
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
