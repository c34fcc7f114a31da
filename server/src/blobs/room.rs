//! Keeps logs and files from taking the last of a disk. Deleting them begins with a commit, so a
//! database that had no room left could never make any.

use std::io;

use nix::sys::statvfs::statvfs;
use slotwise_units::Bytes;

use super::{Blobs, Error, Result};

const LEAST_RESERVE: Bytes = Bytes::mib(16);
const MOST_RESERVE: Bytes = Bytes::gib(1);

impl Blobs {
    pub(super) fn check_room(&self, wanted: Bytes) -> Result<()> {
        let disk = self.objects.folder.as_deref().and_then(|folder| statvfs(folder).ok());
        let Some(disk) = disk else { return Ok(()) };
        let block = Bytes(disk.fragment_size());
        let reserve = block.times(disk.blocks() / 100).clamp(LEAST_RESERVE, MOST_RESERVE);
        // Some network file systems give no size at all.
        if disk.blocks() == 0 || block.times(disk.blocks_available()) >= reserve + wanted {
            return Ok(());
        }
        let cause = format!("the disk is full, apart from {reserve} that is kept for the database");
        let source = Box::new(io::Error::new(io::ErrorKind::StorageFull, cause));
        Err(Error::Generic { store: "object store", source })
    }
}
