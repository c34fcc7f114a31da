//! Files that grow by a line of JSON at a time, since a file costs far more than a line does.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// It begins a line too, in case a full disk has cut the last one short.
pub fn add(mut file: impl Write, entry: &impl Serialize) -> io::Result<()> {
    file.write_all(&[b"\n", &*serde_json::to_vec(entry)?, b"\n"].concat())
}

/// Passes over what is unfinished, and what a later release has added.
pub fn read<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let text = fs::read(path).unwrap_or_default();
    let lines = text.trim_ascii_end().split(|&byte| byte == b'\n').filter(|it| !it.is_empty());
    lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_was_cut_short_or_is_unknown_costs_no_other() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        add(&mut file, &[1]).unwrap();
        file.write_all(b"\n[2").unwrap();
        add(&mut file, &[3]).unwrap();
        add(&mut file, &"later").unwrap();
        file.write_all(b"\n[4    ").unwrap();
        assert_eq!(read::<[u8; 1]>(file.path()), [[1], [3]]);
        assert!(read::<[u8; 1]>(&file.path().join("absent")).is_empty());
    }
}
