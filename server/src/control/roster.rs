//! The nodes, by name and by agent.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use slotwise_api::agent::AgentId;
use slotwise_units::NodeName;

use crate::model::NodeEntry;

#[derive(Default)]
pub(super) struct Roster {
    by_name: BTreeMap<NodeName, NodeEntry>,
    by_agent: BTreeMap<AgentId, BTreeSet<NodeName>>,
}

impl Roster {
    /// Replaces the node of the same name.
    pub fn insert(&mut self, entry: NodeEntry) {
        let name = entry.offer.machine.name.clone();
        self.remove(&name);
        self.by_agent.entry(entry.agent.clone()).or_default().insert(name.clone());
        self.by_name.insert(name, entry);
    }

    pub fn remove(&mut self, name: &NodeName) -> Option<NodeEntry> {
        let entry = self.by_name.remove(name)?;
        if let Some(names) = self.by_agent.get_mut(&entry.agent) {
            names.remove(name);
            if names.is_empty() {
                self.by_agent.remove(&entry.agent);
            }
        }
        Some(entry)
    }

    pub fn of_agent<'a>(
        &'a self,
        agent: &AgentId,
    ) -> impl Iterator<Item = (&'a NodeName, &'a NodeEntry)> + use<'a> {
        let names = self.by_agent.get(agent).into_iter().flatten();
        names.filter_map(|name| self.by_name.get_key_value(name))
    }
}

impl Deref for Roster {
    type Target = BTreeMap<NodeName, NodeEntry>;

    fn deref(&self) -> &Self::Target {
        &self.by_name
    }
}

impl FromIterator<NodeEntry> for Roster {
    fn from_iter<I: IntoIterator<Item = NodeEntry>>(entries: I) -> Self {
        let mut roster = Self::default();
        entries.into_iter().for_each(|entry| roster.insert(entry));
        roster
    }
}
