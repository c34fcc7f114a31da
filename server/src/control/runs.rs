//! Runs: admitting, previewing and canceling them.

use std::sync::Arc;

use slotwise_api::{Problem, ProblemCode, RunSummary};
use slotwise_plan::{self as plan, History, RunAs};
use slotwise_scheduler::{Attempt, Event};
use slotwise_units::{
    AttemptId, PoolName, Priority, RunId, RunKey, Seconds, TeamId, TeamName, Timestamp,
};

use super::Control;
use super::pools::Pool;
use crate::error::{Refusal, Result};
use crate::model::{Job, RunInfo, SubmissionKey, run_id};
use crate::store::{Account, Write};

/// Longer than a submission can take between finding its key unused in the store and arriving here.
const KEY_MEMORY: Seconds = Seconds::minutes(10);

/// A checked job that has yet to be admitted to a pool.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub account: Account,
    pub pool: Option<PoolName>,
    pub team: Option<TeamName>,
    pub priority: Priority,
    pub submission: Option<SubmissionKey>,
    pub source: String,
    pub job: Job,
    /// That of the team that it is for.
    pub history: History,
}

impl Candidate {
    /// The job of an earlier run, for the same pool and team.
    pub fn again(account: Account, run: RunSummary, source: String, job: Job) -> Self {
        let (pool, team, priority) = (Some(run.pool), Some(run.team), run.priority);
        let history = History::default();
        Self { account, pool, team, priority, submission: None, source, job, history }
    }

    /// A guess at [`Control::team_for`] from the account alone.
    pub fn likely_team(&self) -> Option<TeamId> {
        let is_wanted = |name: &TeamName| self.team.as_ref().is_none_or(|wanted| wanted == name);
        self.account.user.teams.iter().find(|team| is_wanted(&team.name)).map(|team| team.id)
    }
}

impl Control {
    pub fn submit(&mut self, candidate: Candidate, now: Timestamp) -> Result<RunId> {
        if let Some(earlier) = self.submitted_before(&candidate) {
            return earlier;
        }
        let (pool, submission) = self.terms_of_entry(&candidate)?;
        // A viewer gets this far, since they may preview.
        candidate.account.require(submission.team, slotwise_api::Role::Member)?;
        let key = RunKey(self.last_key.0 + 1);
        let workflow = &candidate.job.workflow;
        let request = plan::admit(&pool.scheduler, &pool.terms, workflow, &submission, key, now)
            .map_err(|preview| {
                let message = format!("{}. {}", preview.headline, preview.detail);
                Problem { preview: Some(preview), ..Problem::new(ProblemCode::NeverFits, message) }
            })?;

        let (pool, team, request) = (pool.name().clone(), submission.team, Arc::new(request));
        let Candidate { account, submission, source, job, .. } = candidate;
        self.last_key = key;
        let number = *self
            .last_numbers
            .entry(job.workflow.name.clone())
            .and_modify(|n| *n += 1)
            .or_insert(1);
        let id = run_id(&job.workflow.name, number);
        let mut info = RunInfo {
            key,
            id: id.clone(),
            user: account.id,
            team,
            pool: pool.clone(),
            submission,
            job: job.compact(),
        };
        info.job.volume = self.claim_volume(&info, now);
        let (has_volume, info) = (info.job.volume.is_some(), Arc::new(info));
        self.remember(info.clone());
        self.effects.writes.push(Write::RunAdded {
            info,
            number,
            request: request.clone(),
            source,
            at: now,
        });
        // The next run that names its volume must find out where that is.
        let held_back = if has_volume { self.passes_owed.take() } else { None };
        self.schedule(&pool, vec![Event::Submit(request)], now);
        self.passes_owed = self.passes_owed.take().or(held_back);
        Ok(id)
    }

    pub fn team_for(&self, candidate: &Candidate) -> Result<TeamId> {
        Ok(self.terms_of_entry(candidate)?.1.team)
    }

    /// A run that has ended already stays as it ended.
    pub fn cancel(&mut self, key: RunKey, now: Timestamp) {
        if let Some(pool) = self.runs.get(&key).map(|run| run.pool.clone()) {
            self.schedule(&pool, vec![Event::Cancel(key)], now);
        }
    }

    pub fn cancel_all_of(&mut self, user: slotwise_units::UserId, now: Timestamp) {
        let theirs = self.runs.values().filter(|run| run.user == user).map(|run| run.key);
        // The newest first, so that none starts in the room that an older one leaves.
        let mut keys: Vec<_> = theirs.collect();
        keys.sort_unstable();
        keys.into_iter().rev().for_each(|key| self.cancel(key, now));
    }

    pub fn attempt(&self, id: AttemptId) -> Option<&Attempt> {
        self.pool(Some(&self.runs.get(&id.run)?.pool)).ok()?.scheduler.attempt(id)
    }

    pub fn run_info(&self, key: RunKey) -> Option<Arc<RunInfo>> {
        self.runs.get(&key).cloned()
    }

    pub(super) fn remember(&mut self, run: Arc<RunInfo>) {
        if let Some(submission) = &run.submission {
            self.submissions.insert(
                (run.user, submission.key.clone()),
                (run.id.clone(), submission.fingerprint.clone()),
            );
        }
        self.volume_users.extend(run.job.volume.clone().map(|id| (id, run.key)));
        self.runs.insert(run.key, run);
    }

    pub(super) fn forget(&mut self, key: RunKey, now: Timestamp) {
        let Some(run) = self.runs.remove(&key) else { return };
        if let Some(submission) = &run.submission {
            self.retired_submissions.push_back((now, (run.user, submission.key.clone())));
        }
        while let Some((_, key)) =
            self.retired_submissions.pop_front_if(|(at, _)| *at + KEY_MEMORY < now)
        {
            self.submissions.remove(&key);
        }
        if let Some(id) = run.job.volume.clone() {
            self.volume_users.remove(&(id, key));
        }
        self.note_volume_released(&run, now);
    }

    /// Catches a retry that overtakes the commit of the submission that it repeats.
    fn submitted_before(&self, candidate: &Candidate) -> Option<Result<RunId>> {
        let submission = candidate.submission.as_ref()?;
        let (run, fingerprint) =
            self.submissions.get(&(candidate.account.id, submission.key.clone()))?;
        Some(submission.repeats(run.clone(), fingerprint))
    }

    pub(super) fn terms_of_entry(
        &self,
        candidate: &Candidate,
    ) -> Result<(&Pool, plan::Submission)> {
        let named = candidate.job.workflow.pool.as_deref().map(PoolName::from);
        let pool = self.pool(candidate.pool.as_ref().or(named.as_ref()));
        let pool = pool.map_err(|missing| Refusal::invalid(missing.0.message))?;
        Ok((pool, self.submission_to(pool, candidate.team.as_ref(), candidate)?))
    }

    pub(super) fn submission_to(
        &self,
        pool: &Pool,
        team: Option<&TeamName>,
        candidate: &Candidate,
    ) -> Result<plan::Submission> {
        let team = self.choose_team(pool, team, &candidate.account)?;
        if pool.config().run_as == RunAs::Submitter {
            candidate.account.unix_account(pool.name())?;
        }
        let submission = plan::Submission {
            user: Some(candidate.account.id),
            volume_node: self.volume_node(pool.name(), team, &candidate.job)?,
            completed: candidate.job.reused.keys().copied().collect(),
            budget: self.budget(pool, team, None),
            ..plan::Submission::new(team, candidate.priority)
        };
        Ok(submission.with_history(&candidate.history, &candidate.job.workflow))
    }

    fn choose_team(
        &self,
        pool: &Pool,
        wanted: Option<&TeamName>,
        account: &Account,
    ) -> Result<TeamId> {
        let teams = self.teams_for(pool, account);
        let found = teams.iter().find(|team| wanted.is_none_or(|name| team.name == *name));
        found.map(|team| team.id).ok_or_else(|| {
            let names: Vec<_> = teams
                .iter()
                .filter(|team| account.acts_for(team.id))
                .map(|team| team.name.as_str())
                .collect();
            let message = match wanted {
                Some(team) if !names.is_empty() => format!(
                    "you cannot submit for team {team} in pool {}; you can for {}",
                    pool.name(),
                    names.join(", ")
                ),
                _ => {
                    format!("none of your teams may use pool {}; an admin can add one", pool.name())
                }
            };
            Refusal::new(ProblemCode::Forbidden, message)
        })
    }
}

impl SubmissionKey {
    /// The answer to a submission whose key `run` already has.
    pub fn repeats(&self, run: RunId, fingerprint: &str) -> Result<RunId> {
        if self.fingerprint == fingerprint {
            return Ok(run);
        }
        Err(Refusal::conflict(format!(
            "{run} was submitted under this key, and is a different job; use a new key"
        )))
    }
}

impl Account {
    pub fn unix_account(&self, pool: &PoolName) -> Result<&str> {
        self.user.unix_account.as_deref().ok_or_else(|| {
            Refusal::invalid(format!(
                "pool {pool} runs tasks as their submitter, and {0} has no Unix account; an admin can \
                 give one with `slotwise user set {0} --unix-account NAME`",
                self.user.name
            ))
        })
    }
}
