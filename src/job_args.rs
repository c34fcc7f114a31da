//! What `preview` and `submit` share: a job, checked here before any server sees it.

use std::path::PathBuf;

use slotwise_api::Submission;
use slotwise_spec::{Checked, LocatedDiagnostic, Overrides, Source, Workflow, locate};
use slotwise_units::Priority;

use crate::assignments::OverrideArgs;
use crate::diagnostics::print_located;
use crate::failure::{Failure, Result};
use crate::job_source::JobSource;
use crate::login;
use crate::output::Output;
use crate::template_name::TemplateName;

#[derive(Debug, clap::Args)]
pub struct JobArgs {
    /// A workflow file, a job's config.yaml or a job's folder
    #[arg(required_unless_present = "template")]
    path: Option<PathBuf>,
    /// One of your teams' templates, in place of PATH [default version: the latest]
    #[arg(long, value_name = "[TEAM/]NAME[@VERSION]", conflicts_with = "path")]
    template: Option<TemplateName>,
    /// The pool to run in [default: the one that the workflow names, else the first]
    #[arg(short, long)]
    pool: Option<String>,
    /// The team to run for [default: your first team in that pool]
    #[arg(long)]
    team: Option<String>,
    /// HIGH, NORMAL or LOW
    #[arg(long, default_value_t)]
    priority: Priority,
    #[command(flatten)]
    overrides: OverrideArgs,
    /// The command for a job config that has none
    #[arg(last = true)]
    command: Vec<String>,
}

pub struct CheckedJob {
    pub workflow: Workflow,
    pub warnings: Vec<LocatedDiagnostic>,
    /// `None` for a template, whose files the server has.
    pub folder: Option<PathBuf>,
    pub submission: Submission,
}

impl JobArgs {
    pub async fn check(
        self,
        checker: fn(&Source) -> Checked,
        output: Output,
    ) -> Result<CheckedJob> {
        let overrides = Overrides::from(self.overrides);
        let (shown, checked, job, folder) = match &self.template {
            Some(template) => {
                let (name, job) = template.fetch(&login::connect()?, self.team.as_deref()).await?;
                let job = filled_in(job, overrides, self.command);
                (PathBuf::from(name), job.with_source(|source| checker(&source)), job, None)
            }
            None => {
                let job = JobSource::load(&self.path.unwrap_or_default())?;
                let checked = checker(&job.source(&overrides, &self.command));
                let (path, folder) = (job.path.clone(), job.folder.clone());
                (path, checked, job.into_submission(overrides, self.command), Some(folder))
            }
        };
        let workflow = checked
            .workflow
            .ok_or_else(|| Failure::invalid(&shown, &job.text, &checked.diagnostics))?;
        let warnings = locate(&job.text, &checked.diagnostics);
        if !output.json {
            print_located(&shown.display().to_string(), &job.text, &warnings);
        }
        let submission = Submission {
            pool: self.pool.map(Into::into).or(job.pool),
            team: self.team.map(Into::into).or(job.team),
            priority: self.priority,
            ..job
        };
        Ok(CheckedJob { workflow, warnings, folder, submission })
    }
}

/// What the command line gives wins over what a template was published with.
fn filled_in(mut job: Submission, given: Overrides, command: Vec<String>) -> Submission {
    job.set_string.retain(|name, _| !given.set.contains_key(name));
    job.set.extend(given.set);
    job.set_string.extend(given.set_string);
    job.set_env.extend(given.set_env);
    if command.is_empty() { job } else { Submission { command, ..job } }
}
