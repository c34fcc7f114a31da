//! The teams, their users and their jobs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use slotwise_api::{NewToken, PoolChange, Submission, UserSettings};
use slotwise_bench::Api;
use slotwise_units::{Priority, RunId, TeamName, UserName};

use crate::machine::{GPUS, PLATFORMS};

pub const POOL: &str = "default";
pub const KINDS: [&str; 8] =
    ["pretrain", "finetune", "evaluate", "distil", "embed", "ablate", "render", "simulate"];
/// Each user has so many names for each kind of job.
pub const VARIANTS: u32 = 3;
const USERS_A_TEAM: u32 = 4;
const LARGEST_GROUP: u32 = 2;

pub struct Person {
    pub name: UserName,
    /// The last user of each team is in the next one too.
    pub teams: Vec<TeamName>,
    pub api: Api,
}

pub struct Workload {
    pool: Value,
    people: Vec<Arc<Person>>,
    /// The running sum of the people's parts of the work. The nth team has 1/n of the first's.
    parts: Vec<f64>,
    tasks: Arc<AtomicU64>,
}

impl Workload {
    pub async fn set_up(admin: &Api, teams: u32, nodes: u32) -> Result<Self> {
        let name = |team: u32| TeamName::from(format!("team{}", team % teams));
        let part = |team: u32| 1.0 / f64::from(team + 1);
        let whole: f64 = (0..teams).map(part).sum();
        // The quotas come to a fifth more than there is, so some teams wait for theirs.
        let terms = (0..teams).map(|team| {
            let quota = (1.2 * f64::from(nodes * GPUS) * part(team) / whole) as u32;
            let quota = quota.max(LARGEST_GROUP * GPUS);
            json!({ "name": name(team), "gpu_quota": quota, "monthly_budget": 1_000_000 })
        });
        let platforms = PLATFORMS.map(|name| {
            json!({ "name": name, "match": { "gpu_model": name }, "rates": { "gpu_hour": 2 } })
        });
        let pool = json!({ "name": POOL, "platforms": platforms, "teams": Vec::from_iter(terms) });
        apply(admin, &pool).await?;

        let (mut people, mut parts) = (Vec::new(), Vec::new());
        for number in 0..teams * USERS_A_TEAM {
            let (team, user) = (number / USERS_A_TEAM, UserName::from(format!("user{number}")));
            let teams: Vec<_> = (team..=(number + 1) / USERS_A_TEAM).map(name).collect();
            let settings = UserSettings { teams: Some(teams.clone()), ..UserSettings::default() };
            admin.set_user(&user, &settings).await?;
            let request =
                NewToken { name: "bench".to_owned(), user: Some(user.clone()), expires_in_s: None };
            let api = Api::new(admin.line.with_token(&admin.create_token(&request).await?.token));
            people.push(Arc::new(Person { name: user, teams, api }));
            parts.push(parts.last().unwrap_or(&0.0) + part(team));
        }
        Ok(Self { pool, people, parts, tasks: Arc::default() })
    }

    /// Those of quiet teams as often as the rest, since their runs are the hardest to find.
    pub fn anyone(&self, rng: &mut Rng) -> Arc<Person> {
        self.people[rng.usize(..self.people.len())].clone()
    }

    pub fn tasks_submitted(&self) -> u64 {
        self.tasks.load(Relaxed)
    }

    /// For when the runs so far have been copied, or with 0, have ended.
    pub fn scale_count(&self, times: u64) {
        self.tasks.store(self.tasks_submitted() * times, Relaxed);
    }

    pub async fn set_status(&self, admin: &Api, status: &str) -> Result<()> {
        let mut pool = self.pool.clone();
        pool["status"] = status.into();
        apply(admin, &pool).await
    }

    pub fn submit(&self, rng: &mut Rng) -> impl Future<Output = Result<RunId>> + use<> {
        let drawn = rng.f64() * self.parts[self.parts.len() - 1];
        let person = self.people[self.parts.partition_point(|&sum| sum < drawn)].clone();
        let ((submission, tasks), count) = (job(&person, rng), self.tasks.clone());
        async move {
            let id = person.api.submit(&submission).await?.id;
            count.fetch_add(tasks, Relaxed);
            Ok(id)
        }
    }
}

async fn apply(admin: &Api, pool: &Value) -> Result<()> {
    let change = PoolChange { text: Some(pool.to_string()), ..PoolChange::default() };
    Ok(admin.apply_pool(&POOL.into(), &change).await.map(drop)?)
}

/// With how many tasks it has. Of a hundred, 3 span two nodes, 3 have two steps and 10 a folder.
pub fn job(person: &Person, rng: &mut Rng) -> (Submission, u64) {
    let kind = one_of(rng, KINDS);
    let name = format!("{kind}-{}-{}", person.name, char::from(b'a' + rng.u32(..VARIANTS) as u8));
    let (form, platform, minutes) = (rng.u32(..100), one_of(rng, PLATFORMS), rng.u32(20..1440));
    let gpus = if form < 3 { GPUS } else { one_of(rng, [1, 1, 1, 2, 2, 4, 4, 8]) };
    let cpu = gpus * one_of(rng, [4, 6, 8, 12, 16]);
    let memory = gpus * one_of(rng, [16, 32, 48, 64, 96]);
    let seed = rng.u32(..);
    let task = |name: &str, more: &str| {
        format!(
            "{{name: {name}, image: example.invalid/ml/{kind}:2.4, {more}
      command: [python, -m, {kind}.main, --config, configs/base.yaml, --seed, '{seed}'],
      environment: {{DATASET: /data/corpus-v3, OMP_NUM_THREADS: '4'}}}}"
        )
    };
    let (work, tasks) = match form {
        0..3 => {
            let members = [task("lead", "lead: true,"), task("worker", "")];
            (format!("groups: [{{name: all, tasks: [{}]}}]", members.join(", ")), members.len())
        }
        3..6 => {
            let steps = [task("first", ""), task("second", "inputs: [{task: first}],")];
            (format!("tasks: [{}]", steps.join(", ")), steps.len())
        }
        _ => (format!("tasks: [{}]", task("main", "")), 1),
    };
    let mut text = format!(
        "workflow:
  name: {name}
  labels: {{project: {project}-{kind}}}
  timeout: {{exec_timeout: {minutes}m}}
  resources:
    default: {{gpu: {gpus}, cpu: {cpu}, memory: {memory}Gi, storage: 100Gi, platform: {platform}}}
  {work}
",
        project = person.teams[0],
    );
    let mut files = BTreeMap::new();
    if form >= 90 {
        text = format!(
            "name: {name}
time_limit: {minutes}m
resources: {{cpu: {cpu}, memory: {memory}, gpu: {{accelerator: {platform}, accelerator_count: {gpus}}}}}
replicas: 1
"
        );
        files.insert("main.py".to_owned(), format!("print({seed})\n").repeat(500));
    }
    let priority = match rng.u32(..20) {
        0 => Priority::High,
        1..3 => Priority::Low,
        _ => Priority::Normal,
    };
    let key = Some(format!("{:032x}", rng.u128(..)));
    (Submission { text, files, priority, key, ..Submission::default() }, tasks as u64)
}

pub fn one_of<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}
