//! What answers on the server's socket: the leader's routes, or a standby's refusal.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, RwLock};
use std::task::{Context, Poll};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONNECTION, RETRY_AFTER};
use axum::response::{Html, IntoResponse, Response};
use axum::serve::Listener;
use slotwise_api::paths::STANDBY_HEADER;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tower::ServiceExt;

use crate::error::Refusal;
use crate::term::Term;

const NOT_LEADING: &str = "this server is starting, or is a standby, and does not lead yet";
const PAGE: &str = include_str!("standby.html");

#[derive(Clone, Default)]
pub struct Door(Arc<RwLock<State>>);

#[derive(Default)]
struct State {
    leader: Option<(Router, Term)>,
    connections: CancellationToken,
}

impl Door {
    pub fn open(&self, site: Router, term: Term) {
        self.0.write().unwrap().leader = Some((site.with_state(()), term));
    }

    /// Also breaks every connection, so that agents, watchers and shells go and find the leader.
    pub fn shut(&self) {
        std::mem::take(&mut *self.0.write().unwrap()).connections.cancel();
    }

    pub async fn answer(self, request: Request) -> Response {
        if request.uri().path() == "/healthz" {
            return "alive\n".into_response();
        }
        let leader = self.0.read().unwrap().leader.clone();
        if let Some((site, term)) = leader
            && term.confirm().await.is_ok()
        {
            return site.oneshot(request).await.into_response();
        }
        let accepted = request.headers().get(ACCEPT).and_then(|value| value.to_str().ok());
        let body = match accepted.is_some_and(|kinds| kinds.contains("text/html")) {
            true => (StatusCode::SERVICE_UNAVAILABLE, Html(PAGE)).into_response(),
            false => Refusal::unavailable(NOT_LEADING).into_response(),
        };
        // A new connection lets a load balancer choose again.
        let headers = [(CONNECTION, "close"), (RETRY_AFTER, "1"), (CACHE_CONTROL, "no-store")];
        (headers, [(STANDBY_HEADER, "true")], body).into_response()
    }

    pub fn watch<L>(&self, listener: L) -> Watched<L> {
        Watched { listener, door: self.clone() }
    }
}

/// A listener whose connections end when the door is shut.
pub struct Watched<L> {
    listener: L,
    door: Door,
}

impl<L: Listener> Listener for Watched<L> {
    type Io = Breakable<L::Io>;
    type Addr = L::Addr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        let (stream, peer) = self.listener.accept().await;
        // A token each, or every read of every connection would take one lock.
        let token = self.door.0.read().unwrap().connections.child_token();
        (Breakable { stream, broken: Box::pin(token.cancelled_owned()) }, peer)
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.listener.local_addr()
    }
}

pub struct Breakable<S> {
    stream: S,
    broken: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl<S: Unpin> Breakable<S> {
    fn whole(&mut self, context: &mut Context) -> io::Result<Pin<&mut S>> {
        match self.broken.as_mut().poll(context) {
            Poll::Pending => Ok(Pin::new(&mut self.stream)),
            Poll::Ready(()) => Err(io::Error::other("this server no longer leads")),
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Breakable<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.whole(context)?.poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Breakable<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.whole(context)?.poll_write(context, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.whole(context)?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.whole(context)?.poll_shutdown(context)
    }
}
