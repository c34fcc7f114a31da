//! Ways in which batch schedulers are known to go wrong.

use std::collections::BTreeSet;

use slotwise_scheduler::*;
use slotwise_units::*;

use crate::preemption::evicted;
use crate::world::{World, job, node};

fn start(world: &World, run: RunKey) -> Result<(u64, Basis), Horizon> {
    let forecast = world.scheduler.forecast(run, BTreeSet::from([TaskIndex(0)]), world.now, 99);
    let start = forecast.starts.values().next();
    start.map(|start| (start.at.0 / 1000, start.basis)).ok_or(forecast.horizon)
}

fn obstacle(world: &World, run: RunKey) -> Obstacle {
    world.scheduler.explain(run).remove(0).obstacle
}

#[test]
fn two_large_groups_never_each_hold_a_part() {
    let mut world = World::with_free("a=8 b=8 c=8");
    world.apply([1, 2].map(|key| Event::Submit(job(key, "2x8 limit=50").into())));
    assert_eq!([1, 2].map(|key| world.situation(RunKey(key))), ["a b", "later:room=1"]);
    world.obey();
    world.run_until(60);
    assert_eq!(world.placed_at(RunKey(2)), Some(50));
}

#[test]
fn a_group_under_its_minimum_holds_no_gpus_for_long() {
    let mut world = World::with_free("a=8 b=8 c=8");
    let run = world.launch("20x1");
    world.apply([Event::NodeRemoved("b".into())]);
    world.obey();
    assert!(world.attempts().all(|attempt| !attempt.is_live()));
    assert_eq!(world.situation(run), "never:room=16");
}

#[test]
fn nothing_is_evicted_for_a_job_that_still_could_not_start() {
    let mut world = World::with_free("a=8 b=6");
    world.launch("2x6 LOW");
    world.launch("2x8");
    assert_eq!(evicted(&world), "");
    let run = world.launch("1x8 HIGH");
    assert_eq!((world.situation(run), evicted(&world)), ("a".into(), "2/0 2/1".into()));
}

#[test]
fn an_elastic_job_runs_what_its_quota_allows_and_shows_the_rest_waiting() {
    let mut world = World::with_free("a=8");
    world.set_quota(5);
    let run = world.launch("3..8x1");
    assert_eq!(world.status(run), "RUNNING RRRRRPPP");
    assert_eq!(world.situation(run), "a*5 later:quotainuse");
}

#[test]
fn a_job_that_keeps_its_minimum_outlives_an_eviction() {
    let mut world = World::with_free("a=8");
    let run = world.launch("2..4x2 LOW");
    let claimant = world.launch("1x2");
    assert_eq!(world.status(run), "RUNNING RRRP");
    world.exit(claimant, 0, 0);
    world.obey();
    assert_eq!([0, 3].map(|member| world.latest(run, member).id.number), [1, 2]);
}

#[test]
fn finished_replicas_count_towards_the_minimum() {
    let mut world = World::with_free("a=8");
    let run = world.launch("2..5x4");
    world.launch("1x4 HIGH");
    world.exit(run, 0, 0);
    world.exit(run, 1, 0);
    assert_eq!(world.status(run), "RUNNING CCPPP");
    world.obey();
    assert_eq!(world.status(run), "RUNNING CCRPP");
}

#[test]
fn a_stream_of_small_jobs_cannot_starve_a_group() {
    let mut world = World::with_free("a=8 b=8");
    world.launch("1x4 limit=30");
    let group = world.launch("2x8 limit=5");
    let small: Vec<_> =
        (1..40).map(|second| (world.run_until(second), world.launch("1x1 limit=12")).1).collect();
    assert_eq!(world.placed_at(group), Some(30));
    assert_eq!([small[0], small[20]].map(|run| world.placed_at(run)), [Some(1), Some(35)]);
}

#[test]
fn a_job_that_fits_no_one_node_does_not_block_a_small_one() {
    let mut world = World::with_free("a=4 b=1");
    let runs = ["1x5", "1x9", "1x1"].map(|job| world.submit(job));
    assert_eq!(runs.map(|run| world.situation(run)), ["later:gpus", "never:gpus", "b"]);
}

#[test]
fn small_jobs_are_packed_and_fragmentation_is_named() {
    let mut world = World::with_free("a=8 b=8");
    let nodes: BTreeSet<_> = (0..4).map(|_| world.launch("1x1")).collect();
    let nodes: BTreeSet<_> = nodes.into_iter().map(|run| world.situation(run)).collect();
    assert_eq!(nodes.len(), 1);
    world.launch("1x5");
    let run = world.submit("1x6");
    let Obstacle::Busy(Shortage::Resource { most, total, .. }) = obstacle(&world, run) else {
        panic!("it waits for something else");
    };
    assert_eq!((most, total), (4000, 7000));
}

#[test]
fn a_restarted_group_is_charged_for_what_it_holds() {
    let mut world = World::with_free("a=8");
    let run = world.launch("3x2 retry=3");
    world.exit(run, 0, 3);
    assert_eq!(world.scheduler.quota_used(TeamId(1)), MilliGpus::whole(4));
    world.obey();
    assert_eq!(world.status(run), "RUNNING RRR");
    assert_eq!(world.scheduler.quota_used(TeamId(1)), MilliGpus::whole(6));
}

/// As a server does when it starts: every node is offline until its agent has reported.
fn restarted(world: &World) -> Scheduler {
    let mut snapshot = world.scheduler.snapshot();
    let offline = Presence::Offline { since: world.now };
    snapshot.nodes.iter_mut().for_each(|record| record.presence = offline);
    Scheduler::restore(snapshot)
}

#[test]
fn after_a_restart_nothing_is_granted_until_the_agent_has_reported() {
    let mut world = World::with_free("a=8");
    let run = world.submit("1x6");
    let mut scheduler = restarted(&world);
    scheduler.apply_all(
        [(2, "1x2"), (3, "1x2")].map(|(key, text)| Event::Submit(job(key, text).into())),
        world.now,
    );
    assert_eq!(scheduler.attempts_on(&"a".into()).count(), 1);
    let report = Event::Attempt(world.latest(run, 0).id, Report::Running { since: world.now });
    scheduler.apply_all([Event::NodeJoined(node("a", &[4, 4])), report], world.now);
    assert_eq!(scheduler.run(run).unwrap().state().status(), Status::Running);
    assert_eq!(scheduler.quota_used(TeamId(1)), MilliGpus::whole(8));
}

#[test]
fn a_node_that_lost_gpus_under_its_work_is_still_full_after_a_restart() {
    let mut world = World::with_free("a=8");
    world.launch("1x8");
    world.submit("1x1");
    let mut scheduler = restarted(&world);
    scheduler.apply(Event::NodeJoined(node("a", &[4, 3])), world.now);
    assert_eq!(scheduler.attempts_on(&"a".into()).count(), 1);
    assert_eq!(scheduler.quota_used(TeamId(1)), MilliGpus::whole(8));
}

#[test]
fn a_quota_that_a_lost_gpu_puts_beyond_the_hardware_stops_no_work() {
    let mut world = World::with_free("a=8");
    world.set_quota(8);
    world.apply([Event::NodeJoined(node("a", &[4, 3]))]);
    let run = world.launch("7x1");
    assert_eq!(world.status(run), "RUNNING RRRRRRR");
}

#[test]
fn a_team_is_charged_while_its_quota_is_out_of_the_configuration() {
    let mut world = World::with_free("a=8");
    world.set_quota(4);
    world.launch("1x4");
    world.set_policy(|policy| policy.quotas.clear());
    world.launch("1x2");
    world.set_quota(6);
    let run = world.submit("1x1");
    let [needs, used, quota] = [1, 6, 6].map(MilliGpus::whole);
    assert_eq!(obstacle(&world, run), Obstacle::QuotaInUse { needs, used, quota });
}

#[test]
fn a_start_time_says_what_it_rests_on_or_that_there_is_none() {
    for (ahead, waited, expected) in [
        ("1x8 limit=100", 0, Ok((100, Basis::Limits))),
        ("1x8 limit=100 takes=40", 0, Ok((40, Basis::EarlierRuns))),
        ("1x8 limit=100 takes=400", 0, Ok((100, Basis::Limits))),
        ("1x8 limit=100 takes=40", 50, Ok((100, Basis::Limits))),
        ("1x8 takes=40", 50, Err(Horizon::UnknownEnds)),
        ("1x8", 0, Err(Horizon::UnknownEnds)),
        ("1x8 LOW", 0, Ok((30, Basis::Limits))),
    ] {
        let mut world = World::with_free("a=8");
        world.launch(ahead);
        world.wait(waited);
        let run = world.submit("1x8");
        assert_eq!(start(&world, run), expected, "{ahead}");
    }
}

#[test]
fn a_waiting_run_is_told_the_limit_that_binds_and_the_work_ahead() {
    let mut world = World::with_free("a=4");
    let runs = ["1x8", "1x6 LOW", "1x2", "1x5 HIGH"].map(|job| world.submit(job));
    assert_eq!(obstacle(&world, runs[2]), Obstacle::Reserved { ahead: 2 });
}

#[test]
fn now_later_and_never_are_told_apart_at_submission() {
    for (request, could_run, expected) in
        [("1x4", true, "a"), ("1x5", true, "later:gpus"), ("1x9", false, "never:gpus")]
    {
        let mut world = World::with_free("a=4");
        assert_eq!(world.scheduler.could_run(&job(9, request)), could_run);
        let run = world.submit(request);
        assert_eq!(world.situation(run), expected);
    }
}

#[test]
fn a_lower_quota_stops_nothing_and_is_reached_as_work_ends() {
    let mut world = World::with_free("a=8");
    let runs = ["1x4 limit=10", "1x4 limit=20", "1x6", "1x2"].map(|job| world.launch(job));
    world.set_quota(4);
    assert_eq!(
        runs.map(|run| world.situation(run)),
        ["a", "a", "never:overquota", "later:quotainuse"]
    );
    assert_eq!(start(&world, runs[3]), Ok((20, Basis::Limits)));
    world.run_until(20);
    assert_eq!(world.scheduler.quota_used(TeamId(1)), MilliGpus::whole(2));
}
