//! SQLite's everyday reads and commits.
//!
//! They go through rusqlite, a whole query or transaction at a time. sqlx crosses to a thread of its
//! own and back several times for each statement, which costs more than most statements do.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, ErrorCode, OpenFlags};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use tokio::sync::{Mutex as Turn, Semaphore};
use tokio::task::spawn_blocking;

use super::sql::Value;
use super::{Error, Result, Row, Statement, checkpoints, joined};

/// How many long queries run at a time, and how many quick ones.
const READERS: usize = 4;
/// A query that takes more of SQLite's steps than the first two multiplied, or meets a longer value
/// than the third, is begun again on a thread where it holds up nothing.
const STEPS_PER_CHECK: i32 = 500;
const QUICK_CHECKS: u32 = 4;
const QUICK_VALUE_BYTES: i32 = 64 * 1024;
/// The writer keeps the pages of the indexes at hand, and each insert for several sizes.
const WRITER_CACHE_KIB: i32 = 32 * 1024;
const WRITER_STATEMENTS: usize = 256;
const READER_STATEMENTS: usize = 100;

pub struct Sqlite {
    file: PathBuf,
    flags: OpenFlags,
    /// For queries that are tried in place. Each is opened when it is first needed.
    quick_readers: [Mutex<Option<Connection>>; READERS],
    idle_readers: Mutex<Vec<Connection>>,
    long_reads: Arc<Semaphore>,
    /// SQLite has one writer at a time. Queueing for a single connection is quicker than its own way
    /// of waiting, which is to sleep and try again. `None` once closed.
    pub(super) writer: Arc<Turn<Option<Connection>>>,
    /// For migrations and backups, which PostgreSQL shares. It keeps no connection open.
    pub(super) pool: SqlitePool,
}

impl Sqlite {
    /// Creates the file if there is none.
    pub async fn open(file: &Path) -> Result<Arc<Self>> {
        let sqlite = Self::unopened(file, OpenFlags::SQLITE_OPEN_READ_WRITE);
        let own = sqlite.clone();
        let writer = off_thread(move || -> Result<Connection> {
            let writer = own.connect(OpenFlags::SQLITE_OPEN_CREATE, WRITER_STATEMENTS)?;
            writer.pragma_update(None, "journal_mode", "WAL")?;
            writer.pragma_update(None, "synchronous", "FULL")?;
            writer.pragma_update(None, "foreign_keys", true)?;
            writer.pragma_update(None, "cache_size", -WRITER_CACHE_KIB)?;
            writer.pragma_update(None, "wal_autocheckpoint", checkpoints::BACKSTOP)?;
            keep_plans(&writer)?;
            Ok(writer)
        });
        *sqlite.writer.lock().await = Some(writer.await?);
        Ok(sqlite)
    }

    pub fn read_only(file: &Path) -> Arc<Self> {
        Self::unopened(file, OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    fn unopened(file: &Path, flags: OpenFlags) -> Arc<Self> {
        let options = SqliteConnectOptions::new()
            .filename(file)
            .synchronous(SqliteSynchronous::Full)
            .pragma("cache_size", (-WRITER_CACHE_KIB).to_string());
        let pool = SqlitePoolOptions::new().max_connections(1);
        let pool = pool.after_release(|_, _| Box::pin(async { Ok(false) }));
        Arc::new(Self {
            file: file.to_owned(),
            flags: flags | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            quick_readers: Default::default(),
            idle_readers: Mutex::default(),
            long_reads: Arc::new(Semaphore::new(READERS)),
            writer: Arc::default(),
            pool: pool.connect_lazy_with(options),
        })
    }

    fn connect(&self, more: OpenFlags, statements: usize) -> Result<Connection> {
        let connection = Connection::open_with_flags(&self.file, self.flags | more)?;
        connection.set_prepared_statement_cache_capacity(statements);
        Ok(connection)
    }

    pub async fn rows(self: &Arc<Self>, query: Statement) -> Result<Vec<Row>> {
        tokio::task::coop::consume_budget().await;
        match self.rows_if_quick(&query)? {
            Some(rows) => Ok(rows),
            None => self.read(move |reader| rows(reader, &query)).await,
        }
    }

    fn rows_if_quick(&self, query: &Statement) -> Result<Option<Vec<Row>>> {
        let free = self.quick_readers.iter().find_map(|reader| reader.try_lock().ok());
        let Some(mut free) = free.filter(|_| !self.long_reads.is_closed()) else { return Ok(None) };
        let reader = match &mut *free {
            Some(reader) => reader,
            unopened => {
                let reader = self.connect(OpenFlags::empty(), READER_STATEMENTS)?;
                // If a plan that is made for any value is slow, another reader makes one for these.
                keep_plans(&reader)?;
                reader.set_limit(Limit::SQLITE_LIMIT_LENGTH, QUICK_VALUE_BYTES)?;
                reader.busy_timeout(Duration::ZERO)?;
                unopened.insert(reader)
            }
        };
        let mut checks = 0;
        let is_long = move || {
            checks += 1;
            checks > QUICK_CHECKS
        };
        reader.progress_handler(STEPS_PER_CHECK, Some(is_long))?;
        let found = rows(reader, query);
        match found {
            Err(Error::Sqlite(error))
                if matches!(
                    error.sqlite_error_code(),
                    Some(
                        ErrorCode::OperationInterrupted
                            | ErrorCode::TooBig
                            | ErrorCode::DatabaseBusy
                    )
                ) =>
            {
                // What took so long may have been reading the schema, which every query needs.
                reader.progress_handler(0, None::<fn() -> bool>)?;
                let _ = reader.prepare("SELECT 1 FROM sqlite_master");
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.long_reads.clone().acquire_owned().await.or(Err(Error::Closed))?;
        let own = self.clone();
        off_thread(move || {
            let _turn = turn;
            let idle = own.idle_readers.lock().unwrap().pop();
            let reader =
                idle.map_or_else(|| own.connect(OpenFlags::empty(), READER_STATEMENTS), Ok)?;
            let outcome = work(&reader);
            own.keep(reader);
            outcome
        })
        .await
    }

    fn keep(&self, reader: Connection) {
        let mut idle = self.idle_readers.lock().unwrap();
        if !self.long_reads.is_closed() {
            idle.push(reader);
        }
    }

    /// Once begun, `work` goes on to its end even if the caller does not wait.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut writer = self.writer.clone().lock_owned().await;
        off_thread(move || work(writer.as_mut().ok_or(Error::Closed)?)).await
    }

    pub async fn close(&self) {
        self.pool.close().await;
        let _turns = self.long_reads.acquire_many(READERS as u32).await;
        self.long_reads.close();
        let mut readers = std::mem::take(&mut *self.idle_readers.lock().unwrap());
        readers.extend(self.quick_readers.iter().filter_map(|it| it.lock().unwrap().take()));
        let writer = self.writer.lock().await.take();
        // The last to close moves the write-ahead log into the file.
        off_thread(move || drop((readers, writer))).await;
    }
}

/// Otherwise many statements are prepared again for each new value.
fn keep_plans(connection: &Connection) -> Result<()> {
    Ok(connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map(drop)?)
}

/// Returns how many rows it changed.
pub fn execute(connection: &Connection, statement: &Statement) -> Result<u64> {
    Ok(prepare(connection, statement)?.raw_execute()? as u64)
}

fn rows(connection: &Connection, query: &Statement) -> Result<Vec<Row>> {
    let mut prepared = prepare(connection, query)?;
    let (mut found, mut names, mut rows) = (prepared.raw_query(), None, Vec::new());
    while let Some(row) = found.next()? {
        // Only now, since the first step prepares the query again if the tables have changed.
        let names: &Arc<[String]> =
            names.get_or_insert_with(|| row.as_ref().column_names().map(str::to_owned).collect());
        let value = |at| match row.get_ref(at)? {
            ValueRef::Integer(int) => Ok(Value::Int(Some(int))),
            _ => row.get(at).map(Value::Text),
        };
        let values = (0..names.len()).map(value).collect::<rusqlite::Result<_>>()?;
        rows.push(Row::Plain { names: names.clone(), values });
    }
    Ok(rows)
}

fn prepare<'a>(connection: &'a Connection, statement: &Statement) -> Result<CachedStatement<'a>> {
    let mut prepared = connection.prepare_cached(&statement.sql)?;
    // To SQLite `$2` is only a name, which has the place of its first use.
    for place in 1..=prepared.parameter_count() {
        let name = prepared.parameter_name(place).unwrap_or_default();
        let number: Option<usize> = name.strip_prefix('$').and_then(|it| it.parse().ok());
        match number.and_then(|number| statement.values.get(number.checked_sub(1)?)) {
            Some(Value::Int(int)) => prepared.raw_bind_parameter(place, int)?,
            Some(Value::Text(text)) => prepared.raw_bind_parameter(place, text)?,
            None => return Err(rusqlite::Error::InvalidParameterName(name.to_owned()).into()),
        }
    }
    Ok(prepared)
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(spawn_blocking(work)).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::sql;

    fn counting_to(last: u64) -> Statement {
        sql("WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $2)
             SELECT $1 || n AS word FROM numbers")
        .text("no. ")
        .bind(&last)
    }

    #[tokio::test]
    async fn only_a_short_query_is_answered_in_place_and_a_long_one_is_answered_whole() {
        let folder = tempfile::tempdir().unwrap();
        let sqlite = Sqlite::open(&folder.path().join("test.sqlite")).await.unwrap();
        for _ in 0..2 {
            let rows = sqlite.rows(counting_to(5000)).await.unwrap();
            assert_eq!(rows.len(), 5000);
            assert_eq!(rows[4999].get::<String>("word").unwrap(), "no. 5000");
        }
        assert!(sqlite.rows_if_quick(&counting_to(5000)).unwrap().is_none());
        // SQLite counts the steps of a prepared statement over all its runs.
        for _ in 0..200 {
            assert_eq!(sqlite.rows_if_quick(&counting_to(3)).unwrap().unwrap().len(), 3);
        }

        let keep = sql("CREATE TABLE texts AS SELECT hex(zeroblob(50000)) AS long");
        sqlite.write(move |writer| execute(writer, &keep)).await.unwrap();
        let long = || sql("SELECT long FROM texts");
        assert!(sqlite.rows_if_quick(&long()).unwrap().is_none());
        assert_eq!(
            sqlite.rows(long()).await.unwrap()[0].get::<String>("long").unwrap().len(),
            100_000
        );

        sqlite.close().await;
        assert!(matches!(sqlite.rows(counting_to(3)).await, Err(Error::Closed)));
        assert!(matches!(sqlite.write(|_| Ok(())).await, Err(Error::Closed)));
    }
}
