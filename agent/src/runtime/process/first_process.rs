//! Starts a sandbox's first process without copying the supervisor. The copy, and the faults that
//! follow it on both sides, would be a tenth of all that a short task costs.
//!
//! The process has the supervisor's memory, and stands in for one of its threads, which sleeps until
//! the process has gone. So it has that thread's local storage to itself, and can do all that a thread
//! can. Its open files are its own: none may pass between the two inside a value.

use std::fs;
use std::io;
use std::sync::atomic::AtomicI32;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use nix::sched::CloneFlags;
use nix::sys::prctl;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{getegid, geteuid};

use super::spawn::start_process;
use crate::error::about;

const STACK: usize = 1 << 20;

type Work = Box<dyn FnOnce() + Send>;

/// The thread, which is started when it is first needed. A process that is killed may leave it in
/// disorder, so the supervisor then takes no other task.
#[derive(Default)]
pub struct Host(Option<Sender<Work>>);

impl Host {
    /// Has the thread do `work` once it is done with the last.
    pub fn give(&mut self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let sender = match self.0.take() {
            Some(sender) => sender,
            None => {
                let (sender, queue) = channel::<Work>();
                thread::Builder::new().spawn(|| queue.into_iter().for_each(|work| work()))?;
                sender
            }
        };
        self.0.insert(sender).send(Box::new(work)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// Runs `child` to its end in a new process, which if `isolated` is the first in new namespaces. It is
/// told whether entering them worked, and its id is put in `id`. Returns whether it ended well.
#[expect(unsafe_code, reason = "only clone starts a process in a new PID namespace directly")]
pub fn run(
    isolated: bool,
    id: &AtomicI32,
    child: impl Fn(io::Result<()>) -> bool,
) -> io::Result<bool> {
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
            // The last sandbox closed this memory to its task, and with it these files.
            prctl::set_dumpable(true)?;
            fs::write("/proc/self/setgroups", "deny").map_err(about("setgroups"))?;
            fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")).map_err(about("uid_map"))?;
            fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")).map_err(about("gid_map"))?;
        }
        Ok(())
    };
    // SAFETY: the child closes only files that it has opened, and leaves none in shared values. Its
    // deepest recursion is one level for each name in a path, which the stack holds many times over.
    let pid = unsafe { start_process(flags, STACK, id, || child(enter())) };
    Ok(matches!(waitpid(pid.map_err(about("clone"))?, None), Ok(WaitStatus::Exited(_, 0))))
}
