//! What an agent hands to a supervisor. It goes as two open files, so that it arrives whole or not
//! at all, and never holds the agent up.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::Plan;
use crate::runtime::descriptors;

pub struct Order {
    pub records: PathBuf,
    pub plan: Plan,
    /// Takes connections while it is on its way too.
    pub listener: UnixListener,
}

pub struct Packed([OwnedFd; 2]);

impl Packed {
    pub fn new(records: &Path, plan: &Plan, listener: UnixListener) -> io::Result<Self> {
        let mut file = File::from(memfd_create(c"plan", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(&serde_json::to_vec(&(records, plan))?)?;
        file.rewind()?;
        Ok(Self([file.into(), listener.into()]))
    }

    pub fn send(&self, channel: &impl AsRawFd) -> io::Result<()> {
        descriptors::send(channel, &self.0)
    }
}

impl Order {
    /// `None` once the agent has let go of the channel.
    pub fn receive(channel: &impl AsRawFd) -> Option<Self> {
        let [file, listener] = descriptors::receive(channel).ok()?.try_into().ok()?;
        let mut text = Vec::new();
        File::from(file).read_to_end(&mut text).ok()?;
        let (records, plan) = serde_json::from_slice(&text).ok()?;
        Some(Self { records, plan, listener: listener.into() })
    }
}
