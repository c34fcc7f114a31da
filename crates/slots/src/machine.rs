//! A machine's inventory, as its agent finds it or a file describes it.
//!
//! Agents send this to the server, which stores it, so a field added later needs
//! `#[serde(default)]`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotwise_units::{Bytes, GpuUuid, MilliCpus, NodeName};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    pub name: NodeName,
    /// What tasks may use in automatic slots: the whole, less the `reserve`.
    pub cpu: MilliCpus,
    pub memory: Bytes,
    #[serde(default)]
    pub reserve: Reserve,
    /// `None` where a description leaves it out: storage then does not limit placement.
    pub storage: Option<Bytes>,
    pub labels: BTreeMap<String, String>,
    /// Empty where the layout is unknown.
    pub numa: Vec<NumaNode>,
    /// The hyperthreads of each physical core that has several.
    #[serde(default)]
    pub siblings: Vec<Vec<CoreId>>,
    /// In the driver's order, the withheld ones included.
    pub gpus: Vec<Gpu>,
    /// The GPUs that no task may have for now, each with the reason, such as `it is missing`.
    #[serde(default)]
    pub withheld: BTreeMap<GpuUuid, String>,
    /// Only for a node of Kubernetes, whose `gpus` are a count under made-up names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foreign: Option<Foreign>,
}

/// What other people's Pods hold for now. The machine's own amounts are what they leave, and their
/// GPUs are among the withheld.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Foreign {
    pub cpu: MilliCpus,
    pub memory: Bytes,
    pub storage: Bytes,
    pub gpus: u32,
}

/// What an agent holds back for the system. Slots that an admin writes draw on it too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reserve {
    pub cpu: MilliCpus,
    pub memory: Bytes,
}

impl Machine {
    /// One with no GPUs, whose layout is unknown.
    pub fn new(name: NodeName, cpu: MilliCpus, memory: Bytes) -> Self {
        Self {
            name,
            cpu,
            memory,
            reserve: Reserve::default(),
            storage: None,
            labels: BTreeMap::new(),
            numa: Vec::new(),
            siblings: Vec::new(),
            gpus: Vec::new(),
            withheld: BTreeMap::new(),
            foreign: None,
        }
    }

    pub fn whole_cpu(&self) -> MilliCpus {
        self.cpu + self.reserve.cpu
    }

    pub fn whole_memory(&self) -> Bytes {
        self.memory + self.reserve.memory
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NumaId(pub u32);

/// A logical CPU, as the kernel numbers it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CoreId(pub u32);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NumaNode {
    pub id: NumaId,
    pub cores: Vec<CoreId>,
    pub memory: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    pub uuid: GpuUuid,
    /// As the driver names it, such as `NVIDIA A100-SXM4-40GB`.
    pub model: String,
    pub memory: Option<Bytes>,
    /// The CUDA compute capability, such as `8.6`.
    pub capability: Option<String>,
    /// The PCI address, such as `0000:08:00.0`.
    pub bus_id: Option<String>,
    pub numa: Option<NumaId>,
    #[serde(default, skip_serializing_if = "NvLinks::is_empty")]
    pub nvlinks: NvLinks,
}

/// How many of a GPU's active NVLinks lead to each device.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NvLinks {
    pub gpus: BTreeMap<GpuUuid, u32>,
    /// By the NVSwitch's PCI address, or any other name that all of its GPUs give it.
    pub switches: BTreeMap<String, u32>,
}

impl NvLinks {
    pub fn is_empty(&self) -> bool {
        self.gpus.is_empty() && self.switches.is_empty()
    }
}

impl Gpu {
    /// One of which nothing else is known.
    pub fn new(uuid: GpuUuid, model: impl Into<String>) -> Self {
        Self {
            uuid,
            model: model.into(),
            memory: None,
            capability: None,
            bus_id: None,
            numa: None,
            nvlinks: NvLinks::default(),
        }
    }

    /// The links that can carry traffic between the two: direct ones, which either end may have
    /// reported, and those through switches that both are on.
    pub fn links_to(&self, other: &Self) -> u32 {
        let direct = |from: &Self, to: &Self| from.nvlinks.gpus.get(&to.uuid).copied().unwrap_or(0);
        let switched = self.nvlinks.switches.iter().filter_map(|(switch, &own)| {
            other.nvlinks.switches.get(switch).map(|&others| own.min(others))
        });
        switched.fold(direct(self, other).max(direct(other, self)), u32::saturating_add)
    }
}
