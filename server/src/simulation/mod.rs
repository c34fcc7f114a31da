//! The real control logic and the real agent logic, in a world of faults that follows from a seed.
//!
//! Only I/O is made up: the [`database`], the [`network`], each node's [`machine`], and the clocks.
//! [`promises`] watches what is committed and what really runs, and asks neither side anything.

mod agent;
mod database;
mod fate;
mod machine;
mod network;
mod node;
mod promises;
mod server;
mod users;
mod worker;
mod world;

use std::ops::Range;

use slotwise_api::UserSettings;

use self::database::Database;
use self::fate::{Hazard, Tally};
use self::world::World;
use crate::store::{self, Address, Lease, Recovered};

const SEEDS: Range<u64> = 0..300;

/// What must each come up, or the seeds prove little.
const PATHS: [&str; 9] = [
    "adopted",
    "at the barrier",
    "lost while running",
    "preempted",
    "same key",
    "vanished",
    "CANCELED",
    "COMPLETED",
    "FAILED",
];

#[test]
fn the_promises_hold_through_faults_and_then_everything_finishes() {
    let variable = |name| std::env::var(name).ok();
    let number = |text: &str| text.parse().expect("a seed is a whole number");
    if let Some(seed) = variable("SLOTWISE_SEED") {
        return drop(World::new(number(&seed), true).run());
    }
    let seeds = variable("SLOTWISE_SEEDS").map_or(SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("SLOTWISE_SEEDS is like 0..10000");
        number(first)..number(end)
    });
    let mut tally = Tally::new();
    for seed in seeds.clone() {
        let Ok(counts) = std::panic::catch_unwind(|| World::new(seed, false).run().0) else {
            panic!("seed {seed} failed; SLOTWISE_SEED={seed} replays it with a trace");
        };
        counts.into_iter().for_each(|(what, count)| *tally.entry(what).or_default() += count);
    }
    println!("seeds {seeds:?}: {tally:#?}");
    for what in Hazard::ALL.map(Hazard::name).into_iter().chain(PATHS) {
        assert!(tally.contains_key(what), "no seed came to: {what}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let replay = || format!("{:?}", World::new(7, false).run());
    assert!(replay() == replay());
}

/// The made-up database stands in for the store, so it must take and give back the same.
#[tokio::test]
async fn the_real_store_recovers_what_the_simulated_one_does() {
    let in_order = |mut recovered: Recovered| {
        recovered.pool_records.sort_by_key(|record| format!("{record:?}"));
        recovered.nodes.sort_by_key(|node| node.agent.clone());
        recovered.books.holdings.sort_by_key(|holding| holding.tenancy.attempt);
        for (_, run) in &mut recovered.runs {
            run.groups.sort_by_key(|group| group.group);
            run.replicas.sort_by_key(|replica| (replica.task, replica.replica));
            run.attempts.sort_by_key(|attempt| attempt.id);
        }
        let Recovered { teams, pools, pool_records, nodes, runs, books, last_numbers, .. } =
            recovered;
        (teams, pools, pool_records, nodes, runs, books.holdings, last_numbers)
    };
    for seed in 0..3 {
        let folder = tempfile::tempdir().unwrap();
        let address = Address::Sqlite(folder.path().join("test.sqlite"));
        let lease = Lease::bid(&address, None).await.unwrap();
        let store = store::Database::open(&address).await.unwrap().take_over(&lease).await.unwrap();
        let teams = Some(users::teams().into_iter().map(|team| team.name).collect());
        let settings = UserSettings { teams, ..UserSettings::default() };
        store.set_user(&users::account().user.name, &settings).await.unwrap();
        let (journal, mut database) = (World::new(seed, false).run().1, Database::default());
        for batches in journal.chunks(20) {
            let writes = batches.concat();
            store.commit(&writes).await.unwrap();
            database.commit(&writes);
            assert_eq!(in_order(store.recover().await.unwrap()), in_order(database.recover()));
        }
    }
}
