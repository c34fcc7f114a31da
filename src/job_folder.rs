//! Packs a job's folder and sends it to the server.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use ignore::WalkBuilder;
use slotwise_api::MAX_JOB_FOLDER;
use slotwise_spec::folder::{ENTRY_OVERHEAD, ESSENTIAL_FILES};
use slotwise_units::Bytes;

use crate::failure::Result;
use crate::login::Api;
use crate::output::{note, progress};
use crate::retry;

const PIECE: u64 = 1 << 16;

/// Returns the id that a submission names it by.
pub async fn upload(api: &Api, folder: &Path) -> Result<String> {
    let archive = Arc::new(pack(folder)?);
    let size = archive.metadata().context("cannot read the packed folder")?.len();
    let send = async || {
        let (archive, bar) = (archive.clone(), progress("Uploading", Some(size)));
        // By offset, so that one try cannot move another's place in the file.
        let pieces = (0..size).step_by(PIECE as usize).map(move |offset| {
            let mut piece = vec![0; PIECE.min(size - offset) as usize];
            bar.inc(piece.len() as u64);
            archive.read_exact_at(&mut piece, offset).map(|()| piece.into())
        });
        api.upload_folder(futures_util::stream::iter(pieces)).await
    };
    Ok(retry::while_passing(send).await?.id)
}

fn pack(folder: &Path) -> anyhow::Result<File> {
    let entries = entries(folder)?;
    let file = tempfile::tempfile().context("cannot make a temporary file")?;
    let mut builder = tar::Builder::new(BufWriter::new(file));
    // Holes would be written in an extension that the size check does not know of.
    builder.sparse(false);
    for entry in entries {
        let path = folder.join(&entry);
        builder
            .append_path_with_name(&path, entry)
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    let mut file = builder.into_inner()?.into_inner().context("cannot write a temporary file")?;
    file.rewind()?;
    Ok(file)
}

/// The files and folders that git would not ignore, with links followed: what a link points at
/// does not exist on the node.
fn entries(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let folder =
        folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
    // Outside a repository, a `.gitignore` further up is somebody else's.
    let in_repository = folder.ancestors().any(|above| above.join(".git").exists());
    let walk = WalkBuilder::new(&folder)
        .standard_filters(false)
        .git_ignore(true)
        .git_exclude(true)
        .parents(in_repository)
        .require_git(in_repository)
        .follow_links(true)
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp)
        .build();
    let (mut entries, mut total) = (Vec::new(), Bytes::ZERO);
    let mut by_top_entry = BTreeMap::<PathBuf, Bytes>::new();
    for entry in walk.skip(1) {
        let entry = match entry {
            Err(ignore::Error::WithPath { path, .. }) if path.is_symlink() && !path.exists() => {
                note(format!("{} is left out: it links to nothing", path.display()));
                continue;
            }
            entry => entry.context("cannot read the job's folder")?,
        };
        let metadata = entry.metadata()?;
        if !metadata.is_file() && !metadata.is_dir() {
            continue;
        }
        let path = entry.path().strip_prefix(&folder)?;
        let size = Bytes(if metadata.is_file() { metadata.len() } else { 0 }) + ENTRY_OVERHEAD;
        *by_top_entry.entry(path.iter().take(1).collect()).or_default() += size;
        total += size;
        if total > MAX_JOB_FOLDER {
            let (largest, size) =
                by_top_entry.into_iter().max_by_key(|(_, size)| *size).unwrap_or_default();
            bail!(
                "{} holds more than the limit of {MAX_JOB_FOLDER}; `{}` alone is at least {size}. List \
                 what the job does not need in .gitignore",
                folder.display(),
                largest.display()
            );
        }
        entries.push(path.to_owned());
    }
    let ignored =
        ESSENTIAL_FILES.map(PathBuf::from).into_iter().filter(|name| !entries.contains(name));
    let ignored: Vec<_> = ignored.filter(|name| folder.join(name).is_file()).collect();
    Ok([entries, ignored].concat())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }

    fn names(folder: &Path) -> String {
        entries(folder)
            .unwrap()
            .iter()
            .map(|path| path.to_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn a_gitignore_above_the_job_counts_only_inside_a_repository() {
        let top = folder_with(&[
            (".gitignore", "*.ckpt"),
            ("job/.gitignore", "data/"),
            ("job/.env", ""),
            ("job/data/big", ""),
            ("job/last.ckpt", ""),
            ("job/src/main.py", ""),
        ]);
        let job = top.path().join("job");
        assert_eq!(names(&job), ".env .gitignore last.ckpt src src/main.py");
        fs::create_dir(top.path().join(".git")).unwrap();
        assert_eq!(names(&job), ".env .gitignore src src/main.py");
    }

    #[test]
    fn essential_files_are_never_ignored_and_dangling_links_always_are() {
        let folder =
            folder_with(&[(".gitignore", "*.txt"), ("notes.txt", ""), ("requirements.txt", "")]);
        std::os::unix::fs::symlink("/nonexistent", folder.path().join("latest.log")).unwrap();
        assert_eq!(names(folder.path()), ".gitignore requirements.txt");
    }

    #[test]
    fn a_folder_over_the_limit_is_refused_with_what_fills_it() {
        let folder = folder_with(&[("main.py", ""), ("weights/a.bin", "")]);
        File::create(folder.path().join("weights/a.bin"))
            .unwrap()
            .set_len(Bytes::mib(300).0)
            .unwrap();
        let message = pack(folder.path()).unwrap_err().to_string();
        assert!(message.contains("limit of 256Mi; `weights` alone is at least 300Mi"), "{message}");
    }
}
