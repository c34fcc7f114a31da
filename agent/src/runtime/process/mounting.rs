//! The kinds of mount that a sandbox is made of.

use std::io;
use std::path::Path;

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::{NixPath, libc};

use crate::error::about;

const NONE: Option<&str> = None;

/// Makes `root` a mount. Unless that is unbindable, mounting a folder that holds it brings along a
/// copy of all that is mounted in it.
pub fn mount_root(root: &Path) -> io::Result<()> {
    bind(root, root)?;
    Ok(mount(NONE, root, NONE, MsFlags::MS_UNBINDABLE, NONE)?)
}

/// Tasks may be the same user, and on the node's own could open each other's shells' terminals.
pub fn mount_terminals(target: &Path) -> io::Result<()> {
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

pub fn mount_tmpfs(target: &Path, flags: MsFlags, options: &str) -> io::Result<()> {
    let flags = flags | MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    Ok(mount(Some("tmpfs"), target, Some("tmpfs"), flags, Some(options))?)
}

pub fn bind(source: &Path, target: &Path) -> io::Result<()> {
    Ok(mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
}

/// With the mounts below it too, from Linux 5.12 on.
#[expect(unsafe_code, reason = "nix does not wrap mount_setattr")]
pub fn make_read_only(path: &Path) -> io::Result<()> {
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
