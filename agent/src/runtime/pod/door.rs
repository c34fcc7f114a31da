//! The socket between a Pod's two containers. The task's greets whoever connects.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::runtime::descriptors;
use crate::runtime::process::Cgroups;

/// The same in both containers.
pub const DOOR_FOLDER: &str = "/.slotwise/door";

/// What the image and the kubelet have given the task's container. Its root folder comes with it.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub environment: BTreeMap<String, String>,
    pub workdir: PathBuf,
    pub uid: u32,
    pub gid: u32,
    pub cgroups: Cgroups,
}

pub fn path() -> PathBuf {
    Path::new(DOOR_FOLDER).join("socket")
}

pub fn knock() -> io::Result<(UnixStream, Greeting, OwnedFd)> {
    let stream = UnixStream::connect(path())?;
    let (greeting, [root]) = receive(&stream)?;
    Ok((stream, greeting, root))
}

pub fn send(
    mut stream: &UnixStream,
    message: &impl Serialize,
    files: &[BorrowedFd],
) -> io::Result<()> {
    descriptors::send(stream, files)?;
    let text = serde_json::to_vec(message)?;
    stream.write_all(&(text.len() as u64).to_be_bytes())?;
    stream.write_all(&text)
}

/// Reads no further than the message's end.
pub fn receive<T: DeserializeOwned, const N: usize>(
    mut stream: &UnixStream,
) -> io::Result<(T, [OwnedFd; N])> {
    let files = descriptors::receive(stream)?.try_into();
    let files = files.map_err(|_| io::ErrorKind::UnexpectedEof)?;
    let (mut length, mut text) = ([0; 8], Vec::new());
    stream.read_exact(&mut length)?;
    stream.take(u64::from_be_bytes(length)).read_to_end(&mut text)?;
    Ok((serde_json::from_slice(&text)?, files))
}
