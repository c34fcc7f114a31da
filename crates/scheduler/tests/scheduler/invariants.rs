//! What must hold after every event, worked out from the records alone.

use std::collections::{BTreeMap, BTreeSet};

use slotwise_scheduler::*;
use slotwise_units::*;

pub fn check(before: &Scheduler, after: &Scheduler, now: Timestamp) {
    let mut snapshot = after.snapshot();
    let records = snapshot.clone();
    let is_new = |attempt: &&Attempt| before.attempt(attempt.id).is_none();
    for run in &records.runs {
        for attempt in run.attempts.iter().filter(is_new) {
            is_what_was_asked(&records, run, attempt);
            is_not_over_committed(&records, &attempt.placement);
            is_within_quota(&records, &run.request, attempt);
            is_allowed(&records.policy, run, attempt, is_new);
        }
        if let Some(task) = run.request.tasks.last() {
            let of_nodes = after.nodes_for(&task.shape).into_iter().map(|it| it.platform.as_ref());
            assert_eq!(after.platforms_for(&task.shape), of_nodes.collect());
            let is_odd =
                |node: &Node| node.name.as_str().bytes().last().is_some_and(|it| it % 2 == 1);
            let odd = after.nodes_for(&task.shape).into_iter().filter(|node| is_odd(node));
            assert_eq!(after.some_nodes_for(&task.shape, &is_odd), Vec::from_iter(odd));
        }
        for group in &run.groups {
            is_whole(run, group);
            keeps_its_topology(&records, run, group);
        }
        for attempt in &run.attempts {
            if let Standing::Preempted { by, .. } = attempt.standing {
                assert_eq!((run.request.priority, attempt.goal), (Priority::Low, Goal::Stop));
                assert!(after.run(by).is_none_or(|by| by.request().priority != Priority::Low));
            }
        }
        let unheard = run.attempts.iter().any(|a| a.is_live() && a.standing != Standing::Lost);
        assert!(run.state.ended_at.is_none() || !unheard, "a run ended before its attempts");
    }
    ports_do_not_clash(&records);

    snapshot.runs.reverse();
    snapshot.runs.iter_mut().for_each(|run| run.replicas.reverse());
    assert!(Scheduler::restore(snapshot) == *after, "the indexes differ from recomputation");
    assert_eq!(after.clone().apply(Event::Tick, now), [], "a second pass did more");
    assert!(after.next_deadline().is_none_or(|next| next > now), "a deadline has been missed");
}

fn live(records: &Snapshot) -> impl Iterator<Item = (&RunRecords, &Attempt)> + Clone {
    let attempts = records.runs.iter().flat_map(|run| run.attempts.iter().map(move |a| (run, a)));
    attempts.filter(|(_, attempt)| attempt.is_live())
}

fn node<'a>(records: &'a Snapshot, name: &NodeName) -> &'a NodeRecord {
    records.nodes.iter().find(|record| record.node.name == *name).unwrap()
}

fn is_what_was_asked(records: &Snapshot, run: &RunRecords, attempt: &Attempt) {
    let task = &run.request.tasks[attempt.id.task.position()];
    let (shape, placement) = (&task.shape, &attempt.placement);
    let got = (placement.cpu(), placement.memory(), placement.storage, placement.gpu_amount());
    assert_eq!(got, (shape.cpu, shape.memory, shape.storage, shape.gpus));
    assert_eq!(node(records, &placement.node).presence, Presence::Online);
    assert!(!shape.nodes_excluded.contains(&placement.node));
    if run.request.confinement != Confinement::Anywhere {
        assert_eq!(run.state.node.as_ref(), Some(&placement.node), "it is away from its volume");
    }
    for earlier in &run.request.groups[task.group.position()].after {
        assert_eq!(run.groups[earlier.position()].status(), Status::Completed);
    }
}

/// Of what a new placement takes. A node that has shrunk may be over in something else.
fn is_not_over_committed(records: &Snapshot, new: &Placement) {
    let node = &node(records, &new.node).node;
    let held = live(records).map(|(_, a)| &a.placement).filter(|held| held.node == node.name);
    let storage: Bytes = held.clone().map(|held| held.storage).sum();
    assert!(new.storage.is_zero() || node.storage.is_none_or(|all| storage <= all));
    assert!(held.clone().map(|held| held.cpu()).sum::<MilliCpus>() <= node.cpu());
    assert!(held.clone().map(|held| held.memory()).sum::<Bytes>() <= node.memory());
    for own in &new.slots {
        let slot = node.slots.iter().find(|slot| slot.name == own.slot).unwrap();
        let shares = held.clone().flat_map(|held| &held.slots).filter(|s| s.slot == own.slot);
        assert!(shares.clone().map(|share| share.cpu).sum::<MilliCpus>() <= slot.cpu);
        assert!(shares.map(|share| share.memory).sum::<Bytes>() <= slot.memory);
    }
    for own in &new.gpus {
        assert!(node.gpus().any(|gpu| gpu.uuid == own.uuid));
        let shares = held.clone().flat_map(|held| &held.gpus).filter(|gpu| gpu.uuid == own.uuid);
        let total: MilliGpus = shares.map(|gpu| gpu.share).sum();
        assert!(total <= MilliGpus::ONE, "{} is promised twice", own.uuid);
    }
}

fn is_within_quota(records: &Snapshot, request: &RunRequest, new: &Attempt) {
    if request.priority == Priority::Low || new.placement.gpus.is_empty() {
        return;
    }
    let used = |shares: &dyn Fn(&RunRequest) -> bool| -> MilliGpus {
        let held = live(records).filter(|(run, attempt)| {
            let is_firm = run.request.priority != Priority::Low;
            is_firm && shares(&run.request) && attempt.standing != Standing::Lost
        });
        held.map(|(_, attempt)| attempt.placement.gpu_amount()).sum()
    };
    let of_team = used(&|other| other.team == request.team);
    assert!(records.policy.quota(request.team).is_none_or(|quota| of_team <= quota));
    let of_user = used(&|other| other.user == request.user);
    let cap = request.user.and(records.policy.user_cap);
    assert!(cap.is_none_or(|cap| of_user <= cap), "a user is over the cap");
}

/// Whatever the rules say, a group that is running may replace a member.
fn is_allowed(
    policy: &Policy,
    run: &RunRecords,
    new: &Attempt,
    is_new: impl Fn(&&Attempt) -> bool,
) {
    let (request, got, caps) = (&run.request, &new.placement, policy.task_caps);
    let group = |attempt: &Attempt| request.tasks[attempt.id.task.position()].group;
    let members = || run.attempts.iter().filter(|a| a.is_live() && group(a) == group(new));
    if members().any(|a| !is_new(&a)) && members().any(|a| is_new(&a) && a.id.number > 1) {
        return;
    }
    assert_eq!(policy.status, PoolStatus::Online, "work started in a closed pool");
    assert!(policy.teams.as_ref().is_none_or(|teams| teams.contains(&request.team)));
    let borrows = request.priority == Priority::Low && !got.gpus.is_empty();
    assert!(!borrows || !policy.no_borrowing.contains(&request.team), "it may not borrow");
    assert!(caps.gpus.is_none_or(|cap| got.gpu_amount() <= cap));
    assert!(caps.cpu.is_none_or(|cap| got.cpu() <= cap));
    assert!(caps.memory.is_none_or(|cap| got.memory() <= cap));
    assert!(caps.storage.is_none_or(|cap| got.storage <= cap));
}

fn is_whole(run: &RunRecords, group: &GroupState) {
    let is_member = |task: TaskIndex| run.request.tasks[task.position()].group == group.group;
    let current = run.attempts.iter().filter(|a| a.is_live() && a.counts() && is_member(a.id.task));
    if group.outcome.is_some() {
        return assert!(current.into_iter().all(|attempt| attempt.goal == Goal::Stop));
    }
    let replicas: BTreeSet<_> = current.clone().map(|a| (a.id.task, a.id.replica)).collect();
    assert_eq!(replicas.len(), current.clone().count(), "a replica runs twice");
    let nodes: BTreeSet<_> = current.map(|attempt| &attempt.placement.node).collect();
    assert!(nodes.len() < 2 || group.network == Some(Network::Host), "members cannot meet");

    let request = &run.request.groups[group.group.position()];
    for (at, task) in (0..).map(TaskIndex).zip(&run.request.tasks).filter(|(at, _)| is_member(*at))
    {
        let had = run.replicas.iter().filter(|r| r.task == at && r.stage != Stage::Waiting).count();
        let ignored = request.complete_when == CompleteWhen::Lead && at != request.lead;
        let enough = ignored || had >= task.min_available as usize;
        assert!(replicas.is_empty() || enough, "a group runs under its minimum");
    }
}

fn keeps_its_topology(records: &Snapshot, run: &RunRecords, group: &GroupState) {
    let mut domains = BTreeMap::new();
    for attempt in run.attempts.iter().filter(|attempt| attempt.is_live() && attempt.counts()) {
        let task = &run.request.tasks[attempt.id.task.position()];
        for rule in task.topology.iter().filter(|rule| rule.required && task.group == group.group) {
            let own = &node(records, &attempt.placement.node).node.domains[&rule.key];
            assert_eq!(*domains.entry(rule).or_insert(own), own, "a set is in two domains");
        }
    }
}

fn ports_do_not_clash(records: &Snapshot) {
    let groups = records.runs.iter().flat_map(|run| &run.groups).filter(|g| g.ended_at.is_none());
    let ports: Vec<_> = groups.filter_map(|group| group.port).collect();
    assert_eq!(ports.iter().collect::<BTreeSet<_>>().len(), ports.len(), "a port is shared");

    let mut holders = BTreeMap::new();
    for (run, attempt) in live(records).filter(|(_, attempt)| attempt.placement.holds_ports) {
        let group = (attempt.id.run, run.request.tasks[attempt.id.task.position()].group);
        let other = holders.insert(&attempt.placement.node, group);
        assert!(other.is_none_or(|other| other == group), "two groups have one node's ports");
    }
}
