//! The first process of a task's container. It runs the commands that the sidecar sends, one after
//! another, and ends when the sidecar does.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::{env, io};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{getegid, geteuid};

use super::door::{self, Greeting};
use crate::procfs::descendants;
use crate::runtime::ports::sockets_of;
use crate::runtime::process::{Cgroups, Init};

pub const SERVE: &str = "first";
pub const LIST_SOCKETS: &str = "sockets";

pub fn serve() -> io::Result<()> {
    // Once there is a sidecar, it hears the kubelet's signal too, and stops the task in good order.
    let stop = SigSet::from(Signal::SIGTERM);
    stop.thread_block()?;
    let stop = SignalFd::with_flags(&stop, SfdFlags::SFD_CLOEXEC)?;
    let door = UnixListener::bind(door::path())?;
    let Some(sidecar) = admit(&door, stop.as_fd())? else { return Ok(()) };
    while let Some(channel) = admit(&door, sidecar.as_fd())? {
        let (sandbox, [entry, output]) = door::receive(&channel)?;
        let (entry, output) = (entry.into(), output.into());
        let cgroup_doors = Vec::new().into();
        Init { sandbox: &sandbox, channel, entry, output, cgroup_doors, confines: false }
            .run(Ok(()));
    }
    Ok(())
}

/// The next caller, unless `end` can be read first.
fn admit(door: &UnixListener, end: BorrowedFd) -> io::Result<Option<UnixStream>> {
    let mut sources = [end, door.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
    while poll(&mut sources, PollTimeout::NONE).is_err() {}
    if sources[0].any() != Some(false) {
        return Ok(None);
    }
    let (caller, _) = door.accept()?;
    let texts = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let greeting = Greeting {
        environment: texts.collect(),
        workdir: env::current_dir()?,
        uid: geteuid().as_raw(),
        gid: getegid().as_raw(),
        cgroups: Cgroups::own(),
    };
    door::send(&caller, &greeting, &[super::open_root()?.as_fd()])?;
    Ok(Some(caller))
}

/// Run as a visitor, because the sidecar cannot see the task's processes.
pub fn list_sockets() {
    for inode in sockets_of(descendants(1).iter().map(|process| process.id)) {
        println!("socket:[{inode}]");
    }
}
