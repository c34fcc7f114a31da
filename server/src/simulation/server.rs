//! The server's process: the real [`Control`], with the calls that wait for it.

use slotwise_api::agent::{AttemptReport, ClusterId, FromAgent, Phase};
use slotwise_units::{Bytes, RunId, RunKey, Timestamp};

use super::database::Database;
use super::machine::Plan;
use super::users::{Wish, exit_of};
use super::worker::{Reply, Request};
use crate::control::{Control, Effects, Identity, LinkId};
use crate::joining::Dialler;
use crate::model::{Remains, Report};
use crate::secrets::Keys;

pub fn cluster() -> ClusterId {
    ClusterId("simulated".into())
}

pub struct Server {
    pub control: Control,
    pub calls: Vec<Call>,
    /// The wishes whose keys the store did not have, on their way to the control loop.
    pub admitting: Vec<usize>,
}

pub enum Call {
    Message(LinkId, FromAgent),
    Disconnect(LinkId),
    Submit(usize),
    Cancel(RunKey),
    Http(Request),
}

/// Given only after the commit.
pub enum Answer {
    Greeted(LinkId, bool),
    Submitted(usize, RunId),
    Http(Request, Reply),
}

impl Server {
    pub fn start(database: &Database, epoch: u64, generation: u64, now: Timestamp) -> Self {
        let identity = Identity { cluster: cluster(), epoch, keys: Keys::derive(""), generation };
        let control = Control::new(identity, database.recover(), now);
        Self { control, calls: Vec::new(), admitting: Vec::new() }
    }

    pub fn is_due(&self, now: Timestamp) -> bool {
        !self.calls.is_empty() || self.control.next_deadline().is_some_and(|at| at <= now)
    }

    pub fn decide(
        &mut self,
        wishes: &[Wish],
        database: &Database,
        now: Timestamp,
    ) -> (Effects, Vec<Answer>) {
        let answers = self.control.batch(now, |control| {
            let answer = |call| match call {
                Call::Message(link, message) => hear(control, link, message, database, now),
                Call::Disconnect(link) => {
                    control.disconnect(link, now);
                    None
                }
                Call::Submit(wish) => {
                    let id = control.submit(wishes[wish].candidate(), now).ok()?;
                    Some(Answer::Submitted(wish, id))
                }
                Call::Cancel(run) => {
                    control.cancel(run, now);
                    None
                }
                Call::Http(request) => {
                    let reply = serve(control, &request);
                    Some(Answer::Http(request, reply))
                }
            };
            self.calls.drain(..).filter_map(answer).collect()
        });
        (self.control.take_effects(), answers)
    }
}

fn hear(
    control: &mut Control,
    link: LinkId,
    message: FromAgent,
    database: &Database,
    now: Timestamp,
) -> Option<Answer> {
    let with_remains = |AttemptReport { id, phase }| {
        let log = Bytes(database.logs.get(&id).copied().unwrap_or_default());
        let remains =
            matches!(phase, Phase::Ended(_)).then(|| Remains { log, ..Remains::default() });
        Report { id, phase, remains }
    };
    match message {
        FromAgent::Hello(mut hello) => {
            let reports = hello.attempts.drain(..).map(with_remains).collect();
            let joined = control.connect(link, &Dialler::Own, hello, reports, now);
            if let Err(refusal) = &joined {
                let is_passing = refusal.0.code == slotwise_api::ProblemCode::Unavailable;
                assert!(is_passing, "an agent is turned away for good: {refusal}");
            }
            return Some(Answer::Greeted(link, joined.is_ok()));
        }
        FromAgent::Report { attempts } => {
            control.report(link, attempts.into_iter().map(with_remains).collect(), now);
        }
        FromAgent::Offer { nodes } => control.offer(link, nodes, now),
        FromAgent::Measured { nodes, attempts } => control.measured(link, nodes, attempts, now),
        _ => {}
    }
    None
}

fn serve(control: &Control, Request { id, token, log, .. }: &Request) -> Reply {
    let Some(facts) = control.launch_facts(*id, &[]) else { return Reply::Gone };
    assert!(control.is_current_token(*id, token), "the token of {id} has stopped working");
    match *log {
        Some(length) => Reply::Stored(length),
        None => Reply::Plan(Plan {
            gpus: facts.attempt.placement.gpus.clone(),
            exit: exit_of(&facts.run, *id),
        }),
    }
}
