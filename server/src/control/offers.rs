//! What a connected agent's nodes offer now. Running work is left as it is.

use std::collections::BTreeSet;

use slotwise_api::agent::{Condition, NodeOffer, Runtime};
use slotwise_scheduler::Event;
use slotwise_units::Timestamp;

use super::agents::Batches;
use super::{Control, LinkId};
use crate::error::Result;
use crate::model::NodeEntry;
use crate::store::Write;

impl Control {
    pub fn offer(&mut self, link: LinkId, offers: Vec<NodeOffer>, now: Timestamp) {
        let mut batches = Batches::new();
        self.remove_vanished(link, &offers, &mut batches);
        for offer in offers {
            let name = offer.machine.name.clone();
            let taken = if self.link_to(&name) == Some(link) {
                self.renew_offer(offer, &mut batches)
            } else if offer.runtime == Runtime::Kubernetes {
                self.add_offer(link, offer, &mut batches, now)
            } else {
                continue;
            };
            if let Err(refusal) = taken {
                tracing::warn!("{} is left out: {refusal}", name.as_str().escape_debug());
            }
        }
        self.schedule_all(batches, now);
    }

    fn remove_vanished(&mut self, id: LinkId, offers: &[NodeOffer], batches: &mut Batches) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let offered: BTreeSet<_> = offers.iter().map(|offer| &offer.machine.name).collect();
        let has_vanished = |name: &_| {
            !offered.contains(name) && self.nodes.get(name).is_some_and(NodeEntry::may_vanish)
        };
        for name in link.nodes.extract_if(.., has_vanished).collect::<Vec<_>>() {
            self.remove_node(name, batches);
            self.outdated.insert(id);
        }
    }

    fn add_offer(
        &mut self,
        link: LinkId,
        offer: NodeOffer,
        batches: &mut Batches,
        now: Timestamp,
    ) -> Result<()> {
        let Some(agent) = self.links.get(&link).map(|link| &link.agent) else { return Ok(()) };
        let name = offer.machine.name.clone();
        let entry = self.check_offer(agent, self.memberships.get(agent), offer)?;
        self.join_node(entry, &BTreeSet::new(), batches, now)?;
        self.links.entry(link).and_modify(|link| link.nodes.extend([name]));
        Ok(())
    }

    fn renew_offer(&mut self, offer: NodeOffer, batches: &mut Batches) -> Result<()> {
        let old = self.node_entry(&offer.machine.name)?;
        let NodeEntry { agent, pool, drains, labels, .. } = old.clone();
        let entry = NodeEntry::new(agent, pool, offer, drains, labels);
        if entry == *old {
            return Ok(());
        }
        let config = self.pool(Some(&entry.pool))?.config();
        let is_silent = |entry: &NodeEntry| entry.offer.condition == Condition::Silent;
        // To hear again that it is silent would start its grace period again.
        let events = match is_silent(old) == is_silent(&entry) {
            true => vec![Event::NodeUpdated(entry.node(config))],
            false => entry.arrival(config),
        };
        batches.entry(entry.pool.clone()).or_default().extend(events);
        self.effects.writes.push(Write::Node(entry.clone().into()));
        self.nodes.insert(entry);
        Ok(())
    }
}
