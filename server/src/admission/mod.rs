//! From what a user sent to a run, or to its preview.

mod restart;
mod valid;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

pub use restart::restart;
use slotwise_api::{Previewed, Submission, Submitted};
use slotwise_plan::{self as plan, FORECAST_STEPS, History, SUGGESTION_STEPS};
use slotwise_spec::{self as spec, Workflow};
use slotwise_units::{Timestamp, UserId};
pub use valid::not_valid;
use valid::{Valid, check};

use crate::app::App;
use crate::audit_log::Asked;
use crate::blobs::Blob;
use crate::control::{Candidate, Control, Venues};
use crate::error::{Refusal, Result};
use crate::model::{Folder, Job, SubmissionKey};
use crate::references::References;
use crate::retention::{Pin, Subject};
use crate::secrets::hash;
use crate::store::Account;
use crate::upload::Upload;
use crate::{clock, job_files};

const LONGEST_KEY: usize = 200;

pub async fn preview(app: &App, account: Account, submission: Submission) -> Result<Previewed> {
    let valid = check(submission, spec::check).await?;
    valid.references(app, &account).await?;
    let Valid { submission, workflow, warnings: diagnostics, .. } = valid;
    let candidate = candidate(account, &submission, Job { workflow, ..Job::default() });
    let (candidate, Venues { chosen, others }) = venues(app, candidate).await??;
    let tasks = app.store.task_uses(chosen.submission.team, &candidate.job.workflow.name).await?;
    let history = History { tasks, ..History::default() };
    app.forecast(move || {
        let now = clock::now();
        let preview = chosen.preview(&candidate.job.workflow, now, FORECAST_STEPS);
        let suggestions = submission.with_source(|source| {
            plan::suggest(source, &preview, &chosen, &others, now, SUGGESTION_STEPS)
        });
        let sizing = match history.tasks.is_empty() {
            true => Vec::new(),
            false => submission.with_source(|it| plan::right_size(it, &spec::check(&it), &history)),
        };
        Previewed { preview, suggestions, sizing, diagnostics }
    })
    .await
}

/// The inner error is that of a job that no pool would take from this user.
pub async fn venues(app: &App, candidate: Candidate) -> Result<Result<(Candidate, Venues)>> {
    let candidate = with_history(app, candidate).await?;
    app.control.call(|control, _| control.venues(&candidate).map(|found| (candidate, found))).await
}

/// A job that has no team is refused at its next step.
async fn with_history(app: &App, candidate: Candidate) -> Result<Candidate> {
    let (team, mut candidate) =
        app.control.call(|control, _| (control.team_for(&candidate), candidate)).await?;
    if let Ok(team) = team {
        candidate.history = app.store.job_history(team, &candidate.job.workflow.name).await?;
    }
    Ok(candidate)
}

/// Most jobs take one call of the control loop: a second is needed only if their team, whose history
/// they must bring, was guessed wrong. The call holds `pins` until its commit, even if the request is
/// given up.
async fn enter(
    app: &App,
    mut candidate: Candidate,
    asked: Asked,
    mut pins: Vec<Pin>,
) -> Result<Submitted> {
    let mut guess = candidate.likely_team();
    loop {
        if let Some(team) = guess {
            candidate.history = app.store.job_history(team, &candidate.job.workflow.name).await?;
        }
        let asked = asked.clone();
        let entered = app.control.call(move |control, now| match control.team_for(&candidate) {
            Ok(team) if Some(team) != guess => ControlFlow::Continue((Some(team), candidate, pins)),
            _ => ControlFlow::Break((let_in(control, candidate, &asked, now), pins)),
        });
        match entered.await? {
            ControlFlow::Continue(again) => (guess, candidate, pins) = again,
            ControlFlow::Break((submitted, _pins)) => return submitted,
        }
    }
}

fn let_in(
    control: &mut Control,
    candidate: Candidate,
    asked: &Asked,
    now: Timestamp,
) -> Result<Submitted> {
    let warnings = control.budget_warning(&candidate, now).into_iter().collect();
    let earlier = candidate.job.restart_of.clone();
    let id = control.submit(candidate, now)?;
    let note = match earlier {
        Some(earlier) => format!("Restarted {earlier} as {id}"),
        None => format!("Submitted {id}"),
    };
    control.audit(asked.entry(&note, now));
    Ok(Submitted { id, diagnostics: Vec::new(), warnings })
}

pub async fn submit(
    app: &App,
    account: Account,
    submission: Submission,
    asked: Asked,
) -> Result<Submitted> {
    let valid = check(submission, spec::check_submission).await?;
    let key = submission_key(&valid)?;
    if let Some(key) = &key
        && let Some((run, fingerprint)) = app.store.run_by_submission(account.id, &key.key).await?
    {
        let id = key.repeats(run, &fingerprint)?;
        return Ok(Submitted { id, diagnostics: valid.warnings, warnings: Vec::new() });
    }
    let References { earlier_outputs, mut pins, .. } = valid.references(app, &account).await?;
    let given = valid.given();
    let Valid { submission, workflow, warnings: diagnostics, .. } = valid;
    let job = Job {
        given,
        earlier_outputs,
        folder: job_folder(app, account.id, &workflow, &submission, &mut pins).await?,
        values: submission.template_values(),
        workflow,
        ..Job::default()
    };
    let candidate = Candidate { submission: key, ..candidate(account, &submission, job) };
    Ok(Submitted { diagnostics, ..enter(app, candidate, asked, pins).await? })
}

fn candidate(account: Account, submission: &Submission, job: Job) -> Candidate {
    Candidate {
        account,
        pool: submission.pool.clone(),
        team: submission.team.clone(),
        priority: submission.priority,
        submission: None,
        source: submission.text.clone(),
        job,
        history: History::default(),
    }
}

fn submission_key(Valid { submission, workflow, .. }: &Valid) -> Result<Option<SubmissionKey>> {
    let Some(key) = submission.key.clone() else { return Ok(None) };
    if key.is_empty() || key.len() > LONGEST_KEY {
        return Err(Refusal::bad_request(format!(
            "a submission's key has 1 to {LONGEST_KEY} bytes"
        )));
    }
    // A folder gets a new id each time that it is uploaded, so that says nothing of the job. Its name
    // counts only if the job goes by it.
    let job = Submission { folder: None, name: Some(workflow.name.clone()), ..submission.clone() };
    // Fields at their defaults are left out, so that a later version's new ones change nothing.
    let [job, blank] = [job, Submission::default()].map(|it| serde_json::json!(it));
    let fields = job.as_object().into_iter().flatten();
    let given: BTreeMap<_, _> = fields.filter(|(name, value)| blank[name] != **value).collect();
    let fingerprint = hash(serde_json::to_vec(&given).expect("its keys are strings"));
    Ok(Some(SubmissionKey { key, fingerprint }))
}

async fn job_folder(
    app: &App,
    user: UserId,
    workflow: &Workflow,
    submission: &Submission,
    pins: &mut Vec<Pin>,
) -> Result<Option<Folder>> {
    if !has_job_folder(workflow) {
        return Ok(None);
    }
    let (folder, pin) = match uploaded(app, user, submission).await? {
        Some(uploaded) => uploaded,
        None => job_files::pack(app, submission, Upload::begin(app, user).await).await?,
    };
    pins.push(pin);
    Ok(Some(folder))
}

fn has_job_folder(workflow: &Workflow) -> bool {
    workflow.tasks.iter().any(|task| task.has_job_folder)
}

/// The folder that a submission names, which must be one that its sender uploaded.
pub async fn uploaded(
    app: &App,
    user: UserId,
    submission: &Submission,
) -> Result<Option<(Folder, Pin)>> {
    let Some(id) = submission.folder.clone() else { return Ok(None) };
    if !submission.stored_files.is_empty() {
        return Err(Refusal::invalid("a job has a `folder` or `stored_files`, not both"));
    }
    let folder = Folder { uploader: user, id };
    let pin = app.retention.pins.pin(Subject::Folder(folder.id.clone())).await;
    if !app.store.has_folder(&folder).await?
        || app.blobs.length(&Blob::Folder(folder.clone())).await?.is_zero()
    {
        return Err(Refusal::invalid(format!("you have uploaded no folder `{}`", folder.id)));
    }
    Ok(Some((folder, pin)))
}
