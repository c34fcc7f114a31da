//! One way to say a query to both SQLite and PostgreSQL.
//!
//! Every column is `BIGINT` or `TEXT`, so a [`Column`] is whatever converts to one of those, and
//! users' text only ever travels as a bound value.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use slotwise_units::{
    AttemptId, Bytes, Day, GpuTime, GroupIndex, MilliCpus, MilliGpus, Money, NodeName,
    PlatformName, PoolName, RunId, RunKey, TaskIndex, TeamId, TeamName, Timestamp, UserId,
    UserName,
};
use sqlx::postgres::PgRow;
use sqlx::query::Query;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Database, Encode, Row as _, Type};

use super::{Error, Result};

/// A null keeps its type, because PostgreSQL asks for one.
#[derive(Debug, Clone)]
pub enum Value {
    Int(Option<i64>),
    Text(Option<String>),
}

#[derive(Debug, Clone)]
pub struct Statement {
    pub(super) sql: String,
    pub(super) values: Vec<Value>,
    /// For one row of an insert, what follows the rows. See [`Self::row`].
    pub(super) after_rows: Option<&'static str>,
}

pub fn sql(text: &'static str) -> Statement {
    Statement { sql: text.to_owned(), values: Vec::new(), after_rows: None }
}

impl Statement {
    /// For text whose only parts that vary are names from our own migrations.
    pub(super) const fn of_schema(sql: String) -> Self {
        Self { sql, values: Vec::new(), after_rows: None }
    }

    /// Binds the next of `$1`, `$2`, ...
    pub fn bind<C: Column>(mut self, value: &C) -> Self {
        self.values.push(match value.to_value() {
            // PostgreSQL refuses a NUL. Only a name that is looked up can have one, and with this
            // it matches nothing on either database.
            Value::Text(Some(text)) if text.contains('\0') => {
                Value::Text(Some(text.replace('\0', "\u{fffd}")))
            }
            value => value,
        });
        self
    }

    /// Binds the next four: run, task, replica and number.
    pub fn attempt(self, id: AttemptId) -> Self {
        self.bind(&id.run).bind(&id.task).bind(&id.replica).bind(&id.number)
    }

    pub fn text(self, text: &str) -> Self {
        self.bind(&text.to_owned())
    }

    pub fn json(self, value: &impl Serialize) -> Self {
        self.text(
            &serde_json::to_string(value).expect("stored types have keys that JSON can write"),
        )
    }

    /// Appends SQL that has no value.
    pub fn push(mut self, text: &'static str) -> Self {
        self.sql += text;
        self
    }

    /// Makes it a part of a larger statement.
    pub fn inside(mut self, before: &'static str, after: &'static str) -> Self {
        self.sql.insert_str(0, before);
        self.push(after)
    }

    /// If there is a value, appends SQL in which `?` stands for it.
    pub fn push_with<C: Column>(mut self, text: &'static str, value: Option<&C>) -> Self {
        let Some(value) = value else { return self };
        self.sql += &text.replace('?', &format!("${}", self.values.len() + 1));
        self.bind(value)
    }

    /// Appends `IN (…)`. There must be at least one value.
    pub fn among<C: Column>(self, values: &[C]) -> Self {
        let marks = std::iter::once(" IN (?").chain(std::iter::repeat(", ?"));
        let add = |query: Self, (mark, value)| query.push_with(mark, Some(value));
        marks.zip(values).fold(self, add).push(")")
    }

    pub(super) fn into_query<D: Database>(self) -> Query<'static, D, D::Arguments>
    where
        Option<i64>: for<'q> Encode<'q, D> + Type<D>,
        Option<String>: for<'q> Encode<'q, D> + Type<D>,
    {
        // Safe: the text is made of `&'static str`, the schema's names and placeholders alone.
        self.values.into_iter().fold(sqlx::query(AssertSqlSafe(self.sql)), |query, value| {
            match value {
                Value::Int(int) => query.bind(int),
                Value::Text(text) => query.bind(text),
            }
        })
    }
}

pub enum Row {
    Plain { names: Arc<[String]>, values: Vec<Value> },
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn get<C: Column>(&self, name: &'static str) -> Result<C> {
        let value = match (self, C::NULL) {
            (Self::Plain { names, values }, _) => {
                let at = names.iter().position(|it| it == name);
                values[at.ok_or_else(|| corrupt(name, "the query has no such column"))?].clone()
            }
            (Self::Sqlite(row), Value::Int(_)) => Value::Int(row.try_get(name)?),
            (Self::Sqlite(row), Value::Text(_)) => Value::Text(row.try_get(name)?),
            (Self::Postgres(row), Value::Int(_)) => Value::Int(row.try_get(name)?),
            (Self::Postgres(row), Value::Text(_)) => Value::Text(row.try_get(name)?),
        };
        C::from_value(value).ok_or_else(|| corrupt(name, "it is missing or out of range"))
    }

    /// A null column reads as JSON's null.
    pub fn json<T: DeserializeOwned>(&self, name: &'static str) -> Result<T> {
        let text = self.get::<Option<String>>(name)?;
        serde_json::from_str(text.as_deref().unwrap_or("null")).map_err(|e| corrupt(name, e))
    }

    /// An enum that is stored as the bare word that serde gives it.
    pub fn word<T: DeserializeOwned>(&self, name: &'static str) -> Result<T> {
        serde_json::from_value(self.get::<String>(name)?.into()).map_err(|e| corrupt(name, e))
    }
}

fn corrupt(column: &'static str, cause: impl ToString) -> Error {
    Error::Corrupt { column, cause: cause.to_string() }
}

pub trait Column: Sized {
    const NULL: Value;
    fn to_value(&self) -> Value;
    fn from_value(value: Value) -> Option<Self>;
}

impl<C: Column> Column for Option<C> {
    const NULL: Value = C::NULL;

    fn to_value(&self) -> Value {
        self.as_ref().map_or(C::NULL, C::to_value)
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Int(None) | Value::Text(None) => Some(None),
            value => C::from_value(value).map(Some),
        }
    }
}

macro_rules! int_columns {
    ($($type:ty: $wrap:expr, $unwrap:expr;)*) => {$(
        impl Column for $type {
            const NULL: Value = Value::Int(None);

            fn to_value(&self) -> Value {
                let unwrap: fn(Self) -> u64 = $unwrap;
                Value::Int(Some(unwrap(*self).try_into().unwrap_or(i64::MAX)))
            }

            fn from_value(value: Value) -> Option<Self> {
                let Value::Int(int) = value else { return None };
                int?.try_into().ok().map($wrap)
            }
        }
    )*};
}

int_columns! {
    u64: |n| n, |n| n;
    u32: |n| n, u64::from;
    bool: |n: u8| n != 0, u64::from;
    Bytes: Bytes, |n| n.0;
    MilliGpus: MilliGpus, |n| n.0;
    MilliCpus: MilliCpus, |n| n.0;
    GpuTime: GpuTime, |n| n.0;
    Money: Money::from_micros, Money::micros;
    Day: Day, |n| n.0.into();
    Timestamp: Timestamp, |n| n.0;
    RunKey: RunKey, |n| n.0;
    TeamId: TeamId, |n| n.0.into();
    UserId: UserId, |n| n.0.into();
    TaskIndex: TaskIndex, |n| n.0.into();
    GroupIndex: GroupIndex, |n| n.0.into();
}

macro_rules! text_columns {
    ($($type:ty),*) => {$(
        impl Column for $type {
            const NULL: Value = Value::Text(None);

            fn to_value(&self) -> Value {
                Value::Text(Some(self.to_string()))
            }

            fn from_value(value: Value) -> Option<Self> {
                let Value::Text(text) = value else { return None };
                text.map(Self::from)
            }
        }
    )*};
}

text_columns!(String, NodeName, PlatformName, PoolName, RunId, TeamName, UserName);
