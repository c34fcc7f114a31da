//! Turns a job into the scheduler's request, under a pool's defaults and rules.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotwise_scheduler::{
    Affinity, CompleteWhen, Confinement, ExitAction, ExitRule, GroupRequest, PoolStatus,
    RunRequest, Shape, TaskRequest,
};
use slotwise_spec::yaml::{Reader, quoted};
use slotwise_spec::{self as spec, Delivery, InputSource, Task, Workflow};
use slotwise_units::{
    Arrange, Gather, GroupIndex, NodeName, PlatformName, Priority, RunKey, Seconds, TaskIndex,
    TeamId, UserId,
};

use crate::words::list;
use crate::{Budget, Field, Limit, PlatformTerms, Reason, ReasonKind, Terms};

/// What is chosen beside the job's text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    pub team: TeamId,
    /// For the cap on one user's GPUs.
    pub user: Option<UserId>,
    pub priority: Priority,
    /// Where the job's named volume is, if it exists and only one node can reach it.
    pub volume_node: Option<NodeName>,
    /// For a restart, the groups that need not run again.
    pub completed: Vec<GroupIndex>,
    /// How long each group took in earlier runs of the same name, where there were any.
    pub expected: BTreeMap<GroupIndex, Seconds>,
    /// How many runs that is.
    pub earlier_runs: u32,
    /// The team's in this pool, if it has one.
    pub budget: Option<Budget>,
}

impl Submission {
    pub fn new(team: TeamId, priority: Priority) -> Self {
        Self {
            team,
            user: None,
            priority,
            volume_node: None,
            completed: Vec::new(),
            expected: BTreeMap::new(),
            earlier_runs: 0,
            budget: None,
        }
    }
}

/// A request, which may be submitted only if the pool refuses nothing of it.
pub(crate) struct Draft {
    pub request: RunRequest,
    /// For each task.
    pub refusals: Vec<Vec<Reason>>,
}

pub(crate) fn draft(job: &Workflow, terms: &Terms, submission: &Submission, key: RunKey) -> Draft {
    let mut common = Vec::new();
    let mut limit = |asked: Option<Seconds>, limit: Limit, name, field| {
        let asked = asked.filter(|asked| !asked.is_zero());
        if let Some((asked, max)) = asked.zip(limit.max).filter(|(asked, max)| asked > max) {
            common.push(refusal(field, format!("has a {name} of {asked}; the pool allows {max}")));
        }
        asked.or(limit.default).or(limit.max)
    };
    let time_limit = limit(job.time_limit, terms.time_limit, "time limit", Field::TimeLimit);
    let queue_limit = limit(job.queue_limit, terms.queue_limit, "queue limit", Field::QueueLimit);

    if terms.status == PoolStatus::Offline {
        let message = "is refused: the pool is offline, and takes no submissions".to_owned();
        common.insert(0, Reason { kind: ReasonKind::Forbidden, message, field: None });
    }

    let mut groups: Vec<_> = job.groups.iter().map(|g| group(g, time_limit, queue_limit)).collect();
    for done in &submission.completed {
        groups.get_mut(done.position()).into_iter().for_each(|group| group.completed = true);
    }
    for (index, group) in (0..).map(GroupIndex).zip(&mut groups) {
        group.expected = submission.expected.get(&index).copied();
    }
    let mut suggester = Reader::default();
    let mut sets = BTreeMap::new();
    let (mut tasks, mut refusals) = (Vec::new(), Vec::new());
    for task in &job.tasks {
        let group = &mut groups[task.group.position()];
        group.fixed_ports |= !task.has_job_folder;
        group.host_network |= task.host_network;
        group.after.extend(producers(task).filter_map(|at| job.task(at)).map(|task| task.group));
        let mut own = common.clone();
        let platforms = platforms(task, terms, &mut suggester, &mut own);
        let shape = Shape { platforms, ..shape(job, task, terms) };
        if !terms.gpu_sharing && !shape.gpus.is_whole() {
            let message = format!("asks for {} of a GPU; the pool does not share GPUs", shape.gpus);
            own.push(refusal(Field::Gpus, message));
        }
        let topology = topology(task, terms, &mut sets, &mut own);
        refusals.push(if group.completed { Vec::new() } else { own });
        tasks.push(TaskRequest {
            group: task.group,
            shape,
            replicas: task.replicas,
            min_available: task.min_available,
            exit_rules: task.exit_actions.iter().map(exit_rule).collect(),
            topology,
        });
    }
    for group in &mut groups {
        group.after.arrange();
        group.after.dedup();
    }

    let confinement = match &submission.volume_node {
        Some(node) => Confinement::Node(node.clone()),
        None if job.shared_volume.is_some() && !terms.shared_storage => Confinement::OneNode,
        None => Confinement::Anywhere,
    };
    let Submission { team, user, priority, .. } = *submission;
    Draft {
        request: RunRequest { key, team, user, priority, confinement, groups, tasks },
        refusals,
    }
}

fn group(group: &spec::Group, time: Option<Seconds>, queue: Option<Seconds>) -> GroupRequest {
    GroupRequest {
        lead: group.lead,
        barrier: group.barrier,
        complete_when: match group.complete_when {
            spec::CompleteWhen::Lead => CompleteWhen::Lead,
            spec::CompleteWhen::LeadUnlessAnyFails => CompleteWhen::LeadUnlessAnyFails,
            spec::CompleteWhen::All => CompleteWhen::All,
        },
        after: Vec::new(),
        time_limit: time,
        expected: None,
        queue_limit: queue,
        fixed_ports: false,
        host_network: false,
        completed: false,
    }
}

fn producers(task: &Task) -> impl Iterator<Item = TaskIndex> {
    task.inputs.iter().filter_map(|input| match input.source {
        InputSource::Task(producer) => Some(producer),
        _ => None,
    })
}

fn exit_rule(rule: &spec::ExitRule) -> ExitRule {
    let action = match rule.action {
        spec::ExitAction::Complete => ExitAction::Complete,
        spec::ExitAction::Fail => ExitAction::Fail,
        spec::ExitAction::Reschedule => ExitAction::Reschedule,
    };
    ExitRule { codes: rule.codes.clone(), action }
}

/// `sets` numbers the job's topology groups, whose names other teams must not see.
fn topology<'a>(
    task: &'a Task,
    terms: &Terms,
    sets: &mut BTreeMap<&'a str, u32>,
    refusals: &mut Vec<Reason>,
) -> Vec<Affinity> {
    let rules = &task.resources.topology;
    if let Some(rule) = rules.iter().find(|rule| !terms.topology_keys.contains(&rule.key)) {
        let known = match terms.topology_keys.as_slice() {
            [] => "no `topology_keys`".to_owned(),
            keys => list(keys.iter()),
        };
        let message = format!("names the topology key {}; the pool has {known}", quoted(&rule.key));
        refusals.push(Reason { kind: ReasonKind::NoMatch, message, field: Some(Field::Topology) });
    }
    let widest_first =
        terms.topology_keys.iter().flat_map(|key| rules.iter().filter(|rule| rule.key == *key));
    let affinity = |rule: &'a spec::Topology| {
        let next = sets.len() as u32;
        let set = *sets.entry(&rule.group).or_insert(next);
        Affinity { key: rule.key.clone(), set, required: rule.required }
    };
    widest_first.map(affinity).collect()
}

/// All but its platforms.
fn shape(job: &Workflow, task: &Task, terms: &Terms) -> Shape {
    let (asked, default) = (&task.resources, terms.default_resources);
    let folders = task.credentials.iter().filter_map(|used| match &used.delivery {
        Delivery::Folder(path) => Some(path),
        Delivery::Environment(_) => None,
    });
    let mut paths = task.files.iter().map(|file| &file.path).chain(folders);
    Shape {
        gpus: asked.gpus.unwrap_or(default.gpus),
        cpu: asked.cpu.filter(|cpu| !cpu.is_zero()).unwrap_or(default.cpu),
        memory: asked.memory.filter(|size| !size.is_zero()).unwrap_or(default.memory),
        storage: asked.storage.filter(|size| !size.is_zero()).unwrap_or(default.storage),
        gpu_models: asked.gpu_model.iter().cloned().collect(),
        platforms: Vec::new(),
        nodes_excluded: asked.nodes_excluded.clone(),
        private_paths: job.shared_volume.is_some()
            || !task.mounts.is_empty()
            || paths.any(|path| path.starts_with('/')),
    }
}

/// Those that it may run on: the one that it names or defaults to, or else all that allow it.
fn platforms(
    task: &Task,
    terms: &Terms,
    suggester: &mut Reader,
    refusals: &mut Vec<Reason>,
) -> Vec<PlatformName> {
    let default = terms.default_platform.as_ref().filter(|_| task.resources.gpu_model.is_none());
    let named = task.resources.platform.as_ref().or(default);
    let mut left: Vec<_> =
        terms.platforms.iter().filter(|p| named.is_none_or(|name| p.name == *name)).collect();
    if let Some(name) = named.filter(|_| left.is_empty()) {
        refusals.push(unknown_platform(name, terms, suggester));
        return vec![name.clone()];
    }

    let mut restricted = named.is_some();
    let mut require = |field, what: String, allows: &dyn Fn(&PlatformTerms) -> bool| {
        restricted = true;
        if left.iter().any(|platform| allows(platform)) {
            return left.retain(|platform| allows(platform));
        }
        let others = terms.platforms.iter().filter(|p| allows(p)).map(|p| &p.name);
        let others = list(others.collect::<Vec<_>>().into_iter());
        let here = list(left.iter().map(|platform| &platform.name));
        refusals.push(refusal(
            field,
            match others.is_empty() {
                true => format!("asks {what}, which no platform of the pool allows"),
                false => format!("asks {what}, which is allowed on {others} but not on {here}"),
            },
        ));
    };
    if task.privileged {
        require(Field::Privileged, "to be privileged".to_owned(), &|p| p.allow_privileged);
    }
    if task.host_network {
        require(Field::HostNetwork, "for the node's network".to_owned(), &|p| p.allow_host_network);
    }
    for source in task.mounts.iter().map(|mount| &mount.source).distinct() {
        let allows = |p: &PlatformTerms| p.allowed_mounts.iter().any(|m| m.source == *source);
        require(Field::Mounts, format!("to mount {}", quoted(source)), &allows);
    }
    left.into_iter().filter(|_| restricted).map(|platform| platform.name.clone()).collect()
}

fn unknown_platform(name: &PlatformName, terms: &Terms, suggester: &mut Reader) -> Reason {
    let known = terms.platforms.iter().map(|platform| platform.name.as_str());
    let offer = match suggester.closest(name.as_str(), known.clone()) {
        _ if terms.platforms.is_empty() => "no platforms".to_owned(),
        Some((meant, _)) => format!("{} (did you mean {}?)", list(known), quoted(meant)),
        None => list(known),
    };
    let message = format!("names the platform {}; the pool has {offer}", quoted(name.as_str()));
    Reason { kind: ReasonKind::NoMatch, message, field: Some(Field::Platform) }
}

fn refusal(field: Field, message: String) -> Reason {
    Reason { kind: ReasonKind::Forbidden, message, field: Some(field) }
}
