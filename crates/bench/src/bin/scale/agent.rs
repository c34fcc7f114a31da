//! An agent that runs nothing, and otherwise says what the real one does, as often.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fastrand::Rng;
use futures_util::{SinkExt, StreamExt};
use slotwise_api::agent::*;
use slotwise_api::socket::Socket;
use slotwise_bench::Line;
use slotwise_units::{AttemptId, Bytes, GpuUuid};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, interval_at, sleep, sleep_until, timeout};
use tokio_tungstenite::connect_async_with_config;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::attempt::{Attempt, now};
use crate::fleet::{Counts, TRANSFERS};
use crate::machine;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const FIRST_SAMPLE: Duration = Duration::from_secs(2);
/// Between a node's readings, and between a task's samples in its first 50 minutes.
const MEASURING_PAUSE: Duration = Duration::from_secs(10);

pub enum Happening {
    Launched(AttemptId, Vec<GpuUuid>),
    End,
    /// Its log is with the server.
    Shipped(AttemptId),
}

pub struct Agent {
    id: AgentId,
    offer: NodeOffer,
    line: Line,
    /// Until the server has taken the credential.
    join_token: Option<String>,
    cluster: Option<ClusterId>,
    attempts: BTreeMap<AttemptId, Attempt>,
    unsent: Vec<FromAgent>,
    log_every: Duration,
    own_news: UnboundedSender<Happening>,
    counts: Arc<Counts>,
    rng: Rng,
}

impl Agent {
    pub fn new(
        number: u32,
        line: Line,
        join_token: String,
        counts: Arc<Counts>,
        log_every: Duration,
        own_news: UnboundedSender<Happening>,
    ) -> Self {
        Self {
            id: AgentId(format!("{number:016x}")),
            offer: machine::offer(number),
            line,
            join_token: Some(join_token),
            cluster: None,
            attempts: BTreeMap::new(),
            unsent: Vec::new(),
            log_every,
            own_news,
            counts,
            rng: Rng::with_seed(number.into()),
        }
    }

    pub async fn run(mut self, mut happenings: UnboundedReceiver<Happening>) {
        let mut pause = FIRST_PAUSE;
        loop {
            if let Ok(Ok(socket)) = timeout(CONNECT_TIMEOUT + SILENCE_LIMIT, self.greet()).await {
                self.counts.connected.fetch_add(1, Relaxed);
                let _ = self.serve(socket, &mut happenings).await;
                self.counts.dropped.fetch_add(1, Relaxed);
                self.counts.connected.fetch_sub(1, Relaxed);
                pause = FIRST_PAUSE;
            }
            sleep(pause.mul_f64(0.5 + self.rng.f64() / 2.0)).await;
            pause = pause.mul_f64(1.5).min(LONGEST_PAUSE);
        }
    }

    async fn greet(&mut self) -> Result<Socket> {
        let address = self.line.address().context("the server is down")?;
        let credential = self.id.credential(&self.id.0.repeat(2));
        let bearer = format!("Bearer {}", self.join_token.as_ref().unwrap_or(&credential));
        let mut request = format!("ws://{address}{CONNECT_PATH}").into_client_request()?;
        request.headers_mut().insert("authorization", bearer.parse()?);
        let small = WebSocketConfig::default().read_buffer_size(4096);
        let dialled = connect_async_with_config(request, Some(small), true);
        let (mut socket, _) = timeout(CONNECT_TIMEOUT, dialled).await??;
        let report = |(&id, it): (_, &Attempt)| AttemptReport { id, phase: it.phase.clone() };
        let hello = Hello {
            protocol: PROTOCOL_VERSION,
            version: "benchmark".to_owned(),
            agent: self.id.clone(),
            cluster: self.cluster.clone(),
            nodes: vec![self.offer.clone()],
            attempts: self.attempts.iter().map(report).collect(),
            joining: self.join_token.as_ref().map(|_| Joining { credential, drained: false }),
            // Fetching each is the harder case for the server.
            takes_launches: false,
        };
        send(&mut socket, &FromAgent::Hello(hello)).await?;
        match serde_json::from_str(socket.next().await.context("it hung up")??.to_text()?)? {
            ToAgent::Welcome { cluster } => (self.cluster, self.join_token) = (Some(cluster), None),
            other => {
                *self.counts.failure.lock().unwrap() = Some(format!("an agent got {other:?}"));
                bail!("it was not welcome");
            }
        }
        Ok(socket)
    }

    async fn serve(
        &mut self,
        mut socket: Socket,
        happenings: &mut UnboundedReceiver<Happening>,
    ) -> Result<Infallible> {
        let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        let first = Instant::now() + MEASURING_PAUSE.mul_f64(self.rng.f64());
        let mut readings = interval_at(first, MEASURING_PAUSE);
        loop {
            let due =
                self.attempts.values().flat_map(|it| [it.sample_at, it.log_at]).flatten().min();
            tokio::select! {
                message = socket.next() => {
                    if let Message::Text(text) = message.context("it hung up")??
                        && let ToAgent::Desired(desired) = serde_json::from_str(&text)?
                    {
                        self.obey(desired);
                    }
                }
                Some(happening) = happenings.recv() => self.take(happening),
                _ = pings.tick() => socket.send(Message::Ping(Default::default())).await?,
                _ = readings.tick() => self.read_gpus(),
                () = sleep_until(due.unwrap_or(first)), if due.is_some() => self.do_what_is_due(),
            }
            for message in std::mem::take(&mut self.unsent) {
                send(&mut socket, &message).await?;
            }
        }
    }

    fn obey(&mut self, Desired { attempts, .. }: Desired) {
        let is_left_out = |id: &AttemptId, _: &mut _| attempts.iter().all(|it| it.id != *id);
        let left_out = self.attempts.extract_if(.., is_left_out);
        let disowned = left_out.filter(|(_, attempt)| !attempt.is_ending).count();
        self.counts.disowned.fetch_add(disowned as u64, Relaxed);
        for Wanted { id, goal, token, .. } in attempts {
            match self.attempts.get_mut(&id) {
                Some(attempt) => attempt.goal = goal,
                None => self.begin(id, goal, self.line.with_token(&token)),
            }
            match goal {
                Goal::Prepare => {}
                Goal::Run if self.attempts[&id].phase == Phase::Ready => self.start(id),
                Goal::Run => {}
                Goal::Stop | Goal::Conclude | Goal::Abandon => self.end(id),
            }
        }
    }

    fn begin(&mut self, id: AttemptId, goal: Goal, line: Line) {
        let (fetcher, news, counts) = (line.clone(), self.own_news.clone(), self.counts.clone());
        tokio::spawn(async move {
            let _turn = TRANSFERS.acquire().await;
            // It is refused if the attempt has been stopped meanwhile.
            let Ok(launch) = fetcher.get(Resource::Launch.path(id)).await else { return };
            match serde_json::from_slice::<Launch>(&launch) {
                Ok(launch) => drop(news.send(Happening::Launched(id, launch.grant.gpus))),
                Err(error) => *counts.failure.lock().unwrap() = Some(error.to_string()),
            }
        });
        let attempt = Attempt::new(line, goal);
        let phase = attempt.phase.clone();
        self.attempts.insert(id, attempt);
        self.counts.started.fetch_add(1, Relaxed);
        self.report(id, phase);
    }

    fn take(&mut self, happening: Happening) {
        match happening {
            Happening::Launched(id, gpus) => {
                let Some(attempt) = self.attempts.get_mut(&id).filter(|it| !it.is_ending) else {
                    return;
                };
                attempt.gpus = gpus;
                match attempt.goal {
                    Goal::Run => self.start(id),
                    _ => self.report(id, Phase::Ready),
                }
            }
            Happening::End => {
                let running = self.attempts.iter().filter(|(_, it)| it.sample_at.is_some());
                let running: Vec<_> = running.map(|(&id, _)| id).collect();
                self.rng.choice(running).into_iter().for_each(|id| self.end(id));
            }
            Happening::Shipped(id) => self.report_end(id),
        }
    }

    fn start(&mut self, id: AttemptId) {
        self.report(id, Phase::Running { since: now() });
        if self.counts.ends_at_once.load(Relaxed) {
            self.end(id);
        } else if let Some(attempt) = self.attempts.get_mut(&id) {
            attempt.sample_at = Some(Instant::now() + FIRST_SAMPLE);
            attempt.log_at = Some(Instant::now() + self.log_every.mul_f64(self.rng.f64()));
        }
    }

    fn end(&mut self, id: AttemptId) {
        let Some(attempt) = self.attempts.get_mut(&id).filter(|it| !it.is_ending) else { return };
        (attempt.is_ending, attempt.sample_at, attempt.log_at) = (true, None, None);
        let is_evicted = matches!(attempt.goal, Goal::Stop | Goal::Abandon);
        let count = if is_evicted { &self.counts.evicted } else { &self.counts.ended };
        count.fetch_add(1, Relaxed);
        let (logged, news) = (attempt.log(id), self.own_news.clone());
        tokio::spawn(async move {
            logged.await;
            news.send(Happening::Shipped(id))
        });
    }

    fn report_end(&mut self, id: AttemptId) {
        let Some(attempt) = self.attempts.get(&id) else { return };
        let fails = self.counts.ends_at_once.load(Relaxed) && self.rng.u32(..12) == 0;
        let ending = attempt.ending(fails);
        self.report(id, Phase::Ended(ending));
    }

    fn report(&mut self, id: AttemptId, phase: Phase) {
        self.attempts.entry(id).and_modify(|attempt| attempt.phase = phase.clone());
        self.unsent.push(FromAgent::Report { attempts: vec![AttemptReport { id, phase }] });
    }

    fn read_gpus(&mut self) {
        let machine = &self.offer.machine;
        let gpus = machine.gpus.iter().map(|gpu| GpuReading {
            gpu: gpu.uuid.clone(),
            utilization_percent: Some(self.rng.u32(..=100)),
            memory_used_bytes: Some(Bytes::gib(40)),
            temperature_celsius: Some(60),
            power_milliwatts: Some(400_000),
        });
        let nodes = vec![NodeReadings { node: machine.name.clone(), gpus: gpus.collect() }];
        self.unsent.push(FromAgent::Measured { nodes, attempts: Vec::new() });
    }

    fn do_what_is_due(&mut self) {
        let is_due = |at: Option<Instant>| at.is_some_and(|at| at <= Instant::now());
        for (&id, attempt) in &mut self.attempts {
            if is_due(attempt.log_at) {
                attempt.log_at = Some(Instant::now() + self.log_every);
                tokio::spawn(attempt.log(id));
            }
            if is_due(attempt.sample_at) {
                attempt.sample_at = Some(Instant::now() + MEASURING_PAUSE);
                let attempts = vec![AttemptSample { id, sample: attempt.sample(&mut self.rng) }];
                self.unsent.push(FromAgent::Measured { nodes: Vec::new(), attempts });
            }
        }
    }
}

async fn send(socket: &mut Socket, message: &FromAgent) -> Result<()> {
    Ok(socket.send(Message::text(serde_json::to_string(message)?)).await?)
}
