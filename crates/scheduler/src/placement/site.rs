//! A node under some load, real or supposed, and what still fits on it.

use std::borrow::Cow;

use slotwise_slots::{Gpu, SlotKind};
use slotwise_units::{Bytes, MilliCpus, MilliGpus, NodeName};

use super::outlook::{BLANK, Outlook};
use crate::host::{Host, Load};
use crate::model::{GroupKey, Node, Placement, Shape, model_matches};
use crate::obstacle::Resource;

#[derive(Debug, Clone)]
pub(crate) struct Site<'a> {
    pub node: &'a Node,
    pub load: Cow<'a, Load>,
    pub(super) outlook: &'a Outlook,
}

/// What one slot has free.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Vacancy {
    pub cpu: MilliCpus,
    pub memory: Bytes,
    pub storage: Bytes,
    /// How many more tasks it takes.
    pub tasks: u64,
}

impl Vacancy {
    /// Whether one replica has all that it needs here, but for its GPUs.
    pub fn holds(&self, shape: &Shape) -> bool {
        self.tasks > 0
            && self.storage >= shape.storage
            && self.cpu >= shape.cpu
            && self.memory >= shape.memory
    }
}

/// A GPU with room for a replica's share.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Opening<'a> {
    pub gpu: &'a Gpu,
    pub slot: usize,
    pub free: MilliGpus,
}

impl<'a> Site<'a> {
    pub fn current(host: &'a Host) -> Self {
        Self { node: &host.record.node, load: Cow::Borrowed(&host.load), outlook: &host.outlook }
    }

    /// For asking what could fit. It knows nothing of the work that has arrived.
    pub fn idle(node: &'a Node) -> Self {
        Self { node, load: Cow::Owned(Load::idle(node)), outlook: &BLANK }
    }

    /// `sites` are sorted by name.
    pub fn find(sites: &[Self], name: &NodeName) -> Option<usize> {
        sites.binary_search_by(|site| site.node.name.cmp(name)).ok()
    }

    /// A copy that costs nothing until it is changed.
    pub fn scratch(&self) -> Site<'_> {
        Site { node: self.node, load: Cow::Borrowed(&self.load), outlook: self.outlook }
    }

    pub fn add(&mut self, placement: &Placement, group: GroupKey) {
        self.load.to_mut().add(self.node, placement, group);
    }

    pub fn remove(&mut self, placement: &Placement, group: GroupKey) {
        self.load.to_mut().remove(self.node, placement, group);
    }

    pub fn is_of_platform(&self, shape: &Shape) -> bool {
        let platform = self.node.platform.as_ref();
        shape.platforms.is_empty() || platform.is_some_and(|own| shape.platforms.contains(own))
    }

    pub fn has_model(&self, shape: &Shape) -> bool {
        shape.gpus.is_zero()
            || (shape.gpu_models.is_empty() && !self.load.gpus.is_empty())
            || self.node.gpus().any(|gpu| is_of_model(gpu, shape))
    }

    pub fn is_excluded(&self, shape: &Shape) -> bool {
        shape.nodes_excluded.contains(&self.node.name)
    }

    pub fn has_paths(&self, shape: &Shape) -> bool {
        self.node.private_paths || !shape.private_paths
    }

    /// How many replicas fit.
    pub fn room(&self, shape: &Shape) -> u64 {
        if !self.is_of_platform(shape) || self.is_excluded(shape) || !self.has_paths(shape) {
            return 0;
        }
        let mut room = u64::from(u32::MAX);
        // GPUs come last, because matching their models is the slow part.
        for resource in Resource::ALL.into_iter().rev() {
            if room > 0 {
                room = room.min(self.room_by(resource, shape));
            }
        }
        if room > 0 && self.node.is_walled() {
            room = room.min(self.room_inside_walls(&Resource::ALL, shape));
        }
        room
    }

    /// How many replicas would fit if they needed nothing else.
    pub fn room_by(&self, resource: Resource, shape: &Shape) -> u64 {
        match resource.of(shape) {
            0 => u64::MAX,
            needs if self.node.is_walled() => {
                (self.free(resource) / needs).min(self.room_inside_walls(&[resource], shape))
            }
            share if resource == Resource::Gpus && shape.gpus < MilliGpus::ONE => {
                self.openings(shape).map(|opening| opening.free.0 / share).sum()
            }
            needs => self.free_for(resource, shape) / needs,
        }
    }

    /// As [`Self::free`], but of GPUs only what one replica could take: the idle ones of its
    /// models, or the largest share of one.
    pub fn free_for(&self, resource: Resource, shape: &Shape) -> u64 {
        match resource {
            _ if self.node.is_walled() => self.most_in_one_slot(resource, shape),
            Resource::Gpus if shape.gpus < MilliGpus::ONE => {
                let free = self.gpus().filter(|opening| is_of_model(opening.gpu, shape));
                free.map(|opening| opening.free.0).max().unwrap_or(0)
            }
            // The load alone answers this, and most of a large pool's time goes on reaching its GPUs.
            Resource::Gpus if shape.gpu_models.is_empty() => {
                let idle = self.load.gpus.iter().filter(|used| used.is_zero());
                MilliGpus::whole(idle.count() as u64).0
            }
            Resource::Gpus => MilliGpus::whole(self.openings(shape).count() as u64).0,
            _ => self.free(resource),
        }
    }

    /// In the resource's smallest unit.
    pub fn free(&self, resource: Resource) -> u64 {
        let (node, load) = (self.node, &self.load);
        match resource {
            Resource::Gpus => {
                load.gpus.iter().map(|&used| MilliGpus::ONE.saturating_sub(used).0).sum()
            }
            Resource::Cpu => {
                let in_slots: MilliCpus = self.vacancies().map(|slot| slot.cpu).sum();
                in_slots.min(node.cpu().saturating_sub(load.cpu)).0
            }
            Resource::Memory => {
                let in_slots: Bytes = self.vacancies().map(|slot| slot.memory).sum();
                in_slots.min(node.memory().saturating_sub(load.memory)).0
            }
            Resource::Storage => {
                node.storage.map_or(u64::MAX, |all| all.saturating_sub(load.storage).0)
            }
        }
    }

    pub fn vacancies(&self) -> impl Iterator<Item = Vacancy> {
        self.node.slots.iter().zip(&self.load.slots).map(|(slot, load)| {
            let is_static = slot.kind == SlotKind::Static;
            if is_static && load.tasks > 0 {
                return Vacancy::default();
            }
            Vacancy {
                cpu: slot.cpu.saturating_sub(load.cpu),
                memory: slot.memory.saturating_sub(load.memory),
                storage: slot
                    .storage
                    .map_or(Bytes(u64::MAX), |all| all.saturating_sub(load.storage)),
                tasks: if is_static { 1 } else { u64::MAX },
            }
        })
    }

    pub fn openings(&self, shape: &Shape) -> impl Iterator<Item = Opening<'a>> {
        let share = shape.gpus.min(MilliGpus::ONE);
        // A node's GPUs are nearly always of one model, which then needs matching only once.
        let mut last: Option<(&str, bool)> = None;
        self.gpus().filter(move |opening| {
            let model = opening.gpu.model.as_str();
            !share.is_zero() && opening.free >= share && {
                last.take_if(|(seen, _)| *seen != model);
                last.get_or_insert_with(|| (model, is_of_model(opening.gpu, shape))).1
            }
        })
    }

    pub(super) fn gpus(&self) -> impl Iterator<Item = Opening<'a>> {
        let slots = self.node.slots.iter().enumerate();
        let gpus = slots.flat_map(|(at, slot)| slot.gpus.iter().map(move |gpu| (at, gpu)));
        gpus.zip(&self.load.gpus).map(|((slot, gpu), &used)| Opening {
            gpu,
            slot,
            free: MilliGpus::ONE.saturating_sub(used),
        })
    }
}

pub(super) fn is_of_model(gpu: &Gpu, shape: &Shape) -> bool {
    shape.gpu_models.is_empty() || shape.gpu_models.iter().any(|m| model_matches(&gpu.model, m))
}
