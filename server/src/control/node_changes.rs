//! What an admin does to a node's place in the cluster: its labels, its pool, and its being there.

use std::collections::BTreeMap;

use slotwise_scheduler::Event;
use slotwise_units::{NodeName, PoolName, Timestamp};

use super::Control;
use crate::error::{Refusal, Result};
use crate::joining::Membership;
use crate::labels::check_labels;
use crate::model::NodeEntry;
use crate::store::{Account, Write};

impl Control {
    /// The node may change platform. Running work is left as it is.
    pub(super) fn label_node(
        &mut self,
        name: &NodeName,
        set: BTreeMap<String, String>,
        remove: Vec<String>,
        now: Timestamp,
    ) -> Result<()> {
        let mut entry = self.node_entry(name)?.clone();
        for key in remove {
            if entry.labels.admin.remove(&key).is_none() {
                return Err(Refusal::conflict(match entry.labels.agent.contains_key(&key) {
                    true => format!(
                        "the label `{key}` is given by the agent of {name}; change it there"
                    ),
                    false => format!("{name} has no label `{key}`"),
                }));
            }
        }
        entry.labels.admin.extend(set);
        check_labels(&entry.labels.admin)?;
        entry.offer.machine.labels = entry.labels.together();
        self.update_node(entry, now)
    }

    pub(super) fn move_node(
        &mut self,
        name: &NodeName,
        to: &PoolName,
        now: Timestamp,
    ) -> Result<()> {
        let old = self.node_entry(name)?.clone();
        let entry = NodeEntry { pool: to.clone(), ..old.clone() };
        let mut arrival = entry.arrival(self.pool(Some(to))?.config());
        if old.pool == *to {
            return Ok(());
        }
        if self.has_work(name) {
            return Err(Refusal::conflict(format!(
                "{name} has work in pool {}; drain it, and move it when that has ended",
                old.pool
            )));
        }
        arrival.extend((!self.is_online(name)).then(|| Event::NodeDisconnected(name.clone())));
        // Or it could go back by taking another name.
        if let Some(membership) = self.memberships.get(&old.agent).filter(|_| self.is_alone(name)) {
            self.keep_membership(Membership { pool: to.clone(), ..membership.clone() });
        }
        self.effects.writes.push(Write::Node(Box::new(entry.clone())));
        self.nodes.insert(entry);
        self.schedule(&old.pool, vec![Event::NodeRemoved(name.clone())], now);
        self.schedule(to, arrival, now);
        Ok(())
    }

    pub(super) fn revoke_node(
        &mut self,
        name: &NodeName,
        admin: &Account,
        now: Timestamp,
    ) -> Result<()> {
        let agent = self.node_entry(name)?.agent.clone();
        if !self.memberships.contains_key(&agent) {
            return Err(built_in(name));
        }
        self.revoke(&agent, format!("{} revoked the credential of {name}", admin.user.name), now);
        Ok(())
    }

    /// An offline node's attempts end as lost, on the admin's word that nothing runs there.
    pub(super) fn forget_node(
        &mut self,
        name: &NodeName,
        admin: &Account,
        now: Timestamp,
    ) -> Result<()> {
        let agent = self.node_entry(name)?.agent.clone();
        if self.is_online(name) {
            if !self.memberships.contains_key(&agent) {
                return Err(built_in(name));
            }
            if !self.is_alone(name) {
                return Err(Refusal::conflict(format!(
                    "the agent of {name} presents other nodes too; have it leave this one out"
                )));
            }
            if self.has_work(name) {
                return Err(Refusal::conflict(format!(
                    "{name} is running work; drain it and wait, or cancel that work. \
                     To cut the node off at once, revoke its credential"
                )));
            }
        }
        if self.is_alone(name) {
            self.revoke(&agent, format!("{} removed {name}", admin.user.name), now);
        }
        let mut batches = BTreeMap::new();
        self.remove_node(name.clone(), &mut batches);
        self.schedule_all(batches, now);
        Ok(())
    }

    /// Stores the entry of a node that stays in its pool, and tells that pool's scheduler.
    pub(super) fn update_node(&mut self, entry: NodeEntry, now: Timestamp) -> Result<()> {
        let (pool, node) = (entry.pool.clone(), entry.node(self.pool(Some(&entry.pool))?.config()));
        self.effects.writes.push(Write::Node(Box::new(entry.clone())));
        self.nodes.insert(entry);
        self.schedule(&pool, vec![Event::NodeUpdated(node)], now);
        Ok(())
    }

    /// Whether its agent has no other node.
    pub(super) fn is_alone(&self, name: &NodeName) -> bool {
        self.nodes.get(name).is_some_and(|node| self.nodes.of_agent(&node.agent).nth(1).is_none())
    }
}

fn built_in(name: &NodeName) -> Refusal {
    Refusal::conflict(format!(
        "{name} is run by the server's own `slotwise up`, and has no credential; drain it instead"
    ))
}
