//! One agent's WebSocket, from its hello to its silence.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::get;
use futures_util::SinkExt;
use slotwise_api::ProblemCode;
use slotwise_api::agent::{
    AttemptReport, CONNECT_PATH, FromAgent, Hello, PING_INTERVAL, Phase, SILENCE_LIMIT, ToAgent,
};
use slotwise_units::Bytes;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use super::{Routes, Shared, access};
use crate::app::App;
use crate::audit_log::Asked;
use crate::blobs::Blob;
use crate::control::{Control, LaunchFacts, LinkId};
use crate::error::{Refusal, Result};
use crate::joining::Dialler;
use crate::launch;
use crate::links::Outgoing;
use crate::model::{Remains, Report};
use crate::secrets::hash;

/// Thousands of agents each hold one of these, and their messages are small.
const READ_BUFFER: usize = 4096;
/// In bytes. A connection keeps a buffer as large as the largest message that it has sent.
const LARGEST_LAUNCH: usize = 8192;
/// How long these may wait for a commit to share.
const REPORT_PATIENCE: Duration = Duration::from_millis(10);
const MEASUREMENT_PATIENCE: Duration = Duration::from_millis(50);

pub fn routes() -> Routes {
    Routes::new().route(CONNECT_PATH, get(connect))
}

/// Who is dialling, if they may.
pub async fn dialler(app: &App, headers: &HeaderMap) -> Result<Dialler> {
    let secret = access::bearer(headers)
        .ok_or_else(|| access::sign_in_needed("send an agent's credential or a join token"))?;
    if hash(secret) == hash(&app.own_agent_token) {
        return Ok(Dialler::Own);
    }
    let dialler = Dialler::showing(secret);
    let checked = app.control.call(move |control, now| {
        control.check_dialler(&dialler, now).map(|()| (control.join_token_of(&dialler), dialler))
    });
    let (token, dialler) = checked.await??;
    // An identity provider can take the role away too, so it is asked for here.
    if let Some(token) = token {
        let maker = app.store.account_named(&token.created_by).await?;
        if !maker.is_some_and(|maker| maker.user.admin && maker.user.removed_at.is_none()) {
            return Err(access::sign_in_needed("the join token's maker is no longer an admin"));
        }
    }
    Ok(dialler)
}

async fn connect(
    State(app): Shared,
    Extension(dialler): Extension<Dialler>,
    Extension(asked): Extension<Asked>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.read_buffer_size(READ_BUFFER).on_upgrade(async move |socket| {
        let (link, outbox) = app.links.open();
        let mut connection = Connection {
            app: app.clone(),
            link,
            dialler,
            asked,
            socket,
            name: "an agent".to_owned(),
        };
        if let Err(cause) = connection.serve(outbox).await {
            tracing::warn!("{} disconnected: {cause}", connection.name);
        }
        app.links.hang_up(link);
        // This fails only when the state has been loaded again, with every node offline already.
        let _ = app.control.call(move |control, now| control.disconnect(link, now)).await;
    })
}

struct Connection {
    app: Arc<App>,
    link: LinkId,
    dialler: Dialler,
    asked: Asked,
    socket: WebSocket,
    /// For the log.
    name: String,
}

impl Connection {
    async fn serve(&mut self, mut outbox: Receiver<Outgoing>) -> Result<()> {
        // Boxed, like all that a connection seldom waits for, since its task is as large as the largest.
        Box::pin(self.greet()).await?;
        if self.dialler == Dialler::Own {
            self.app.ready.send_replace(true);
        } else {
            tracing::info!("{} joined", self.name);
        }
        self.app.sweep.notify_one();
        let mut pings = interval(PING_INTERVAL);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut heard_at = Instant::now();
        loop {
            tokio::select! {
                // What has arrived is read before the silence is judged, in case we were the slow one.
                biased;
                outgoing = outbox.recv() => match outgoing.ok_or_else(|| broken("the server hung up"))? {
                    Outgoing::Message(message) => self.send(&message).await?,
                    Outgoing::Launch(facts) => Box::pin(self.queue_launch(&facts)).await?,
                },
                message = receive(&mut self.socket) => {
                    if let Some(message) = message? {
                        Box::pin(self.take(message)).await?;
                    }
                    heard_at = Instant::now();
                }
                _ = pings.tick() => {
                    if heard_at.elapsed() > SILENCE_LIMIT {
                        return Err(broken("it went silent"));
                    }
                    self.write(Message::Ping(Default::default())).await?;
                }
            }
        }
    }

    async fn greet(&mut self) -> Result<()> {
        let hello =
            timeout(SILENCE_LIMIT, receive_hello(&mut self.socket)).await.map_err(broken)?;
        match async { self.join(hello?).await }.await {
            Ok(()) => {
                self.send(&ToAgent::Welcome { cluster: self.app.store.cluster().clone() }).await
            }
            // An agent that is refused gives up, so a passing fault just ends the connection.
            Err(refusal) if refusal.0.code == ProblemCode::Unavailable => Err(refusal),
            Err(refusal) => {
                self.send(&ToAgent::Refused { reason: refusal.to_string() }).await.and(Err(refusal))
            }
        }
    }

    async fn join(&mut self, mut hello: Hello) -> Result<()> {
        if let Some(first) = hello.nodes.first() {
            self.name = format!("the agent of {}", first.machine.name.as_str().escape_debug());
        }
        let (link, reports) =
            (self.link, with_remains(&self.app, std::mem::take(&mut hello.attempts)).await?);
        let (dialler, asked, name) = (self.dialler.clone(), self.asked.clone(), self.name.clone());
        let links = self.app.links.clone();
        let connect = move |control: &mut Control, now| {
            // The state has been loaded again, and cannot tell whether a later hello came before that.
            if !links.is_open(link) {
                return Err(broken("the server hung up"));
            }
            control.connect(link, &dialler, hello, reports, now)?;
            // Only the exchange of a token is a change. The guard cannot know of it: it is in the hello.
            if let Dialler::Joining { .. } = dialler {
                let id = control.join_token_of(&dialler).map(|token| token.id).unwrap_or_default();
                let note = format!("Gave {name} a credential for the join token {id}");
                control.audit(asked.entry(&note, now));
            }
            Ok(())
        };
        self.app.control.call(connect).await?
    }

    async fn take(&mut self, message: FromAgent) -> Result<()> {
        let link = self.link;
        match message {
            FromAgent::Report { attempts } => {
                // A short task's start shares its end's commit.
                let is_awaited = attempts.iter().any(|report| report.phase.is_awaited());
                let patience = if is_awaited { Duration::ZERO } else { REPORT_PATIENCE };
                let reports = with_remains(&self.app, attempts).await?;
                // If the commit fails, this connection is ended, and the next hello says it again.
                let report = move |control: &mut Control, now| control.report(link, reports, now);
                self.app.control.post(patience, report).await;
            }
            FromAgent::Offer { nodes } => {
                self.app.control.call(move |control, now| control.offer(link, nodes, now)).await?;
            }
            FromAgent::ErrandDone { id, error } => self.app.links.finish_errand(link, id, error),
            FromAgent::Measured { nodes, attempts } => {
                self.app
                    .control
                    .post(MEASUREMENT_PATIENCE, move |control, now| {
                        control.measured(link, nodes, attempts, now)
                    })
                    .await;
            }
            FromAgent::Hello(_) | FromAgent::Unknown => {}
        }
        Ok(())
    }

    /// It goes with the next message. An agent that is sent none asks, and so hears of any refusal.
    async fn queue_launch(&mut self, facts: &LaunchFacts) -> Result<()> {
        let id = facts.attempt.id;
        if !launch::named_hosts(&facts.run, id.task).is_empty() {
            return Ok(());
        }
        let Ok(launch) = launch::issue(&self.app, facts).await else { return Ok(()) };
        let text = serde_json::to_string(&ToAgent::Launch { id, launch: launch.into() });
        let text = text.map_err(broken)?;
        if text.len() > LARGEST_LAUNCH || !self.app.links.is_open(self.link) {
            return Ok(());
        }
        let queued = timeout(SILENCE_LIMIT, self.socket.feed(Message::text(text))).await;
        queued.map_err(broken)?.map_err(broken)
    }

    async fn send(&mut self, message: &ToAgent) -> Result<()> {
        self.write(Message::text(serde_json::to_string(message).map_err(broken)?)).await
    }

    async fn write(&mut self, message: Message) -> Result<()> {
        timeout(SILENCE_LIMIT, self.socket.send(message)).await.map_err(broken)?.map_err(broken)
    }
}

async fn receive_hello(socket: &mut WebSocket) -> Result<Hello> {
    loop {
        if let Some(FromAgent::Hello(hello)) = receive(socket).await? {
            return Ok(hello);
        }
    }
}

/// `None` for a frame that only shows that the agent is there.
async fn receive(socket: &mut WebSocket) -> Result<Option<FromAgent>> {
    match socket.recv().await.transpose().map_err(broken)? {
        Some(Message::Text(text)) => serde_json::from_str(&text).map(Some).map_err(|error| {
            Refusal::bad_request(format!("the server cannot read this agent's message: {error}"))
        }),
        Some(Message::Close(_)) | None => Err(broken("it closed the connection")),
        Some(_) => Ok(None),
    }
}

async fn with_remains(app: &App, reports: Vec<AttemptReport>) -> Result<Vec<Report>> {
    let mut full = Vec::with_capacity(reports.len());
    for AttemptReport { id, phase } in reports {
        let remains = match &phase {
            Phase::Ended(ending) => {
                let log = app.blobs.close(&Blob::Log(id)).await?;
                let output = app.blobs.close(&Blob::Output(id)).await?;
                let has_part_of_output = !ending.output_sent && !output.is_zero();
                let output = if ending.output_sent { output } else { Bytes::ZERO };
                Some(Remains { log, output, has_part_of_output })
            }
            _ => None,
        };
        full.push(Report { id, phase, remains });
    }
    Ok(full)
}

fn broken(cause: impl ToString) -> Refusal {
    Refusal::unavailable(cause.to_string())
}
