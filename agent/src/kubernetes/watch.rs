//! Follows the cluster's nodes and Pods. A watch resumes by itself, and lists again when it cannot.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::ListParams;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::amounts::Amounts;
use super::board::{Board, Sighting};
use super::spec::AGENT_LABEL;
use super::status::has_ended;
use super::{Cluster, Object, delete, discard, explain, persist, unusable};
use crate::Error;
use crate::backoff::Backoff;
use crate::shell::Background;

/// How long changes gather, for the server is sent all the nodes each time.
const GATHER: Duration = Duration::from_millis(100);
const GATHER_A_NODE: Duration = Duration::from_millis(2);
/// The server's limit. Kubernetes allows more.
const LONGEST_NAME: usize = 64;

/// A namespace and a name.
type Key = (String, String);

enum News<T> {
    Exists(Key, T),
    Gone(Key, T),
    /// No others exist.
    Only(BTreeSet<Key>),
}

/// Returns once the first offers are out.
pub async fn start(
    cluster: &Arc<Cluster>,
    client: Client,
    selector: Option<&str>,
    background: &mut Background,
) -> Result<(), Error> {
    let (nodes, pods) = (Api::<Node>::all(client.clone()), Api::<Pod>::all(client));
    // A watch would try for ever with a bad selector, or with no permission.
    let (one, selector) = (ListParams::default().limit(1), selector.unwrap_or_default());
    let selected = one.clone().labels(selector);
    persist(|| nodes.list_metadata(&selected)).await.map_err(|error| unusable(explain(&error)))?;
    persist(|| pods.list_metadata(&one)).await.map_err(|error| unusable(explain(&error)))?;

    let listed = [CancellationToken::new(), CancellationToken::new()];
    let (board, config) = (cluster.board.clone(), watcher::Config::default().labels(selector));
    let of_nodes = follow(nodes, config, listed[0].clone(), move |news| note_node(&board, news));
    let (own, config) = (cluster.clone(), watcher::Config::default());
    let of_pods = follow(pods, config, listed[1].clone(), move |news| note_pod(&own, news));
    background.spawn(of_nodes.map(|()| None));
    background.spawn(of_pods.map(|()| None));
    for kind in &listed {
        kind.cancelled().await;
    }
    cluster.board.publish();
    background.spawn(keep_publishing(cluster.board.clone()).map(|()| None));
    Ok(())
}

async fn follow<T: Object + Resource + Send + 'static>(
    api: Api<T>,
    config: watcher::Config,
    listed: CancellationToken,
    mut note: impl FnMut(News<T>),
) {
    let key = |object: &T| (object.namespace().unwrap_or_default(), object.name_any());
    let mut events = std::pin::pin!(watcher(api, config).default_backoff());
    let mut seen = BTreeSet::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => seen.clear(),
            Ok(Event::InitApply(object)) => {
                seen.insert(key(&object));
                note(News::Exists(key(&object), object));
            }
            Ok(Event::InitDone) => {
                note(News::Only(std::mem::take(&mut seen)));
                listed.cancel();
            }
            Ok(Event::Apply(object)) => note(News::Exists(key(&object), object)),
            Ok(Event::Delete(object)) => note(News::Gone(key(&object), object)),
            Err(error) => tracing::warn!("a watch broke off, and will resume: {error}"),
        }
    }
}

fn note_node(board: &Board, news: News<Node>) {
    let nodes = &mut board.facts().nodes;
    match news {
        News::Exists((_, name), _) if name.len() > LONGEST_NAME => {
            tracing::warn!(
                "{name} is left out: a node's name has at most {LONGEST_NAME} characters"
            );
        }
        News::Exists((_, name), mut node) => {
            node.metadata.managed_fields = None;
            node.status.iter_mut().for_each(|status| status.images = None);
            nodes.insert(name, (node, true));
        }
        News::Gone((_, name), _) => drop(nodes.entry(name).and_modify(|node| node.1 = false)),
        News::Only(keys) => nodes.iter_mut().for_each(|(name, (_, selected))| {
            *selected &= keys.contains(&(String::new(), name.clone()));
        }),
    }
    board.changed.notify_one();
}

fn note_pod(cluster: &Arc<Cluster>, news: News<Pod>) {
    let (mut facts, namespace) =
        (cluster.board.facts(), cluster.pods.namespace().unwrap_or_default());
    let (key, pod, present) = match news {
        News::Exists(key, pod) => (key, pod, true),
        News::Gone(key, pod) => (key, pod, false),
        News::Only(keys) => {
            facts.foreign.retain(|key, _| keys.contains(key));
            for (name, own) in &facts.own {
                if !keys.contains(&(namespace.to_owned(), name.clone())) {
                    own.send_modify(|sighting| sighting.present = false);
                }
            }
            return cluster.board.changed.notify_one();
        }
    };
    if key.0 != namespace || pod.labels().get(AGENT_LABEL) != Some(&cluster.store.prefix()) {
        let node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone());
        let held =
            node.filter(|_| present && !has_ended(&pod)).map(|it| (it, Amounts::held_by(&pod)));
        if facts.foreign.remove(&key) != held {
            cluster.board.changed.notify_one();
        }
        facts.foreign.extend(held.map(|held| (key, held)));
    } else if let Some(own) = facts.own.get(&key.1) {
        own.send_replace(Sighting { pod: Some(pod.into()), present });
    } else if present && pod.metadata.deletion_timestamp.is_none() {
        let cluster = cluster.clone();
        tokio::spawn(async move {
            if let Err(error) = delete(&cluster.pods, &key.1).await {
                tracing::warn!("cannot delete the leftover Pod {}: {}", key.1, explain(&error));
            }
        });
    }
}

async fn keep_publishing(board: Arc<Board>) {
    loop {
        match board.publish() {
            None => board.changed.notified().await,
            Some(due) => {
                let wait = due.saturating_duration_since(Instant::now());
                let _ = tokio::time::timeout(wait, board.changed.notified()).await;
            }
        }
        let nodes = board.facts().nodes.len() as u32;
        tokio::time::sleep(GATHER + GATHER_A_NODE * nodes).await;
    }
}

/// One of the agent's own Pods, which is a leftover once this is dropped.
pub struct Watched {
    cluster: Arc<Cluster>,
    pub name: String,
    sightings: watch::Receiver<Sighting>,
}

impl Watched {
    pub fn new(cluster: Arc<Cluster>, name: String) -> Self {
        let sightings = cluster.board.facts().own.entry(name.clone()).or_default().subscribe();
        Self { cluster, name, sightings }
    }

    /// Dropping the future loses nothing.
    pub async fn changed(&mut self) {
        // The sender stays on the board for as long as this exists.
        let _ = self.sightings.changed().await;
    }

    /// A Pod that the watch lacks may only be new, so the API server is asked.
    pub async fn look(&mut self) -> Sighting {
        let (sighting, mut backoff) =
            (self.sightings.borrow_and_update().clone(), Backoff::default());
        if sighting.present {
            return sighting;
        }
        loop {
            match persist(|| self.cluster.pods.get_opt(&self.name)).await {
                Ok(Some(pod)) => return Sighting { pod: Some(pod.into()), present: true },
                Ok(None) => return sighting,
                Err(error) => tracing::warn!("cannot read Pod {}: {}", self.name, explain(&error)),
            }
            backoff.pause().await;
        }
    }

    /// Returns once it is gone, which on a silent node is not before that is back or deleted.
    pub async fn remove(&mut self) {
        discard(&self.cluster.pods, &self.name).await;
        while self.look().await.present {
            self.changed().await;
        }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.cluster.board.facts().own.remove(&self.name);
    }
}
