//! A job as the editor holds it: its text, the files beside it, and the values given with it.

use std::collections::BTreeMap;
use std::iter::once;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use slotwise_api::{JobFiles, StoredFile, Submission};
use slotwise_spec::folder::{ESSENTIAL_FILES, MAX_LISTED_FILES, check_path};
use slotwise_spec::yaml::quoted;
use slotwise_spec::{Checked, Format, Overrides, Source, check_submission, format_of};
use slotwise_units::Gather;

use super::templates::{STARTER_SCRIPT, Template};

/// What a job config runs if it has no command.
pub const SCRIPT: &str = ESSENTIAL_FILES[0];

/// The files are shared between copies, so that a keystroke in the text neither copies nor
/// compares them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    pub text: String,
    /// Of the folder that it came from, which names a job config that does not name itself.
    pub folder: Option<String>,
    /// These have a tab each.
    pub files: Arc<BTreeMap<String, String>>,
    /// Binary or large, and so kept by the server.
    pub stored: Arc<BTreeMap<String, StoredFile>>,
    pub values: Overrides,
    /// These two came beside the text, from the command line.
    pub command: Vec<String>,
    pub labels: BTreeMap<String, String>,
}

impl From<&Template> for Content {
    fn from(template: &Template) -> Self {
        let script = template.script.map(|script| (SCRIPT.to_owned(), script.to_owned()));
        let files = Arc::new(script.into_iter().gather());
        Self { text: template.text.to_owned(), files, ..Self::default() }
    }
}

impl From<Submission> for Content {
    fn from(job: Submission) -> Self {
        Self {
            text: in_a_text_box(&job.text),
            folder: job.name,
            files: Arc::new(job.files),
            stored: Arc::new(job.stored_files),
            values: Overrides { set: job.set, set_string: job.set_string, set_env: job.set_env },
            command: job.command,
            labels: job.labels,
        }
    }
}

/// A text box has one kind of line break.
pub fn in_a_text_box(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

impl Content {
    /// A job config with nothing beside it gets a `main.py`, which becomes its own once changed.
    pub fn has_starter(&self, format: Format) -> bool {
        format == Format::Job
            && self.files.is_empty()
            && self.stored.is_empty()
            && self.command.is_empty()
    }

    pub fn texts(&self, format: Format) -> Arc<BTreeMap<String, String>> {
        match self.has_starter(format) {
            true => Arc::new(once((SCRIPT.to_owned(), STARTER_SCRIPT.to_owned())).gather()),
            false => self.files.clone(),
        }
    }

    /// The name on the text's own tab.
    pub fn own_name(&self, format: Format) -> &'static str {
        let usual = if format == Format::Job { "config.yaml" } else { "workflow.yaml" };
        if self.has(usual) { "Job file" } else { usual }
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.stored.contains_key(path)
    }

    /// Lends just what would be sent.
    pub fn with_source<T>(&self, read: impl FnOnce(Source) -> T) -> T {
        read(Source {
            text: &self.text,
            name_hint: self.folder.as_deref(),
            overrides: &self.values,
            command: &self.command,
            neighbours: &JobFiles {
                texts: &self.texts(format_of(&self.text)),
                stored: &self.stored,
            },
        })
    }

    pub fn check(&self) -> Checked {
        self.with_source(|source| check_submission(&source))
    }

    /// With every file.
    pub fn submission(&self) -> Submission {
        let files = (*self.texts(format_of(&self.text))).clone();
        Submission { files, stored_files: (*self.stored).clone(), ..self.bare() }
    }

    /// With only what a check of it reads, which is quick to hand on at each keystroke.
    pub fn checkable(&self, checked: &Checked) -> Submission {
        let mut files = BTreeMap::new();
        if checked.format == Format::Workflow {
            let named = self.files.iter().filter(|(path, _)| checked.rendered.contains(*path));
            files.extend(named.map(|(path, text)| (path.clone(), text.clone())));
        } else if self.has(SCRIPT) || self.has_starter(checked.format) {
            files.insert(SCRIPT.to_owned(), String::new());
        }
        Submission { files, ..self.bare() }
    }

    fn bare(&self) -> Submission {
        let Overrides { set, set_string, set_env } = self.values.clone();
        let (text, name, command) = (self.text.clone(), self.folder.clone(), self.command.clone());
        let labels = self.labels.clone();
        Submission {
            text,
            name,
            set,
            set_string,
            set_env,
            command,
            labels,
            ..Submission::default()
        }
    }

    /// Takes what a file's text box holds. A file with Windows line breaks keeps them.
    pub fn write(&mut self, path: &str, text: &str) {
        self.files = self.texts(format_of(&self.text));
        let file = Arc::make_mut(&mut self.files).entry(path.to_owned()).or_default();
        *file = if file.contains("\r\n") { text.replace('\n', "\r\n") } else { text.to_owned() };
    }

    pub fn remove(&mut self, path: &str) {
        Arc::make_mut(&mut self.files).remove(path);
        Arc::make_mut(&mut self.stored).remove(path);
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        self.files = self.texts(format_of(&self.text));
        let files = Arc::make_mut(&mut self.files);
        if let Some(text) = files.remove(from) {
            files.insert(to.to_owned(), text);
        }
    }

    /// Says why a new file cannot have that path, if it cannot.
    pub fn admits(&self, path: &str) -> Result<(), String> {
        let format = format_of(&self.text);
        let texts = self.texts(format);
        let inside = |outer: &str, inner: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'))
        };
        let mut others = texts.keys().chain(self.stored.keys()).map(String::as_str);
        let fault = match check_path(path) {
            Err(fault) => fault.to_owned(),
            _ if path == self.own_name(format) || others.clone().any(|other| other == path) => {
                "is there already".to_owned()
            }
            _ if texts.len() + self.stored.len() >= MAX_LISTED_FILES => {
                format!("would be more than the limit of {MAX_LISTED_FILES} files")
            }
            _ => match others.find(|other| inside(other, path) || inside(path, other)) {
                Some(other) => format!("and {} cannot both be files", quoted(other)),
                None => return Ok(()),
            },
        };
        Err(format!("{} {fault}.", quoted(path)))
    }

    /// What to call it in a list, however broken it is.
    pub fn title(&self) -> String {
        let lines = self.text.lines().map(str::trim);
        let named = lines.clone().find_map(|line| line.strip_prefix("name:")?.split(" #").next());
        let first = lines.clone().find(|line| !line.is_empty());
        let title = named.or(self.folder.as_deref()).or(first).unwrap_or("Empty");
        title.trim_matches([' ', '"', '\'']).chars().take(60).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job() -> Content {
        let text = "resources: {cpu: 1, memory: 1}\nreplicas: 1\n".to_owned();
        Content { text, ..Content::default() }
    }

    #[test]
    fn the_starter_never_runs_in_place_of_a_users_own_files() {
        let mut content = job();
        assert_eq!(content.submission().files[SCRIPT], STARTER_SCRIPT);
        content.rename(SCRIPT, "train.py");
        assert_eq!(content.submission().files.into_keys().collect::<Vec<_>>(), ["train.py"]);
        assert_eq!(content.check().diagnostics[0].code, "no-command");
    }

    #[test]
    fn a_path_is_refused_where_no_folder_could_have_it() {
        let mut content = job();
        content.write("src/a.py", "");
        for path in ["", "../x", "main.py", "config.yaml", "src", "src/a.py/b"] {
            assert!(content.admits(path).is_err(), "{path}");
        }
        assert_eq!(content.admits("src/a.pyi"), Ok(()));
    }

    #[test]
    fn a_file_keeps_its_line_breaks() {
        let mut content =
            Content { files: Arc::new([("a".into(), "1\r\n".into())].into()), ..job() };
        content.write("a", "1\n2\n");
        assert_eq!(content.files["a"], "1\r\n2\r\n");
    }

    #[test]
    fn what_is_handed_on_checks_as_the_whole_does() {
        let task = "{name: t, image: i, command: [c], files: [{localpath: ./a.sh, path: /a}]}";
        let mut workflow =
            Content { text: format!("workflow: {{name: w, tasks: [{task}]}}"), ..job() };
        workflow.write("a.sh", "true");
        for content in [workflow, job()] {
            let checked = content.check();
            assert_eq!(checked.diagnostics, []);
            assert_eq!(
                content.checkable(&checked).with_source(|it| check_submission(&it)),
                checked
            );
        }
    }
}
