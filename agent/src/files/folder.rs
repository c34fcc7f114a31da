//! A folder whose contents are not to be trusted.
//!
//! The agent may be root, and a task can swap any of its files for a link at any moment. So a
//! folder is held by its descriptor, paths are resolved one name at a time, and no link is followed.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown, symlink};
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::libc::{O_DIRECTORY, O_NOFOLLOW, O_PATH};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};

use crate::error::about;

/// Bounds the stack and the descriptors that a walk needs.
pub const MAX_DEPTH: usize = 128;

pub fn too_deep() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("folders are nested over {MAX_DEPTH} deep"))
}

/// Who can use the files that the agent creates for a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The task runs as the agent does, or as root.
    Agent,
    Account {
        uid: u32,
        gid: u32,
    },
    /// For a user that cannot be given files. The data folder still keeps other users out.
    Everyone,
}

#[derive(Debug)]
pub struct Folder {
    handle: File,
    access: Access,
}

/// A file or folder that has been found but not opened.
pub struct Held(File);

impl Held {
    /// A path to this very file, for as long as it is held.
    pub fn path(&self) -> PathBuf {
        path_of(&self.0)
    }
}

/// Something met on a walk.
pub struct Entry<'a> {
    /// Relative to where the walk began.
    pub path: &'a Path,
    pub metadata: &'a Metadata,
    parent: &'a Folder,
    name: &'a OsStr,
}

impl Entry<'_> {
    pub fn open(&self) -> io::Result<File> {
        self.parent.open_file(Path::new(self.name)).map_err(about(self.path.display()))
    }

    pub fn link_target(&self) -> io::Result<PathBuf> {
        fs::read_link(self.parent.at(self.name))
    }
}

impl Folder {
    /// `path` itself must be one that no task can change.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { handle: pin(path, O_DIRECTORY)?, access: Access::Agent })
    }

    /// Creates the folder at `path`, which with all that is then created in it gets `access`.
    pub fn create(path: &Path, access: Access) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        Self { handle: File::open(path)?, access }.hand_over()
    }

    /// Gives `access` to all that is created in the folder from now on.
    pub fn giving(self, access: Access) -> Self {
        Self { access, ..self }
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { handle: self.handle.try_clone()?, access: self.access })
    }

    /// A path to this very folder, whatever is renamed meanwhile.
    pub fn path(&self) -> PathBuf {
        path_of(&self.handle)
    }

    /// The folder at `path`, which is read as starting here even if it is absolute.
    pub fn descend(&self, path: &Path) -> io::Result<Self> {
        self.follow(path, Self::child)
    }

    /// As [`Self::descend`], creating what is missing.
    pub fn make(&self, path: &Path) -> io::Result<Self> {
        self.follow(path, |folder, name| match mkdirat(&folder.handle, name, Mode::S_IRWXU) {
            Err(Errno::EEXIST) => folder.child(name),
            Err(error) => Err(error.into()),
            Ok(()) => folder.open_child(name, OFlag::O_RDONLY)?.hand_over(),
        })
    }

    fn follow(&self, path: &Path, step: fn(&Self, &OsStr) -> io::Result<Self>) -> io::Result<Self> {
        match names(path)?.split_first() {
            Some((first, rest)) => {
                rest.iter().try_fold(step(self, first)?, |it, name| step(&it, name))
            }
            None => self.try_clone(),
        }
    }

    /// Creates a file, in place of any file or link at `path`.
    pub fn create_file(&self, path: &Path, mode: u32) -> io::Result<File> {
        let (parent, name) = self.make_room(path)?;
        let file = OpenOptions::new().write(true).create_new(true).open(parent.at(name))?;
        if let Access::Account { uid, gid } = self.access {
            fchown(&file, Some(uid), Some(gid))?;
        }
        file.set_permissions(self.permissions(mode))?;
        Ok(file)
    }

    pub fn create_link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let (parent, name) = self.make_room(path)?;
        symlink(target, parent.at(name))?;
        match self.access {
            Access::Account { uid, gid } => lchown(parent.at(name), Some(uid), Some(gid)),
            Access::Agent | Access::Everyone => Ok(()),
        }
    }

    /// Opens a regular file. Anything else is refused unopened, as a FIFO would block.
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        let held = self.hold(path)?;
        if !held.0.metadata()?.is_file() {
            return Err(io::Error::new(ErrorKind::InvalidInput, "not a regular file"));
        }
        File::open(held.path())
    }

    /// Holds on to whatever is at `path`, unless it is a link.
    pub fn hold(&self, path: &Path) -> io::Result<Held> {
        let (parent, name) = split(path)?;
        let parent = self.descend(parent)?;
        let handle = pin(&parent.at(name), O_NOFOLLOW)?;
        if handle.metadata()?.is_symlink() {
            return Err(io::Error::new(ErrorKind::InvalidInput, "it is a link"));
        }
        Ok(Held(handle))
    }

    pub fn is_empty(&self) -> io::Result<bool> {
        Ok(fs::read_dir(self.path())?.next().is_none())
    }

    /// Visits everything below, in order of name, and each folder before its contents. What
    /// vanishes meanwhile is passed over.
    pub fn walk(&self, visit: &mut dyn FnMut(&Entry) -> io::Result<()>) -> io::Result<()> {
        self.walk_from(Path::new(""), visit)
    }

    /// Deletes the contents, however deep or write-protected.
    pub fn empty(&self) -> io::Result<()> {
        while !self.empty_below(self, 0)? {}
        Ok(())
    }

    /// Moves what is too deep up into `top`, and then returns false for another round.
    fn empty_below(&self, top: &Self, depth: usize) -> io::Result<bool> {
        self.unprotect();
        let mut done = true;
        for entry in self.list()? {
            let name = entry.file_name();
            // Most of a sandbox's folders were only mounted on, and so are empty.
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let how = if is_folder { UnlinkatFlags::RemoveDir } else { UnlinkatFlags::NoRemoveDir };
            if unlinkat(&self.handle, &*name, how).is_ok() {
                continue;
            }
            let path = self.at(&name);
            match self.child(&name) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(_) => fs::remove_file(path)?,
                Ok(child) if depth < MAX_DEPTH => {
                    done &= child.empty_below(top, depth + 1)?;
                    fs::remove_dir(path)?;
                }
                Ok(child) => {
                    child.unprotect();
                    let unique = format!("deep-{}", child.handle.metadata()?.ino());
                    fs::rename(path, top.at(unique.as_ref()))?;
                    done = false;
                }
            }
        }
        Ok(done)
    }

    /// Where this fails, so does the deletion that follows, and says why.
    fn unprotect(&self) {
        let _ = fs::set_permissions(self.path(), Permissions::from_mode(0o700));
    }

    fn walk_from(
        &self,
        prefix: &Path,
        visit: &mut dyn FnMut(&Entry) -> io::Result<()>,
    ) -> io::Result<()> {
        if prefix.components().count() > MAX_DEPTH {
            return Err(too_deep());
        }
        let harmless = [ErrorKind::NotFound, ErrorKind::NotADirectory];
        for entry in self.list().map_err(about(prefix.display()))? {
            let name = entry.file_name();
            let path = prefix.join(&name);
            let visited = entry.metadata().and_then(|metadata| {
                visit(&Entry { path: &path, metadata: &metadata, parent: self, name: &name })?;
                if metadata.is_dir() {
                    self.child(&name)?.walk_from(&path, visit)?;
                }
                Ok(())
            });
            match visited {
                Err(error) if !harmless.contains(&error.kind()) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<DirEntry>> {
        let mut entries = fs::read_dir(self.path())?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_cached_key(DirEntry::file_name);
        Ok(entries)
    }

    fn at(&self, name: &OsStr) -> PathBuf {
        self.path().join(name)
    }

    fn child(&self, name: &OsStr) -> io::Result<Self> {
        self.open_child(name, OFlag::O_PATH)
    }

    fn open_child(&self, name: &OsStr, how: OFlag) -> io::Result<Self> {
        let flags = how | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let handle = openat(&self.handle, name, flags, Mode::empty())?.into();
        Ok(Self { handle, access: self.access })
    }

    fn make_room<'a>(&self, path: &'a Path) -> io::Result<(Self, &'a OsStr)> {
        let (parent, name) = split(path)?;
        let parent = self.make(parent)?;
        match fs::remove_file(parent.at(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok((parent, name)),
        }
    }

    /// Of a folder that is really open, and not only held.
    fn hand_over(self) -> io::Result<Self> {
        if let Access::Account { uid, gid } = self.access {
            fchown(&self.handle, Some(uid), Some(gid))?;
        }
        self.handle.set_permissions(self.permissions(0o755)).map(|()| self)
    }

    /// Never set-uid, and always usable by the task.
    fn permissions(&self, mode: u32) -> Permissions {
        let mode = mode & 0o777 | 0o600;
        let shared = if self.access == Access::Everyone { (mode >> 6) * 0o011 } else { 0 };
        Permissions::from_mode(mode | shared)
    }
}

impl From<OwnedFd> for Folder {
    fn from(folder: OwnedFd) -> Self {
        Self { handle: folder.into(), access: Access::Agent }
    }
}

/// Holds on to a file without opening it.
fn pin(path: &Path, flags: i32) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(O_PATH | flags).open(path)
}

fn path_of(handle: &File) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

fn names(path: &Path) -> io::Result<Vec<&OsStr>> {
    let names = path.components().filter_map(|part| match part {
        Component::Normal(name) => Some(Ok(name)),
        Component::ParentDir => Some(Err(io::Error::other("the path leads out of its folder"))),
        _ => None,
    });
    names.collect()
}

fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    path.parent().zip(path.file_name()).ok_or_else(|| io::Error::other("the path names no file"))
}
