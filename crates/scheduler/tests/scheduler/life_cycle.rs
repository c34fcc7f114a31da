//! From a run's start to its end.

use slotwise_scheduler::*;
use slotwise_units::Seconds;
use slotwise_units::*;

use crate::world::{World, job};

/// Members exit with these codes in turn, and agents obey in between.
#[track_caller]
fn check(request: &str, exits: &[(usize, u32)], expected: &str) -> (World, RunKey) {
    let mut world = World::with_free("a=8");
    let run = world.launch(request);
    for &(member, code) in exits {
        world.exit(run, member, code);
        world.obey();
    }
    assert_eq!(world.status(run), expected, "{request} after {exits:?}");
    (world, run)
}

#[test]
fn a_group_ends_by_its_rule() {
    check("2x1", &[(0, 0)], "RUNNING CR");
    check("2x1", &[(0, 0), (1, 0)], "COMPLETED CC");
    check("2x1", &[(1, 1)], "FAILED FF");
    check("1x1 lead + 1x1", &[(0, 0)], "COMPLETED CC");
    check("1x1 lead + 1x1", &[(0, 1)], "FAILED FF");
    check("1x1 lead + 1x1", &[(1, 1)], "RUNNING RF");
    check("1x1 lead + 1x1", &[(1, 1), (0, 0)], "COMPLETED CF");
    check("1x1 strict + 1x1", &[(1, 0)], "RUNNING RC");
    check("1x1 strict + 1x1", &[(1, 1)], "FAILED FF");
    check("1..3x8 lead", &[(0, 0)], "COMPLETED CCC");
}

#[test]
fn late_replicas_join_as_room_appears() {
    check("2..4x4", &[], "RUNNING RRPP");
    check("2..4x4", &[(1, 0)], "RUNNING RCRP");
    check("2..3x4", &[(0, 0), (1, 0)], "RUNNING CCR");
    check("1..2x8", &[(0, 0), (1, 0)], "COMPLETED CC");
}

#[test]
fn groups_wait_for_their_inputs_and_share_their_failure() {
    check("1x1 after=1 | 1x1", &[], "RUNNING PR");
    check("1x1 | 1x1 | 1x1 after=0 after=1", &[(0, 0)], "RUNNING CRP");
    check("1x1 | 1x1 | 1x1 after=0 after=1", &[(0, 0), (1, 0)], "RUNNING CCR");
    check("1x1 | 1x1 after=0 | 1x1 after=1 | 1x1", &[(0, 1)], "RUNNING FFFR");
    let (world, run) = check("1x1 after=1 | 1x1", &[(1, 7)], "FAILED FF");
    assert_eq!(world.cause(run), "t1/0 failed: exit code 7");
}

#[test]
fn a_restart_runs_only_what_did_not_complete() {
    let (world, run) = check("1x9 done | 1x1 after=0", &[], "RUNNING CR");
    assert_eq!(world.run(run).attempts().count(), 1);
    assert!(world.scheduler.could_run(world.run(run).request()));
    check("1x1 done", &[], "COMPLETED C");
}

#[test]
fn exit_actions_apply_in_order_and_retries_are_bounded() {
    check("1x1 excuse=3", &[(0, 3)], "COMPLETED C");
    check("1x1 fail=0", &[(0, 0)], "FAILED F");
    check("1x1 fail=3 excuse=3", &[(0, 3)], "FAILED F");
    check("1x1 retry=3", &[(0, 3), (0, 3), (0, 3), (0, 0)], "COMPLETED C");
    let (world, run) = check("1x1 retry=3", &[(0, 3); 4], "FAILED F");
    assert_eq!(world.cause(run), "t0/0 failed: exit code 3 (after 3 retries, the pool's limit)");
}

#[test]
fn a_fault_is_matched_by_its_special_code() {
    for (request, fault, expected) in [
        ("1x1 excuse=137", Fault::OutOfMemory, "FAILED F"),
        ("1x1 retry=3004", Fault::OutOfMemory, "RUNNING P"),
        ("1x1", Fault::Lost, "RUNNING P"),
        ("1x1", Fault::Hardware, "RUNNING P"),
        ("1x1 fail=3001", Fault::Lost, "FAILED F"),
    ] {
        let (mut world, run) = check(request, &[], "RUNNING R");
        world.report(run, 0, world.ending(Some(137), Some(fault)));
        assert_eq!(world.status(run), expected, "{request}");
    }
}

#[test]
fn a_retry_restarts_the_members_that_depend_on_it() {
    for (request, member, numbers) in [
        ("1x1 lead retry=3 + 1x1 retry=3", 0, [2, 2]),
        ("1x1 lead retry=3 + 1x1 retry=3", 1, [1, 2]),
        ("1x1 strict retry=3 + 1x1 retry=3", 1, [2, 2]),
        ("2x1 retry=3", 1, [1, 2]),
    ] {
        let (world, run) = check(request, &[(member, 3)], "RUNNING RR");
        assert_eq!([0, 1].map(|member| world.latest(run, member).id.number), numbers, "{request}");
    }
}

#[test]
fn no_command_starts_until_every_member_is_ready() {
    let mut world = World::with_free("a=8");
    let run = world.submit("2x1 barrier");
    let goals = |world: &World| [0, 1].map(|member| world.latest(run, member).goal);
    world.report(run, 0, Report::Ready);
    world.report(run, 1, Report::Acknowledged);
    assert_eq!(goals(&world), [Goal::Prepare; 2]);
    world.report(run, 1, Report::Ready);
    assert_eq!(goals(&world), [Goal::Run; 2]);
}

#[test]
fn an_ignored_member_that_fails_to_prepare_does_not_hold_the_barrier() {
    let mut world = World::with_free("a=8");
    let run = world.submit("1x1 lead barrier + 1x1");
    world.report(run, 0, Report::Ready);
    world.report(run, 1, world.ending(None, Some(Fault::ImagePull)));
    assert_eq!(world.latest(run, 0).goal, Goal::Run);
}

#[test]
fn a_canceled_run_holds_its_gpus_until_its_attempts_have_stopped() {
    let (mut world, run) = check("1x8 | 1x1 after=0", &[], "RUNNING RP");
    let next = world.submit("1x8");
    world.apply([Event::Cancel(run)]);
    assert_eq!(
        (world.status(run), world.situation(next)),
        ("RUNNING RX".into(), "later:gpus".into())
    );
    world.obey();
    assert_eq!((world.status(run), world.situation(next)), ("CANCELED XX".into(), "a".into()));
    assert!(world.scheduler.run(run).is_none());
}

#[test]
fn the_time_limit_counts_from_the_first_command() {
    let mut world = World::with_free("a=8");
    let run = world.submit("1x1 limit=60 wait=5");
    world.wait(100);
    world.obey();
    world.run_until(159);
    assert_eq!(world.status(run), "RUNNING R");
    world.run_until(160);
    assert_eq!(world.cause(run), "g0 timed out: its time limit is 1m");
}

#[test]
fn the_queue_limit_counts_from_when_the_inputs_are_ready() {
    let mut world = World::with_free("a=4");
    let run = world.launch("1x1 | 1x8 after=0 wait=30");
    world.run_until(100);
    world.exit(run, 0, 0);
    world.run_until(129);
    assert_eq!(world.status(run), "RUNNING CP");
    world.run_until(130);
    assert_eq!(world.cause(run), "g1 timed out in the queue: it may wait 30s");
}

#[test]
fn repeated_and_stale_events_change_nothing() {
    let (mut world, run) = check("2x1", &[(0, 0)], "RUNNING CR");
    let [ended, running] = [0, 1].map(|member| world.latest(run, member).id);
    let changes = world.apply([
        Event::Submit(job(run.0, "1x1").into()),
        Event::Attempt(ended, world.ending(Some(1), None)),
        Event::Attempt(running, Report::Ready),
        Event::Attempt(AttemptId { task: TaskIndex(7), ..running }, Report::Ready),
        Event::Cancel(RunKey(99)),
        Event::NodeDisconnected("z".into()),
        Event::NodeRemoved("z".into()),
    ]);
    assert_eq!(changes, []);
}

#[test]
fn a_failure_passes_down_the_longest_chain() {
    let chain: String = (0..9_999).map(|earlier| format!("| 1x0 after={earlier}")).collect();
    let mut world = World::with_free("a=8");
    let run = world.submit(&format!("1x0 {chain}"));
    world.exit(run, 0, 1);
    assert_eq!(world.run(run).state().status(), Status::Failed);
}

#[test]
fn an_attempt_that_never_gets_ready_is_given_up() {
    let mut world = World::with_free("a=8");
    world.set_policy(|policy| policy.start_limit = Seconds(60));
    let [hung, next] = ["2x4 barrier", "1x8"].map(|job| world.submit(job));
    world.report(hung, 0, Report::Ready);
    assert_eq!(world.scheduler.next_deadline(), Some(world.now + Seconds(60)));
    world.wait(60);
    world.obey();
    assert_eq!(world.cause(hung), "t0/1 failed: it was not ready within the pool's start limit");
    assert_eq!(world.status(next), "RUNNING R");
}

#[test]
fn a_retried_member_returns_to_the_node_whose_address_its_peers_have() {
    let mut world = World::with_free("a=5 b=8 c=5");
    let blocker = world.launch("1x5 on=c");
    let run = world.launch("1x5 lead ports + 1x5 retry=3");
    let before = [0, 1].map(|member| world.latest(run, member).placement.node.clone());
    let rival = world.launch(&format!("1x5 HIGH on={}", before[1]));
    world.exit(blocker, 0, 0);
    world.exit(run, 1, 3);
    assert_eq!(world.latest(run, 1).id.number, 2);
    assert_eq!([0, 1].map(|member| world.latest(run, member).placement.node.clone()), before);
    assert_eq!(world.placed_at(rival), None);
}

#[test]
fn a_refusal_gives_the_whole_group_back_and_spends_no_retry() {
    let mut world = World::with_free("a=8");
    let run = world.submit("2x1 barrier fail=3001");
    for number in 1..10 {
        assert_eq!([0, 1].map(|member| world.latest(run, member).id.number), [number; 2]);
        world.report(run, 1, world.ending(None, Some(Fault::Refused)));
        assert_eq!(world.latest(run, 0).goal, Goal::Stop);
        world.report(run, 0, world.ending(None, Some(Fault::Stopped)));
    }
    assert_eq!(world.situation(run), "a*2");
}

#[test]
fn a_refusal_of_a_late_replica_leaves_the_others_running() {
    let mut world = World::with_free("a=8");
    let (other, run) = (world.launch("1x4"), world.launch("1..2x4"));
    world.wait(1);
    world.exit(other, 0, 0);
    world.report(run, 1, world.ending(None, Some(Fault::Refused)));
    assert_eq!([0, 1].map(|member| world.latest(run, member).id.number), [1, 2]);
    assert_eq!(world.latest(run, 0).goal, Goal::Run);
}
