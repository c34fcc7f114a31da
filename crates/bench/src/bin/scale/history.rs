//! A long history, made by copying the rows of a short one while the server is down.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use slotwise_units::RunId;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection, query_scalar, raw_sql};

const TABLES: [&str; 7] =
    ["runs", "run_specs", "run_labels", "run_groups", "replicas", "attempts", "ledger"];
/// Half of the names last, and the others change with each of so many parts of the history.
const ERAS: u32 = 10;

pub struct History {
    pub runs: u64,
    pub bytes: u64,
    /// Evenly spread over it.
    pub ids: Vec<RunId>,
}

/// Makes the ended runs, and those that wait, so many times as many. None may have started.
pub async fn multiply(database: &Path, ended: u32, waiting: u32) -> Result<History> {
    let options = SqliteConnectOptions::new()
        .filename(database)
        .journal_mode(SqliteJournalMode::Off)
        .synchronous(SqliteSynchronous::Off)
        .foreign_keys(false)
        .pragma("cache_size", "-500000");
    let mut connection = SqliteConnection::connect_with(&options).await?;
    let mut script =
        "BEGIN; CREATE TEMP TABLE real_runs AS SELECT run_key AS real_key, live FROM runs;
         CREATE TEMP TABLE spans (of_name TEXT PRIMARY KEY, span BIGINT);
         INSERT INTO spans SELECT name, MAX(number) FROM runs GROUP BY name;"
            .to_owned();
    script += &copying(&mut connection, false, 1..ended).await?;
    script += &copying(&mut connection, true, ended..ended + waiting - 1).await?;
    script += "INSERT OR IGNORE INTO run_names (name) SELECT DISTINCT name FROM runs; COMMIT";
    raw_sql(AssertSqlSafe(script)).execute(&mut connection).await?;

    let runs: i64 =
        query_scalar("SELECT COUNT(*) FROM runs WHERE live = 0").fetch_one(&mut connection).await?;
    let ids = query_scalar("SELECT id FROM runs WHERE run_key % $1 = 0").bind(runs / 997 + 1);
    let ids: Vec<String> = ids.fetch_all(&mut connection).await?;
    connection.close().await?;
    // Or the server's commits would wait while the system writes all this out.
    let file = std::fs::File::open(database)?;
    file.sync_all()?;
    let ids = ids.into_iter().map(RunId::from).collect();
    Ok(History { runs: runs as u64, bytes: file.metadata()?.len(), ids })
}

/// SQL that makes each of these numbered copies of the real runs that are `live`, or are not.
async fn copying(
    connection: &mut SqliteConnection,
    live: bool,
    Range { start, end }: Range<u32>,
) -> Result<String> {
    let last: i64 =
        query_scalar("SELECT MAX(run_key) FROM runs").fetch_one(&mut *connection).await?;
    let key = format!("run_key + n * {last}");
    let name =
        format!("IIF({live} OR spans.rowid % 2, name, name || '-v' || (n * {ERAS} / {end}))");
    let mut script = format!(
        "CREATE TEMP TABLE copies AS WITH RECURSIVE numbers (n) AS
            (SELECT {start} UNION ALL SELECT n + 1 FROM numbers WHERE n < {end})
            SELECT n FROM numbers WHERE n < {end};"
    );
    for table in TABLES {
        let columns = query_scalar("SELECT name FROM pragma_table_info($1)").bind(table);
        let columns: Vec<String> = columns.fetch_all(&mut *connection).await?;
        let value = |column: &String| match (table, column.as_str()) {
            (_, "run_key") => key.clone(),
            ("runs", "name") => name.clone(),
            ("runs", "number") => "number + n * span".to_owned(),
            ("runs", "id") => format!("{name} || '-' || (number + n * span)"),
            ("runs", "submission_key") => "submission_key || n".to_owned(),
            ("runs" | "run_groups", "record") => format!("json_set(record, '$.run', {key})"),
            ("run_specs", "request") if live => format!("json_set(request, '$.key', {key})"),
            _ => column.clone(),
        };
        let values = columns.iter().map(value).collect::<Vec<_>>().join(", ");
        let spans = if table == "runs" { "CROSS JOIN spans ON of_name = name" } else { "" };
        script += &format!(
            "CREATE TEMP TABLE originals AS SELECT * FROM {table}
                WHERE run_key IN (SELECT real_key FROM real_runs WHERE live = {live}) ORDER BY run_key;
             INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN originals {spans};
             DROP TABLE originals;"
        );
    }
    Ok(script + "DROP TABLE copies;")
}
