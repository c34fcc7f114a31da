//! Shows the node's files in a task's root, each on a mount point of its own.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, FileType};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use rustix::fs::Stat;

use super::mounting::{bind, make_read_only};
use crate::error::about;
use crate::runtime::Account;

/// The folders that a task has for itself. The node's `/run` holds sockets that lead out.
pub const PRIVATE: [&str; 8] =
    ["/home", "/job", "/osmo", "/proc", "/root", "/run", "/tmp", "/var/tmp"];
/// Those that lead to a private one, and so have the node's entries beside the task's. Deepest first.
pub const MIXED: [&str; 2] = ["/var", "/"];

/// The mode of a folder that is only there to be mounted on. Nobody gives it to any other.
const MOUNT_POINT: u32 = 0o1500;

pub fn is_private(path: &Path) -> bool {
    PRIVATE.iter().any(|private| path.starts_with(private))
}

/// Whether it is a folder that [`show`] made, which is empty. Only a task that has the agent's user can
/// make such a one, and that can keep the agent out of any folder.
pub fn is_mount_point(folder: &Stat) -> bool {
    folder.st_mode & 0o7777 == MOUNT_POINT && folder.st_uid == geteuid().as_raw()
}

/// The task's root must be the working folder.
pub struct Scaffold<'a> {
    pub hidden: &'a [PathBuf],
    pub account: Option<&'a Account>,
    /// Whether all that the root has outside the private folders was made for an earlier task's view.
    pub is_reused: bool,
}

impl Scaffold<'_> {
    /// Adds to the task's `folder` all that the node's has and it lacks.
    pub fn fill(&self, folder: &Path) -> io::Result<()> {
        if is_private(folder) {
            return Ok(());
        }
        let own_folder = Path::new(".").join(folder.strip_prefix("/").unwrap_or(folder));
        let (mut present, mut left_over) = (BTreeMap::new(), BTreeMap::new());
        for entry in fs::read_dir(&own_folder)? {
            let (name, kind) = entry.and_then(|it| Ok((it.file_name(), it.file_type()?)))?;
            let path = folder.join(&name).into_os_string();
            let is_own = !self.is_reused || PRIVATE.iter().chain(&MIXED).any(|it| path == *it);
            if is_own { &mut present } else { &mut left_over }.insert(name, kind);
        }
        let is_shown = !self.hidden.iter().any(|it| it == folder) && self.may_read(folder);
        let listing = is_shown.then(|| fs::read_dir(folder).ok()).flatten();
        for entry in listing.into_iter().flatten().flatten() {
            let (name, theirs, Ok(kind)) = (entry.file_name(), entry.path(), entry.file_type())
            else {
                continue;
            };
            let added = match present.get(&name) {
                Some(own) if own.is_dir() && kind.is_dir() => self.fill(&theirs),
                Some(_) => Ok(()),
                None => show(&theirs, kind, &own_folder.join(&name), left_over.remove(&name)),
            };
            unless_gone(added).map_err(about(theirs.display()))?;
        }
        left_over.into_iter().try_for_each(|(name, kind)| remove(&own_folder.join(name), kind))
    }

    /// Showing the entries of a folder one by one must not get a task past that folder's permissions.
    fn may_read(&self, folder: &Path) -> bool {
        let Some(account) = self.account else { return true };
        fs::metadata(folder).is_ok_and(|found| {
            let in_group = found.gid() == account.gid || account.groups.contains(&found.gid());
            let shift = if found.uid() == account.uid { 6 } else { 3 * u32::from(in_group) };
            found.mode() >> shift & 0o5 == 0o5
        })
    }
}

/// Makes the node's `theirs`, which is of this `kind`, appear at `ours`, read-only. `earlier` is the
/// kind of what is at `ours` already.
pub fn show(
    theirs: &Path,
    kind: FileType,
    ours: &Path,
    earlier: Option<FileType>,
) -> io::Result<()> {
    let target = kind.is_symlink().then(|| fs::read_link(theirs)).transpose()?;
    let serves = |earlier: FileType| match &target {
        Some(target) => fs::read_link(ours).is_ok_and(|found| found == *target),
        None if kind.is_dir() => earlier.is_dir(),
        None => earlier.is_file(),
    };
    if !earlier.is_some_and(serves) {
        earlier.map_or(Ok(()), |earlier| remove(ours, earlier))?;
        match &target {
            Some(target) => symlink(target, ours),
            None if kind.is_dir() => DirBuilder::new().mode(MOUNT_POINT).create(ours),
            None => fs::write(ours, ""),
        }?;
    }
    match target {
        Some(_) => Ok(()),
        None => bind(theirs, ours).and_then(|()| make_read_only(ours)),
    }
}

/// What vanishes from the node while it is being shown is not missed.
pub fn unless_gone(shown: io::Result<()>) -> io::Result<()> {
    shown.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn remove(path: &Path, kind: FileType) -> io::Result<()> {
    if kind.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) }
}
