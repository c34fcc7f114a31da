//! Flags' values, written as job files write them.

use slotwise_spec::yaml::Reader;
use slotwise_units::{Bytes, Seconds};

const LONGEST: usize = 64;

pub fn duration(text: &str) -> Result<Seconds, &'static str> {
    let mut reader = Reader::default();
    let parsed = reader.parse(text, LONGEST).and_then(|node| reader.duration(&node));
    parsed.ok_or("write a duration, such as 30m, 12h or 7d")
}

pub fn size(text: &str) -> Result<Bytes, &'static str> {
    let mut reader = Reader::default();
    let parsed = reader.parse(text, LONGEST).and_then(|node| reader.size_or_zero(&node));
    parsed.ok_or("write a size, such as 500Mi or 50Gi")
}
