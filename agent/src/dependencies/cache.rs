//! Installed dependencies, shared by the attempts on a node.
//!
//! Each installation has a folder of its own, and counts only once the file named for its key names
//! that folder. So one that is interrupted is never used, and harms no other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use slotwise_units::{Bytes, Timestamp};
use tokio::sync::{Mutex as Turn, OwnedMutexGuard};

use crate::files::{Access, Folder, Listing};
use crate::housekeeping::{Cached, surplus};
use crate::store::{Place, Store, read_json, remove_tree, write_json};
use crate::{CacheLimits, blocking};

/// The record in which an attempt names the installation that it uses.
const IN_USE: &str = "dependencies.json";

pub struct Cache {
    path: PathBuf,
    /// By the file that is named for the key.
    turns: Mutex<BTreeMap<PathBuf, Weak<Turn<()>>>>,
    /// A finished installation never changes, so it is measured once.
    sizes: Mutex<BTreeMap<PathBuf, Bytes>>,
}

/// One attempt's turn at one key. Replicas that start together wait for the first one's result.
pub struct Entry {
    pointer: PathBuf,
    claim: PathBuf,
    _turn: OwnedMutexGuard<()>,
}

impl Cache {
    pub fn new(path: PathBuf) -> Self {
        Self { path, turns: Mutex::default(), sizes: Mutex::default() }
    }

    pub async fn entry(&self, key: &str, user: &Place) -> Entry {
        let pointer = self.path.join(format!("{key}.json"));
        let _turn = self.turn(&pointer).lock_owned().await;
        Entry { pointer, claim: user.records.join(IN_USE), _turn }
    }

    /// Deletes what is over the limits, and what an interrupted installer left.
    pub fn prune(&self, store: &Store, limits: CacheLimits) {
        let entries =
            fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.path());
        let folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
        let mut sizes = self.sizes.lock().unwrap();
        sizes.retain(|folder, _| folders.contains(folder));
        // An installation is claimed before it is made or named, so claims are read in between.
        let Some(claimed) = claims(store).filter(|_| !folders.is_empty()) else { return };
        let cached = |folder: PathBuf| {
            let used_at = last_use(&folder);
            let measure =
                || Listing::at(&folder).and_then(|it| it.size(|_| false)).unwrap_or_default();
            let size = used_at.map(|_| *sizes.entry(folder.clone()).or_insert_with(measure));
            Cached {
                size: size.unwrap_or_default(),
                used_at: used_at.unwrap_or_default(),
                is_in_use: claimed.contains(&folder),
                thing: folder,
            }
        };
        let all = folders.into_iter().map(cached).collect();
        for folder in surplus(all, limits.dependencies, limits.unused_for, crate::now()) {
            if self.withdraw(store, &folder)
                && let Err(error) = remove_tree(&folder)
            {
                tracing::warn!("cannot delete {}: {error}", folder.display());
            }
        }
    }

    /// Makes sure that no attempt has the installation, or can find it any more.
    fn withdraw(&self, store: &Store, folder: &Path) -> bool {
        let pointer = folder.with_extension("json");
        let Ok(_turn) = self.turn(&pointer).try_lock_owned() else { return false };
        claims(store).is_some_and(|claimed| !claimed.contains(folder))
            && (last_use(folder).is_none() || fs::remove_file(pointer).is_ok())
    }

    fn turn(&self, pointer: &Path) -> Arc<Turn<()>> {
        let mut turns = self.turns.lock().unwrap();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(pointer).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(pointer.to_owned(), Arc::downgrade(&turn));
        turn
    }
}

/// The installations that the node's attempts use. `None` if that cannot be told.
fn claims(store: &Store) -> Option<BTreeSet<PathBuf>> {
    let read = |id| match read_json(&store.place(id).records.join(IN_USE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        claim => Some(claim.ok()),
    };
    store.attempts().ok()?.into_iter().filter_map(read).collect()
}

/// `None` for a folder that its key does not name.
fn last_use(folder: &Path) -> Option<Timestamp> {
    let pointer = folder.with_extension("json");
    read_json::<PathBuf>(&pointer).ok().filter(|named| named == folder)?;
    Some(pointer.metadata().ok()?.modified().ok()?.into())
}

impl Entry {
    pub fn find(&self) -> io::Result<Option<PathBuf>> {
        let found = read_json::<PathBuf>(&self.pointer).ok().filter(|folder| folder.is_dir());
        if let Some(folder) = &found {
            write_json(&self.claim, folder)?;
            // Its age says when it was last used.
            write_json(&self.pointer, folder)?;
        }
        Ok(found)
    }

    /// An empty folder to install in.
    pub fn begin(&self, access: Access) -> io::Result<PathBuf> {
        let folder = self.pointer.with_extension(crate::now().0.to_string());
        write_json(&self.claim, &folder)?;
        Folder::create(&folder, access)?;
        Ok(folder)
    }

    /// The files reach the disk first, or a power cut could leave an installation of empty ones.
    pub async fn publish(self, folder: &Path) -> io::Result<()> {
        let handle = File::open(folder)?;
        blocking(move || nix::unistd::syncfs(handle)).await?;
        write_json(&self.pointer, &folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn what_is_over_the_limit_or_unfinished_goes_unless_an_attempt_has_it() {
        let data = tempfile::tempdir().unwrap();
        let store = Store::open(data.path()).await.unwrap();
        let (cache, mut folders) = (Cache::new(store.dependencies()), Vec::new());
        let ids = ["1-0-0-1", "2-0-0-1", "3-0-0-1"].map(|id| id.parse().unwrap());
        for (key, id) in ["used", "idle", "unfinished"].into_iter().zip(ids) {
            fs::create_dir_all(store.place(id).records).unwrap();
            let entry = cache.entry(key, &store.place(id)).await;
            let folder = entry.begin(Access::Agent).unwrap();
            fs::write(folder.join("module"), [1; 8192]).unwrap();
            if key != "unfinished" {
                write_json(&entry.pointer, &folder).unwrap();
            }
            folders.push(folder);
        }
        let left_with = |room| {
            cache.prune(&store, CacheLimits { dependencies: room, ..CacheLimits::default() });
            Vec::from_iter(folders.iter().map(|folder| folder.exists()))
        };
        assert_eq!(left_with(Bytes::ZERO), [true, true, true]);
        ids[1..].iter().for_each(|&id| store.remove(id).unwrap());
        assert_eq!(left_with(Bytes::mib(1)), [true, true, false]);
        let looking = cache.entry("idle", &store.place(ids[0])).await;
        assert_eq!(left_with(Bytes::ZERO), [true, true, false]);
        drop(looking);
        assert_eq!(left_with(Bytes::ZERO), [true, false, false]);
        assert_eq!(store.dependencies().read_dir().unwrap().count(), 2);
    }
}
