//! Agents' sockets. They are worse than TCP: later messages still arrive after one is lost, and
//! the connection breaks only some time later.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;

use slotwise_api::agent::{FromAgent, SILENCE_LIMIT, ToAgent};

use super::fate::{Fate, Hazard};
use crate::control::LinkId;

/// Every socket that was ever opened.
#[derive(Default)]
pub struct Network(BTreeMap<LinkId, Socket>);

impl Network {
    pub fn open(&mut self, node: usize, fate: &Fate) -> LinkId {
        let link = LinkId(self.0.len() as u64 + 1);
        let (to_server, to_agent, stage) = (Pipe::new(fate), Pipe::new(fate), Stage::Opened);
        self.0
            .insert(link, Socket { node, to_server, to_agent, stage, hung_up: false, held: None });
        link
    }

    pub fn socket(&mut self, link: LinkId) -> &mut Socket {
        self.0.get_mut(&link).expect("no socket is forgotten")
    }

    /// Those that the server has not closed.
    pub fn served(&mut self) -> impl Iterator<Item = (&LinkId, &mut Socket)> {
        self.0.iter_mut().filter(|(_, socket)| !socket.to_agent.closed)
    }
}

pub struct Socket {
    pub node: usize,
    pub to_server: Pipe<FromAgent>,
    pub to_agent: Pipe<ToAgent>,
    pub stage: Stage,
    /// The control loop sends nothing more on it.
    pub hung_up: bool,
    /// The server has read this, and is slow to hand it to the control loop until then.
    pub held: Option<(u64, FromAgent)>,
}

/// As the server sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Opened,
    Greeting,
    Joined,
}

/// One direction of a socket.
pub struct Pipe<T> {
    queue: VecDeque<T>,
    /// By its writer, which then reads nothing from the other direction either.
    pub closed: bool,
    /// Its writer sends no pings meanwhile.
    pub busy: bool,
    pub damaged: bool,
    heard_at: u64,
}

pub enum Heard<T> {
    Message(T),
    Nothing,
    Broken,
}

impl<T: Clone + Debug> Pipe<T> {
    fn new(fate: &Fate) -> Self {
        let heard_at = fate.elapsed();
        Self { queue: VecDeque::new(), closed: false, busy: false, damaged: false, heard_at }
    }

    pub fn send(&mut self, message: T) {
        if !self.closed {
            self.queue.push_back(message);
        }
    }

    pub fn receive(&mut self, is_cut_off: bool, fate: &Fate, reader: &str) -> Heard<T> {
        if is_cut_off || self.queue.is_empty() && (self.closed || self.busy) {
            let is_silent = fate.elapsed() - self.heard_at > SILENCE_LIMIT.as_millis() as u64;
            let sees_close = self.closed && !is_cut_off && fate.one_in(4);
            return if is_silent || sees_close { Heard::Broken } else { Heard::Nothing };
        }
        self.heard_at = fate.elapsed();
        if self.damaged && fate.one_in(10) {
            return Heard::Broken;
        }
        if self.queue.is_empty() || fate.one_in(3) {
            return Heard::Nothing;
        }
        let overtakes = self.queue.len() > 1 && fate.strikes(Hazard::Reorder, reader);
        let at = if overtakes { 1 + fate.below(self.queue.len() as u64 - 1) as usize } else { 0 };
        let Some(message) = self.queue.remove(at) else { return Heard::Nothing };
        if fate.strikes(Hazard::Drop, reader) {
            self.damaged = true;
            return Heard::Nothing;
        }
        if fate.strikes(Hazard::Repeat, reader) {
            self.queue.push_back(message.clone());
        }
        fate.trace(format_args!("{reader} reads {message:?}"));
        Heard::Message(message)
    }
}
