//! What a task gets of the agent's own surroundings: enough to find the same programs.

use std::collections::BTreeMap;
use std::env;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::scaffold::{PRIVATE, is_private};
use crate::runtime::DEFAULT_PATH;

const INTERPRETERS: [&str; 7] = ["python3", "python", "node", "julia", "Rscript", "ruby", "java"];
const MAX_LINKS: usize = 8;

pub struct Interpreters {
    pub environment: BTreeMap<String, String>,
    /// Those in places that a task otherwise has for itself, such as a home folder.
    pub folders: Vec<PathBuf>,
}

impl Interpreters {
    pub fn of_agent(single_user: bool, hidden: &[PathBuf]) -> Self {
        let path = format!("{}:{DEFAULT_PATH}", env::var("PATH").unwrap_or_default());
        let usable = |entry: &Path| {
            entry.is_absolute()
                && entry.is_dir()
                && (single_user || !is_private(entry))
                && !hidden.iter().any(|hidden| entry.starts_with(hidden))
        };
        let mut entries = Vec::new();
        for entry in path.split(':') {
            if usable(entry.as_ref()) && !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        let home = env::home_dir().unwrap_or_default();
        let mut folders: Vec<_> =
            entries.iter().flat_map(|entry| needs(entry.as_ref(), &home)).collect();
        folders
            .retain(|folder| is_private(folder) && !is_too_wide(folder, &home) && usable(folder));
        folders.sort();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));

        let mut environment = BTreeMap::from([
            ("PATH".to_owned(), entries.join(":")),
            ("LANG".to_owned(), "C.UTF-8".to_owned()),
        ]);
        let kept = ["LD_LIBRARY_PATH", "PYENV_VERSION"].into_iter().filter(|_| single_user);
        environment.extend(kept.filter_map(|name| Some((name.to_owned(), env::var(name).ok()?))));
        Self { environment, folders }
    }

    /// Debian and Ubuntu have no `python`, which is how most jobs' commands begin.
    pub fn adapt(&self, command: &[String]) -> Vec<String> {
        let has = |name: &str| {
            env::split_paths(&self.environment["PATH"]).any(|entry| entry.join(name).exists())
        };
        let mut command = command.to_vec();
        if let [program, ..] = command.as_mut_slice()
            && program.as_str() == "python"
            && !has("python")
            && has("python3")
        {
            program.push('3');
        }
        command
    }

    /// Changes when tasks would find another Python.
    pub fn python_id(&self) -> String {
        let found = env::split_paths(&self.environment["PATH"]).find_map(|entry| {
            let path = entry.join("python3");
            Some((path.canonicalize().ok()?, fs::metadata(&path).ok()?.mtime()))
        });
        format!("{:?} {found:?}", self.environment)
    }
}

/// The folders that the programs in the `PATH` entry need. An interpreter's library lies beside its
/// `bin`, and a virtual environment's interpreter is a link into another installation.
fn needs(entry: &Path, home: &Path) -> Vec<PathBuf> {
    let mut folders = vec![entry.to_owned()];
    for name in INTERPRETERS {
        let follow = |program: &PathBuf| Some(program.parent()?.join(fs::read_link(program).ok()?));
        let first = Some(entry.join(name)).filter(|program| program.exists());
        let real = first.as_ref().and_then(|program| program.canonicalize().ok());
        for program in std::iter::successors(first, follow).take(MAX_LINKS).chain(real) {
            let Some(prefix) = program.ancestors().nth(2) else { continue };
            if is_too_wide(prefix, home) {
                folders.extend([prefix.join("bin"), prefix.join("lib")]);
            } else if prefix.iter().all(|name| name != "..") {
                folders.push(prefix.to_owned());
            }
        }
    }
    folders
}

/// Whether the folder holds much else besides programs.
fn is_too_wide(folder: &Path, home: &Path) -> bool {
    folder == home
        || folder == home.join(".local")
        || PRIVATE.iter().any(|it| folder == Path::new(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python3_stands_in_only_for_a_python_that_is_missing() {
        let bin = tempfile::tempdir().unwrap();
        let environment = BTreeMap::from([("PATH".to_owned(), bin.path().display().to_string())]);
        let interpreters = Interpreters { environment, folders: Vec::new() };
        let command = ["python".to_owned(), "main.py".to_owned()];
        assert_eq!(interpreters.adapt(&command), command);
        fs::write(bin.path().join("python3"), "").unwrap();
        assert_eq!(interpreters.adapt(&command), ["python3", "main.py"]);
        fs::write(bin.path().join("python"), "").unwrap();
        assert_eq!(interpreters.adapt(&command), command);
    }

    #[test]
    fn an_interpreter_brings_its_installation_and_other_programs_only_their_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        for folder in ["venv/bin", ".local/bin", "pythons/3.12/bin", ".cargo/bin"] {
            fs::create_dir_all(home.join(folder)).unwrap();
        }
        let python = home.join("pythons/3.12/bin/python3");
        fs::write(&python, "").unwrap();
        for link in ["venv/bin/python3", ".local/bin/python3"] {
            std::os::unix::fs::symlink(&python, home.join(link)).unwrap();
        }
        let shown = |entry: &str| {
            let mut folders = needs(&home.join(entry), &home);
            folders.sort();
            folders.dedup_by(|inner, outer| inner.starts_with(outer));
            let names =
                folders.iter().map(|it| it.strip_prefix(&home).unwrap().display().to_string());
            names.collect::<Vec<_>>()
        };
        assert_eq!(shown("venv/bin"), ["pythons/3.12", "venv"]);
        assert_eq!(shown(".local/bin"), [".local/bin", ".local/lib", "pythons/3.12"]);
        assert_eq!(shown(".cargo/bin"), [".cargo/bin"]);
    }
}
