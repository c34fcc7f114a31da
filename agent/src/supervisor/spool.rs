//! An attempt's log on disk, which keeps the start and the end of output that is too long.
//!
//! The file only ever grows, so that it can be sent while it is written. What does not fit goes
//! round a second file, whose last lap is appended when the command ends.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use slotwise_units::Bytes;

/// Room for the lines that say what was left out.
const NOTICES: u64 = 1024;
const GAP: &str = "\n[slotwise] output is lost here, because the node's disk was full\n";

pub struct Spool {
    log: File,
    limit: Bytes,
    /// How much more goes straight to the log.
    room: u64,
    ring: Option<File>,
    ring_path: PathBuf,
    ring_size: u64,
    /// How much has gone to the ring.
    overflow: u64,
    /// Whether output has been lost that the log has yet to tell of.
    has_gap: bool,
}

impl Spool {
    pub fn open(path: &Path, limit: Bytes) -> io::Result<Self> {
        let log = OpenOptions::new().append(true).create(true).open(path)?;
        let left = limit.0.saturating_sub(NOTICES + log.metadata()?.len());
        let ring_size = (left / 16).max(1);
        let (room, ring_path) = (left.saturating_sub(ring_size), path.with_extension("end"));
        Ok(Self { log, limit, room, ring: None, ring_path, ring_size, overflow: 0, has_gap: false })
    }

    /// On a full disk output is lost, which is better than holding up the task.
    pub fn write(&mut self, bytes: &[u8]) {
        self.has_gap = self.tell_of_gap().and_then(|()| self.append(bytes)).is_err();
    }

    fn tell_of_gap(&mut self) -> io::Result<()> {
        if self.has_gap { self.append(GAP.as_bytes()) } else { Ok(()) }
    }

    /// Only what is written takes room, or a long outage would use up the whole limit.
    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while self.room > 0 && !bytes.is_empty() {
            let written = self.log.write(&bytes[..self.room.min(bytes.len() as u64) as usize])?;
            self.room -= written as u64;
            bytes = &bytes[written..];
        }
        self.write_to_ring(bytes)
    }

    pub fn close(&mut self) {
        if let Some(ring) = self.ring.take() {
            let _ = self.append_ring(&ring);
            let _ = fs::remove_file(&self.ring_path);
        }
        // The outcome is written next, and must not outlast a power cut that the last lines do not.
        if self.log.metadata().is_ok_and(|log| log.len() > 0) {
            let _ = self.log.sync_all();
        }
    }

    fn write_to_ring(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let ring = match &self.ring {
            Some(ring) => ring,
            None => {
                let notice = format!(
                    "the log is limited to {}; its end follows when the task ends",
                    self.limit
                );
                writeln!(self.log, "\n[slotwise] {notice}")?;
                let mut options = OpenOptions::new();
                options.read(true).write(true).create(true).truncate(true);
                self.ring.insert(options.open(&self.ring_path)?)
            }
        };
        while !bytes.is_empty() {
            let position = self.overflow % self.ring_size;
            let (part, rest) =
                bytes.split_at(bytes.len().min((self.ring_size - position) as usize));
            ring.write_all_at(part, position)?;
            self.overflow += part.len() as u64;
            bytes = rest;
        }
        Ok(())
    }

    fn append_ring(&mut self, mut ring: &File) -> io::Result<()> {
        let dropped = self.overflow.saturating_sub(self.ring_size);
        if dropped > 0 {
            writeln!(self.log, "[slotwise] {} of output is left out here", Bytes(dropped))?;
        }
        let oldest = ring.seek(SeekFrom::Start(dropped % self.ring_size))?;
        io::copy(&mut ring, &mut self.log)?;
        ring.rewind()?;
        io::copy(&mut ring.take(oldest), &mut self.log).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Bytes = Bytes::kib(17);

    fn spooled(text: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let mut spool = Spool::open(&path, LIMIT).unwrap();
        text.as_bytes().chunks(1500).for_each(|piece| spool.write(piece));
        spool.close();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        fs::read_to_string(path).unwrap()
    }

    #[test]
    fn a_log_keeps_its_start_and_its_end() {
        let text: String = (0..20_000).map(|line| format!("{line}\n")).collect();
        assert_eq!(spooled(&text[..15_360]), text[..15_360]);

        let barely_over = spooled(&text[..15_400]);
        assert!(barely_over.ends_with(&format!("ends\n{}", &text[15_360..15_400])));

        let log = spooled(&text);
        assert!(log.len() as u64 <= LIMIT.0);
        assert!(log.starts_with(&text[..15_360]));
        assert!(log.ends_with(&format!("left out here\n{}", &text[text.len() - 1024..])));
    }
}
