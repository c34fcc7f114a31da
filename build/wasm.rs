//! Compiles `app/` to WebAssembly with a nested cargo, and generates its JavaScript bindings.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasm_bindgen_cli_support::Bindgen;

use super::reorder::reorder;
use super::{split, step};

const TARGET: &str = "wasm32-unknown-unknown";

const NO_TOOLCHAIN: &str = "the portal needs Rust's wasm32-unknown-unknown target. Do one of these:
  - run `rustup target add wasm32-unknown-unknown`
  - run `./x up` once in a clone of Slotwise, which installs it even without rustup
  - set SLOTWISE_WASM_RUSTC to a rustc that has the target";

/// One WebAssembly file, with the script that loads it.
struct Module {
    name: &'static str,
    features: &'static str,
}

impl Module {
    fn is_split(&self) -> bool {
        self.features.split(',').any(|feature| feature == "split")
    }

    fn files(&self, folder: &Path) -> Vec<PathBuf> {
        let own = [format!("{}.js", self.name), format!("{}_bg.wasm", self.name)];
        let later = split::FILES.into_iter().filter(|_| self.is_split());
        own.iter().map(String::as_str).chain(later).map(|name| folder.join(name)).collect()
    }
}

/// The editor apart, so that it is quick to load. Compiling once matters more in a debug build.
const RELEASE: &[Module] = &[
    Module { name: "app", features: "hydrate" },
    Module { name: "edit", features: "csr,editor,split" },
];
const DEBUG: &[Module] = &[Module { name: "app", features: "hydrate,editor" }];

pub fn editor_module(release: bool) -> &'static str {
    if release { "edit" } else { "app" }
}

pub fn build(out: &Path, release: bool) -> Result<Vec<PathBuf>> {
    step::watch(&["app/src", "app/Cargo.toml", "crates", "Cargo.toml", "Cargo.lock"]);
    let (modules, profile) = if release { (RELEASE, "wasm-release") } else { (DEBUG, "wasm-dev") };
    let mut files = Vec::new();
    for module in modules {
        // Each is compiled to the same file, so its bindings are made before the next one is.
        let compiled = compile(out, module, profile)?;
        let folder = out.join("bindings").join(module.name);
        step::unless_done(&folder.join("generated"), &step::last_written(&compiled)?, || {
            finish(module, &compiled, &folder, release)
        })?;
        files.extend(module.files(&folder));
    }
    Ok(files)
}

fn finish(module: &Module, compiled: &Path, folder: &Path, release: bool) -> Result<()> {
    let script = format!("{}.js", module.name);
    let left = module.is_split().then(|| split::split(compiled, folder, &script)).transpose()?;
    Bindgen::new()
        .input_path(left.as_deref().unwrap_or(compiled))
        .out_name(module.name)
        .web(true)?
        .omit_default_module_path(false)
        // What was split off shares the memory, the table and the stack.
        .keep_lld_exports(module.is_split())
        .remove_name_section(!release)
        .remove_producers_section(true)
        .generate(folder)
        .context("cannot generate the portal's JavaScript bindings")?;
    for file in module.files(folder) {
        if release && file.extension().is_some_and(|extension| extension == "wasm") {
            step::write(&file, &reorder(&step::read(&file)?)?)?;
        }
    }
    Ok(())
}

fn compile(out: &Path, module: &Module, profile: &str) -> Result<PathBuf> {
    // The outer cargo holds the lock on its own folder, so sharing that would never end.
    let target = out.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists());
    let target = target.unwrap_or(out).join("wasm");

    let mut cargo = Command::new(env::var_os("CARGO").context("cargo did not set CARGO")?);
    cargo
        .args(["rustc", "--locked", "--package", "slotwise-app", "--lib", "--crate-type", "cdylib"])
        .args(["--features", module.features, "--target", TARGET, "--profile", profile])
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_BUILD_BUILD_DIR", &target)
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags())
        .env("RUSTC", find_rustc()?)
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    if module.is_split() {
        // The splitter follows these to learn what reaches what.
        cargo.args(["--", "-Clink-arg=--emit-relocs"]);
    }
    // These describe the outer build, and would mislead the build scripts of the inner one.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_FEATURE_") || text.starts_with("CARGO_CFG_") {
            cargo.env_remove(&name);
        }
    }
    step::run(&mut cargo, "the portal's WebAssembly build")?;
    Ok(target.join(TARGET).join(profile).join("slotwise_app.wasm"))
}

/// The host's flags may name its linker, so none is passed on but the one that hydration needs to
/// be the same on both sides.
fn rustflags() -> &'static str {
    match env::var_os("CARGO_CFG_ERASE_COMPONENTS") {
        Some(_) => "--cfg\u{1f}erase_components",
        None => "",
    }
}

fn find_rustc() -> Result<PathBuf> {
    let current = PathBuf::from(env::var_os("RUSTC").context("cargo did not set RUSTC")?);
    if has_target(&current) {
        return Ok(current);
    }
    if let Some(chosen) = step::setting("SLOTWISE_WASM_RUSTC").filter(|path| !path.is_empty()) {
        let chosen = PathBuf::from(chosen);
        ensure!(
            has_target(&chosen),
            "SLOTWISE_WASM_RUSTC is {}, which is not a rustc with the {TARGET} target",
            chosen.display()
        );
        return Ok(chosen);
    }
    let cache = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    cache
        .or_else(|| env::home_dir().map(|home| home.join(".cache")))
        .map(|cache| cache.join("slotwise/wasm-toolchain/bin/rustc"))
        .filter(|rustc| has_target(rustc))
        .context(NO_TOOLCHAIN)
}

fn has_target(rustc: &Path) -> bool {
    let answer =
        Command::new(rustc).args(["--print", "target-libdir", "--target", TARGET]).output();
    answer.is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_dir())
}
