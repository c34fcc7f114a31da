use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::sys::stat::Mode;
use tempfile::TempDir;

use super::*;

/// A task's folder that holds a link to a folder outside it, a link to a file there, and a FIFO.
struct Scene {
    scratch: TempDir,
    task: Folder,
}

impl Scene {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path| scratch.path().join(path);
        let task = Folder::create(&at("task"), Access::Agent).unwrap();
        fs::create_dir(at("outside")).unwrap();
        fs::write(at("outside/key"), "private".repeat(100_000)).unwrap();
        fs::create_dir(at("task/models")).unwrap();
        fs::write(at("task/models/best.pt"), "weights").unwrap();
        fs::write(at("task/run.sh"), "true").unwrap();
        fs::set_permissions(at("task/run.sh"), fs::Permissions::from_mode(0o4755)).unwrap();
        symlink(at("outside"), at("task/door")).unwrap();
        symlink(at("outside/key"), at("task/key")).unwrap();
        nix::unistd::mkfifo(&at("task/fifo"), Mode::S_IRWXU).unwrap();
        Self { scratch, task }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.scratch.path().join(path)
    }

    fn packed(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        archive::pack(&self.task, &mut bytes).unwrap();
        bytes
    }

    fn copy(&self, regex: Option<&str>) -> Vec<String> {
        let copy = Folder::create(&self.at("copy"), Access::Agent).unwrap();
        copy.empty().unwrap();
        archive::unpack(&*self.packed(), &copy, &Filter::new(regex).unwrap()).unwrap();
        let mut paths = Vec::new();
        let mut note = |entry: &Entry| {
            paths.push(entry.path.display().to_string());
            Ok(())
        };
        copy.walk(&mut note).unwrap();
        paths
    }
}

#[test]
fn an_archive_keeps_links_as_links_and_leaves_out_fifos_and_set_uid() {
    let scene = Scene::new();
    assert_eq!(scene.copy(None), ["door", "key", "models", "models/best.pt", "run.sh"]);
    assert_eq!(fs::read_link(scene.at("copy/key")).unwrap(), scene.at("outside/key"));
    assert_eq!(fs::metadata(scene.at("copy/run.sh")).unwrap().permissions().mode() & 0o7777, 0o755);
    assert!(!String::from_utf8_lossy(&scene.packed()).contains("private"));
    assert_eq!(scene.packed(), scene.packed());
}

#[test]
fn a_filter_matches_from_the_start_of_the_path() {
    let scene = Scene::new();
    assert_eq!(scene.copy(Some(r".*\.pt$")), ["models", "models/best.pt"]);
    assert_eq!(scene.copy(Some("best|run")), ["run.sh"]);
    assert!(Filter::new(Some("(")).unwrap_err().to_string().contains("the regex `(` is bad"));
}

#[test]
fn nothing_is_read_or_written_through_a_link() {
    let scene = Scene::new();
    for path in ["key", "door/key", "../outside/key", "fifo"] {
        assert!(scene.task.open_file(Path::new(path)).is_err(), "{path}");
    }
    for path in ["door/new", "../outside/new"] {
        assert!(scene.task.create_file(Path::new(path), 0o644).is_err(), "{path}");
    }
    scene.task.create_file(Path::new("key"), 0o644).unwrap();
    assert!(Listing::at(&scene.task.path()).unwrap().size(|_| false).unwrap().0 < 100_000);
    scene.task.empty().unwrap();
    assert!(scene.task.is_empty().unwrap());
    assert_eq!(fs::read_dir(scene.at("outside")).unwrap().count(), 1);
    assert_eq!(fs::metadata(scene.at("outside/key")).unwrap().len(), 700_000);
}

#[test]
fn a_cut_archive_is_an_error() {
    let scene = Scene::new();
    let bytes = scene.packed();
    let cut = bytes.windows(7).position(|window| window == b"weights").unwrap() + 3;
    let copy = Folder::create(&scene.at("copy"), Access::Agent).unwrap();
    assert!(archive::unpack(&bytes[..cut], &copy, &Filter::default()).is_err());
}

#[test]
fn a_very_deep_tree_is_refused_by_a_walk_and_still_deleted() {
    let scene = Scene::new();
    let bottom = scene.task.make(Path::new(&"d/".repeat(3000))).unwrap();
    bottom.create_file(Path::new("last"), 0o644).unwrap();
    fs::set_permissions(bottom.path(), fs::Permissions::from_mode(0o000)).unwrap();
    assert!(
        Listing::at(&scene.task.path())
            .unwrap()
            .size(|_| false)
            .unwrap_err()
            .to_string()
            .contains("nested over 128 deep")
    );
    scene.task.empty().unwrap();
    assert!(scene.task.is_empty().unwrap());
}
