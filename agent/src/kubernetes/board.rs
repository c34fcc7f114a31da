//! What the watches have seen and the workers hold, from which the offers follow.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{Node, Pod};
use serde::{Deserialize, Serialize};
use slotwise_api::agent::{Errand, NodeOffer};
use slotwise_units::{AttemptId, GpuUuid, TaskIndex};
use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::amounts::Amounts;
use super::nodes::{Circumstances, Presenter};
use crate::runtime::Session;
use crate::runtime::pod::hosts::Hosts;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const FORWARD_TIMEOUT: Duration = Duration::from_secs(15);

/// Where an attempt is, and what its peers call it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seat {
    pub node: String,
    pub gpus: Vec<GpuUuid>,
    /// Only for a member of a group on one node.
    pub network: Option<String>,
    pub hostname: String,
}

/// An errand for a sidecar, and who waits for it to be sent.
pub type Forwarded = (Errand, oneshot::Sender<()>);

struct Occupant {
    seat: Seat,
    address: Option<IpAddr>,
    peers_moved: Arc<Notify>,
    errands: mpsc::Sender<Forwarded>,
}

/// One of the agent's Pods, as the watch last had it.
#[derive(Clone, Default)]
pub struct Sighting {
    pub pod: Option<Arc<Pod>>,
    /// False until it is seen, and again once it seems to be gone.
    pub present: bool,
}

/// Keeps work from a node that has refused some, or the same work would come straight back.
struct Pause {
    until: Instant,
    length: Duration,
}

#[derive(Default)]
pub struct Facts {
    /// Each with whether it is still selected. One that is not stays for as long as it has attempts.
    pub nodes: BTreeMap<String, (Node, bool)>,
    /// By namespace and name: the node, and what the Pod holds of it.
    pub foreign: BTreeMap<(String, String), (String, Amounts)>,
    /// By name. Any other Pod with the agent's label is a leftover.
    pub own: BTreeMap<String, watch::Sender<Sighting>>,
    occupants: BTreeMap<AttemptId, Occupant>,
    /// By node.
    pauses: BTreeMap<String, Pause>,
}

pub struct Board {
    facts: Mutex<Facts>,
    presenter: Presenter,
    offers: watch::Sender<Vec<NodeOffer>>,
    pub changed: Notify,
}

impl Board {
    pub fn new(presenter: Presenter, offers: watch::Sender<Vec<NodeOffer>>) -> Self {
        Self { facts: Mutex::default(), presenter, offers, changed: Notify::new() }
    }

    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn expect(&self, pod: String) {
        self.facts().own.entry(pod).or_default();
    }

    pub fn sit(
        &self,
        id: AttemptId,
        seat: Seat,
        peers_moved: Arc<Notify>,
        errands: mpsc::Sender<Forwarded>,
    ) {
        self.facts().occupants.insert(id, Occupant { seat, address: None, peers_moved, errands });
        self.changed.notify_one();
    }

    pub fn leave(&self, id: AttemptId) {
        self.hosts(id, None);
        self.facts().occupants.remove(&id);
        self.changed.notify_one();
    }

    /// Notes the attempt's own address, and returns those of its group.
    pub fn hosts(&self, id: AttemptId, address: Option<IpAddr>) -> Hosts {
        let occupants = &mut self.facts().occupants;
        let Some(own) = occupants.get_mut(&id).filter(|own| own.seat.network.is_some()) else {
            return Hosts::new();
        };
        let has_moved = std::mem::replace(&mut own.address, address) != address;
        let network = own.seat.network.clone();
        let first = AttemptId { task: TaskIndex(0), replica: 0, number: 0, ..id };
        let of_run = occupants.range(first..).take_while(|(other, _)| other.run == id.run);
        let peers = of_run.map(|(_, peer)| peer).filter(|peer| peer.seat.network == network);
        if has_moved {
            peers.clone().for_each(|peer| peer.peers_moved.notify_one());
        }
        // A later attempt comes later, and takes the name.
        peers.filter_map(|peer| Some((peer.seat.hostname.clone(), peer.address?))).collect()
    }

    pub async fn forward(&self, id: AttemptId, errand: Errand) -> io::Result<()> {
        let errands = self.facts().occupants.get(&id).map(|occupant| occupant.errands.clone());
        let (sent, was_sent) = oneshot::channel();
        let forward = async {
            errands?.send((errand, sent)).await.ok()?;
            was_sent.await.ok()
        };
        let forwarded = tokio::time::timeout(FORWARD_TIMEOUT, forward).await;
        let forwarded = forwarded.map_err(|_| io::Error::other("its Pod does not answer"))?;
        forwarded.ok_or_else(|| io::Error::other(Session::TASK_ENDED))
    }

    /// The new offer is out when this returns, so the server has it before it hears of the refusal.
    pub fn pause(&self, node: String) {
        let (mut facts, now) = (self.facts(), Instant::now());
        facts.pauses.retain(|_, pause| now < pause.until + LONGEST_PAUSE);
        let length = match facts.pauses.get(&node) {
            None => FIRST_PAUSE,
            // The members of a group are refused together.
            Some(pause) if now < pause.until => pause.length,
            Some(pause) => LONGEST_PAUSE.min(2 * pause.length),
        };
        facts.pauses.insert(node, Pause { until: now + length, length });
        drop(facts);
        self.publish();
        self.changed.notify_one();
    }

    /// Returns when the offers will next change by themselves.
    pub fn publish(&self) -> Option<Instant> {
        let (mut facts, now) = (self.facts(), Instant::now());
        let Facts { nodes, foreign, occupants, pauses, .. } = &mut *facts;
        let occupied: BTreeSet<_> = occupants.values().map(|it| &it.seat.node).collect();
        nodes.retain(|name, (_, selected)| *selected || occupied.contains(name));
        let mut all: BTreeMap<&str, Circumstances> = BTreeMap::new();
        for (node, held) in foreign.values() {
            let own = all.entry(node).or_default();
            own.foreign = own.foreign.plus(*held);
        }
        for Occupant { seat, .. } in occupants.values() {
            all.entry(&seat.node).or_default().granted.extend(&seat.gpus);
        }
        let is_paused = |node: &str| pauses.get(node).is_some_and(|pause| now < pause.until);
        let offer = |(name, (node, selected)): (&String, &(Node, bool))| {
            let closed = match selected {
                true => is_paused(name).then_some("it has just refused a Pod"),
                false => Some("it has left the agent's selection"),
            };
            let own = all.remove(name.as_str()).unwrap_or_default();
            self.presenter.offer(node, &Circumstances { closed, ..own })
        };
        let offers: Vec<_> = nodes.iter().map(offer).collect();
        self.offers.send_if_modified(|old| std::mem::replace(old, offers) != *old);
        pauses.values().map(|pause| pause.until).filter(|until| now < *until).min()
    }
}
