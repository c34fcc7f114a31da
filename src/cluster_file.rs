//! Reads the files that describe pools, machines and clusters.

use std::path::{Path, PathBuf};

use slotwise_plan::{Cluster, MAX_FILE_BYTES, Reading, read_cluster};

use crate::diagnostics;
use crate::failure::{Failure, Result};
use crate::text_file::read_text;

const DEMO: &str = include_str!("../examples/clusters/demo.yaml");

/// A described cluster, in place of a real one.
#[derive(Debug, clap::Args)]
#[group(multiple = false)]
pub struct Described {
    /// Use the pools and simulated nodes that this file describes
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// Use the built-in simulated cluster
    #[arg(long)]
    pub demo: bool,
}

impl Described {
    pub fn read(&self) -> Result<Option<Cluster>> {
        match &self.cluster {
            Some(path) => read(path, read_cluster).map(Some),
            None if self.demo => accept(Path::new("the demo"), DEMO, read_cluster(DEMO)).map(Some),
            None => Ok(None),
        }
    }

    /// Each has a data folder of its own by default, so that a demo never mixes with real runs.
    pub const fn folder_name(&self) -> &'static str {
        match self {
            Self { cluster: Some(_), .. } => "simulated",
            Self { demo: true, .. } => "demo",
            Self { .. } => "up",
        }
    }
}

/// Prints the file's warnings, or fails with its errors.
pub fn read<T>(path: &Path, reader: fn(&str) -> Reading<T>) -> Result<T> {
    let text = read_text(path, MAX_FILE_BYTES)?.text;
    accept(path, &text, reader(&text))
}

pub fn accept<T>(path: &Path, text: &str, reading: Reading<T>) -> Result<T> {
    let value = reading.value.ok_or_else(|| Failure::invalid(path, text, &reading.diagnostics))?;
    diagnostics::print(&path.display().to_string(), text, &reading.diagnostics);
    Ok(value)
}
