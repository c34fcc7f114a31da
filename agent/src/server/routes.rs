//! One attempt's routes. Every request is repeated until the server has answered it.

use std::io;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use reqwest::{Method, Response};
use slotwise_api::agent::{Launch, MAX_PIECE, Resource, Stored};
use slotwise_units::AttemptId;
use tokio::sync::watch;

use super::{Refusal, Server};
use crate::backoff::Backoff;

pub const PIECE: usize = MAX_PIECE.0 as usize;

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
