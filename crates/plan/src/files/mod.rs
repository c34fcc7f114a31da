//! Reads and writes pool, cluster and machine files, in YAML or JSON.

mod changes;
mod cluster;
mod document;
mod machine;
mod platform;
mod pool;
mod slots;
mod tables;
mod write;
mod write_cluster;

use std::collections::{BTreeMap, BTreeSet};

use slotwise_slots::Machine;
use slotwise_spec::Diagnostic;
use slotwise_spec::yaml::{Fields, Node, Reader, quoted};
use slotwise_units::PoolName;

pub use self::changes::SettingChange;
pub use self::tables::POOL as POOL_KEYS;
use crate::{Cluster, PoolConfig};

pub const MAX_FILE_BYTES: usize = 16 << 20;
pub const MAX_POOLS: usize = 100;
/// Of the text that a revision keeps.
pub const MAX_POOL_BYTES: usize = 256 << 10;

/// The longest that a host's name can be.
const MAX_NAME_LENGTH: usize = 253;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading<T> {
    /// Present exactly when no diagnostic is an error.
    pub value: Option<T>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MachineFile {
    pub machine: Machine,
    pub pool: Option<PoolName>,
}

pub fn read_cluster(text: &str) -> Reading<Cluster> {
    read(text, MAX_FILE_BYTES, cluster::cluster)
}

/// The file is one entry of a cluster file's `nodes`.
pub fn read_machine(text: &str) -> Reading<MachineFile> {
    read(text, MAX_FILE_BYTES, |reader, root| {
        machine::machine(reader, root, &mut machine::Allowance::default())
    })
}

pub fn read_pool(text: &str) -> Reading<PoolConfig> {
    read(text, MAX_POOL_BYTES, pool::pool)
}

/// The file is one pool, or a cluster file with `pools`.
pub fn read_pools(text: &str) -> Reading<Vec<PoolConfig>> {
    read(text, MAX_FILE_BYTES, |reader, root| match (root.entry("pools"), root.entry("nodes")) {
        (None, None) => pool::pool(reader, root).map(|pool| vec![pool]),
        (Some(pools), _) if !pools.is_null() && pools.as_list().is_none_or(|l| !l.is_empty()) => {
            cluster::cluster(reader, root).map(|cluster| cluster.pools)
        }
        _ => reader.refuse(Diagnostic::error("no-pools", root.head(), "the file has no pools")),
    })
}

fn read<T>(
    text: &str,
    max_bytes: usize,
    read: impl FnOnce(&mut Reader, &Node) -> Option<T>,
) -> Reading<T> {
    let mut reader = Reader::default();
    let value = reader.parse(text, max_bytes).and_then(|root| read(&mut reader, &root));
    Reading { value: value.filter(|_| !reader.has_errors()), diagnostics: reader.finish() }
}

/// The value of a key, if it is there and can be read.
fn get<'n, T>(
    reader: &mut Reader,
    fields: &Fields<'n>,
    key: &str,
    read: impl FnOnce(&mut Reader, &'n Node) -> Option<T>,
) -> Option<T> {
    read(reader, fields.get(key)?)
}

fn text(reader: &mut Reader, node: &Node) -> Option<String> {
    reader.text(node).map(str::to_owned)
}

/// Looser than a job's names, because hosts and hardware go by such names as `4090` and `n1.lab`.
fn name<T: for<'a> From<&'a str>>(reader: &mut Reader, node: &Node) -> Option<T> {
    let text = reader.text(node)?;
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
    if !is_plain || text.len() > MAX_NAME_LENGTH {
        let help = format!(
            "a name starts with a letter or digit, and has at most {MAX_NAME_LENGTH} letters \
             from A to Z, digits, `.`, `-` and `_`"
        );
        return reader.refuse(node.mismatch("bad-name", "a name").with_help(help));
    }
    Some(text.into())
}

fn text_map(reader: &mut Reader, node: &Node) -> Option<BTreeMap<String, String>> {
    let entries = reader.entries(node)?.iter();
    Some(
        entries.filter_map(|e| Some((e.key.to_string(), reader.verbatim(e)?.to_owned()))).collect(),
    )
}

/// The values of `key` in a list's items, whether or not the rest of each item is right.
fn values_of<'n>(list: Option<&'n Node>, key: &'static str) -> impl Iterator<Item = &'n Node> {
    list.and_then(Node::as_list).unwrap_or_default().iter().filter_map(move |item| item.entry(key))
}

/// Reports the items that repeat another's `key`, and returns the values that there are.
fn distinct<'n>(
    reader: &mut Reader,
    list: Option<&'n Node>,
    key: &'static str,
) -> BTreeSet<&'n str> {
    let mut seen = BTreeSet::new();
    for node in values_of(list, key) {
        if let Some(value) = node.as_text().filter(|&value| !seen.insert(value)) {
            let within = list.map(Node::subject).unwrap_or_default();
            let message = format!("{within} already has one with the {key} {}", quoted(value));
            reader.report(Diagnostic::error("repeated-name", node.span, message));
        }
    }
    seen
}

/// A name that must be among `known`, which are each a `kind`.
fn reference<T: for<'a> From<&'a str>>(
    reader: &mut Reader,
    node: &Node,
    kind: &str,
    known: &BTreeSet<&str>,
) -> Option<T> {
    let text = reader.text(node)?;
    if known.contains(text) {
        return Some(text.into());
    }
    let help = match known.len() {
        0 => format!("no {kind} is listed"),
        _ => format!("the {kind}s are {}", crate::words::list(known.iter())),
    };
    let message = format!("there is no {kind} {}", quoted(text));
    let fix = reader.did_you_mean(node, known.iter().copied());
    reader
        .refuse(Diagnostic::error("unknown-name", node.span, message).with_help(help).with_fix(fix))
}
