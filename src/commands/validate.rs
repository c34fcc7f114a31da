//! `slotwise validate`: checks job files, with no server.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;
use slotwise_spec::{
    Format, InputSource, LocatedDiagnostic, Overrides, Task, Workflow, apply_safe_fixes, check,
    locate,
};
use slotwise_units::{Bytes, MilliCpus, MilliGpus, PlatformName, count};

use crate::assignments::OverrideArgs;
use crate::diagnostics;
use crate::failure::{Failure, Result};
use crate::job_source::JobSource;
use crate::output::{self, Output};

#[derive(clap::Args)]
pub struct Args {
    /// Workflow files, job configs or job folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    overrides: OverrideArgs,
    /// Apply the fixes that can only mean one thing, keeping comments and layout
    #[arg(long)]
    fix: bool,
    /// Print a workflow as its template renders, in place of the summary
    #[arg(long)]
    render: bool,
}

pub fn run(args: Args, output: Output) -> Result {
    let overrides = Overrides::from(args.overrides);
    let mut are_all_valid = true;
    for path in &args.paths {
        let outcome = validate(path, &overrides, args.fix)?;
        let report = Report::of(&outcome, args.render);
        are_all_valid &= report.valid;
        if output.json {
            output.print_json(&report);
        } else {
            diagnostics::print_located(&report.path, &outcome.text, report.diagnostics);
            output::print(
                report.rendered.map_or_else(|| report.summary(), |text| text.trim_end().to_owned()),
            );
        }
    }
    if are_all_valid { Ok(()) } else { Err(Failure::Shown) }
}

#[derive(Default)]
struct Outcome {
    path: PathBuf,
    text: String,
    format: Option<Format>,
    diagnostics: Vec<LocatedDiagnostic>,
    workflow: Option<Workflow>,
    rendered: String,
    fixed: usize,
}

fn validate(path: &Path, overrides: &Overrides, fix: bool) -> Result<Outcome> {
    let mut job = match JobSource::load(path) {
        Ok(job) => job,
        Err(unreadable) => {
            let diagnostics = locate(&unreadable.text, &[*unreadable.diagnostic]);
            return Ok(Outcome {
                path: unreadable.path,
                text: unreadable.text,
                diagnostics,
                ..Outcome::default()
            });
        }
    };
    let mut fixed = 0;
    if fix {
        (job.text, fixed) = apply_safe_fixes(&job.source(overrides, &[]));
    }
    if fixed > 0 {
        replace_file(&job.path, &job.encoding.encode(&job.text))
            .with_context(|| format!("cannot write the fixes to {}", job.path.display()))?;
    }
    let checked = check(&job.source(overrides, &[]));
    Ok(Outcome {
        format: Some(checked.format),
        diagnostics: locate(&job.text, &checked.diagnostics),
        workflow: checked.workflow,
        rendered: checked.rendered,
        path: job.path,
        text: job.text,
        fixed,
    })
}

/// By a rename, so that a full disk cannot leave half a file. A link keeps pointing at it.
fn replace_file(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    // A rename would get past a file's being read-only, which opening it to write does not.
    let permissions = std::fs::File::options().append(true).open(&path)?.metadata()?.permissions();
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(bytes)?;
    new.as_file().set_permissions(permissions)?;
    new.persist(&path)?;
    Ok(())
}

#[derive(Serialize)]
struct Report<'a> {
    path: String,
    valid: bool,
    format: Option<Format>,
    name: Option<&'a str>,
    diagnostics: &'a [LocatedDiagnostic],
    tasks: Vec<TaskReport<'a>>,
    fixed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    rendered: Option<&'a str>,
}

/// A value left to the pool is null.
#[derive(Serialize)]
struct TaskReport<'a> {
    name: &'a str,
    group: &'a str,
    image: Option<&'a str>,
    command: &'a [String],
    environment: &'a BTreeMap<String, String>,
    replicas: u32,
    min_available: u32,
    cpu_millis: Option<MilliCpus>,
    memory_bytes: Option<Bytes>,
    storage_bytes: Option<Bytes>,
    gpus: Option<serde_json::Value>,
    gpu_model: Option<&'a str>,
    platform: Option<&'a PlatformName>,
    after: Vec<&'a str>,
    shared_volume_bytes: Option<Bytes>,
    dependencies: &'a [String],
}

impl<'a> Report<'a> {
    fn of(outcome: &'a Outcome, render: bool) -> Self {
        let workflow = outcome.workflow.as_ref();
        let tasks = |workflow: &'a Workflow| {
            workflow.tasks.iter().map(|task| TaskReport::of(workflow, task))
        };
        Self {
            path: outcome.path.display().to_string(),
            valid: workflow.is_some(),
            format: outcome.format,
            name: workflow.map(|workflow| workflow.name.as_str()),
            diagnostics: &outcome.diagnostics,
            tasks: workflow.into_iter().flat_map(tasks).collect(),
            fixed: outcome.fixed,
            rendered: (render && !outcome.rendered.is_empty()).then_some(&outcome.rendered),
        }
    }

    fn summary(&self) -> String {
        let replicas: usize = self.tasks.iter().map(|task| task.replicas as usize).sum();
        let verdict = match (self.name, self.format) {
            (Some(name), Some(Format::Job)) => {
                format!("valid job config `{name}` with {}", count(replicas, "replica"))
            }
            (Some(name), _) => format!("valid workflow `{name}` with {}", count(replicas, "task")),
            (None, _) => "not valid".to_owned(),
        };
        let fixed = if self.fixed > 0 {
            format!("fixed {}", count(self.fixed, "problem"))
        } else {
            String::new()
        };
        let parts = [verdict, diagnostics::tally(self.diagnostics), fixed];
        format!(
            "{}: {}",
            self.path,
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
        )
    }
}

impl<'a> TaskReport<'a> {
    fn of(workflow: &'a Workflow, task: &'a Task) -> Self {
        let producers = task.inputs.iter().filter_map(|input| match input.source {
            InputSource::Task(index) => Some(workflow.task(index)?.name.as_str()),
            _ => None,
        });
        Self {
            name: &task.name,
            group: &workflow.groups[task.group.position()].name,
            image: task.image.as_deref(),
            command: &task.command,
            environment: &task.environment,
            replicas: task.replicas,
            min_available: task.min_available,
            cpu_millis: task.resources.cpu,
            memory_bytes: task.resources.memory,
            storage_bytes: task.resources.storage,
            gpus: task.resources.gpus.map(gpu_count),
            gpu_model: task.resources.gpu_model.as_deref(),
            platform: task.resources.platform.as_ref(),
            after: producers.collect(),
            shared_volume_bytes: workflow.shared_volume.as_ref().map(|volume| volume.size),
            dependencies: &task.dependencies,
        }
    }
}

/// `2` or `0.5`, as the file has it.
fn gpu_count(gpus: MilliGpus) -> serde_json::Value {
    gpus.to_string().parse().unwrap_or_default()
}
