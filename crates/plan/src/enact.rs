//! Turns a pool's configuration into what its scheduler is told. The server and the what-if both
//! come through here, so that one does what the other has shown.

use serde::{Deserialize, Serialize};
use slotwise_scheduler::{Event, Node, Policy, Quota, Scheduler};
use slotwise_slots::{Layout, Machine, NodeRules, Rules, layout};
use slotwise_units::{TeamId, TeamName};

use crate::{PoolConfig, TeamQuota};

/// What a node's runtime can do for a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abilities {
    /// False in the `process` runtime, which also does not use the image.
    pub containers: bool,
    pub private_paths: bool,
}

/// All of a node that does not depend on its pool's configuration.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeBasis {
    pub machine: Machine,
    pub rules: NodeRules,
    pub abilities: Abilities,
    pub drained: bool,
}

impl NodeBasis {
    /// One that runs containers, and has no slot rules of its own.
    pub fn plain(machine: Machine) -> Self {
        let abilities = Abilities { containers: true, private_paths: true };
        Self { machine, rules: NodeRules::default(), abilities, drained: false }
    }
}

/// A configuration as the scheduler sees it.
pub struct Enactment {
    pub policy: Policy,
    pub nodes: Vec<Node>,
}

impl Enactment {
    /// Why it cannot be applied: rules that are right in themselves can still ask for more than one
    /// of the nodes has.
    pub fn refusal(&self, today: &Scheduler) -> Option<String> {
        self.nodes.iter().find_map(|new| {
            let old = today.node(&new.name);
            let mut errors = new.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
            let error = errors.find(|e| old.is_none_or(|old| !old.node.diagnostics.contains(e)))?;
            Some(format!(
                "line {} of {} does not suit node {}: {}",
                error.line, error.file, new.name, error.message
            ))
        })
    }

    pub fn into_events(self) -> Vec<Event> {
        let nodes = self.nodes.into_iter().map(Event::NodeUpdated);
        std::iter::once(Event::PolicySet(self.policy)).chain(nodes).collect()
    }
}

impl PoolConfig {
    pub fn enact(
        &self,
        nodes: &[NodeBasis],
        team_id: impl Fn(&TeamName) -> Option<TeamId>,
    ) -> Enactment {
        let nodes = nodes.iter().map(|basis| self.node(basis));
        Enactment { policy: self.policy(team_id), nodes: nodes.collect() }
    }

    /// A team that has no id has no runs either, so it is left out.
    pub fn policy(&self, team_id: impl Fn(&TeamName) -> Option<TeamId>) -> Policy {
        let teams: Vec<_> =
            self.teams.iter().filter_map(|team| Some((team_id(&team.name)?, team))).collect();
        let quota =
            |&(team, own): &(TeamId, &TeamQuota)| Some(Quota { team, gpus: own.gpu_quota? });
        Policy {
            status: self.status,
            teams: (!self.teams.is_empty()).then(|| teams.iter().map(|(id, _)| *id).collect()),
            quotas: teams.iter().filter_map(quota).collect(),
            no_borrowing: teams
                .iter()
                .filter(|(_, own)| !own.may_borrow)
                .map(|(id, _)| *id)
                .collect(),
            user_cap: self.max_gpus_per_user,
            task_caps: self.max_task_resources,
            max_retries: self.max_retries,
            node_loss_grace: self.node_loss_grace,
            start_limit: self.start_limit,
            usage_half_life: self.usage_half_life,
            preemption_grace: self.preemption_grace,
        }
    }

    /// It is of the first platform that matches, and its own slot rules win over that platform's.
    pub fn node(&self, basis: &NodeBasis) -> Node {
        let NodeBasis { machine, rules: own, abilities, drained } = basis;
        let platform = self.platforms.iter().find(|platform| platform.matcher.matches(machine));
        let shared = platform.and_then(|platform| {
            let name = format!("the slots of platform {}", platform.name);
            Some(Rules::inline(name, platform.slots.as_ref()?))
        });
        let Layout { slots, unassigned, diagnostics } =
            layout(machine, own.in_force.as_ref().or(shared.as_ref()));
        // A machine that has shrunk makes the same mistake of the file and of the rules in force.
        let others = diagnostics.into_iter().filter(|other| !own.mistakes.contains(other));
        let domains = machine.labels.iter().filter(|(key, _)| self.topology_keys.contains(key));
        Node {
            name: machine.name.clone(),
            platform: platform.map(|platform| platform.name.clone()),
            domains: domains.map(|(key, value)| (key.clone(), value.clone())).collect(),
            slots,
            unassigned,
            diagnostics: own.mistakes.iter().cloned().chain(others).collect(),
            drained: *drained,
            storage: machine.storage,
            isolates_networks: abilities.containers,
            private_paths: abilities.private_paths,
            group_networking: platform.is_none_or(|platform| platform.group_networking),
            foreign: machine.foreign,
        }
    }
}
