//! Hides secrets in a stream, wherever it happens to be cut.

use aho_corasick::{AhoCorasick, BuildError};

const MASK: &[u8] = b"[MASKED]";

pub struct Masker {
    secrets: Vec<String>,
    /// `None` where there are no secrets.
    finder: Option<AhoCorasick>,
    /// The end of the stream so far, if a secret may start with it.
    held: Vec<u8>,
    /// How much of `held` belongs to a secret whose mask is already out.
    covered: usize,
}

impl Masker {
    pub fn new(secrets: &[String]) -> Result<Self, BuildError> {
        // A secret that was read from a file ends in a newline, which a shell drops.
        let trimmed = secrets.iter().map(|secret| secret.trim().to_owned());
        let secrets: Vec<_> = trimmed.filter(|secret| !secret.is_empty()).collect();
        let finder = (!secrets.is_empty()).then(|| AhoCorasick::new(&secrets)).transpose()?;
        Ok(Self { finder, secrets, held: Vec::new(), covered: 0 })
    }

    /// Returns all that is safe to show so far.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        if self.secrets.is_empty() {
            return bytes.to_vec();
        }
        self.held.extend_from_slice(bytes);
        let end = self.held.len();
        let unfinished = |secret: &String| {
            (end.saturating_sub(secret.len() - 1)..end)
                .find(|&start| secret.as_bytes().starts_with(&self.held[start..]))
        };
        self.release(self.secrets.iter().filter_map(unfinished).min().unwrap_or(end))
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, length: usize) -> Vec<u8> {
        let found = self.finder.iter().flat_map(|finder| finder.find_overlapping_iter(&self.held));
        let mut found: Vec<_> =
            found.map(|found| found.range()).filter(|range| range.start < length).collect();
        found.sort_by_key(|range| range.start);
        let (mut shown, mut done) = (Vec::with_capacity(length), self.covered);
        for range in found {
            if range.start >= done {
                shown.extend_from_slice(&self.held[done..range.start]);
                shown.extend_from_slice(MASK);
            }
            done = done.max(range.end);
        }
        shown.extend_from_slice(&self.held[done.min(length)..length]);
        self.held.drain(..length);
        self.covered = done.saturating_sub(length);
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masker(secrets: &[&str]) -> Masker {
        Masker::new(&secrets.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn the_result_is_the_same_however_the_stream_is_cut() {
        for (secrets, text, expected) in [
            (&["hunter22"][..], "a hunter22, a hunter2", "a [MASKED], a hunter2"),
            (&["hunter22\n", ""], "hunter22hunter22", "[MASKED][MASKED]"),
            (&["abcd", "abcdef"], "abcdef abcde", "[MASKED] [MASKED]e"),
            (&["abcd", "cdef"], "-abcdef-", "-[MASKED]-"),
            (&["aaaa"], "aaaaaaaaaaab", "[MASKED]b"),
            (&["two\nlines"], "two\nlines\ntwo\n", "[MASKED]\ntwo\n"),
            (&[], "plain", "plain"),
        ] {
            for size in 1..=text.len() {
                let mut masker = masker(secrets);
                let mut shown: Vec<_> =
                    text.as_bytes().chunks(size).flat_map(|piece| masker.feed(piece)).collect();
                shown.extend(masker.finish());
                assert_eq!(String::from_utf8(shown).unwrap(), expected, "in pieces of {size}");
            }
        }
    }

    #[test]
    fn only_what_may_start_a_secret_is_held_back() {
        assert_eq!(masker(&["hunter22"]).feed(b"step 1\nhun"), b"step 1\n");
    }
}
