//! The server's HTTP routes. Every request is repeated until the server has answered it.

#[cfg(test)]
mod tests;

use std::future::pending;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{Stream, StreamExt};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use slotwise_api::agent::{CONNECT_PATH, Launch, MAX_PIECE, Resource, Stored};
use slotwise_api::socket::{self, Socket};
use slotwise_api::{Problem, Proxies, Servers, Trust, root_cause};
use slotwise_units::AttemptId;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite;

use crate::Error;
use crate::backoff::Backoff;

pub const PIECE: usize = MAX_PIECE.0 as usize;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A transfer that has stalled for this long is started again from where it was.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
/// After this much silence, another server may have taken over.
const SUSPICIOUS: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Server {
    servers: Servers,
    trust: Trust,
    rejoined: Arc<Notify>,
}

impl Server {
    pub fn new(urls: &str, trust: Trust) -> Result<Self, Error> {
        // The control socket takes no proxy, so the routes beside it take none either.
        let servers = Servers::new(urls, &trust, Proxies::None)?;
        Ok(Self { servers, trust, rejoined: Arc::default() })
    }

    pub async fn dial(&self, path: &str, token: &str) -> tungstenite::Result<Socket> {
        Ok(self.dial_leader(path, token).await?.0)
    }

    /// The control socket, and the URL that it leads to. Requests that are under way start again,
    /// since they may be waiting for the server that the last socket lost.
    pub async fn dial_control(&self, token: &str) -> tungstenite::Result<(Socket, String)> {
        self.servers.doubt();
        let dialled = self.dial_leader(CONNECT_PATH, token).await?;
        self.rejoined.notify_waiters();
        Ok(dialled)
    }

    async fn dial_leader(&self, path: &str, token: &str) -> tungstenite::Result<(Socket, String)> {
        let base = self.leader().await?;
        let url = format!("{base}{path}");
        let dialled = timeout(CONNECT_TIMEOUT, socket::dial(&url, token, &self.trust)).await;
        Ok((dialled.map_err(|_| silence())??, base.to_owned()))
    }

    /// Ends if, after `patience`, a server other than the one at `url` is found to lead.
    pub fn replaced(&self, url: String, patience: Duration) -> BoxFuture<'static, ()> {
        let servers = self.servers.clone();
        Box::pin(
            async move { drop(servers.unless_replaced(&url, patience, pending::<()>()).await) },
        )
    }

    /// The answer to a plain request for a WebSocket's path, which is never a success.
    pub async fn refusal(&self, path: &str, token: &str) -> Option<Refusal> {
        let request = self.request(Method::GET, self.servers.last_leader(), path, token);
        Some(Refusal::read(request.timeout(CONNECT_TIMEOUT).send().await.ok()?).await)
    }

    /// The address of the interface that leads to the server, or for a server on this machine the
    /// one that leads out. Connecting a UDP socket asks the routing table and sends nothing.
    pub fn local_address(&self) -> Option<IpAddr> {
        const RESERVED_FOR_EXAMPLES: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);
        let towards = |peer: SocketAddr| {
            let socket =
                UdpSocket::bind(if peer.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
            socket.connect(peer).ok()?;
            Some(socket.local_addr().ok()?.ip())
        };
        let url = Url::parse(self.servers.last_leader()).ok()?;
        let direct = url.socket_addrs(|| None).ok()?.into_iter().find_map(towards)?;
        if direct.is_loopback() {
            return towards((RESERVED_FOR_EXAMPLES, 9).into()).or(Some(direct));
        }
        Some(direct)
    }

    /// One try: the server is waiting for this very request.
    pub async fn put_stream(
        &self,
        path: &str,
        token: &str,
        body: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> io::Result<()> {
        let request = self.request(Method::PUT, self.leader().await?, path, token);
        let response = request
            .body(reqwest::Body::wrap_stream(body))
            .send()
            .await
            .map_err(|error| io::Error::other(root_cause(&error)))?;
        if response.status().is_success() {
            Ok(())
        } else {
            Err(Refusal::read(response).await.into())
        }
    }

    async fn leader(&self) -> io::Result<&str> {
        self.servers.leader().await.map_err(io::Error::other)
    }

    fn request(&self, method: Method, base: &str, path: &str, token: &str) -> RequestBuilder {
        self.servers.http().request(method, format!("{base}{path}")).bearer_auth(token)
    }

    /// One step of an exchange with the server at `base`, which may be tried again if it fails.
    async fn step<T>(
        &self,
        base: &str,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> io::Result<T> {
        let step = timeout(STALL_TIMEOUT, self.servers.unless_replaced(base, SUSPICIOUS, step));
        let outcome = tokio::select! {
            biased;
            outcome = step => outcome.map_err(|_| silence()),
            () = self.rejoined.notified() => Err(silence()),
        };
        let outcome = outcome.and_then(|outcome| outcome.map_err(io::Error::other));
        let outcome =
            outcome.and_then(|it| it.map_err(|error| io::Error::other(root_cause(&error))));
        outcome.inspect_err(|_| self.servers.doubt())
    }
}

fn silence() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "the server does not answer")
}

/// The routes of one attempt.
pub struct Routes {
    pub server: Server,
    pub attempt: AttemptId,
    /// `None` after a restart, until the server has said that it still wants the attempt.
    pub token: watch::Receiver<Option<String>>,
}

impl Routes {
    pub async fn launch(&self) -> io::Result<Launch> {
        Ok(serde_json::from_slice(&self.exchange(Resource::Launch, 0, None).await?)?)
    }

    /// Sends one piece, and returns how much the server then holds.
    pub async fn put(&self, resource: Resource, offset: u64, piece: Bytes) -> io::Result<u64> {
        let answer = self.exchange(resource, offset, Some(piece)).await?;
        Ok(serde_json::from_slice::<Stored>(&answer)?.length.0)
    }

    /// Sends what the server lacks of the bytes that `source` gives, which must be the same each time.
    pub async fn upload<S: Stream<Item = io::Result<Bytes>> + Unpin>(
        &self,
        resource: Resource,
        source: impl Fn() -> io::Result<S>,
    ) -> io::Result<()> {
        const ROUNDS: usize = 5;
        for _ in 0..ROUNDS {
            if self.upload_once(resource, source()?).await? {
                return Ok(());
            }
        }
        Err(io::Error::other("the server keeps losing what it was sent"))
    }

    async fn upload_once(
        &self,
        resource: Resource,
        mut source: impl Stream<Item = io::Result<Bytes>> + Unpin,
    ) -> io::Result<bool> {
        let (mut offset, mut stored, mut more) = (0, 0, true);
        let mut buffer = bytes::BytesMut::new();
        while more || !buffer.is_empty() {
            while more && buffer.len() < PIECE {
                match source.next().await {
                    Some(chunk) => buffer.extend_from_slice(&chunk?),
                    None => more = false,
                }
            }
            let piece = buffer.split_to(buffer.len().min(PIECE)).freeze();
            let end = offset + piece.len() as u64;
            if end > stored {
                stored = self.put(resource, offset, piece).await?;
            }
            if stored < end {
                return Ok(false);
            }
            offset = end;
        }
        Ok(true)
    }

    /// The resource's bytes, resumed wherever the connection breaks.
    pub fn download(&self, resource: Resource) -> impl Stream<Item = io::Result<Bytes>> {
        futures_util::stream::try_unfold((0, None), move |(offset, mut open)| async move {
            let mut backoff = Backoff::default();
            loop {
                let (base, mut response) = match open.take() {
                    Some(open) => open,
                    None => self.send(resource, offset, None).await?,
                };
                match self.server.step(base, response.chunk()).await {
                    Ok(Some(chunk)) => {
                        let next = (offset + chunk.len() as u64, Some((base, response)));
                        return Ok(Some((chunk, next)));
                    }
                    Ok(None) => return Ok(None),
                    Err(_) => backoff.pause().await,
                }
            }
        })
    }

    async fn exchange(
        &self,
        resource: Resource,
        offset: u64,
        body: Option<Bytes>,
    ) -> io::Result<Bytes> {
        let mut backoff = Backoff::default();
        loop {
            let (base, response) = self.send(resource, offset, body.clone()).await?;
            match self.server.step(base, response.bytes()).await {
                Ok(answer) => return Ok(answer),
                Err(_) => backoff.pause().await,
            }
        }
    }

    async fn send(
        &self,
        resource: Resource,
        offset: u64,
        body: Option<Bytes>,
    ) -> io::Result<(&str, Response)> {
        let path = format!("{}?offset={offset}", resource.path(self.attempt));
        let mut backoff = Backoff::default();
        loop {
            let token = self.current_token().await?;
            let sent = async {
                let base = self.server.leader().await?;
                let request = |method| self.server.request(method, base, &path, &token);
                let request = match &body {
                    Some(body) => request(Method::PUT).body(body.clone()),
                    None => request(Method::GET),
                };
                io::Result::Ok((base, self.server.step(base, request.send()).await?))
            };
            match sent.await {
                Ok((base, response)) if response.status().is_success() => {
                    return Ok((base, response));
                }
                Ok((_, response)) => match Refusal::read(response).await {
                    refusal if refusal.is_final() => return Err(refusal.into()),
                    refusal => {
                        self.server.servers.doubt();
                        tracing::warn!("{path}: {}", io::Error::from(refusal));
                    }
                },
                Err(error) => tracing::debug!("{path}: {error}"),
            }
            backoff.pause().await;
        }
    }

    async fn current_token(&self) -> io::Result<String> {
        let mut token = self.token.clone();
        let known = token.wait_for(Option::is_some).await.map_err(io::Error::other)?;
        Ok(known.clone().unwrap_or_default())
    }
}

/// An answer that is no success.
pub struct Refusal {
    pub status: StatusCode,
    pub problem: Option<Problem>,
}

impl Refusal {
    async fn read(response: Response) -> Self {
        Self { status: response.status(), problem: response.json().await.ok() }
    }

    /// While the server is away, a proxy or another cluster's server may answer anything in its
    /// place, and that must not cost a task its output. Only a size limit is believed of anyone.
    fn is_final(&self) -> bool {
        let ours = self.problem.is_some() && self.status != StatusCode::UNAUTHORIZED;
        (ours && self.status.is_client_error()) || self.status == StatusCode::PAYLOAD_TOO_LARGE
    }
}

impl From<Refusal> for io::Error {
    fn from(Refusal { status, problem }: Refusal) -> Self {
        Self::other(
            problem.map_or_else(|| format!("the server answered {status}"), |it| it.message),
        )
    }
}
