//! Builds the browser's half of the portal and embeds it, so that the binary needs no other file.

mod build {
    pub mod editor;
    pub mod embed;
    pub mod reorder;
    pub mod split;
    pub mod step;
    pub mod wasm;
}

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use build::{editor, embed, step, wasm};

fn main() -> ExitCode {
    match build_portal() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn build_portal() -> anyhow::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").context("cargo did not set OUT_DIR")?);
    let release = env::var("PROFILE").is_ok_and(|profile| profile == "release");

    let mut files = vec![stylesheet(&out)?];
    // Clippy runs build scripts too, and has no use for the browser's half.
    if step::setting("CLIPPY_ARGS").is_none() {
        // The quick step first, so that a missing npm is reported at once.
        files.extend(editor::bundle(&out)?);
        files.extend(wasm::build(&out, release)?);
    }
    embed::write_table(&out, &files, wasm::editor_module(release), release)
}

/// Joins the files of `style/`, which are written so that their order does not matter.
fn stylesheet(out: &Path) -> anyhow::Result<PathBuf> {
    step::watch(&["style"]);
    let mut css = Vec::new();
    for file in step::files_in(Path::new("style"))? {
        css.extend(step::read(&file)?);
    }
    let path = out.join("app.css");
    step::write(&path, &css)?;
    Ok(path)
}
