//! The tables that the migrations make. They are found by running those, so none can be forgotten,
//! and none of somebody else's in the same database is touched.

use futures_util::TryStreamExt;
use serde_json::Value as Json;
use sqlx::{Connection, Row as _, SqliteConnection};

use super::transaction::Transaction;
use super::{Heading, Result, Tally};
use crate::store::database::{migrated, migrator};
use crate::store::sql::Value;
use crate::store::{Row, Statement};

/// They are about the database, rather than the cluster.
pub const UNSAVED: [&str; 2] = ["_sqlx_migrations", "lease"];

pub struct Table {
    pub name: String,
    columns: Vec<Column>,
    parents: Vec<String>,
}

struct Column {
    name: String,
    is_number: bool,
}

/// Each comes after those that it refers to.
pub async fn of_schema(version: u64) -> Result<Vec<Table>> {
    let mut model = SqliteConnection::connect("sqlite::memory:").await?;
    migrated(migrator().run_to(version as i64, &mut model).await)?;
    let names = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
    let mut names: Vec<String> = sqlx::query_scalar(names).fetch_all(&mut model).await?;
    names.retain(|name| !UNSAVED.contains(&name.as_str()));
    names.sort();
    let mut waiting = Vec::new();
    for name in names {
        let columns = "SELECT name, type = 'BIGINT' FROM pragma_table_info($1) ORDER BY cid";
        let columns = sqlx::query_as(columns).bind(&name).fetch_all(&mut model).await?;
        let columns = columns.into_iter().map(|(name, is_number)| Column { name, is_number });
        let parents = sqlx::query_scalar(r#"SELECT "table" FROM pragma_foreign_key_list($1)"#);
        let parents = parents.bind(&name).fetch_all(&mut model).await?;
        waiting.push(Table { name, columns: columns.collect(), parents });
    }
    let mut tables: Vec<Table> = Vec::new();
    while !waiting.is_empty() {
        let is_placed = |name: &String| tables.iter().any(|table| table.name == *name);
        let is_ready = |it: &Table| it.parents.iter().all(|to| *to == it.name || is_placed(to));
        let next = waiting.iter().position(is_ready).expect("no tables refer to each other");
        tables.push(waiting.remove(next));
    }
    Ok(tables)
}

impl Table {
    pub(super) fn heading(&self) -> Heading {
        let columns = self.columns.iter().map(|column| column.name.clone());
        Heading { table: self.name.clone(), columns: columns.collect() }
    }

    /// If so, a row may come before the one that it needs, so they must all go in at once.
    pub(super) fn refers_to_itself(&self) -> bool {
        self.parents.contains(&self.name)
    }

    /// `VERB "name"`
    pub(super) fn order(&self, verb: &str) -> Statement {
        Statement::of_schema(format!("{verb} \"{}\"", self.name))
    }

    /// Hands on each row as a line of JSON, holding one at a time.
    pub(super) async fn scan(
        &self,
        transaction: &mut Transaction,
        mut take: impl FnMut(&str) -> Result<()>,
    ) -> Result<Tally> {
        let mut rows = transaction.rows(self.order(&format!("SELECT {} FROM", self.column_list())));
        let mut tally = Tally::default();
        while let Some(row) = rows.try_next().await? {
            let values = self.columns.iter().enumerate().map(|(at, column)| column.read(&row, at));
            let line = Json::Array(values.collect::<sqlx::Result<_>>()?).to_string();
            tally.add(&line);
            take(&line)?;
        }
        Ok(tally)
    }

    /// `rows` is a JSON array of lines from [`Self::scan`], which both databases can take apart.
    pub(super) fn insert(&self, transaction: &Transaction, rows: &str) -> Statement {
        let values = self.columns.iter().enumerate().map(|(at, column)| match column.is_number {
            true => format!("CAST(value ->> {at} AS BIGINT)"),
            false => format!("value ->> {at}"),
        });
        let source = match transaction {
            Transaction::Sqlite(_) => "json_each($1)",
            Transaction::Postgres(_) => "jsonb_array_elements(CAST($1 AS jsonb))",
        };
        let (name, columns) = (&self.name, self.column_list());
        let values = values.collect::<Vec<_>>().join(", ");
        let text = format!("INSERT INTO \"{name}\" ({columns}) SELECT {values} FROM {source}");
        Statement::of_schema(text).text(rows)
    }

    /// The table, the name and the type of each column.
    #[cfg(test)]
    pub fn catalogue(&self) -> impl Iterator<Item = [String; 3]> {
        self.columns.iter().map(|column| {
            let kind = if column.is_number { "BIGINT" } else { "TEXT" };
            [self.name.clone(), column.name.clone(), kind.to_owned()]
        })
    }

    fn column_list(&self) -> String {
        let names = self.columns.iter().map(|column| format!("\"{}\"", column.name));
        names.collect::<Vec<_>>().join(", ")
    }
}

impl Column {
    fn read(&self, row: &Row, at: usize) -> sqlx::Result<Json> {
        Ok(match (row, self.is_number) {
            (Row::Plain { values, .. }, _) => match &values[at] {
                Value::Int(int) => (*int).into(),
                Value::Text(text) => text.clone().into(),
            },
            (Row::Sqlite(row), true) => row.try_get::<Option<i64>, _>(at)?.into(),
            (Row::Sqlite(row), false) => row.try_get::<Option<String>, _>(at)?.into(),
            (Row::Postgres(row), true) => row.try_get::<Option<i64>, _>(at)?.into(),
            (Row::Postgres(row), false) => row.try_get::<Option<String>, _>(at)?.into(),
        })
    }
}
