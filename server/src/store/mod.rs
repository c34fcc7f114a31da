//! The database. All SQL is in this module, and all of it runs on both SQLite and PostgreSQL.

mod audit;
mod credentials;
mod durations;
mod history;
mod invitations;
mod journal;
mod ledger;
mod library;
mod passwords;
mod people;
mod personal;
mod provider;
mod recovery;
mod revisions;
mod rows;
mod run_list;
mod runs;
mod sql;
mod teams;
#[cfg(test)]
mod tests;
mod tokens;
mod uses;
mod webhooks;

use std::path::Path;

pub use credentials::{Owner, SealedCredential};
pub use journal::Write;
pub use library::Share;
pub use recovery::Recovered;
pub use runs::{RunHead, StoredAttempt, StoredRun};
use slotwise_api::agent::ClusterId;
use sql::{Row, Statement, sql};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{PgPool, SqlStr, SqlitePool};
pub use tokens::{Token, TokenKind};
pub use webhooks::{Webhook, WebhookMessage};

pub use crate::account::Account;
use crate::{clock, secrets};

/// Never edit one that has been released: add the next.
const MIGRATIONS: &[(&str, &str)] = &[
    ("initial", include_str!("../../migrations/0001_initial.sql")),
    ("pools", include_str!("../../migrations/0002_pools.sql")),
    ("people", include_str!("../../migrations/0003_people.sql")),
    ("money", include_str!("../../migrations/0004_money.sql")),
    ("nodes", include_str!("../../migrations/0005_nodes.sql")),
    ("runs", include_str!("../../migrations/0006_runs.sql")),
    ("authoring", include_str!("../../migrations/0007_authoring.sql")),
    ("scale", include_str!("../../migrations/0010_scale.sql")),
];

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed")]
    Database(#[from] sqlx::Error),
    #[error("the database was written by a newer version of Slotwise, and has been left as it is")]
    Newer,
    #[error("the database cannot be brought up to date")]
    Migration(#[source] MigrateError),
    #[error("the database's column {column} holds something unexpected: {cause}")]
    Corrupt { column: &'static str, cause: String },
    #[error("another server has taken over this database")]
    Superseded,
}

#[derive(Clone)]
enum Connections {
    /// SQLite has one writer at a time. Queueing for a single connection is quicker than its own
    /// way of waiting, which is to sleep and try again.
    Sqlite {
        readers: SqlitePool,
        writer: SqlitePool,
    },
    Postgres(PgPool),
}

#[derive(Clone)]
pub struct Store {
    connections: Connections,
    cluster: ClusterId,
    epoch: u64,
    access_changes: tokio::sync::watch::Sender<()>,
}

impl Store {
    pub async fn sqlite(file: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        // A file does not hang up, so a connection needs no test before each use.
        let pool = |size| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
        // The writer keeps the pages of the indexes at hand, and each insert for several sizes.
        let roomy = options.clone().pragma("cache_size", "-32768").statement_cache_capacity(256);
        let writer = pool(1).connect_with(roomy).await?;
        migrated(migrator().run(&writer).await)?;
        let readers = pool(4).connect_lazy_with(options);
        Self::take_over(Connections::Sqlite { readers, writer }).await
    }

    pub async fn postgres(url: &str) -> Result<Self> {
        let pool = PgPool::connect(url).await?;
        migrated(migrator().run(&pool).await)?;
        Self::take_over(Connections::Postgres(pool)).await
    }

    /// Starts a new epoch, after which a server from an earlier one can commit nothing.
    ///
    /// After the first it is at least the time in milliseconds, so that a database restored from a
    /// backup does not repeat an epoch that agents have seen.
    async fn take_over(connections: Connections) -> Result<Self> {
        let claim = sql("INSERT INTO cluster (only_row, id, epoch) VALUES (1, $1, 1)
             ON CONFLICT (only_row) DO UPDATE
             SET epoch = CASE WHEN cluster.epoch < $2 THEN $2 ELSE cluster.epoch + 1 END
             RETURNING id, epoch")
        .text(&secrets::new_id())
        .bind(&clock::now());
        let row = match &connections {
            Connections::Sqlite { writer, .. } => {
                let mut transaction = writer.begin().await?;
                let row = claim.into_query().fetch_one(&mut *transaction).await?;
                transaction.commit().await?;
                Row::Sqlite(row)
            }
            Connections::Postgres(pool) => Row::Postgres(claim.into_query().fetch_one(pool).await?),
        };
        Ok(Self {
            connections,
            cluster: ClusterId(row.get("id")?),
            epoch: row.get("epoch")?,
            access_changes: Default::default(),
        })
    }

    pub fn cluster(&self) -> &ClusterId {
        &self.cluster
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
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
        Ok(match &self.connections {
            Connections::Sqlite { readers, .. } => {
                query.into_query().fetch_all(readers).await?.into_iter().map(Row::Sqlite).collect()
            }
            Connections::Postgres(pool) => {
                query.into_query().fetch_all(pool).await?.into_iter().map(Row::Postgres).collect()
            }
        })
    }

    /// Runs the statements as one transaction, and returns how many rows the last one changed.
    async fn transact(&self, statements: Vec<Statement>) -> Result<u64> {
        // As an update, the check also locks the row: transactions run one after another on
        // PostgreSQL as they do on SQLite, and a takeover waits for the one in progress.
        let fence = sql("UPDATE cluster SET epoch = epoch WHERE epoch = $1").bind(&self.epoch);
        macro_rules! run_on {
            ($pool:expr) => {{
                let mut transaction = $pool.begin().await?;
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
            }};
        }
        match &self.connections {
            Connections::Sqlite { writer, .. } => run_on!(writer),
            Connections::Postgres(pool) => run_on!(pool),
        }
    }
}

fn migrator() -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, text))| {
        Migration::new(
            version,
            name.into(),
            MigrationType::Simple,
            SqlStr::from_static(text),
            false,
        )
    });
    Migrator::with_migrations(migrations.collect())
}

fn migrated(outcome: std::result::Result<(), MigrateError>) -> Result<()> {
    outcome.map_err(|error| match error {
        MigrateError::VersionMissing(_) => Error::Newer,
        error => Error::Migration(error),
    })
}
