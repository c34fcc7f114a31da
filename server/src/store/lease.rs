//! Which of a PostgreSQL database's servers leads: the one that keeps renewing a row.
//!
//! The work has a thread and a connection of its own, so that a busy leader is not taken for a dead one.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Error, Result, Row, Statement, sql};
use crate::error::with_causes;
use crate::term::{Deadline, Term};

pub const LENGTH: Duration = Duration::from_secs(5);
/// The holder counts on less, in case its clock runs slower than the database's.
const RELIED_ON: Duration = Duration::from_millis(4500);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
const QUERY_LIMIT: Duration = Duration::from_secs(3);

const NOW: &str = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)";

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Unknown,
    Behind,
    Leading { epoch: u64 },
}

/// A bid for the lead, and then the holding of it. Dropping it hands the lead on at once.
pub struct Lease {
    term: Term,
    standing: watch::Receiver<Standing>,
    keeper: Option<JoinHandle<()>>,
}

impl Lease {
    pub(super) fn uncontested(epoch: u64) -> Self {
        let standing = watch::channel(Standing::Leading { epoch }).1;
        Self { term: Term::default(), standing, keeper: None }
    }

    /// The lease of `own_epoch` is known to have no living holder, so its end is not waited for.
    pub(super) fn seek(options: Arc<PgConnectOptions>, own_epoch: Option<u64>) -> Result<Self> {
        let (term, (sender, standing)) = (Term::default(), watch::channel(Standing::Unknown));
        let keeper = Keeper { options, connection: None, term: term.clone(), standing: sender };
        let thread = thread::Builder::new().name("lease".to_owned()).spawn(move || {
            let term = keeper.term.clone();
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    runtime.block_on(keeper.run(own_epoch));
                    runtime.shutdown_background();
                }
                Err(error) => tracing::error!("cannot keep the lease: {error}"),
            }
            term.end();
        });
        Ok(Self { term, standing, keeper: Some(thread.map_err(sqlx::Error::Io)?) })
    }

    pub fn term(&self) -> &Term {
        &self.term
    }

    /// Whether the first answer is that another server leads.
    pub async fn is_taken(&self) -> bool {
        let mut standing = self.standing.clone();
        let known = standing.wait_for(|standing| *standing != Standing::Unknown).await;
        known.is_ok_and(|standing| *standing == Standing::Behind)
    }

    /// Waits for the lead, and gives its epoch.
    pub async fn won(&self) -> Result<u64> {
        let mut standing = self.standing.clone();
        loop {
            if let Standing::Leading { epoch } = *standing.borrow_and_update() {
                return Ok(epoch);
            }
            standing.changed().await.map_err(|_| Error::Superseded)?;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.term.end();
        // For one query at most. The process may be about to exit.
        let _ = self.keeper.take().map(JoinHandle::join);
    }
}

struct Keeper {
    options: Arc<PgConnectOptions>,
    connection: Option<PgConnection>,
    term: Term,
    standing: watch::Sender<Standing>,
}

impl Keeper {
    async fn run(mut self, own_epoch: Option<u64>) {
        let term = self.term.clone();
        let hold = async {
            let (epoch, end) = self.claim(own_epoch).await;
            self.renew(epoch, end).await;
        };
        tokio::select! {
            () = hold => return,
            () = term.ended() => {}
        }
        let Standing::Leading { epoch } = *self.standing.borrow() else { return };
        let release = sql("UPDATE lease SET expires_at = 0 WHERE epoch = $1 RETURNING epoch");
        // If this fails, it runs out.
        let _ = self.ask(release.bind(&epoch)).await;
    }

    /// Epochs are numbered as in [`super::database::next_epoch`].
    async fn claim(&mut self, own_epoch: Option<u64>) -> (u64, Deadline) {
        let claim = sql("UPDATE lease SET expires_at = $1 + ")
            .push(NOW)
            .push(", epoch = CASE WHEN lease.epoch + cluster.epoch = 0 THEN 1 ELSE GREATEST(")
            .push(NOW)
            .push(", lease.epoch + 1, cluster.epoch + 1) END")
            .push(" FROM cluster WHERE lease.epoch = $2 OR expires_at < ")
            .push(NOW)
            .push(" RETURNING lease.epoch")
            .bind(&(LENGTH.as_millis() as u64))
            .bind(&own_epoch);
        let mut was_failing = false;
        loop {
            let end = Deadline::after(RELIED_ON);
            let answer = self.ask(claim.clone()).await;
            match &answer {
                &Ok(Some(epoch)) => {
                    self.term.extend(end);
                    self.standing.send_replace(Standing::Leading { epoch });
                    return (epoch, end);
                }
                Ok(None) => drop(self.standing.send_replace(Standing::Behind)),
                Err(_) if was_failing => {}
                Err(error) => tracing::warn!("{}; trying again", with_causes(error)),
            }
            was_failing = answer.is_err();
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// Returns when the lead is lost. A lease that ran out and that nobody took is still good.
    async fn renew(&mut self, epoch: u64, mut end: Deadline) {
        let renewal = sql("UPDATE lease SET expires_at = $1 + ")
            .push(NOW)
            .push(" WHERE epoch = $2 RETURNING epoch")
            .bind(&(LENGTH.as_millis() as u64))
            .bind(&epoch);
        let mut was_failing = false;
        loop {
            sleep(if was_failing { RETRY_INTERVAL } else { RENEWAL_INTERVAL }).await;
            let next_end = Deadline::after(RELIED_ON);
            match self.ask(renewal.clone()).await {
                Ok(Some(_)) => (end, was_failing) = (next_end, false),
                Ok(None) => return tracing::warn!("another server has taken the lead"),
                // One failure may be no more than this process having been paused.
                Err(error) if was_failing && end.has_passed() => {
                    return tracing::warn!("giving up the lead: {}", with_causes(&error));
                }
                Err(_) => was_failing = true,
            }
            self.term.extend(end);
        }
    }

    /// One statement and no transaction, so that a pause here holds no lock.
    async fn ask(&mut self, statement: Statement) -> Result<Option<u64>> {
        let asked = timeout(QUERY_LIMIT, async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => PgConnection::connect_with(&self.options).await?,
            };
            let row = statement.into_query().fetch_all(&mut connection).await?.pop();
            self.connection = Some(connection);
            row.map(|row| Row::Postgres(row).get("epoch")).transpose()
        });
        asked.await.map_err(|_| Error::Silent)?
    }
}
