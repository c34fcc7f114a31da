//! Logs, outputs and job folders, in an object store.
//!
//! An object cannot be appended to, so a blob is a row of objects, each named for the offset at
//! which it starts. That makes every upload resumable and every read able to start anywhere.

mod litter;
mod room;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes as Buffer;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload, UpdateVersion};
use slotwise_api::ByteRange;
use slotwise_units::{AttemptId, Bytes};

pub use self::litter::Litter;
use crate::model::Folder;
use crate::objects::Objects;
use crate::term::Term;

pub type Error = object_store::Error;
type Result<T> = std::result::Result<T, Error>;

/// A shorter last piece is rewritten with what follows it, so that a task that prints a line at a
/// time does not leave an object for each.
const SMALL_PIECE: Bytes = Bytes::kib(64);

#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blob {
    Log(AttemptId),
    Output(AttemptId),
    Folder(Folder),
}

impl Blob {
    fn prefix(&self) -> Path {
        let of_attempt = |id: &AttemptId, part: &str| {
            Path::from_iter(["runs", &id.run.to_string(), &id.to_string(), part])
        };
        match self {
            Self::Log(id) => of_attempt(id, "log"),
            Self::Output(id) => of_attempt(id, "output"),
            Self::Folder(Folder { uploader, id }) => {
                Path::from_iter(["folders", &uploader.to_string(), id])
            }
        }
    }

    fn piece(&self, start: u64) -> Path {
        self.prefix().join(format!("{start:020}"))
    }
}

/// The byte ranges of a blob's pieces, in order.
type Pieces = Vec<Range<u64>>;

fn length_of(pieces: &Pieces) -> u64 {
    pieces.last().map_or(0, |piece| piece.end)
}

fn fault(cause: String) -> Error {
    Error::Generic { store: "object store", source: cause.into() }
}

pub struct Blobs {
    store: Arc<dyn ObjectStore>,
    objects: Objects,
    term: Term,
    /// The blobs being written. Each has a lock that orders its appends, and is listed only once.
    open: Mutex<HashMap<Blob, Arc<tokio::sync::Mutex<Option<Pieces>>>>>,
}

impl Blobs {
    pub fn new(objects: Objects, term: Term) -> Self {
        Self { store: objects.store.clone(), objects, term, open: Mutex::default() }
    }

    #[cfg(test)]
    pub fn in_folder(folder: &std::path::Path) -> Result<Self> {
        Ok(Self::new(Objects::in_folder(folder)?, Term::default()))
    }

    /// Comes before each write and each deletion.
    async fn confirm_lead(&self) -> Result<()> {
        self.term.confirm().await.map_err(|error| fault(error.to_string()))
    }

    /// Adds the part of `data` that is new, if it leaves no gap, and returns the blob's length.
    pub async fn append(&self, blob: &Blob, offset: u64, data: Buffer) -> Result<Bytes> {
        let entry = self.open.lock().unwrap().entry(blob.clone()).or_default().clone();
        let mut known = entry.lock().await;
        // Taken, so that a write that fails or is dropped half-way leaves nothing stale behind.
        let mut pieces = match known.take() {
            Some(pieces) => pieces,
            None => self.list(blob).await?,
        };
        let length = length_of(&pieces);
        if let Some(repeated) = length.checked_sub(offset).filter(|&n| n < data.len() as u64) {
            let new = data.slice(repeated as usize..);
            self.check_room(Bytes(new.len() as u64))?;
            let end = length + new.len() as u64;
            let small = pieces.pop_if(|last| last.end - last.start < SMALL_PIECE.0);
            let (start, payload, seen) = match small {
                Some(last) => {
                    let (old, seen) = self.last_piece(blob, &last).await?;
                    (last.start, PutPayload::from_iter([old, new]), Some(seen))
                }
                None => (length, new.into(), None),
            };
            self.confirm_lead().await?;
            self.objects.put(&blob.piece(start), payload, seen).await?;
            pieces.push(start..end);
        }
        Ok(Bytes(length_of(known.insert(pieces))))
    }

    async fn last_piece(&self, blob: &Blob, known: &Range<u64>) -> Result<(Buffer, UpdateVersion)> {
        let found = self.store.get(&blob.piece(known.start)).await?;
        if found.meta.size != known.end - known.start {
            return Err(fault(format!("another server has written to {}", found.meta.location)));
        }
        let seen = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: None };
        Ok((found.bytes().await?, seen))
    }

    /// Says that no more appends are expected, and returns the final length.
    pub async fn close(&self, blob: &Blob) -> Result<Bytes> {
        let length = self.length(blob).await;
        // An append that is under way keeps the lock that orders it, whoever says this.
        let mut open = self.open.lock().unwrap();
        if open.get(blob).is_some_and(|entry| Arc::strong_count(entry) == 1) {
            open.remove(blob);
        }
        length
    }

    /// Zero for a blob that does not exist.
    pub async fn length(&self, blob: &Blob) -> Result<Bytes> {
        Ok(Bytes(length_of(&self.pieces(blob).await?)))
    }

    /// What the blob holds of `range` now, a piece at a time, and how long that is.
    pub async fn read(
        &self,
        blob: Blob,
        range: ByteRange,
    ) -> Result<(Bytes, BoxStream<'static, Result<Buffer>>)> {
        let reader = self.open(blob).await?;
        let from = range.offset;
        let to = from.saturating_add(range.limit.unwrap_or(u64::MAX)).min(reader.length());
        Ok((Bytes(to.saturating_sub(from)), reader.stream(from..to)))
    }

    pub async fn open(&self, blob: Blob) -> Result<Reader> {
        Ok(Reader { store: self.store.clone(), pieces: self.pieces(&blob).await?, blob })
    }

    pub async fn delete(&self, blob: &Blob) -> Result<()> {
        self.clear(&Litter::Blob(blob.clone())).await.map(drop)
    }

    async fn pieces(&self, blob: &Blob) -> Result<Pieces> {
        let entry = self.open.lock().unwrap().get(blob).cloned();
        if let Some(entry) = entry
            && let Some(pieces) = &*entry.lock().await
        {
            return Ok(pieces.clone());
        }
        self.list(blob).await
    }

    async fn list(&self, blob: &Blob) -> Result<Pieces> {
        let prefix = blob.prefix();
        if self.objects.surely_lacks(&prefix) {
            return Ok(Pieces::new());
        }
        let objects: Vec<_> = self.store.list(Some(&prefix)).try_collect().await?;
        let mut pieces: Pieces = objects
            .iter()
            .filter_map(|object| {
                let start: u64 = object.location.filename()?.parse().ok()?;
                Some(start..start + object.size)
            })
            .collect();
        pieces.sort_by_key(|piece| piece.start);
        Ok(pieces)
    }
}

/// A blob as it was when it was opened, for many reads with one listing of its pieces.
pub struct Reader {
    store: Arc<dyn ObjectStore>,
    blob: Blob,
    pieces: Pieces,
}

impl Reader {
    pub fn length(&self) -> u64 {
        length_of(&self.pieces)
    }

    /// As much of `range` as there is.
    pub async fn bytes(&self, range: Range<u64>) -> Result<Buffer> {
        Ok(self.stream(range).try_collect::<Vec<_>>().await?.concat().into())
    }

    fn stream(&self, Range { start, end }: Range<u64>) -> BoxStream<'static, Result<Buffer>> {
        let part = |piece: &Range<u64>| {
            let (from, to) = (start.max(piece.start), end.min(piece.end));
            (from < to)
                .then(|| (self.blob.piece(piece.start), from - piece.start..to - piece.start))
        };
        let (store, parts) = (self.store.clone(), self.pieces.iter().filter_map(part));
        let data = stream::iter(parts.collect::<Vec<_>>()).then(move |(path, within)| {
            let store = store.clone();
            async move { store.get_range(&path, within).await }
        });
        data.boxed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log() -> Blob {
        Blob::Log("1-0-0-1".parse().unwrap())
    }

    async fn read(blobs: &Blobs, offset: u64, limit: Option<u64>) -> Vec<u8> {
        let (length, data) = blobs.read(log(), ByteRange { offset, limit }).await.unwrap();
        let bytes = data.try_collect::<Vec<_>>().await.unwrap().concat();
        assert_eq!(length.0, bytes.len() as u64);
        bytes
    }

    #[tokio::test]
    async fn repeats_are_passed_over_and_gaps_refused_across_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        for (offset, data, length) in [(0, "abc", 3), (0, "abc", 3), (2, "cde", 5), (9, "z", 5)] {
            let blobs = Blobs::in_folder(folder.path()).unwrap();
            assert_eq!(blobs.append(&log(), offset, data.into()).await.unwrap(), Bytes(length));
        }
        assert_eq!(read(&Blobs::in_folder(folder.path()).unwrap(), 0, None).await, b"abcde");
    }

    #[tokio::test]
    async fn small_appends_share_pieces_and_any_range_reads_back() {
        let folder = tempfile::tempdir().unwrap();
        let blobs = Blobs::in_folder(folder.path()).unwrap();
        let all: Vec<u8> = (0..200_000u32).map(|n| (n % 251) as u8).collect();
        for (n, part) in all.chunks(10_000).enumerate() {
            blobs.append(&log(), n as u64 * 10_000, part.to_vec().into()).await.unwrap();
        }
        assert_eq!(blobs.list(&log()).await.unwrap().len(), 3);
        assert_eq!(read(&blobs, 69_990, Some(80_000)).await, all[69_990..149_990]);
        assert_eq!(read(&blobs, 199_999, None).await, all[199_999..]);
        assert_eq!(read(&blobs, 300_000, Some(5)).await, b"");
    }

    #[tokio::test]
    async fn nothing_is_written_or_deleted_once_the_lead_is_lost() {
        let folder = tempfile::tempdir().unwrap();
        let blobs = Blobs::in_folder(folder.path()).unwrap();
        blobs.append(&log(), 0, "abc".into()).await.unwrap();
        blobs.term.end();
        assert!(blobs.append(&log(), 3, "d".into()).await.is_err());
        assert!(blobs.delete(&log()).await.is_err());
        assert_eq!(read(&blobs, 0, None).await, b"abc");
    }

    #[tokio::test]
    #[ignore = "needs an S3 server: `./x test postgres` starts one and runs this"]
    async fn a_former_leaders_late_writes_undo_nothing_on_s3() {
        let bucket =
            std::env::var("SLOTWISE_TEST_S3").expect("`./x test postgres` starts a server");
        let objects =
            Objects::in_bucket(&format!("{bucket}/{}", crate::secrets::new_id())).unwrap();
        let [old, new] = [(); 2].map(|()| Blobs::new(objects.clone(), Term::default()));
        old.append(&log(), 0, "ab".into()).await.unwrap();
        let (_, seen) = old.last_piece(&log(), &(0..2)).await.unwrap();
        new.append(&log(), 2, "cdef".into()).await.unwrap();

        for seen in [Some(seen), None] {
            assert!(objects.put(&log().piece(0), "abc".into(), seen).await.is_err());
        }
        assert!(old.append(&log(), 2, "c".into()).await.is_err());
        assert_eq!(read(&old, 0, None).await, b"abcdef");
    }
}
