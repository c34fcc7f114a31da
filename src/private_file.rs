//! Writes a file that holds a secret.

use std::io::Write;
use std::path::Path;

use anyhow::Context;

/// It is private from its first byte, and replaces the old one whole.
pub fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || -> anyhow::Result<()> {
        let path = std::path::absolute(path)?;
        let mut partial = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        writeln!(partial, "{text}")?;
        partial.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
