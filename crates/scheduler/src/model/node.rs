//! The pool's nodes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use slotwise_slots::{Diagnostic, Foreign, Gpu, Slot, UnassignedGpu};
use slotwise_units::{Bytes, MilliCpus, NodeName, PlatformName, Timestamp};

/// What a machine offers to this pool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub name: NodeName,
    pub platform: Option<PlatformName>,
    /// Its rack, zone and the like, by the pool's topology keys.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub domains: BTreeMap<String, String>,
    pub slots: Vec<Slot>,
    #[serde(default)]
    pub unassigned: Vec<UnassignedGpu>,
    /// About its slot rules.
    #[serde(default)]
    pub diagnostics: Vec<Diagnostic>,
    /// It gets no new work, and keeps what it has.
    #[serde(default)]
    pub drained: bool,
    /// `None` does not limit placement.
    pub storage: Option<Bytes>,
    /// Whether a task can have a network other than the node's.
    pub isolates_networks: bool,
    /// Whether a task gets paths of its own, such as `/home`.
    pub private_paths: bool,
    /// Whether a group may use this node's network to reach members on other nodes.
    pub group_networking: bool,
    /// Only for a node of Kubernetes. Its slots and storage are what this leaves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foreign: Option<Foreign>,
}

impl Node {
    pub fn cpu(&self) -> MilliCpus {
        self.slots.iter().map(|slot| slot.cpu).sum()
    }

    pub fn memory(&self) -> Bytes {
        self.slots.iter().map(|slot| slot.memory).sum()
    }

    /// Whether a task must stay inside one slot.
    pub fn is_walled(&self) -> bool {
        self.slots.iter().any(Slot::is_walled)
    }

    /// The GPUs that are out of their slots only for now.
    pub(crate) fn withheld(&self) -> impl Iterator<Item = &UnassignedGpu> {
        self.unassigned.iter().filter(|unassigned| unassigned.slot.is_some())
    }

    /// What other people's Pods hold, if that is anything.
    pub(crate) fn lent(&self) -> Option<Foreign> {
        self.foreign.filter(|foreign| *foreign != Foreign::default())
    }

    /// As it would be with its withheld GPUs back, and without other people's Pods.
    pub(crate) fn restored(&self) -> Cow<'_, Self> {
        let mut node = Cow::Borrowed(self);
        for UnassignedGpu { gpu, slot, .. } in self.withheld() {
            let home = node.to_mut().slots.iter_mut().find(|own| Some(&own.name) == slot.as_ref());
            home.into_iter().for_each(|home| home.gpus.push(gpu.clone()));
        }
        if let Some(lent) = self.lent() {
            let node = node.to_mut();
            node.storage = node.storage.map(|storage| storage + lent.storage);
            if let Some(slot) = node.slots.first_mut() {
                (slot.cpu, slot.memory) = (slot.cpu + lent.cpu, slot.memory + lent.memory);
            }
        }
        node
    }

    /// Slot by slot.
    pub fn gpus(&self) -> impl Iterator<Item = &Gpu> {
        self.slots.iter().flat_map(|slot| &slot.gpus)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeRecord {
    pub node: Arc<Node>,
    pub presence: Presence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Online,
    /// Gets no new work. Its attempts are taken to be running still.
    Offline {
        since: Timestamp,
    },
    /// Offline for longer than the grace period, so its attempts have been given up.
    Lost,
}

/// Whether `wanted` is one or more whole words of `model`, in any case: `a100` matches
/// `NVIDIA A100-SXM4-40GB`, and `A10` does not.
pub fn model_matches(model: &str, wanted: &str) -> bool {
    words(wanted).next().is_some()
        && words(wanted).all(|word| words(model).any(|own| own.eq_ignore_ascii_case(word)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_matched_by_whole_words() {
        for (wanted, expected) in [
            ("a100", true),
            ("A100-40GB", true),
            ("NVIDIA A100-SXM4-40GB", true),
            ("A10", false),
            ("A100 80GB", false),
            ("-", false),
        ] {
            assert_eq!(model_matches("NVIDIA A100-SXM4-40GB", wanted), expected, "{wanted}");
        }
    }
}
