//! Passes open files over a Unix socket. They go with one byte, since they cannot go alone.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

/// One for each cgroup controller.
const MOST: usize = 5;

/// At most [`MOST`].
pub fn send(socket: &impl AsRawFd, descriptors: &[impl AsRawFd]) -> io::Result<()> {
    let numbers: Vec<_> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let (byte, rights) = ([IoSlice::new(&[0])], [ControlMessage::ScmRights(&numbers)]);
    sendmsg::<()>(socket.as_raw_fd(), &byte, &rights, MsgFlags::MSG_NOSIGNAL, None)?;
    Ok(())
}

#[expect(unsafe_code, reason = "nix hands over descriptors as plain numbers")]
pub fn receive(socket: &impl AsRawFd) -> io::Result<Vec<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; MOST]));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(
        socket.as_raw_fd(),
        &mut buffers,
        Some(&mut space),
        MsgFlags::MSG_CMSG_CLOEXEC,
    )?;
    if message.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let numbers = message.cmsgs()?.flat_map(|part| match part {
        ControlMessageOwned::ScmRights(numbers) => numbers,
        _ => Vec::new(),
    });
    // SAFETY: the kernel has just opened them in this process, and nothing else knows of them.
    Ok(numbers.map(|number| unsafe { OwnedFd::from_raw_fd(number) }).collect())
}
