//! Reaches whichever server leads, by HTTP or by a WebSocket.

mod routes;
#[cfg(test)]
mod tests;

use std::future::pending;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::Stream;
use futures_util::future::BoxFuture;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
pub use routes::{PIECE, Routes};
use slotwise_api::agent::CONNECT_PATH;
use slotwise_api::socket::{self, Socket};
use slotwise_api::{Problem, Proxies, Servers, Trust, root_cause};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite;

use crate::Error;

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
