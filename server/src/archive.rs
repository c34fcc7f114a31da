//! What is in a stored tar archive, found by stepping from header to header over the contents.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use slotwise_api::{EntryKind, FolderEntry};
use slotwise_units::Bytes;
use tokio::runtime::Handle;

use crate::app::off_thread;
use crate::blobs::{Blob, Blobs, Litter, Reader};
use crate::error::{Refusal, Result};
use crate::recent::Recent;

/// An index stops at this weight, which is some 150,000 files.
const HEAVIEST: usize = 24 << 20;
const ENTRY_WEIGHT: usize = 100;
/// One read brings the headers of many small files.
const READ_AHEAD: u64 = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub kind: EntryKind,
    /// Of its contents. Zero for all but files.
    pub size: Bytes,
    pub offset: u64,
    pub is_executable: bool,
}

#[derive(Debug, Default)]
pub struct Archive {
    /// By path, with no `/` at either end.
    pub entries: BTreeMap<String, Entry>,
    /// It has more entries than these.
    pub is_cut: bool,
    weight: usize,
}

impl Archive {
    fn read(tar: impl Read + Seek) -> io::Result<Self> {
        let mut archive = Self::default();
        for entry in tar::Archive::new(tar).entries_with_seek()? {
            if archive.weight > HEAVIEST {
                archive.is_cut = true;
                break;
            }
            let entry = entry?;
            let (kind, size) = match entry.header().entry_type() {
                tar::EntryType::Regular => (EntryKind::File, entry.size()),
                tar::EntryType::Directory => (EntryKind::Folder, 0),
                _ => (EntryKind::Link, 0),
            };
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
            if !names.is_empty() {
                archive.weight += path.len() + ENTRY_WEIGHT;
                let is_executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
                let (size, offset) = (Bytes(size), entry.raw_file_position());
                let found = Entry { kind, size, offset, is_executable };
                archive.entries.insert(names.join("/"), found);
            }
        }
        Ok(archive)
    }

    /// What is directly in a folder: folders first, then by name. `None` if there is no such folder.
    pub fn list(&self, folder: &str) -> Option<Vec<FolderEntry>> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut children = BTreeMap::<&str, (EntryKind, Bytes)>::new();
        for (path, entry) in self.entries.range(prefix.clone()..) {
            let Some(within) = path.strip_prefix(&prefix) else { break };
            let (name, kind) =
                within.split_once('/').map_or((within, entry.kind), |it| (it.0, EntryKind::Folder));
            children.entry(name).or_insert((kind, Bytes::ZERO)).1 += entry.size;
        }
        let is_folder = self.entries.get(folder).is_some_and(|it| it.kind == EntryKind::Folder);
        if children.is_empty() && !is_folder && !folder.is_empty() {
            return None;
        }
        let entry = |(name, (kind, size_bytes)): (&str, _)| FolderEntry {
            name: name.to_owned(),
            kind,
            size_bytes,
        };
        let mut entries: Vec<_> = children.into_iter().map(entry).collect();
        entries.sort_by_cached_key(|it| (it.kind != EntryKind::Folder, natural(&it.name)));
        Some(entries)
    }
}

/// A key by which `epoch-9` comes before `epoch-10`.
fn natural(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let rank = |run: &[u8]| if run[0].is_ascii_digit() { run.len() } else { usize::MAX };
    runs.map(|run| (rank(run), run.to_ascii_lowercase())).collect()
}

pub struct Archives(Recent<Blob, Option<Arc<Archive>>>);

impl Default for Archives {
    fn default() -> Self {
        Self(Recent::holding(Bytes::mib(48), |it| it.as_ref().map_or(0, |it| it.weight)))
    }
}

impl Archives {
    pub fn forget(&self, litter: &Litter) {
        self.0.forget(|blob| litter.includes(blob));
    }

    /// `blob` must be complete, as its index is kept.
    pub async fn index(&self, blobs: &Blobs, blob: Blob) -> Result<Arc<Archive>> {
        let mut kept = self.0.entry(blob.clone()).await;
        if let Some(archive) = &*kept {
            return Ok(archive.clone());
        }
        let (blob, runtime) = (blobs.open(blob).await?, Handle::current());
        let file = BlobFile { blob, runtime, position: 0, ahead: bytes::Bytes::new() };
        // It is kept from within the work, which goes on if the request is given up.
        let read = move || Archive::read(file).map(|it| kept.insert(Arc::new(it)).clone());
        off_thread(read).await?.map_err(|error| match error.downcast::<crate::blobs::Error>() {
            Ok(storage) => storage.into(),
            Err(error) => Refusal::invalid(format!("the archive cannot be read: {error}")),
        })
    }
}

/// A blob as a file, for a thread that may block.
struct BlobFile {
    blob: Reader,
    runtime: Handle,
    position: u64,
    /// What follows `position`.
    ahead: bytes::Bytes,
}

impl Read for BlobFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() {
            let wanted = self.position..self.position.saturating_add(READ_AHEAD);
            self.ahead =
                self.runtime.block_on(self.blob.bytes(wanted)).map_err(io::Error::other)?;
        }
        let count = self.ahead.as_ref().read(buffer)?;
        self.seek_relative(count as i64).map(|()| count)
    }
}

impl Seek for BlobFile {
    /// Only onwards, which is all that reading an archive needs.
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Current(step @ 0..) = to else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        self.ahead = self.ahead.slice(self.ahead.len().min(step as usize)..);
        self.position = self.position.saturating_add(step as u64);
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(files: &[(&str, &[u8])]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (path, contents) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(contents.len() as u64);
            builder.append_data(&mut header, path, *contents).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn a_folder_lists_its_own_entries_in_the_order_that_people_count() {
        let paths = ["./e-10.pt", "e-9.pt", "logs/a/x", "logs/b", "logs.txt", "logs0"];
        let tar = packed(&paths.map(|path| (path, &b"abc"[..])));
        let archive = Archive::read(io::Cursor::new(tar)).unwrap();
        let list = |folder| {
            let entry = |it: &FolderEntry| format!("{}:{}", it.name, it.size_bytes.0);
            archive.list(folder).map(|all| all.iter().map(entry).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(list("").unwrap(), "logs:6 e-9.pt:3 e-10.pt:3 logs0:3 logs.txt:3");
        assert_eq!(list("logs").unwrap(), "a:3 b:3");
        assert_eq!([list("log"), list("logs/b"), list("..")], [None, None, None]);
    }

    #[tokio::test]
    async fn contents_are_never_read_and_the_index_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let blobs = Blobs::in_folder(folder.path()).unwrap();
        let blob = Blob::Output("1-0-0-1".parse().unwrap());
        let long_name = "größe-".repeat(40);
        let tar = packed(&[("weights", &vec![7; 1 << 20]), (&long_name, b"after")]);
        for (piece, offset) in tar.chunks(1 << 18).zip((0..).step_by(1 << 18)) {
            blobs.append(&blob, offset, piece.to_vec().into()).await.unwrap();
        }
        let middle = format!("runs/1/1-0-0-1/output/{:020}", 1 << 19);
        std::fs::remove_file(folder.path().join(middle)).unwrap();

        let archives = Archives::default();
        let Entry { offset, size, .. } =
            archives.index(&blobs, blob.clone()).await.unwrap().entries[&long_name];
        assert_eq!(tar[offset as usize..][..size.0 as usize], *b"after");
        blobs.delete(&blob).await.unwrap();
        assert_eq!(archives.index(&blobs, blob).await.unwrap().entries.len(), 2);
    }
}
