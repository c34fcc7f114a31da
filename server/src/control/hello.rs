//! Whether an agent may have the nodes that it offers. Nothing here changes anything, so an agent
//! that is refused leaves no trace and spends no token.

use std::collections::BTreeSet;

use slotwise_api::ProblemCode;
use slotwise_api::agent::{AgentId, Hello, NodeOffer, PROTOCOL_VERSION};
use slotwise_units::{NodeName, PoolName};

use super::{Control, LinkId};
use crate::error::{Refusal, Result, check_name};
use crate::joining::Membership;
use crate::labels::Labels;
use crate::model::{Drains, NodeEntry};

impl Control {
    pub(super) fn check_peer(&self, hello: &Hello) -> Result<()> {
        if hello.protocol != PROTOCOL_VERSION {
            return Err(Refusal::conflict(format!(
                "this agent ({}) speaks protocol {}, and the server speaks {PROTOCOL_VERSION}",
                hello.version, hello.protocol
            )));
        }
        match hello.cluster.as_ref().filter(|cluster| **cluster != self.identity.cluster) {
            Some(other) => Err(Refusal::conflict(format!(
                "this agent belongs to cluster {}, and the server's is {}; to move the node, start \
                 its agent with a new --data folder",
                other.0, self.identity.cluster.0
            ))),
            None => Ok(()),
        }
    }

    /// A hello that was held up does not list what the agent has taken on since. That work would be
    /// thought gone, and its GPUs given out again.
    pub(super) fn check_order(&self, link: LinkId, agent: &AgentId) -> Result<()> {
        match self.newest_link.get(agent) {
            Some(&newest) if newest > link => Err(Refusal::unavailable("it has dialled again")),
            _ => Ok(()),
        }
    }

    /// `membership` is `None` for the server's own agent.
    pub(super) fn check_offers(
        &self,
        agent: &AgentId,
        membership: Option<&Membership>,
        offers: Vec<NodeOffer>,
    ) -> Result<Vec<NodeEntry>> {
        let mut names = BTreeSet::new();
        let mut entries = Vec::new();
        for offer in offers {
            let name = &offer.machine.name;
            if !names.insert(name.clone()) {
                return Err(Refusal::bad_request(format!("{name} is offered twice")));
            }
            entries.push(self.check_offer(agent, membership, offer)?);
        }
        for (name, node) in self.withdrawn(agent, &names).filter(|(_, node)| !node.may_vanish()) {
            if self.is_online(name) {
                return Err(Refusal::conflict(format!(
                    "the agent of {name} is connected with the same identity, so this data folder is \
                     a copy of its own; give this agent an empty --data folder"
                )));
            }
            // As when its host is renamed. An agent of many nodes must be free to lose one.
            if membership
                .is_some_and(|it| self.is_alone(name) && self.has_more_than_given(node, it))
            {
                return Err(Refusal::conflict(format!(
                    "this agent's node is {name}, and another name would lose its drains, labels or \
                     volumes; give --name {name}, or have an admin remove it"
                )));
            }
            if !node.offer.simulated && self.has_work(name) {
                return Err(Refusal::conflict(format!(
                    "this agent has work under the name {name}; keep that --name until the work ends"
                )));
            }
        }
        Ok(entries)
    }

    /// The nodes that an agent had and no longer offers.
    pub(super) fn withdrawn(
        &self,
        agent: &AgentId,
        offered: &BTreeSet<NodeName>,
    ) -> impl Iterator<Item = (&NodeName, &NodeEntry)> {
        self.nodes.of_agent(agent).filter(move |(name, _)| !offered.contains(*name))
    }

    /// Whether the node has anything that a new one of its agent would not.
    fn has_more_than_given(&self, node: &NodeEntry, membership: &Membership) -> bool {
        let name = &node.offer.machine.name;
        node.drains.node.is_some()
            || !node.drains.gpus.is_empty()
            || node.labels.admin != membership.labels
            || self.volumes.values().any(|it| it.root.is_none() && it.node.as_ref() == Some(name))
    }

    pub(super) fn check_offer(
        &self,
        agent: &AgentId,
        membership: Option<&Membership>,
        offer: NodeOffer,
    ) -> Result<NodeEntry> {
        let name = &offer.machine.name;
        check_name("node", name.as_str())?;
        let old = self.nodes.get(name);
        if let Some(old) = old.filter(|old| old.agent != *agent) {
            self.check_takeover(name, old, membership.is_none())?;
        }
        let pool = self.pool_for(&offer, old, membership)?;
        let (drains, labels) = match (old, membership) {
            (Some(old), _) => (old.drains.clone(), old.labels.clone()),
            (None, Some(Membership { drain, labels, .. })) => (
                Drains { node: drain.clone(), ..Drains::default() },
                Labels { admin: labels.clone(), ..Labels::default() },
            ),
            (None, None) => Default::default(),
        };
        Ok(NodeEntry::new(agent.clone(), pool, offer, drains, labels))
    }

    /// A name brings a node's volumes and whatever work is tied to it, so only an admin frees one.
    /// The server's own agent may follow itself, if its folder is lost.
    fn check_takeover(&self, name: &NodeName, old: &NodeEntry, is_own: bool) -> Result<()> {
        let objection = if self.is_online(name) {
            format!("a node named {name} is connected already; give this one another --name")
        } else if self.has_work(name) {
            // That work may be running still, on the very GPUs that this agent would offer.
            format!(
                "{name} has work under an agent with another data folder. Start that agent again or, \
                 once sure that the work has stopped, run `slotwise resource remove {name}`"
            )
        } else if is_own && !self.memberships.contains_key(&old.agent) {
            return Ok(());
        } else {
            format!(
                "the name {name} belongs to an agent with another data folder. Give this one another \
                 --name or, if it replaces that node, run `slotwise resource remove {name}`"
            )
        };
        Err(Refusal::conflict(objection))
    }

    /// An agent that asks for what it asked for before stays where an admin has moved it.
    fn pool_for(
        &self,
        offer: &NodeOffer,
        old: Option<&NodeEntry>,
        membership: Option<&Membership>,
    ) -> Result<PoolName> {
        let name = &offer.machine.name;
        let asked =
            offer.pool.as_ref().filter(|_| old.is_none_or(|old| old.offer.pool != offer.pool));
        let present = old.map(|old| &old.pool).or(membership.map(|membership| &membership.pool));
        let pool = self.pool(asked.or(present))?.name();
        match present.filter(|present| *present != pool) {
            // A node is sent the secrets of its pool's tasks, so it does not choose its own.
            Some(present) if membership.is_some() => Err(Refusal::new(
                ProblemCode::Forbidden,
                format!(
                    "{name} is admitted to pool {present}, not {pool}; leave out --pool, and an admin \
                     can run `slotwise resource move {name} {pool}`"
                ),
            )),
            Some(present) if self.has_work(name) => Err(Refusal::conflict(format!(
                "{name} still has work in pool {present}, and cannot move to {pool} until that ends"
            ))),
            _ => Ok(pool.clone()),
        }
    }
}
