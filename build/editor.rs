//! Bundles CodeMirror with our glue. It works on a copy, as a build must not write to its sources.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::step;

const SOURCES: &str = "app/editor/src";
const MANIFESTS: [&str; 2] = ["app/editor/package.json", "app/editor/package-lock.json"];

const NO_NPM: &str = "npm was not found, and the portal's editor is bundled with it.
Install Node.js 18 or later, with npm: `sudo apt install nodejs npm`, `brew install node`, \
or from https://nodejs.org. Only the build needs it.";

pub fn bundle(out: &Path) -> Result<[PathBuf; 5]> {
    step::watch(&[SOURCES]);
    step::watch(&MANIFESTS);
    let manifests = MANIFESTS.map(PathBuf::from).to_vec();
    let inputs = [manifests.clone(), step::files_in(Path::new(SOURCES))?].concat();
    for input in &inputs {
        step::write(&out.join(input), &step::read(input)?)?;
    }

    let copy = out.join("app/editor");
    step::unless_done(&copy.join("installed"), &step::fingerprint(&manifests)?, || {
        npm(&copy, &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])
    })?;
    step::unless_done(&copy.join("bundled"), &step::fingerprint(&inputs)?, || {
        npm(&copy, &["run", "bundle"])
    })?;
    // `chunk.js` is esbuild's name for what `editor.js` and `later.js` share.
    Ok(["editor.js", "chunk.js", "later.js", "terminal.js", "worker.js"]
        .map(|name| copy.join(name)))
}

fn npm(folder: &Path, args: &[&str]) -> Result<()> {
    ensure!(Command::new("npm").arg("--version").output().is_ok(), NO_NPM);
    let what = format!("`npm {}`", args.join(" "));
    step::run(Command::new("npm").args(args).current_dir(folder), &what)
}
