//! Reads and searches logs by line, so that a browser needs only the lines in view.

mod index;
mod style;
mod terminal;
#[cfg(test)]
mod tests;

use slotwise_api::{LineRange, LogLines, LogMatches, LogSearch, MAX_LOG_LINES};
use slotwise_units::{AttemptId, Bytes};
use tokio::sync::OwnedMutexGuard;

use self::index::Index;
use self::terminal::text_of;
use crate::app::off_thread;
use crate::blobs::{Blob, Blobs, Litter, Reader};
use crate::error::Result;
use crate::recent::Recent;

const USUAL_LINES: u32 = 100;
/// How much of a log one request indexes, or searches, before it answers with what it has.
const WORK: Bytes = Bytes::mib(16);
const PIECE: Bytes = Bytes::mib(1);
const MOST_MATCHES: usize = 5000;

pub struct Logs(Recent<AttemptId, Index>);

impl Default for Logs {
    fn default() -> Self {
        Self(Recent::holding(Bytes::mib(64), Index::weight))
    }
}

impl Logs {
    pub fn forget(&self, litter: &Litter) {
        self.0.forget(|&id| litter.includes(&Blob::Log(id)));
    }

    pub async fn lines(&self, blobs: &Blobs, id: AttemptId, range: LineRange) -> Result<LogLines> {
        let (log, index) = self.caught_up(blobs, id).await?;
        let (settled, open) = (index.settled(), index.open_lines());
        let total = settled + open.len() as u64;
        let limit = u64::from(range.limit.unwrap_or(USUAL_LINES).min(MAX_LOG_LINES));
        let from = range.from.unwrap_or(total.saturating_sub(limit)).min(total);
        let to = total.min(from + limit);

        let (mut lines, mut next) = (Vec::new(), from);
        while let Some(stretch) = index.stretch_of(next).filter(|_| next < to) {
            let bytes = log.bytes(stretch.bytes.clone()).await?;
            next = stretch.lines.end;
            let replay = move || {
                stretch.replay(&bytes, |number, line| {
                    lines.extend((number >= from).then_some(line));
                    number + 1 < to
                });
                lines
            };
            lines = off_thread(replay).await?;
        }
        let open = (settled..).zip(open).filter(|(number, _)| (from..to).contains(number));
        lines.extend(open.map(|(_, line)| line));
        let (read_bytes, log_bytes) = (Bytes(index.read()), Bytes(log.length()));
        Ok(LogLines { from, lines, total, read_bytes, log_bytes })
    }

    pub async fn matches(
        &self,
        blobs: &Blobs,
        id: AttemptId,
        LogSearch { text, from }: LogSearch,
    ) -> Result<LogMatches> {
        let (log, index) = self.caught_up(blobs, id).await?;
        let wanted = text.to_ascii_lowercase();
        let is_match = move |number, line: &terminal::Line| {
            let mut text = text_of(line);
            text.make_ascii_lowercase();
            number >= from && text.contains(&wanted)
        };
        let (mut found, mut searched) = (LogMatches { next: from, ..LogMatches::default() }, 0);
        while let Some(stretch) = index.stretch_of(found.next) {
            if searched >= WORK.0 || found.lines.len() >= MOST_MATCHES {
                return Ok(found);
            }
            let (bytes, is_match) = (log.bytes(stretch.bytes.clone()).await?, is_match.clone());
            searched += bytes.len() as u64;
            // Set first, so that the search moves on even if the log has lost these bytes.
            found.next = stretch.lines.end;
            let replay = move || {
                stretch.replay(&bytes, |number, line| {
                    found.lines.extend(is_match(number, &line).then_some(number));
                    let is_full = found.lines.len() >= MOST_MATCHES;
                    found.next = if is_full { number + 1 } else { found.next };
                    !is_full
                });
                found
            };
            found = off_thread(replay).await?;
        }
        found.done = index.read() >= log.length();
        if found.done {
            let open = (index.settled()..).zip(index.open_lines());
            found.lines.extend(open.filter(|(at, line)| is_match(*at, line)).map(|(at, _)| at));
        }
        Ok(found)
    }

    /// The log, and its index with up to [`WORK`] more in it.
    async fn caught_up(
        &self,
        blobs: &Blobs,
        id: AttemptId,
    ) -> Result<(Reader, OwnedMutexGuard<Index>)> {
        let mut index = self.0.entry(id).await;
        let log = blobs.open(Blob::Log(id)).await?;
        let end = log.length().min(index.read() + WORK.0);
        for start in (index.read()..end).step_by(PIECE.0 as usize) {
            let bytes = log.bytes(start..end.min(start + PIECE.0)).await?;
            index = off_thread(move || (index.feed(&bytes), index).1).await?;
        }
        Ok((log, index))
    }
}
