//! Loads the job that a PATH on the command line names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use slotwise_api::Submission;
use slotwise_spec::folder::JOB_FILES;
use slotwise_spec::limits::{MAX_EXPANDED_BYTES, MAX_SPEC_BYTES};
use slotwise_spec::{
    Decoded, Encoding, LineIndex, Neighbours, Overrides, Source, Undecodable, decode,
};
use slotwise_units::Bytes;

use crate::text_file::{Unreadable, cause, read_text, read_up_to};

/// A job file that has been read and decoded.
#[derive(Debug)]
pub struct JobSource {
    /// The file itself, also where PATH was its folder.
    pub path: PathBuf,
    /// What `localpath` is relative to, and what a job config uploads.
    pub folder: PathBuf,
    pub folder_name: Option<String>,
    pub text: String,
    pub encoding: Encoding,
    /// The neighbours that checks have asked for, which the server needs to repeat them. One that
    /// only had to exist is empty.
    pub neighbours: RefCell<BTreeMap<String, String>>,
}

impl JobSource {
    /// Takes a file, or a folder that holds one of the usual name.
    pub fn load(path: &Path) -> Result<Self, Unreadable> {
        let in_folder = JOB_FILES.iter().map(|name| path.join(name)).find(|file| file.is_file());
        let path = in_folder.unwrap_or_else(|| path.to_owned());
        let Decoded { text, encoding } = read_text(&path, MAX_SPEC_BYTES)?;
        let folder =
            path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let real_folder = folder.canonicalize().unwrap_or_default();
        Ok(Self {
            folder: folder.to_owned(),
            folder_name: real_folder.file_name().map(|name| name.to_string_lossy().into_owned()),
            path,
            text,
            encoding,
            neighbours: RefCell::default(),
        })
    }

    /// What to check. `command` is the one after `--`, if any.
    pub fn source<'a>(&'a self, overrides: &'a Overrides, command: &'a [String]) -> Source<'a> {
        Source {
            text: &self.text,
            name_hint: self.folder_name.as_deref(),
            overrides,
            command,
            neighbours: self,
        }
    }

    /// Call it after a check, which is what finds the files that the job needs.
    pub fn into_submission(self, overrides: Overrides, command: Vec<String>) -> Submission {
        let Overrides { set, set_string, set_env } = overrides;
        let (text, name, files) = (self.text, self.folder_name, self.neighbours.into_inner());
        Submission { text, name, files, set, set_string, set_env, command, ..Submission::default() }
    }
}

impl Neighbours for JobSource {
    fn read(&self, path: &str) -> Result<String, String> {
        let bytes = read_up_to(&self.folder.join(path), MAX_EXPANDED_BYTES)
            .map_err(|error| cause(&error))?;
        let bytes = bytes.ok_or_else(|| {
            format!("it is larger than the limit of {}", Bytes(MAX_EXPANDED_BYTES as u64))
        })?;
        let Decoded { text, .. } = decode(&bytes).map_err(|Undecodable { text, diagnostic }| {
            format!(
                "at line {}, {}",
                LineIndex::new(&text).position(diagnostic.span.start).line,
                diagnostic.message
            )
        })?;
        self.neighbours.borrow_mut().insert(path.to_owned(), text.clone());
        Ok(text)
    }

    fn exists(&self, path: &str) -> bool {
        let exists = self.folder.join(path).is_file();
        if exists {
            self.neighbours.borrow_mut().entry(path.to_owned()).or_default();
        }
        exists
    }
}

#[cfg(test)]
mod tests {
    use slotwise_spec::check_submission;

    use super::*;

    #[test]
    fn the_recorded_neighbours_let_the_server_reach_the_same_result() {
        let folder = tempfile::tempdir().unwrap();
        let workflow = "workflow:\n  name: w\n  tasks:\n  - {name: a, image: x, command: [sh], files: [{path: /a, localpath: main.py}]}\n";
        for (name, text) in [
            ("config.yaml", "resources: {cpu: 1, memory: 1}\nreplicas: 1\n"),
            ("w.yaml", workflow),
            ("main.py", "print(1)\n"),
        ] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        for path in [folder.path().to_owned(), folder.path().join("w.yaml")] {
            let (job, overrides) = (JobSource::load(&path).unwrap(), Overrides::default());
            let here = check_submission(&job.source(&overrides, &[]));
            assert!(here.workflow.is_some(), "{:?}", here.diagnostics);
            let sent = job.neighbours.take();
            assert_eq!(
                check_submission(&Source { neighbours: &sent, ..job.source(&overrides, &[]) }),
                here
            );
        }
    }
}
