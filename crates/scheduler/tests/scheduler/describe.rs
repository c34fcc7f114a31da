//! Short ways to describe nodes and jobs.

use std::collections::BTreeMap;

use slotwise_scheduler::*;
use slotwise_slots::{CoreId, Gpu, NumaId, Slot};
use slotwise_units::*;

/// A slot for each count of GPUs, with 16 CPUs and 64Gi.
pub fn node(name: &str, slots: &[u32]) -> Node {
    let slot = |(at, &gpus): (u32, &u32)| Slot {
        name: format!("slot{at}"),
        kind: slotwise_slots::SlotKind::Automatic,
        storage: None,
        cpu: MilliCpus::cores(16),
        memory: Bytes::gib(64),
        numa: Some(NumaId(at)),
        cores: (16 * at..16 * (at + 1)).map(CoreId).collect(),
        gpus: (0..gpus)
            .map(|gpu| Gpu {
                uuid: format!("{name}-{at}-{gpu}").into(),
                model: "NVIDIA A100".to_owned(),
                memory: None,
                capability: None,
                bus_id: None,
                nvlinks: Default::default(),
                numa: Some(NumaId(at)),
            })
            .collect(),
    };
    Node {
        name: name.into(),
        platform: None,
        unassigned: Vec::new(),
        diagnostics: Vec::new(),
        drained: false,
        domains: BTreeMap::new(),
        slots: (0..).zip(slots).map(slot).collect(),
        storage: Some(Bytes::gib(100)),
        isolates_networks: true,
        private_paths: true,
        group_networking: true,
        foreign: None,
    }
}

/// Groups are parted by `|`, and their tasks by `+`. A task is `REPLICASxGPUS`, or
/// `MINIMUM..REPLICASxGPUS`. The words after it set the rest.
pub fn job(key: u64, text: &str) -> RunRequest {
    let mut request = RunRequest {
        key: RunKey(key),
        team: TeamId(1),
        user: None,
        priority: Priority::Normal,
        confinement: Confinement::Anywhere,
        groups: Vec::new(),
        tasks: Vec::new(),
    };
    for (index, group) in (0..).zip(text.split('|')) {
        request.groups.push(GroupRequest {
            lead: TaskIndex(request.tasks.len() as u32),
            barrier: false,
            complete_when: CompleteWhen::All,
            after: Vec::new(),
            time_limit: None,
            expected: None,
            queue_limit: None,
            fixed_ports: false,
            host_network: false,
            completed: false,
        });
        for mut words in group.split('+').map(str::split_whitespace) {
            request.tasks.push(task(GroupIndex(index), words.next().unwrap()));
            words.for_each(|word| set(&mut request, word));
        }
    }
    request
}

fn task(group: GroupIndex, text: &str) -> TaskRequest {
    let (counts, gpus) = text.split_once('x').unwrap();
    let (least, most) = counts.split_once("..").unwrap_or((counts, counts));
    let (whole, fraction) = gpus.split_once('.').unwrap_or((gpus, ""));
    TaskRequest {
        group,
        shape: Shape {
            gpus: MilliGpus(format!("{whole}{fraction:0<3}").parse().unwrap()),
            cpu: MilliCpus::cores(1),
            memory: Bytes::gib(1),
            ..Shape::default()
        },
        replicas: most.parse().unwrap(),
        min_available: least.parse().unwrap(),
        exit_rules: Vec::new(),
        topology: Vec::new(),
    }
}

fn set(request: &mut RunRequest, word: &str) {
    let (group, task) = (request.groups.last_mut().unwrap(), request.tasks.last_mut().unwrap());
    let (key, value) = word.split_once('=').unwrap_or((word, ""));
    let number = || value.parse::<u64>().unwrap();
    let rule = |action| ExitRule { codes: number() as u32..=number() as u32, action };
    match key {
        "cpu" => task.shape.cpu = MilliCpus::cores(number()),
        "mem" => task.shape.memory = Bytes::gib(number()),
        "disk" => task.shape.storage = Bytes::gib(number()),
        "model" => task.shape.gpu_models.push(value.to_owned()),
        "platform" => task.shape.platforms.push(value.into()),
        "not" => task.shape.nodes_excluded.push(value.into()),
        "paths" => task.shape.private_paths = true,
        "retry" => task.exit_rules.push(rule(ExitAction::Reschedule)),
        "excuse" => task.exit_rules.push(rule(ExitAction::Complete)),
        "fail" => task.exit_rules.push(rule(ExitAction::Fail)),
        "limit" => group.time_limit = Some(Seconds(number())),
        "takes" => group.expected = Some(Seconds(number())),
        "zone" | "rack" | "zone?" | "rack?" => task.topology.push(Affinity {
            key: key[..4].to_owned(),
            set: value.parse().unwrap_or(0),
            required: !key.ends_with('?'),
        }),
        "wait" => group.queue_limit = Some(Seconds(number())),
        "after" => group.after.push(GroupIndex(number() as u32)),
        "barrier" => group.barrier = true,
        "lead" => group.complete_when = CompleteWhen::Lead,
        "strict" => group.complete_when = CompleteWhen::LeadUnlessAnyFails,
        "ports" => group.fixed_ports = true,
        "host" => group.host_network = true,
        "done" => group.completed = true,
        "team" => request.team = TeamId(number() as u32),
        "user" => request.user = Some(UserId(number() as u32)),
        "volume" => request.confinement = Confinement::OneNode,
        "on" => request.confinement = Confinement::Node(value.into()),
        priority => request.priority = priority.parse().unwrap(),
    }
}
