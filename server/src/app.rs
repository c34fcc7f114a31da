//! What every request handler shares.

use std::sync::Arc;

use slotwise_units::{Day, RunId, TeamId};
use tokio::sync::{Notify, Semaphore, watch};

use crate::archive::Archives;
use crate::audit_log::AuditLog;
use crate::blobs::Blobs;
use crate::control::shell::Handle;
use crate::error::{Refusal, Result};
use crate::front::Front;
use crate::links::Links;
use crate::logs::Logs;
use crate::news::News;
use crate::retention::Retention;
use crate::secrets::Keys;
use crate::sign_in::{Logins, Passwords};
use crate::store::{Account, Owner, RunHead, Store};
use crate::transfers::Transfers;
use crate::tunnels::Tunnels;
use crate::vault::Vault;

/// The name of the first pool and of the first team, until an admin makes others.
pub const DEFAULT_NAME: &str = "default";

pub struct App {
    pub store: Store,
    pub blobs: Blobs,
    pub logs: Logs,
    pub archives: Archives,
    pub keys: Keys,
    pub front: Front,
    pub audit: AuditLog,
    pub passwords: Passwords,
    pub logins: Logins,
    pub control: Handle,
    pub links: Arc<Links>,
    pub news: Arc<News>,
    /// Good for reading the metrics, and for nothing else.
    pub metrics_token: String,
    pub transfers: Transfers,
    pub tunnels: Tunnels,
    pub forecasts: Arc<Semaphore>,
    /// Wakes the janitor early.
    pub sweep: Notify,
    pub retention: Retention,
    pub own_agent_token: String,
    pub ready: watch::Sender<bool>,
}

impl App {
    /// The credentials of a run that `user` submits for `team`. Someone who has left the team no
    /// longer gets its credentials, even for a run that was waiting.
    pub async fn vault(&self, user: &Account, team: TeamId) -> Result<Vault> {
        let owners = [Owner::Team(team), Owner::User(user.id)];
        let owners = if user.acts_for(team) { &owners[..] } else { &owners[1..] };
        Vault::open(&self.store, &self.keys, owners).await
    }

    /// Another team's run is answered for as one that does not exist.
    pub async fn visible_run(&self, id: &RunId, account: &Account) -> Result<RunHead> {
        if let Some(head) = self.store.run_head(id).await?.filter(|head| account.sees(head.team)) {
            return Ok(head);
        }
        Err(match self.store.deleted_run(id).await?.filter(|(team, _)| account.sees(*team)) {
            Some((_, at)) => Refusal::new(
                slotwise_api::ProblemCode::NotFound,
                format!("run `{id}` was deleted on {}", Day::of(at)),
            ),
            None => Refusal::not_found("run", id),
        })
    }

    /// A run that `account` may cancel, restart or enter.
    pub async fn controlled_run(&self, id: &RunId, account: &Account) -> Result<RunHead> {
        let head = self.visible_run(id, account).await?;
        account.require(head.team, slotwise_api::Role::Member).map(|()| head)
    }

    /// Runs a forecast once it is its turn.
    pub async fn forecast<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        // The work holds the turn, since it goes on if the request is dropped.
        let turn = self.forecasts.clone().acquire_owned().await;
        off_thread(move || (work(), turn).0).await
    }

    /// Tells the control loop of teams that have just been stored.
    pub async fn share_teams(&self) -> Result<()> {
        let teams = self.store.teams().await?;
        self.control.call(|control, _| control.learn_teams(teams)).await
    }
}

/// However many people watch the queue, half of the cores are left to the rest of the server.
pub fn forecast_permits() -> Arc<Semaphore> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Arc::new(Semaphore::new(cores.div_ceil(2)))
}

/// Runs work that may take long enough to hold up other requests.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Refusal::crashed(&error))
}
