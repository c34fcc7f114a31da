//! Runs a task in a container, through Docker's API.
//!
//! The agent creates the container and removes it. In between a supervisor starts it and records its
//! output, just as for a process, so the engine keeps no log of its own.

mod container;
mod enter;
mod errors;
mod image;
mod removal;
mod settings;
mod visitors;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error as EngineError;
use bollard::models::{ContainerCreateBody, NetworkCreateRequest};
use bollard::query_parameters::{
    CreateContainerOptions, DownloadFromContainerOptions, InspectContainerOptions,
    ListContainersOptions, ListNetworksOptions, RemoveContainerOptions,
};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use nix::unistd::geteuid;
use slotwise_api::agent::Launch;
use slotwise_units::Bytes;
use tokio::sync::Mutex;

use super::{Account, Base, Progress, Workload};
use crate::Error;
use crate::error::Failure;
use crate::files::pipe;
use crate::files::selection::{Piece, Selection};
use crate::store::Place;
pub use container::Container;
use errors::{explain, persist, start_failure, status};
use settings::{AGENT_LABEL, NETWORK_LABEL};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// Creating a container from a large image can take minutes on a busy disk.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Engine {
    docker: Docker,
    host: String,
    /// Marks the containers and networks of this agent.
    prefix: String,
    hidden: Vec<PathBuf>,
    podman: bool,
    rootless: bool,
    limits_memory: bool,
    limits_cpu: bool,
    pins: bool,
    /// `None` where the engine cannot limit them.
    max_processes: Option<u32>,
    /// Held while creating, so that no network is made twice or removed as a container joins it.
    creating: Arc<Mutex<()>>,
}

impl Engine {
    pub async fn connect(
        prefix: String,
        hidden: Vec<PathBuf>,
        max_processes: u32,
    ) -> Result<Self, Error> {
        let host = std::env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty());
        let host = host.unwrap_or_else(|| DEFAULT_HOST.to_owned());
        let ask = async {
            let docker = dial(&host)?.with_timeout(ANSWER_TIMEOUT).negotiate_version().await?;
            Ok((docker.version().await?, docker.info().await?, docker))
        };
        let failed = |error| Error::NoEngine { host: host.clone(), cause: explain(&error) };
        let (version, info, docker) = ask.await.map_err(failed)?;
        let podman = version.components.iter().flatten().any(|part| part.name.contains("Podman"));
        Ok(Self {
            docker: docker.with_timeout(REQUEST_TIMEOUT),
            host,
            prefix,
            hidden,
            podman,
            rootless: info.security_options.iter().flatten().any(|it| it.contains("rootless")),
            limits_memory: info.memory_limit != Some(false),
            limits_cpu: info.cpu_cfs_quota != Some(false),
            pins: info.cpu_set != Some(false),
            max_processes: (info.pids_limit != Some(false)).then_some(max_processes),
            creating: Arc::default(),
        })
    }

    pub fn notes(&self) -> Vec<String> {
        let notes = [
            (
                self.podman,
                "Podman does not say when a task has run out of memory: it ends with exit code 137.",
            ),
            (
                !self.limits_memory,
                "Memory limits are not enforced: the container engine cannot set them.",
            ),
            (
                !self.limits_cpu,
                "CPU limits are not enforced: the container engine cannot set them.",
            ),
            (
                !self.pins,
                "Tasks are not pinned to cores and NUMA nodes: the container engine has no cpusets.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
    }

    pub fn refuses_gpus(&self) -> Option<&'static str> {
        self.podman.then_some(
            "Podman's Docker socket ignores requests for GPUs; use Docker or `--runtime process`",
        )
    }

    pub async fn base(
        &self,
        launch: &Launch,
        account: Option<Account>,
        progress: &dyn Progress,
    ) -> Result<Base, Failure> {
        Ok(image::base(image::fetch(&self.docker, launch, progress).await?, account))
    }

    pub async fn create(&self, workload: Workload<'_>) -> Result<Container, Failure> {
        let body = self.settings(&workload)?;
        let container = Container {
            host: self.host.clone(),
            name: workload.place.name.clone(),
            program: workload.launch.command.first().cloned().unwrap_or_default(),
            memory: workload.launch.grant.memory,
            grace: workload.launch.grace,
        };
        let (docker, name) = (self.docker.clone(), container.name.clone());
        let guard = self.creating.clone().lock_owned().await;
        // On a task of its own: if the attempt is stopped now, `release` must wait for the answer.
        let created = tokio::spawn(async move {
            let _guard = guard;
            create_network(&docker, &body).await?;
            create_container(&docker, &name, body).await
        });
        let created = created.await.unwrap_or_else(|error| Err(io::Error::from(error).into()));
        created.map_err(|error| start_failure(&error))?;
        Ok(container)
    }

    pub async fn settle(&self, place: &Place) {
        let Ok(found) = persist(|| self.docker.inspect_container(&place.name, None)).await else {
            return;
        };
        if found.state.as_ref().is_some_and(|state| state.running == Some(true)) {
            let _ = persist(|| self.docker.kill_container(&place.name, None)).await;
            container::ended(&self.docker, &place.name).await;
        }
        if !geteuid().is_root()
            && let Some(body) = settings::opener(&found)
        {
            let name = format!("{}-open", place.name);
            self.remove(&name).await;
            if create_container(&self.docker, &name, body).await.is_ok()
                && self.docker.start_container(&name, None).await.is_ok()
            {
                container::ended(&self.docker, &name).await;
            }
            self.remove(&name).await;
        }
    }

    pub async fn release(&self, place: &Place) {
        drop(self.creating.lock().await);
        self.remove(&place.name).await;
        let _guard = self.creating.lock().await;
        if let Err(error) = self.remove_idle_networks().await {
            tracing::warn!("cannot remove a network: {}", explain(&error));
        }
    }

    pub async fn layer_size(&self, place: &Place) -> Bytes {
        let options = InspectContainerOptions { size: true };
        let found = self.docker.inspect_container(&place.name, Some(options)).await.ok();
        Bytes(found.and_then(|found| found.size_rw?.try_into().ok()).unwrap_or(0))
    }

    pub fn read(
        &self,
        place: &Place,
        path: &Path,
        selection: Selection,
    ) -> BoxStream<'_, io::Result<Piece>> {
        let options = DownloadFromContainerOptions { path: path.display().to_string() };
        let archive =
            self.docker.download_from_container(&place.name, Some(options)).map_err(|error| {
                let kind = if status(&error) == Some(404) {
                    io::ErrorKind::NotFound
                } else {
                    io::ErrorKind::Other
                };
                io::Error::new(kind, explain(&error))
            });
        let (reader, fill) = pipe::feed(archive);
        let pieces = pipe::produce(move |to| selection.read_archive(reader, to));
        let filling = fill.into_stream().filter_map(|()| async { None });
        futures_util::stream::select(pieces, filling).boxed()
    }

    async fn remove(&self, name: &str) {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        match persist(|| self.docker.remove_container(name, Some(options.clone()))).await {
            Err(error) if status(&error) != Some(404) => {
                tracing::warn!("cannot remove the container {name}: {}", explain(&error));
            }
            _ => {}
        }
    }

    /// The engine itself would remove a network whose containers have yet to start.
    async fn remove_idle_networks(&self) -> Result<(), EngineError> {
        let filters = labelled(AGENT_LABEL, &self.prefix);
        let networks = self.docker.list_networks(Some(ListNetworksOptions { filters })).await?;
        for name in networks.into_iter().filter_map(|network| network.name) {
            let filters = labelled(NETWORK_LABEL, &name);
            let options = ListContainersOptions { all: true, filters, ..Default::default() };
            if self.docker.list_containers(Some(options)).await?.is_empty() {
                self.docker.remove_network(&name).await?;
            }
        }
        Ok(())
    }
}

fn dial(host: &str) -> Result<Docker, EngineError> {
    Ok(Docker::connect_with_host(host)?.with_timeout(REQUEST_TIMEOUT))
}

fn labelled(key: &str, value: &str) -> Option<HashMap<String, Vec<String>>> {
    Some(HashMap::from([("label".to_owned(), vec![format!("{key}={value}")])]))
}

async fn create_network(docker: &Docker, body: &ContainerCreateBody) -> Result<(), EngineError> {
    let Some(name) = body.labels.as_ref().and_then(|labels| labels.get(NETWORK_LABEL)) else {
        return Ok(());
    };
    let filters = labelled(NETWORK_LABEL, name);
    if docker.list_networks(Some(ListNetworksOptions { filters })).await?.is_empty() {
        let mut labels = body.labels.clone().unwrap_or_default();
        labels.retain(|key, _| [AGENT_LABEL, NETWORK_LABEL].contains(&key.as_str()));
        let request =
            NetworkCreateRequest { name: name.clone(), labels: Some(labels), ..Default::default() };
        docker.create_network(request).await?;
    }
    Ok(())
}

async fn create_container(
    docker: &Docker,
    name: &str,
    body: ContainerCreateBody,
) -> Result<(), EngineError> {
    let options = CreateContainerOptions { name: Some(name.to_owned()), ..Default::default() };
    docker.create_container(Some(options), body).await.map(drop)
}
