//! Reads one pool.

use slotwise_scheduler::{PoolStatus, Resource, Shape, TaskCaps};
use slotwise_spec::Diagnostic;
use slotwise_spec::yaml::{Fields, Node, Reader};
use slotwise_units::{MilliCpus, MilliGpus, Money, Seconds, TeamName};

use super::machine::bounded;
use super::platform::{path, platform};
use super::{distinct, get, name, reference, tables, text};
use crate::config::*;
use crate::reasons::figure;

const MAX_RETRIES: u64 = 100;
const MAX_PLATFORMS: usize = 200;
const MAX_TEAMS: usize = 1000;
const LONGEST_TEAM_NAME: usize = 64;
const MAX_GRACE: Seconds = Seconds::hours(1);
const MAX_TOPOLOGY_KEYS: usize = 8;
/// Keeps every amount exact in JSON, whose readers hold about fifteen digits.
const MAX_MONEY: Money = Money::from_micros(100_000_000_000_000);

pub(super) fn pool(r: &mut Reader, node: &Node) -> Option<PoolConfig> {
    let f = &r.fields(node, &tables::POOL)?;
    let base = PoolConfig::new(get(r, f, "name", name).unwrap_or_else(|| "".into()));
    let run_as = match get(r, f, "run_as", |r, node| r.choice(node, tables::RUN_AS)) {
        Some("submitter") => RunAs::Submitter,
        _ => RunAs::Image,
    };
    let platforms = distinct(r, f.get("platforms"), "name");
    distinct(r, f.get("teams"), "name");
    let listed_platforms =
        f.get("platforms").filter(|list| bounded(r, list, MAX_PLATFORMS).is_some());
    let listed_teams = f.get("teams").filter(|list| bounded(r, list, MAX_TEAMS).is_some());
    let gpu_sharing = get(r, f, "gpu_sharing", Reader::bool).unwrap_or(base.gpu_sharing);
    let defaults = |r: &mut _, node: &_| resources(r, node, base.default_resources, gpu_sharing);
    let (default_time_limit, max_time_limit) = limits(r, f, "default_time_limit", "max_time_limit");
    let (default_queue_limit, max_queue_limit) =
        limits(r, f, "default_queue_limit", "max_queue_limit");
    let retries = get(r, f, "max_retries", |r, node| r.integer(node, 0..=MAX_RETRIES));
    let default_resources =
        get(r, f, "default_resources", defaults).unwrap_or(base.default_resources);
    let caps = |r: &mut _, node: &_| task_caps(r, node, default_resources);
    Some(PoolConfig {
        status: match get(r, f, "status", |r, node| r.choice(node, tables::STATUSES)) {
            Some("maintenance") => PoolStatus::Maintenance,
            Some("offline") => PoolStatus::Offline,
            _ => PoolStatus::Online,
        },
        description: get(r, f, "description", Reader::verbatim).unwrap_or_default().to_owned(),
        default_platform: get(r, f, "default_platform", |r, node| {
            reference(r, node, "platform", &platforms)
        }),
        default_resources,
        max_task_resources: get(r, f, "max_task_resources", caps).unwrap_or_default(),
        max_gpus_per_user: get(r, f, "max_gpus_per_user", gpu_limit),
        currency: get(r, f, "currency", text).unwrap_or(base.currency),
        default_image: get(r, f, "default_image", image).unwrap_or(base.default_image),
        gpu_sharing,
        default_time_limit,
        max_time_limit,
        default_queue_limit,
        max_queue_limit,
        max_retries: retries.map_or(base.max_retries, |retries| retries as u32),
        node_loss_grace: get(r, f, "node_loss_grace", period).unwrap_or(base.node_loss_grace),
        start_limit: get(r, f, "start_limit", period).unwrap_or(base.start_limit),
        usage_half_life: get(r, f, "usage_half_life", period).unwrap_or(base.usage_half_life),
        preemption_grace: get(r, f, "preemption_grace", grace).unwrap_or(base.preemption_grace),
        topology_keys: topology_keys(r, f.get("topology_keys")),
        shared_storage: get(r, f, "shared_storage", path),
        volume_expiry: get(r, f, "volume_expiry", period).unwrap_or(base.volume_expiry),
        run_as,
        platforms: r.each(listed_platforms, |r, node| platform(r, node, run_as)),
        teams: r.each(listed_teams, team),
        name: base.name,
    })
}

/// A span of time above zero.
pub(super) fn period(r: &mut Reader, node: &Node) -> Option<Seconds> {
    let span = r.duration(node)?;
    above_zero(r, node, span)
}

fn grace(r: &mut Reader, node: &Node) -> Option<Seconds> {
    match period(r, node)? {
        span if span <= MAX_GRACE => Some(span),
        _ => r.refuse(node.mismatch("out-of-range", &format!("at most {MAX_GRACE}"))),
    }
}

fn topology_keys(r: &mut Reader, list: Option<&Node>) -> Vec<String> {
    let mut seen = Vec::new();
    r.each(list, |r, node| {
        let key = text(r, node)?;
        if seen.contains(&key) {
            return r.refuse(node.mismatch("duplicate-name", "a key that is not listed already"));
        }
        if seen.len() == MAX_TOPOLOGY_KEYS {
            let message = format!("a pool has at most {MAX_TOPOLOGY_KEYS} topology keys");
            return r.refuse(Diagnostic::error("out-of-range", node.span, message));
        }
        seen.push(key.clone());
        Some(key)
    })
}

pub(super) fn cpus(r: &mut Reader, node: &Node) -> Option<MilliCpus> {
    let cpus = r.cpus(node)?;
    above_zero(r, node, cpus)
}

fn above_zero<T: Default + PartialEq>(r: &mut Reader, node: &Node, value: T) -> Option<T> {
    if value == T::default() {
        return r.refuse(node.mismatch("out-of-range", "more than zero"));
    }
    Some(value)
}

fn limits(
    r: &mut Reader,
    f: &Fields,
    usual: &str,
    most: &str,
) -> (Option<Seconds>, Option<Seconds>) {
    let (default, max) = (get(r, f, usual, period), get(r, f, most, period));
    if let (Some(node), Some(max)) = (f.get(usual), max)
        && default > Some(max)
    {
        r.report(node.mismatch("out-of-range", &format!("at most `{most}`, which is {max}")));
    }
    (default, max)
}

fn resources(r: &mut Reader, node: &Node, base: Amounts, gpu_sharing: bool) -> Option<Amounts> {
    let f = &r.fields(node, &tables::RESOURCES)?;
    let gpus = |r: &mut Reader, node: &Node| match r.gpus(node)? {
        gpus if gpu_sharing || gpus.is_whole() => Some(gpus),
        _ => r.refuse(node.mismatch("bad-number", "a whole number unless `gpu_sharing` is true")),
    };
    Some(Amounts {
        cpu: get(r, f, "cpu", cpus).unwrap_or(base.cpu),
        memory: get(r, f, "memory", Reader::size).unwrap_or(base.memory),
        storage: get(r, f, "storage", Reader::size).unwrap_or(base.storage),
        gpus: get(r, f, "gpu", gpus).unwrap_or(base.gpus),
    })
}

/// Caps under the defaults would refuse every task that leaves a value out.
fn task_caps(r: &mut Reader, node: &Node, defaults: Amounts) -> Option<TaskCaps> {
    let f = &r.fields(node, &tables::TASK_CAPS)?;
    let caps = TaskCaps {
        cpu: get(r, f, "cpu", cpus),
        memory: get(r, f, "memory", Reader::size),
        storage: get(r, f, "storage", Reader::size),
        gpus: get(r, f, "gpu", Reader::gpus),
    };
    let Amounts { cpu, memory, storage, gpus } = defaults;
    let usual = Shape { cpu, memory, storage, gpus, ..Shape::default() };
    for (key, resource) in ["gpu", "cpu", "memory", "storage"].into_iter().zip(Resource::ALL) {
        let least = resource.of(&usual);
        if let Some(node) = f.get(key).filter(|_| caps.of(resource).is_some_and(|cap| cap < least))
        {
            let expected = format!("at least the default, which is {}", figure(resource, least));
            r.report(node.mismatch("out-of-range", &expected));
        }
    }
    Some(caps)
}

fn gpu_limit(r: &mut Reader, node: &Node) -> Option<MilliGpus> {
    r.decimal(node, 3).map(MilliGpus)
}

fn image(r: &mut Reader, node: &Node) -> Option<String> {
    match text(r, node)? {
        image if image.chars().all(|c| c.is_ascii_graphic()) => Some(image),
        _ => r.refuse(node.mismatch("bad-image", "an image, such as `python:3.12`")),
    }
}

fn team(r: &mut Reader, node: &Node) -> Option<TeamQuota> {
    let f = &r.fields(node, &tables::TEAM)?;
    let gpu_quota = get(r, f, "gpu_quota", gpu_limit);
    let may_borrow = get(r, f, "may_borrow", Reader::bool).unwrap_or(true);
    let monthly_budget = get(r, f, "monthly_budget", money);
    let over_budget = match get(r, f, "over_budget", |r, node| r.choice(node, tables::OVER_BUDGET))
    {
        Some("refuse") => OverBudget::Refuse,
        _ => OverBudget::Warn,
    };
    Some(TeamQuota {
        name: get(r, f, "name", team_name)?,
        gpu_quota,
        may_borrow,
        monthly_budget,
        over_budget,
    })
}

fn team_name(r: &mut Reader, node: &Node) -> Option<TeamName> {
    match name::<TeamName>(r, node)? {
        name if name.as_str().len() <= LONGEST_TEAM_NAME => Some(name),
        _ => {
            r.refuse(node.mismatch("bad-name", &format!("at most {LONGEST_TEAM_NAME} characters")))
        }
    }
}

pub(super) fn money(r: &mut Reader, node: &Node) -> Option<Money> {
    match Money::from_micros(r.decimal(node, 6)?) {
        amount if amount <= MAX_MONEY => Some(amount),
        _ => r.refuse(node.mismatch("out-of-range", &format!("at most {MAX_MONEY}"))),
    }
}
