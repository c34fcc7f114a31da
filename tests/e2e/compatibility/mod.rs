//! Holds this version to what each release offered, as `tests/releases` has it on record.

mod api;
mod covering;
mod data;
mod exchange;
mod help;
mod newer;

use std::path::{Path, PathBuf};
use std::{env, fs};

fn releases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases")
}

fn releases() -> Vec<PathBuf> {
    let own = releases_folder().join(env!("CARGO_PKG_VERSION"));
    assert!(own.exists(), "this version is not on record: run scripts/record-release");
    releases_folder().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn read(release: &Path, name: &str) -> String {
    fs::read_to_string(release.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

#[track_caller]
fn assert_no_breaks(release: &Path, breaks: &[String]) {
    let (release, list) = (release.file_name().unwrap().display(), breaks.join("\n"));
    assert!(breaks.is_empty(), "this breaks release {release}; see docs/compatibility.md\n{list}");
}

/// `scripts/record-release` keeps the record. Otherwise this only keeps the recorder working.
#[test]
fn this_version_can_be_put_on_record() {
    let scratch = tempfile::tempdir().unwrap();
    let release = env::var_os("SLOTWISE_RECORD_TO").map_or(scratch.path().into(), PathBuf::from);
    for record in [api::record, help::record, data::record, exchange::record] {
        record(&release);
    }
}
