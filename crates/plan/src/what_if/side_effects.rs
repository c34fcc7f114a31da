//! What a draft does to work that is already submitted, out of the scheduler's sight: it is charged
//! and launched by the configuration of the moment.

use std::collections::BTreeSet;

use slotwise_units::count;

use super::{NodeChange, NodeOutline, Today};
use crate::words::list;
use crate::{Platform, PoolConfig, Rates, RunAs};

/// Whole sentences.
pub(super) fn warnings(today: Today, draft: &PoolConfig, nodes: &[NodeChange]) -> Vec<String> {
    let Today { config, scheduler, .. } = today;
    let mut warnings = Vec::new();
    let is_repriced = |it: &&NodeChange| rates(config, &it.today) != rates(draft, &it.draft);
    let attempts = nodes.iter().filter(is_repriced).flat_map(|it| scheduler.attempts_on(&it.name));
    let repriced: BTreeSet<_> = attempts.map(|attempt| attempt.id.run).collect();
    if !repriced.is_empty() {
        let jobs = count(repriced.len(), "running job");
        warnings.push(format!("{jobs} would be charged the new rates from now on."));
    }
    let has_budgets = draft.teams.iter().any(|team| team.monthly_budget.is_some());
    if config.currency != draft.currency && has_budgets {
        let old = &config.currency;
        warnings.push(format!(
            "What teams have spent in {old} would no longer count against their budgets."
        ));
    }
    if scheduler.runs().next().is_none() {
        return warnings;
    }

    for old in &config.platforms {
        let lost = draft.platform(&old.name).map(|new| withdrawn(old, new)).unwrap_or_default();
        if !lost.is_empty() {
            warnings.push(format!(
                "Platform {} would no longer allow {}. A queued run or a retry that asks for that \
                 fails as it starts.",
                old.name,
                list(lost.iter())
            ));
        }
    }
    if (config.run_as, draft.run_as) == (RunAs::Image, RunAs::Submitter) {
        warnings.push(
            "A queued run or a retry whose user has no Unix account fails as it starts.".into(),
        );
    }
    warnings
}

fn rates(config: &PoolConfig, node: &NodeOutline) -> Option<Rates> {
    config.platform(node.platform.as_ref()?)?.rates
}

fn withdrawn(old: &Platform, new: &Platform) -> Vec<String> {
    let is_kept = |source: &String| new.allowed_mounts.iter().any(|it| it.source == *source);
    let mounts = old.allowed_mounts.iter().filter(|it| !is_kept(&it.source));
    let mut lost: Vec<_> = mounts.map(|it| format!("mounting {}", it.source)).collect();
    if old.allow_privileged && !new.allow_privileged {
        lost.push("privileged tasks".to_owned());
    }
    if old.allow_host_network && !new.allow_host_network {
        lost.push("the node's network".to_owned());
    }
    lost
}
