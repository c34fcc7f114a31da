//! Which of the node's folders lies behind each path that a task sees.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use slotwise_api::agent::Fault;

use crate::error::{Failure, OrFail};
use crate::files::{Access, Folder};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    /// Holds the task's own files under the paths by which it knows them.
    pub root: PathBuf,
    /// Whether an earlier task had `root`.
    pub is_reused: bool,
    /// The parts of `root` that a container sees. A process sees all of it.
    pub shared: Vec<PathBuf>,
    pub binds: Vec<Bind>,
    pub workdir: PathBuf,
}

/// A folder or file of the node's, shown to the task at `target`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
    /// Whether it is the agent's. In any other the agent, with its greater rights, does nothing on a
    /// task's behalf.
    pub own: bool,
}

/// A file that a task finds when it starts.
#[derive(Clone)]
pub struct GivenFile {
    pub path: PathBuf,
    pub contents: Vec<u8>,
    pub secret: bool,
}

impl GivenFile {
    /// `locate` gives a folder and the way from there. What is no secret is executable, because
    /// these files are mostly scripts.
    pub fn write(
        &self,
        access: Access,
        locate: impl FnOnce() -> io::Result<(Folder, PathBuf)>,
    ) -> Result<(), Failure> {
        let mode = if self.secret { 0o600 } else { 0o755 };
        let write = |(folder, below): (Folder, PathBuf)| {
            folder.giving(access).create_file(&below, mode)?.write_all(&self.contents)
        };
        locate().and_then(write).or_fail(Fault::Start, format!("write {}", self.path.display()))
    }
}

impl Bind {
    pub fn own(source: impl Into<PathBuf>, target: impl Into<PathBuf>, writable: bool) -> Self {
        Self { source: source.into(), target: target.into(), writable, own: true }
    }

    pub fn foreign(source: impl Into<PathBuf>, target: impl Into<PathBuf>, writable: bool) -> Self {
        Self { own: false, ..Self::own(source, target, writable) }
    }

    /// Where the task would find those of the `hidden` paths that this shows, each with whether it
    /// is a folder.
    pub fn reveals(&self, hidden: &[PathBuf]) -> Vec<(PathBuf, bool)> {
        let source = self.source.canonicalize().unwrap_or_else(|_| self.source.clone());
        let inside: BTreeSet<_> = hidden.iter().filter(|path| path.starts_with(&source)).collect();
        let outermost =
            |path: &&&PathBuf| !inside.iter().any(|it| it != *path && path.starts_with(it));
        let shown = |path: &&PathBuf| {
            let mut target = self.target.clone();
            target.extend(path.strip_prefix(&source).ok()?);
            Some((target, path.metadata().ok()?.is_dir()))
        };
        inside.iter().filter(outermost).filter_map(shown).collect()
    }
}

impl Layout {
    /// Resolves `path` from the working folder, by its text alone.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        let mut absolute = PathBuf::from("/");
        for part in self.workdir.join(path).components() {
            match part {
                Component::Normal(name) => absolute.push(name),
                Component::ParentDir => drop(absolute.pop()),
                _ => {}
            }
        }
        absolute
    }

    /// The place in `root` that has this absolute path.
    pub fn in_root(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// A folder of the agent's, and the way from there to the absolute `path`.
    pub fn locate(&self, path: &Path) -> io::Result<(PathBuf, PathBuf)> {
        match self.bind_at(path) {
            None => Ok((self.root.clone(), path.to_owned())),
            Some((bind, below)) if bind.own => Ok((bind.source.clone(), below.to_owned())),
            Some((bind, _)) => {
                Err(io::Error::other(format!("{} is mounted from the node", bind.target.display())))
            }
        }
    }

    /// Whether the absolute `path` is outside a container's own file system.
    pub fn is_shared(&self, path: &Path) -> bool {
        self.bind_at(path).is_some() || self.shared.iter().any(|shared| path.starts_with(shared))
    }

    pub fn write(&self, file: &GivenFile, access: Access) -> Result<(), Failure> {
        file.write(access, || {
            let (base, below) = self.locate(&file.path)?;
            Ok((Folder::open(&base)?, below))
        })
    }

    fn bind_at<'a>(&self, path: &'a Path) -> Option<(&Bind, &'a Path)> {
        let inside = self
            .binds
            .iter()
            .filter_map(|bind| Some((bind, path.strip_prefix(&bind.target).ok()?)));
        inside.max_by_key(|(bind, _)| bind.target.components().count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leads_to_the_innermost_folder_and_never_into_a_mount() {
        let layout = Layout {
            root: "/data/root".into(),
            is_reused: false,
            shared: Vec::new(),
            binds: vec![
                Bind::foreign("/nfs/ada", "/home/ada", true),
                Bind::own("/data/v", "/home", true),
            ],
            workdir: "/job".into(),
        };
        let locate = |path: &str| layout.locate(&layout.absolute(path.as_ref())).ok();
        assert_eq!(locate("./a"), Some(("/data/root".into(), "/job/a".into())));
        assert_eq!(locate("../../../home/adam"), Some(("/data/v".into(), "adam".into())));
        assert_eq!(locate("/home/x/../ada/.profile"), None);
    }
}
