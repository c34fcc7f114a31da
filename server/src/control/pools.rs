//! Pools: their configuration, who may use them, and how they look from outside.

use std::sync::Arc;

use slotwise_api::agent::{Condition, Runtime};
use slotwise_api::{NodeFacts, NodeView, PoolRevision, PoolState, PoolSummary, Team, TeamUsage};
use slotwise_plan::{Abilities, NodeBasis, NodeUsage, PoolConfig, PoolUsage, Terms, node_usage};
use slotwise_scheduler::{Event, Node, NodeRecord, Policy, Presence, Scheduler};
use slotwise_slots::Machine;
use slotwise_units::{NodeName, PoolName, TeamId, TeamName, Timestamp};

use super::Control;
use crate::error::{Refusal, Result};
use crate::model::NodeEntry;
use crate::store::Account;

pub(super) struct Pool {
    pub latest: Arc<PoolRevision>,
    pub terms: Terms,
    pub scheduler: Scheduler,
    /// The number of the last change that watchers were sent.
    pub sequence: u64,
}

impl Pool {
    pub fn new(latest: PoolRevision, scheduler: Scheduler) -> Self {
        Self { terms: latest.config.terms(), latest: Arc::new(latest), scheduler, sequence: 0 }
    }

    pub fn config(&self) -> &PoolConfig {
        &self.latest.config
    }

    pub fn name(&self) -> &PoolName {
        &self.config().name
    }
}

impl NodeEntry {
    pub(super) fn node(&self, config: &PoolConfig) -> Node {
        config.node(&self.basis())
    }

    pub(super) fn basis(&self) -> NodeBasis {
        let containers = self.offer.runtime != Runtime::Process;
        let abilities = Abilities { containers, private_paths: self.offer.private_paths };
        let mut machine = self.offer.machine.clone();
        for (gpu, drain) in &self.drains.gpus {
            machine.withheld.entry(gpu.clone()).or_insert_with(|| drain.describe());
        }
        let drained = self.drains.node.is_some() || self.offer.condition == Condition::Closed;
        NodeBasis { machine, rules: self.offer.rules.clone(), abilities, drained }
    }

    /// Tells a scheduler of the node, whose agent is connected.
    pub(super) fn arrival(&self, config: &PoolConfig) -> Vec<Event> {
        let node = self.node(config);
        match self.offer.condition {
            Condition::Open | Condition::Closed => vec![Event::NodeJoined(node)],
            Condition::Silent => {
                let name = node.name.clone();
                vec![Event::NodeUpdated(node), Event::NodeDisconnected(name)]
            }
        }
    }

    /// Whether it is Kubernetes that says if the node exists.
    pub(super) fn may_vanish(&self) -> bool {
        self.offer.runtime == Runtime::Kubernetes
    }

    pub(super) fn offline(&self, config: &PoolConfig, since: Timestamp) -> NodeRecord {
        NodeRecord { node: Arc::new(self.node(config)), presence: Presence::Offline { since } }
    }

    pub(super) fn facts(&self) -> NodeFacts {
        let offer = &self.offer;
        NodeFacts {
            name: offer.machine.name.clone(),
            address: offer.address.clone(),
            runtime: offer.runtime,
            simulated: offer.simulated,
            notes: offer.notes.clone(),
        }
    }
}

impl Control {
    /// `None` is the first.
    pub(super) fn pool(&self, name: Option<&PoolName>) -> Result<&Pool> {
        let found = self.pools.iter().find(|pool| name.is_none_or(|name| pool.name() == name));
        found.ok_or_else(|| {
            let names: Vec<_> = self.pools.iter().map(|pool| pool.name().as_str()).collect();
            let mut refusal = Refusal::not_found("pool", name.map_or("default", PoolName::as_str));
            refusal.0.message += &format!("; the pools are {}", names.join(", "));
            refusal
        })
    }

    pub(super) fn nodes_in(&self, pool: &PoolName) -> impl Iterator<Item = &NodeEntry> {
        self.nodes.values().filter(move |node| node.pool == *pool)
    }

    pub(super) fn policy(&self, config: &PoolConfig) -> Policy {
        config.policy(|name| self.team_id(name))
    }

    pub(super) fn team_id(&self, name: &TeamName) -> Option<TeamId> {
        self.teams.iter().find(|team| team.name == *name).map(|team| team.id)
    }

    pub(super) fn team_name(&self, id: TeamId) -> TeamName {
        let team = self.teams.iter().find(|team| team.id == id);
        team.map_or_else(|| format!("team {id}").into(), |team| team.name.clone())
    }

    /// The teams of `pool` that `account` sees: their own first, and last those that they only view.
    pub(super) fn teams_for(&self, pool: &Pool, account: &Account) -> Vec<Team> {
        let seen = |team: &&Team| account.sees(team.id) && pool.config().admits(&team.name);
        let mut teams: Vec<_> = self.teams.iter().filter(seen).cloned().collect();
        teams.sort_by_key(|team| {
            let place = account.user.teams.iter().take_while(|own| own.id != team.id).count();
            (!account.acts_for(team.id), place)
        });
        teams
    }

    /// Teams are never removed, so of two lists read at about the same time the longer is newer.
    pub fn learn_teams(&mut self, teams: Vec<Team>) {
        if teams.len() > self.teams.len() {
            self.teams = teams;
        }
    }

    pub fn has_pools(&self) -> bool {
        !self.pools.is_empty()
    }

    pub fn pool_revision(&self, name: &PoolName) -> Result<Arc<PoolRevision>> {
        Ok(self.pool(Some(name))?.latest.clone())
    }

    pub fn machines_in(&self, pool: &PoolName) -> Vec<Machine> {
        self.nodes_in(pool).map(|node| node.offer.machine.clone()).collect()
    }

    pub fn pool_summaries(&self, account: &Account) -> Vec<PoolSummary> {
        let summary = |pool: &Pool| {
            let config = pool.config();
            let teams = self.teams_for(pool, account).into_iter().map(|team| TeamUsage {
                used_gpu_millis: pool.scheduler.quota_used(team.id),
                quota_gpu_millis: pool.scheduler.policy().quota(team.id),
                name: team.name,
            });
            PoolSummary {
                name: config.name.clone(),
                description: config.description.clone(),
                status: config.status,
                default_platform: config.default_platform.clone(),
                platforms: config.platforms.iter().map(|platform| platform.name.clone()).collect(),
                usage: PoolUsage::of(&node_usage(&pool.scheduler)),
                teams: teams.collect(),
            }
        };
        self.pools.iter().map(summary).collect()
    }

    pub fn pool_state(
        &self,
        name: &PoolName,
        account: &Account,
        now: Timestamp,
    ) -> Result<PoolState> {
        let pool = self.pool(Some(name))?;
        Ok(PoolState {
            sequence: pool.sequence,
            now,
            terms: pool.terms.clone(),
            scheduler: pool.scheduler.snapshot(),
            nodes: self.nodes_in(name).map(NodeEntry::facts).collect(),
            user: account.id,
            teams: self.teams_for(pool, account),
            budgets: self.budgets_in(pool, |team| account.sees(team), now),
        })
    }

    pub fn node_views(&self, pool: Option<&PoolName>) -> Result<Vec<NodeView>> {
        if pool.is_some() {
            self.pool(pool)?;
        }
        let nodes =
            self.nodes.iter().filter(|(_, node)| pool.is_none_or(|pool| node.pool == *pool));
        nodes.map(|(name, _)| self.node_view(name)).collect()
    }

    pub fn node_view(&self, name: &NodeName) -> Result<NodeView> {
        let missing = || Refusal::not_found("node", name);
        let node = self.nodes.get(name).ok_or_else(missing)?;
        let pool = self.pool(Some(&node.pool))?;
        let usage = NodeUsage::of(&pool.scheduler, name).ok_or_else(missing)?;
        let terms =
            usage.platform.as_ref().and_then(|platform| pool.terms.platform(platform)).cloned();
        let NodeFacts { address, runtime, simulated, notes, .. } = node.facts();
        Ok(NodeView {
            usage,
            pool: node.pool.clone(),
            address,
            runtime,
            simulated,
            notes,
            terms,
            labels: node.offer.machine.labels.clone(),
            revoked: self.is_revoked(&node.agent),
        })
    }
}
