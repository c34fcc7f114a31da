//! Removing images, and containers that no attempt has.

use std::collections::{BTreeSet, HashMap};

use bollard::errors::Error as EngineError;
use bollard::query_parameters::{ListContainersOptions, RemoveImageOptions};
use slotwise_units::Bytes;

use super::errors::{explain, status};
use super::{Engine, image};

pub struct LocalImage {
    pub id: String,
    pub size: Bytes,
    has_tag: bool,
}

impl Engine {
    /// `None` if the node does not have it.
    pub async fn image(&self, name: &str) -> Result<Option<LocalImage>, EngineError> {
        if !image::is_name(name) {
            return Ok(None);
        }
        match self.docker.inspect_image(name).await {
            Err(error) if status(&error) == Some(404) => Ok(None),
            found => found.map(|found| {
                Some(LocalImage {
                    id: found.id.unwrap_or_default(),
                    size: Bytes(found.size.and_then(|size| size.try_into().ok()).unwrap_or(0)),
                    has_tag: found.repo_tags.is_some_and(|tags| !tags.is_empty()),
                })
            }),
        }
    }

    /// Takes `names` from the image, and so removes it unless someone has given it another. False if
    /// it is to be tried again, as when a container of someone else's has it.
    pub async fn remove_image(&self, id: &str, names: &BTreeSet<String>) -> bool {
        let remove = async |name: &str| {
            self.docker.remove_image(name, Some(RemoveImageOptions::default()), None).await
        };
        let removal = async {
            for name in names {
                // A tag may have moved on to a newer image.
                if self.image(name).await?.is_some_and(|found| found.id == id) {
                    remove(name).await?;
                }
            }
            if self.image(id).await?.is_some_and(|found| !found.has_tag) {
                remove(id).await?;
            }
            Ok(())
        };
        let tell = |error: &EngineError| {
            tracing::debug!("cannot remove the image {id}: {}", explain(error));
        };
        removal.await.inspect_err(tell).is_ok()
    }

    /// Removes the containers whose names `is_leftover` picks, and then the empty networks.
    pub async fn remove_leftovers(&self, is_leftover: impl Fn(&str) -> bool) {
        let filters = Some(HashMap::from([("name".to_owned(), vec![self.prefix.clone()])]));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let Ok(containers) = self.docker.list_containers(Some(options)).await else { return };
        let names: Vec<_> = containers.into_iter().filter_map(|it| it.names).flatten().collect();
        for name in &names {
            let name = name.trim_start_matches('/');
            if is_leftover(name) {
                tracing::info!("removing the container {name}, which no attempt has");
                self.remove(name).await;
            }
        }
        let _guard = self.creating.lock().await;
        // The next attempt to end says so, if this goes on failing.
        let _ = self.remove_idle_networks().await;
    }
}
