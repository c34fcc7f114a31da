//! Cuts out of a module what only `app/src/editor/later.rs` reaches, to be fetched when it is needed.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use wasm_split_cli_support::{Options, transform};

use super::step;

/// The script that fetches the rest, and the rest. The splitter names that for the split point.
pub const FILES: [&str; 2] = ["split.js", "split_later.wasm"];

/// Writes [`FILES`] into `folder`, and returns the module that is left. `script` is its bindings'.
pub fn split(compiled: &Path, folder: &Path, script: &str) -> Result<PathBuf> {
    let (input, left) = (step::read(compiled)?, folder.join("left.wasm"));
    let (link_name, main_module) = (format!("./{}", FILES[0]), format!("./{script}"));
    let mut options = Options::new(&input);
    (options.output_dir, options.main_out_path) = (folder, &left);
    (options.link_name, options.main_module) = (&link_name, &main_module);
    let made = transform(options).map_err(|error| anyhow!("cannot split the editor: {error:#}"))?;
    let made = made.split_modules;
    ensure!(made == [folder.join(FILES[1])], "the editor was split into other files: {made:?}");
    Ok(left)
}
