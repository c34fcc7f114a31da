//! A job on its way to the server.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotwise_plan::{Preview, Sizing, Suggestion, Warning};
use slotwise_spec::{LocatedDiagnostic, Neighbours, Overrides, Source};
use slotwise_units::{Bytes, PoolName, Priority, RunId, TeamName};

/// The most that a job's folder may hold.
pub const MAX_JOB_FOLDER: Bytes = Bytes::mib(256);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Submission {
    /// The workflow file or `config.yaml`, as written.
    pub text: String,
    /// The job folder's name, which names a job config that does not name itself.
    pub name: Option<String>,
    /// Text files beside the job, by relative path: a workflow's `localpath` files, or the whole of
    /// a small job folder.
    pub files: BTreeMap<String, String>,
    /// The rest of a job folder, by relative path: files that the server has already.
    pub stored_files: BTreeMap<String, StoredFile>,
    /// An uploaded job folder. Tasks then get it, and `files` serves only to check the job.
    pub folder: Option<String>,
    /// Template values, typed as `--set` types them.
    pub set: BTreeMap<String, String>,
    /// Template values that are always text.
    pub set_string: BTreeMap<String, String>,
    /// Variables for every task.
    pub set_env: BTreeMap<String, String>,
    /// For the run, beside the workflow's own.
    pub labels: BTreeMap<String, String>,
    /// The command for a job config that has none.
    pub command: Vec<String>,
    /// Left out: the one that the workflow names, else the first.
    pub pool: Option<PoolName>,
    /// Left out: the first of the user's teams that may use the pool.
    pub team: Option<TeamName>,
    pub priority: Priority,
    /// Sending the same key again returns the same run, so a retry never starts a second one.
    pub key: Option<String>,
}

impl Submission {
    /// Lends the job to `read` in the form that the validator takes.
    pub fn with_source<T>(&self, read: impl FnOnce(Source) -> T) -> T {
        read(self.source(&Overrides { set_env: self.set_env.clone(), ..self.template_values() }))
    }

    /// For a caller that must keep that form, and so keeps the values too.
    pub fn source<'a>(&'a self, overrides: &'a Overrides) -> Source<'a> {
        let (name_hint, command) = (self.name.as_deref(), &self.command);
        Source { text: &self.text, name_hint, overrides, command, neighbours: self }
    }

    pub fn template_values(&self) -> Overrides {
        let (set, set_string) = (self.set.clone(), self.set_string.clone());
        Overrides { set, set_string, ..Overrides::default() }
    }

    fn job_files(&self) -> JobFiles<'_> {
        JobFiles { texts: &self.files, stored: &self.stored_files }
    }
}

impl Neighbours for Submission {
    fn read(&self, path: &str) -> Result<String, String> {
        self.job_files().read(path)
    }

    fn exists(&self, path: &str) -> bool {
        self.job_files().exists(path)
    }
}

/// A file that is binary or large, as the server described it: in a run's job, a template or a
/// shared draft, or in answer to an upload.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct StoredFile {
    /// Opaque. Whoever has it can put the file in a job.
    pub id: String,
    pub size_bytes: Bytes,
}

/// A submission's files, as the validator sees them.
pub struct JobFiles<'a> {
    pub texts: &'a BTreeMap<String, String>,
    pub stored: &'a BTreeMap<String, StoredFile>,
}

impl Neighbours for JobFiles<'_> {
    fn read(&self, path: &str) -> Result<String, String> {
        let bare = path.trim_start_matches("./");
        match self.stored.contains_key(bare) {
            true => {
                Err("it is binary, or was too large to open; add it again if it is text".into())
            }
            false => self.texts.read(path).or_else(|_| self.texts.read(bare)),
        }
    }

    fn exists(&self, path: &str) -> bool {
        self.texts.contains_key(path) || self.stored.contains_key(path)
    }
}

/// The run is on disk.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Submitted {
    pub id: RunId,
    /// Warnings about the text.
    pub diagnostics: Vec<LocatedDiagnostic>,
    /// That the team's budget may not cover it.
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Previewed {
    #[serde(flatten)]
    pub preview: Preview,
    /// What would make it start sooner, the soonest first.
    pub suggestions: Vec<Suggestion>,
    /// What the team's earlier runs of this name say it should ask for instead.
    pub sizing: Vec<Sizing>,
    /// Warnings about the text.
    pub diagnostics: Vec<LocatedDiagnostic>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct UploadedFolder {
    /// For a submission's `folder`.
    pub id: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_path_may_start_with_a_dot() {
        let task = "{name: t, image: i, command: [c], files: [{localpath: ./a.sh, path: /a}]}";
        let job = Submission {
            text: format!("workflow: {{name: w, tasks: [{task}]}}"),
            files: [("a.sh".to_owned(), "true".to_owned())].into(),
            ..Submission::default()
        };
        assert_eq!(slotwise_spec::check(&job.source(&job.template_values())).diagnostics, []);
    }
}
