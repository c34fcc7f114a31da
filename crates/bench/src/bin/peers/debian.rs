//! The Debian root in which Slurm and HTCondor are installed.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::peer::output;

/// Who runs commands there, and in which folder.
pub struct Root {
    path: PathBuf,
    user: &'static str,
    folder: &'static str,
    settings: Vec<String>,
}

impl Root {
    pub fn at(path: PathBuf) -> Self {
        Self { path, user: "root", folder: "/", settings: Vec::new() }
    }

    /// Makes `folder` anew, for `user` to run commands in with one more variable.
    pub fn enter(self, user: &'static str, folder: &'static str, setting: String) -> Result<Self> {
        self.run(&["rm", "-rf", folder])?;
        self.run(&["install", "--directory", "--owner", user, folder])?;
        Ok(Self { user, folder, settings: vec![setting], ..self })
    }

    pub fn run(&self, words: &[&str]) -> Result<String> {
        let mut command = Command::new("chroot");
        command.arg(format!("--userspec={0}:{0}", self.user)).arg(&self.path);
        command.args(["env", "-i", "-C", self.folder, "PATH=/usr/bin:/usr/sbin"]);
        output(command.args(&self.settings).args(words))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.file(name), text)?)
    }

    /// Empty if it does not exist yet.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap_or_default()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.path.join(self.folder.trim_start_matches('/')).join(name)
    }
}
