//! All the agents, and what they have seen between them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use fastrand::Rng;
use slotwise_api::NewJoinToken;
use slotwise_bench::{Api, until};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::agent::{Agent, Happening};

/// The agents' requests beside their sockets take turns, or this one process would run out of files.
pub static TRANSFERS: Semaphore = Semaphore::const_new(128);

#[derive(Default)]
pub struct Counts {
    pub ends_at_once: AtomicBool,
    pub connected: AtomicU64,
    pub dropped: AtomicU64,
    pub started: AtomicU64,
    /// By themselves.
    pub ended: AtomicU64,
    /// At the server's word.
    pub evicted: AtomicU64,
    /// Running attempts that the server left out of its list.
    pub disowned: AtomicU64,
    pub failure: Mutex<Option<String>>,
}

pub struct Fleet {
    pub counts: Arc<Counts>,
    agents: Vec<UnboundedSender<Happening>>,
}

impl Fleet {
    pub async fn join(admin: &Api, size: u32, log_every: Duration) -> Result<Self> {
        let request = NewJoinToken { reusable: true, ..NewJoinToken::default() };
        let token = admin.create_join_token(&request).await?.token;
        let counts = Arc::new(Counts::default());
        let start = |number| {
            let (sender, receiver) = unbounded_channel();
            let (line, token, counts) = (admin.line.clone(), token.clone(), counts.clone());
            let agent = Agent::new(number, line, token, counts, log_every, sender.clone());
            tokio::spawn(agent.run(receiver));
            sender
        };
        let fleet = Self { agents: (0..size).map(start).collect(), counts };
        fleet.until_connected(size).await?;
        Ok(fleet)
    }

    pub async fn until_connected(&self, agents: u32) -> Result<()> {
        let holds = async || match &*self.counts.failure.lock().unwrap() {
            Some(failure) => bail!("{failure}"),
            None => Ok(self.counts.connected.load(Relaxed) == u64::from(agents)),
        };
        until(&format!("{agents} agents to be connected"), holds).await
    }

    /// Has a random node end one of its tasks, if it has any.
    pub fn end_one(&self, rng: &mut Rng) {
        let _ = self.agents[rng.usize(..self.agents.len())].send(Happening::End);
    }

    /// Whether no agent waits for its turn to make a request.
    pub fn is_quiet(&self) -> bool {
        TRANSFERS.available_permits() > 0
    }

    pub fn running(&self) -> u64 {
        self.placed().saturating_sub(self.counts.ended.load(Relaxed))
    }

    pub fn queued(&self, submitted: u64) -> u64 {
        submitted.saturating_sub(self.placed())
    }

    fn placed(&self) -> u64 {
        self.counts.started.load(Relaxed).saturating_sub(self.counts.evicted.load(Relaxed))
    }
}
