//! Teams take turns by what they have used of late.

use slotwise_scheduler::*;
use slotwise_units::*;

use crate::world::World;

fn pool(quotas: &[u64]) -> World {
    let mut world = World::with_free("a=8");
    let quota = |(team, &gpus)| Quota { team: TeamId(team), gpus: MilliGpus::whole(gpus) };
    world.set_policy(|policy| {
        policy.quotas = (1..).zip(quotas).map(quota).collect();
        policy.usage_half_life = Seconds(1000);
    });
    world
}

/// Runs the jobs one after another, and says which team then comes first. Team 1 submits first.
fn first_after(quotas: &[u64], history: &[&str], priority: &str) -> u32 {
    let mut world = pool(quotas);
    for job in history {
        world.launch(job);
        world.run_until(world.scheduler.next_deadline().unwrap().0 / 1000);
    }
    world.launch("1x8 team=9");
    world.submit(&format!("1x8 team=1 {priority}"));
    world.submit("1x8 team=2");
    world.run(world.scheduler.waiting()[0].run).request().team.0
}

#[test]
fn the_order_is_priority_then_usage_against_quota_then_age() {
    for (quotas, history, priority, expected) in [
        (&[][..], &[][..], "", 1),
        (&[], &["1x8 team=1 limit=100"], "", 2),
        (&[], &["1x8 team=1 limit=100"], "HIGH", 1),
        (&[], &["1x8 team=1 limit=100 LOW"], "", 1),
        (&[8, 8], &["1x8 team=1 limit=100", "1x4 team=2 limit=100"], "", 2),
        (&[32, 8], &["1x8 team=1 limit=100", "1x4 team=2 limit=100"], "", 1),
        // Twice the use counts for less once it is two half-lives old.
        (&[], &["1x8 team=1 limit=100", "1x0 team=3 limit=2000", "1x4 team=2 limit=100"], "", 1),
    ] {
        assert_eq!(first_after(quotas, history, priority), expected, "{quotas:?} {history:?}");
    }
}

#[test]
fn usage_halves_in_a_half_life() {
    let mut world = pool(&[]);
    world.launch("1x8 limit=1000");
    for (second, gpus) in [(1000, 4000), (2000, 2000), (2500, 1414)] {
        world.run_until(second);
        world.submit("1x0 team=2");
        let (account, parts) = world.scheduler.snapshot().usage.averages[0];
        // A thousandth of a GPU is 2^24 parts.
        assert_eq!((account.team, (parts + (1 << 23)) >> 24), (TeamId(1), gpus));
    }
}

#[test]
fn busy_teams_share_the_pool_in_proportion_to_their_quotas() {
    let mut world = pool(&[24, 8]);
    let jobs = [1, 2].map(|team| {
        (0..32).map(|_| world.launch(&format!("1x8 limit=50 team={team}"))).collect::<Vec<_>>()
    });
    world.run_until(32 * 50 - 1);
    let started = jobs.map(|runs| runs.iter().filter_map(|&run| world.placed_at(run)).count());
    assert_eq!(started, [24, 8]);
}
