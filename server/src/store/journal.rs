//! Writes the control loop's decisions, a batch to a transaction.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use slotwise_api::agent::AttemptSample;
use slotwise_api::{AuditEntry, PoolRevision};
use slotwise_scheduler::{Attempt, Change, GroupState, ReplicaState, RunRequest, RunState, Status};
use slotwise_units::{
    AttemptId, GroupIndex, MilliGpus, NodeName, PoolName, RunKey, TaskIndex, Timestamp, UserId,
};

use super::rows::merged;
use super::{Result, Statement, Store, audit, ledger, retention, revisions, sql, webhooks};
use crate::joining::{JoinToken, Membership};
use crate::ledger::{Holding, Line};
use crate::model::{NodeEntry, Report, RunInfo, Volume};

#[derive(Debug, Clone)]
pub enum Write {
    PoolRevision {
        revision: Arc<PoolRevision>,
        author: UserId,
    },
    PoolRemoved(PoolName),
    PoolRecord {
        pool: PoolName,
        kind: &'static str,
        change: Change,
    },
    Node(Box<NodeEntry>),
    NodeRemoved(NodeName),
    JoinToken(JoinToken),
    /// By its hash.
    JoinTokenRemoved(String),
    Membership(Membership),
    RunAdded {
        info: Arc<RunInfo>,
        number: u64,
        request: Arc<RunRequest>,
        source: String,
        at: Timestamp,
    },
    Run(RunState),
    Group(GroupState),
    Replica(ReplicaState),
    Attempt {
        attempt: Attempt,
        simulated: bool,
    },
    Report(Report),
    Sample(AttemptSample),
    Holding(Box<Holding>),
    Settled {
        attempt: AttemptId,
        lines: Vec<Line>,
    },
    RunRetired(RunKey),
    Volume(Volume),
    VolumeRemoved(String),
    Audit(AuditEntry),
}

/// What a write replaces as a whole.
#[derive(PartialEq, Eq, Hash)]
enum Record<'a> {
    OfPool(&'a PoolName, &'static str),
    Run(RunKey),
    Group(RunKey, GroupIndex),
    Replica(RunKey, TaskIndex, u32),
    Attempt(AttemptId),
    Report(AttemptId),
    Holding(AttemptId),
}

impl Write {
    fn record(&self) -> Option<Record<'_>> {
        Some(match self {
            Self::PoolRecord { pool, kind, .. } => Record::OfPool(pool, kind),
            Self::Run(state) => Record::Run(state.run),
            Self::Group(state) => Record::Group(state.run, state.group),
            Self::Replica(state) => Record::Replica(state.run, state.task, state.replica),
            Self::Attempt { attempt, .. } => Record::Attempt(attempt.id),
            Self::Report(report) => Record::Report(report.id),
            Self::Holding(holding) => Record::Holding(holding.tenancy.attempt),
            _ => return None,
        })
    }
}

impl Store {
    /// All of the writes are on disk when this returns, or none is.
    pub async fn commit(&self, writes: &[Write]) -> Result<()> {
        if writes.is_empty() {
            // What was only read from memory is still stale if another server leads.
            return self.term.confirm().await;
        }
        let mut seen = HashSet::new();
        let latest_first = writes.iter().rev();
        let mut writes: Vec<_> =
            latest_first.filter(|write| write.record().is_none_or(|it| seen.insert(it))).collect();
        writes.reverse();
        let first_states = take_first_states(&mut writes);
        // A run's own row goes before those that refer to it.
        writes.sort_by_key(|write| !matches!(write, Write::RunAdded { .. }));
        let all = writes.into_iter().flat_map(|write| statements(write, &first_states));
        self.transact(merged(all)).await.map(drop)
    }
}

/// The states of new runs to which nothing has happened yet, which go in with their rows.
fn take_first_states<'a>(writes: &mut Vec<&'a Write>) -> HashMap<RunKey, &'a RunState> {
    let (mut added, mut states) = (HashSet::new(), HashMap::new());
    writes.retain(|write| {
        match write {
            Write::RunAdded { info, .. } => drop(added.insert(info.key)),
            Write::Run(state)
                if state.status() == Status::Pending && added.contains(&state.run) =>
            {
                states.insert(state.run, state);
                return false;
            }
            _ => {}
        }
        true
    });
    states
}

fn statements(write: &Write, first_states: &HashMap<RunKey, &RunState>) -> Vec<Statement> {
    vec![match write {
        Write::RunAdded { info, number, request, source, at } => {
            let state = first_states.get(&info.key).copied();
            return new_run(info, *number, request, source, *at, state);
        }
        Write::Audit(entry) => audit::add(entry),
        Write::PoolRevision { revision, author } => revisions::add(revision, *author),
        Write::PoolRemoved(pool) => return revisions::remove(pool),
        Write::PoolRecord { pool, kind, change } => {
            sql("INSERT INTO pool_records (pool, kind, record) VALUES ($1, $2, $3)
                 ON CONFLICT (pool, kind) DO UPDATE SET record = $3")
            .bind(pool)
            .text(kind)
            .json(change)
        }
        Write::Node(entry) => {
            let NodeEntry { agent, pool, offer, drains, labels } = &**entry;
            sql("INSERT INTO nodes (name, agent, pool, offer, drains, labels) VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT (name) DO UPDATE
                 SET agent = $2, pool = $3, offer = $4, drains = $5, labels = $6")
            .bind(&offer.machine.name)
            .text(&agent.0)
            .bind(pool)
            .json(offer)
            .json(drains)
            .json(labels)
        }
        Write::NodeRemoved(name) => sql("DELETE FROM nodes WHERE name = $1").bind(name),
        Write::JoinToken(token) => {
            sql("INSERT INTO join_tokens (hash, record) VALUES ($1, $2)
                 ON CONFLICT (hash) DO UPDATE SET record = $2")
            .text(&token.hash)
            .json(token)
        }
        Write::JoinTokenRemoved(hash) => sql("DELETE FROM join_tokens WHERE hash = $1").text(hash),
        Write::Membership(membership) => {
            sql("INSERT INTO agents (id, record) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET record = $2")
                .text(&membership.agent.0)
                .json(membership)
        }
        Write::Run(state) => {
            let update = sql("UPDATE runs SET status = $2, started_at = $3, ended_at = $4, record = $5 WHERE run_key = $1")
                .bind(&state.run)
                .text(state.status().as_str())
                .bind(&state.started_at)
                .bind(&state.ended_at)
                .json(state);
            return webhooks::announce(state).into_iter().chain([update]).collect();
        }
        Write::Group(state) => {
            sql("INSERT INTO run_groups (run_key, position, record)")
            .row("ON CONFLICT (run_key, position) DO UPDATE SET record = excluded.record")
            .bind(&state.run)
            .bind(&state.group)
            .json(state)
        }
        Write::Replica(state) => {
            sql("INSERT INTO replicas (run_key, task, replica, record)")
            .row("ON CONFLICT (run_key, task, replica) DO UPDATE SET record = excluded.record")
            .bind(&state.run)
            .bind(&state.task)
            .bind(&state.replica)
            .json(state)
        }
        Write::Attempt { attempt, simulated } => {
            let record = sql("INSERT INTO attempts (run_key, task, replica, number, record, simulated)")
            .row("ON CONFLICT (run_key, task, replica, number) DO UPDATE SET record = excluded.record")
            .attempt(attempt.id)
            .json(attempt)
            .bind(simulated);
            return [record].into_iter().chain(retention::note_attempt(attempt)).collect();
        }
        Write::Report(report @ Report { id, phase, remains }) => {
            let update = sql("UPDATE attempts SET phase = $5, log_bytes = $6, output_bytes = $7
                 WHERE run_key = $1 AND task = $2 AND replica = $3 AND number = $4")
            .attempt(*id)
            .json(phase)
            .bind(&remains.map(|remains| remains.log))
            .bind(&remains.map(|remains| remains.output));
            return [update].into_iter().chain(retention::note_report(report)).collect();
        }
        Write::Sample(AttemptSample { id, sample }) => {
            sql("INSERT INTO samples (run_key, task, replica, number, taken_at, record)")
            .row("ON CONFLICT DO NOTHING")
            .attempt(*id)
            .bind(&sample.at)
            .json(sample)
        }
        Write::Holding(holding) => ledger::hold(holding),
        Write::Settled { attempt, lines } => return ledger::settle(*attempt, lines),
        Write::RunRetired(key) => retention::retire(*key),
        Write::Volume(volume) => {
            sql("INSERT INTO volumes (id, record) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET record = $2")
                .text(&volume.id)
                .json(volume)
        }
        Write::VolumeRemoved(id) => sql("DELETE FROM volumes WHERE id = $1").text(id),
    }]
}

fn new_run(
    info: &RunInfo,
    number: u64,
    request: &RunRequest,
    source: &str,
    at: Timestamp,
    state: Option<&RunState>,
) -> Vec<Statement> {
    let workflow = &info.job.workflow;
    let replicas: u32 = request.tasks.iter().map(|task| task.replicas).sum();
    let gpus: MilliGpus =
        request.tasks.iter().map(|task| task.shape.gpus.times(task.replicas.into())).sum();
    let run = sql("INSERT INTO runs (run_key, id, name, number, user_id, team_id, pool, priority, labels,
                           replicas, gpu_millis, submission_key, fingerprint, submitted_at, status, record, live)")
    .row("")
    .bind(&info.key)
    .bind(&info.id)
    .text(&workflow.name)
    .bind(&number)
    .bind(&info.user)
    .bind(&info.team)
    .bind(&info.pool)
    .text(request.priority.as_str())
    .json(&workflow.labels)
    .bind(&replicas)
    .bind(&gpus)
    .bind(&info.submission.as_ref().map(|submission| submission.key.clone()))
    .bind(&info.submission.as_ref().map(|submission| submission.fingerprint.clone()))
    .bind(&at)
    .text(Status::Pending.as_str())
    .json(&state)
    .bind(&true);
    let group_names: Vec<_> = workflow.groups.iter().map(|group| &group.name).collect();
    // The source is stored as a JSON string, since PostgreSQL's text cannot hold every character.
    let spec = sql("INSERT INTO run_specs (run_key, group_names, source, job, request)")
        .row("")
        .bind(&info.key)
        .json(&group_names)
        .json(&source)
        .json(&info.job)
        .json(request);
    let labels = workflow.labels.iter().map(|(key, value)| {
        let label = format!("{key}={value}");
        sql("INSERT INTO run_labels (label, run_key)").row("").text(&label).bind(&info.key)
    });
    let name = sql("INSERT INTO run_names (name)").row("ON CONFLICT DO NOTHING");
    let own = [run, spec, name.text(&workflow.name)];
    own.into_iter().chain(labels).chain(retention::note_added(info)).collect()
}
