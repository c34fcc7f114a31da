//! The client that the portal and the command line share.
//!
//! It knows the routes and their types; a [`Transport`] carries the bytes, since that differs
//! between a browser, a terminal and the server rendering a page.

mod attempts;
mod joining;
mod library;
#[cfg(feature = "native")]
mod native;
pub mod paths;
mod people;
mod retention;
mod revisions;
#[cfg(feature = "native")]
mod servers;
#[cfg(feature = "native")]
pub mod socket;
mod teams;
#[cfg(feature = "native")]
mod trust;
mod tunnels;
mod usage;
mod webhooks;

#[cfg(feature = "native")]
pub use native::{Http, TAKEOVER_PATIENCE};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
#[cfg(feature = "native")]
pub use servers::{BadServerUrl, NoLeader, Proxies, Replaced, Servers};
use slotwise_plan::History;
use slotwise_units::{AttemptId, NodeName, PoolName, RunId, UserName};
#[cfg(feature = "native")]
pub use trust::{Trust, with_remedy};

use crate::{
    ByteRange, CredentialView, HistoryOf, IssuedToken, Link, NewSignInLink, NewToken, NodeAction,
    NodeDetail, NodeFilter, NodeView, PoolExport, PoolState, PoolSummary, Previewed, Problem,
    ProblemCode, Queue, QueueRange, RunFilter, RunPage, RunSource, RunView, SignIn, Submission,
    Submitted, TokenView, User, UserSettings, VolumeView, Why,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Put,
    Delete,
}

impl Method {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Delete => "DELETE",
        }
    }
}

pub struct Request {
    pub method: Method,
    /// From the server's root, with its query.
    pub path: String,
    /// Sent as `application/json`.
    pub json: Option<String>,
}

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

pub trait Transport {
    /// Fails only with [`Error::Unreachable`]: any answer is a [`Response`].
    fn send(&self, request: Request) -> impl Future<Output = Result<Response>>;
}

/// Serialisable, so that a page rendered on the server can hand its error to the browser.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the server: {0}")]
    Unreachable(String),
    #[error(transparent)]
    Refused(Problem),
    /// Something answered, but not as Slotwise does: a proxy, or another program at that address.
    #[error("the server's answer was not understood: {0}")]
    Garbled(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn code(&self) -> Option<ProblemCode> {
        match self {
            Self::Refused(problem) => Some(problem.code),
            Self::Unreachable(_) | Self::Garbled(_) => None,
        }
    }

    /// Whether the same request may succeed if it is sent again.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable(_)) || self.code() == Some(ProblemCode::Unavailable)
    }
}

impl Response {
    fn success(self) -> Result<Vec<u8>> {
        if (200..300).contains(&self.status) { Ok(self.body) } else { Err(self.into_error()) }
    }

    fn into_error(self) -> Error {
        match crate::from_json(&String::from_utf8_lossy(&self.body)) {
            Ok(problem) => Error::Refused(problem),
            // A proxy's own page, while the server behind it restarts.
            Err(_) if (502..=504).contains(&self.status) => {
                Error::Unreachable(format!("a proxy answered with status {}", self.status))
            }
            Err(_) => Error::Garbled(format!("status {}", self.status)),
        }
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    // An answer with no content is `()`.
    let body = if body.is_empty() { b"null" } else { body };
    // As text, like all else that the portal reads: each kind of input has its own copy of the code.
    let body = str::from_utf8(body).map_err(|error| Error::Garbled(error.to_string()))?;
    crate::from_json(body).map_err(|error| Error::Garbled(error.to_string()))
}

#[derive(Debug, Clone)]
pub struct Client<T> {
    transport: T,
}

impl<T: Transport> Client<T> {
    pub const fn new(transport: T) -> Self {
        Self { transport }
    }

    async fn bytes(&self, method: Method, path: String, json: Option<String>) -> Result<Vec<u8>> {
        self.transport.send(Request { method, path, json }).await?.success()
    }

    async fn call<R: DeserializeOwned>(&self, method: Method, path: String) -> Result<R> {
        parse(&self.bytes(method, path, None).await?)
    }

    async fn call_with<R: DeserializeOwned>(
        &self,
        method: Method,
        path: String,
        body: &impl Serialize,
    ) -> Result<R> {
        let json = serde_json::to_string(body).map_err(|e| Error::Garbled(e.to_string()))?;
        parse(&self.bytes(method, path, Some(json)).await?)
    }

    pub async fn me(&self) -> Result<User> {
        self.call(Method::Get, paths::of(&["me"])).await
    }

    pub async fn sign_in(&self, request: &SignIn) -> Result<User> {
        self.call_with(Method::Post, paths::of(&["session"]), request).await
    }

    pub async fn sign_out(&self) -> Result<()> {
        self.call(Method::Delete, paths::of(&["session"])).await
    }

    pub async fn sign_in_link(&self, request: &NewSignInLink) -> Result<Link> {
        self.call_with(Method::Post, paths::of(&["sign-in-links"]), request).await
    }

    pub async fn tokens(&self, user: Option<UserName>) -> Result<Vec<TokenView>> {
        self.call(Method::Get, paths::with_query(&["tokens"], &crate::TokenHolder { user })).await
    }

    pub async fn create_token(&self, request: &NewToken) -> Result<IssuedToken> {
        self.call_with(Method::Post, paths::of(&["tokens"]), request).await
    }

    pub async fn delete_token(&self, name: &str, user: Option<UserName>) -> Result<()> {
        self.call(
            Method::Delete,
            paths::with_query(&["tokens", name], &crate::TokenHolder { user }),
        )
        .await
    }

    pub async fn users(&self) -> Result<Vec<User>> {
        self.call(Method::Get, paths::of(&["users"])).await
    }

    pub async fn set_user(&self, name: &UserName, settings: &UserSettings) -> Result<User> {
        self.call_with(Method::Put, paths::of(&["users", name.as_str()]), settings).await
    }

    pub async fn credentials(&self) -> Result<Vec<CredentialView>> {
        self.call(Method::Get, paths::of(&["credentials"])).await
    }

    pub async fn pools(&self) -> Result<Vec<PoolSummary>> {
        self.call(Method::Get, paths::of(&["pools"])).await
    }

    pub async fn export_pool(&self, pool: &PoolName) -> Result<PoolExport> {
        self.call(Method::Get, paths::of(&["pools", pool.as_str(), "export"])).await
    }

    pub async fn pool_state(&self, pool: &PoolName) -> Result<PoolState> {
        self.call(Method::Get, paths::pool_state(pool)).await
    }

    pub async fn nodes(&self, filter: &NodeFilter) -> Result<Vec<NodeView>> {
        self.call(Method::Get, paths::with_query(&["nodes"], filter)).await
    }

    pub async fn node(&self, node: &NodeName) -> Result<NodeDetail> {
        self.call(Method::Get, paths::of(&["nodes", node.as_str()])).await
    }

    pub async fn act_on_node(&self, node: &NodeName, action: &NodeAction) -> Result<()> {
        self.call_with(Method::Post, paths::of(&["nodes", node.as_str(), "actions"]), action).await
    }

    pub async fn preview(&self, submission: &Submission) -> Result<Previewed> {
        self.call_with(Method::Post, paths::of(&["previews"]), submission).await
    }

    pub async fn submit(&self, submission: &Submission) -> Result<Submitted> {
        self.call_with(Method::Post, paths::of(&["runs"]), submission).await
    }

    pub async fn runs(&self, filter: &RunFilter) -> Result<RunPage> {
        self.call(Method::Get, paths::with_query(&["runs"], filter)).await
    }

    pub async fn run(&self, run: &RunId) -> Result<RunView> {
        self.call(Method::Get, paths::of(&["runs", run.as_str()])).await
    }

    pub async fn why(&self, run: &RunId) -> Result<Why> {
        self.call(Method::Get, paths::of(&["runs", run.as_str(), "why"])).await
    }

    pub async fn queue(&self, pool: &PoolName, range: QueueRange) -> Result<Queue> {
        self.call(Method::Get, paths::with_query(&["pools", pool.as_str(), "queue"], &range)).await
    }

    pub async fn history(&self, job: &HistoryOf) -> Result<History> {
        self.call(Method::Get, paths::with_query(&["history"], job)).await
    }

    pub async fn run_source(&self, run: &RunId) -> Result<RunSource> {
        self.call(Method::Get, paths::of(&["runs", run.as_str(), "source"])).await
    }

    pub async fn cancel(&self, run: &RunId) -> Result<()> {
        self.call(Method::Post, paths::of(&["runs", run.as_str(), "cancel"])).await
    }

    /// Starts a new run of the groups that did not complete.
    pub async fn restart(&self, run: &RunId) -> Result<Submitted> {
        self.call(Method::Post, paths::of(&["runs", run.as_str(), "restart"])).await
    }

    /// Bytes as the task wrote them: a range may begin or end inside a character.
    pub async fn log(&self, attempt: AttemptId, range: ByteRange) -> Result<Vec<u8>> {
        self.bytes(Method::Get, paths::log(attempt, range), None).await
    }

    pub async fn volumes(&self) -> Result<Vec<VolumeView>> {
        self.call(Method::Get, paths::of(&["volumes"])).await
    }

    pub async fn delete_volume(&self, id: &str) -> Result<()> {
        self.call(Method::Delete, paths::of(&["volumes", id])).await
    }
}
