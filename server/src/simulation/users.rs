//! What people submit and cancel. They send each job again, under its key, until they are answered.

use std::sync::LazyLock;

use slotwise_api::{Membership, Role, Status, Team};
use slotwise_plan::{PoolConfig, read_pool};
use slotwise_units::{AttemptId, Priority, RunId, RunKey, TeamId};

use super::fate::Fate;
use super::machine::Exit;
use crate::control::Candidate;
use crate::control::rig::Rig;
use crate::model::{RunInfo, SubmissionKey};
use crate::store::Account;

pub static POOL: LazyLock<PoolConfig> = LazyLock::new(|| {
    let text = "
name: pool
gpu_sharing: true
node_loss_grace: 40s
max_retries: 100
platforms: [{name: any, rates: {gpu_hour: 1}}]
teams: [{name: lab, gpu_quota: 4}, {name: studio, gpu_quota: 4}]";
    let reading = read_pool(text);
    reading.value.unwrap_or_else(|| panic!("{:?}", reading.diagnostics))
});

/// Each with how it ends if it is left alone. Names say what commands do: see [`exit_of`].
static JOBS: LazyLock<Vec<(Candidate, Status)>> = LazyLock::new(|| {
    let job = |name: &str, rest: &str| {
        let resources = "{cpu: 1, memory: 1, gpu: {accelerator_count: 1}}";
        format!("{{name: {name}, command: [run], resources: {resources}, {rest}}}")
    };
    let workflow = |name: &str, gpu: &str, rest: &str| {
        let rest = rest.replace("TASK", "image: i, command: [run]");
        format!("workflow: {{name: {name}, resources: {{default: {{gpu: {gpu}}}}}, {rest}}}")
    };
    let gang = "tasks: [{name: main, lead: true, TASK}, {name: endless, TASK}]";
    let strict = "tasks: [{name: main, lead: true, TASK}, {name: flaky, exitActions: {RESCHEDULE: '42'}, TASK}]";
    let diamond = "tasks: [{name: a, TASK}, {name: b, TASK}, {name: c, inputs: [{task: a}, {task: b}], TASK}]";
    let broken = "tasks: [{name: failing, TASK}, {name: after, inputs: [{task: failing}], TASK}]";
    let jobs = [
        (job("single", "replicas: 1"), Status::Completed),
        (job("gang", "replicas: 3"), Status::Completed),
        (job("elastic", "replicas: 4, min_available: 2"), Status::Completed),
        (job("led", "replicas: 3, min_available: 1, complete_when: lead"), Status::Completed),
        (job("greedy", "replicas: 1"), Status::Failed),
        (job("endless", "replicas: 1, time_limit: 1m"), Status::Failed),
        (workflow("pair", "2", &format!("groups: [{{name: g, {gang}}}]")), Status::Completed),
        (
            workflow(
                "strict",
                "1",
                &format!("groups: [{{name: g, ignoreNonleadStatus: false, {strict}}}]"),
            ),
            Status::Completed,
        ),
        (workflow("pipeline", "0.5", diamond), Status::Completed),
        (workflow("broken", "1", broken), Status::Failed),
    ];
    let mut rig = Rig::new();
    rig.account = account();
    jobs.into_iter().map(|(text, status)| (rig.candidate(&text), status)).collect()
});

pub fn teams() -> Vec<Team> {
    vec![Team { id: TeamId(1), name: "lab".into() }, Team { id: TeamId(2), name: "studio".into() }]
}

pub fn account() -> Account {
    static ACCOUNT: LazyLock<Account> = LazyLock::new(|| {
        let member = |Team { id, name }| Membership { id, name, role: Role::Member };
        let mut account = Rig::new().account;
        account.user.teams = teams().into_iter().map(member).collect();
        account
    });
    ACCOUNT.clone()
}

pub fn exit_of(run: &RunInfo, id: AttemptId) -> Option<Exit> {
    let workflow = &run.job.workflow;
    match (workflow.name.as_str(), workflow.tasks[id.task.position()].name.as_str()) {
        ("endless", _) | (_, "endless") => None,
        ("greedy", _) => Some(Exit::OUT_OF_MEMORY),
        (_, "failing") => Some(Exit::with(3)),
        (_, "flaky") if id.number == 1 => Some(Exit::with(42)),
        _ => Some(Exit::with(0)),
    }
}

/// One job that somebody wants run.
pub struct Wish {
    pub key: String,
    pub due: u64,
    pub natural_end: Status,
    pub answer: Option<(RunId, RunKey)>,
    pub cancel_at: Option<u64>,
    job: usize,
    team: usize,
    priority: Priority,
}

impl Wish {
    /// `period` is that in which it is made, in milliseconds.
    pub fn new(number: u64, period: u64, fate: &Fate) -> Self {
        let (job, due) = (fate.below(JOBS.len() as u64) as usize, fate.below(period));
        Self {
            key: format!("key-{number}"),
            due,
            natural_end: JOBS[job].1,
            answer: None,
            cancel_at: fate.one_in(5).then(|| due + fate.below(60_000)),
            job,
            team: fate.below(2) as usize,
            priority: *fate.pick(&[Priority::Low, Priority::Low, Priority::Normal, Priority::High]),
        }
    }

    pub fn candidate(&self) -> Candidate {
        Candidate {
            team: Some(teams().swap_remove(self.team).name),
            priority: self.priority,
            submission: Some(SubmissionKey { key: self.key.clone(), fingerprint: String::new() }),
            ..JOBS[self.job].0.clone()
        }
    }
}
