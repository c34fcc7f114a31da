//! Carries out the state machine's decisions, and keeps it in touch with the server.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use slotwise_api::agent::{
    AttemptReport, Errand, FromAgent, Hello, Launch, PROTOCOL_VERSION, Phase, ToAgent,
};
use slotwise_units::AttemptId;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::attempt::{self, Context, Handle};
use crate::backoff::Backoff;
use crate::connection::{Break, Connection};
use crate::dependencies::Cache;
use crate::discovery::Sources;
use crate::health::{self, Gpus};
use crate::housekeeping::{self, Images};
use crate::lately::Lately;
use crate::offers::{advertised_address, offers};
use crate::outbox::{Outbox, Senders, Urgency};
use crate::rules::Watcher;
use crate::runtime::Runtime;
use crate::server::Server;
use crate::state::{Effect, Event, State};
use crate::store::{SharedStorage, Store};
use crate::supervisor::Nursery;
use crate::{Admission, Config, Error, Nodes, admission, errands, now};

/// How long news that holds up no work waits for more to go with.
const PATIENCE: Duration = Duration::from_millis(5);

/// Runs an agent until the server turns it away. Dropping the future, or killing the process,
/// leaves its tasks running for the next agent with the same data folder.
pub async fn run(config: Config) -> Result<Infallible, Error> {
    let server = Server::new(&config.server, config.trust.clone())?;
    let mut store = Store::open(&config.data).await?;
    if matches!(config.nodes, Nodes::Simulated(_)) {
        store.shared_storage =
            if config.single_user { SharedStorage::Unused } else { SharedStorage::WherePresent };
    }
    let runtime = Runtime::choose(&config, &mut store).await?;
    let address = advertised_address(&config, &server).await;
    let offers = offers(&config, &store, &runtime, &address).await?;
    let simulated_gpus = matches!(config.nodes, Nodes::Simulated(_))
        .then(|| offers.iter().flat_map(|offer| offer.machine.gpus.clone()).collect());
    let cache = Cache::new(store.dependencies());
    let (outbox, senders) = Outbox::new(offers);
    let watches_gpus = simulated_gpus.is_none() && runtime.refuses_gpus().is_none();
    let mut background = JoinSet::new();
    let gpus = match watches_gpus {
        true => Some(watch_gpus(&store, &senders, &mut background).await?),
        false => None,
    };
    if let Some(path) = &config.slots {
        let watcher = Watcher::start(path, store.path(), senders.offers.clone()).await;
        background.spawn(watcher.follow().map(|()| None));
    }
    let samples = senders.samples;
    let (images, nursery) = (Images::new(&store), Nursery::new(store.path()));
    let context = Context {
        store,
        runtime,
        server,
        cache,
        images,
        nursery,
        address,
        simulated_gpus,
        gpus,
        pinnable: Lately::default(),
        samples,
    };
    let context = Arc::new(context);
    background.spawn(housekeeping::run(context.clone(), config.caches).map(|never| match never {}));
    keep_joined(context, outbox, background, &config.server, &config.admission).await
}

/// Where an agent's attempts run: on this machine, or on Kubernetes.
pub trait Backend: Send + Sync {
    fn store(&self) -> &Store;
    fn server(&self) -> &Server;
    /// Whether its workers can use a launch that the server sends ahead.
    fn takes_launches(&self) -> bool {
        false
    }
    /// Never an end, which only a worker may report.
    fn phase_on_disk(&self, id: AttemptId) -> Phase;
    fn worker(
        self: Arc<Self>,
        id: AttemptId,
        launch: Option<Launch>,
        progress: Progress,
    ) -> (Handle, BoxFuture<'static, ()>);
    fn errand(self: Arc<Self>, errand: Errand) -> BoxFuture<'static, io::Result<()>>;
    /// Deletes all that is left of an attempt. It blocks.
    fn remove(&self, id: AttemptId) -> io::Result<()> {
        self.store().remove(id)
    }
}

pub type Progress = mpsc::UnboundedSender<(AttemptId, Phase)>;

impl Backend for Context {
    fn store(&self) -> &Store {
        &self.store
    }

    fn server(&self) -> &Server {
        &self.server
    }

    fn takes_launches(&self) -> bool {
        true
    }

    fn phase_on_disk(&self, id: AttemptId) -> Phase {
        attempt::phase_on_disk(&self.store.place(id))
    }

    fn worker(
        self: Arc<Self>,
        id: AttemptId,
        launch: Option<Launch>,
        progress: Progress,
    ) -> (Handle, BoxFuture<'static, ()>) {
        let (handle, work) = attempt::worker(self, id, launch, progress);
        (handle, work.boxed())
    }

    fn errand(self: Arc<Self>, errand: Errand) -> BoxFuture<'static, io::Result<()>> {
        async move { errands::run(&self, errand).await }.boxed()
    }

    fn remove(&self, id: AttemptId) -> io::Result<()> {
        if let Runtime::Process(processes) = &self.runtime {
            // What it cannot keep is deleted next, which says why if that fails too.
            let _ = processes.spares.reclaim(&self.store.place(id));
        }
        self.store.remove(id)
    }
}

pub async fn keep_joined(
    backend: Arc<dyn Backend>,
    outbox: Outbox,
    background: Background,
    server: &str,
    admission: &Admission,
) -> Result<Infallible, Error> {
    let mut shell = Shell::recover(backend, outbox, background)?;
    let (mut backoff, mut last_cause) = (Backoff::default(), None);
    loop {
        let cause = match shell.join(admission).await {
            Ok(connection) => {
                tracing::info!("joined {server}");
                (backoff, last_cause) = (Backoff::default(), None);
                let Err(cause) = shell.serve(connection).await;
                cause
            }
            Err(cause) => cause,
        };
        match cause {
            Break::Fatal(error) => return Err(shell.leave(error)),
            Break::TurnedAway(denial) => return Err(shell.leave(Error::Refused(denial.reason))),
            Break::Lost(cause) if last_cause.as_ref() == Some(&cause) => {}
            Break::Lost(cause) => {
                tracing::warn!("no connection to {server}, trying again: {cause}");
                last_cause = Some(cause);
            }
        }
        backoff.pause().await;
    }
}

async fn watch_gpus(
    store: &Store,
    senders: &Senders,
    background: &mut Background,
) -> Result<Gpus, Error> {
    let running = attempt::gpus_in_use(store).await.map_err(|error| store.error(error))?;
    let (offers, readings) = (senders.offers.clone(), senders.readings.clone());
    let sources = Sources::from_environment();
    let (watcher, gpus) = health::Watcher::start(sources, store, running, offers, readings).await?;
    background.spawn(watcher.follow().map(|()| None));
    Ok(gpus)
}

/// Watchers, workers, removals and errands. An errand ends with its answer.
pub type Background = JoinSet<Option<FromAgent>>;

struct Shell {
    backend: Arc<dyn Backend>,
    outbox: Outbox,
    state: State,
    workers: BTreeMap<AttemptId, Handle>,
    /// For the attempts that the next desired state adds.
    launches: BTreeMap<AttemptId, Launch>,
    background: Background,
    progress: mpsc::UnboundedReceiver<(AttemptId, Phase)>,
    progress_sender: Progress,
}

impl Shell {
    fn recover(
        backend: Arc<dyn Backend>,
        outbox: Outbox,
        background: Background,
    ) -> Result<Self, Error> {
        let store = backend.store();
        let found = store.attempts().map_err(|error| store.error(error))?;
        let report = |&id| AttemptReport { id, phase: backend.phase_on_disk(id) };
        let state = State::recovered(found.iter().map(report));
        let (progress_sender, progress) = mpsc::unbounded_channel();
        let (workers, launches) = Default::default();
        let mut shell = Self {
            backend,
            outbox,
            state,
            workers,
            launches,
            background,
            progress,
            progress_sender,
        };
        found.into_iter().for_each(|id| shell.start_worker(id));
        Ok(shell)
    }

    async fn join(&mut self, admission: &Admission) -> Result<Connection, Break> {
        let (mut connection, joining) =
            admission::dial(admission, self.backend.server(), self.backend.store()).await?;
        self.launches.clear();
        // The hello says all that these reports would.
        self.take_progress();
        let store = self.backend.store();
        let joined = store.cluster()?;
        let hello = Hello {
            protocol: PROTOCOL_VERSION,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            agent: store.agent.clone(),
            cluster: joined.clone(),
            nodes: self.outbox.greet(),
            attempts: self.state.reports(),
            joining,
            takes_launches: self.backend.takes_launches(),
        };
        connection.send([FromAgent::Hello(hello)]).await?;
        loop {
            match (connection.receive().await?, &joined) {
                (ToAgent::Welcome { cluster }, None) => store.join(cluster)?,
                (ToAgent::Welcome { cluster }, Some(joined)) if cluster == *joined => {}
                (ToAgent::Welcome { .. }, Some(_)) => return Err(Error::OtherCluster.into()),
                (ToAgent::Refused { reason }, _) => return Err(Error::Refused(reason).into()),
                _ => continue,
            }
            return Ok(connection);
        }
    }

    fn leave(&self, error: Error) -> Error {
        let is_running = |report: &AttemptReport| matches!(report.phase, Phase::Running { .. });
        for report in self.state.reports().into_iter().filter(is_running) {
            tracing::warn!("attempt {} is left running, until this node joins again", report.id);
        }
        error
    }

    async fn serve(&mut self, mut connection: Connection) -> Result<Infallible, Break> {
        let (mut phases, mut due) = (BTreeMap::new(), None);
        loop {
            let (mut reports, mut answer, mut urgency) = (Vec::new(), None, None);
            tokio::select! {
                message = connection.receive() => reports = self.hear(message?)?,
                Some((id, phase)) = self.progress.recv() => {
                    reports = self.apply(Event::Reached(id, phase));
                }
                filled = self.outbox.filled() => urgency = Some(filled),
                Some(done) = self.background.join_next() => answer = done.ok().flatten(),
                Some(()) = OptionFuture::from(due.map(sleep_until)) => urgency = Some(Urgency::Now),
            }
            reports.extend(self.take_progress());
            // A later phase says all that an earlier one would.
            phases.extend(reports.into_iter().map(|report| (report.id, report.phase)));
            let is_awaited = answer.is_some() || phases.values().any(Phase::is_awaited);
            if is_awaited || urgency == Some(Urgency::Now) {
                let phases = std::mem::take(&mut phases).into_iter();
                let attempts: Vec<_> =
                    phases.map(|(id, phase)| AttemptReport { id, phase }).collect();
                let report = (!attempts.is_empty()).then_some(FromAgent::Report { attempts });
                // The server must know that a GPU is bad before it hears that the GPU is free.
                connection.send(self.outbox.take().into_iter().chain(answer).chain(report)).await?;
                due = None;
            } else if urgency.is_some() || !phases.is_empty() {
                due.get_or_insert_with(|| Instant::now() + PATIENCE);
            }
        }
    }

    fn hear(&mut self, message: ToAgent) -> Result<Vec<AttemptReport>, Error> {
        match message {
            ToAgent::Launch { id, launch } => _ = self.launches.insert(id, *launch),
            ToAgent::Desired(desired) => {
                let reports = self.apply(Event::Desired(desired));
                self.launches.clear();
                return Ok(reports);
            }
            ToAgent::Refused { reason } => return Err(Error::Refused(reason)),
            ToAgent::Errand { id, errand } => {
                let backend = self.backend.clone();
                self.background.spawn(async move {
                    let error = backend.errand(errand).await.err();
                    Some(FromAgent::ErrandDone { id, error: error.map(|error| error.to_string()) })
                });
            }
            ToAgent::Welcome { .. } | ToAgent::Unknown => {}
        }
        Ok(Vec::new())
    }

    fn take_progress(&mut self) -> Vec<AttemptReport> {
        let mut reports = Vec::new();
        while let Ok((id, phase)) = self.progress.try_recv() {
            reports.extend(self.apply(Event::Reached(id, phase)));
        }
        reports
    }

    /// Returns the reports to send.
    fn apply(&mut self, event: Event) -> Vec<AttemptReport> {
        let mut reports = Vec::new();
        for effect in self.state.apply(event, now()) {
            match effect {
                Effect::Prepare(id) => self.start_worker(id),
                Effect::Authorize(id, token) => self.tell(id, |worker| worker.authorize(token)),
                Effect::Order(id, order) => self.tell(id, |worker| worker.order(order)),
                Effect::Report(report) => reports.push(report),
                Effect::Remove(id) => self.remove(id),
            }
        }
        reports
    }

    fn tell(&self, id: AttemptId, message: impl FnOnce(&Handle)) {
        if let Some(worker) = self.workers.get(&id) {
            message(worker);
        }
    }

    fn start_worker(&mut self, id: AttemptId) {
        let (launch, progress) = (self.launches.remove(&id), self.progress_sender.clone());
        let (handle, work) = self.backend.clone().worker(id, launch, progress);
        self.workers.insert(id, handle);
        self.background.spawn(async {
            work.await;
            None
        });
    }

    fn remove(&mut self, id: AttemptId) {
        self.workers.remove(&id);
        let backend = self.backend.clone();
        self.background.spawn_blocking(move || {
            if let Err(error) = backend.remove(id) {
                tracing::warn!("cannot delete the files of attempt {id}: {error}");
            }
            None
        });
    }
}
