//! The control loop: the thin layer of I/O around [`Control`].
//!
//! It sleeps until a call arrives or a deadline falls, takes every call that is waiting, commits
//! their effects in one transaction, and only then answers callers and tells agents and watchers.

use std::convert::Infallible;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use slotwise_api::agent::ToAgent;
use slotwise_units::Timestamp;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout_at;

use super::{Control, Effects, Identity};
use crate::error::{Refusal, Result, with_causes};
use crate::links::{Links, Outgoing};
use crate::news::News;
use crate::secrets::Keys;
use crate::store::{self, Store};
use crate::{clock, metrics};

/// The most calls that wait, and that share one commit.
const BATCH: usize = 512;
/// From this many live runs on, passes over the queues are spaced out, so that callers seldom wait
/// for one. Between two, the loop has this many times as long for them as the last took.
const LONG_QUEUE: usize = 5000;
const REST_FACTOR: u32 = 4;
const LONGEST_REST: Duration = Duration::from_millis(200);
const SLOW_BATCH: Duration = Duration::from_millis(50);
const RELOAD_PAUSE: Duration = Duration::from_secs(1);
/// Sleep is measured on a clock that stops with the machine, and deadlines on one that can jump.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

type Answer = Box<dyn FnOnce() + Send>;
type Look = Box<dyn FnOnce(&Control) + Send>;
type Work = Box<dyn FnOnce(&mut Control, Timestamp) -> Option<Answer> + Send>;

struct Call {
    work: Work,
    /// When it stops waiting for others.
    due: Instant,
}

#[derive(Clone)]
pub struct Handle {
    calls: mpsc::Sender<Call>,
    looks: mpsc::Sender<Look>,
}

impl Handle {
    /// Runs `work` in the loop. By the time this returns, all that it changed or saw is on disk.
    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Control, Timestamp) -> T + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        let work: Work = Box::new(move |control, now| {
            let value = work(control, now);
            Some(Box::new(move || drop(reply.send(value))))
        });
        // If the loop has stopped, the call is dropped here and its reply with it.
        let _ = self.calls.send(Call { work, due: Instant::now() }).await;
        replied.await.map_err(|_| cannot_write())
    }

    /// For a question about what is on disk already, such as an attempt that an agent was told of.
    /// `Ok` comes without waiting for a commit. A refusal might rest on a decision that is not on
    /// disk, so it is asked for again, as a call.
    pub async fn look<T: Send + 'static>(
        &self,
        question: impl Fn(&Control) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        let look: Look =
            Box::new(move |control| drop(reply.send(question(control).map_err(|_| question))));
        let _ = self.looks.send(look).await;
        match replied.await.map_err(|_| cannot_write())? {
            Ok(answer) => Ok(answer),
            Err(question) => self.call(move |control, _| question(control)).await?,
        }
    }

    /// For what may be lost. It waits up to `patience` for a commit to share, and runs before any call
    /// that is made afterwards.
    pub async fn post(
        &self,
        patience: Duration,
        work: impl FnOnce(&mut Control, Timestamp) + Send + 'static,
    ) {
        let work: Work = Box::new(move |control, now| {
            work(control, now);
            None
        });
        let _ = self.calls.send(Call { work, due: Instant::now() + patience }).await;
    }
}

fn cannot_write() -> Refusal {
    Refusal::unavailable("the server cannot write to its database; its log says why")
}

/// The loop has a thread of its own. On the runtime's, its passes would hold up requests, and each
/// step of a commit would wait behind thousands of sockets. It stops when this is dropped.
pub struct Shell {
    thread: JoinHandle<store::Result<()>>,
    _wanted: oneshot::Sender<Infallible>,
}

impl Shell {
    pub async fn load(
        store: Store,
        keys: Keys,
        links: Arc<Links>,
        news: Arc<News>,
    ) -> store::Result<(Self, Handle)> {
        let (loaded, loading) = oneshot::channel();
        // Loaded on that thread too: the allocator gives freed memory back to the thread that took it.
        let work = async move {
            let control = recover(&store, &keys, 0).await?;
            let (sender, calls) = mpsc::channel(BATCH);
            let (looker, looks) = mpsc::channel(BATCH);
            let _ = loaded.send(Handle { calls: sender, looks: looker });
            Loop { control, calls, looks, store, keys, links, news }.run().await
        };
        let (_wanted, unwanted) = oneshot::channel();
        let thread = spawn_blocking(move || {
            tokio::runtime::Handle::current().block_on(async {
                tokio::select! {
                    biased;
                    _ = unwanted => Ok(()),
                    outcome = work => outcome,
                }
            })
        });
        let shell = Self { thread, _wanted };
        match loading.await {
            Ok(handle) => Ok((shell, handle)),
            Err(_) => Err(shell.run().await.expect_err("only an error ends the loading")),
        }
    }

    /// Returns once every handle is gone, or with an error if another server has taken over.
    pub async fn run(mut self) -> store::Result<()> {
        match (&mut self.thread).await {
            Ok(outcome) => outcome,
            Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
            Err(_) => std::future::pending().await,
        }
    }
}

struct Loop {
    control: Control,
    calls: mpsc::Receiver<Call>,
    looks: mpsc::Receiver<Look>,
    store: Store,
    keys: Keys,
    links: Arc<Links>,
    news: Arc<News>,
}

impl Loop {
    async fn run(mut self) -> store::Result<()> {
        let (mut calls, mut rested_at) = (Vec::new(), Instant::now());
        loop {
            let due = match self.control.owes_passes() {
                true => Some(rested_at),
                false => self.control.next_deadline().map(|at| instant_of(at).max(rested_at)),
            };
            let gathered = gather(&mut self.calls, &mut calls, due);
            if !with_looks(&mut self.looks, &self.control, gathered).await {
                return Ok(());
            }
            let (now, woke) = (clock::now(), Instant::now());
            let answers: Vec<_> = self.control.take_in(|control| {
                calls.drain(..).filter_map(|call| (call.work)(control, now)).collect()
            });
            let taken_in = Instant::now();
            if taken_in >= rested_at {
                self.control.make_passes(now);
                if self.control.live_runs() >= LONG_QUEUE {
                    rested_at =
                        Instant::now() + (taken_in.elapsed() * REST_FACTOR).min(LONGEST_REST);
                }
            }
            let effects = self.control.take_effects();
            let began = Instant::now();
            let commit = self.store.commit(&effects.writes);
            match with_looks(&mut self.looks, &self.control, commit).await {
                Ok(()) => {
                    metrics::note_commit(&effects.writes, began.elapsed());
                    if woke.elapsed() > SLOW_BATCH {
                        let (calls, passes, commit) =
                            (taken_in - woke, began - taken_in, began.elapsed());
                        tracing::debug!(
                            ?calls,
                            ?passes,
                            ?commit,
                            writes = effects.writes.len(),
                            "a slow batch"
                        );
                    }
                    self.publish(effects);
                    answers.into_iter().for_each(|answer| answer());
                }
                Err(store::Error::Superseded) => return Err(store::Error::Superseded),
                Err(error) => {
                    metrics::note_failed_commit();
                    drop(answers);
                    self.start_over(error).await;
                }
            }
        }
    }

    fn publish(&self, effects: Effects) {
        for (link, reason) in effects.dismissals {
            self.links.send(link, ToAgent::Refused { reason });
            self.links.hang_up(link);
        }
        for link in effects.hang_ups {
            self.links.hang_up(link);
        }
        for (link, facts) in effects.launches {
            self.links.post(link, Outgoing::Launch(facts.into()));
        }
        for (link, desired) in effects.desired {
            self.links.send(link, ToAgent::Desired(desired));
        }
        for (pool, news) in effects.pool_news {
            self.news.pools.publish(&pool, news);
        }
        if !effects.changed_runs.is_empty() {
            self.news.any_run.notify_one();
        }
        for run in effects.changed_runs {
            self.news.runs.publish(&run, crate::news::RunNews::Changed);
        }
    }

    /// Memory is ahead of the disk, so it is thrown away, as in a restart. Agents and watchers
    /// connect again and repeat what was lost.
    async fn start_over(&mut self, mut error: store::Error) {
        self.control = loop {
            tracing::error!("{}; loading the state again", with_causes(&error));
            tokio::time::sleep(RELOAD_PAUSE).await;
            while self.calls.try_recv().is_ok() || self.looks.try_recv().is_ok() {}
            match recover(&self.store, &self.keys, self.control.generation()).await {
                Ok(control) => break control,
                Err(next) => error = next,
            }
        };
        self.links.hang_up_all();
        self.news.close_all();
    }
}

/// Waits for the next batch of calls, which is empty if `deadline` falls. `false` if none can come.
async fn gather(
    waiting: &mut mpsc::Receiver<Call>,
    calls: &mut Vec<Call>,
    deadline: Option<Instant>,
) -> bool {
    let count = tokio::select! {
        count = waiting.recv_many(calls, BATCH) => count,
        () = sleep_until(deadline) => return true,
    };
    let first_due = |calls: &[Call]| calls.iter().map(|call| call.due).min();
    while let Some(due) = first_due(calls).filter(|&due| due > Instant::now()) {
        let more = waiting.recv_many(calls, BATCH - calls.len());
        if !matches!(timeout_at(due.into(), more).await, Ok(1..)) {
            break;
        }
    }
    count > 0
}

/// Answers looks while it waits for `work`.
async fn with_looks<T>(
    looks: &mut mpsc::Receiver<Look>,
    control: &Control,
    work: impl Future<Output = T>,
) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            outcome = &mut work => return outcome,
            Some(look) = looks.recv() => look(control),
        }
    }
}

async fn recover(store: &Store, keys: &Keys, generation: u64) -> store::Result<Control> {
    let identity = Identity {
        cluster: store.cluster().clone(),
        epoch: store.epoch(),
        keys: keys.clone(),
        generation,
    };
    Ok(Control::new(identity, store.recover().await?, clock::now()))
}

fn instant_of(deadline: Timestamp) -> Instant {
    let wait = Duration::from_millis(deadline.0.saturating_sub(clock::now().0));
    Instant::now() + wait.min(LONGEST_SLEEP)
}

async fn sleep_until(deadline: Option<Instant>) {
    let Some(deadline) = deadline else { return std::future::pending().await };
    tokio::time::sleep_until(deadline.into()).await;
}
