//! Reads a file that a user wrote, in whatever encoding, up to a limit.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use slotwise_spec::yaml::Reader;
use slotwise_spec::{Decoded, Diagnostic, Span, decode};

/// The diagnostic points into `text`, which is as much as could be read.
#[derive(Debug)]
pub struct Unreadable {
    pub path: PathBuf,
    pub text: String,
    pub diagnostic: Box<Diagnostic>,
}

/// Reads and decodes a file, stopping at the limit however large it is.
pub fn read_text(path: &Path, max_bytes: usize) -> Result<Decoded, Unreadable> {
    let unreadable = |text, diagnostic| Unreadable { path: path.to_owned(), text, diagnostic };
    let problem = match read_up_to(path, max_bytes) {
        Ok(Some(bytes)) => {
            return decode(&bytes).map_err(|bad| unreadable(bad.text, bad.diagnostic));
        }
        Ok(None) => Reader::too_large(max_bytes),
        Err(error) => {
            let message = format!("cannot read `{}`: {}", path.display(), cause(&error));
            let problem = Diagnostic::error("unreadable-file", Span::default(), message);
            if path.is_dir() {
                problem.with_help("name a file, or a job folder with a `config.yaml` in it")
            } else {
                problem
            }
        }
    };
    Err(unreadable(String::new(), problem.into()))
}

/// `None` if the file is longer.
pub fn read_up_to(path: &Path, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= max_bytes).then_some(bytes))
}

pub fn cause(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "there is no such file".to_owned(),
        ErrorKind::IsADirectory => "it is a folder".to_owned(),
        ErrorKind::PermissionDenied => "permission is denied".to_owned(),
        _ => error.to_string(),
    }
}
