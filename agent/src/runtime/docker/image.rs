//! Getting a task's image.

use std::collections::BTreeMap;

use bollard::Docker;
use bollard::auth::DockerCredentials;
use bollard::errors::Error as EngineError;
use bollard::models::{CreateImageInfo, ImageInspect};
use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;
use nix::unistd::geteuid;
use slotwise_api::agent::{Fault, Launch};

use super::errors::explain;
use crate::error::Failure;
use crate::files::Access;
use crate::runtime::image::{is_denial, pull_failure};
use crate::runtime::{Account, Base, DEFAULT_PATH, Progress};

/// Asks the registry each time, so that a tag is never stale and one team's login does not serve
/// another. The node's copy is used if it was built there, or if the registry cannot be reached.
pub async fn fetch(
    docker: &Docker,
    launch: &Launch,
    progress: &dyn Progress,
) -> Result<ImageInspect, Failure> {
    let image = &launch.image;
    if !is_name(image) {
        return Err(Failure::new(Fault::ImagePull, format!("`{image}` is not an image's name")));
    }
    let local = docker.inspect_image(image).await.ok();
    // Podman gives every image a digest, and names those that were built here for localhost.
    let built_here = |found: &&ImageInspect| {
        found.repo_digests.iter().flatten().all(|digest| digest.starts_with("localhost/"))
    };
    if let Some(local) = local.as_ref().filter(built_here) {
        return Ok(local.clone());
    }
    progress.activity("pulling the image");
    let pulled = async {
        pull(docker, launch, progress).await?;
        docker.inspect_image(image).await
    };
    let cause = match pulled.await {
        Ok(pulled) => return Ok(pulled),
        Err(error) => explain(&error),
    };
    // Docker Hub answers so for any name that it lacks, as it does one that was only ever tagged here.
    let only_here = launch.registry_login.is_none() && !image.contains('/');
    match local {
        Some(local) if only_here || !is_denial(&cause) => {
            progress.note(&format!(
                "using this node's copy of {image}, which cannot be pulled: {cause}"
            ));
            Ok(local)
        }
        _ => Err(pull_failure(image, launch.registry_login.is_some(), &cause)),
    }
}

/// A name goes into the path of a request as it is.
pub fn is_name(image: &str) -> bool {
    image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
        && image.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
}

async fn pull(
    docker: &Docker,
    launch: &Launch,
    progress: &dyn Progress,
) -> Result<(), EngineError> {
    // With no tag the engine would pull every one.
    let versioned = launch.image.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
    let options = CreateImageOptions {
        from_image: Some(launch.image.clone()),
        tag: (!versioned).then(|| "latest".to_owned()),
        ..Default::default()
    };
    let login = launch.registry_login.clone().map(|login| DockerCredentials {
        username: Some(login.username),
        password: Some(login.password),
        serveraddress: Some(login.registry),
        ..Default::default()
    });
    let mut updates = std::pin::pin!(docker.create_image(Some(options), None, login));
    let mut layers = Layers::default();
    while let Some(update) = updates.try_next().await? {
        if let Some(percent) = layers.update(update) {
            progress.activity(&format!("pulling the image ({percent}%)"));
        }
    }
    Ok(())
}

/// The bytes that each layer has had, and its size.
#[derive(Default)]
struct Layers(BTreeMap<String, (i64, i64)>);

impl Layers {
    /// In steps of five, because each change is a message to the server.
    fn update(&mut self, update: CreateImageInfo) -> Option<i64> {
        let layer = self.0.entry(update.id?).or_default();
        match update.status?.as_str() {
            "Downloading" => {
                *layer = update.progress_detail.and_then(|it| it.current.zip(it.total))?
            }
            "Download complete" => layer.0 = layer.1,
            _ => return None,
        }
        let (done, total) = self.0.values().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        (done * 20_i64).checked_div(total).map(|twentieths| twentieths * 5)
    }
}

pub fn base(image: ImageInspect, account: Option<Account>) -> Base {
    let config = image.config.unwrap_or_default();
    let pairs = config.env.iter().flatten().filter_map(|entry| entry.split_once('='));
    let mut environment: BTreeMap<_, _> =
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    environment.entry("PATH".to_owned()).or_insert_with(|| DEFAULT_PATH.to_owned());
    let access = match &account {
        _ if !geteuid().is_root() => Access::Everyone,
        Some(account) => account.access(),
        None => access_of(&config.user.unwrap_or_default()),
    };
    let workdir =
        config.working_dir.filter(|path| !path.is_empty()).unwrap_or_else(|| "/".to_owned());
    Base { id: image.id.unwrap_or_default(), environment, workdir: workdir.into(), access, account }
}

/// Only the image knows the number behind a name.
fn access_of(user: &str) -> Access {
    let (user, group) = user.split_once(':').unwrap_or((user, ""));
    match (user, user.parse()) {
        ("" | "root", _) => Access::Agent,
        (_, Ok(uid)) => Access::Account { uid, gid: group.parse().unwrap_or(0) },
        _ => Access::Everyone,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_is_the_share_of_all_layers_bytes() {
        let mut layers = Layers::default();
        let mut update = |id: &str, status: &str, current: i64, total: i64| {
            let detail = serde_json::json!({"current": current, "total": total});
            let update = serde_json::json!({"id": id, "status": status, "progressDetail": detail});
            layers.update(serde_json::from_value(update).unwrap())
        };
        assert_eq!(update("a", "Download complete", 0, 0), None);
        assert_eq!(update("b", "Downloading", 52, 100), Some(50));
        assert_eq!(update("c", "Downloading", 0, 300), Some(10));
        assert_eq!(update("b", "Download complete", 0, 0), Some(25));
        assert_eq!(update("b", "Extracting", 1, 100), None);
    }
}
