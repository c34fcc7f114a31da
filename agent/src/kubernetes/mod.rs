//! One agent for a whole Kubernetes cluster.
//!
//! Each attempt is a Pod of two containers: the task's, and a `sidecar` that does what an agent does
//! on a machine of its own. So the agent here only makes Pods, passes orders to them, and reads how
//! they ended. Files, logs and shells go straight between a Pod and the server.

mod amounts;
mod board;
mod link;
mod mounts;
mod nodes;
pub mod sidecar;
mod spec;
mod status;
mod volumes;
mod watch;
mod worker;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use kube::api::{DeleteParams, PostParams};
use kube::{Api, Client};
use serde::Serialize;
use serde::de::DeserializeOwned;
use slotwise_api::agent::{AttemptSample, Errand, Launch, Phase};
use slotwise_api::root_cause;
use slotwise_units::{AttemptId, PoolName};
use tokio::sync::mpsc;

use crate::attempt::Handle;
use crate::backoff::Backoff;
use crate::outbox::Outbox;
use crate::server::Server;
use crate::shell::{self, Backend, Background, Progress};
use crate::store::Store;
use crate::{Admission, Error};
use board::Board;
use spec::Maker;

pub struct Config {
    /// The agent's own folder, which must outlast it.
    pub data: PathBuf,
    /// The server's URL, as both the agent and its Pods reach it.
    pub server: String,
    /// The PEM file of the private authority that signed the server's certificate.
    pub ca_file: Option<PathBuf>,
    pub admission: Admission,
    pub pool: Option<PoolName>,
    /// For every node, besides its own.
    pub labels: BTreeMap<String, String>,
    /// For tasks' Pods. By default, that of the agent's own account or context.
    pub namespace: Option<String>,
    pub node_selector: Option<String>,
    /// An image of this very release.
    pub sidecar_image: String,
    pub storage_class: Option<String>,
    /// A JSON file with the Pod that every task's starts from.
    pub pod_template: Option<PathBuf>,
}

struct Cluster {
    store: Store,
    server: Server,
    maker: Maker,
    board: Arc<Board>,
    pods: Api<Pod>,
    secrets: Api<Secret>,
    claims: Api<PersistentVolumeClaim>,
    samples: mpsc::Sender<AttemptSample>,
}

/// As [`crate::run`]. The next agent with the same data folder adopts this one's Pods.
pub async fn run(config: Config) -> Result<Infallible, Error> {
    let trust = slotwise_api::Trust::of(config.ca_file.as_deref()).map_err(unusable)?;
    let server = Server::new(&config.server, trust)?;
    let store = Store::open(&config.data).await?;
    let maker = Maker::new(&config, store.prefix()).map_err(unusable)?;
    let access = kube::Config::infer().await.map_err(unusable)?;
    let namespace = config.namespace.clone().unwrap_or_else(|| access.default_namespace.clone());
    let client = Client::try_from(access).map_err(unusable)?;

    let (outbox, senders) = Outbox::new(Vec::new());
    let presenter = nodes::Presenter::new(&config, maker.tolerations());
    let cluster = Arc::new(Cluster {
        board: Arc::new(Board::new(presenter, senders.offers)),
        pods: Api::namespaced(client.clone(), &namespace),
        secrets: Api::namespaced(client.clone(), &namespace),
        claims: Api::namespaced(client.clone(), &namespace),
        samples: senders.samples,
        store,
        server,
        maker,
    });
    // Until their workers come, or they would be taken for leftovers.
    let found = cluster.store.attempts().map_err(|error| cluster.store.error(error))?;
    found.into_iter().for_each(|id| cluster.board.expect(cluster.store.place(id).name));
    let mut background = Background::new();
    watch::start(&cluster, client, config.node_selector.as_deref(), &mut background).await?;
    shell::keep_joined(cluster, outbox, background, &config.server, &config.admission).await
}

impl Backend for Cluster {
    fn store(&self) -> &Store {
        &self.store
    }

    fn server(&self) -> &Server {
        &self.server
    }

    fn phase_on_disk(&self, id: AttemptId) -> Phase {
        worker::phase_on_disk(&self.store.place(id))
    }

    fn worker(
        self: Arc<Self>,
        id: AttemptId,
        _: Option<Launch>,
        progress: Progress,
    ) -> (Handle, BoxFuture<'static, ()>) {
        worker::start(self, id, progress)
    }

    fn errand(self: Arc<Self>, errand: Errand) -> BoxFuture<'static, io::Result<()>> {
        let run = async move {
            match &errand {
                Errand::DialTunnel { attempt, .. } => {
                    self.board.forward(*attempt, errand.clone()).await
                }
                Errand::SendVolume { volume, .. } => volumes::send(&self, volume, &errand).await,
                Errand::DeleteVolume { volume } => volumes::delete(&self, volume).await,
                _ => Err(io::Error::other("that is not done on Kubernetes")),
            }
        };
        run.boxed()
    }
}

/// Repeats a request for as long as the API server is away or busy.
async fn persist<T, F: Future<Output = kube::Result<T>>>(
    request: impl Fn() -> F,
) -> kube::Result<T> {
    let (mut backoff, mut warned) = (Backoff::default(), false);
    loop {
        match request().await {
            Err(error) if is_passing(&error) => {
                if !std::mem::replace(&mut warned, true) {
                    tracing::warn!("Kubernetes does not answer, trying again: {}", explain(&error));
                }
                backoff.pause().await;
            }
            answer => return answer,
        }
    }
}

/// A conflict is how a quota says that two Pods came at once.
fn is_passing(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => {
            matches!(status.code, 401 | 408 | 429 | 500..) || status.reason == "Conflict"
        }
        _ => true,
    }
}

trait Object: Clone + std::fmt::Debug + Serialize + DeserializeOwned {}

impl<T: Clone + std::fmt::Debug + Serialize + DeserializeOwned> Object for T {}

/// One that exists already is no error.
async fn create<T: Object>(api: &Api<T>, object: &T) -> kube::Result<()> {
    let options = PostParams::default();
    match persist(|| api.create(&options, object)).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        created => created.map(drop),
    }
}

/// One that does not exist is no error.
async fn delete<T: Object>(api: &Api<T>, name: &str) -> kube::Result<()> {
    let options = DeleteParams::default();
    match persist(|| api.delete(name, &options)).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        deleted => deleted.map(drop),
    }
}

/// Deletes it, however long that is refused.
async fn discard<T: Object>(api: &Api<T>, name: &str) {
    let mut backoff = Backoff::default();
    while let Err(error) = delete(api, name).await {
        tracing::warn!("cannot delete {name}: {}", explain(&error));
        backoff.pause().await;
    }
}

fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => root_cause(other),
    }
}

fn unusable(cause: impl ToString) -> Error {
    Error::Kubernetes(cause.to_string())
}
