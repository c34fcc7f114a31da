//! Puts the scheduler's obstacles into words. Each message continues a task's name.

use slotwise_scheduler::{Names, Obstacle, Resource, Shape, Shortage, Tie};
use slotwise_spec::yaml::quoted;
use slotwise_spec::{Task, Workflow};
use slotwise_units::{Bytes, MilliCpus, MilliGpus, count};

use crate::words::{JobNames, list};
use crate::{Field, Reason, ReasonKind, rules};

/// The task that a reason is worded for.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub job: &'a Workflow,
    pub task: &'a Task,
    pub shape: &'a Shape,
}

pub(crate) type Worded = (ReasonKind, Option<Field>, String);

impl Subject<'_> {
    pub fn reason(self, obstacle: &Obstacle) -> Reason {
        let (kind, field, message) = self.word(obstacle);
        Reason { kind, message, field }
    }

    fn word(self, obstacle: &Obstacle) -> Worded {
        use ReasonKind::*;
        let no_match = |field, message| (NoMatch, field, message);
        match obstacle {
            Obstacle::NoNodes => no_match(None, "needs a node; the pool has none".to_owned()),
            Obstacle::NodeGone(node) => no_match(
                Some(Field::SharedVolume),
                format!("needs its volume on {node}, which is not in the pool"),
            ),
            Obstacle::NoPlatform => no_match(
                Some(Field::Platform),
                format!(
                    "needs a node of {}; the pool has none{}",
                    platforms(self.shape),
                    self.hint()
                ),
            ),
            Obstacle::NoModel { present } => self.no_model(present),
            Obstacle::AllExcluded => no_match(
                Some(Field::NodesExcluded),
                "excludes every node that it could run on".to_owned(),
            ),
            Obstacle::NoPrivatePaths => no_match(
                self.job.shared_volume.as_ref().map(|_| Field::SharedVolume),
                "needs paths of its own, for a volume, a mount or a file at an absolute path; its \
                 nodes have neither containers nor namespaces to give them"
                    .to_owned(),
            ),
            Obstacle::TooLarge(shortage) => self.shortage(shortage, TooLarge),
            Obstacle::Busy(shortage) => self.shortage(shortage, Busy),
            Obstacle::OverQuota { needs, quota } => rules::over_quota(*needs, *quota),
            Obstacle::QuotaInUse { needs, used, quota } => {
                let message =
                    format!("needs {}; the team uses {used} of its quota of {quota}", gpus(*needs));
                (Quota, Some(Field::Gpus), message)
            }
            Obstacle::BehindTeam => {
                (Quota, None, "is behind earlier work of its team that waits for quota".to_owned())
            }
            Obstacle::OverUserCap { needs, cap } => rules::over_user_cap(*needs, *cap),
            Obstacle::UserCapInUse { needs, used, cap } => {
                rules::user_cap_in_use(*needs, *used, *cap)
            }
            Obstacle::Barred(bar) => rules::barred(*bar),
            Obstacle::Inputs(groups) => {
                let names = list(groups.iter().map(|&group| JobNames(self.job).group(group)));
                (Inputs, None, format!("waits for {names} to complete"))
            }
            Obstacle::Stopping => {
                (Stopping, None, "starts again once its earlier attempts have stopped".to_owned())
            }
            Obstacle::Evicting { attempts, gpus: held, grace } => {
                let message = match attempts {
                    0 => {
                        "starts once the work that is stopping on its nodes has stopped".to_owned()
                    }
                    _ => format!(
                        "evicts {}{}, with up to {grace} to stop",
                        count(attempts, "LOW task"),
                        if held.is_zero() { String::new() } else { format!(" on {}", gpus(*held)) },
                    ),
                };
                (Evicting, None, message)
            }
            Obstacle::Offline(nodes) => {
                let verb = if nodes.len() == 1 { "is" } else { "are" };
                (
                    Offline,
                    None,
                    format!("needs nodes that are away: {} {verb} offline", list(nodes.iter())),
                )
            }
            Obstacle::Drained(nodes) => {
                (Offline, None, format!("needs nodes that are drained: {}", list(nodes.iter())))
            }
            Obstacle::Withheld(gpus) => {
                let each: Vec<_> =
                    gpus.iter().map(|(node, why)| format!("{node} ({why})")).collect();
                (
                    Offline,
                    None,
                    format!("needs GPUs that are out of service on {}", list(each.iter())),
                )
            }
            Obstacle::Foreign(nodes) => {
                (Busy, None, format!("needs room that other Pods hold on {}", list(nodes.iter())))
            }
            Obstacle::PortsTaken => {
                let message =
                    "needs its nodes' ports; another group has them on the nodes with room";
                (Busy, None, message.to_owned())
            }
            Obstacle::Reserved { ahead } => {
                let ahead = count(ahead, "group");
                let message = format!(
                    "fits, but the room is kept for earlier work ({ahead} ahead); only a job whose \
                     time limit ends before that work can start may go first"
                );
                (Reserved, Some(Field::TimeLimit), message)
            }
            Obstacle::Unarranged => {
                let message = "is in a group whose shapes fit so tightly, if at all, that no \
                               arrangement was found; fewer different shapes would help";
                (TooLarge, None, message.to_owned())
            }
        }
    }

    fn no_model(self, present: &[String]) -> Worded {
        let place = match self.shape.platforms.as_slice() {
            [] => "the pool has".to_owned(),
            _ => format!("the nodes of {} have", platforms(self.shape)),
        };
        let models = if present.is_empty() { "no GPUs".to_owned() } else { list(present.iter()) };
        let (field, wanted) = match self.shape.gpu_models.first() {
            Some(model) => (Field::GpuModel, format!("a GPU that matches {}", quoted(model))),
            None => (Field::Gpus, gpus(self.shape.gpus)),
        };
        (
            ReasonKind::NoMatch,
            Some(field),
            format!("needs {wanted}; {place} {models}{}", self.hint()),
        )
    }

    /// `kind` tells whether it is idle nodes that fall short, or the nodes as they are.
    fn shortage(self, shortage: &Shortage, kind: ReasonKind) -> Worded {
        let idle = kind == ReasonKind::TooLarge;
        let hint = if idle { self.hint() } else { "" };
        match shortage {
            Shortage::Resource { resource, needs, most, total, beside, platform, walled } => {
                let node = if *walled { "slot" } else { "node" };
                let nodes = match (platform, self.shape.gpu_models.first()) {
                    (Some(platform), _) => format!("{platform} {node}"),
                    (None, Some(model)) => format!("{model} {node}"),
                    (None, None) => node.to_owned(),
                };
                let (wanted, best) = (amount(*resource, *needs), figure(*resource, *most));
                let with = format!(" with enough {}", list(beside.iter().map(|&r| noun(r))));
                let with = if beside.is_empty() { "" } else { &with };
                let (kind, rest) = if idle {
                    (kind, format!("the largest {nodes}{with} has {best}{hint}"))
                } else if *most == 0 {
                    (kind, format!("no {nodes}{with} has any free"))
                } else if total >= needs {
                    let free = amount(*resource, *total);
                    let verb = if free.ends_with('s') { "are" } else { "is" };
                    let rest =
                        format!("{free} {verb} free, but at most {best} on one {nodes}{with}");
                    (ReasonKind::Fragmented, rest)
                } else {
                    (kind, format!("the most free on one {nodes}{with} is {best}"))
                };
                let each = if self.task.replicas > 1 { " for each replica" } else { "" };
                (kind, Some(field(*resource)), format!("needs {wanted}{each}; {rest}"))
            }
            Shortage::Walls => {
                let free = if idle { "" } else { " free" };
                (
                    kind,
                    None,
                    format!("must stay inside one slot, and none has all that it needs{free}"),
                )
            }
            Shortage::Replicas { needs, room, scarcest, tie } => {
                let each = amount(*scarcest, scarcest.of(self.shape));
                let elastic = self.task.min_available < self.task.replicas;
                let (members, field) = match self.task.replicas {
                    1 => ("task", field(*scarcest)),
                    _ => ("replica", if elastic { Field::MinAvailable } else { Field::Replicas }),
                };
                let when = if idle { "even when the pool is idle" } else { "now" };
                let message = format!(
                    "needs room for {} at once, each with {each}{}; there is room for {room}{} \
                     {when}{hint}",
                    count(needs, members),
                    tied(*tie),
                    self.on_platforms(),
                );
                (kind, Some(field), message)
            }
            Shortage::Domain { key, settled, needs, room } => {
                let place = match settled {
                    Some(domain) => format!("{key} {domain}, where the rest of its group is"),
                    None => format!("one {key}"),
                };
                let when = if idle { "even when the pool is idle" } else { "now" };
                let (kind, rest) = match (room, settled) {
                    (None, None) if idle => {
                        (ReasonKind::NoMatch, "no node has that label".to_owned())
                    }
                    (_, Some(_)) => (kind, format!("it has room for {} {when}", room.unwrap_or(0))),
                    _ => (
                        if idle { kind } else { ReasonKind::Fragmented },
                        format!("the best {key} has room for {} {when}", room.unwrap_or(0)),
                    ),
                };
                let message = format!("needs room for {} in {place}; {rest}", count(needs, "task"));
                (kind, Some(Field::Topology), message)
            }
            Shortage::Total { replicas, resource, needs, total } => {
                let message = format!(
                    "is in a group of {replicas} that needs {} at once; its nodes{} have {} {}{hint}",
                    amount(*resource, *needs),
                    self.on_platforms(),
                    figure(*resource, *total),
                    if idle { "in all" } else { "free" },
                );
                (kind, Some(field(*resource)), message)
            }
            Shortage::Together { replicas, tie } => {
                let when = if idle { ", even when the pool is idle" } else { " now" };
                let message = format!(
                    "is in a group of {replicas} that must start together{}; each fits, but not \
                     all at once{}{when}{hint}",
                    tied(*tie),
                    self.on_platforms(),
                );
                (kind, None, message)
            }
        }
    }

    /// Where room was sought, if that was not the whole pool.
    fn on_platforms(self) -> String {
        match self.shape.platforms.as_slice() {
            [] => String::new(),
            _ => format!(" on {}", platforms(self.shape)),
        }
    }

    /// For a job that is held to platforms that it did not choose.
    fn hint(self) -> &'static str {
        let asked = &self.task.resources;
        let unasked = asked.platform.is_none() && asked.gpu_model.is_none();
        if unasked && !self.shape.platforms.is_empty() {
            " (the job names no platform, so the pool chose)"
        } else {
            ""
        }
    }
}

fn tied(tie: Option<Tie>) -> &'static str {
    match tie {
        None => "",
        Some(Tie::Volume) => ", on the one node that has its volume",
        Some(Tie::Topology) => ", placed as `topology` requires",
        Some(Tie::Network) => ", on one node, because its network cannot span nodes",
    }
}

pub(crate) fn platforms(shape: &Shape) -> String {
    shape.platforms.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" or ")
}

pub(crate) fn gpus(gpus: MilliGpus) -> String {
    if gpus < MilliGpus::ONE { format!("{gpus} of a GPU") } else { count(gpus, "GPU") }
}

pub(crate) fn amount(resource: Resource, amount: u64) -> String {
    match resource {
        Resource::Gpus => gpus(MilliGpus(amount)),
        Resource::Cpu => count(MilliCpus(amount), "CPU"),
        _ => format!("{} of {}", Bytes(amount), noun(resource)),
    }
}

pub(crate) fn figure(resource: Resource, amount: u64) -> String {
    match resource {
        Resource::Gpus => MilliGpus(amount).to_string(),
        Resource::Cpu => MilliCpus(amount).to_string(),
        Resource::Memory | Resource::Storage => Bytes(amount).to_string(),
    }
}

fn noun(resource: Resource) -> &'static str {
    match resource {
        Resource::Gpus => "GPUs",
        Resource::Cpu => "CPUs",
        Resource::Memory => "memory",
        Resource::Storage => "storage",
    }
}

pub(crate) fn field(resource: Resource) -> Field {
    match resource {
        Resource::Gpus => Field::Gpus,
        Resource::Cpu => Field::Cpu,
        Resource::Memory => Field::Memory,
        Resource::Storage => Field::Storage,
    }
}
