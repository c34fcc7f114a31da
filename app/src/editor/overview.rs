//! A large pool at a glance: a small square for each node, platform by platform.

use std::collections::BTreeMap;
use std::fmt::Write;

use leptos::prelude::*;
use slotwise_scheduler::{Presence, Scheduler};
use slotwise_units::{NodeName, PlatformName};

use super::values::free_of;
use crate::parts::Cell;
use crate::words::count;

const LEAST_COLUMNS: usize = 64;

/// What the map needs of every node. The rest is worked out only for those that get a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Glance {
    pub name: NodeName,
    pub platform: Option<PlatformName>,
    pub free_gpus: usize,
    gpus: usize,
    cell: Cell,
}

/// By name.
pub fn glances(scheduler: &Scheduler) -> Vec<Glance> {
    let mut glances = Vec::new();
    for record in scheduler.nodes() {
        let node = &record.node;
        let (gpus, free_gpus) = (node.gpus().count(), scheduler.free_gpus(&node.name).count());
        let cell = match gpus {
            _ if record.presence != Presence::Online || node.drained => Cell::OutOfService,
            0 if scheduler.attempts_on(&node.name).next().is_some() => Cell::Shared,
            _ if free_gpus == gpus => Cell::Free,
            _ if free_gpus == 0 => Cell::Busy,
            _ => Cell::Shared,
        };
        let (name, platform) = (node.name.clone(), node.platform.clone());
        glances.push(Glance { name, platform, free_gpus, gpus, cell });
    }
    glances
}

/// One platform's nodes. A path for each state is far less to draw than an element for each node.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Block {
    nodes: Vec<NodeName>,
    paths: BTreeMap<Cell, String>,
    gpus: usize,
    free_gpus: usize,
}

fn blocks(nodes: &[Glance], columns: usize) -> BTreeMap<Option<PlatformName>, Block> {
    let mut blocks = BTreeMap::<_, Block>::new();
    for node in nodes {
        let block = blocks.entry(node.platform.clone()).or_default();
        square(block.paths.entry(node.cell).or_default(), block.nodes.len(), columns);
        block.nodes.push(node.name.clone());
        block.gpus += node.gpus;
        block.free_gpus += node.free_gpus;
    }
    blocks
}

fn square(path: &mut String, position: usize, columns: usize) {
    let _ = write!(path, "M{} {}h7v7h-7z", position % columns * 9 + 1, position / columns * 9 + 1);
}

/// `yours` has the nodes that the job would get.
#[component]
pub fn Overview(nodes: Memo<Vec<Glance>>, yours: Memo<Vec<NodeName>>) -> impl IntoView {
    let block = move |(platform, block): (Option<PlatformName>, Block), columns: usize| {
        let Block { nodes, paths, gpus, free_gpus } = block;
        let free = (gpus > 0).then(|| format!(" · {}", free_of(free_gpus, gpus)));
        let figures = count(nodes.len(), "node") + &free.unwrap_or_default();
        let area = format!("0 0 {} {}", columns * 9, nodes.len().div_ceil(columns) * 9);
        let path =
            |(cell, path): (Cell, String)| view! { <path data-cell=cell.name() d=path></path> };
        let own = move || {
            let mut path = String::new();
            for position in yours.read().iter().filter_map(|name| nodes.binary_search(name).ok()) {
                square(&mut path, position, columns);
            }
            path
        };
        view! {
            <li>
                <p class="fine">
                    <b>{platform.map_or("No platform".to_owned(), |name| name.to_string())}</b>
                    {figures}
                </p>
                <svg viewBox=area aria-hidden="true">
                    {paths.into_iter().map(path).collect_view()}
                    <path class="own" d=own></path>
                </svg>
            </li>
        }
    };
    let all = move || {
        let nodes = nodes.read();
        let columns = LEAST_COLUMNS.max((nodes.len() * 4).isqrt());
        blocks(&nodes, columns).into_iter().map(|entry| block(entry, columns)).collect_view()
    };
    view! { <ul class="overview" aria-label="All nodes, a square each">{all}</ul> }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::editor::fixture;

    #[test]
    fn each_node_gets_a_square_in_its_platforms_block() {
        let blocks = blocks(&glances(&fixture::pool().scheduler), 1);
        let (big, plain) = (&blocks[&Some("big".into())], &blocks[&Some("plain".into())]);
        assert_eq!((big.free_gpus, big.gpus), (10, 16));
        assert_eq!(big.paths, [(Cell::Shared, "M1 1h7v7h-7zM1 10h7v7h-7z".to_owned())].into());
        assert_eq!(plain.paths, [(Cell::Free, "M1 1h7v7h-7z".to_owned())].into());
    }
}
