//! The database. All SQL is in this module, and all of it runs on both SQLite and PostgreSQL.

mod audit;
mod backup;
mod checkpoints;
mod credentials;
mod database;
mod durations;
mod history;
mod invitations;
mod journal;
mod lease;
mod ledger;
mod library;
mod passwords;
mod people;
mod personal;
mod provider;
mod recovery;
mod retention;
mod revisions;
mod rows;
mod run_list;
mod runs;
mod sql;
mod sqlite;
mod teams;
#[cfg(test)]
mod tests;
mod tokens;
mod uses;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

pub use backup::{Backup, BackupError, Contents, back_up};
pub use credentials::{Owner, SealedCredential};
pub use database::{Address, Database};
pub use journal::Write;
pub use lease::{LENGTH as LEASE_LENGTH, Lease};
pub use library::Share;
pub use recovery::Recovered;
pub use retention::{DueRun, Removals};
pub use runs::{RunHead, StoredAttempt, StoredRun};
use slotwise_api::agent::ClusterId;
use sql::{Row, Statement, sql};
use sqlite::Sqlite;
use sqlx::PgPool;
use sqlx::migrate::MigrateError;
pub use tokens::{Token, TokenKind};
use tokio::task::{JoinError, JoinHandle};
use tokio::time::timeout;
pub use webhooks::{Webhook, WebhookMessage};

pub use crate::account::Account;
use crate::term::Term;

/// Never edit one that has been released: add the next.
const MIGRATIONS: &[(&str, &str)] = &[
    ("initial", include_str!("../../migrations/0001_initial.sql")),
    // Stands for the next release's, so that bringing a database up to date is always tested.
    #[cfg(test)]
    ("later", "ALTER TABLE users ADD COLUMN later TEXT NOT NULL DEFAULT 'added'"),
];

const SILENCE_LIMIT: Duration = Duration::from_secs(60);

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed")]
    Database(#[from] sqlx::Error),
    #[error("the database failed")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the database has been closed")]
    Closed,
    #[error("cannot connect to the database")]
    Unreachable(#[source] sqlx::Error),
    #[error("the database does not answer")]
    Silent,
    #[error("the database was written by a newer version of Slotwise, and has been left as it is")]
    Newer,
    #[error("the database cannot be brought up to date")]
    Migration(#[source] MigrateError),
    #[error("the database's column {column} holds something unexpected: {cause}")]
    Corrupt { column: &'static str, cause: String },
    #[error("another server has taken over this database")]
    Superseded,
}

impl Error {
    fn is_unique_violation(&self) -> bool {
        use rusqlite::ffi::{SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_UNIQUE};
        match self {
            Self::Database(sqlx::Error::Database(error)) => error.is_unique_violation(),
            Self::Sqlite(rusqlite::Error::SqliteFailure(error, _)) => {
                [SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_UNIQUE]
                    .contains(&error.extended_code)
            }
            _ => false,
        }
    }
}

#[derive(Clone)]
enum Connections {
    Sqlite(Arc<Sqlite>),
    Postgres(PgPool),
}

impl Connections {
    async fn rows(&self, query: Statement) -> Result<Vec<Row>> {
        match self {
            Connections::Sqlite(sqlite) => sqlite.rows(query).await,
            Connections::Postgres(pool) => {
                let rows = query.into_query().fetch_all(pool).await?;
                Ok(rows.into_iter().map(Row::Postgres).collect())
            }
        }
    }
}

#[derive(Clone)]
pub struct Store {
    connections: Connections,
    cluster: ClusterId,
    epoch: u64,
    term: Term,
    /// The epoch that the last restore began.
    restored: Option<u64>,
    access_changes: tokio::sync::watch::Sender<()>,
    checkpoints: checkpoints::Checkpoints,
}

impl Store {
    pub fn cluster(&self) -> &ClusterId {
        &self.cluster
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn term(&self) -> &Term {
        &self.term
    }

    async fn all<T>(&self, query: Statement, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.rows(query).await?.iter().map(read).collect()
    }

    async fn first<T>(
        &self,
        query: Statement,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.rows(query).await?.first().map(read).transpose()
    }

    async fn rows(&self, query: Statement) -> Result<Vec<Row>> {
        self.term.confirm().await?;
        self.unless_silent(self.connections.rows(query)).await
    }

    /// A connection can die without a word, and the lease is renewed over another.
    async fn unless_silent<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.connections {
            Connections::Sqlite(_) => work.await,
            Connections::Postgres(_) => {
                timeout(SILENCE_LIMIT, work).await.or(Err(Error::Silent))?
            }
        }
    }

    /// Runs the statements as one transaction, and returns how many rows the last one changed.
    async fn transact(&self, statements: Vec<Statement>) -> Result<u64> {
        self.term.confirm().await?;
        let outcome = self.unless_silent(self.run_fenced(statements)).await;
        // It may hold the lock still, and only a takeover ends it.
        if matches!(outcome, Err(Error::Silent)) {
            self.term.end();
        }
        outcome
    }

    async fn run_fenced(&self, statements: Vec<Statement>) -> Result<u64> {
        // As an update, the check also locks the row: transactions run one after another on
        // PostgreSQL as they do on SQLite, and a takeover waits for the one in progress, or ends it.
        let fence = sql("UPDATE cluster SET epoch = epoch WHERE epoch = $1").bind(&self.epoch);
        match &self.connections {
            Connections::Sqlite(sqlite) => {
                self.checkpoints.plan(sqlite);
                let run = move |writer: &mut rusqlite::Connection| {
                    let transaction = writer.transaction()?;
                    if sqlite::execute(&transaction, &fence)? == 0 {
                        return Err(Error::Superseded);
                    }
                    let mut changed = 0;
                    for statement in statements {
                        changed = sqlite::execute(&transaction, &statement)?;
                    }
                    transaction.commit()?;
                    Ok(changed)
                };
                sqlite.write(run).await
            }
            Connections::Postgres(pool) => {
                let mut transaction = pool.begin().await?;
                if fence.into_query().execute(&mut *transaction).await?.rows_affected() == 0 {
                    return Err(Error::Superseded);
                }
                let mut changed = 0;
                for statement in statements {
                    changed =
                        statement.into_query().execute(&mut *transaction).await?.rows_affected();
                }
                transaction.commit().await?;
                Ok(changed)
            }
        }
    }
}

async fn joined<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(JoinError::try_into_panic) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}
