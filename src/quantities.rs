//! Flags' values, written as job files write them.

use slotwise_spec::yaml::Reader;
use slotwise_units::{Bytes, Seconds};

const LONGEST: usize = 64;

/// With its unit: whoever writes `--cache-time 14` means days, and must not get seconds.
pub fn duration(text: &str) -> Result<Seconds, &'static str> {
    let mut reader = Reader::default();
    let parsed = reader.parse(text, LONGEST).and_then(|node| reader.duration(&node));
    let has_unit = text.ends_with(char::is_alphabetic);
    parsed.filter(|_| has_unit).ok_or("write a time with its unit, such as 30m, 12h or 7d")
}

pub fn size(text: &str) -> Result<Bytes, &'static str> {
    let mut reader = Reader::default();
    let parsed = reader.parse(text, LONGEST).and_then(|node| reader.size_or_zero(&node));
    parsed.ok_or("write a size, such as 500Mi or 50Gi")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_its_unit() {
        assert_eq!(duration("1h30m"), Ok(Seconds::minutes(90)));
        assert!(duration("14").is_err());
    }
}
