//! A long transaction on either database.

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sqlx::{Postgres, Sqlite};

use crate::store::database::{migrated, migrator};
use crate::store::{Connections, Result, Row, Statement};

pub enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

impl Transaction {
    pub async fn begin(connections: &Connections) -> Result<Self> {
        Ok(match connections {
            Connections::Sqlite(sqlite) => Self::Sqlite(sqlite.pool.begin().await?),
            Connections::Postgres(pool) => Self::Postgres(pool.begin().await?),
        })
    }

    /// Sees the database as it was at its first query, and holds up no writer.
    pub async fn snapshot(connections: &Connections) -> Result<Self> {
        const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
        match connections {
            Connections::Sqlite(_) => Self::begin(connections).await,
            Connections::Postgres(pool) => Ok(Self::Postgres(pool.begin_with(BEGIN).await?)),
        }
    }

    pub fn rows(&mut self, query: Statement) -> BoxStream<'_, sqlx::Result<Row>> {
        match self {
            Self::Sqlite(it) => query.into_query().fetch(&mut **it).map_ok(Row::Sqlite).boxed(),
            Self::Postgres(it) => query.into_query().fetch(&mut **it).map_ok(Row::Postgres).boxed(),
        }
    }

    pub async fn one(&mut self, query: Statement) -> Result<Row> {
        let mut rows: Vec<_> = self.rows(query).try_collect().await?;
        Ok(rows.pop().ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Returns how many rows it changed.
    pub async fn execute(&mut self, statement: Statement) -> Result<u64> {
        Ok(match self {
            Self::Sqlite(it) => statement.into_query().execute(&mut **it).await?.rows_affected(),
            Self::Postgres(it) => statement.into_query().execute(&mut **it).await?.rows_affected(),
        })
    }

    pub async fn migrate_to(&mut self, version: u64) -> Result<()> {
        let mut migrator = migrator();
        migrator.set_locking(false);
        migrated(match self {
            Self::Sqlite(it) => migrator.run_to(version as i64, &mut **it).await,
            Self::Postgres(it) => migrator.run_to(version as i64, &mut **it).await,
        })
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(it) => Ok(it.commit().await?),
            Self::Postgres(it) => Ok(it.commit().await?),
        }
    }
}
