//! Nodes that go silent, come back or change.

use slotwise_scheduler::*;
use slotwise_units::{RunKey, Seconds};

use crate::world::{World, node};

const GRACE: u64 = 300;

fn lose(world: &mut World, name: &str) {
    world.apply([Event::NodeDisconnected(name.into())]);
    world.wait(GRACE);
    world.obey();
}

fn rejoin(name: &str) -> Event {
    Event::NodeJoined(node(name, &[4, 4]))
}

fn away(free_gpus: &str, request: &str) -> (World, RunKey) {
    let mut world = World::with_free(free_gpus);
    let run = world.launch(request);
    world.apply([Event::NodeDisconnected("a".into())]);
    (world, run)
}

#[test]
fn an_offline_node_means_later() {
    let (mut world, _) = away("a=8", "1x1");
    let run = world.submit("1x1");
    assert_eq!(world.situation(run), "later:offline");
    world.apply([rejoin("a")]);
    assert_eq!(world.situation(run), "a");
}

#[test]
fn a_new_server_starts_the_grace_period_again() {
    let (mut world, run) = away("a=8 b=8", "1x8");
    world.now = world.now + Seconds(10 * GRACE);
    world.apply([Event::NodeDisconnected("a".into())]);
    world.wait(GRACE - 1);
    assert_eq!(world.situation(run), "a");
    world.wait(1);
    assert_eq!(world.situation(run), "b");
}

#[test]
fn a_lost_attempt_keeps_its_gpus_but_never_counts() {
    let (mut world, run) = away("a=8 b=8", "1x8");
    world.set_quota(8);
    let lost = world.latest(run, 0).id;
    world.wait(GRACE);
    world.apply([rejoin("a")]);
    let next = world.submit("1x8 team=2");
    assert_eq!([run, next].map(|run| world.situation(run)), ["b", "later:gpus"]);
    world.apply([Event::Attempt(lost, world.ending(Some(0), None))]);
    assert_eq!([run, next].map(|run| world.situation(run)), ["b", "a"]);
}

#[test]
fn a_run_can_end_while_a_lost_node_still_holds_its_attempt() {
    let (mut world, run) = away("a=8", "1x8");
    world.apply([Event::Cancel(run)]);
    world.wait(GRACE);
    assert_eq!(world.status(run), "CANCELED X");
    assert!(world.scheduler.run(run).is_some());
    world.apply([Event::NodeRemoved("a".into())]);
    assert!(world.scheduler.run(run).is_none());
}

#[test]
fn losses_are_retried_only_so_often() {
    let (mut world, run) = away("a=8 b=8 c=8", "1x8");
    world.set_policy(|policy| policy.max_retries = 1);
    lose(&mut world, "a");
    lose(&mut world, "b");
    let expected = "t0/0 failed: it was lost with its node (after 1 retry, the pool's limit)";
    assert_eq!(world.cause(run), expected);
}

#[test]
fn a_group_that_loses_a_member_is_mended_or_requeued() {
    for (free_gpus, request, lost, expected) in [
        ("a=8 b=8 c=8", "2x8", "b", "a c"),
        ("a=8 b=8", "2x8", "b", "later:offline"),
        ("a=8 b=8", "1..2x8", "b", "a later:gpus"),
        ("a=8 b=8", "1..2x8", "a", "b later:gpus"),
        ("a=8 b=8", "1x8 lead + 1x8", "b", "a later:gpus"),
        ("a=8 b=8", "2x1", "a", "b*2"),
        ("a=8 b=8", "2x1 volume", "a", "later:offline"),
    ] {
        let mut world = World::with_free(free_gpus);
        let run = world.launch(request);
        lose(&mut world, lost);
        assert_eq!(world.situation(run), expected, "{request} without {lost}");
    }
}

#[test]
fn work_that_ended_in_time_while_nobody_listened_does_not_time_out() {
    let (mut world, run) = away("a=8", "1x1 limit=10");
    let report = Event::Attempt(world.latest(run, 0).id, world.ending(Some(0), None));
    world.wait(60);
    world.apply([rejoin("a"), report]);
    assert_eq!(world.status(run), "COMPLETED C");
}

#[test]
fn a_node_that_shrinks_under_its_work_gets_no_more() {
    let mut world = World::with_free("a=8");
    let first = world.launch("1x6 cpu=20");
    world.apply([Event::NodeUpdated(node("a", &[4]))]);
    let second = world.submit("1x0");
    assert_eq!([first, second].map(|run| world.situation(run)), ["a", "later:cpu"]);
    world.exit(first, 0, 0);
    assert_eq!(world.situation(second), "a");
}

#[test]
fn what_other_peoples_pods_hold_means_later() {
    let mut shared = node("a", &[4]);
    let cores = shared.cpu().0 / 1000;
    shared.foreign = Some(slotwise_slots::Foreign { cpu: shared.cpu(), ..Default::default() });
    let mut world = World::of([shared]);
    for (times, expected) in [(2, "later:foreign"), (3, "never:cpu"), (1, "a")] {
        let run = world.submit(&format!("1x1 cpu={}", times * cores));
        assert_eq!(world.situation(run), expected);
    }
}
