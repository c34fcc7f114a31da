//! What a node has whether or not its agent runs: a disk, a clock, and supervisors with commands.

use std::collections::BTreeMap;

use slotwise_api::agent::{Ending, Fault};
use slotwise_scheduler::GpuShare;
use slotwise_units::{AttemptId, Timestamp};

use super::fate::{Clock, Fate};

#[derive(Default)]
pub struct Machine {
    pub clock: Clock,
    pub folders: BTreeMap<AttemptId, Folder>,
    pub supervisors: BTreeMap<AttemptId, Supervisor>,
    /// What has really happened, until the checker has seen it.
    pub facts: Vec<(AttemptId, Fact)>,
}

#[derive(Default)]
pub struct Folder {
    /// The supervisor's mark that the command may have run. Nothing else is sure to outlast a power cut.
    pub claimed: bool,
    pub started_at: Option<Timestamp>,
    pub log: u64,
    pub outcome: Option<(Timestamp, Exit)>,
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone)]
pub struct Plan {
    pub gpus: Vec<GpuShare>,
    /// `None` for a command that runs until it is stopped.
    pub exit: Option<Exit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exit {
    pub code: u32,
    pub signal: Option<u32>,
    pub fault: Option<Fault>,
}

impl Exit {
    pub const OUT_OF_MEMORY: Self = Self::killed(9, Fault::OutOfMemory);
    const STOPPED: Self = Self::killed(15, Fault::Stopped);

    pub const fn with(code: u32) -> Self {
        Self { code, signal: None, fault: None }
    }

    const fn killed(signal: u32, fault: Fault) -> Self {
        Self { code: 128 + signal, signal: Some(signal), fault: Some(fault) }
    }
}

pub struct Supervisor {
    plan: Plan,
    /// `None` until it has started the command.
    due: Option<u64>,
    stopping: bool,
}

#[derive(Debug)]
pub enum Fact {
    Started(Vec<GpuShare>),
    Printed,
    Signalled,
    Exited(Exit),
    /// It may have ended before, and left nothing to show how.
    LostPower,
}

impl Machine {
    pub fn spawn(&mut self, id: AttemptId, plan: Plan) {
        self.supervisors.entry(id).or_insert(Supervisor { plan, due: None, stopping: false });
    }

    pub fn stop(&mut self, id: AttemptId) {
        if let Some(supervisor) = self.supervisors.get_mut(&id).filter(|it| !it.stopping) {
            supervisor.stopping = true;
            self.facts.push((id, Fact::Signalled));
        }
    }

    /// A command that `lingers` does not end by itself.
    pub fn turn(&mut self, fate: &Fate, lingers: impl Fn(AttemptId) -> bool) {
        let Self { clock, folders, supervisors, facts } = self;
        supervisors.retain(|&id, supervisor| {
            let Some(folder) = folders.get_mut(&id).filter(|_| fate.one_in(2)) else { return true };
            let Some(due) = supervisor.due else {
                if std::mem::replace(&mut folder.claimed, true) {
                    return false;
                }
                folder.started_at = Some(clock.now(fate));
                supervisor.due = Some(fate.elapsed() + fate.below(*fate.pick(&[2_000, 90_000])));
                facts.push((id, Fact::Started(supervisor.plan.gpus.clone())));
                return true;
            };
            let own_end = supervisor.plan.exit.filter(|_| due <= fate.elapsed() && !lingers(id));
            let exit = own_end.or((supervisor.stopping && fate.one_in(3)).then_some(Exit::STOPPED));
            if exit.is_some() || fate.one_in(20) {
                folder.log += 1;
                facts.push((id, Fact::Printed));
            }
            folder.outcome = exit.map(|exit| (clock.now(fate), exit));
            facts.extend(exit.map(|exit| (id, Fact::Exited(exit))));
            exit.is_none()
        });
    }

    pub fn lose_power(&mut self, fate: &Fate) {
        self.supervisors.clear();
        self.folders.retain(|&id, folder| {
            if fate.one_in(2) {
                *folder = Folder { claimed: folder.claimed, ..Folder::default() };
            }
            if folder.claimed && folder.outcome.is_none() {
                self.facts.push((id, Fact::LostPower));
            }
            folder.claimed || fate.one_in(2)
        });
    }
}
