//! Keeps the node's disk from filling: trims the caches, and removes what a crash left behind.
//!
//! An attempt's own things go when the server has its end. Its records are made first and removed
//! last, so whatever is named for an attempt that has none is a leftover.

mod images;
mod surplus;

use std::convert::Infallible;
use std::sync::Arc;

pub use images::Images;
use slotwise_units::{AttemptId, Seconds};
pub use surplus::{Cached, surplus};

use crate::attempt::Context;
use crate::runtime::Runtime;
use crate::store::{Store, remove_tree};
use crate::{CacheLimits, blocking};

const INTERVAL: Seconds = Seconds::minutes(1);

pub async fn run(context: Arc<Context>, limits: CacheLimits) -> Infallible {
    loop {
        let is_leftover = |name: &str| is_leftover(&context.store, name);
        if let Runtime::Docker(engine) = &context.runtime {
            engine.remove_leftovers(is_leftover).await;
            context.images.prune(engine, &context.store, limits).await;
        }
        if let Runtime::Process(processes) = &context.runtime {
            processes.remove_leftovers(is_leftover).await;
        }
        let own = context.clone();
        blocking(move || {
            remove_folders(&own.store);
            if let Runtime::Process(processes) = &own.runtime
                && let Err(error) = processes.spares.prune()
            {
                tracing::warn!("cannot delete a spare root: {error}");
            }
            own.cache.prune(&own.store, limits);
        })
        .await;
        tokio::time::sleep(limits.unused_for.clamp(Seconds(1), INTERVAL).into()).await;
    }
}

/// For the name of a container or a cgroup.
fn is_leftover(store: &Store, name: &str) -> bool {
    let attempt = || {
        let rest = name.strip_prefix(&store.prefix())?.strip_prefix('-')?;
        rest.trim_end_matches("-open")
            .trim_end_matches("-spare")
            .trim_end_matches("-install")
            .parse()
            .ok()
    };
    attempt().is_some_and(|id| is_over(store, id))
}

/// A disk that cannot say is not taken to have said no.
fn is_over(store: &Store, id: AttemptId) -> bool {
    store.place(id).records.try_exists().is_ok_and(|exists| !exists)
}

fn remove_folders(store: &Store) {
    let entries = store.folders_by_attempt().into_iter().flat_map(|it| it.read_dir()).flatten();
    for entry in entries.flatten() {
        let id = entry.file_name().to_str().and_then(|name| name.parse().ok());
        if id.is_some_and(|id| is_over(store, id))
            && let Err(error) = remove_tree(&entry.path())
            && error.kind() != std::io::ErrorKind::NotFound
        {
            tracing::warn!("cannot delete {}: {error}", entry.path().display());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[tokio::test]
    async fn only_this_agents_things_of_an_attempt_without_records_are_leftovers() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).await.unwrap();
        let folders = [
            ("attempts/1-0-0-1", true),
            ("tasks/1-0-0-1/root", true),
            ("tasks/2-0-0-1/root", false),
            ("trash/3-0-0-1", false),
            ("tasks/notes", true),
        ];
        folders.iter().for_each(|(it, _)| fs::create_dir_all(folder.path().join(it)).unwrap());
        remove_folders(&store);
        assert_eq!(folders.map(|(it, _)| (it, folder.path().join(it).exists())), folders);

        for (name, expected) in [
            ("PREFIX-1-0-0-1", false),
            ("PREFIX-1-0-0-1-install", false),
            ("PREFIX-2-0-0-1", true),
            ("PREFIX-2-0-0-1-install-open", true),
            ("PREFIX-2-0-0-1-spare", true),
            ("PREFIX-notes", false),
            ("slotwise-another-2-0-0-1", false),
        ] {
            assert_eq!(is_leftover(&store, &name.replace("PREFIX", &store.prefix())), expected);
        }
    }
}
