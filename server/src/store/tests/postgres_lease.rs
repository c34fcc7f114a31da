//! What only PostgreSQL has: servers that contend.

use futures_util::FutureExt;

use super::*;

async fn lead(address: &Address, lease: &Lease) -> Store {
    crate::store::Database::open(address).await.unwrap().take_over(lease).await.unwrap()
}

async fn first_leader() -> (Address, Lease, Store) {
    let address = Database::new_postgres().await.address();
    let database = crate::store::Database::open(&address).await.unwrap();
    let lease = Lease::bid(&address, None).await.unwrap();
    let store = database.take_over(&lease).await.unwrap();
    (address, lease, store)
}

#[tokio::test]
#[ignore = "needs a PostgreSQL server: `./x test postgres` starts one and runs this"]
async fn a_lease_that_is_dropped_is_free_and_its_holder_can_do_nothing() {
    let (address, lease, old) = first_leader().await;
    drop(lease);
    let next = Lease::bid(&address, None).await.unwrap();
    assert!(!next.is_taken().await);
    assert!(matches!(old.teams().await, Err(Error::Superseded)));
    assert!(matches!(old.commit(&[]).await, Err(Error::Superseded)));
    assert!(lead(&address, &next).await.epoch() > old.epoch());
}

#[tokio::test]
#[ignore = "needs a PostgreSQL server: `./x test postgres` starts one and runs this"]
async fn a_leader_that_stops_inside_a_transaction_blocks_nobody_and_commits_nothing() {
    let (address, lease, old) = first_leader().await;
    let Connections::Postgres(pool) = &old.connections else { panic!() };
    let mut open = pool.begin().await.unwrap();
    let work = "UPDATE cluster SET epoch = epoch; INSERT INTO teams VALUES (1, 'late')";
    sqlx::raw_sql(work).execute(&mut *open).await.unwrap();

    let next = Lease::bid(&address, Some(old.epoch())).await.unwrap();
    let new = lead(&address, &next).await;
    assert!(open.commit().await.is_err());
    assert_eq!(new.teams().await.unwrap(), []);
    lease.term().ended().await;
    assert!(next.term().ended().now_or_never().is_none());
}

#[tokio::test]
#[ignore = "needs a PostgreSQL server: `./x test postgres` starts one and runs this"]
async fn a_winner_that_wakes_after_its_successor_takes_nothing_back() {
    let (address, _lease, first) = first_leader().await;
    let sleeper = Lease::uncontested(first.epoch() + 1);
    let next = Lease::bid(&address, Some(first.epoch())).await.unwrap();
    let new = lead(&address, &next).await;
    let late = crate::store::Database::open(&address).await.unwrap().take_over(&sleeper).await;
    assert!(matches!(late, Err(Error::Superseded)));
    new.add_teams(&["still-the-leader".into()]).await.unwrap();
}
