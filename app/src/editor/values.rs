//! The values that completion takes from the pool and the user's account, each with what it stands for.

use std::collections::BTreeMap;

use slotwise_api::{CredentialKind, CredentialView};
use slotwise_plan::{PlatformTerms, short_model_name};
use slotwise_scheduler::Node;
use slotwise_spec::{Completion, Live};
use slotwise_units::{Gather, PoolName};

use crate::pool::Pool;
use crate::words::{self, count};

#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub pool: Option<&'a Pool>,
    pub pools: &'a [PoolName],
    pub credentials: &'a [CredentialView],
}

impl Known<'_> {
    pub fn values(self, kind: Live) -> Vec<Completion> {
        // The other kinds are used without being named.
        let credentials = self.credentials.iter().filter(|it| it.kind == CredentialKind::Generic);
        match (kind, self.pool) {
            (Live::Pools, _) => plain(self.pools.iter().map(PoolName::as_str), "pool"),
            (Live::Credentials, _) => credentials.map(credential).collect(),
            (Live::CredentialKeys(name), _) => {
                let keys = credentials.filter(|it| it.name == name).flat_map(|it| &it.keys);
                plain(keys.map(String::as_str), "key")
            }
            (_, None) => Vec::new(),
            (Live::Platforms, Some(pool)) => {
                pool.terms.platforms.iter().map(|terms| platform(pool, terms)).collect()
            }
            (Live::GpuModels, Some(pool)) => models(pool),
            (Live::Nodes, Some(pool)) => nodes(pool).map(node).collect(),
            (Live::TopologyKeys, Some(pool)) => {
                plain(pool.terms.topology_keys.iter().map(String::as_str), "node label")
            }
            (Live::Mounts, Some(pool)) => {
                let mounts = pool.terms.platforms.iter().flat_map(|it| &it.allowed_mounts);
                plain(mounts.map(|mount| mount.source.as_str()), "allowed mount")
            }
        }
    }
}

fn plain<'a>(names: impl Iterator<Item = &'a str>, detail: &str) -> Vec<Completion> {
    let names = names.distinct();
    names.into_iter().map(|name| Completion::value(name, detail)).collect()
}

fn credential(view: &CredentialView) -> Completion {
    let keys: Vec<_> = view.keys.iter().map(|key| format!("`{key}`")).collect();
    Completion::value(&view.name, "credential").with_doc(format!("It has {}.", keys.join(", ")))
}

fn nodes(pool: &Pool) -> impl Iterator<Item = &Node> {
    pool.scheduler.nodes().map(|record| &*record.node)
}

fn node(node: &Node) -> Completion {
    let detail = node.platform.as_ref().map_or("node", |platform| platform.as_str());
    Completion::value(node.name.as_str(), detail).with_doc(format!("It has {}.", hardware(node)))
}

/// `8 × NVIDIA A40, 127 CPUs and 1006Gi`
fn hardware(node: &Node) -> String {
    let gpus = node.gpus().next().map(|gpu| format!("{} × {}, ", node.gpus().count(), gpu.model));
    let (cpus, memory) = (count(node.cpu(), "CPU"), words::size(node.memory()));
    format!("{}{cpus} and {memory}", gpus.unwrap_or_default())
}

fn platform(pool: &Pool, terms: &PlatformTerms) -> Completion {
    let own: Vec<_> = nodes(pool).filter(|it| it.platform.as_ref() == Some(&terms.name)).collect();
    let all: usize = own.iter().map(|node| node.gpus().count()).sum();
    let free: usize = own.iter().map(|node| pool.scheduler.free_gpus(&node.name).count()).sum();
    let detail = if all == 0 { count(own.len(), "node") } else { free_of(free, all) };
    let largest = own.iter().max_by_key(|node| (node.gpus().count(), node.cpu()));
    let size = largest.map_or("The pool has no node of it.".to_owned(), |node| {
        format!("{}, with up to {}.", count(own.len(), "node"), hardware(node))
    });
    let rate = terms.rates.map(|rates| {
        let (unit, rate) = if all == 0 { ("CPU", rates.cpu_hour) } else { ("GPU", rates.gpu_hour) };
        format!(" A {unit} costs {} an hour.", words::money(rate, &pool.terms.currency))
    });
    let is_default = pool.terms.default_platform.as_ref() == Some(&terms.name);
    let default = if is_default { " It is the pool's default." } else { "" };
    let doc = format!("{size}{}{default}", rate.unwrap_or_default());
    Completion::value(terms.name.as_str(), &detail).with_doc(doc)
}

fn models(pool: &Pool) -> Vec<Completion> {
    let mut tally = BTreeMap::new();
    for node in nodes(pool) {
        for gpu in node.gpus() {
            tally.entry(gpu.model.as_str()).or_insert((0, 0, gpu.memory)).1 += 1;
        }
        for gpu in pool.scheduler.free_gpus(&node.name) {
            tally.entry(gpu.model.as_str()).and_modify(|(free, ..)| *free += 1);
        }
    }
    let models = tally.keys().copied().gather();
    let mut offered = Vec::new();
    for (model, (free, all, memory)) in tally {
        let memory = memory.map(|size| format!(", with {}", words::size(size))).unwrap_or_default();
        let name = short_model_name(model, &models);
        offered.push(
            Completion::value(&name, &free_of(free, all)).with_doc(format!("{model}{memory}.")),
        );
    }
    offered
}

pub fn free_of(free: usize, all: usize) -> String {
    format!("{free} of {} free", count(all, "GPU"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::editor::fixture;

    #[test]
    fn hardware_is_offered_with_what_is_free_of_it() {
        let pool = fixture::pool();
        let offered = |kind| -> Vec<_> {
            let values = Known { pool: Some(&pool), pools: &[], credentials: &[] }.values(kind);
            values.iter().map(|it| format!("{} | {} | {}", it.label, it.detail, it.doc)).collect()
        };
        assert_eq!(
            offered(Live::Platforms),
            [
                "big | 10 of 16 GPUs free | 2 nodes, with up to 8 × NVIDIA A100, 32 CPUs and \
                 256Gi. A GPU costs $2.00 an hour. It is the pool's default.",
                "plain | 1 node | 1 node, with up to 64 CPUs and 128Gi.",
            ]
        );
        assert_eq!(
            offered(Live::GpuModels),
            ["A100 | 10 of 16 GPUs free | NVIDIA A100, with 80Gi."]
        );
    }
}
