//! One attempt's Pod, from its creation to its removal. As on a machine, each step can be done again.

mod contact;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use slotwise_api::agent::{Ending, Fault, Network, Phase, RunAs};
use slotwise_units::AttemptId;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::board::{LONGEST_PAUSE, Seat, Sighting};
use super::link::Orders;
use super::status::{self, Stage};
use super::watch::Watched;
use super::{Cluster, create, discard, explain};
use crate::attempt::Handle;
use crate::blocking;
use crate::error::{Failure, OrFail};
use crate::server::Routes;
use crate::shell::Progress;
use crate::state::{Order, preparing};
use crate::store::{Place, read_json, write_json_durably};

/// Written once the Pod exists. Its sidecar starts nothing before it is given a token, which comes later.
const SEAT: &str = "seat.json";
/// Exists from before the Secret does.
const HAS_SECRET: &str = "secret";
const STARTED: &str = "started.json";
const ENDING: &str = "ending.json";

/// kube-scheduler may learn a moment after us that the last Pod has gone.
const SCHEDULER_LAG: Duration = Duration::from_secs(2);
const QUOTA_PAUSE: Duration = Duration::from_secs(5);
const CLAIM_LIMIT: Duration = Duration::from_secs(300);
/// How long one container is given to follow the other.
const CLOSING_LIMIT: Duration = Duration::from_secs(20);

struct Worker {
    cluster: Arc<Cluster>,
    id: AttemptId,
    place: Place,
    order: watch::Receiver<Order>,
    token: watch::Receiver<Option<String>>,
    progress: Progress,
}

pub fn start(
    cluster: Arc<Cluster>,
    id: AttemptId,
    progress: Progress,
) -> (Handle, BoxFuture<'static, ()>) {
    let (handle, place) = (Handle::default(), cluster.store.place(id));
    let pod = Watched::new(cluster.clone(), place.name.clone());
    let (order, token) = handle.subscribe();
    (handle, Worker { cluster, id, place, order, token, progress }.run(pod).boxed())
}

pub fn phase_on_disk(place: &Place) -> Phase {
    read_json(&place.records.join(STARTED))
        .map_or_else(|_| preparing(), |since| Phase::Running { since })
}

impl Worker {
    async fn run(self, mut pod: Watched) {
        let ending = match read_json(&self.record(ENDING)) {
            Ok(ending) => ending,
            Err(_) => self
                .live(&mut pod)
                .await
                .unwrap_or_else(|failure| status::without_sidecar(failure, None)),
        };
        // The Pod is about to go, and its status with it.
        let _ = self.keep(ENDING, ending.clone()).await;
        pod.remove().await;
        if self.record(HAS_SECRET).exists() {
            discard(&self.cluster.secrets, &pod.name).await;
        }
        self.cluster.board.leave(self.id);
        self.report(Phase::Ended(ending));
    }

    async fn live(&self, pod: &mut Watched) -> Result<Ending, Failure> {
        let seat = match read_json::<Seat>(&self.record(SEAT)) {
            Ok(seat) => seat,
            Err(_) => match self.create().await {
                // The next try would meet the same quota on any node, and must not come at once.
                Err(failure) if failure.fault == Fault::Refused => {
                    self.report(Phase::Preparing { activity: failure.reason.clone() });
                    let pause = LONGEST_PAUSE.min(QUOTA_PAUSE * self.id.number);
                    return self.unless_stopped(tokio::time::sleep(pause)).await.and(Err(failure));
                }
                seat => seat?,
            },
        };
        let (peers_moved, (errands, forwarded)) = (Arc::new(Notify::new()), mpsc::channel(16));
        self.cluster.board.sit(self.id, seat.clone(), peers_moved.clone(), errands);
        let orders = watch::Sender::new(None);
        let ending = tokio::select! {
            ending = self.follow(pod, &peers_moved, &orders) => ending,
            never = self.keep_in_touch(orders.subscribe(), forwarded) => match never {},
        };
        if ending.fault == Some(Fault::Refused) {
            self.cluster.board.pause(seat.node);
        }
        Ok(ending)
    }

    async fn create(&self) -> Result<Seat, Failure> {
        let Cluster { server, maker, pods, secrets, claims, .. } = &*self.cluster;
        let unrecorded = "record the task";
        fs::create_dir_all(&self.place.records).or_fail(Fault::Start, unrecorded)?;
        let routes = Routes { server: server.clone(), attempt: self.id, token: self.token.clone() };
        // Only this may be dropped. A request in flight could make its object after the clean-up.
        let launch = self.unless_stopped(routes.launch()).await?;
        let launch = launch.map_err(|cause| Failure::new(Fault::Start, cause))?;
        let cannot = |reason| Failure::new(Fault::Start, reason);
        let node =
            launch.node.as_ref().ok_or_else(|| cannot("the server names no node"))?.to_string();
        if launch.run_as != RunAs::Image {
            return Err(cannot("`run_as: submitter` cannot be had on Kubernetes"));
        }
        let refused = |error| status::objection(&explain(&error));
        if let Some(volume) = &launch.volume {
            create(claims, &maker.claim(volume)).await.map_err(refused)?;
        }
        let name = &self.place.name;
        if let Some(login) = &launch.registry_login {
            self.keep(HAS_SECRET, ()).await.or_fail(Fault::Start, unrecorded)?;
            create(secrets, &maker.secret(name, login)).await.map_err(refused)?;
        }
        create(pods, &maker.pod(name, self.id, &launch, &node)).await.map_err(refused)?;
        let network = match launch.network {
            Network::Group { name } => Some(name),
            Network::Own | Network::Host => None,
        };
        let seat = Seat { node, gpus: launch.grant.gpus, network, hostname: launch.hostname };
        self.keep(SEAT, seat.clone()).await.or_fail(Fault::Start, unrecorded)?;
        Ok(seat)
    }

    /// Keeps `orders` up to date for as long as there is a sidecar to take them.
    async fn follow(
        &self,
        watched: &mut Watched,
        peers_moved: &Notify,
        orders: &watch::Sender<Option<Orders>>,
    ) -> Ending {
        let (mut orders_in, mut tokens) = (self.order.clone(), self.token.clone());
        let mut since = (Stage::Over, Instant::now());
        loop {
            let Sighting { pod, present } = watched.look().await;
            let (order, token) =
                (*orders_in.borrow_and_update(), tokens.borrow_and_update().clone());
            let (pod, asked) = (pod.as_deref(), order >= Order::Stop);
            let mut stage = pod.filter(|_| present).map_or(Stage::Over, status::stage);
            let is_up = stage == Stage::Up;
            // The sidecar would wait for ever for a container that ended without greeting it.
            if is_up && pod.is_some_and(status::task_has_ended) && !self.record(STARTED).exists() {
                stage = Stage::Closing;
            }
            if std::mem::discriminant(&stage) != std::mem::discriminant(&since.0) {
                since.1 = Instant::now();
            }
            let deadline = match stage {
                Stage::Unschedulable(_) => Some(since.1 + SCHEDULER_LAG),
                Stage::Unbound(_) => Some(since.1 + CLAIM_LIMIT),
                Stage::Closing => Some(since.1 + CLOSING_LIMIT),
                _ => None,
            };
            let is_due = deadline.is_some_and(|deadline| deadline <= Instant::now());
            let ending = || status::ending(pod, asked, read_json(&self.record(STARTED)).ok());
            match &stage {
                Stage::Over => return ending(),
                Stage::Closing if is_due => return ending(),
                Stage::Closing | Stage::Up => {}
                _ if asked => return ending(),
                Stage::Failed(failure) => return status::without_sidecar(failure.clone(), None),
                Stage::Unschedulable(cause) if is_due => {
                    return status::without_sidecar(status::refusal(cause), None);
                }
                Stage::Unschedulable(_) => {}
                Stage::Unbound(cause) if is_due => {
                    let reason = format!(
                        "its volume needs a storage class that gives ReadWriteMany: {cause}"
                    );
                    return status::without_sidecar(Failure::new(Fault::Start, reason), None);
                }
                Stage::Unbound(_) => {
                    self.report(Phase::Preparing { activity: "waiting for its volume".to_owned() })
                }
                Stage::Waiting(activity) => {
                    self.report(Phase::Preparing { activity: activity.clone() })
                }
            }
            let hosts = self.cluster.board.hosts(self.id, pod.and_then(status::address));
            let new = is_up.then_some(Orders { order, token, hosts });
            orders.send_if_modified(|old| std::mem::replace(old, new) != *old);
            since.0 = stage;
            tokio::select! {
                () = watched.changed() => {}
                () = peers_moved.notified() => {}
                Ok(()) = orders_in.changed() => {}
                Ok(()) = tokens.changed() => {}
                () = sleep_until(deadline.unwrap_or(since.1)), if deadline.is_some() => {}
            }
        }
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let mut order = self.order.clone();
        tokio::select! {
            biased;
            true = async { order.wait_for(|order| *order >= Order::Stop).await.is_ok() } => {
                Err(Failure::stopped())
            }
            result = work => Ok(result),
        }
    }

    async fn keep(
        &self,
        name: &str,
        value: impl serde::Serialize + Send + 'static,
    ) -> io::Result<()> {
        let path = self.record(name);
        blocking(move || write_json_durably(&path, &value)).await
    }

    fn record(&self, name: &str) -> PathBuf {
        self.place.records.join(name)
    }

    fn report(&self, phase: Phase) {
        let _ = self.progress.send((self.id, phase));
    }
}
