//! The images that this agent pulled. Those that were on the node already are not its to remove.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use slotwise_api::agent::Launch;
use slotwise_units::{AttemptId, Bytes, Timestamp};
use tokio::sync::RwLock;

use super::{Cached, is_over, surplus};
use crate::error::Failure;
use crate::runtime::docker::Engine;
use crate::runtime::{Base, Progress, Runtime};
use crate::store::{Store, read_json, write_json};
use crate::{CacheLimits, now};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Pulled {
    /// Those that it was pulled by. Any other was given by someone else.
    names: BTreeSet<String>,
    size: Bytes,
    used_at: Timestamp,
    /// The engine protects an image only once it has a container, which comes much later.
    users: BTreeSet<AttemptId>,
}

pub struct Images {
    path: PathBuf,
    /// By their ids.
    pulled: Mutex<BTreeMap<String, Pulled>>,
    /// Shared while an image is fetched, and taken whole to remove one.
    fetching: RwLock<()>,
}

impl Images {
    pub fn new(store: &Store) -> Self {
        let path = store.path().join("images.json");
        let pulled = Mutex::new(read_json(&path).unwrap_or_default());
        Self { path, pulled, fetching: RwLock::default() }
    }

    /// What `user` starts from, which stays for as long as the node has that attempt.
    pub async fn base(
        &self,
        runtime: &Runtime,
        user: AttemptId,
        launch: &Launch,
        progress: &dyn Progress,
    ) -> Result<Base, Failure> {
        let Runtime::Docker(engine) = runtime else { return runtime.base(launch, progress).await };
        let _fetching = self.fetching.read().await;
        let before = engine.image(&launch.image).await;
        let base = runtime.base(launch, progress).await?;
        let is_ours = before.is_ok_and(|before| {
            before.is_none_or(|it| {
                let pulled = self.pulled.lock().unwrap();
                pulled.get(&it.id).is_some_and(|it| it.names.contains(&launch.image))
            })
        });
        let found = if is_ours { engine.image(&base.id).await.ok().flatten() } else { None };
        self.change(|pulled| {
            if let Some(found) = found {
                let image = pulled.entry(base.id.clone()).or_default();
                image.names.insert(launch.image.clone());
                image.size = found.size;
            }
            let Some(image) = pulled.get_mut(&base.id) else { return false };
            image.used_at = now();
            image.users.insert(user);
            true
        });
        Ok(base)
    }

    pub async fn prune(&self, engine: &Engine, store: &Store, limits: CacheLimits) {
        self.change(|pulled| {
            let mut has_changed = false;
            for image in pulled.values_mut().filter(|image| !image.users.is_empty()) {
                image.users.retain(|&id| !is_over(store, id));
                image.used_at = now();
                has_changed = true;
            }
            has_changed
        });
        let cached = |(id, image): (&String, &Pulled)| Cached {
            thing: id.clone(),
            size: image.size,
            used_at: image.used_at,
            is_in_use: !image.users.is_empty(),
        };
        let all = self.pulled.lock().unwrap().iter().map(cached).collect();
        for id in surplus(all, limits.images, limits.unused_for, now()) {
            // Waiting would put every start behind the longest pull.
            let Ok(_alone) = self.fetching.try_write() else { return };
            let image = self.pulled.lock().unwrap().get(&id).cloned();
            if let Some(image) = image.filter(|image| image.users.is_empty())
                && engine.remove_image(&id, &image.names).await
            {
                tracing::info!("removed the image {}", Vec::from_iter(image.names).join(", "));
                self.change(|pulled| pulled.remove(&id).is_some());
            }
        }
    }

    /// `edit` says whether it has changed anything.
    fn change(&self, edit: impl FnOnce(&mut BTreeMap<String, Pulled>) -> bool) {
        let mut pulled = self.pulled.lock().unwrap();
        if edit(&mut pulled)
            && let Err(error) = write_json(&self.path, &*pulled)
        {
            tracing::warn!("cannot write {}: {error}", self.path.display());
        }
    }
}
