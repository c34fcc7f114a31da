//! A server's life: it stands by until it has the lease, leads while it keeps it, and stands by again.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::handler::HandlerWithoutStateExt;
use axum::serve::ListenerExt;
use slotwise_plan::PoolConfig;
use tokio::net::TcpListener;

use crate::data_folder::{self, DataFolder};
use crate::door::Door;
use crate::error::with_causes;
use crate::objects::{self, Objects};
use crate::secrets::new_token;
use crate::store::{Address, Database, Lease};
use crate::{Error, Front, Leader, Secrets, http, listener};

/// The epoch in which a server with this data folder last led. The folder's lock shows that this
/// server has ended, so the next one need not wait for its lease to run out.
const EPOCH_FILE: &str = "epoch";
/// After a failure, so that another server has its turn.
const REST: Duration = Duration::from_secs(1);

/// Where a server keeps things.
pub struct Storage {
    pub data: PathBuf,
    /// A PostgreSQL URL. `None` keeps an SQLite database in the data folder.
    pub database: Option<String>,
    /// An S3 URL. `None` keeps the objects in the data folder.
    pub objects: Option<String>,
}

impl Storage {
    pub(crate) fn address(&self) -> Result<Address, Error> {
        Ok(match &self.database {
            Some(url) => Address::postgres(url)?,
            None => Address::Sqlite(data_folder::database(&self.data)),
        })
    }
}

pub struct Config {
    pub storage: Storage,
    pub secrets: Secrets,
    /// Applied at start, as new revisions where they differ. A server with no pool gets `default`.
    pub pools: Vec<PoolConfig>,
    /// Whether an agent in this process is to join before the server calls itself ready.
    pub own_agent: bool,
    pub front: Front,
}

/// Needs no orderly shutdown: whatever it has acknowledged is on disk, so it is simply dropped.
pub struct Server {
    pub(crate) config: Config,
    pub(crate) folder: DataFolder,
    pub(crate) objects: Objects,
    pub(crate) own_agent_token: String,
    address: Address,
    /// As it was when the object store was checked.
    objects_fact: String,
    door: Door,
}

impl Server {
    /// Checks all that leading will need, so that a standby does not fail only when it is needed.
    pub async fn open(config: Config) -> Result<Self, Error> {
        let folder = DataFolder::open(&config.storage.data)?;
        let objects = match &config.storage.objects {
            Some(url) => Objects::in_bucket(url)?,
            None => Objects::in_folder(&folder.objects())?,
        };
        let address = config.storage.address()?;
        let database = Database::open(&address).await?;
        config.secrets.keys(&folder, &database).await?;
        let objects_fact = objects.bind(&database).await?;
        database.close().await;
        let (own_agent_token, door) = (new_token("swj"), Door::default());
        Ok(Self { config, folder, objects, own_agent_token, address, objects_fact, door })
    }

    /// The token of the agent in this process. It is never written down.
    pub fn own_agent_token(&self) -> &str {
        &self.own_agent_token
    }

    /// Serves the API, and behind it the pages that `portal` makes with the API in hand.
    /// `announce` hears of each change of role: `None` is a standby's.
    pub async fn serve(
        self,
        listener: TcpListener,
        portal: impl Fn(Router) -> Router,
        announce: impl AsyncFn(Option<&Leader>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let door = self.door.clone();
        let site = move |request: Request| door.clone().answer(request);
        let site = site.into_make_service_with_connect_info::<std::net::SocketAddr>();
        let listener = listener::Listener::new(listener, self.config.front.tls.clone());
        // Axum gives handlers the peer's address only from a listener that is tapped.
        let listener = self.door.watch(listener).tap_io(|_| {});
        tokio::select! {
            served = axum::serve(listener, site) => served.map_err(Error::Listen),
            Err(error) = self.take_turns(&portal, &announce) => Err(error),
        }
    }

    async fn take_turns(
        &self,
        portal: &impl Fn(Router) -> Router,
        announce: &impl AsyncFn(Option<&Leader>) -> Result<(), Error>,
    ) -> Result<Infallible, Error> {
        let is_shared = matches!(self.address, Address::Postgres(_));
        loop {
            let own_epoch = self.folder.read_secret(EPOCH_FILE)?.and_then(|text| text.parse().ok());
            let lease = Lease::bid(&self.address, own_epoch).await?;
            if lease.is_taken().await {
                tracing::info!("another server leads; standing by");
                announce(None).await?;
            }
            let epoch = lease.won().await?;
            if is_shared {
                tracing::info!("taking the lead, in epoch {epoch}");
                self.folder.write_secret(EPOCH_FILE, &epoch.to_string())?;
            }
            let outcome = tokio::select! {
                () = lease.term().ended() => Ok(()),
                outcome = self.lead(&lease, portal, announce) => outcome,
            };
            self.door.shut();
            drop(lease);
            match outcome {
                Ok(()) => {}
                Err(error) if is_shared && error.is_passing() => {
                    tracing::warn!("giving up the lead: {}", with_causes(&error));
                    tokio::time::sleep(REST).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn lead(
        &self,
        lease: &Lease,
        portal: &impl Fn(Router) -> Router,
        announce: &impl AsyncFn(Option<&Leader>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // Checked again, since a backup may have been restored while this server stood by.
        let database = Database::open(&self.address).await?;
        let keys = self.config.secrets.keys(&self.folder, &database).await?;
        if database.fact(objects::FACT).await?.as_ref() != Some(&self.objects_fact) {
            self.objects.bind(&database).await?;
        }
        let (leader, control_loop) =
            Leader::start(self, database.take_over(lease).await?, keys).await?;
        let api = http::router(leader.app.clone());
        self.door.open(api.clone().fallback_service(portal(api)), lease.term().clone());
        tokio::try_join!(leader.work(control_loop), announce(Some(&leader))).map(drop)
    }
}
