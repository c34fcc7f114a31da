//! A server while it leads. All of this is made at a takeover, and thrown away with the lead.

use std::sync::Arc;

use slotwise_api::{FIRST_ADMIN, SignInMethod, UserSettings};
use slotwise_plan::PoolConfig;

use crate::app::{self, App, DEFAULT_NAME};
use crate::blobs::Blobs;
use crate::control::shell::Shell;
use crate::error::Refusal;
use crate::secrets::Keys;
use crate::shared_secrets::Tokens;
use crate::store::{Account, Store, TokenKind};
use crate::{
    Error, Server, archive, audit_log, http, janitor, links, logs, news, retention, revisions,
    sign_in, transfers, tunnels, webhooks,
};

pub struct Leader {
    pub(crate) app: Arc<App>,
    admin: Account,
    admin_token: String,
}

impl Leader {
    pub(crate) async fn start(
        server: &Server,
        store: Store,
        keys: Keys,
    ) -> Result<(Self, Shell), Error> {
        let Server { config, folder, objects, own_agent_token, .. } = server;
        let admin = first_admin(&store).await?;
        let tokens = Tokens { given: &config.secrets, folder, store: &store, keys: &keys };
        let admin_token = tokens.of_admin(&admin).await?;
        let metrics_token = tokens.of_metrics().await?;
        let (links, news) = (Arc::new(links::Links::default()), Arc::new(news::News::new()));
        let (shell, control) =
            Shell::load(store.clone(), keys.clone(), links.clone(), news.clone()).await?;
        let app = Arc::new(App {
            blobs: Blobs::new(objects.clone(), store.term().clone()),
            logs: logs::Logs::default(),
            archives: archive::Archives::default(),
            own_agent_token: own_agent_token.clone(),
            ready: tokio::sync::watch::Sender::new(!config.own_agent),
            metrics_token,
            transfers: transfers::Transfers::default(),
            tunnels: tunnels::Tunnels::default(),
            forecasts: app::forecast_permits(),
            sweep: tokio::sync::Notify::new(),
            retention: retention::Retention::default(),
            front: config.front.clone(),
            passwords: sign_in::Passwords::new(),
            logins: sign_in::Logins::new(),
            audit: audit_log::AuditLog::new(),
            store,
            keys,
            control,
            links,
            news,
        });

        let mut pools = config.pools.clone();
        if pools.is_empty() && !app.control.call(|control, _| control.has_pools()).await? {
            pools.push(PoolConfig::new(DEFAULT_NAME.into()));
        }
        for config in pools {
            revisions::apply_at_start(&app, config, admin.clone()).await?;
        }
        Ok((Self { app, admin, admin_token }, shell))
    }

    /// All that a leader does unasked.
    pub(crate) async fn work(&self, control_loop: Shell) -> Result<(), Error> {
        tokio::select! {
            stopped = control_loop.run() => Ok(stopped?),
            never = janitor::run(&self.app) => match never {},
            never = retention::run(&self.app) => match never {},
            never = webhooks::run(&self.app) => match never {},
        }
    }

    pub fn admin_token(&self) -> &str {
        &self.admin_token
    }

    /// Resolves once the server's own agent has joined, or at once if it has none.
    pub async fn ready(&self) {
        drop(self.app.ready.subscribe().wait_for(|ready| *ready).await);
    }

    /// A link that signs the admin in, once.
    pub async fn sign_in_link(&self) -> Result<String, Error> {
        let (url, admin) = (self.app.front.url(), self.admin.id);
        Ok(http::one_time_link(&self.app, TokenKind::Link, admin, admin, &url).await?.url)
    }

    /// Whether any admin can sign in by themselves, with a password or with the provider.
    pub async fn is_set_up(&self) -> Result<bool, Error> {
        let accounts = self.app.store.accounts().await?;
        Ok(accounts
            .iter()
            .any(|found| found.is_admin() && found.user.sign_in != SignInMethod::Link))
    }
}

/// Made an admin again at every start, so that whoever has the data folder is never locked out.
async fn first_admin(store: &Store) -> Result<Account, Error> {
    let name = FIRST_ADMIN.into();
    let is_new = store.account_named(&name).await?.is_none();
    let teams = is_new.then(|| vec![DEFAULT_NAME.into()]);
    store.set_user(&name, &UserSettings { admin: Some(true), teams, unix_account: None }).await?;
    Ok(store.account_named(&name).await?.ok_or_else(|| Refusal::not_found("user", FIRST_ADMIN))?)
}
