//! Which of some idle GPUs to take, by the NVLinks between them.

use std::cmp::Reverse;

use slotwise_slots::Gpu;
use slotwise_units::Arrange;

/// How well some GPUs are joined. A collective runs at the pace of its weakest pair, so that counts
/// first, and then all links.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bond {
    weakest: u64,
    total: u64,
}

impl Bond {
    fn of(links: impl Iterator<Item = u64> + Clone) -> Self {
        Self { weakest: links.clone().min().unwrap_or(0), total: links.sum() }
    }
}

/// The positions of the `count` best joined. Among equals it takes those that cut the fewest links
/// to the rest, which keeps pairs whole for later tasks, and then the first.
///
/// A set is grown from each GPU in turn. That finds any group whose GPUs are better joined to each
/// other than to the rest, which is how boards are wired.
pub(super) fn best_joined(gpus: &[&Gpu], count: usize) -> (Vec<usize>, Bond) {
    let first = (0..count.min(gpus.len())).collect();
    if count == 0 || gpus.iter().all(|gpu| gpu.nvlinks.is_empty()) {
        return (first, Bond::default());
    }
    let all = 0..gpus.len();
    let mut links = vec![vec![0; gpus.len()]; gpus.len()];
    for (a, b) in all.clone().flat_map(|a| (0..a).map(move |b| (a, b))) {
        links[a][b] = u64::from(gpus[a].links_to(gpus[b]));
        links[b][a] = links[a][b];
    }
    let links = &links;
    let grown = |seed: usize| {
        let mut set = vec![seed];
        let bond = |set: &[usize], at: usize| Bond::of(set.iter().map(|&own| links[at][own]));
        while set.len() < count {
            let rest = all.clone().filter(|at| !set.contains(at));
            let Some(next) = rest.min_by_key(|&at| Reverse(bond(&set, at))) else { break };
            set.push(next);
        }
        set.arrange();
        let pairs = (0..set.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let bond = Bond::of(pairs.map(|(a, b)| links[set[a]][set[b]]));
        (set, bond)
    };
    let all_links = |set: &[usize]| set.iter().flat_map(|&at| &links[at]).sum::<u64>();
    let best = all.clone().map(grown).min_by_key(|(set, bond)| (Reverse(*bond), all_links(set)));
    best.unwrap_or((first, Bond::default()))
}
