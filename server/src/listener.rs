//! Accepts connections, with TLS if the server has a certificate.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use crate::certificate::Certificate;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// A peer that has vanished, or has read nothing of what waits for it, is hung up on after this.
const STALL_LIMIT: Duration = Duration::from_secs(600);
/// The first byte of every TLS connection, and of no HTTP request.
const HANDSHAKE_RECORD: u8 = 22;
const USE_HTTPS: &[u8] = b"HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\n\
    Connection: close\r\n\r\n\
    {\"code\": \"bad_request\", \"message\": \"this server speaks TLS: use https://\"}\n";

type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub struct Listener {
    socket: TcpListener,
    certificate: Option<Arc<Certificate>>,
    /// Apart from the accepting, so that a slow client holds up nobody else.
    handshakes: JoinSet<Option<(Stream, SocketAddr)>>,
}

impl Listener {
    pub fn new(socket: TcpListener, certificate: Option<Arc<Certificate>>) -> Self {
        Self { socket, certificate, handshakes: JoinSet::new() }
    }
}

impl axum::serve::Listener for Listener {
    type Io = Stream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Stream, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = axum::serve::Listener::accept(&mut self.socket) => {
                    // Small messages matter most here, and Nagle's algorithm would hold each for 40 ms.
                    let _ = stream.set_nodelay(true);
                    let _ = limit_stalls(&stream);
                    let Some(certificate) = self.certificate.clone() else {
                        return (Either::Left(stream), peer);
                    };
                    self.handshakes.spawn(async move {
                        let greeted = timeout(HANDSHAKE_LIMIT, greet(stream, certificate)).await.ok()?;
                        let failed = |error: &io::Error| tracing::debug!("no TLS with {peer}: {error}");
                        Some((greeted.inspect_err(failed).ok()?, peer))
                    });
                }
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = done {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

fn limit_stalls(stream: &TcpStream) -> nix::Result<()> {
    setsockopt(stream, sockopt::TcpUserTimeout, &(STALL_LIMIT.as_millis() as u32))?;
    setsockopt(stream, sockopt::TcpKeepIdle, &(STALL_LIMIT.as_secs() as u32 / 2))?;
    setsockopt(stream, sockopt::KeepAlive, &true)
}

/// This machine may still speak plain HTTP: its own agent and its health checks reach the server by
/// an address that no certificate names, and nothing of theirs crosses a network.
async fn greet(mut stream: TcpStream, certificate: Arc<Certificate>) -> io::Result<Stream> {
    let mut start = [0; 4096];
    stream.peek(&mut start[..1]).await?;
    if start[0] == HANDSHAKE_RECORD {
        let config = tokio::task::spawn_blocking(move || certificate.current()).await?;
        return Ok(Either::Right(Box::new(TlsAcceptor::from(config).accept(stream).await?)));
    }
    if stream.peer_addr()?.ip() == stream.local_addr()?.ip() {
        return Ok(Either::Left(stream));
    }
    // Closing with the request unread would reset the connection, and lose the answer.
    let _ = stream.read(&mut start).await?;
    stream.write_all(USE_HTTPS).await?;
    Err(io::Error::other("it spoke plain HTTP"))
}
