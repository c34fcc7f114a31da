//! JSON's own syntax, which is the same for every type.

use std::borrow::Cow;
use std::str::FromStr;

use serde::de::Error as _;
use serde_json::{Error, Result};

/// As in `serde_json`.
const DEEPEST: usize = 128;

pub(super) struct Cursor<'de> {
    text: &'de str,
    at: usize,
    depth: usize,
    /// Whether a bracket has just been opened, so that no comma is due.
    is_first: bool,
}

impl<'de> Cursor<'de> {
    pub fn new(text: &'de str) -> Self {
        Self { text, at: 0, depth: 0, is_first: false }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end")))
    }

    /// The next byte that is not a space.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                next => return next.copied(),
            }
        }
    }

    /// Says whether the word came next.
    pub fn skip(&mut self, word: &str) -> bool {
        let is_next = self.peek() == word.bytes().next() && self.text[self.at..].starts_with(word);
        self.at += if is_next { word.len() } else { 0 };
        is_next
    }

    pub fn take(&mut self, word: &str) -> Result<()> {
        if self.skip(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    pub fn open(&mut self, bracket: &str) -> Result<()> {
        if self.depth == DEEPEST {
            return Err(self.expected("less nesting"));
        }
        (self.depth, self.is_first) = (self.depth + 1, true);
        self.take(bracket)
    }

    pub fn close(&mut self, bracket: &str) -> Result<()> {
        (self.depth, self.is_first) = (self.depth - 1, false);
        self.take(bracket)
    }

    /// Goes to the next item of a list or an object, if it has one.
    pub fn advance(&mut self) -> Result<bool> {
        match (self.peek(), std::mem::take(&mut self.is_first)) {
            (Some(b']' | b'}'), _) => Ok(false),
            (_, true) => Ok(true),
            _ => self.take(",").map(|()| true),
        }
    }

    pub fn advance_to_key(&mut self) -> Result<bool> {
        match self.advance()? {
            true if self.peek() != Some(b'"') => Err(self.expected("a key")),
            has_more => Ok(has_more),
        }
    }

    pub fn flag(&mut self) -> Result<bool> {
        if self.skip("true") { Ok(true) } else { self.take("false").map(|()| false) }
    }

    pub fn string(&mut self) -> Result<Cow<'de, str>> {
        self.take("\"")?;
        let (text, start, mut has_escapes) = (self.text, self.at, false);
        loop {
            match text.as_bytes().get(self.at) {
                Some(b'"') => break,
                Some(b'\\') => (self.at, has_escapes) = (self.at + 2, true),
                Some(_) => self.at += 1,
                None => return Err(self.expected("the end of a string")),
            }
        }
        self.at += 1;
        match has_escapes {
            true => serde_json::from_str(&text[start - 1..self.at]).map(Cow::Owned),
            false => Ok(Cow::Borrowed(&text[start..self.at - 1])),
        }
    }

    /// What a number that comes next is written as.
    pub fn digits(&mut self) -> &'de str {
        self.peek();
        let rest = &self.text[self.at..];
        let is_part = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        &rest[..rest.bytes().take_while(is_part).count()]
    }

    /// It is in quotes where it is an object's key.
    pub fn number<N: FromStr>(&mut self) -> Result<N> {
        let is_key = self.skip("\"");
        let digits = self.digits();
        let number = digits.parse().map_err(|_| self.expected("a number of the right kind"))?;
        self.at += digits.len();
        if is_key { self.take("\"").map(|()| number) } else { Ok(number) }
    }

    fn expected(&self, what: &str) -> Error {
        Error::custom(format_args!("expected {what} at byte {}", self.at))
    }
}
