//! Gives users, nodes and the server their turns: first among faults, then in peace.

use std::rc::Rc;

use slotwise_api::agent::{FromAgent, ToAgent};
use slotwise_scheduler::Standing;
use slotwise_units::RunId;

use super::database::Database;
use super::fate::{Clock, Fate, Hazard, Tally};
use super::network::{Heard, Network, Stage};
use super::node::{NAMES, Node};
use super::promises::{Promises, describe};
use super::server::{Answer, Call, Server, cluster};
use super::users::{POOL, Wish, account};
use super::worker::Reply;
use crate::control::Effects;
use crate::store::Write;

/// In milliseconds.
const STORM: u64 = 300_000;
const PATIENCE: u64 = 3_600_000;

pub struct World {
    fate: Rc<Fate>,
    wishes: Vec<Wish>,
    nodes: Vec<Node>,
    network: Network,
    server: Option<Server>,
    down_until: u64,
    epoch: u64,
    clock: Clock,
    database: Database,
    journal: Vec<Vec<Write>>,
    promises: Promises,
}

impl World {
    pub fn new(seed: u64, traced: bool) -> Self {
        let fate = Rc::new(Fate::new(seed, traced));
        let wishes = (0..4 + fate.below(6)).map(|n| Wish::new(n, STORM / 2, &fate)).collect();
        let nodes = (0..2 + fate.below(3) as usize).map(|n| Node::new(n, fate.clone())).collect();
        let (network, server, down_until, epoch, clock) = Default::default();
        let (database, journal, promises) = Default::default();
        Self {
            fate,
            wishes,
            nodes,
            network,
            server,
            down_until,
            epoch,
            clock,
            database,
            journal,
            promises,
        }
    }

    /// Returns how often things came up, and every batch that was committed.
    pub fn run(mut self) -> (Tally, Vec<Vec<Write>>) {
        while self.fate.elapsed() < STORM {
            self.round();
        }
        self.fate.calm_down();
        while !self.is_finished() {
            // Limits are on the server's clock, so one that was set back by days puts them days off.
            if self.fate.elapsed() > 2 * STORM {
                self.clock.make_up_lost_time();
            }
            assert!(
                self.fate.elapsed() < STORM + PATIENCE,
                "the faults have stopped, and the work does not finish: {:#?}",
                self.database.live_attempts().map(describe).collect::<Vec<_>>()
            );
            self.round();
        }
        let hurried = self.clock.most_elapsed(&self.fate) > POOL.start_limit.0 * 1000;
        for wish in &self.wishes {
            Promises::finished(wish, &self.database, hurried, &self.fate);
        }
        assert!(!self.database.has_open_accounts(), "ended work is still charged for");
        (self.fate.tally(), self.journal)
    }

    fn is_finished(&self) -> bool {
        let is_empty = |node: &Node| {
            let machine = node.machine.borrow();
            machine.folders.is_empty() && machine.supervisors.is_empty()
        };
        self.wishes.iter().all(|wish| wish.answer.is_some())
            && self.database.runs.values().all(|run| run.retired)
            && self.nodes.iter().all(is_empty)
    }

    fn round(&mut self) {
        self.fate.pass(self.fate.below(2000));
        self.clock.drift(&self.fate, "server");
        if self.server.is_none() && self.down_until <= self.fate.elapsed() {
            self.epoch += 1;
            self.start_server(0);
        }
        self.move_nodes();
        self.move_users();
        self.read_sockets();
        if !self.fate.one_in(4) {
            self.turn_control_loop();
        }
    }

    fn start_server(&mut self, generation: u64) {
        self.fate.trace(format_args!("server: loads its state"));
        let now = self.clock.now(&self.fate);
        let mut server = Server::start(&self.database, self.epoch, generation, now);
        if !server.control.has_pools() {
            server.control.apply_pool(POOL.clone().into(), &account(), now).unwrap();
            self.commit(server.control.take_effects().writes);
        }
        self.server = Some(server);
        self.promises.listening_since = self.clock.most_elapsed(&self.fate);
    }

    fn move_nodes(&mut self) {
        // The worst that a command can do once it is given up is to go on.
        let lingers =
            |id| self.database.attempt(id).is_some_and(|it| it.standing == Standing::Lost);
        for node in &mut self.nodes {
            let requests = node.turn(&mut self.network, self.server.is_some());
            if let Some(server) = &mut self.server {
                server.calls.extend(requests.into_iter().map(Call::Http));
            }
            let mut machine = node.machine.borrow_mut();
            machine.turn(&self.fate, lingers);
            for (id, fact) in machine.facts.drain(..) {
                self.fate.trace(format_args!("{id}: {fact:?}"));
                self.promises.witness(id, fact);
            }
        }
    }

    fn move_users(&mut self) {
        let (fate, mut found) = (self.fate.clone(), Vec::new());
        let Some(server) = &mut self.server else { return };
        server.calls.extend(server.admitting.extract_if(.., |_| fate.one_in(2)).map(Call::Submit));
        for (at, wish) in self.wishes.iter().enumerate().filter(|(_, it)| it.due <= fate.elapsed())
        {
            if fate.one_in(if wish.answer.is_some() { 200 } else { 3 }) {
                match self.database.submitted_under(&wish.key) {
                    Some(run) => found.push((at, run.info.id.clone())),
                    None => server.admitting.push(at),
                }
            }
            if let Some(((_, run), at)) = wish.answer.as_ref().zip(wish.cancel_at)
                && at <= fate.elapsed()
                && !fate.is_calm()
                && fate.one_in(20)
            {
                server.calls.push(Call::Cancel(*run));
            }
        }
        found.into_iter().for_each(|(wish, id)| self.acknowledge(wish, id));
    }

    fn acknowledge(&mut self, wish: usize, id: RunId) {
        let wish = &mut self.wishes[wish];
        let key = Promises::acknowledged(wish, &id, &self.database);
        self.fate.trace(format_args!("{} is {id}, run {key}", wish.key));
        if wish.answer.is_some() {
            self.fate.count("same key");
        }
        if !self.fate.strikes(Hazard::Drop, "a user") {
            wish.answer = Some((id, key));
        }
    }

    fn read_sockets(&mut self) {
        let (fate, Some(server)) = (&self.fate, &mut self.server) else { return };
        for (&link, socket) in self.network.served() {
            let is_cut_off = self.nodes[socket.node].is_cut_off();
            let heard = match socket.held.take_if(|(until, _)| *until <= fate.elapsed()) {
                Some((_, message)) => Heard::Message(message),
                None if socket.held.is_some() || socket.stage == Stage::Greeting => continue,
                None if socket.hung_up => Heard::Broken,
                None => match socket.to_server.receive(is_cut_off, fate, "server") {
                    Heard::Message(message) if fate.strikes(Hazard::Stall, "server") => {
                        socket.held = Some((fate.outage_end(), message));
                        Heard::Nothing
                    }
                    heard => heard,
                },
            };
            socket.to_agent.busy = socket.held.is_some();
            match (heard, socket.stage) {
                (Heard::Broken, _) => {
                    socket.to_agent.closed = true;
                    server.calls.push(Call::Disconnect(link));
                }
                (Heard::Message(FromAgent::Hello(_)), _) if socket.hung_up => {}
                (Heard::Message(hello @ FromAgent::Hello(_)), Stage::Opened) => {
                    socket.stage = Stage::Greeting;
                    server.calls.push(Call::Message(link, hello));
                }
                (Heard::Message(FromAgent::Hello(_)), _) => {}
                (Heard::Message(message), _) => server.calls.push(Call::Message(link, message)),
                (Heard::Nothing, Stage::Joined) if !is_cut_off && !socket.to_server.closed => {
                    let now = self.clock.most_elapsed(fate);
                    self.promises.heard_at.insert(NAMES[socket.node].into(), now);
                }
                (Heard::Nothing, _) => {}
            }
        }
    }

    fn turn_control_loop(&mut self) {
        let (fate, now) = (self.fate.clone(), self.clock.now(&self.fate));
        let Some(server) = self.server.as_mut().filter(|server| server.is_due(now)) else { return };
        let (mut effects, answers) = server.decide(&self.wishes, &self.database, now);
        let writes = std::mem::take(&mut effects.writes);
        if let Some(id) = self.database.conflict(&writes) {
            panic!("promise 1: {id} repeats a submission's key");
        }
        if fate.strikes(Hazard::CrashBeforeCommit, "server") {
            return self.crash_server();
        }
        let fails = !writes.is_empty() && fate.strikes(Hazard::FailedCommit, "server");
        // An error does not say whether the commit took effect.
        if !fails || fate.one_in(2) {
            self.commit(writes);
        }
        if fails {
            self.start_over();
        } else if fate.strikes(Hazard::CrashAfterCommit, "server") {
            self.crash_server();
        } else {
            self.publish(effects, answers);
        }
    }

    fn commit(&mut self, writes: Vec<Write>) {
        if !writes.is_empty() {
            self.database.commit(&writes);
            let now = self.clock.most_elapsed(&self.fate);
            self.promises.committed(&writes, &self.database, now, &self.fate);
            self.journal.push(writes);
        }
    }

    fn crash_server(&mut self) {
        self.server = None;
        self.down_until = if self.fate.one_in(3) { self.fate.outage_end() } else { 0 };
        self.network.served().for_each(|(_, socket)| socket.to_agent.closed = true);
    }

    /// The process and its sockets stay, and the calls that were waiting fail.
    fn start_over(&mut self) {
        let generation = self.server.as_ref().map_or(0, |server| server.control.generation());
        self.start_server(generation);
        for (_, socket) in self.network.served() {
            socket.hung_up = true;
            socket.to_agent.closed = socket.stage == Stage::Greeting;
        }
    }

    fn publish(&mut self, effects: Effects, answers: Vec<Answer>) {
        for answer in answers {
            match answer {
                Answer::Greeted(link, false) => self.network.socket(link).to_agent.closed = true,
                Answer::Greeted(link, true) => {
                    let socket = self.network.socket(link);
                    socket.stage = Stage::Joined;
                    socket.to_agent.send(ToAgent::Welcome { cluster: cluster() });
                }
                Answer::Submitted(wish, id) => self.acknowledge(wish, id),
                Answer::Http(request, mut reply) => {
                    if let Reply::Stored(length) = &mut reply {
                        let stored = self.database.logs.entry(request.id).or_default();
                        *stored = (*stored).max(*length);
                        *length = *stored;
                    }
                    if !self.fate.strikes(Hazard::Drop, "a worker") {
                        let _ = request.reply.send(reply);
                    }
                }
            }
        }
        effects.hang_ups.into_iter().for_each(|link| self.network.socket(link).hung_up = true);
        for (link, desired) in effects.desired {
            let socket = self.network.socket(link);
            if !socket.hung_up {
                socket.to_agent.send(ToAgent::Desired(desired));
            }
        }
    }
}
