//! The agent's side of a command in a running sandbox, and of a connection to one of its ports.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future, stream};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use slotwise_api::socket::Frame;
use slotwise_api::{Exec, MAX_CHUNK, Signal, TerminalSize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::visitors::window;
use crate::runtime::session::{Session, knock, task_ended};
use crate::runtime::{descriptors, ports};
use crate::store::Place;
use crate::{blocking, procfs};

/// The most that a pipe can hold. More than this after a command's end is from what it left running.
const LARGEST_PIPE: usize = 1 << 20;

pub async fn enter(place: &Place, exec: &Exec) -> io::Result<Session> {
    let mut init = knock(place).await?;
    let request = serde_json::to_string(exec)? + "\n";
    init.write_all(request.as_bytes()).await.map_err(|_| task_ended())?;
    let ends =
        init.async_io(Interest::READABLE, || descriptors::receive(&init)).await.unwrap_or_default();
    for end in &ends {
        fcntl(end, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    }
    let (input, output, errors) = match &ends[..] {
        [terminal] => (terminal, terminal, None),
        [input, output, errors] => (input, output, Some(errors)),
        _ => {
            return Err(match last_signal(init).await {
                Signal::Failed { message } => io::Error::other(message),
                _ => task_ended(),
            });
        }
    };
    let terminal = errors.is_none().then(|| input.try_clone()).transpose()?;
    let end = last_signal(init).boxed().shared();
    let output = bytes_until(output, end.clone())?.map(Frame::Data);
    let errors = errors.map(|errors| bytes_until(errors, end.clone())).transpose()?;
    let both = stream::select(output, stream::iter(errors).flatten().map(Frame::Errors));
    Ok(Session {
        input: Box::pin(pipe::Sender::from_owned_fd_unchecked(input.try_clone()?)?),
        output: both.chain(end.map(Frame::Signal).into_stream()).boxed(),
        resize: Box::new(move |size| {
            terminal.iter().for_each(|terminal| resize(terminal, size));
            future::ready(()).boxed()
        }),
    })
}

pub async fn connect(place: &Place, port: u16) -> io::Result<std::net::TcpStream> {
    // The supervisor made the socket, and all of the task descends from it.
    let supervisor =
        knock(place).await?.peer_cred()?.pid().filter(|&pid| pid > 0).ok_or_else(task_ended)?;
    blocking(move || {
        let processes = procfs::descendants(supervisor.cast_unsigned());
        ports::connect_to_own(port, &ports::sockets_of(processes.iter().map(|process| process.id)))
    })
    .await
}

async fn last_signal(init: UnixStream) -> Signal {
    let line = BufReader::new(init).lines().next_line().await.ok().flatten();
    line.and_then(|line| serde_json::from_str(&line).ok())
        .unwrap_or_else(|| Signal::failed(Session::TASK_ENDED))
}

/// What is written to `source` until `end`. A process that the command left behind may hold it open
/// for much longer.
fn bytes_until<End: Future + Clone + Send + 'static>(
    source: &OwnedFd,
    end: End,
) -> io::Result<stream::BoxStream<'static, Bytes>> {
    // A receiver does not try to read until the runtime has noticed that it could.
    let (waiting, direct) = (
        pipe::Receiver::from_owned_fd_unchecked(source.try_clone()?)?,
        File::from(source.try_clone()?),
    );
    let state = (waiting, direct, vec![0; MAX_CHUNK], LARGEST_PIPE);
    let chunks =
        stream::unfold(state, move |(mut waiting, mut direct, mut chunk, mut allowance)| {
            let end = end.clone();
            async move {
                let length = tokio::select! {
                    biased;
                    () = end.map(drop) => {
                        let length = direct.read(&mut chunk).ok()?;
                        allowance = allowance.checked_sub(length)?;
                        length
                    }
                    length = waiting.read(&mut chunk) => length.ok()?,
                };
                let bytes = Bytes::copy_from_slice(&chunk[..length]);
                (length > 0).then_some((bytes, (waiting, direct, chunk, allowance)))
            }
        });
    Ok(chunks.boxed())
}

#[expect(unsafe_code, reason = "nix does not wrap TIOCSWINSZ")]
fn resize(terminal: &OwnedFd, size: TerminalSize) {
    // SAFETY: the kernel only reads the structure, which outlives the call.
    unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &window(size)) };
}
