//! Drives a [`Control`] by hand, with no socket, store or clock.

use std::collections::BTreeMap;

use slotwise_api::agent::{
    AgentId, ClusterId, Ending, Hello, NodeOffer, PROTOCOL_VERSION, Phase, Runtime, Wanted,
};
use slotwise_api::{PoolChange, PoolState, Role, Team, User};
use slotwise_plan::{PoolConfig, read_machine};
use slotwise_spec::{Source, check};
use slotwise_units::{AttemptId, Priority, RunId, TeamId, Timestamp, UserId};

use super::{Candidate, Control, Identity, LinkId};
use crate::error::Result;
use crate::joining::Dialler;
use crate::model::{Job, Remains, Report};
use crate::secrets::Keys;
use crate::store::{Account, Recovered, Write};

/// Takes one of a node's two GPUs.
pub const JOB: &str =
    "resources: {cpu: 1, memory: 1, gpu: {accelerator_count: 1}}\nreplicas: 1\ncommand: [run]";

pub struct Rig {
    pub control: Control,
    pub account: Account,
    pub now: Timestamp,
    writes: Vec<Write>,
    told: BTreeMap<LinkId, Vec<Wanted>>,
    last_link: u64,
}

impl Rig {
    /// With one pool, named `pool`, and no node.
    pub fn new() -> Self {
        let team = Team { id: TeamId(1), name: "lab".into() };
        let user = User {
            name: "tester".into(),
            admin: false,
            teams: vec![slotwise_api::Membership {
                id: team.id,
                name: team.name.clone(),
                role: Role::Member,
            }],
            unix_account: None,
            sign_in: slotwise_api::SignInMethod::Link,
            last_seen_at: None,
            removed_at: None,
        };
        let recovered = Recovered { teams: vec![team], ..Recovered::default() };
        let mut rig = Self::start(Account::new(UserId(1), user), recovered, Timestamp(1_000_000));
        rig.configure(PoolConfig::new("pool".into()));
        rig
    }

    pub fn restarted(&self, recovered: Recovered) -> Self {
        Self::start(self.account.clone(), recovered, self.now)
    }

    fn start(account: Account, recovered: Recovered, now: Timestamp) -> Self {
        let identity = Identity {
            cluster: ClusterId("ours".into()),
            epoch: 1,
            keys: Keys::derive(""),
            generation: 0,
        };
        let control = Control::new(identity, recovered, now);
        Self { control, account, now, writes: Vec::new(), told: BTreeMap::new(), last_link: 0 }
    }

    pub fn configure(&mut self, config: PoolConfig) {
        self.control.apply_pool(config.into(), &self.account, self.now).unwrap();
    }

    pub fn revise(&mut self, text: &str, stop: &[RunId]) -> Result<()> {
        let (text, note) = (Some(text.to_owned()), Some("a note".to_owned()));
        let change = PoolChange { text, note, stop: stop.to_vec(), ..PoolChange::default() };
        self.control.apply_pool(change.try_into()?, &self.account, self.now).map(drop)
    }

    pub fn hello(agent: &str, nodes: &[&str]) -> Hello {
        let offer = |name: &&str| NodeOffer {
            rules: Default::default(),
            machine: read_machine(&format!(
                "{{name: {name}, cpu: 8, memory: 8Gi, gpus: {{count: 2, model: L4}}}}"
            ))
            .value
            .unwrap()
            .machine,
            pool: None,
            address: format!("{name}.example.org"),
            runtime: Runtime::Docker,
            simulated: false,
            private_paths: true,
            notes: Vec::new(),
            problems: Vec::new(),
            condition: Default::default(),
        };
        Hello {
            protocol: PROTOCOL_VERSION,
            version: "test".into(),
            agent: AgentId(agent.into()),
            cluster: None,
            nodes: nodes.iter().map(offer).collect(),
            attempts: Vec::new(),
            joining: None,
            takes_launches: false,
        }
    }

    /// The agent says that it has the `running` attempts.
    pub fn connect(
        &mut self,
        agent: &str,
        nodes: &[&str],
        running: &[AttemptId],
    ) -> Result<LinkId> {
        self.greet(&Dialler::Own, Self::hello(agent, nodes), running)
    }

    pub fn greet(
        &mut self,
        dialler: &Dialler,
        hello: Hello,
        running: &[AttemptId],
    ) -> Result<LinkId> {
        self.last_link += 1;
        let (link, reports) = (LinkId(self.last_link), running.iter().map(|&id| self.running(id)));
        self.control.connect(link, dialler, hello, reports.collect(), self.now)?;
        Ok(link)
    }

    pub fn candidate(&self, text: &str) -> Candidate {
        let checked = check(&Source::new(text));
        let workflow = checked.workflow.unwrap_or_else(|| panic!("{:?}", checked.diagnostics));
        Candidate {
            history: Default::default(),
            account: self.account.clone(),
            pool: None,
            team: None,
            priority: Priority::Normal,
            submission: None,
            source: text.to_owned(),
            job: Job { workflow, ..Job::default() },
        }
    }

    pub fn submit(&mut self, text: &str) -> Result<RunId> {
        self.control.submit(self.candidate(text), self.now)
    }

    pub fn running(&self, id: AttemptId) -> Report {
        Report { id, phase: Phase::Running { since: self.now }, remains: None }
    }

    pub fn end(&mut self, link: LinkId, id: AttemptId, exit_code: u32) {
        self.control.report(link, vec![Self::ended(id, self.now, exit_code)], self.now);
    }

    pub fn ended(id: AttemptId, at: Timestamp, exit_code: u32) -> Report {
        let ending = Ending {
            started_at: Some(at),
            at,
            exit_code: Some(exit_code),
            signal: None,
            fault: None,
            reason: None,
            totals: Default::default(),
            output_sent: false,
        };
        Report { id, phase: Phase::Ended(ending), remains: Some(Remains::default()) }
    }

    /// The attempts that an agent was last told to have.
    pub fn told(&mut self, link: LinkId) -> Vec<Wanted> {
        self.flush();
        self.told.get(&link).cloned().unwrap_or_default()
    }

    pub fn take_writes(&mut self) -> Vec<Write> {
        self.flush();
        std::mem::take(&mut self.writes)
    }

    pub fn state(&self) -> PoolState {
        self.control.pool_state(&"pool".into(), &self.account, self.now).unwrap()
    }

    fn flush(&mut self) {
        let effects = self.control.take_effects();
        self.writes.extend(effects.writes);
        self.told
            .extend(effects.desired.into_iter().map(|(link, desired)| (link, desired.attempts)));
    }
}
