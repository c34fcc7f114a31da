//! The open sockets to agents, and the errands that wait for an answer on them.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use slotwise_api::agent::{Errand, ToAgent};
use tokio::sync::{mpsc, oneshot, watch};

use crate::control::{LaunchFacts, LinkId};

/// An agent that lets more than this wait is hung up on. It reconnects, and is told everything.
const OUTBOX: usize = 256;

type ErrandResult = Result<(), String>;

pub enum Outgoing {
    Message(ToAgent),
    /// To be spelt out outside the control loop.
    Launch(Box<LaunchFacts>),
}

struct Socket {
    outbox: mpsc::Sender<Outgoing>,
    errands: HashMap<u64, oneshot::Sender<ErrandResult>>,
    /// Nothing is sent on it: its end is the news.
    open: watch::Sender<()>,
}

#[derive(Default)]
pub struct Links {
    sockets: Mutex<HashMap<LinkId, Socket>>,
    last_id: AtomicU64,
}

impl Links {
    /// The receiver closes when the link is hung up on.
    pub fn open(&self) -> (LinkId, mpsc::Receiver<Outgoing>) {
        let link = LinkId(self.next_id());
        let (outbox, receiver) = mpsc::channel(OUTBOX);
        self.sockets
            .lock()
            .unwrap()
            .insert(link, Socket { outbox, errands: HashMap::new(), open: watch::Sender::new(()) });
        (link, receiver)
    }

    pub fn send(&self, link: LinkId, message: ToAgent) {
        self.post(link, Outgoing::Message(message));
    }

    pub fn post(&self, link: LinkId, message: Outgoing) {
        let mut sockets = self.sockets.lock().unwrap();
        if sockets.get(&link).is_some_and(|socket| socket.outbox.try_send(message).is_err()) {
            sockets.remove(&link);
        }
    }

    pub fn hang_up(&self, link: LinkId) {
        self.sockets.lock().unwrap().remove(&link);
    }

    pub fn hang_up_all(&self) {
        self.sockets.lock().unwrap().clear();
    }

    pub fn is_open(&self, link: LinkId) -> bool {
        self.sockets.lock().unwrap().contains_key(&link)
    }

    pub async fn closed(&self, link: LinkId) {
        let open = self.sockets.lock().unwrap().get(&link).map(|socket| socket.open.subscribe());
        if let Some(mut open) = open {
            let _ = open.changed().await;
        }
    }

    pub async fn run_errand(&self, link: LinkId, errand: Errand) -> ErrandResult {
        let id = self.next_id();
        let (done, outcome) = oneshot::channel();
        self.sockets.lock().unwrap().get_mut(&link).map(|socket| {
            socket.errands.retain(|_, waiting| !waiting.is_closed());
            socket.errands.insert(id, done)
        });
        self.send(link, ToAgent::Errand { id, errand });
        outcome.await.unwrap_or_else(|_| Err("its node went offline".to_owned()))
    }

    pub fn finish_errand(&self, link: LinkId, id: u64, error: Option<String>) {
        let done = self
            .sockets
            .lock()
            .unwrap()
            .get_mut(&link)
            .and_then(|socket| socket.errands.remove(&id));
        if let Some(done) = done {
            // It fails only if whoever asked has stopped waiting.
            let _ = done.send(error.map_or(Ok(()), Err));
        }
    }

    fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }
}
