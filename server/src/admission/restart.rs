//! Running a run again, from where it stopped.

use slotwise_api::{Status, Submitted};
use slotwise_plan as plan;
use slotwise_scheduler::Run;

use super::enter;
use crate::app::App;
use crate::audit_log::Asked;
use crate::control::Candidate;
use crate::error::{Refusal, Result};
use crate::model::RunInfo;
use crate::references::References;
use crate::retention;
use crate::store::{Account, RunHead, StoredRun};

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
    let stored = app.store.run(head.key).await?;
    let StoredRun { info, records, .. } =
        stored.ok_or_else(|| Refusal::not_found("run", &summary.id))?;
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
async fn check_lends_nothing(app: &App, account: &Account, run: &RunInfo) -> Result<()> {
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
