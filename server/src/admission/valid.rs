//! The server's own check of a job's text, and of all that it refers to.

use slotwise_api::{Problem, ProblemCode, Submission};
use slotwise_spec::limits::MAX_DIAGNOSTICS;
use slotwise_spec::{
    self as spec, Checked, Diagnostic, LocatedDiagnostic, Source, TaskSpans, Workflow,
};

use super::{candidate, has_job_folder};
use crate::app::{App, off_thread};
use crate::error::{Refusal, Result};
use crate::model::{Given, Job};
use crate::references::References;
use crate::store::Account;

/// The rest are in the refusal's diagnostics.
const ERRORS_IN_MESSAGE: usize = 5;

pub struct Valid {
    pub submission: Submission,
    pub workflow: Workflow,
    rendered: String,
    task_spans: Vec<TaskSpans>,
    pub warnings: Vec<LocatedDiagnostic>,
}

pub async fn check(submission: Submission, checker: fn(&Source) -> Checked) -> Result<Valid> {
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
    pub fn given(&self) -> Given {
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

    pub async fn references(&self, app: &App, account: &Account) -> Result<References> {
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
