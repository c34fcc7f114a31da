//! Reads runs, live or long ended.

use slotwise_api::RunSummary;
use slotwise_api::agent::{Phase, Sample};
use slotwise_scheduler::{Attempt, RunRecords};
use slotwise_units::{AttemptId, RunId, RunKey, TaskIndex, TeamId, UserId};

use super::{Result, Row, Store, sql};
use crate::model::{Remains, RunInfo, SubmissionKey};

pub(super) const SUMMARIES: &str = "
    SELECT runs.run_key, runs.id, runs.name, users.name AS user_name, team_id, teams.name AS team, pool,
           priority, labels, status, replicas, gpu_millis, submitted_at, started_at, ended_at
    FROM runs JOIN users ON users.id = user_id JOIN teams ON teams.id = team_id
    WHERE 1 = 1";

pub(super) const RUN_WITH_SPEC: &str = "
    SELECT runs.run_key, id, user_id, team_id, pool, submission_key, fingerprint, record, job, request
    FROM runs JOIN run_specs ON run_specs.run_key = runs.run_key";

/// Enough of a run to list it, and to decide who may see the rest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunHead {
    pub key: RunKey,
    pub team: TeamId,
    pub summary: RunSummary,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredAttempt {
    pub attempt: Attempt,
    pub simulated: bool,
    pub phase: Option<Phase>,
    pub remains: Option<Remains>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredRun {
    pub info: RunInfo,
    pub records: RunRecords,
    pub attempts: Vec<StoredAttempt>,
}

impl Store {
    pub async fn run_head(&self, id: &RunId) -> Result<Option<RunHead>> {
        self.first(sql(SUMMARIES).push_with(" AND runs.id = ?", Some(id)), read_head).await
    }

    /// The run that a user submitted under `key`, with its submission's fingerprint.
    pub async fn run_by_submission(
        &self,
        user: UserId,
        key: &str,
    ) -> Result<Option<(RunId, String)>> {
        let query =
            sql("SELECT id, fingerprint FROM runs WHERE user_id = $1 AND submission_key = $2
             UNION ALL
             SELECT id, fingerprint FROM deleted_runs WHERE user_id = $1 AND submission_key = $2");
        self.first(query.bind(&user).text(key), |row| Ok((row.get("id")?, row.get("fingerprint")?)))
            .await
    }

    pub async fn run_source(&self, key: RunKey) -> Result<Option<String>> {
        let query = sql("SELECT source FROM run_specs WHERE run_key = $1").bind(&key);
        self.first(query, |row| row.json("source")).await
    }

    /// Read from the whole to the parts, so that a run that reads as ended has only ended parts.
    pub async fn run(&self, key: RunKey) -> Result<Option<StoredRun>> {
        let query = sql(RUN_WITH_SPEC).push_with(" WHERE runs.run_key = ?", Some(&key));
        let Some((info, mut records)) = self.first(query, read_run).await? else { return Ok(None) };
        let groups = sql("SELECT record FROM run_groups WHERE run_key = $1").bind(&key);
        records.groups = self.all(groups, |row| row.json("record")).await?;
        let replicas = sql("SELECT record FROM replicas WHERE run_key = $1").bind(&key);
        records.replicas = self.all(replicas, |row| row.json("record")).await?;
        let attempts = self.attempts(key).await?;
        records.attempts = attempts.iter().map(|stored| stored.attempt.clone()).collect();
        Ok(Some(StoredRun { info, records, attempts }))
    }

    pub async fn attempts(&self, key: RunKey) -> Result<Vec<StoredAttempt>> {
        let query = sql("SELECT record, simulated, phase, log_bytes, output_bytes FROM attempts
             WHERE run_key = $1 ORDER BY task, replica, number");
        self.all(query.bind(&key), read_attempt).await
    }

    /// With the team whose run it is.
    pub async fn attempt(&self, id: AttemptId) -> Result<Option<(TeamId, StoredAttempt)>> {
        let query =
            sql("SELECT team_id, attempts.record, simulated, phase, log_bytes, output_bytes
             FROM attempts JOIN runs ON runs.run_key = attempts.run_key
             WHERE attempts.run_key = $1 AND task = $2 AND replica = $3 AND attempts.number = $4");
        self.first(query.attempt(id), |row| Ok((row.get("team_id")?, read_attempt(row)?))).await
    }

    pub async fn samples(&self, id: AttemptId) -> Result<Vec<Sample>> {
        let query = sql("SELECT record FROM samples
             WHERE run_key = $1 AND task = $2 AND replica = $3 AND number = $4 ORDER BY taken_at");
        self.all(query.attempt(id), |row| row.json("record")).await
    }

    /// The attempt whose output is the task's: the last one of its first replica, if that counts
    /// and has ended.
    pub async fn final_attempt(&self, run: RunKey, task: TaskIndex) -> Result<Option<AttemptId>> {
        let query =
            sql("SELECT record FROM attempts WHERE run_key = $1 AND task = $2 AND replica = 0
             ORDER BY number DESC LIMIT 1");
        let last: Option<Attempt> =
            self.first(query.bind(&run).bind(&task), |row| row.json("record")).await?;
        Ok(last.filter(|attempt| attempt.counts() && !attempt.is_live()).map(|attempt| attempt.id))
    }
}

fn read_attempt(row: &Row) -> Result<StoredAttempt> {
    let lengths = Option::zip(row.get("log_bytes")?, row.get("output_bytes")?);
    Ok(StoredAttempt {
        attempt: row.json("record")?,
        simulated: row.get("simulated")?,
        phase: row.json("phase")?,
        remains: lengths.map(|(log, output)| Remains { log, output, ..Remains::default() }),
    })
}

pub(super) fn read_head(row: &Row) -> Result<RunHead> {
    let summary = RunSummary {
        id: row.get("id")?,
        name: row.get("name")?,
        user: row.get("user_name")?,
        team: row.get("team")?,
        pool: row.get("pool")?,
        priority: row.word("priority")?,
        labels: row.json("labels")?,
        status: row.word("status")?,
        replicas: row.get("replicas")?,
        gpu_millis: row.get("gpu_millis")?,
        submitted_at: row.get("submitted_at")?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
    };
    Ok(RunHead { key: row.get("run_key")?, team: row.get("team_id")?, summary })
}

/// Without the records of its groups, replicas and attempts.
pub(super) fn read_run(row: &Row) -> Result<(RunInfo, RunRecords)> {
    let submission = Option::zip(row.get("submission_key")?, row.get("fingerprint")?);
    let info = RunInfo {
        key: row.get("run_key")?,
        id: row.get("id")?,
        user: row.get("user_id")?,
        team: row.get("team_id")?,
        pool: row.get("pool")?,
        submission: submission.map(|(key, fingerprint)| SubmissionKey { key, fingerprint }),
        job: row.json("job")?,
    };
    let records = RunRecords {
        request: row.json("request")?,
        state: row.json("record")?,
        groups: Vec::new(),
        replicas: Vec::new(),
        attempts: Vec::new(),
    };
    Ok((info, records))
}
