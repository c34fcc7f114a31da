//! The pool's other kinds of hardware: platforms for a workflow, accelerators for a job config.

use std::collections::BTreeSet;

use slotwise_scheduler::{Node, model_matches};
use slotwise_spec::{Format, Setting};
use slotwise_units::{Bytes, Gather};

use super::SuggestionKind;
use super::search::{Change, Search};
use crate::Preview;

pub(super) fn choices<'a>(search: &Search<'a>) -> Vec<(SuggestionKind, Change<'a>)> {
    // Tasks without a GPU stay where they are, beside those that move for one.
    let has_gpus = search.held_tasks().any(|(_, task)| !task.resources.gpus.is_zero());
    let movers = search.held_tasks().filter(|(_, task)| task.resources.gpus.is_zero() != has_gpus);
    let settings: Vec<_> = match search.reviser.format() {
        Format::Workflow => {
            let platforms = search.venue.terms.platforms.iter();
            platforms.map(|platform| Setting::Platform(platform.name.clone())).collect()
        }
        Format::Job if has_gpus => {
            let models: BTreeSet<_> =
                nodes(search).flat_map(Node::gpus).map(|gpu| gpu.model.as_str()).gather();
            models
                .iter()
                .map(|model| Setting::Accelerator(short_model_name(model, &models)))
                .collect()
        }
        Format::Job => Vec::new(),
    };
    let choice = |setting: Setting| {
        let settings = movers.clone().map(|(_, task)| (task.name.as_str(), setting.clone()));
        (SuggestionKind::Platform, Change::Text(settings.collect()))
    };
    settings.into_iter().map(choice).collect()
}

/// `45Gi per GPU, not 80Gi`, where the move changes that.
pub(super) fn memory_difference(search: &Search, moved: &Preview) -> Option<String> {
    let (at, task) = search.held_tasks().find(|(_, task)| !task.resources.gpus.is_zero())?;
    let wanted = search.job.tasks[at].resources.gpu_model.as_ref();
    let before =
        nodes(search).filter(|node| task.platform.is_none() || node.platform == task.platform);
    let before = before.flat_map(Node::gpus);
    let before = before.filter(|gpu| wanted.is_none_or(|wanted| model_matches(&gpu.model, wanted)));
    let place = moved.tasks[at].placements.first()?;
    let after = search.venue.scheduler.node(&place.node)?.node.gpus();
    let after = after.filter(|gpu| place.gpus.contains(&gpu.uuid));
    let rounded = |size: Bytes| Bytes::gib((size.0 + Bytes::mib(512).0) / Bytes::gib(1).0);
    let before = rounded(before.filter_map(|gpu| gpu.memory).min()?);
    let after = rounded(after.filter_map(|gpu| gpu.memory).min()?);
    (before != after).then(|| format!("{after} per GPU, not {before}"))
}

fn nodes<'a>(search: &Search<'a>) -> impl Iterator<Item = &'a Node> + use<'a> {
    search.venue.scheduler.nodes().map(|record| &*record.node)
}

/// `A100`, or `A100-80GB` where the pool has two kinds: as few words as tell it from the others.
pub fn short_model_name(model: &str, models: &BTreeSet<&str>) -> String {
    let mut words = model.split(|c: char| !c.is_alphanumeric());
    let Some(number) = words.find(|word| word.contains(|c: char| c.is_ascii_digit())) else {
        return model.to_owned();
    };
    let longer = words.rev().map(|word| format!("{number}-{word}"));
    let is_unique =
        |name: &String| models.iter().all(|other| *other == model || !model_matches(other, name));
    std::iter::once(number.to_owned()).chain(longer).find(is_unique).unwrap_or(model.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_gets_the_shortest_name_that_is_its_own() {
        let names = [
            ("NVIDIA A100-SXM4-40GB", "A100-40GB"),
            ("NVIDIA A100-SXM4-80GB", "A100-80GB"),
            ("NVIDIA H100 80GB HBM3", "H100"),
            ("NVIDIA TITAN V", "NVIDIA TITAN V"),
        ];
        let models = names.map(|(model, _)| model).into();
        for (model, expected) in names {
            assert_eq!(short_model_name(model, &models), expected);
        }
    }
}
