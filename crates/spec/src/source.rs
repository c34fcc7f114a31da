//! What goes into a check, and what comes out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Span};
use crate::workflow::Workflow;

/// A job as the user gave it. Start from [`Source::new`] and set what there is.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    /// The job folder's name, which a job config without `name` is called after.
    pub name_hint: Option<&'a str>,
    pub overrides: &'a Overrides,
    /// The submission's command. Empty if it has none.
    pub command: &'a [String],
    pub neighbours: &'a dyn Neighbours,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        static NO_OVERRIDES: Overrides = Overrides {
            set: BTreeMap::new(),
            set_string: BTreeMap::new(),
            set_env: BTreeMap::new(),
        };
        static NO_FILES: BTreeMap<String, String> = BTreeMap::new();
        Self {
            text,
            name_hint: None,
            overrides: &NO_OVERRIDES,
            command: &[],
            neighbours: &NO_FILES,
        }
    }
}

/// Values given beside the file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    /// Template variables, read as a boolean or a number where they look like one.
    pub set: BTreeMap<String, String>,
    /// Template variables that stay text. They win over `set`.
    pub set_string: BTreeMap<String, String>,
    /// Environment variables for every task. They win over the file's.
    pub set_env: BTreeMap<String, String>,
}

/// The files beside the job file, by the relative path that the job file uses.
pub trait Neighbours {
    /// The error completes "cannot read `path`: ".
    fn read(&self, path: &str) -> Result<String, String>;

    fn exists(&self, path: &str) -> bool;
}

impl Neighbours for BTreeMap<String, String> {
    fn read(&self, path: &str) -> Result<String, String> {
        self.get(path).cloned().ok_or_else(|| "it is not among the job's files".to_owned())
    }

    fn exists(&self, path: &str) -> bool {
        self.contains_key(path)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Workflow,
    /// A job folder's `config.yaml`.
    Job,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checked {
    pub format: Format,
    /// In order of position.
    pub diagnostics: Vec<Diagnostic>,
    /// Present exactly when no diagnostic is an error.
    pub workflow: Option<Workflow>,
    /// The text after templating. Empty if the check did not get that far.
    pub rendered: String,
    /// One for each of the workflow's tasks, in the same order.
    pub task_spans: Vec<TaskSpans>,
}

impl Checked {
    /// Whether it is valid, or would be once its template's variables were given values.
    pub fn lacks_only_values(&self) -> bool {
        self.diagnostics.iter().all(|found| !found.is_error() || found.code == "undefined-variable")
    }
}

/// Where the user's text has a task and the values that it uses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TaskSpans {
    /// The task's name, or the first key of a job config that has none.
    pub name: Span,
    /// The name of its resource spec, or a job config's key `resources`.
    pub resources: Option<Span>,
    pub cpu: Option<Span>,
    pub memory: Option<Span>,
    pub storage: Option<Span>,
    pub gpus: Option<Span>,
    pub platform: Option<Span>,
    pub gpu_model: Option<Span>,
    pub replicas: Option<Span>,
    pub min_available: Option<Span>,
    pub volume_size: Option<Span>,
}
