//! Deletes blobs, with one listing and as few requests as the store allows.

use std::fs;
use std::path::PathBuf;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use slotwise_units::{Bytes, RunKey};

use super::{Blob, Blobs, Error, Result};

/// Blobs that nothing refers to any more.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Litter {
    Blob(Blob),
    Logs(RunKey),
    Outputs(RunKey),
    /// Its logs and its outputs.
    Run(RunKey),
}

impl Litter {
    pub fn includes(&self, blob: &Blob) -> bool {
        match (self, blob) {
            (Self::Blob(own), _) => own == blob,
            (Self::Logs(run) | Self::Run(run), Blob::Log(id))
            | (Self::Outputs(run) | Self::Run(run), Blob::Output(id)) => id.run == *run,
            _ => false,
        }
    }

    /// Where its pieces are, and for some of a run's, the name of the folders that hold them.
    fn place(&self) -> (Path, Option<&'static str>) {
        let of_run = |run: &RunKey| Path::from_iter(["runs", &run.to_string()]);
        match self {
            Self::Blob(blob) => (blob.prefix(), None),
            Self::Logs(run) => (of_run(run), Some("log")),
            Self::Outputs(run) => (of_run(run), Some("output")),
            Self::Run(run) => (of_run(run), None),
        }
    }
}

impl Blobs {
    /// Returns how much there was. It may be repeated.
    pub async fn clear(&self, litter: &Litter) -> Result<Bytes> {
        self.open.lock().unwrap().retain(|blob, _| !litter.includes(blob));
        let (prefix, part) = litter.place();
        let mut pieces: Vec<_> = self.store.list(Some(&prefix)).try_collect().await?;
        if let Some(part) = part {
            pieces.retain(|piece| piece.location.parts().any(|name| name.as_ref() == part));
        }
        let size = pieces.iter().map(|piece| Bytes(piece.size)).sum();
        self.confirm_lead().await?;
        let paths = stream::iter(pieces).map(|piece| Ok(piece.location));
        let mut deletions = self.store.delete_stream(paths.boxed());
        while let Some(deletion) = deletions.next().await {
            if let Err(error) = deletion
                && !matches!(error, Error::NotFound { .. })
            {
                return Err(error);
            }
        }
        if let Some(root) = &self.objects.folder {
            let folder = root.join(prefix.as_ref());
            let _ = tokio::task::spawn_blocking(move || remove_folders(folder, part)).await;
        }
        Ok(size)
    }
}

/// A file system also has the folders themselves, and in them any write that a crash cut short,
/// which the store does not list. The store's own tidying would race with writes beside these.
fn remove_folders(folder: PathBuf, part: Option<&str>) {
    let Some(part) = part else { return drop(fs::remove_dir_all(folder)) };
    for attempt in fs::read_dir(&folder).into_iter().flatten().flatten() {
        let _ = fs::remove_dir_all(attempt.path().join(part));
        let _ = fs::remove_dir(attempt.path());
    }
    let _ = fs::remove_dir(folder);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn litter_takes_its_own_pieces_and_folders_and_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let blobs = Blobs::in_folder(folder.path()).unwrap();
        let [first, second, other] =
            ["1-0-0-1", "1-0-0-2", "12-0-0-1"].map(|it| it.parse().unwrap());
        let all = [Blob::Log(first), Blob::Log(second), Blob::Output(first), Blob::Log(other)];
        for blob in &all {
            blobs.append(blob, 0, "abc".into()).await.unwrap();
        }
        fs::write(folder.path().join("runs/1/1-0-0-2/log/00000000000000000003#1"), "cut").unwrap();
        for (litter, freed, left) in [
            (Litter::Logs(RunKey(1)), 6, [0, 0, 3, 3]),
            (Litter::Logs(RunKey(1)), 0, [0, 0, 3, 3]),
            (Litter::Outputs(RunKey(12)), 0, [0, 0, 3, 3]),
            (Litter::Outputs(RunKey(1)), 3, [0, 0, 0, 3]),
            (Litter::Run(RunKey(12)), 3, [0, 0, 0, 0]),
        ] {
            assert_eq!(blobs.clear(&litter).await.unwrap(), Bytes(freed));
            for (blob, length) in all.iter().zip(left) {
                assert_eq!(blobs.length(blob).await.unwrap(), Bytes(length), "{litter:?} {blob:?}");
            }
        }
        assert_eq!(folder.path().join("runs").read_dir().unwrap().count(), 0);
    }
}
