//! `slotwise validate` as it is typed, and the job files that the project ships.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use slotwise_spec::Encoding;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The exit status, and the report on each file.
fn validate(folder: &Path, args: &[&str]) -> (i32, Vec<Value>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_slotwise"));
    let output =
        command.current_dir(folder).args(["validate", "--json"]).args(args).output().unwrap();
    let reports =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap);
    (output.status.code().unwrap(), reports.collect())
}

#[track_caller]
fn assert_clean(path: &Path) {
    let (status, reports) = validate(Path::new(ROOT), &[path.to_str().unwrap()]);
    assert_eq!((status, &reports[0]["diagnostics"]), (0, &json!([])), "{}", path.display());
}

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn every_example_is_clean() {
    let workflows = entries("examples/workflows")
        .filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    let examples: Vec<_> = workflows
        .chain(entries("examples").filter(|path| path.join("config.yaml").exists()))
        .collect();
    assert!(examples.len() >= 4);
    examples.iter().for_each(|path| assert_clean(path));
}

#[test]
fn every_job_in_the_manual_is_clean() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for page in [
        include_str!("../docs/getting-started.md"),
        include_str!("../docs/workflows.md"),
        include_str!("../docs/job-configs.md"),
    ] {
        for block in page.split("```yaml\n").skip(1) {
            fs::write(&file, block.split_once("```").unwrap().0).unwrap();
            assert_clean(file.path());
        }
    }
}

#[test]
fn the_report_has_each_tasks_figures() {
    let (status, reports) = validate(
        Path::new(ROOT),
        &["--set", "shards=1", "--set-env", "A=1", "B=2", "examples/workflows/pipeline.yaml"],
    );
    assert_eq!(
        (status, &reports[0]["format"], &reports[0]["name"]),
        (0, &json!("workflow"), &json!("pipeline"))
    );
    let expected = json!({
        "name": "total", "group": "total", "image": "alpine:3.20", "command": ["sh", "/tmp/total.sh"],
        "environment": {"A": "1", "B": "2"}, "replicas": 1, "min_available": 1, "cpu_millis": 500,
        "memory_bytes": 256 << 20, "storage_bytes": null, "gpus": null, "gpu_model": null, "platform": null,
        "after": ["shard-0"], "shared_volume_bytes": null, "dependencies": [],
    });
    assert_eq!(reports[0]["tasks"][1], expected);
}

#[test]
fn a_file_that_cannot_be_read_is_reported_and_the_rest_are_checked() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("latin.yaml"), b"# caf\xe9\n").unwrap();
    fs::File::create(folder.path().join("huge.yaml")).unwrap().set_len(1 << 32).unwrap();
    let good = format!("{ROOT}/examples/estimate-pi");
    let (status, reports) =
        validate(folder.path(), &["gone.yaml", ".", "latin.yaml", "huge.yaml", &good]);
    let codes: Value =
        reports.iter().map(|report| report["diagnostics"][0]["code"].clone()).collect();
    assert_eq!(
        (status, codes),
        (1, json!(["unreadable-file", "unreadable-file", "encoding", "file-too-large", null]))
    );
    assert_eq!(reports[4]["name"], "estimate-pi");
}

#[test]
fn fix_keeps_comments_line_ends_encoding_and_links() {
    let folder = tempfile::tempdir().unwrap();
    let (file, utf16) =
        (folder.path().join("real.yaml"), Encoding::Utf16 { big_endian: false, has_mark: true });
    let text = "# café\r\nresources: {cpu: 1, memory: 1}\r\nreplica: 2  # two\r\n";
    fs::write(&file, utf16.encode(text)).unwrap();
    std::os::unix::fs::symlink(&file, folder.path().join("config.yaml")).unwrap();
    assert_eq!(validate(folder.path(), &["."]).0, 1);
    let (status, reports) = validate(folder.path(), &["--fix", "."]);
    assert_eq!((status, &reports[0]["fixed"]), (0, &json!(1)));
    assert_eq!(fs::read(file).unwrap(), utf16.encode(&text.replace("replica", "replicas")));
}
