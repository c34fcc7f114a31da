//! Reads JSON with little code, for the browser.
//!
//! `serde_json` compiles its reading of brackets, commas and spaces into the reader of each type, and
//! a second reader that takes a struct from a list. Here the types share one [`Cursor`], and a struct
//! is only ever an object.

mod cursor;
mod reader;

use serde::de::DeserializeOwned;

use self::cursor::Cursor;

/// As `serde_json::from_str`, which it is where the size of the code does not matter.
pub fn from_json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    if cfg!(target_family = "wasm") { read(text) } else { serde_json::from_str(text) }
}

fn read<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let mut cursor = Cursor::new(text);
    let value = T::deserialize(&mut cursor)?;
    cursor.finish().map(|()| value)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Serialize};
    use serde_json::{Value, json};
    use slotwise_units::{Bytes, GroupIndex, NodeName, Priority};

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Outer {
        Unit,
        Newtype(Option<Bytes>),
        Tuple(i64, char),
        Record { wide: u128, part: f64, none: (), empty: [u8; 0] },
        Maps(BTreeMap<GroupIndex, bool>, BTreeMap<Priority, u8>, BTreeMap<NodeName, Vec<u64>>),
        Inner(Vec<Inner>),
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Inner {
        Plain,
        Flat {
            count: u64,
            #[serde(flatten)]
            rest: BTreeMap<String, Value>,
        },
    }

    #[test]
    fn it_reads_every_form_that_serde_writes() {
        let rest = [("a\"\\\né😀\u{1}".to_owned(), json!([null, -1, 0.5, 1e300, true, "", {}]))];
        let all = vec![
            Outer::Unit,
            Outer::Newtype(None),
            Outer::Newtype(Some(Bytes(1 << 40))),
            Outer::Tuple(i64::MIN, '"'),
            Outer::Record { wide: u128::MAX, part: -2.5e-7, none: (), empty: [] },
            Outer::Maps(
                [(GroupIndex(0), true), (GroupIndex(12), false)].into(),
                [(Priority::Low, 1)].into(),
                [("7".into(), vec![]), ("b\\".into(), vec![u64::MAX, 0])].into(),
            ),
            Outer::Inner(vec![Inner::Plain, Inner::Flat { count: u64::MAX, rest: rest.into() }]),
        ];
        for text in [serde_json::to_string(&all), serde_json::to_string_pretty(&all)] {
            assert_eq!(read::<Vec<Outer>>(&text.unwrap()).unwrap(), all);
        }
    }

    #[test]
    fn unknown_fields_are_passed_over_and_missing_ones_named() {
        #[derive(Debug, Deserialize)]
        struct Known {
            name: String,
        }
        let known: Known = read(r#"{"new": [{"a": "]\""}, 1.5], "name": "\ud83d\ude00"}"#).unwrap();
        assert_eq!(known.name, "😀");
        assert_eq!(read::<Known>("{}").unwrap_err().to_string(), "missing field `name`");
    }

    #[test]
    fn what_is_cut_short_or_is_not_json_is_refused() {
        let whole = r#"{"a": [1, "é\n", {"b": null}], "c": false}"#;
        let cut = whole.char_indices().map(|(at, _)| &whole[..at]);
        let deep = "[".repeat(100_000);
        let others = ["<html>", "[1,]", "[,1]", "[1 2]", "{1: 2}", "{\"a\" 1}", "1 1", "[}", &deep];
        for text in cut.chain(others) {
            assert!(read::<Value>(text).is_err(), "{text}");
        }
        assert!(read::<u8>("256").is_err() && read::<(u8, u8)>("[1, 2, 3]").is_err());
        assert_eq!(read::<Vec<u8>>("[1;").unwrap_err().to_string(), "expected `,` at byte 2");
    }
}
