//! Tasks' roots, emptied and kept for their owners' next tasks. A root has dozens of folders and mount
//! points, and making and removing those costs more than all the rest of a short task.
//!
//! A task can hand an open folder to another, which then sees whatever is put there. So a root goes
//! only to a task that the server has put in the same scope. It is also sealed, which is to say
//! closed to all but the agent, until that task starts: the sandbox is built by path, and with root's
//! rights. Tasks must therefore have another user than the agent.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use slotwise_api::agent::OUTPUT_PATH;

use super::HOME;
use super::scaffold::{MIXED, PRIVATE};
use crate::files::{Access, Listing, is_folder};
use crate::store::{Place, remove_tree};

const MOST: usize = 8;
const KEPT_FOR: Duration = Duration::from_secs(30);
/// More do not fit in a folder of the size below.
const MOST_ENTRIES: usize = 1024;
/// A folder that has held many files stays large, which would count against the next task.
const LARGEST_FOLDER: i64 = 4096;

#[derive(Clone, PartialEq, Eq)]
pub struct Owner {
    pub scope: String,
    pub access: Access,
}

struct Spare {
    owner: Owner,
    path: PathBuf,
    since: Instant,
}

pub struct Spares {
    folder: PathBuf,
    /// By the names of the places whose roots are to be kept.
    owners: Mutex<BTreeMap<String, Owner>>,
    /// Oldest first. Locked while one enters or leaves the folder.
    idle: Mutex<Vec<Spare>>,
}

impl Spares {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, owners: Mutex::default(), idle: Mutex::default() }
    }

    /// Has [`Self::reclaim`] keep the place's root.
    pub fn expect(&self, place: &Place, owner: Owner) {
        self.owners.lock().unwrap().insert(place.name.clone(), owner);
    }

    /// Whether the place now has a root, which is sealed.
    pub fn lend(&self, place: &Place, owner: &Owner) -> bool {
        let mut idle = self.idle.lock().unwrap();
        let found = idle.iter().rposition(|spare| spare.owner == *owner);
        found.is_some_and(|at| fs::rename(idle.remove(at).path, place.files()).is_ok())
    }

    /// Takes the place's files away, if its root can serve again.
    pub fn reclaim(&self, place: &Place) -> io::Result<()> {
        let Some(owner) = self.owners.lock().unwrap().remove(&place.name) else { return Ok(()) };
        remove_tree(&place.installer().root)?;
        if !scrub(&Listing::at(&place.root)?, Path::new("/"), owner.access)? {
            return Ok(());
        }
        let (path, mut idle) = (self.folder.join(&place.name), self.idle.lock().unwrap());
        fs::rename(place.files(), &path)?;
        idle.push(Spare { owner, path, since: Instant::now() });
        let surplus = (idle.len() > MOST).then(|| idle.remove(0));
        drop(idle);
        surplus.map_or(Ok(()), |spare| remove_tree(&spare.path))
    }

    /// Deletes those that nobody has come for, and an earlier agent's.
    pub fn prune(&self) -> io::Result<()> {
        let mut idle = self.idle.lock().unwrap();
        idle.retain(|spare| spare.since.elapsed() < KEPT_FOR);
        let found = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        let unwanted: Vec<_> =
            found.filter(|it| idle.iter().all(|kept| kept.path != *it)).collect();
        drop(idle);
        unwanted.iter().try_for_each(|path| remove_tree(path))
    }
}

/// Leaves in the task's `folder`, which it knows as `path`, only what a new root would have. `false`
/// if the task has changed the folder itself.
fn scrub(folder: &Listing, path: &Path, access: Access) -> io::Result<bool> {
    let (found, is_mixed) = (folder.own_status()?, MIXED.iter().any(|mixed| path == *mixed));
    // Before the look at its attributes, so that none can be added afterwards.
    if is_mixed {
        folder.seal()?;
    }
    let is_as_made = found.st_mode & 0o7777 == 0o755
        && access == Access::Account { uid: found.st_uid, gid: found.st_gid }
        && found.st_size <= LARGEST_FOLDER;
    if !is_as_made || folder.has_attributes()? {
        return Ok(false);
    }
    for (name, entry) in folder.entries(MOST_ENTRIES)? {
        let below = path.join(OsStr::from_bytes(name.to_bytes()));
        let stays = match is_usual(&below) {
            true => is_folder(&entry) && scrub(&folder.child(&name)?, &below, access)?,
            // The scaffold. If the task has renamed a part of it, the next sandbox puts that right.
            false => is_mixed && entry.st_uid == 0,
        };
        if !stays {
            folder.remove(&name)?;
        }
    }
    Ok(true)
}

/// Whether every task has this folder.
fn is_usual(path: &Path) -> bool {
    let rest = |usual: &'static str| usual.as_bytes().strip_prefix(path.as_os_str().as_bytes());
    let mut usual = PRIVATE.into_iter().chain([HOME, OUTPUT_PATH]);
    usual.any(|usual| matches!(rest(usual), Some([] | [b'/', ..])))
}
