//! Turns a listed job into a request, under the pool's defaults and rules.

use std::collections::BTreeMap;

use slotwise_scheduler::{PoolStatus, RunRequest, Shape};
use slotwise_units::{RunKey, TeamId, TeamName, UserId};

use super::Job;
use crate::cluster::{UNLISTED, plain_request};
use crate::{Cluster, PoolConfig};

pub(super) struct Intake {
    pool: PoolConfig,
    /// Each has an id of its own, listed or not, for fair share to tell them apart.
    teams: BTreeMap<TeamName, TeamId>,
    last_team: TeamId,
    users: BTreeMap<String, UserId>,
}

impl Intake {
    pub fn new(cluster: &Cluster, pool: &PoolConfig) -> Self {
        let listed = cluster.pools.iter().flat_map(|pool| &pool.teams);
        let teams: BTreeMap<_, _> =
            listed.map(|team| (team.name.clone(), cluster.team_id(&team.name))).collect();
        let last_team = teams.values().copied().max().unwrap_or(UNLISTED);
        Self { pool: pool.clone(), teams, last_team, users: BTreeMap::new() }
    }

    /// Fails with the reason for which the server would refuse the job.
    pub fn request(&mut self, job: &Job, key: RunKey) -> Result<RunRequest, String> {
        if let Some(reason) = self.refusal(job) {
            return Err(reason);
        }
        let team = job.team.as_ref().map_or(UNLISTED, |name| self.team_id(name));
        let pool = &self.pool;
        let mut shape: Shape = job.shape.clone();
        if shape.platforms.is_empty() && shape.gpu_models.is_empty() {
            shape.platforms.extend(pool.default_platform.clone());
        }
        let mut request = plain_request(key, team, job.priority, shape);
        let next = UserId(self.users.len() as u32);
        request.user = job.user.clone().map(|name| *self.users.entry(name).or_insert(next));
        let (group, task) = (&mut request.groups[0], &mut request.tasks[0]);
        group.time_limit = job.limit.or(pool.default_time_limit).or(pool.max_time_limit);
        group.queue_limit = pool.default_queue_limit.or(pool.max_queue_limit);
        group.fixed_ports = false;
        (task.replicas, task.min_available) = (job.replicas, job.min_available);
        Ok(request)
    }

    fn refusal(&self, job: &Job) -> Option<String> {
        let pool = &self.pool;
        if pool.status == PoolStatus::Offline {
            return Some("the pool is offline".to_owned());
        }
        if pool.max_task_resources.exceeded_by(&job.shape).is_some() {
            return Some("it asks for more than the pool allows one task".to_owned());
        }
        if job.team.as_ref().is_some_and(|team| !pool.admits(team)) {
            return Some("the pool does not list its team".to_owned());
        }
        if !pool.gpu_sharing && !job.shape.gpus.is_whole() {
            return Some("the pool does not share GPUs".to_owned());
        }
        let max = pool.max_time_limit.filter(|&max| job.limit > Some(max))?;
        Some(format!("the pool allows a time limit of at most {max}"))
    }

    fn team_id(&mut self, name: &TeamName) -> TeamId {
        *self.teams.entry(name.clone()).or_insert_with(|| {
            self.last_team.0 += 1;
            self.last_team
        })
    }
}
