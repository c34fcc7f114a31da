//! Gathers what the database adds to a launch, and records what giving it out implies.

use slotwise_api::agent::{Launch, RunAs};

use super::describe;
use crate::app::App;
use crate::blobs::Blob;
use crate::control::LaunchFacts;
use crate::error::{Refusal, Result};

/// For an agent that has not started the attempt.
pub async fn issue(app: &App, facts: &LaunchFacts) -> Result<Launch> {
    let (id, run) = (facts.attempt.id, &facts.run);
    // The attempt may have run before, in the time that a restore has undone. Whatever is stored under
    // its name is from then.
    if app.store.is_from_backup(id.run) {
        app.blobs.delete(&Blob::Log(id)).await?;
        app.blobs.delete(&Blob::Output(id)).await?;
    }
    let submitter = app.store.account(run.user).await?.ok_or_else(|| Refusal::gone(id))?;
    let vault = app.vault(&submitter, run.team).await?;
    let launch = describe(facts, &submitter, &vault)?;
    // Any task of the run counts: through a volume or an output, one can change what another runs.
    let mut used = run.job.workflow.tasks.iter().flat_map(|task| &task.credentials);
    if used.any(|used| vault.is_personal(&used.name)) || launch.run_as != RunAs::Image {
        app.store.mark_personal(id.run).await?;
    }
    Ok(launch)
}
