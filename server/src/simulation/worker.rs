//! The steps of an attempt on a made-up [`Machine`], for the agent's own [`Life`] to put in order.
//!
//! Each waits a turn before it touches anything, so a crash can fall between any two.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use slotwise_agent::Failure;
use slotwise_agent::state::{Life, Order};
use slotwise_api::agent::{Ending, Fault, Phase};
use slotwise_units::AttemptId;
use tokio::sync::{oneshot, watch};

use super::fate::Fate;
use super::machine::{Machine, Plan};

/// An HTTP request. Dropping it is losing it, or its answer.
pub struct Request {
    pub id: AttemptId,
    pub token: String,
    /// The length to which the log is to be brought, or `None` to ask for the plan.
    pub log: Option<u64>,
    pub reply: oneshot::Sender<Reply>,
}

pub enum Reply {
    Plan(Plan),
    Stored(u64),
    Gone,
}

/// What an agent's workers have for it, and for the server.
#[derive(Default)]
pub struct Mail {
    pub progress: Vec<(AttemptId, Phase)>,
    pub requests: Vec<Request>,
}

pub struct Worker {
    pub id: AttemptId,
    pub fate: Rc<Fate>,
    pub machine: Rc<RefCell<Machine>>,
    pub mail: Rc<RefCell<Mail>>,
    pub orders: watch::Receiver<Order>,
    pub token: watch::Receiver<Option<String>>,
    pub log_closed: Cell<bool>,
}

async fn next_turn() {
    let mut waited = false;
    let has_waited = move || std::mem::replace(&mut waited, true);
    until(has_waited).await;
}

async fn until(mut condition: impl FnMut() -> bool) {
    poll_fn(|_| if condition() { Poll::Ready(()) } else { Poll::Pending }).await;
}

impl Worker {
    async fn touch<T>(&self, step: impl FnOnce(&mut Machine) -> T) -> T {
        next_turn().await;
        step(&mut self.machine.borrow_mut())
    }

    async fn ask(&self, log: Option<u64>) -> Reply {
        until(|| self.token.borrow().is_some()).await;
        loop {
            let token = self.token.borrow().clone().unwrap_or_default();
            let (reply, replied) = oneshot::channel();
            self.mail.borrow_mut().requests.push(Request { id: self.id, token, log, reply });
            if let Ok(reply) = replied.await {
                return reply;
            }
        }
    }

    fn log_length(&self) -> u64 {
        self.machine.borrow().folders.get(&self.id).map_or(0, |folder| folder.log)
    }

    fn failed(&self, fault: Fault) -> Ending {
        let machine = self.machine.borrow();
        Ending {
            started_at: machine.folders.get(&self.id).and_then(|folder| folder.started_at),
            at: machine.clock.now(&self.fate),
            exit_code: None,
            signal: None,
            fault: Some(fault),
            reason: None,
            totals: Default::default(),
            output_sent: false,
        }
    }
}

impl Life for Worker {
    type Plan = Plan;

    fn orders(&self) -> &watch::Receiver<Order> {
        &self.orders
    }

    fn reach(&self, phase: Phase) {
        self.mail.borrow_mut().progress.push((self.id, phase));
    }

    fn recorded_ending(&self) -> Option<Ending> {
        self.machine.borrow().folders.get(&self.id)?.ending.clone()
    }

    async fn has_begun(&self) -> bool {
        self.touch(|machine| {
            machine.supervisors.contains_key(&self.id)
                || machine.folders.get(&self.id).is_some_and(|folder| folder.claimed)
        })
        .await
    }

    async fn clear(&self) -> Result<(), Failure> {
        self.touch(|machine| machine.stop(self.id)).await;
        self.touch(|machine| _ = machine.folders.entry(self.id).or_default()).await;
        Ok(())
    }

    async fn get_ready(&self) -> Result<Plan, Failure> {
        let Reply::Plan(plan) = self.ask(None).await else {
            return Err(Failure::new(Fault::Start, "gone"));
        };
        if self.fate.one_in(4) {
            self.reach(Phase::Preparing { activity: "pulling".into() });
            until(|| self.fate.one_in(15)).await;
        }
        Ok(plan)
    }

    async fn tidy(&self) {}

    async fn claim(&self, _: &Plan) -> Result<(), Failure> {
        next_turn().await;
        Ok(())
    }

    fn launch(&self, plan: &Plan) -> Result<(), Failure> {
        self.machine.borrow_mut().spawn(self.id, plan.clone());
        Ok(())
    }

    async fn give_up(&self, failure: Failure) -> Ending {
        self.failed(failure.fault)
    }

    async fn see_through(&self, adopted: bool) -> Ending {
        if adopted {
            self.fate.count("adopted");
        }
        let mut announced = false;
        until(|| {
            let mut machine = self.machine.borrow_mut();
            if !announced && let Some(since) = machine.folders[&self.id].started_at {
                announced = true;
                self.reach(Phase::Running { since });
            }
            if *self.orders.borrow() >= Order::Stop {
                machine.stop(self.id);
            }
            !machine.supervisors.contains_key(&self.id)
        })
        .await;
        let lost = self.failed(Fault::Lost);
        match self.touch(|machine| machine.folders[&self.id].outcome).await {
            Some((at, exit)) => {
                let (exit_code, signal, fault) = (Some(exit.code), exit.signal, exit.fault);
                Ending { at, exit_code, signal, fault, ..lost }
            }
            None => lost,
        }
    }

    async fn wrap_up(&self, ending: &Ending) {
        let ending = Some(ending.clone());
        self.touch(|machine| {
            _ = machine.folders.entry(self.id).and_modify(|it| it.ending = ending)
        })
        .await;
        self.touch(|_| self.log_closed.set(true)).await;
    }

    async fn ship_log(&self) {
        let mut stored = 0;
        loop {
            until(|| self.log_closed.get() || self.log_length() > stored).await;
            let length = self.log_length();
            if length <= stored {
                return;
            }
            let Reply::Stored(length) = self.ask(Some(length)).await else { return };
            stored = length;
        }
    }
}
