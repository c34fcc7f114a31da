//! What a node of Kubernetes offers. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Node, Taint, Toleration};
use kube::ResourceExt;
use slotwise_api::agent::{Condition, NodeOffer, Runtime};
use slotwise_slots::{Gpu, Machine};
use slotwise_units::{Bytes, GpuUuid, PoolName};

use super::Config;
use super::amounts::Amounts;

/// The first that a node has names its GPUs.
const MODEL_LABELS: [&str; 4] = [
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "accelerator",
];
/// Bounds an offer's size, whatever a node claims to have.
const MOST_GPUS: u32 = 1024;

pub struct Presenter {
    pool: Option<PoolName>,
    labels: BTreeMap<String, String>,
    tolerations: Vec<Toleration>,
}

/// What the agent knows of a node besides its object.
#[derive(Default)]
pub struct Circumstances<'a> {
    pub foreign: Amounts,
    /// The GPUs that the server has granted to attempts.
    pub granted: BTreeSet<&'a GpuUuid>,
    /// Why it takes no work.
    pub closed: Option<&'a str>,
}

impl Presenter {
    pub fn new(config: &Config, tolerations: Vec<Toleration>) -> Self {
        Self { pool: config.pool.clone(), labels: config.labels.clone(), tolerations }
    }

    pub fn offer(&self, node: &Node, circumstances: &Circumstances) -> NodeOffer {
        let mut machine = machine(node, circumstances);
        machine.labels.extend(self.labels.clone());
        let spec = node.spec.as_ref();
        let taints = spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        let (barring, harmless): (Vec<_>, _) = taints.partition(|taint| self.is_barred_by(taint));
        let closed = match barring.first() {
            _ if spec.is_some_and(|it| it.unschedulable == Some(true)) => {
                Some("it is cordoned".into())
            }
            Some(taint) => Some(format!("tasks do not tolerate its taint {}", describe(taint))),
            None => circumstances.closed.map(str::to_owned),
        };
        let (condition, note) = match closed {
            _ if !is_ready(node) => {
                (Condition::Silent, Some("It is not ready in Kubernetes.".into()))
            }
            Some(why) => (Condition::Closed, Some(format!("It takes no work: {why}."))),
            None => (Condition::Open, None),
        };
        let tainted = harmless.into_iter().map(|it| format!("It has the taint {}.", describe(it)));
        let addresses = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        let address =
            addresses.min_by_key(|it| (it.type_ != "InternalIP", it.type_ != "ExternalIP"));
        NodeOffer {
            address: address.map_or_else(|| node.name_any(), |it| it.address.clone()),
            machine,
            rules: Default::default(),
            pool: self.pool.clone(),
            runtime: Runtime::Kubernetes,
            simulated: false,
            private_paths: true,
            notes: note.into_iter().chain(tainted).collect(),
            problems: Vec::new(),
            condition,
        }
    }

    fn is_barred_by(&self, taint: &Taint) -> bool {
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let tolerates = |it: &Toleration| {
            let (key, effect) = (text(&it.key), text(&it.effect));
            (key.is_empty() || key == taint.key)
                && (effect.is_empty() || effect == taint.effect)
                && (text(&it.operator) == "Exists" || text(&it.value) == text(&taint.value))
        };
        taint.effect != "PreferNoSchedule" && !self.tolerations.iter().any(tolerates)
    }
}

fn machine(node: &Node, Circumstances { foreign, granted, .. }: &Circumstances) -> Machine {
    let (name, labels, status) = (node.name_any(), node.labels(), node.status.as_ref());
    let allocatable = Amounts::of(status.and_then(|status| status.allocatable.as_ref()));
    let capacity = Amounts::of(status.and_then(|status| status.capacity.as_ref())).typed();
    let (left, foreign) = (allocatable.less(*foreign).typed(), foreign.least(allocatable).typed());
    let allocatable = allocatable.typed();

    let label = |name: &str| labels.get(&format!("nvidia.com/gpu.{name}"));
    let model = MODEL_LABELS.iter().find_map(|key| labels.get(*key)).map_or("GPU", String::as_str);
    let capability = label("compute.major").zip(label("compute.minor"));
    let gpu = |number| Gpu {
        memory: label("memory").and_then(|mib| mib.parse().ok()).map(Bytes::mib),
        capability: capability.map(|(major, minor)| format!("{major}.{minor}")),
        ..Gpu::new(format!("{name}-gpu-{number}").into(), model)
    };
    let gpus: Vec<_> = (0..capacity.gpus.max(allocatable.gpus).min(MOST_GPUS)).map(gpu).collect();

    // Only their number means anything, so those are withheld that no attempt was granted.
    let mut spare: Vec<_> = gpus.iter().rev().map(|gpu| gpu.uuid.clone()).collect();
    spare.sort_by_key(|gpu| granted.contains(gpu));
    let unhealthy = capacity.gpus.saturating_sub(allocatable.gpus);
    let reasons = [
        (unhealthy, "its device plugin finds it unhealthy"),
        (foreign.gpus, "another Pod holds it"),
    ];
    let reasons =
        reasons.into_iter().flat_map(|(count, why)| (0..count).map(move |_| why.to_owned()));
    Machine {
        storage: (!allocatable.storage.is_zero()).then_some(left.storage),
        labels: labels.clone(),
        withheld: spare.into_iter().zip(reasons).collect(),
        gpus,
        foreign: Some(foreign),
        ..Machine::new(name.as_str().into(), left.cpu, left.memory)
    }
}

fn is_ready(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

fn describe(Taint { key, value, effect, .. }: &Taint) -> String {
    let value = value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
    format!("{key}{value}:{effect}")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn offer(spec: Value, toleration: Value, circumstances: &Circumstances) -> NodeOffer {
        let node = json!({"metadata": {"name": "n"}, "spec": spec, "status": {
            "conditions": [{"type": "Ready", "status": "True"}],
            "capacity": {"nvidia.com/gpu": "4"},
            "allocatable": {"nvidia.com/gpu": "3", "cpu": "8"},
        }});
        let tolerations = serde_json::from_value(json!([toleration])).unwrap();
        Presenter { pool: None, labels: BTreeMap::new(), tolerations }
            .offer(&serde_json::from_value(node).unwrap(), circumstances)
    }

    #[test]
    fn a_taint_closes_a_node_unless_it_is_tolerated() {
        for (effect, toleration, expected) in [
            ("NoSchedule", json!({"operator": "Exists"}), Condition::Open),
            ("NoSchedule", json!({"key": "team", "value": "a"}), Condition::Open),
            ("NoSchedule", json!({"key": "team", "value": "b"}), Condition::Closed),
            ("NoExecute", json!({"operator": "Exists", "effect": "NoSchedule"}), Condition::Closed),
            ("PreferNoSchedule", json!({"key": "other"}), Condition::Open),
        ] {
            let spec = json!({"taints": [{"key": "team", "value": "a", "effect": effect}]});
            let offer = offer(spec, toleration.clone(), &Circumstances::default());
            assert_eq!(offer.condition, expected, "{effect} {toleration}");
        }
    }

    #[test]
    fn the_gpus_that_are_withheld_are_not_those_that_attempts_were_granted() {
        let list = serde_json::from_value(json!({"nvidia.com/gpu": "1", "cpu": "9"})).unwrap();
        let granted = ["n-gpu-3".into(), "n-gpu-1".into()];
        let circumstances = Circumstances {
            foreign: Amounts::of(Some(&list)),
            granted: granted.iter().collect(),
            closed: None,
        };
        let machine = offer(json!({}), json!({}), &circumstances).machine;
        let withheld: Vec<_> = machine.withheld.keys().map(GpuUuid::as_str).collect();
        assert_eq!(withheld, ["n-gpu-0", "n-gpu-2"]);
        assert_eq!((machine.cpu.0, machine.foreign.unwrap().cpu.0), (0, 8000));
    }
}
