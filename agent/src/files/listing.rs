//! Looks through a task's folders with few system calls, as is done twice after every task.
//! Like a [`Folder`], it follows no link.

use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, RawDir, Stat, Uid};
use rustix::io::Errno;
use slotwise_units::Bytes;

use super::Folder;
use super::folder::{MAX_DEPTH, too_deep};

/// Looking at this many costs little more than a turn on another thread.
const FEW_ENTRIES: usize = 128;

pub struct Listing(OwnedFd);

pub fn is_folder(found: &Stat) -> bool {
    FileType::from_raw_mode(found.st_mode) == FileType::Directory
}

impl Listing {
    /// `path` itself must be one that no task can change.
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    pub fn child(&self, name: &CStr) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self(fs::openat(&self.0, name, flags, Mode::empty())?))
    }

    pub fn own_status(&self) -> io::Result<Stat> {
        Ok(fs::fstat(&self.0)?)
    }

    /// For one use. What vanishes meanwhile is passed over. It fails if there are more than `most`.
    pub fn entries(&self, most: usize) -> io::Result<Vec<(CString, Stat)>> {
        let (mut buffer, mut entries) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut names = RawDir::new(&self.0, &mut buffer);
        while let Some(entry) = names.next().transpose()? {
            let name = entry.file_name();
            if name == c"." || name == c".." {
                continue;
            }
            match fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT) => {}
                _ if entries.len() == most => return Err(io::Error::other("too many files")),
                found => entries.push((name.to_owned(), found?)),
            }
        }
        Ok(entries)
    }

    /// Whether it has an access list, or any other extended attribute than the system's labels.
    pub fn has_attributes(&self) -> io::Result<bool> {
        let mut names = [0; 256];
        let is_label = |name: &[u8]| name.is_empty() || name.starts_with(b"security.");
        match fs::flistxattr(&self.0, &mut names[..]) {
            Ok(length) => Ok(!names[..length].split(|&byte| byte == 0).all(is_label)),
            Err(Errno::RANGE) => Ok(true),
            Err(Errno::NOTSUP) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// For an agent that is root. It shuts every other user out, even one who has the folder open.
    pub fn seal(&self) -> io::Result<()> {
        fs::fchown(&self.0, Some(Uid::ROOT), Some(Gid::ROOT))?;
        Ok(fs::fchmod(&self.0, Mode::RWXU)?)
    }

    pub fn remove(&self, name: &CStr) -> io::Result<()> {
        let how = match self.child(name) {
            Ok(child) => Folder::from(child.0).empty().map(|()| AtFlags::REMOVEDIR)?,
            Err(_) => AtFlags::empty(),
        };
        Ok(fs::unlinkat(&self.0, name, how)?)
    }

    /// The disk space that the contents take, as far as the agent may read them, less the folders that
    /// `is_left_out` picks.
    pub fn size(&self, is_left_out: fn(&Stat) -> bool) -> io::Result<Bytes> {
        Tally { is_left_out, linked: HashSet::new(), allowance: usize::MAX }.size(self, 0)
    }

    /// The same, unless that takes more than a moment.
    pub fn size_if_small(&self, is_left_out: fn(&Stat) -> bool) -> Option<Bytes> {
        Tally { is_left_out, linked: HashSet::new(), allowance: FEW_ENTRIES }.size(self, 0).ok()
    }
}

struct Tally {
    is_left_out: fn(&Stat) -> bool,
    /// The files with several names that have been counted.
    linked: HashSet<u64>,
    /// How many more entries it may look at.
    allowance: usize,
}

impl Tally {
    fn size(&mut self, folder: &Listing, depth: usize) -> io::Result<Bytes> {
        const HARMLESS: [ErrorKind; 3] =
            [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::PermissionDenied];
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let (entries, mut size) = (folder.entries(self.allowance)?, Bytes::ZERO);
        self.allowance -= entries.len();
        for (name, found) in entries {
            let own = Bytes(512).times(found.st_blocks.unsigned_abs());
            if !is_folder(&found) {
                if found.st_nlink == 1 || self.linked.insert(found.st_ino) {
                    size += own;
                }
            } else if !(self.is_left_out)(&found) {
                size += own;
                match folder.child(&name).and_then(|child| self.size(&child, depth + 1)) {
                    Err(error) if HARMLESS.contains(&error.kind()) => {}
                    below => size += below?,
                }
            }
        }
        Ok(size)
    }
}
