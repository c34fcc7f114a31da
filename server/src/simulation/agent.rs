//! One agent's process: the real [`State`], [`Outbox`] and [`Life`], joined to made-up I/O.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use slotwise_agent::outbox::{Outbox, Senders};
use slotwise_agent::state::{Effect, Event, Life, Order, State, preparing};
use slotwise_api::agent::{
    AttemptReport, AttemptSample, Desired, FromAgent, GpuSample, Hello, NodeOffer, Phase, Sample,
};
use slotwise_units::AttemptId;
use tokio::sync::watch;

use super::fate::{Fate, Hazard};
use super::machine::Machine;
use super::worker::{Mail, Request, Worker};

pub struct Agent {
    fate: Rc<Fate>,
    machine: Rc<RefCell<Machine>>,
    mail: Rc<RefCell<Mail>>,
    state: State,
    outbox: Outbox,
    senders: Senders,
    workers: BTreeMap<AttemptId, Handle>,
    /// Folders are deleted in the background.
    removals: Vec<AttemptId>,
}

struct Handle {
    order: watch::Sender<Order>,
    token: watch::Sender<Option<String>>,
    work: Option<Pin<Box<dyn Future<Output = ()>>>>,
}

pub struct Crashed;

impl Agent {
    pub fn start(fate: Rc<Fate>, machine: Rc<RefCell<Machine>>, offers: Vec<NodeOffer>) -> Self {
        let found: Vec<_> = (machine.borrow().folders.iter())
            .map(|(&id, folder)| AttemptReport {
                id,
                phase: folder.started_at.map_or_else(preparing, |since| Phase::Running { since }),
            })
            .collect();
        let state = State::recovered(found.clone());
        let (outbox, senders) = Outbox::new(offers);
        let (mail, workers, removals) = Default::default();
        let mut agent = Self { fate, machine, mail, state, outbox, senders, workers, removals };
        found.into_iter().for_each(|report| agent.start_worker(report.id));
        agent
    }

    pub fn hello(&mut self, identity: &Hello) -> Hello {
        self.take_progress();
        Hello { nodes: self.outbox.greet(), attempts: self.state.reports(), ..identity.clone() }
    }

    /// Returns what it has to say on a connection that has been welcomed.
    pub fn converse(&mut self, desired: Option<Desired>) -> Vec<FromAgent> {
        let mut attempts = desired.map_or_else(Vec::new, |it| self.apply(Event::Desired(it)));
        attempts.extend(self.take_progress());
        let report = (!attempts.is_empty()).then_some(FromAgent::Report { attempts });
        self.outbox.take().into_iter().chain(report).collect()
    }

    pub fn work(&mut self, name: &str) -> Result<Vec<Request>, Crashed> {
        let chance_to_crash = || match self.fate.strikes(Hazard::AgentCrash, name) {
            true => Err(Crashed),
            false => Ok(()),
        };
        chance_to_crash()?;
        for handle in self.workers.values_mut() {
            for _ in 0..self.fate.below(3) {
                let mut context = Context::from_waker(Waker::noop());
                handle.work.take_if(|work| work.as_mut().poll(&mut context).is_ready());
            }
        }
        chance_to_crash()?;
        if let Some(id) = self.removals.pop_if(|_| self.fate.one_in(3)) {
            self.machine.borrow_mut().folders.remove(&id);
        }
        if self.fate.one_in(40) {
            self.sample();
        }
        Ok(std::mem::take(&mut self.mail.borrow_mut().requests))
    }

    pub fn offer(&self, offers: Vec<NodeOffer>) {
        self.senders.offers.send_replace(offers);
    }

    fn sample(&self) {
        let (machine, offers) = (self.machine.borrow(), self.senders.offers.borrow());
        let gpus = offers[0].machine.gpus.iter().map(|gpu| GpuSample {
            gpu: gpu.uuid.clone(),
            utilization_percent: Some(50),
            memory_bytes: None,
        });
        let (at, (cpu_millis, memory_bytes)) = (machine.clock.now(&self.fate), Default::default());
        let sample = Sample { at, cpu_millis, memory_bytes, gpus: gpus.collect() };
        for &id in machine.supervisors.keys() {
            self.senders.samples.try_send(AttemptSample { id, sample: sample.clone() }).unwrap();
        }
    }

    fn take_progress(&mut self) -> Vec<AttemptReport> {
        let progress = std::mem::take(&mut self.mail.borrow_mut().progress);
        progress.into_iter().flat_map(|(id, phase)| self.apply(Event::Reached(id, phase))).collect()
    }

    fn apply(&mut self, event: Event) -> Vec<AttemptReport> {
        let (now, mut reports) = (self.machine.borrow().clock.now(&self.fate), Vec::new());
        for effect in self.state.apply(event, now) {
            match effect {
                Effect::Prepare(id) => self.start_worker(id),
                Effect::Authorize(id, token) => {
                    _ = self.workers[&id].token.send_replace(Some(token))
                }
                Effect::Order(id, order) => _ = self.workers[&id].order.send_replace(order),
                Effect::Report(report) => reports.push(report),
                Effect::Remove(id) => {
                    self.workers.remove(&id);
                    self.removals.push(id);
                }
            }
        }
        reports
    }

    fn start_worker(&mut self, id: AttemptId) {
        let (order, token) = (watch::Sender::new(Order::Wait), watch::Sender::new(None));
        let worker = Worker {
            id,
            fate: self.fate.clone(),
            machine: self.machine.clone(),
            mail: self.mail.clone(),
            orders: order.subscribe(),
            token: token.subscribe(),
            log_closed: false.into(),
        };
        let work = Box::pin(async move { worker.live().await });
        self.workers.insert(id, Handle { order, token, work: Some(work) });
    }
}
