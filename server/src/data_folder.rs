//! The server's folder on disk: private to its user, and used by one server at a time.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::Error;

pub struct DataFolder {
    root: PathBuf,
    /// The kernel releases this however the process ends.
    _lock: File,
}

impl DataFolder {
    pub fn open(root: &Path) -> Result<Self, Error> {
        let failed = |source| Error::File { path: root.to_owned(), source };
        // The folder may be one that the user made, open to others, so what we keep in it is
        // private by itself.
        for folder in [root, &root.join("database"), &root.join("objects")] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
        }
        let lock = private_file(&root.join("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { root: root.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(root.to_owned())),
            Err(TryLockError::Error(source)) => Err(failed(source)),
        }
    }

    pub fn objects(&self) -> PathBuf {
        self.root.join("objects")
    }

    /// The one line in the file `name`, if there is such a file.
    pub fn read_secret(&self, name: &str) -> Result<Option<String>, Error> {
        let path = self.root.join(name);
        match fs::read_to_string(&path) {
            Ok(text) => Ok(Some(text.trim().to_owned()).filter(|secret| !secret.is_empty())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(source) => Err(Error::File { path, source }),
        }
    }

    /// Writes the whole secret or, after a crash, none of it.
    pub fn write_secret(&self, name: &str, secret: &str) -> Result<(), Error> {
        let path = self.root.join(name);
        let write = || {
            let partial = path.with_extension("partial");
            let mut file = private_file(&partial)?;
            writeln!(file, "{secret}")?;
            file.sync_all()?;
            fs::rename(partial, &path)?;
            File::open(&self.root)?.sync_all()
        };
        write().map_err(|source| Error::File { path, source })
    }
}

pub fn database(root: &Path) -> PathBuf {
    root.join("database/slotwise.sqlite")
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)
}
