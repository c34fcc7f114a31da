use slotwise_api::agent::{Goal, Hello, Network};
use slotwise_api::{NodeAction, PoolEvent};
use slotwise_plan::{PoolConfig, RunAs};
use slotwise_units::{Seconds, TaskIndex};

use super::rig::{JOB, Rig};
use super::*;
use crate::joining::Dialler;
use crate::launch;
use crate::model::SubmissionKey;
use crate::vault::Vault;

fn told(rig: &mut Rig, link: LinkId) -> String {
    rig.told(link).iter().map(|wanted| wanted.id.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_attempt_is_sent_again_only_where_it_cannot_run_twice() {
    // Whether the agent had acknowledged it, and whether it still has it.
    for (acknowledged, kept, expected) in
        [(true, true, "1-0-0-1"), (true, false, "1-0-0-2"), (false, false, "1-0-0-1")]
    {
        let mut rig = Rig::new();
        let link = rig.connect("first", &["node"], &[]).unwrap();
        rig.submit(JOB).unwrap();
        let id = rig.told(link)[0].id;
        rig.control.report(link, Vec::from_iter(acknowledged.then(|| rig.running(id))), rig.now);
        rig.control.disconnect(link, rig.now);
        let link = rig.connect("first", &["node"], &Vec::from_iter(kept.then_some(id))).unwrap();
        assert_eq!(told(&mut rig, link), expected, "{acknowledged} {kept}");
    }
}

#[test]
fn a_launch_is_sent_ahead_once_and_only_where_its_attempt_is_new() {
    for takes_launches in [true, false] {
        let mut rig = Rig::new();
        let ahead = |rig: &mut Rig| {
            let launches = rig.control.take_effects().launches.into_iter();
            Vec::from_iter(launches.map(|(_, facts)| facts.attempt.id.to_string()))
        };
        let greet = |rig: &mut Rig, link| {
            let hello = Hello { takes_launches, ..Rig::hello("first", &["north", "south"]) };
            rig.control.connect(LinkId(link), &Dialler::Own, hello, Vec::new(), rig.now).unwrap();
        };
        greet(&mut rig, 1);
        assert!(ahead(&mut rig).is_empty());
        for id in ["1-0-0-1", "2-0-0-1"] {
            rig.control.submit(rig.candidate(JOB), rig.now).unwrap();
            assert_eq!(ahead(&mut rig), Vec::from_iter(takes_launches.then_some(id)));
        }
        greet(&mut rig, 2);
        assert!(ahead(&mut rig).is_empty());
    }
}

#[test]
fn gpus_that_may_be_in_use_pass_to_no_other_agent_or_name_until_the_node_is_removed() {
    let mut rig = Rig::new();
    let link = rig.connect("first", &["node"], &[]).unwrap();
    rig.submit(JOB).unwrap();
    let remove = |rig: &mut Rig| {
        rig.control.act_on_node(&"node".into(), NodeAction::Remove, &rig.account, rig.now)
    };
    assert!(remove(&mut rig).is_err());
    rig.control.disconnect(link, rig.now);
    assert!(rig.connect("reinstalled", &["node"], &[]).is_err());
    assert!(rig.connect("first", &["renamed"], &[]).is_err());
    remove(&mut rig).unwrap();
    let link = rig.connect("reinstalled", &["node"], &[]).unwrap();
    assert_eq!(told(&mut rig, link), "1-0-0-2");
}

#[test]
fn an_attempt_that_was_given_up_is_told_to_upload_nothing() {
    let mut rig = Rig::new();
    let link = rig.connect("agent", &["node"], &[]).unwrap();
    rig.submit(JOB).unwrap();
    let id = rig.told(link)[0].id;
    rig.control.disconnect(link, rig.now);
    rig.now = rig.now + Seconds::hours(1);
    rig.control.tick(rig.now);
    let link = rig.connect("agent", &["node"], &[id]).unwrap();
    assert_eq!(rig.told(link)[0].goal, Goal::Abandon);
}

#[test]
fn the_end_of_a_replaced_connection_leaves_the_node_online() {
    let mut rig = Rig::new();
    let old = rig.connect("agent", &["node"], &[]).unwrap();
    rig.connect("agent", &["node"], &[]).unwrap();
    assert_eq!(rig.control.take_effects().hang_ups, [old]);
    rig.control.disconnect(old, rig.now);
    assert!(rig.control.node_view(&"node".into()).unwrap().usage.online);
}

#[test]
fn a_hello_that_a_later_one_has_overtaken_frees_no_gpu() {
    for is_still_connected in [true, false] {
        let mut rig = Rig::new();
        let link = rig.connect("agent", &["node"], &[]).unwrap();
        rig.submit(JOB).unwrap();
        let id = rig.told(link)[0].id;
        rig.control.report(link, vec![rig.running(id)], rig.now);
        if !is_still_connected {
            rig.control.disconnect(link, rig.now);
        }
        let (own, hello) = (crate::joining::Dialler::Own, Rig::hello("agent", &["node"]));
        assert!(rig.control.connect(LinkId(link.0 - 1), &own, hello, Vec::new(), rig.now).is_err());
        assert!(rig.control.attempt(id).is_some_and(|attempt| attempt.is_live()));
        assert_eq!(rig.control.is_online(&"node".into()), is_still_connected);
    }
}

#[test]
fn an_agent_cannot_report_on_anothers_attempt() {
    let mut rig = Rig::new();
    let own = rig.connect("one", &["a"], &[]).unwrap();
    rig.submit(JOB).unwrap();
    let (id, other) = (rig.told(own)[0].id, rig.connect("two", &["b"], &[]).unwrap());
    rig.end(other, id, 0);
    assert_eq!(told(&mut rig, own), "1-0-0-1");
    rig.end(own, id, 0);
    assert_eq!(told(&mut rig, own), "");
}

#[test]
fn an_agent_of_another_cluster_is_refused_and_told_nothing() {
    let mut rig = Rig::new();
    rig.take_writes();
    let mut hello = Rig::hello("agent", &["node"]);
    hello.cluster = Some(ClusterId("theirs".into()));
    assert!(rig.greet(&crate::joining::Dialler::Own, hello, &[]).is_err());
    let effects = rig.control.take_effects();
    assert!(effects.desired.is_empty() && effects.writes.is_empty());
}

#[test]
fn a_node_that_its_agent_no_longer_offers_is_removed() {
    let mut rig = Rig::new();
    let link = rig.connect("agent", &["a", "b"], &[]).unwrap();
    let copy = rig.connect("agent", &["b"], &[]).unwrap_err();
    assert!(copy.to_string().contains("is a copy"), "{copy}");
    rig.control.disconnect(link, rig.now);
    rig.connect("agent", &["b"], &[]).unwrap();
    let nodes = rig.control.node_views(None).unwrap();
    assert_eq!(nodes.iter().map(|node| node.usage.name.as_str()).collect::<Vec<_>>(), ["b"]);
}

#[test]
fn a_retry_that_overtakes_the_commit_gets_the_same_run() {
    let mut rig = Rig::new();
    rig.connect("agent", &["node"], &[]).unwrap();
    let mut submit = |fingerprint: &str| {
        let submission = Some(SubmissionKey { key: "k".into(), fingerprint: fingerprint.into() });
        rig.control.submit(Candidate { submission, ..rig.candidate(JOB) }, rig.now)
    };
    assert_eq!(submit("same").unwrap(), submit("same").unwrap());
    assert!(submit("different").is_err());
    assert_eq!(rig.state().scheduler.runs.len(), 1);
}

#[test]
fn a_watcher_that_takes_every_change_has_the_servers_state() {
    let mut rig = Rig::new();
    rig.take_writes();
    let first = rig.state();
    let link = rig.connect("agent", &["node"], &[]).unwrap();
    for _ in 0..3 {
        rig.submit(JOB).unwrap();
    }
    rig.end(link, "1-0-0-1".parse().unwrap(), 1);
    rig.control.cancel(RunKey(2), rig.now);

    let (mut mirror, mut last) = (Scheduler::restore(first.scheduler), first.sequence);
    for (_, news) in rig.control.take_effects().pool_news {
        let PoolNews::Changes(event) = news else { panic!("nothing was reconfigured") };
        let json = serde_json::to_string(&event).unwrap();
        let PoolEvent::Changes { sequence, changes, .. } = serde_json::from_str(&json).unwrap()
        else {
            panic!("{json}")
        };
        assert_eq!(std::mem::replace(&mut last, sequence) + 1, sequence);
        changes.iter().for_each(|change| mirror.absorb(change));
    }
    assert_eq!((mirror.snapshot(), last), (rig.state().scheduler, rig.state().sequence));
}

#[test]
fn a_batch_gets_one_pass_at_its_end_unless_a_volume_needs_its_node() {
    let named = format!("{JOB}\nshared_volume: {{size: 1, name: notes}}");
    // The node has room for two of the three, and the last is urgent.
    for (job, expected) in [(JOB, "1-0-0-1 3-0-0-1"), (&named, "1-0-0-1 2-0-0-1")] {
        let mut rig = Rig::new();
        let link = rig.connect("agent", &["node"], &[]).unwrap();
        let (usual, now) = (rig.candidate(job), rig.now);
        let urgent = Candidate { priority: slotwise_units::Priority::High, ..usual.clone() };
        rig.control.batch(now, |control| {
            for candidate in [usual.clone(), usual, urgent] {
                control.submit(candidate, now).unwrap();
            }
        });
        assert_eq!(told(&mut rig, link), expected);
    }
}

#[test]
fn a_named_volume_ties_runs_to_its_node_and_expires_once_unused() {
    let mut rig = Rig::new();
    let job = format!("{JOB}\nshared_volume: {{size: 1, name: notes}}");
    let home = rig.connect("one", &["home"], &[]).unwrap();
    rig.submit(&job).unwrap();
    rig.submit(JOB).unwrap();
    rig.submit(JOB).unwrap();
    let away = rig.connect("two", &["away"], &[]).unwrap();
    rig.submit(&job).unwrap();
    assert_eq!(told(&mut rig, away), "3-0-0-1");

    let expiry = PoolConfig::new("pool".into()).volume_expiry;
    for id in ["1-0-0-1", "4-0-0-1"] {
        assert_eq!(rig.control.sweep_volumes(rig.now + expiry), []);
        rig.end(home, id.parse().unwrap(), 0);
    }
    assert_eq!(rig.control.sweep_volumes(rig.now + expiry.saturating_sub(Seconds(1))), []);
    assert_eq!(rig.control.sweep_volumes(rig.now + expiry)[0].0, [home]);
    assert_eq!(rig.control.volume_views(&rig.account), []);
}

#[test]
fn members_are_named_on_a_private_network_and_addressed_across_nodes() {
    for (gpus, peer, is_private) in [(1, "side-car", true), (2, "b.example.org", false)] {
        let mut rig = Rig::new();
        rig.connect("agent", &["a", "b"], &[]).unwrap();
        let tasks = "[{name: main, lead: true, image: i, command: ['{{host:Side_Car}}']}, {name: Side_Car, image: i, command: [c]}]";
        let groups = format!("[{{name: g, tasks: {tasks}}}]");
        rig.submit(&format!(
            "workflow: {{name: w, resources: {{default: {{gpu: {gpus}}}}}, groups: {groups}}}"
        ))
        .unwrap();
        let named = launch::named_hosts(&rig.control.run_info(RunKey(1)).unwrap(), TaskIndex(0));
        let facts = rig.control.launch_facts("1-0-0-1".parse().unwrap(), &named).unwrap();
        let launch = launch::describe(&facts, &rig.account, &Vault::default()).unwrap();
        assert_eq!(launch.command, [peer]);
        assert_eq!(matches!(launch.network, Network::Group { .. }), is_private);
    }
}

#[test]
fn a_pool_that_runs_tasks_as_their_submitter_needs_an_account() {
    let mut rig = Rig::new();
    rig.configure(PoolConfig { run_as: RunAs::Submitter, ..PoolConfig::new("pool".into()) });
    rig.connect("agent", &["node"], &[]).unwrap();
    assert!(rig.submit(JOB).unwrap_err().to_string().contains("tester has no Unix account"));
    rig.account.user.unix_account = Some("t".into());
    rig.submit(JOB).unwrap();
}
