//! The control socket.

use std::io;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{SinkExt, StreamExt};
use slotwise_api::Replaced;
use slotwise_api::agent::{CONNECT_PATH, FromAgent, PING_INTERVAL, SILENCE_LIMIT, ToAgent};
use slotwise_api::socket::Socket;
use tokio::time::{Instant, Interval, timeout};
use tokio_tungstenite::tungstenite::http::StatusCode;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::Error;
use crate::server::Server;

/// Both sides ping, so a server that is this quiet may be paused, and replaced.
const SUSPICIOUS: Duration = PING_INTERVAL.saturating_add(Duration::from_secs(1));

/// Why a connection has ended.
pub enum Break {
    /// Worth trying again.
    Lost(String),
    /// The server does not take the credential or the token.
    TurnedAway(Denial),
    Fatal(Error),
}

pub struct Denial {
    pub reason: String,
    /// Whether it was a credential that will never be good again.
    pub revoked: bool,
}

impl Denial {
    pub fn and(self, other: &Self) -> Self {
        Self { reason: format!("{}. Also, {}", self.reason, other.reason), ..self }
    }
}

impl From<Error> for Break {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<tungstenite::Error> for Break {
    fn from(error: tungstenite::Error) -> Self {
        Self::Lost(slotwise_api::with_remedy(error.to_string()))
    }
}

pub struct Connection {
    socket: Socket,
    pings: Interval,
    heard: Instant,
    server: Server,
    url: String,
    /// Kept here, so that it goes on while the agent does other things.
    replaced: BoxFuture<'static, ()>,
}

impl Connection {
    pub async fn open(server: &Server, token: &str) -> Result<Self, Break> {
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::BadToken.into());
        }
        let is_denial = |status| matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let (socket, url) = match server.dial_control(token).await {
            // The handshake does not wait for a refusal's body, so the reason is asked for.
            Err(tungstenite::Error::Http(answer)) if is_denial(answer.status()) => {
                return Err(match server.refusal(CONNECT_PATH, token).await {
                    Some(refusal) if is_denial(refusal.status) => Break::TurnedAway(Denial {
                        revoked: refusal.status == StatusCode::FORBIDDEN
                            && refusal.problem.is_some(),
                        reason: io::Error::from(refusal).to_string(),
                    }),
                    _ => Break::Lost(format!("the server answered {}", answer.status())),
                });
            }
            dialled => dialled?,
        };
        let mut pings = tokio::time::interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        pings.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let replaced = server.replaced(url.clone(), SUSPICIOUS);
        Ok(Self { socket, pings, heard: Instant::now(), server: server.clone(), url, replaced })
    }

    pub async fn send(
        &mut self,
        messages: impl IntoIterator<Item = FromAgent>,
    ) -> Result<(), Break> {
        for message in messages {
            let text =
                serde_json::to_string(&message).map_err(|error| Break::Lost(error.to_string()))?;
            within(SILENCE_LIMIT, self.socket.feed(Message::text(text))).await?;
        }
        within(SILENCE_LIMIT, self.socket.flush()).await
    }

    /// The next message. Dropping the future loses none.
    pub async fn receive(&mut self) -> Result<ToAgent, Break> {
        loop {
            let message = tokio::select! {
                biased;
                message = self.socket.next() => message,
                () = &mut self.replaced => return Err(Break::Lost(Replaced.to_string())),
                _ = self.pings.tick() => {
                    if self.heard.elapsed() > SILENCE_LIMIT {
                        return Err(silence());
                    }
                    within(SILENCE_LIMIT, self.socket.send(Message::Ping(Default::default()))).await?;
                    continue;
                }
            };
            self.heard = Instant::now();
            self.replaced = self.server.replaced(self.url.clone(), SUSPICIOUS);
            match message.transpose()? {
                None | Some(Message::Close(_)) => {
                    return Err(Break::Lost("the server closed the connection".to_owned()));
                }
                Some(Message::Text(text)) => match serde_json::from_str(&text) {
                    Ok(message) => return Ok(message),
                    Err(error) => tracing::warn!("cannot read a message from the server: {error}"),
                },
                Some(_) => {}
            }
        }
    }
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = tungstenite::Result<T>>,
) -> Result<T, Break> {
    Ok(timeout(limit, step).await.map_err(|_| silence())??)
}

fn silence() -> Break {
    Break::Lost("the server does not answer".to_owned())
}
