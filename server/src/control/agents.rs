//! Agents: joining, leaving, what they report and what they are told.

use std::collections::{BTreeMap, BTreeSet};

use slotwise_api::agent::{self, AgentId, Desired, Hello, Phase, Wanted};
use slotwise_scheduler::{
    self as scheduler, Attempt, Ending, Event, Fault, Goal, Standing, Status,
};
use slotwise_units::{AttemptId, NodeName, PoolName, Timestamp};

use super::{Control, LaunchFacts};
use crate::error::Result;
use crate::joining::Dialler;
use crate::model::{NodeEntry, Report};
use crate::store::Write;

/// Each holds up the orders that follow it, so the agent fetches any more.
const MOST_LAUNCHES: usize = 4;

/// One connection of one agent. A new connection has a higher id, so that the end of an old one
/// cannot be mistaken for its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

pub(super) struct Link {
    pub agent: AgentId,
    pub nodes: BTreeSet<NodeName>,
    takes_launches: bool,
    /// What it was last sent. Most changes to an attempt do not alter this.
    told: Option<Vec<(AttemptId, agent::Goal)>>,
}

/// Events gathered by pool, so that each scheduler takes them in one pass.
pub(super) type Batches = BTreeMap<PoolName, Vec<Event>>;

impl Control {
    /// `reports` stand for the hello's attempts.
    pub fn connect(
        &mut self,
        link: LinkId,
        dialler: &Dialler,
        hello: Hello,
        reports: Vec<Report>,
        now: Timestamp,
    ) -> Result<()> {
        self.check_peer(&hello)?;
        self.check_order(link, &hello.agent)?;
        let membership = self.membership_for(dialler, &hello, now)?;
        let Hello { agent, nodes: offers, takes_launches, .. } = hello;
        let entries = self.check_offers(&agent, membership.as_ref(), offers)?;
        if let Some(membership) = membership {
            self.enrol(dialler, membership);
        }
        self.newest_link.insert(agent.clone(), link);
        if let Some(old) = self.link_of.insert(agent.clone(), link) {
            self.links.remove(&old);
            self.effects.hang_ups.push(old);
        }
        let nodes: BTreeSet<_> =
            entries.iter().map(|entry| entry.offer.machine.name.clone()).collect();
        let mut batches = Batches::new();
        for name in self.withdrawn(&agent, &nodes).map(|(name, _)| name.clone()).collect::<Vec<_>>()
        {
            self.remove_node(name, &mut batches);
        }
        let known: BTreeSet<_> = reports.iter().map(|report| report.id).collect();
        for entry in entries {
            self.join_node(entry, &known, &mut batches, now)?;
        }
        self.links.insert(link, Link { agent, nodes, takes_launches, told: None });
        self.outdated.insert(link);
        self.take_reports(link, reports, batches, now);
        Ok(())
    }

    pub fn disconnect(&mut self, link: LinkId, now: Timestamp) {
        let Some(Link { agent, nodes, .. }) = self.links.remove(&link) else { return };
        self.link_of.remove(&agent);
        let mut batches = Batches::new();
        for name in nodes {
            if let Some(node) = self.nodes.get(&name) {
                batches.entry(node.pool.clone()).or_default().push(Event::NodeDisconnected(name));
            }
        }
        self.schedule_all(batches, now);
    }

    pub fn report(&mut self, link: LinkId, reports: Vec<Report>, now: Timestamp) {
        self.take_reports(link, reports, Batches::new(), now);
    }

    pub fn is_online(&self, node: &NodeName) -> bool {
        self.link_to(node).is_some()
    }

    pub(super) fn link_to(&self, node: &NodeName) -> Option<LinkId> {
        self.link_of.get(&self.nodes.get(node)?.agent).copied()
    }

    pub(super) fn has_work(&self, node: &NodeName) -> bool {
        self.attempts_on(node).next().is_some()
    }

    pub(super) fn join_node(
        &mut self,
        entry: NodeEntry,
        known: &BTreeSet<AttemptId>,
        batches: &mut Batches,
        now: Timestamp,
    ) -> Result<()> {
        let name = entry.offer.machine.name.clone();
        let old = self.nodes.get(&name);
        // An attempt that the agent acknowledged and no longer has went with its disk. Sending it
        // again would run it twice under one number. One never acknowledged is safe to send again.
        let vanished = self.attempts_on(&name).filter(|attempt| {
            !known.contains(&attempt.id) && attempt.phase != scheduler::Phase::Assigned
        });
        let ending = Ending { at: now, exit_code: None, fault: Some(Fault::Lost) };
        let lost = scheduler::Report::Ended { started_at: None, ending };
        let mut events = entry.arrival(self.pool(Some(&entry.pool))?.config());
        events.extend(vanished.map(|attempt| Event::Attempt(attempt.id, lost)));

        if old.is_some_and(|old| old.pool != entry.pool) {
            self.remove_node(name.clone(), batches);
        }
        batches.entry(entry.pool.clone()).or_default().extend(events);
        if self.nodes.get(&name) != Some(&entry) {
            self.effects.writes.push(Write::Node(entry.clone().into()));
            self.nodes.insert(entry);
        }
        Ok(())
    }

    pub(super) fn remove_node(&mut self, name: NodeName, batches: &mut Batches) {
        if let Some(node) = self.nodes.remove(&name) {
            self.readings.remove(&name);
            self.effects.writes.push(Write::NodeRemoved(name.clone()));
            batches.entry(node.pool).or_default().push(Event::NodeRemoved(name));
        }
    }

    fn take_reports(
        &mut self,
        link: LinkId,
        reports: Vec<Report>,
        mut batches: Batches,
        now: Timestamp,
    ) {
        for report in reports {
            // An agent speaks only for what is live on its own nodes.
            let own = |attempt: &&Attempt| {
                attempt.is_live() && self.link_to(&attempt.placement.node) == Some(link)
            };
            let Some(pool) = self
                .attempt(report.id)
                .filter(own)
                .and(self.runs.get(&report.id.run))
                .map(|run| &run.pool)
            else {
                continue;
            };
            batches
                .entry(pool.clone())
                .or_default()
                .push(Event::Attempt(report.id, for_scheduler(&report.phase, now)));
            self.effects.changed_runs.insert(report.id.run);
            self.effects.writes.push(Write::Report(report));
        }
        self.schedule_all(batches, now);
    }

    pub(super) fn schedule_all(&mut self, batches: Batches, now: Timestamp) {
        for (pool, events) in batches {
            self.schedule(&pool, events, now);
        }
    }

    pub(super) fn attempts_on<'a>(
        &'a self,
        name: &'a NodeName,
    ) -> impl Iterator<Item = &'a Attempt> {
        let pool = self.nodes.get(name).and_then(|node| self.pool(Some(&node.pool)).ok());
        pool.into_iter().flat_map(move |pool| pool.scheduler.attempts_on(name))
    }

    pub(super) fn tell_outdated_agents(&mut self) {
        for id in std::mem::take(&mut self.outdated) {
            let Some(link) = self.links.get(&id) else { continue };
            let attempts: Vec<_> =
                link.nodes.iter().flat_map(|node| self.attempts_on(node)).collect();
            let told =
                Some(attempts.iter().map(|attempt| (attempt.id, self.goal(attempt))).collect());
            if told == link.told {
                continue;
            }
            let attempts: Vec<_> =
                attempts.into_iter().map(|attempt| self.wanted(attempt)).collect();
            let launches = self.launches_for(link, &attempts);
            self.effects.launches.extend(launches.into_iter().map(|facts| (id, facts)));
            self.links.entry(id).and_modify(|link| link.told = told);
            self.identity.generation += 1;
            let desired = Desired {
                epoch: self.identity.epoch,
                generation: self.identity.generation,
                attempts,
            };
            self.effects.desired.push((id, desired));
        }
    }

    /// None at a link's start, when its agent may be running any of them.
    fn launches_for(&self, link: &Link, attempts: &[Wanted]) -> Vec<LaunchFacts> {
        let Some(told) = link.told.as_ref().filter(|_| link.takes_launches) else { return vec![] };
        let told: BTreeSet<_> = told.iter().map(|(id, _)| id).collect();
        let new =
            attempts.iter().filter(|it| it.goal <= agent::Goal::Run && !told.contains(&it.id));
        new.take(MOST_LAUNCHES).filter_map(|wanted| self.launch_facts(wanted.id, &[])).collect()
    }

    fn goal(&self, attempt: &Attempt) -> agent::Goal {
        let group_completed = || {
            let pool = self.pool(Some(&self.runs.get(&attempt.id.run)?.pool)).ok()?;
            Some(
                pool.scheduler.run(attempt.id.run)?.group_of(attempt.id.task)?.outcome?.status
                    == Status::Completed,
            )
        };
        match attempt.goal {
            _ if attempt.standing == Standing::Lost => agent::Goal::Abandon,
            Goal::Prepare => agent::Goal::Prepare,
            Goal::Run => agent::Goal::Run,
            Goal::Stop if attempt.counts() && group_completed() == Some(true) => {
                agent::Goal::Conclude
            }
            Goal::Stop => agent::Goal::Stop,
        }
    }

    fn wanted(&self, attempt: &Attempt) -> Wanted {
        let holder = self.holder_of(&attempt.placement.node).unwrap_or_default();
        Wanted {
            id: attempt.id,
            node: attempt.placement.node.clone(),
            goal: self.goal(attempt),
            token: self.identity.keys.attempt_token(attempt.id, holder),
        }
    }
}

/// A node's clock may be ahead of ours, but nothing is reported before it happens.
fn for_scheduler(phase: &Phase, now: Timestamp) -> scheduler::Report {
    match phase {
        Phase::Preparing { .. } => scheduler::Report::Acknowledged,
        Phase::Ready => scheduler::Report::Ready,
        Phase::Running { since } => scheduler::Report::Running { since: now.min(*since) },
        Phase::Ended(ending) => scheduler::Report::Ended {
            started_at: ending.started_at.map(|at| now.min(at)),
            ending: Ending {
                at: now.min(ending.at),
                exit_code: ending.exit_code,
                fault: ending.fault.map(fault),
            },
        },
    }
}

const fn fault(fault: agent::Fault) -> Fault {
    match fault {
        agent::Fault::Stopped => Fault::Stopped,
        agent::Fault::ImagePull => Fault::ImagePull,
        agent::Fault::Download => Fault::Download,
        agent::Fault::Upload => Fault::Upload,
        agent::Fault::Dependencies => Fault::Dependencies,
        agent::Fault::Start => Fault::Start,
        agent::Fault::OutOfMemory => Fault::OutOfMemory,
        agent::Fault::Storage => Fault::Storage,
        agent::Fault::Lost => Fault::Lost,
        agent::Fault::Hardware => Fault::Hardware,
        agent::Fault::Refused => Fault::Refused,
        agent::Fault::Other => Fault::Other,
    }
}
