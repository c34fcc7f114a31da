//! What a job refers to that only the server can check: credentials and earlier runs.

use std::collections::BTreeMap;

use slotwise_api::ProblemCode;
use slotwise_api::agent::Phase;
use slotwise_spec::{Delivery, InputSource, Workflow};
use slotwise_units::{AttemptId, RunId, TaskIndex, TeamId};

use crate::app::App;
use crate::error::{Refusal, Result};
use crate::model::RunInfo;
use crate::retention::{self, Pin};
use crate::store::{Account, Owner};
use crate::vault::Vault;

#[derive(Default)]
pub struct References {
    pub earlier_outputs: BTreeMap<RunId, BTreeMap<String, AttemptId>>,
    /// Each message, with the first task that it is about.
    pub problems: BTreeMap<String, TaskIndex>,
    /// Of the runs that have those outputs.
    pub pins: Vec<Pin>,
}

impl References {
    /// `team` is needed only for a workflow that names credentials.
    pub async fn of(
        app: &App,
        account: &Account,
        team: Option<TeamId>,
        workflow: &Workflow,
    ) -> Result<Self> {
        let mut references = match team {
            Some(team) => Self::of_credentials(app, account, team, workflow).await?,
            None => Self::default(),
        };
        references.add_earlier_outputs(app, account, workflow).await?;
        Ok(references)
    }

    /// Checked now so that the user hears at once. They are read again at launch.
    pub async fn of_credentials(
        app: &App,
        account: &Account,
        team: TeamId,
        workflow: &Workflow,
    ) -> Result<Self> {
        let mut references = Self::default();
        // A viewer's preview may name them too: they can see the names, and get no value.
        let owners = [Owner::Team(team), Owner::User(account.id)];
        let vault = Vault::open(&app.store, &app.keys, &owners).await?;
        for (index, task) in workflow.indexed_tasks() {
            for used in &task.credentials {
                let keys = match &used.delivery {
                    Delivery::Environment(variables) => variables.values().collect(),
                    Delivery::Folder(_) => Vec::new(),
                };
                let missing = keys.into_iter().filter_map(|key| vault.value(&used.name, key).err());
                for refusal in missing.chain(vault.values(&used.name).err()) {
                    references.problems.entry(refusal.to_string()).or_insert(index);
                }
            }
        }
        Ok(references)
    }

    async fn add_earlier_outputs(
        &mut self,
        app: &App,
        account: &Account,
        workflow: &Workflow,
    ) -> Result<()> {
        let mut wanted = BTreeMap::<&RunId, BTreeMap<&str, TaskIndex>>::new();
        for (reader, task) in workflow.indexed_tasks() {
            for input in &task.inputs {
                if let InputSource::EarlierRun { run, task } = &input.source {
                    wanted.entry(run).or_default().entry(task).or_insert(reader);
                }
            }
        }
        for (run, tasks) in wanted {
            let earlier = earlier_run(app, account, run).await;
            for (task, reader) in tasks {
                let output = match &earlier {
                    Ok(earlier) => earlier_output(app, earlier, task).await,
                    Err(refusal) => Err(refusal.clone()),
                };
                match output {
                    Ok((attempt, pin)) => {
                        self.pins.push(pin);
                        self.earlier_outputs
                            .entry(run.clone())
                            .or_default()
                            .insert(task.to_owned(), attempt);
                    }
                    Err(refusal) if refusal.0.code == ProblemCode::Unavailable => {
                        return Err(refusal);
                    }
                    Err(refusal) => {
                        self.problems.insert(
                            format!("the input `{run}:{task}` cannot be read: {refusal}"),
                            reader,
                        );
                    }
                }
            }
        }
        Ok(())
    }
}

async fn earlier_run(app: &App, account: &Account, id: &RunId) -> Result<RunInfo> {
    let stored = app.store.run(app.visible_run(id, account).await?.key).await?;
    Ok(stored.ok_or_else(|| Refusal::not_found("run", id))?.info)
}

async fn earlier_output(app: &App, run: &RunInfo, task: &str) -> Result<(AttemptId, Pin)> {
    let named = run.job.workflow.indexed_tasks().find(|(_, found)| found.name == task);
    let (index, _) = named.ok_or_else(|| Refusal::not_found("task", task))?;
    if !run.job.keeps_output(index) {
        return Err(Refusal::conflict(format!(
            "{task} sent its output to a URL, which the input can name"
        )));
    }
    let (pin, removals) = retention::pin_run(app, run.run_of(index)).await?;
    retention::check_kept("it", removals.outputs)?;
    let attempt = app.store.final_attempt(run.run_of(index), index).await?;
    let attempt = attempt.ok_or_else(|| Refusal::conflict(format!("{task} has not finished")))?;
    match app.store.attempt(attempt).await?.and_then(|(_, stored)| stored.phase) {
        Some(Phase::Ended(ending)) if ending.output_sent => Ok((attempt, pin)),
        _ => Err(Refusal::conflict(format!("{task} ended without sending its output"))),
    }
}
