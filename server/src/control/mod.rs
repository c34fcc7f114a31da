//! The server's state in memory, and every decision about it.
//!
//! [`Control`] does no I/O and reads no clock. Each method takes `now`, changes the state and
//! records what must follow as [`Effects`], which the [`shell`] commits before anyone hears of them.

mod agents;
mod books;
mod hello;
mod join_tokens;
#[cfg(test)]
mod joining_tests;
mod launch;
mod memberships;
mod node_changes;
mod nodes;
mod offers;
mod pools;
mod queue;
mod readout;
mod revisions;
#[cfg(test)]
pub mod rig;
mod roster;
mod runs;
pub mod shell;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub use agents::LinkId;
pub use launch::LaunchFacts;
pub use queue::{QueueCopy, Venues};
pub use readout::Readout;
pub use revisions::{PoolCopy, Revision};
pub use runs::Candidate;
use slotwise_api::agent::{AgentId, ClusterId, Desired, GpuReading};
use slotwise_api::{AuditEntry, NodeFacts, PoolEvent, Team, TeamBudget};
use slotwise_scheduler::{Change, Event, Scheduler, Snapshot};
use slotwise_units::{NodeName, PoolName, RunId, RunKey, Timestamp, UserId};

use self::pools::Pool;
use self::roster::Roster;
use crate::joining::{JoinToken, Membership};
use crate::ledger::Books;
use crate::model::{NodeEntry, RunInfo, Volume};
use crate::secrets::Keys;
use crate::store::{Recovered, Write};

/// Which server this is, as agents are told.
#[derive(Clone)]
pub struct Identity {
    pub cluster: ClusterId,
    pub epoch: u64,
    pub keys: Keys,
    /// Carried over when the state is loaded again, since agents ignore a lower one.
    pub generation: u64,
}

#[derive(Default)]
pub struct Effects {
    pub writes: Vec<Write>,
    /// Of attempts that `desired` is the first to list, with no task named.
    pub launches: Vec<(LinkId, LaunchFacts)>,
    pub desired: Vec<(LinkId, Desired)>,
    /// Connections that a newer one has replaced.
    pub hang_ups: Vec<LinkId>,
    /// The connections of agents that have been revoked, with why.
    pub dismissals: Vec<(LinkId, String)>,
    pub pool_news: Vec<(PoolName, PoolNews)>,
    pub changed_runs: BTreeSet<RunKey>,
}

#[derive(Debug, Clone)]
pub enum PoolNews {
    Changes(Arc<PoolEvent>),
    /// For the watchers who may see that team.
    Budget(TeamBudget),
    /// Watchers need the whole state again.
    Reconfigured,
}

pub struct Control {
    identity: Identity,
    teams: Vec<Team>,
    /// In the order in which they were made.
    pools: Vec<Pool>,
    nodes: Roster,
    /// The latest of each node's, with when they came.
    readings: BTreeMap<NodeName, (Timestamp, Vec<GpuReading>)>,
    /// By their hashes.
    join_tokens: BTreeMap<String, JoinToken>,
    memberships: BTreeMap<AgentId, Membership>,
    links: BTreeMap<LinkId, agents::Link>,
    link_of: BTreeMap<AgentId, LinkId>,
    /// The last on which each agent was let in, even if that has ended.
    newest_link: BTreeMap<AgentId, LinkId>,
    /// The runs that the schedulers hold.
    runs: BTreeMap<RunKey, Arc<RunInfo>>,
    /// Those runs and the ones lately retired, with their fingerprints, by their submitter's key.
    /// The store answers for the rest.
    submissions: BTreeMap<(UserId, String), (RunId, String)>,
    /// The keys of the retired ones, oldest first.
    retired_submissions: VecDeque<(Timestamp, (UserId, String))>,
    last_key: RunKey,
    last_numbers: BTreeMap<String, u64>,
    volumes: BTreeMap<String, Volume>,
    /// Each of `runs` that has a volume, after that volume's id.
    volume_users: BTreeSet<(String, RunKey)>,
    books: Books,
    /// The agents whose list of attempts has changed since they were last sent it.
    outdated: BTreeSet<LinkId>,
    /// While passes are put off, the pools that are owed one.
    passes_owed: Option<BTreeSet<PoolName>>,
    effects: Effects,
}

impl Control {
    /// Every node starts offline, with a full grace period: nobody was listening until now.
    pub fn new(identity: Identity, recovered: Recovered, now: Timestamp) -> Self {
        let Recovered {
            teams,
            pools,
            pool_records,
            nodes,
            runs,
            volumes,
            books,
            join_tokens,
            memberships,
            last_key,
            last_numbers,
        } = recovered;
        let mut control = Self {
            identity,
            teams,
            pools: Vec::new(),
            nodes: nodes.into_iter().collect(),
            readings: BTreeMap::new(),
            join_tokens: join_tokens.into_iter().map(|token| (token.hash.clone(), token)).collect(),
            memberships: memberships.into_iter().map(|it| (it.agent.clone(), it)).collect(),
            links: BTreeMap::new(),
            link_of: BTreeMap::new(),
            newest_link: BTreeMap::new(),
            runs: BTreeMap::new(),
            submissions: BTreeMap::new(),
            retired_submissions: VecDeque::new(),
            last_key: last_key.unwrap_or(RunKey(0)),
            last_numbers,
            volumes: volumes.into_iter().map(|volume| (volume.id.clone(), volume)).collect(),
            volume_users: BTreeSet::new(),
            books: Books::new(books, now),
            outdated: BTreeSet::new(),
            passes_owed: None,
            effects: Effects::default(),
        };
        let mut records = BTreeMap::<PoolName, Vec<_>>::new();
        for (info, run) in runs {
            records.entry(info.pool.clone()).or_default().push(run);
            control.remember(Arc::new(info));
        }
        for revision in pools {
            let config = &revision.config;
            let mut scheduler = Scheduler::restore(Snapshot {
                policy: control.policy(config),
                nodes: control
                    .nodes_in(&config.name)
                    .map(|node| node.offline(config, now))
                    .collect(),
                runs: records.remove(&config.name).unwrap_or_default(),
                ..Snapshot::default()
            });
            let own = pool_records.iter().filter(|(pool, _)| *pool == config.name);
            own.for_each(|(_, change)| scheduler.absorb(change));
            control.pools.push(Pool::new(revision, scheduler));
        }
        control
    }

    pub fn generation(&self) -> u64 {
        self.identity.generation
    }

    /// When [`Self::tick`] is next due, if nothing else happens first.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.pools.iter().filter_map(|pool| pool.scheduler.next_deadline()).min()
    }

    pub fn tick(&mut self, now: Timestamp) {
        let due = self
            .pools
            .iter()
            .filter(|pool| pool.scheduler.next_deadline().is_some_and(|at| at <= now));
        for pool in due.map(|pool| pool.name().clone()).collect::<Vec<_>>() {
            self.schedule(&pool, vec![Event::Tick], now);
        }
    }

    /// Takes all that `work` does as having happened at once. A pass over a queue costs far more
    /// than an event, so that is left to [`Self::make_passes`].
    pub fn take_in<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.passes_owed.get_or_insert_default();
        work(self)
    }

    pub fn owes_passes(&self) -> bool {
        self.passes_owed.as_ref().is_some_and(|owed| !owed.is_empty())
    }

    /// One for each pool that has changed or is due.
    pub fn make_passes(&mut self, now: Timestamp) {
        for pool in self.passes_owed.take().unwrap_or_default() {
            self.schedule(&pool, Vec::new(), now);
        }
        self.tick(now);
    }

    pub fn live_runs(&self) -> usize {
        self.runs.len()
    }

    #[cfg(test)]
    pub fn batch<T>(&mut self, now: Timestamp, work: impl FnOnce(&mut Self) -> T) -> T {
        let outcome = self.take_in(work);
        self.make_passes(now);
        outcome
    }

    /// Adds to the audit log, in the commit of the change that the entry tells of.
    pub fn audit(&mut self, entry: AuditEntry) {
        self.effects.writes.push(Write::Audit(entry));
    }

    pub fn take_effects(&mut self) -> Effects {
        self.tell_outdated_agents();
        std::mem::take(&mut self.effects)
    }

    /// The one way in which a scheduler changes, so that nothing it decides goes unrecorded.
    fn schedule(&mut self, name: &PoolName, events: Vec<Event>, now: Timestamp) {
        let Some(at) = self.pools.iter().position(|pool| pool.name() == name) else { return };
        let joined = events.iter().filter_map(|event| match event {
            Event::NodeJoined(node) => self.nodes.get(&node.name).map(NodeEntry::facts),
            _ => None,
        });
        let nodes: Vec<NodeFacts> = joined.collect();
        let reconfigured = events.iter().any(|event| matches!(event, Event::PolicySet(_)));
        let scheduler = &mut self.pools[at].scheduler;
        let changes = match &mut self.passes_owed {
            None => scheduler.apply_all(events, now),
            Some(owed) => {
                let changes = scheduler.take_in(events, now);
                owed.extend((!changes.is_empty()).then(|| name.clone()));
                changes
            }
        };
        self.keep_books(at, &changes, reconfigured, now);
        if changes.is_empty() && nodes.is_empty() {
            return;
        }
        for change in &changes {
            self.record(name, change, now);
        }
        let pool = &mut self.pools[at];
        pool.sequence += 1;
        let event = PoolEvent::Changes { sequence: pool.sequence, now, changes, nodes };
        self.effects.pool_news.push((name.clone(), PoolNews::Changes(Arc::new(event))));
    }

    fn record(&mut self, pool: &PoolName, change: &Change, now: Timestamp) {
        let of_pool = |kind| Write::PoolRecord { pool: pool.clone(), kind, change: change.clone() };
        let (run, write) = match change {
            // These follow from the pool's revision, the agents' offers and the submission, which
            // are stored in their own right.
            Change::Policy(_) | Change::Node(_) | Change::NodeRemoved(_) | Change::RunAdded(_) => {
                return;
            }
            Change::Usage(_) => return self.effects.writes.push(of_pool("usage")),
            Change::Workload(_) => return self.effects.writes.push(of_pool("workload")),
            Change::Run(state) => (state.run, Write::Run(state.clone())),
            Change::Group(state) => (state.run, Write::Group(state.clone())),
            Change::Replica(state) => (state.run, Write::Replica(*state)),
            Change::Attempt(attempt) => {
                let node = self.nodes.get(&attempt.placement.node);
                let simulated = node.is_some_and(|node| node.offer.simulated);
                self.outdated.extend(node.and_then(|node| self.link_of.get(&node.agent)));
                self.note_volume_mounted(attempt);
                (attempt.id.run, Write::Attempt { attempt: attempt.clone(), simulated })
            }
            Change::RunRetired(key) => {
                self.forget(*key, now);
                (*key, Write::RunRetired(*key))
            }
        };
        self.effects.writes.push(write);
        self.effects.changed_runs.insert(run);
    }
}
