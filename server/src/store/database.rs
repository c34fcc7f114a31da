//! A database before this server leads it: opening it, what its servers agree on, and taking over.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use slotwise_api::agent::ClusterId;
use slotwise_units::RunKey;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool, SqlStr};
use tokio::time::{sleep, timeout};

use super::sqlite::{self, Sqlite};
use super::{Connections, Error, Lease, MIGRATIONS, Result, Statement, Store, checkpoints, sql};
use crate::term::Term;
use crate::{clock, secrets};

/// The schema that a standby needs. Later migrations wait for the lead, so that a newer standby
/// does not change the tables under an older leader.
const STANDBY_SCHEMA: u64 = 1;
/// The fact that holds the epoch of the last restore.
pub(super) const RESTORED: &str = "restored";
/// How PostgreSQL lists a server's connections.
const APPLICATION: &str = "slotwise";
const BYSTANDER: &str = "slotwise backup";
const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const BLOCKER_PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub enum Address {
    Sqlite(PathBuf),
    Postgres(Arc<PgConnectOptions>),
}

impl Address {
    pub fn postgres(url: &str) -> Result<Self> {
        let options: PgConnectOptions = url.parse().map_err(Error::Unreachable)?;
        Ok(Self::Postgres(Arc::new(options.application_name(APPLICATION))))
    }

    /// For a reader that no takeover is to break off.
    pub(super) fn as_bystander(&self) -> Self {
        let Self::Postgres(options) = self else { return self.clone() };
        Self::Postgres(Arc::new(PgConnectOptions::clone(options).application_name(BYSTANDER)))
    }

    pub(super) async fn connect(&self) -> Result<Connections> {
        match self {
            Self::Sqlite(file) => {
                if is_newer(file).await {
                    return Err(Error::Newer);
                }
                Ok(Connections::Sqlite(Sqlite::open(file).await?))
            }
            Self::Postgres(options) => {
                // A pool would try for half a minute, and then not say why it failed.
                let first = timeout(CONNECT_LIMIT, PgConnection::connect_with(options)).await;
                first.map_err(|_| Error::Silent)?.map_err(Error::Unreachable)?.close().await?;
                let pool = PgPoolOptions::new().connect_lazy_with(PgConnectOptions::clone(options));
                Ok(Connections::Postgres(pool))
            }
        }
    }
}

/// Asked without the right to write: a writer that closes moves the write-ahead log into the file.
async fn is_newer(file: &Path) -> bool {
    let connections = Connections::Sqlite(Sqlite::read_only(file));
    let schema = connections.schema().await;
    connections.close().await;
    matches!(schema, Err(Error::Newer))
}

pub struct Database {
    connections: Connections,
    pub cluster: ClusterId,
    epoch: u64,
}

impl Database {
    /// Waits for no lock that a leader may hold.
    pub async fn open(address: &Address) -> Result<Self> {
        let connections = address.connect().await?;
        if connections.schema().await? < STANDBY_SCHEMA {
            let (migrator, target) = (migrator(), STANDBY_SCHEMA as i64);
            migrated(match &connections {
                Connections::Sqlite(sqlite) => migrator.run_to(target, &sqlite.pool).await,
                Connections::Postgres(pool) => migrator.run_to(target, pool).await,
            })?;
        }
        loop {
            if let Some(row) = connections.rows(sql("SELECT id, epoch FROM cluster")).await?.pop() {
                let (cluster, epoch) = (ClusterId(row.get("id")?), row.get("epoch")?);
                return Ok(Self { connections, cluster, epoch });
            }
            let first = "INSERT INTO cluster (only_row, id, epoch) VALUES (1, $1, 0)
                 ON CONFLICT DO NOTHING";
            connections.execute(sql(first).text(&secrets::new_id())).await?;
        }
    }

    /// Whether a server has ever served from it.
    pub async fn is_used(&self) -> Result<bool> {
        Ok(!self.connections.rows(sql("SELECT id FROM users LIMIT 1")).await?.is_empty())
    }

    pub async fn fact(&self, name: &str) -> Result<Option<String>> {
        self.connections.fact(name).await
    }

    /// The fact's value, which is `proposal` for the first server to ask.
    pub async fn settle(&self, name: &str, proposal: &str) -> Result<String> {
        loop {
            if let Some(value) = self.fact(name).await? {
                return Ok(value);
            }
            let first = sql(
                "INSERT INTO cluster_facts (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            );
            self.connections.execute(first.text(name).text(proposal)).await?;
        }
    }

    pub async fn close(self) {
        self.connections.close().await;
    }

    pub(super) fn sole_lease(&self) -> Lease {
        Lease::uncontested(next_epoch(self.epoch))
    }

    /// Waits for the lease and starts its epoch, after which an earlier leader can commit nothing.
    pub async fn take_over(self, lease: &Lease) -> Result<Store> {
        let (epoch, term) = (lease.won().await?, lease.term().clone());
        let fence = sql("UPDATE cluster SET epoch = $1 WHERE epoch < $1").bind(&epoch);
        macro_rules! take_over_on {
            ($connection:expr) => {
                async {
                    if fence.into_query().execute($connection).await?.rows_affected() == 0 {
                        return Err(Error::Superseded);
                    }
                    // The lease keeps others out, and unlike a lock it does not stay with a paused holder.
                    migrated(migrator().set_locking(false).run($connection).await)
                }
            };
        }
        match &self.connections {
            Connections::Sqlite(sqlite) => take_over_on!(&sqlite.pool).await?,
            Connections::Postgres(pool) => {
                let mut connection = pool.acquire().await?;
                let backend = sqlx::query_scalar("SELECT pg_backend_pid()");
                let backend = backend.fetch_one(&mut *connection).await?;
                tokio::select! {
                    taken = take_over_on!(&mut *connection) => taken?,
                    Err(error) = end_blockers(pool, backend, &term) => return Err(error),
                }
            }
        }
        let Self { connections, cluster, .. } = self;
        let restored = connections.fact(RESTORED).await?.and_then(|epoch| epoch.parse().ok());
        Ok(Store {
            connections,
            cluster,
            epoch,
            term,
            restored,
            access_changes: Default::default(),
            checkpoints: Default::default(),
        })
    }
}

impl Lease {
    pub async fn bid(address: &Address, own_epoch: Option<u64>) -> Result<Self> {
        match address {
            Address::Postgres(options) => Self::seek(options.clone(), own_epoch),
            Address::Sqlite(_) => {
                let database = Database::open(address).await?;
                database.connections.close().await;
                Ok(database.sole_lease())
            }
        }
    }
}

/// After the first it is at least the time in milliseconds, so that a database restored from a
/// backup does not repeat an epoch that agents have seen.
pub(super) fn next_epoch(last: u64) -> u64 {
    if last == 0 { 1 } else { clock::now().0.max(last + 1) }
}

/// A former leader that was paused inside a transaction would keep its locks for ever.
async fn end_blockers(
    pool: &PgPool,
    backend: i32,
    term: &Term,
) -> Result<std::convert::Infallible> {
    loop {
        sleep(BLOCKER_PATIENCE).await;
        term.confirm().await?;
        let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE pid = ANY (pg_blocking_pids($1)) AND application_name = $2";
        sqlx::query(end).bind(backend).bind(APPLICATION).execute(pool).await?;
    }
}

impl Connections {
    /// The number of the last migration applied, or zero.
    pub(super) async fn schema(&self) -> Result<u64> {
        let exists = sql(match self {
            Self::Sqlite(_) => "SELECT 1 FROM sqlite_master WHERE name = '_sqlx_migrations'",
            Self::Postgres(_) => "SELECT 1 WHERE to_regclass('_sqlx_migrations') IS NOT NULL",
        });
        if self.rows(exists).await?.is_empty() {
            return Ok(0);
        }
        let last = self.rows(sql(LAST_MIGRATION)).await?.pop();
        known_schema(last.map_or(Ok(0), |row| row.get("version"))?)
    }

    async fn fact(&self, name: &str) -> Result<Option<String>> {
        let query = sql("SELECT value FROM cluster_facts WHERE name = $1").text(name);
        self.rows(query).await?.pop().map(|row| row.get("value")).transpose()
    }

    /// Outside any transaction, and so unfenced: only for what a standby may write.
    async fn execute(&self, statement: Statement) -> Result<()> {
        match self {
            Self::Sqlite(it) => _ = it.write(move |to| sqlite::execute(to, &statement)).await?,
            Self::Postgres(pool) => _ = statement.into_query().execute(pool).await?,
        }
        Ok(())
    }

    pub(super) async fn close(&self) {
        match self {
            Self::Sqlite(sqlite) => sqlite.close().await,
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

impl Store {
    /// Whether the run may have got further once than this database knows. Later runs' keys go on
    /// from the epoch.
    pub fn is_from_backup(&self, run: RunKey) -> bool {
        self.restored.is_some_and(|epoch| run.0 <= epoch)
    }

    pub async fn fact(&self, name: &str) -> Result<Option<String>> {
        self.connections.fact(name).await
    }

    pub async fn set_fact(&self, name: &str, value: Option<&str>) -> Result<()> {
        let statement = match value {
            Some(value) => set_fact(name, value),
            None => sql("DELETE FROM cluster_facts WHERE name = $1").text(name),
        };
        self.transact(vec![statement]).await.map(drop)
    }

    /// If this succeeds, an SQLite database is all in its one file.
    pub async fn gather(&self) -> Result<()> {
        match &self.connections {
            Connections::Sqlite(sqlite) => sqlite.write(|it| checkpoints::copy_all(it)).await,
            Connections::Postgres(_) => Ok(()),
        }
    }

    pub async fn close(self) {
        self.connections.close().await;
    }
}

pub(super) fn set_fact(name: &str, value: &str) -> Statement {
    sql("INSERT INTO cluster_facts (name, value) VALUES ($1, $2)
         ON CONFLICT (name) DO UPDATE SET value = $2")
    .text(name)
    .text(value)
}

pub(super) const LAST_MIGRATION: &str =
    "SELECT COALESCE(MAX(version), 0) AS version FROM _sqlx_migrations";

pub(super) fn known_schema(version: u64) -> Result<u64> {
    if version > MIGRATIONS.len() as u64 { Err(Error::Newer) } else { Ok(version) }
}

pub(super) fn migrator() -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, text))| {
        let text = SqlStr::from_static(text);
        Migration::new(version, name.into(), MigrationType::Simple, text, false)
    });
    Migrator::with_migrations(migrations.collect())
}

pub(super) fn migrated(outcome: std::result::Result<(), MigrateError>) -> Result<()> {
    outcome.map_err(|error| match error {
        MigrateError::VersionMissing(_) => Error::Newer,
        MigrateError::Execute(error) => Error::Database(error),
        error => Error::Migration(error),
    })
}
