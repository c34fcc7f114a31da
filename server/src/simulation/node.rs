//! A machine, with an agent on it from time to time, and that agent's end of its socket.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::LazyLock;

use slotwise_api::agent::{FromAgent, Hello, NodeOffer, ToAgent};

use super::agent::{Agent, Crashed};
use super::fate::{Fate, Hazard};
use super::machine::Machine;
use super::network::{Heard, Network};
use super::worker::Request;
use crate::control::LinkId;
use crate::control::rig::Rig;

/// Each has two GPUs.
pub const NAMES: [&str; 4] = ["north", "east", "south", "west"];

static HELLOS: LazyLock<[Hello; NAMES.len()]> =
    LazyLock::new(|| NAMES.map(|name| Rig::hello(name, &[name])));

pub struct Node {
    pub machine: Rc<RefCell<Machine>>,
    fate: Rc<Fate>,
    number: usize,
    agent: Option<Agent>,
    /// With whether it has been welcomed.
    link: Option<(LinkId, bool)>,
    down_until: u64,
    cut_off_until: u64,
    bad_gpu_until: Option<u64>,
}

impl Node {
    pub fn new(number: usize, fate: Rc<Fate>) -> Self {
        let (machine, agent, link, down_until, cut_off_until, bad_gpu_until) = Default::default();
        Self { machine, fate, number, agent, link, down_until, cut_off_until, bad_gpu_until }
    }

    pub fn is_cut_off(&self) -> bool {
        self.fate.elapsed() < self.cut_off_until
    }

    /// Returns the HTTP requests that get through.
    pub fn turn(&mut self, network: &mut Network, server_listens: bool) -> Vec<Request> {
        let name = NAMES[self.number];
        self.suffer(network);
        if self.agent.is_none() && self.down_until <= self.fate.elapsed() {
            self.fate.trace(format_args!("{name}: an agent starts"));
            self.agent = Some(Agent::start(self.fate.clone(), self.machine.clone(), self.offers()));
        }
        let mut requests = match self.agent.as_mut().map(|agent| agent.work(name)) {
            None => return Vec::new(),
            Some(Ok(requests)) => requests,
            Some(Err(Crashed)) => {
                self.crash(network);
                return Vec::new();
            }
        };
        self.talk(network, server_listens);
        requests.retain(|_| !self.is_cut_off() && !self.fate.strikes(Hazard::Drop, name));
        requests
    }

    fn suffer(&mut self, network: &mut Network) {
        let (fate, name) = (self.fate.clone(), NAMES[self.number]);
        self.machine.borrow_mut().clock.drift(&fate, name);
        if fate.strikes(Hazard::Partition, name) {
            self.cut_off_until = fate.outage_end();
        }
        if fate.strikes(Hazard::PowerCut, name) {
            self.machine.borrow_mut().lose_power(&fate);
            self.crash(network);
        }
        let fails = fate.strikes(Hazard::BadGpu, name);
        if fails {
            self.bad_gpu_until = Some(fate.outage_end());
        }
        let mends = self.bad_gpu_until.take_if(|until| *until < fate.elapsed()).is_some();
        if let Some(agent) = self.agent.as_ref().filter(|_| fails || mends) {
            agent.offer(self.offers());
        }
    }

    fn offers(&self) -> Vec<NodeOffer> {
        let mut offers = HELLOS[self.number].nodes.clone();
        let machine = &mut offers[0].machine;
        if self.bad_gpu_until.is_some() {
            machine.withheld.insert(machine.gpus[0].uuid.clone(), "it failed".into());
        }
        offers
    }

    fn crash(&mut self, network: &mut Network) {
        self.agent = None;
        self.down_until = if self.fate.one_in(3) { self.fate.outage_end() } else { 0 };
        self.hang_up(network);
    }

    fn hang_up(&mut self, network: &mut Network) {
        if let Some((link, _)) = self.link.take() {
            network.socket(link).to_server.closed = true;
        }
    }

    fn talk(&mut self, network: &mut Network, server_listens: bool) {
        let is_cut_off = self.is_cut_off();
        let Some(agent) = &mut self.agent else { return };
        let Some((link, welcomed)) = &mut self.link else {
            if server_listens && !is_cut_off && self.fate.one_in(2) {
                let link = network.open(self.number, &self.fate);
                let hello = FromAgent::Hello(agent.hello(&HELLOS[self.number]));
                network.socket(link).to_server.send(hello);
                self.link = Some((link, false));
            }
            return;
        };
        let (socket, mut desired) = (network.socket(*link), None);
        match socket.to_agent.receive(is_cut_off, &self.fate, NAMES[self.number]) {
            Heard::Broken => return self.hang_up(network),
            Heard::Message(ToAgent::Welcome { .. }) => *welcomed = true,
            Heard::Message(ToAgent::Desired(message)) if *welcomed => desired = Some(message),
            // What overtakes the welcome is lost.
            Heard::Message(_) => socket.to_agent.damaged = true,
            Heard::Nothing => {}
        }
        if *welcomed {
            agent.converse(desired).into_iter().for_each(|message| socket.to_server.send(message));
        }
    }
}
