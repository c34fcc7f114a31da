//! From what a user sent to a run: the server's own check of the text, and of all that it refers to.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use slotwise_api::{Previewed, Problem, ProblemCode, Status, Submission, Submitted};
use slotwise_plan::{self as plan, FORECAST_STEPS, History, SUGGESTION_STEPS};
use slotwise_scheduler::Run;
use slotwise_spec::limits::MAX_DIAGNOSTICS;
use slotwise_spec::{
    self as spec, Checked, Diagnostic, LocatedDiagnostic, Source, TaskSpans, Workflow,
};
use slotwise_units::{RunId, Timestamp, UserId};

use crate::app::{App, off_thread};
use crate::audit_log::Asked;
use crate::blobs::Blob;
use crate::control::{Candidate, Control, Venues};
use crate::error::{Refusal, Result};
use crate::model::{Folder, Given, Job, SubmissionKey};
use crate::references::References;
use crate::retention::{self, Pin, Subject};
use crate::secrets::hash;
use crate::store::{Account, RunHead, StoredRun};
use crate::upload::Upload;
use crate::{clock, job_files};

const LONGEST_KEY: usize = 200;
/// The rest are in the refusal's diagnostics.
const ERRORS_IN_MESSAGE: usize = 5;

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
    let key = submission_key(&submission)?;
    let valid = check(submission, spec::check_submission).await?;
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

/// Submits the same job again as `account`, with the groups that completed left as they are.
pub async fn restart(
    app: &App,
    account: Account,
    head: RunHead,
    asked: Asked,
) -> Result<Submitted> {
    let summary = head.summary;
    if !matches!(summary.status, Status::Failed | Status::Canceled) {
        return Err(Refusal::conflict(format!(
            "{} is {}; only a run that failed or was canceled can be restarted",
            summary.id, summary.status
        )));
    }
    let StoredRun { info, records, .. } = stored(app, head.key, &summary.id).await?;
    if info.user != account.id {
        check_lends_nothing(app, &account, &info).await?;
    }
    let mut job = info.job;
    for group in
        Run::from(records).groups().iter().filter(|group| group.status() == Status::Completed)
    {
        job.reused.entry(group.group).or_insert(head.key);
    }
    job.restart_of = Some(summary.id.clone());
    let pins = retention::pin_for_restart(app, &summary.id, head.key, &job).await?;
    let credentials = References::of_credentials(app, &account, head.team, &job.workflow).await?;
    if let Some(problem) = credentials.problems.into_keys().next() {
        return Err(Refusal::invalid(problem));
    }
    let source = app.store.run_source(head.key).await?.unwrap_or_default();
    enter(app, Candidate::again(account, summary, source, job), asked, pins).await
}

/// A click on Restart must not hand someone else's code what is the clicker's alone.
async fn check_lends_nothing(
    app: &App,
    account: &Account,
    run: &crate::model::RunInfo,
) -> Result<()> {
    let vault = app.vault(account, run.team).await?;
    let mut used = run.job.workflow.tasks.iter().flat_map(|task| &task.credentials);
    let pool = run.pool.clone();
    let latest = app.control.call(move |control, _| control.pool_revision(&pool)).await??;
    let lent = match used.find(|used| vault.is_personal(&used.name)) {
        Some(used) => format!("credential `{}`", used.name),
        None if latest.config.run_as == plan::RunAs::Submitter => "Unix account".to_owned(),
        None => return Ok(()),
    };
    Err(Refusal::conflict(format!(
        "{} is someone else's, and would run with your {lent}; read it, then submit it yourself",
        run.id
    )))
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

fn submission_key(submission: &Submission) -> Result<Option<SubmissionKey>> {
    let Some(key) = submission.key.clone() else { return Ok(None) };
    if key.is_empty() || key.len() > LONGEST_KEY {
        return Err(Refusal::bad_request(format!(
            "a submission's key has 1 to {LONGEST_KEY} bytes"
        )));
    }
    // A folder gets a new id each time that it is uploaded, so that says nothing of the job.
    let job = Submission { folder: None, ..submission.clone() };
    // Fields at their defaults are left out, so that a later version's new ones change nothing.
    let [job, blank] = [job, Submission::default()].map(|it| serde_json::json!(it));
    let fields = job.as_object().into_iter().flatten();
    let given: BTreeMap<_, _> = fields.filter(|(name, value)| blank[name] != **value).collect();
    let fingerprint = hash(serde_json::to_vec(&given).expect("its keys are strings"));
    Ok(Some(SubmissionKey { key, fingerprint }))
}

struct Valid {
    submission: Submission,
    workflow: Workflow,
    rendered: String,
    task_spans: Vec<TaskSpans>,
    warnings: Vec<LocatedDiagnostic>,
}

async fn check(submission: Submission, checker: fn(&Source) -> Checked) -> Result<Valid> {
    off_thread(move || {
        let Checked { workflow, rendered, task_spans, diagnostics, .. } =
            submission.with_source(|source| checker(&source));
        let diagnostics = spec::locate(&submission.text, &diagnostics);
        match workflow {
            Some(mut workflow) => {
                workflow.add_labels(&submission.labels).map_err(Refusal::invalid)?;
                Ok(Valid { submission, workflow, rendered, task_spans, warnings: diagnostics })
            }
            None => Err(not_valid("the job", diagnostics)),
        }
    })
    .await?
}

impl Valid {
    /// A job folder's files are kept in the folder, and a workflow's only if it names them.
    fn given(&self) -> Given {
        let Submission { name, files, set_env, command, labels, .. } = &self.submission;
        let is_named = |path: &str| !has_job_folder(&self.workflow) && self.rendered.contains(path);
        let files = files.iter().filter(|(path, _)| is_named(path));
        Given {
            name: name.clone(),
            files: files.map(|(path, text)| (path.clone(), text.clone())).collect(),
            set_env: set_env.clone(),
            command: command.clone(),
            labels: labels.clone(),
        }
    }

    async fn references(&self, app: &App, account: &Account) -> Result<References> {
        let mut team = None;
        if self.workflow.tasks.iter().any(|task| !task.credentials.is_empty()) {
            let job = Job { workflow: self.workflow.clone(), ..Job::default() };
            let candidate = candidate(account.clone(), &self.submission, job);
            team = Some(app.control.call(move |control, _| control.team_for(&candidate)).await??);
        }
        let references = References::of(app, account, team, &self.workflow).await?;
        let problems = references.problems.iter().take(MAX_DIAGNOSTICS).map(|(message, task)| {
            Diagnostic::error(
                "unresolved-reference",
                self.task_spans[task.position()].name,
                message,
            )
        });
        let problems = spec::locate(&self.submission.text, &problems.collect::<Vec<_>>());
        if problems.is_empty() { Ok(references) } else { Err(not_valid("the job", problems)) }
    }
}

pub fn not_valid(subject: &str, diagnostics: Vec<LocatedDiagnostic>) -> Refusal {
    let errors = diagnostics.iter().filter(|found| found.severity == spec::Severity::Error);
    let places: Vec<_> = errors
        .take(ERRORS_IN_MESSAGE)
        .map(|error| format!("line {}: {}", error.line, error.message))
        .collect();
    let message = format!("{subject} is not valid: {}", places.join(". And "));
    Problem { diagnostics, ..Problem::new(ProblemCode::Invalid, message) }.into()
}

async fn stored(app: &App, key: slotwise_units::RunKey, id: &RunId) -> Result<StoredRun> {
    app.store.run(key).await?.ok_or_else(|| Refusal::not_found("run", id))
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
