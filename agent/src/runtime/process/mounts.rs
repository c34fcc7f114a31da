//! Builds a task's view of the file system. Runs in the task's new mount namespace.

use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use nix::{NixPath, libc};
use serde::{Deserialize, Serialize};
use slotwise_units::Bytes;

use crate::discovery::is_gpu_file;
use crate::error::about;
use crate::files::{Access, Folder};
use crate::runtime::{Account, Bind};

/// The folders that a task has for itself. The node's `/run` holds sockets that lead out.
pub const PRIVATE: [&str; 8] =
    ["/home", "/job", "/osmo", "/proc", "/root", "/run", "/tmp", "/var/tmp"];

/// The mode of a folder that is only there to be mounted on. Nobody gives it to any other.
const MOUNT_POINT: u32 = 0o1500;

const NONE: Option<&str> = None;

pub fn is_private(path: &Path) -> bool {
    PRIVATE.iter().any(|private| path.starts_with(private))
}

#[derive(Serialize, Deserialize)]
pub struct Mounts {
    pub root: PathBuf,
    /// Each after any that it lies in.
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
        bind(&self.root, &self.root)?;
        // Otherwise mounting a folder that holds the root would bring along a copy of all this.
        mount(NONE, &self.root, NONE, MsFlags::MS_UNBINDABLE, NONE)?;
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
        self.fill(Path::new("/"), account)?;
        if let Some(gpu_files) = &self.gpu_files {
            show_devices(&self.root.join("dev"), gpu_files).map_err(about("/dev"))?;
        }
        mount_terminals(&self.root.join("dev/pts")).map_err(about("/dev/pts"))?;
        let revealed = Bind::foreign("/", "/", false).reveals(&self.hidden);
        revealed
            .iter()
            .filter(|(path, _)| !is_private(path))
            .try_for_each(|path| cover(&root, path))?;
        for wanted in &self.binds {
            self.attach(&root, wanted).map_err(about(wanted.source.display()))?;
        }
        mount_proc(&self.root.join("proc"))?;
        let options = format!("mode=1777,size={}", self.shared_memory.0);
        mount_tmpfs(&self.root.join("dev/shm"), MsFlags::empty(), &options)
            .map_err(about("/dev/shm"))?;

        std::env::set_current_dir(&self.root)?;
        nix::unistd::pivot_root(".", ".").map_err(about("pivot_root"))?;
        umount2(".", MntFlags::MNT_DETACH)?;
        std::env::set_current_dir("/")
    }

    /// For when the task has ended. The next may start before the kernel has taken this one's
    /// namespace down, and needs the memory.
    pub fn free_shared_memory(&self) {
        if statvfs("/dev/shm").is_ok_and(|it| it.blocks_free() < it.blocks()) {
            let _ = umount2("/dev/shm", MntFlags::MNT_DETACH);
        }
    }

    /// Adds to the task's `folder` all that the node's has and it lacks.
    fn fill(&self, folder: &Path, account: Option<&Account>) -> io::Result<()> {
        let hidden = self.hidden.iter().any(|hidden| hidden == folder);
        if hidden || is_private(folder) || !is_open_to(folder, account) {
            return Ok(());
        }
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (theirs, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            let ours = self.root.join(theirs.strip_prefix("/").unwrap_or(&theirs));
            let added = match fs::symlink_metadata(&ours) {
                Ok(own) if own.is_dir() && kind.is_dir() => self.fill(&theirs, account),
                Ok(_) => Ok(()),
                Err(_) => show(&theirs, &ours, kind),
            };
            match added {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(about(theirs.display())(error));
                }
                _ => {}
            }
        }
        Ok(())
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

/// Whether it is a folder that [`show`] made, which is empty. Only a task that has the agent's user can
/// make such a one, and that can keep the agent out of any folder.
pub fn is_mount_point(folder: &Metadata) -> bool {
    folder.mode() & 0o7777 == MOUNT_POINT && folder.uid() == geteuid().as_raw()
}

/// Makes the node's `theirs` appear at `ours`, read-only.
fn show(theirs: &Path, ours: &Path, kind: fs::FileType) -> io::Result<()> {
    if kind.is_symlink() {
        return symlink(fs::read_link(theirs)?, ours);
    }
    if kind.is_dir() {
        DirBuilder::new().mode(MOUNT_POINT).create(ours)
    } else {
        fs::write(ours, "")
    }?;
    bind(theirs, ours).and_then(|()| make_read_only(ours))
}

/// Replaces `dev` with one that lacks the GPUs other than `gpu_files`, as a container's does.
fn show_devices(dev: &Path, gpu_files: &[PathBuf]) -> io::Result<()> {
    mount_tmpfs(dev, MsFlags::empty(), "mode=755,size=1m")?;
    // `ptmx` works only beside its own `pts`, so the task gets new ones.
    let is_common = |name: &Path| !is_gpu_file(name) && name != "pts" && name != "ptmx";
    let common = fs::read_dir("/dev")?.flatten().filter(|it| is_common(it.file_name().as_ref()));
    for theirs in common.map(|entry| entry.path()).chain(gpu_files.iter().cloned()) {
        let ours = dev.join(theirs.file_name().unwrap_or_default());
        match fs::symlink_metadata(&theirs).and_then(|it| show(&theirs, &ours, it.file_type())) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(about(theirs.display())(error));
            }
            _ => {}
        }
    }
    fs::create_dir(dev.join("pts"))?;
    symlink("pts/ptmx", dev.join("ptmx"))
}

/// Tasks may be the same user, and on the node's own could open each other's shells' terminals.
fn mount_terminals(target: &Path) -> io::Result<()> {
    let (flags, options) = (MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC, "newinstance,ptmxmode=666");
    match mount(Some("devpts"), target, Some("devpts"), flags, Some(options)) {
        // The node has no terminals.
        Err(Errno::ENOENT) => Ok(()),
        mounted => Ok(mounted?),
    }
}

/// Mounts made from here on do not reach the node, while its own, such as autofs's, still arrive.
pub fn detach_from_node() -> io::Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE).map_err(about("mount"))
}

pub fn mount_proc(target: &Path) -> io::Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), target, Some("proc"), flags, NONE).map_err(about("/proc"))
}

/// Showing the entries of a folder one by one must not get a task past that folder's permissions.
fn is_open_to(folder: &Path, account: Option<&Account>) -> bool {
    let Some(account) = account else { return true };
    fs::metadata(folder).is_ok_and(|found| {
        let in_group = found.gid() == account.gid || account.groups.contains(&found.gid());
        let shift = if found.uid() == account.uid { 6 } else { 3 * u32::from(in_group) };
        found.mode() >> shift & 0o5 == 0o5
    })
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

fn mount_tmpfs(target: &Path, flags: MsFlags, options: &str) -> io::Result<()> {
    let flags = flags | MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    Ok(mount(Some("tmpfs"), target, Some("tmpfs"), flags, Some(options))?)
}

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    Ok(mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
}

/// With the mounts below it too, from Linux 5.12 on.
#[expect(unsafe_code, reason = "nix does not wrap mount_setattr")]
fn make_read_only(path: &Path) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the kernel only reads the path and the structure, which outlive the call.
    let status = path.with_nix_path(|path| unsafe {
        let (from, depth, size) = (libc::AT_FDCWD, libc::AT_RECURSIVE, size_of_val(&change));
        libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), depth, &raw const change, size)
    })?;
    match Errno::result(status) {
        Err(Errno::ENOSYS) => remount_read_only(path),
        result => Ok(result.map(drop)?),
    }
}

/// In a user namespace a remount must repeat the restrictions that the mount has.
fn remount_read_only(path: &Path) -> io::Result<()> {
    let present = statvfs(path)?.flags();
    let mut flags = MsFlags::MS_BIND | MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY;
    flags.set(MsFlags::MS_NOSUID, present.contains(FsFlags::ST_NOSUID));
    flags.set(MsFlags::MS_NODEV, present.contains(FsFlags::ST_NODEV));
    flags.set(MsFlags::MS_NOEXEC, present.contains(FsFlags::ST_NOEXEC));
    Ok(mount(NONE, path, NONE, flags, NONE)?)
}
