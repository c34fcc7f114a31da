//! A job's folder as single files, and those files as a folder again.
//!
//! A [`StoredFile`] is a part of an archive that the server already has. Its id is that place,
//! sealed: whoever was shown the file can use it in a job of their own, and nobody can name another.

use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, BTreeSet};

use slotwise_api::agent::MAX_PIECE;
use slotwise_api::{EntryKind, MAX_JOB_FOLDER, ProblemCode, StoredFile, Submission};
use slotwise_spec::decode;
use slotwise_spec::folder::{
    ENTRY_OVERHEAD, JOB_FILES, MAX_LISTED_FILES, TabRoom, as_text, check_path,
};
use slotwise_spec::yaml::quoted;
use slotwise_units::{Bytes, UserId};

use crate::app::App;
use crate::archive::Entry;
use crate::blobs::Blob;
use crate::clock;
use crate::error::{Refusal, Result};
use crate::model::Folder;
use crate::retention::{Pin, Subject};
use crate::upload::Upload;

/// The name under which a job's own text goes into its folder.
const JOB_FILE: &str = JOB_FILES[0];
/// Files that are read to see whether they are text. A folder of images is not read whole.
const MOST_TRIED: usize = 200;
const TAR_BLOCK: u64 = 512;

/// The uploader, the folder's id, the offset, and whether it is executable.
type Place = (UserId, String, u64, bool);

fn purpose(size: Bytes) -> String {
    format!("a stored file of {} bytes", size.0)
}

fn stored_file(app: &App, folder: &Folder, entry: &Entry) -> StoredFile {
    let place: Place = (folder.uploader, folder.id.clone(), entry.offset, entry.is_executable);
    let place = serde_json::to_vec(&place).expect("it has no map");
    StoredFile { id: app.keys.seal(&purpose(entry.size), &place), size_bytes: entry.size }
}

fn place(app: &App, path: &str, file: &StoredFile) -> Result<Place> {
    let place = app.keys.open(&purpose(file.size_bytes), &file.id);
    place.and_then(|place| serde_json::from_slice(&place).ok()).ok_or_else(|| not_here(path))
}

fn not_here(path: &str) -> Refusal {
    Refusal::invalid(format!(
        "this server does not have the job's file {}; add it again",
        quoted(path)
    ))
}

async fn entries(app: &App, folder: &Folder) -> Result<Vec<(String, Entry)>> {
    let archive = app.archives.index(&app.blobs, Blob::Folder(folder.clone())).await?;
    let files = archive.entries.iter().filter(|(_, entry)| entry.kind == EntryKind::File);
    check_count(if archive.is_cut { usize::MAX } else { files.clone().count() })?;
    let length = app.blobs.length(&Blob::Folder(folder.clone())).await?;
    if let Some((path, _)) = files.clone().find(|(_, it)| Bytes(it.offset) + it.size > length) {
        return Err(Refusal::invalid(format!("the archive ends inside {}", quoted(path))));
    }
    Ok(files.map(|(path, entry)| (path.clone(), *entry)).collect())
}

/// Every file of an uploaded archive.
pub async fn stored(app: &App, folder: &Folder) -> Result<BTreeMap<String, StoredFile>> {
    let entries = entries(app, folder).await?.into_iter();
    Ok(entries.map(|(path, entry)| (path, stored_file(app, folder, &entry))).collect())
}

/// The job with a folder's files in place of its own: as text where they suit an editor.
pub async fn unpack(app: &App, folder: &Folder, job: Submission) -> Result<Submission> {
    let mut entries = entries(app, folder).await?;
    entries.sort_by_cached_key(|(path, _)| (path != JOB_FILE, TabRoom::claim(&job.text, path)));
    let blob = app.blobs.open(Blob::Folder(folder.clone())).await?;
    let (mut files, mut stored_files) = (BTreeMap::new(), BTreeMap::new());
    let (mut room, mut tried) = (TabRoom::default(), 0);
    for (path, entry) in entries {
        let may_be_job = path == JOB_FILE && entry.size.0 <= 2 * job.text.len() as u64 + 3;
        if may_be_job || (room.fits(entry.size) && tried < MOST_TRIED) {
            tried += 1;
            let bytes = blob.bytes(entry.offset..entry.offset + entry.size.0).await?;
            if may_be_job && decode(&bytes).is_ok_and(|own| own.text == job.text) {
                continue;
            }
            // Sent as text, a file is executable only if it starts with `#!`.
            let keeps_mode = |text: &&str| {
                !entry.is_executable || text.starts_with("#!") || path.ends_with(".py")
            };
            if let Some(text) = as_text(&bytes).filter(keeps_mode) {
                room.take(entry.size);
                files.insert(path, text.to_owned());
                continue;
            }
        }
        stored_files.insert(path, stored_file(app, folder, &entry));
    }
    Ok(Submission { folder: None, files, stored_files, ..job })
}

/// That the job's files can make a folder.
pub fn check(app: &App, job: &Submission) -> Result<()> {
    check_count(job.files.len() + job.stored_files.len())?;
    let sizes = job.files.iter().map(|(path, text)| (path, Bytes(text.len() as u64)));
    let sizes = sizes.chain(job.stored_files.iter().map(|(path, file)| (path, file.size_bytes)));
    check_size(sizes.clone().map(|(_, size)| size + ENTRY_OVERHEAD).sum())?;
    for (path, _) in sizes {
        let bad = |cause| Refusal::invalid(format!("the job's file {} {cause}", quoted(path)));
        check_path(path).map_err(bad)?;
        if job.files.contains_key(path) && job.stored_files.contains_key(path) {
            return Err(bad("is given twice"));
        }
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        if folders
            .any(|above| job.files.contains_key(above) || job.stored_files.contains_key(above))
        {
            return Err(bad("is inside what is itself a file"));
        }
    }
    job.stored_files.iter().try_for_each(|(path, file)| place(app, path, file).map(drop))
}

fn check_count(files: usize) -> Result<()> {
    let message = format!(
        "the job has more than the limit of {MAX_LISTED_FILES} files; so many can only be \
         submitted as a folder, from the command line"
    );
    (files <= MAX_LISTED_FILES)
        .then_some(())
        .ok_or_else(|| Refusal::new(ProblemCode::TooLarge, message))
}

pub fn check_size(size: Bytes) -> Result<()> {
    let message = || format!("the job's folder is too large: the limit is {MAX_JOB_FOLDER}");
    (size <= MAX_JOB_FOLDER)
        .then_some(())
        .ok_or_else(|| Refusal::new(ProblemCode::TooLarge, message()))
}

/// The ids of the folders that hold the job's stored files, which stay while the pins do.
pub async fn pin(app: &App, job: &Submission) -> Result<(BTreeSet<String>, Vec<Pin>)> {
    let (mut ids, mut pins) = (BTreeSet::new(), Vec::new());
    for (path, file) in &job.stored_files {
        let (uploader, id, ..) = place(app, path, file)?;
        if ids.insert(id.clone()) {
            pins.push(app.retention.pins.pin(Subject::Folder(id.clone())).await);
            if !app.store.has_folder(&Folder { uploader, id }).await? {
                return Err(not_here(path));
            }
        }
    }
    app.store.note_folders_used(&ids, clock::now()).await?;
    Ok((ids, pins))
}

/// Writes the job's text and files as a tar archive.
pub async fn pack(app: &App, job: &Submission, upload: Upload<'_>) -> Result<(Folder, Pin)> {
    check(app, job)?;
    let _pins = pin(app, job).await?;
    let mut packer = Packer { upload, tar: tar::Builder::new(Vec::new()) };
    let has_own = job.files.contains_key(JOB_FILE) || job.stored_files.contains_key(JOB_FILE);
    let texts = job.files.iter().map(|(path, text)| (path.as_str(), text));
    for (path, text) in texts.chain((!has_own).then_some((JOB_FILE, &job.text))) {
        packer.begin(path, text.len() as u64, text.starts_with("#!"))?;
        packer.write(text.as_bytes()).await?;
    }
    let mut sources = BTreeMap::new();
    for (path, file) in &job.stored_files {
        let (uploader, id, offset, is_executable) = place(app, path, file)?;
        let source = match sources.entry((uploader, id.clone())) {
            Occupied(opened) => opened.into_mut(),
            Vacant(new) => new.insert(app.blobs.open(Blob::Folder(Folder { uploader, id })).await?),
        };
        let end = offset + file.size_bytes.0;
        if source.length() < end {
            return Err(not_here(path));
        }
        packer.begin(path, file.size_bytes.0, is_executable)?;
        for from in (offset..end).step_by(MAX_PIECE.0 as usize) {
            packer.write(&source.bytes(from..end.min(from + MAX_PIECE.0)).await?).await?;
        }
    }
    packer.pad();
    let last = packer.tar.into_inner().expect("writing to memory cannot fail");
    packer.upload.finish(last.into(), None).await
}

/// Holds about one piece of the archive in memory at a time.
struct Packer<'a> {
    upload: Upload<'a>,
    tar: tar::Builder<Vec<u8>>,
}

impl Packer<'_> {
    /// Writes only the header: the builder cannot wait for contents that come from the store.
    fn begin(&mut self, path: &str, size: u64, is_executable: bool) -> Result<()> {
        self.pad();
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(if is_executable { 0o755 } else { 0o644 });
        header.set_mtime(clock::now().0 / 1000);
        self.tar.append_data(&mut header, path, std::io::empty()).map_err(|error| {
            Refusal::invalid(format!("the job's file {} cannot be packed: {error}", quoted(path)))
        })
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.tar.get_mut().extend_from_slice(bytes);
        if self.tar.get_ref().len() as u64 >= MAX_PIECE.0 { self.flush().await } else { Ok(()) }
    }

    fn pad(&mut self) {
        let written = self.upload.length();
        let length = (written + self.tar.get_ref().len() as u64).next_multiple_of(TAR_BLOCK);
        self.tar.get_mut().resize((length - written) as usize, 0);
    }

    async fn flush(&mut self) -> Result<()> {
        self.upload.write(std::mem::take(self.tar.get_mut()).into()).await
    }
}
