//! Measures by how much a demand that does not fit falls short.

use slotwise_units::Gather;

use crate::model::Shape;
use crate::obstacle::{Obstacle, Resource, Shortage, Tie};
use crate::placement::{Class, Demand, Layout, Site, totals};

/// An obstacle, and the class of the demand that meets it, unless they all do.
pub(super) type Finding = (Option<usize>, Obstacle);

/// The classes for which there is no node of the right kind, whatever its size.
pub(super) fn unmatched(demand: &Demand, sites: &[Site]) -> Vec<Finding> {
    let sites = demand.layout.within(sites);
    if sites.is_empty() {
        let gone = demand.layout.node.cloned().map(Obstacle::NodeGone);
        return vec![(None, gone.unwrap_or(Obstacle::NoNodes))];
    }
    let classes = demand.classes.iter().enumerate();
    classes
        .filter_map(|(at, class)| Some((Some(at), matching(sites, class.shape).err()?)))
        .collect()
}

fn matching<'s>(sites: &'s [Site<'s>], shape: &Shape) -> Result<Vec<&'s Site<'s>>, Obstacle> {
    let keep = |sites: &[&'s Site<'s>], test: &dyn Fn(&Site) -> bool| {
        let mut left = sites.to_vec();
        left.retain(|site| test(site));
        (!left.is_empty()).then_some(left)
    };
    let sites: Vec<_> = sites.iter().collect();
    let sites = keep(&sites, &|site| site.is_of_platform(shape)).ok_or(Obstacle::NoPlatform)?;
    let sites = keep(&sites, &|site| site.has_model(shape)).ok_or_else(|| {
        let models = sites.iter().flat_map(|site| site.node.gpus()).map(|gpu| &gpu.model);
        let present = models.distinct().into_iter().cloned().collect();
        Obstacle::NoModel { present }
    })?;
    let sites = keep(&sites, &|site| !site.is_excluded(shape)).ok_or(Obstacle::AllExcluded)?;
    keep(&sites, &|site| site.has_paths(shape)).ok_or(Obstacle::NoPrivatePaths)
}

/// Never empty: if no class falls short by itself, they do together.
pub(super) fn shortages(
    demand: &Demand,
    all: &[Site],
    obstacle: fn(Shortage) -> Obstacle,
) -> Vec<Finding> {
    let layout = &demand.layout;
    let mut findings = Vec::new();
    let mut tied = None;
    for (at, class) in demand.classes.iter().enumerate().filter(|(_, class)| class.least > 0) {
        let sites = matching(layout.within(all), class.shape).unwrap_or_default();
        let mut found = of_resources(&sites, class.shape, all);
        if found.is_empty() {
            found.extend(of_replicas(&sites, class, layout));
        }
        tied = tied.or(tie(&sites, layout));
        findings.extend(found.into_iter().map(|shortage| (Some(at), obstacle(shortage))));
    }
    if findings.is_empty() {
        findings.push((None, obstacle(of_group(demand, layout.within(all), tied))));
    }
    findings
}

fn of_group(demand: &Demand, sites: &[Site], tie: Option<Tie>) -> Shortage {
    let replicas = demand.classes.iter().map(|class| class.least).sum();
    let is_useful = |site: &&Site| demand.classes.iter().any(|class| site.room(class.shape) > 0);
    let useful: Vec<_> = sites.iter().filter(is_useful).collect();
    let over = |(resource, needs)| {
        let total = useful.iter().map(|site| site.free(resource)).fold(0, u64::saturating_add);
        (total < needs).then_some(Shortage::Total { replicas, resource, needs, total })
    };
    let needs = totals(&demand.classes, |class| class.least.into());
    needs.into_iter().find_map(over).unwrap_or(Shortage::Together { replicas, tie })
}

/// Every resource that no node has enough of, or else the one that none has beside the others.
fn of_resources(sites: &[&Site], shape: &Shape, all: &[Site]) -> Vec<Shortage> {
    let own = sites.first().and_then(|site| site.node.platform.as_ref());
    let is_own = |site: &Site| site.node.platform.as_ref() == own;
    let platform = own.filter(|_| sites.iter().all(|s| is_own(s)) && !all.iter().all(is_own));
    let measure = |sites: &[&Site], resource: Resource, beside: &[Resource]| {
        let free = sites.iter().map(|site| site.free_for(resource, shape));
        let needs = resource.of(shape);
        // Most resources are not what is short, and the first node or two show that.
        let most =
            free.clone().try_fold(0, |most, free| (free < needs).then_some(free.max(most)))?;
        (most < needs).then(|| Shortage::Resource {
            resource,
            needs,
            most,
            total: free.fold(0, u64::saturating_add),
            beside: beside.to_vec(),
            platform: platform.cloned(),
            walled: sites.iter().any(|s| s.node.is_walled() && s.free_for(resource, shape) == most),
        })
    };
    let alone: Vec<_> = Resource::ALL.iter().filter_map(|&r| measure(sites, r, &[])).collect();
    if !alone.is_empty() {
        return alone;
    }
    let (mut left, mut beside) = (sites.to_vec(), Vec::new());
    for resource in Resource::ALL {
        if let Some(shortage) = measure(&left, resource, &beside) {
            return vec![shortage];
        }
        let before = left.len();
        left.retain(|site| site.room_by(resource, shape) > 0);
        beside.extend((left.len() < before).then_some(resource));
    }
    let is_walled = !left.is_empty() && left.iter().all(|site| site.room(shape) == 0);
    is_walled.then_some(Shortage::Walls).into_iter().collect()
}

fn of_replicas(sites: &[&Site], class: &Class, layout: &Layout) -> Option<Shortage> {
    let room_with = |room: &dyn Fn(&Site) -> u64| {
        let spanned = sites.iter().filter(|site| layout.may_span() && site.node.group_networking);
        let on_one = sites.iter().map(|site| room(site)).max().unwrap_or(0);
        on_one.max(spanned.map(|site| room(site)).fold(0, u64::saturating_add))
    };
    let room = room_with(&|site| site.room(class.shape));
    let by = |&resource: &Resource| room_with(&|site| site.room_by(resource, class.shape));
    let scarcest = Resource::ALL.into_iter().min_by_key(by)?;
    let anywhere: u64 = sites.iter().map(|site| site.room(class.shape)).sum();
    // A tie is named only where it is what costs the room.
    let tie = tie(sites, layout).filter(|_| layout.node.is_some() || anywhere > room);
    (room < class.least.into()).then_some(Shortage::Replicas {
        needs: class.least,
        room,
        scarcest,
        tie,
    })
}

fn tie(sites: &[&Site], layout: &Layout) -> Option<Tie> {
    let barred = sites.iter().any(|site| !site.node.group_networking);
    if layout.one_node {
        Some(Tie::Volume)
    } else {
        (layout.node.is_some() || barred).then_some(Tie::Network)
    }
}
