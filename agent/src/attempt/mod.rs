//! The steps of one attempt on the node, which [`Life`] puts in order.

mod checkpoints;
mod finish;
mod hardware;
mod install;
mod journal;
mod log;
mod prepare;
mod samples;
mod simulated;
mod storage;

use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use slotwise_api::agent::{AttemptSample, Ending, Fault, Launch, Phase};
use slotwise_slots::{Gpu, NumaNode};
use slotwise_units::{AttemptId, GpuUuid};
use tokio::sync::{mpsc, watch};

use crate::dependencies::Cache;
use crate::discovery::Allowed;
use crate::error::{Failure, OrFail};
use crate::health::Gpus;
use crate::housekeeping::Images;
use crate::lately::Lately;
use crate::runtime::{Progress, Runtime};
use crate::server::{Routes, Server};
use crate::state::{Life, Order, preparing};
use crate::store::{Place, Store};
use crate::supervisor::{Nursery, Outcome, Plan, Supervisor};
use checkpoints::Checkpoints;
pub use hardware::gpus_in_use;
use journal::{Entry, Journal, Prepared};
use log::Log;

/// What all of an agent's attempts share.
pub struct Context {
    pub store: Store,
    pub runtime: Runtime,
    pub server: Server,
    pub cache: Cache,
    pub images: Images,
    pub nursery: Nursery,
    pub address: String,
    /// `None` on a real node.
    pub simulated_gpus: Option<Vec<Gpu>>,
    /// `None` where the node is simulated, or its runtime cannot give out GPUs.
    pub gpus: Option<Gpus>,
    /// The cores and memory that tasks can be given, where they are known.
    pub pinnable: Lately<Option<(Allowed, Vec<NumaNode>)>>,
    pub samples: mpsc::Sender<AttemptSample>,
}

/// The shell's end of a worker.
pub struct Handle {
    order: watch::Sender<Order>,
    token: watch::Sender<Option<String>>,
}

impl Default for Handle {
    fn default() -> Self {
        Self { order: watch::Sender::new(Order::Wait), token: watch::Sender::new(None) }
    }
}

impl Handle {
    /// The worker's end.
    pub fn subscribe(&self) -> (watch::Receiver<Order>, watch::Receiver<Option<String>>) {
        (self.order.subscribe(), self.token.subscribe())
    }

    pub fn order(&self, order: Order) {
        self.order.send_replace(order);
    }

    pub fn authorize(&self, token: String) {
        self.token.send_replace(Some(token));
    }
}

struct Worker {
    context: Arc<Context>,
    id: AttemptId,
    place: Place,
    journal: Journal,
    supervisor: Supervisor,
    routes: Routes,
    /// Until it is used, if the server sent it ahead.
    launch: Mutex<Option<Launch>>,
    log: Log,
    /// An agent that restarts before the attempt's end is on disk sends the output again.
    output_sent: AtomicBool,
    order: watch::Receiver<Order>,
    progress: mpsc::UnboundedSender<(AttemptId, Phase)>,
}

/// The work of one attempt. The last thing that it sends to `progress` is its end.
pub fn worker(
    context: Arc<Context>,
    id: AttemptId,
    launch: Option<Launch>,
    progress: mpsc::UnboundedSender<(AttemptId, Phase)>,
) -> (Handle, impl Future<Output = ()> + Send) {
    let handle = Handle::default();
    let place = context.store.place(id);
    let worker = Worker {
        journal: Journal::open(&place.records),
        supervisor: Supervisor::at(&place.records),
        routes: Routes {
            server: context.server.clone(),
            attempt: id,
            token: handle.token.subscribe(),
        },
        log: Log::new(place.records.join("log")),
        launch: launch.into(),
        output_sent: AtomicBool::new(false),
        order: handle.order.subscribe(),
        context,
        id,
        place,
        progress,
    };
    (handle, Box::pin(async move { worker.live().await }))
}

/// Never an end, which only a worker may report, once the server has the whole log.
pub fn phase_on_disk(place: &Place) -> Phase {
    Supervisor::at(&place.records)
        .started_at()
        .map_or_else(preparing, |since| Phase::Running { since })
}

impl Life for Worker {
    type Plan = (Plan, Vec<GpuUuid>);

    fn orders(&self) -> &watch::Receiver<Order> {
        &self.order
    }

    fn reach(&self, phase: Phase) {
        let _ = self.progress.send((self.id, phase));
    }

    fn recorded_ending(&self) -> Option<Ending> {
        self.journal.known().ending
    }

    async fn has_begun(&self) -> bool {
        self.supervisor.has_begun().await
    }

    async fn clear(&self) -> Result<(), Failure> {
        // Nearly always there has been no earlier try.
        if !self.place.root.exists() && fs::create_dir(&self.place.records).is_ok() {
            return Ok(());
        }
        if self.place.records.exists() {
            self.dismiss_installer().await;
            self.context.runtime.release(&self.place).await;
        }
        let (records, root) = (self.place.records.clone(), self.place.root.clone());
        // In a Pod there is no earlier try, and the folders are mounts.
        let is_pod = self.context.runtime.is_pod();
        let clear = move || {
            let cleared = if is_pod { Ok(()) } else { crate::store::remove_tree(&root) };
            cleared.and_then(|()| fs::create_dir_all(records))
        };
        crate::blocking(clear).await.or_fail(Fault::Start, "create the attempt's folder")
    }

    async fn get_ready(&self) -> Result<Self::Plan, Failure> {
        self.prepare().await
    }

    async fn tidy(&self) {
        self.dismiss_installer().await;
    }

    async fn claim(&self, (_, gpus): &Self::Plan) -> Result<(), Failure> {
        self.claim_gpus(gpus.clone()).await
    }

    fn launch(&self, (plan, _): &Self::Plan) -> Result<(), Failure> {
        self.supervisor
            .start(plan, &self.context.nursery)
            .or_fail(Fault::Start, "start a supervisor")
    }

    async fn give_up(&self, failure: Failure) -> Ending {
        self.ending(self.release_gpus(failure.into()).await)
    }

    async fn see_through(&self, adopted: bool) -> Ending {
        let used_before = adopted.then(|| self.supervisor.usage()).flatten();
        // After a power cut the journal may be empty, but then the command is lost as well.
        let prepared = self.journal.known().prepared;
        let outcome = match prepared.as_deref() {
            Some(Prepared { launch, layout }) => {
                let mut checkpoints = Checkpoints::new(self, launch, layout);
                let command = self.follow(self.exceeds_storage(launch));
                let outcome = tokio::select! {
                    outcome = self.sampling(&launch.grant, used_before, command) => outcome,
                    never = checkpoints.repeat() => match never {},
                };
                self.finish(launch, &mut checkpoints, self.release_gpus(outcome).await).await
            }
            None => self.release_gpus(self.follow(std::future::pending()).await).await,
        };
        self.ending(outcome)
    }

    async fn wrap_up(&self, ending: &Ending) {
        // Without it, a restarted agent only does the uploads again.
        let _ = self.journal.add(Entry::Ending(ending.clone()));
        self.context.runtime.release(&self.place).await;
        self.log.close();
    }

    async fn ship_log(&self) {
        self.log.ship(&self.routes).await;
    }
}

impl Worker {
    /// Waits for the command's end, which it brings about if told to, if one of its GPUs fails, or if
    /// `objection` has one.
    async fn follow(&self, objection: impl Future<Output = Failure>) -> Outcome {
        let mut verdict = self.journal.known().verdict;
        let objection = async {
            tokio::select! {
                failure = objection => failure,
                failure = self.gpu_failure() => failure,
            }
        };
        let stop = async {
            if verdict.is_none() {
                verdict = self.unless(Order::Stop, objection).await;
            }
            if let Some(verdict) = &verdict {
                let _ = self.journal.add(Entry::Verdict(verdict.clone()));
            }
        };
        let mut announced = false;
        let news = || {
            if !announced && let Some(since) = self.supervisor.started_at() {
                announced = true;
                self.reach(Phase::Running { since });
            }
            self.log.has_grown();
        };
        let outcome = self.supervisor.wait(stop, news).await;
        self.context.runtime.settle(&self.place, &outcome).await;
        Outcome { failure: verdict.or(outcome.failure), ..outcome }
    }
}

impl Progress for Worker {
    fn activity(&self, activity: &str) {
        self.reach(Phase::Preparing { activity: activity.to_owned() });
    }

    fn note(&self, note: &str) {
        self.log.note(note);
    }
}
