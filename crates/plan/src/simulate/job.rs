//! One line of a job list.

use std::fmt;

use serde_json::{Map, Value};
use slotwise_scheduler::Shape;
use slotwise_spec::yaml::quoted;
use slotwise_units::{Bytes, MilliCpus, MilliGpus, Priority, Seconds, TeamName};

use super::BadJob;

pub const MAX_JOB_LINE_BYTES: usize = 1 << 16;
const MAX_REPLICAS: u64 = 10_000;
/// Over three thousand years, so that Unix times will do.
const MAX_SECONDS: u64 = 100_000_000_000;

const KEYS: &str = "id, submit_s, duration_s, limit_s, team, user, priority, replicas, min_available, \
                    cpu_millis, memory_bytes, storage_bytes, gpus, gpu_models, platforms";

/// A group of like replicas, which start and end together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub id: String,
    pub submit: Seconds,
    /// The scheduler is never told this. `None` runs until its limit, or for ever.
    pub duration: Option<Seconds>,
    pub limit: Option<Seconds>,
    pub team: Option<TeamName>,
    /// Any text. Jobs with the same one share a user's cap.
    pub user: Option<String>,
    pub priority: Priority,
    pub replicas: u32,
    pub min_available: u32,
    pub shape: Shape,
}

impl Job {
    /// One replica that never ends.
    pub fn new(id: String, submit: Seconds, shape: Shape) -> Self {
        Self {
            id,
            submit,
            duration: None,
            limit: None,
            team: None,
            user: None,
            priority: Priority::default(),
            replicas: 1,
            min_available: 1,
            shape,
        }
    }

    /// Of all its replicas.
    pub fn gpus(&self) -> MilliGpus {
        self.shape.gpus.times(self.replicas.into())
    }
}

impl std::str::FromStr for Job {
    type Err = BadJob;

    fn from_str(line: &str) -> Result<Self, BadJob> {
        if line.len() > MAX_JOB_LINE_BYTES {
            return Err(BadJob::TooLong);
        }
        let Value::Object(map) = serde_json::from_str(line).map_err(not_json)? else {
            return Err(BadJob::NotAnObject);
        };
        if let Some(key) = map.keys().find(|key| KEYS.split(", ").all(|known| known != *key)) {
            return Err(BadJob::UnknownKey { key: quoted(key), known: KEYS });
        }
        let line = Line(map);
        let replicas = line.whole("replicas", 1, MAX_REPLICAS)?.unwrap_or(1);
        let amount = |key| Ok(line.whole(key, 0, u64::MAX)?.unwrap_or(0));
        let priority = |value: &Value| value.as_str()?.parse().ok();
        let gpus_form = "a whole number, or a share of one GPU from 0.001";
        Ok(Self {
            id: line.get("id", "a text", text)?.ok_or(BadJob::Missing("id"))?,
            submit: line.seconds("submit_s", 0)?.ok_or(BadJob::Missing("submit_s"))?,
            duration: line.seconds("duration_s", 0)?,
            limit: line.seconds("limit_s", 1)?,
            team: line.get("team", "a text", text)?,
            user: line.get("user", "a text", text)?,
            priority: line.get("priority", "HIGH, NORMAL or LOW", priority)?.unwrap_or_default(),
            replicas: replicas as u32,
            min_available: line.whole("min_available", 1, replicas)?.unwrap_or(replicas) as u32,
            shape: Shape {
                gpus: line.get("gpus", gpus_form, gpus)?.unwrap_or_default(),
                cpu: MilliCpus(amount("cpu_millis")?),
                memory: Bytes(amount("memory_bytes")?),
                storage: Bytes(amount("storage_bytes")?),
                gpu_models: line.texts("gpu_models")?,
                platforms: line.texts("platforms")?,
                ..Shape::default()
            },
        })
    }
}

/// The parser counts lines within the one that it was given, which would mislead.
fn not_json(error: serde_json::Error) -> BadJob {
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
    BadJob::NotJson { cause: cause.to_owned(), column: error.column() }
}

struct Line(Map<String, Value>);

impl Line {
    /// Null is as good as absent.
    fn get<T>(
        &self,
        key: &'static str,
        expected: impl ToString,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, BadJob> {
        let Some(value) = self.0.get(key).filter(|value| !value.is_null()) else { return Ok(None) };
        read(value).map(Some).ok_or_else(|| BadJob::BadValue {
            key,
            found: quoted(&value.to_string()),
            expected: expected.to_string(),
        })
    }

    fn whole(&self, key: &'static str, least: u64, most: u64) -> Result<Option<u64>, BadJob> {
        self.get(key, format_args!("a whole number from {least} to {most}"), |value| {
            let with_point = || thousandths(value).filter(|n| n % 1000 == 0).map(|n| n / 1000);
            value.as_u64().or_else(with_point).filter(|number| (least..=most).contains(number))
        })
    }

    fn seconds(&self, key: &'static str, least: u64) -> Result<Option<Seconds>, BadJob> {
        Ok(self.whole(key, least, MAX_SECONDS)?.map(Seconds))
    }

    fn texts<T: for<'a> From<&'a str>>(&self, key: &'static str) -> Result<Vec<T>, BadJob> {
        let read = |list: &Value| list.as_array()?.iter().map(text).collect();
        Ok(self.get(key, "a list of texts", read)?.unwrap_or_default())
    }
}

fn text<T: for<'a> From<&'a str>>(value: &Value) -> Option<T> {
    value.as_str().filter(|text| !text.is_empty()).map(T::from)
}

fn gpus(value: &Value) -> Option<MilliGpus> {
    let gpus = MilliGpus(thousandths(value)?);
    let is_lost = gpus.is_zero() && value.to_string().contains(|c| ('1'..='9').contains(&c));
    (!is_lost && (gpus.is_whole() || gpus.is_share())).then_some(gpus)
}

/// To the nearest, because programs write such shares as `0.30000000000000004`.
fn thousandths(value: &Value) -> Option<u64> {
    let number = value.as_number()?.to_string();
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let fraction: u64 = format!("{fraction:0<4.4}").parse().ok()?;
    whole.parse::<u64>().ok()?.checked_mul(1000)?.checked_add((fraction + 5) / 10)
}

/// As a line that reads back the same. Only what a line can say of the shape is written.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, .. } = self;
        let line = serde_json::json!({
            "submit_s": self.submit,
            "duration_s": self.duration,
            "limit_s": self.limit,
            "team": self.team,
            "user": self.user,
            "priority": self.priority,
            "replicas": self.replicas,
            "min_available": (self.min_available < self.replicas).then_some(self.min_available),
            "cpu_millis": shape.cpu,
            "memory_bytes": shape.memory,
            "storage_bytes": shape.storage,
            "gpu_models": (!shape.gpu_models.is_empty()).then_some(&shape.gpu_models),
            "platforms": (!shape.platforms.is_empty()).then_some(&shape.platforms),
        });
        write!(f, r#"{{"id":{}"#, Value::from(self.id.as_str()))?;
        for key in KEYS.split(", ").filter(|key| !line[key].is_null()) {
            write!(f, r#","{key}":{}"#, line[key])?;
        }
        write!(f, r#","gpus":{}}}"#, shape.gpus)
    }
}
