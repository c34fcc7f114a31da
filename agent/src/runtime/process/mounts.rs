//! Builds a task's view of the file system. Runs in the task's new mount namespace.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use nix::mount::{MntFlags, MsFlags, umount2};
use nix::sys::statvfs::statvfs;
use serde::{Deserialize, Serialize};
use slotwise_units::Bytes;

use super::mounting::{
    bind, detach_from_node, make_read_only, mount_proc, mount_root, mount_terminals, mount_tmpfs,
};
use super::scaffold::{MIXED, PRIVATE, Scaffold, is_private, show, unless_gone};
use crate::discovery::is_gpu_file;
use crate::error::about;
use crate::files::{Access, Folder};
use crate::runtime::{Account, Bind};

#[derive(Serialize, Deserialize)]
pub struct Mounts {
    pub root: PathBuf,
    /// Whether it is one of the [`Spares`](super::spares::Spares).
    pub is_reused: bool,
    /// Each after any that it lies in, and with an absolute source.
    pub binds: Vec<Bind>,
    pub hidden: Vec<PathBuf>,
    /// The only GPUs' device files that the task is to find. `None` leaves `/dev` as the node has it.
    pub gpu_files: Option<Vec<PathBuf>>,
    pub shared_memory: Bytes,
}

impl Mounts {
    /// Makes `root` this process's root, for a task that will run as `account`.
    pub fn enter(&self, account: Option<&Account>) -> io::Result<()> {
        detach_from_node()?;
        mount_root(&self.root)?;
        std::env::set_current_dir(&self.root)?;
        let root = Folder::open(&self.root)?.giving(account.map_or(Access::Agent, Account::access));
        for path in PRIVATE {
            root.make(path.as_ref())?;
        }
        // A mount point cannot be made in a read-only folder, so its parents become the task's own.
        for Bind { source, target, .. } in &self.binds {
            if !is_private(target) && !target.exists() {
                make_mount_point(&root, target, source).map_err(about(target.display()))?;
            }
        }
        Scaffold { hidden: &self.hidden, account, is_reused: self.is_reused }
            .fill(Path::new("/"))?;
        if let Some(gpu_files) = &self.gpu_files {
            show_devices("dev".as_ref(), gpu_files).map_err(about("/dev"))?;
        }
        mount_terminals("dev/pts".as_ref()).map_err(about("/dev/pts"))?;
        let revealed = Bind::foreign("/", "/", false).reveals(&self.hidden);
        revealed
            .iter()
            .filter(|(path, _)| !is_private(path))
            .try_for_each(|path| cover(&root, path))?;
        for wanted in &self.binds {
            self.attach(&root, wanted).map_err(about(wanted.source.display()))?;
        }
        mount_proc("proc".as_ref())?;
        let options = format!("mode=1777,size={}", self.shared_memory.0);
        mount_tmpfs("dev/shm".as_ref(), MsFlags::empty(), &options).map_err(about("/dev/shm"))?;

        nix::unistd::pivot_root(".", ".").map_err(about("pivot_root"))?;
        umount2(".", MntFlags::MNT_DETACH)?;
        std::env::set_current_dir("/")
    }

    /// Comes after the last use of a path with the agent's rights.
    pub fn unseal(&self, account: Option<&Account>) -> io::Result<()> {
        let Some(account) = account.filter(|_| self.is_reused) else { return Ok(()) };
        MIXED.iter().try_for_each(|path| Folder::create(path.as_ref(), account.access()).map(drop))
    }

    /// For when the task has ended. The next may start before the kernel has taken this one's
    /// namespace down, and needs the memory.
    pub fn free_shared_memory(&self) {
        if statvfs("/dev/shm").is_ok_and(|it| it.blocks_free() < it.blocks()) {
            let _ = umount2("/dev/shm", MntFlags::MNT_DETACH);
        }
    }

    /// Goes by descriptors, because another replica may be changing the volume that the target is in.
    fn attach(&self, root: &Folder, wanted: &Bind) -> io::Result<()> {
        let Bind { source, target, writable, .. } = wanted;
        if !source.exists() {
            return Err(io::Error::other("it does not exist on this node"));
        }
        make_mount_point(root, target, source)?;
        bind(source, &root.hold(target)?.path())?;
        if !writable {
            make_read_only(&root.hold(target)?.path())?;
        }
        wanted.reveals(&self.hidden).iter().try_for_each(|path| cover(root, path))
    }
}

/// Replaces `dev` with one that lacks the GPUs other than `gpu_files`, as a container's does.
fn show_devices(dev: &Path, gpu_files: &[PathBuf]) -> io::Result<()> {
    mount_tmpfs(dev, MsFlags::empty(), "mode=755,size=1m")?;
    // `ptmx` works only beside its own `pts`, so the task gets new ones.
    let is_common = |name: &Path| !is_gpu_file(name) && name != "pts" && name != "ptmx";
    let common = fs::read_dir("/dev")?.flatten().filter(|it| is_common(it.file_name().as_ref()));
    for theirs in common.map(|entry| entry.path()).chain(gpu_files.iter().cloned()) {
        let ours = dev.join(theirs.file_name().unwrap_or_default());
        let kind = fs::symlink_metadata(&theirs).map(|found| found.file_type());
        let shown = kind.and_then(|kind| show(&theirs, kind, &ours, None));
        unless_gone(shown).map_err(about(theirs.display()))?;
    }
    fs::create_dir(dev.join("pts"))?;
    symlink("pts/ptmx", dev.join("ptmx"))
}

fn make_mount_point(root: &Folder, target: &Path, source: &Path) -> io::Result<()> {
    if source.is_dir() {
        root.make(target).map(drop)
    } else {
        root.hold(target).map(drop).or_else(|_| root.create_file(target, 0o644).map(drop))
    }
}

/// Puts an empty folder or file over `path`, if the task could get there at all.
fn cover(root: &Folder, (path, is_folder): &(PathBuf, bool)) -> io::Result<()> {
    let covered = match root.hold(path) {
        Ok(held) if *is_folder => mount_tmpfs(&held.path(), MsFlags::MS_RDONLY, "mode=755"),
        Ok(held) => bind(Path::new("/dev/null"), &held.path()),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
            Ok(())
        }
        Err(error) => Err(error),
    };
    covered.map_err(about(path.display()))
}
