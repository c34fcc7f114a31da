//! Moving files in and out of folders that tasks can write in.

pub mod archive;
mod folder;
mod listing;
pub mod pipe;
pub mod selection;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

pub use folder::{Access, Entry, Folder};
pub use listing::{Listing, is_folder};
use regex_lite::Regex;

/// Chooses files by a regular expression that must match from the start of their relative path.
#[derive(Debug, Clone, Default)]
pub struct Filter(Option<Regex>);

impl Filter {
    pub fn new(regex: Option<&str>) -> io::Result<Self> {
        let compile = |regex| {
            Regex::new(regex)
                .map_err(|error| io::Error::other(format!("the regex `{regex}` is bad: {error}")))
        };
        regex.map(compile).transpose().map(Self)
    }

    pub fn keeps(&self, path: &Path) -> bool {
        self.0.as_ref().is_none_or(|regex| {
            regex.find(&path.to_string_lossy()).is_some_and(|found| found.start() == 0)
        })
    }
}
