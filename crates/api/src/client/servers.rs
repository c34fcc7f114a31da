//! A cluster's address, or a list of its servers', and the finding of the one that leads.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Url;
use tokio::time::sleep;

use super::{Trust, with_remedy};
use crate::{is_loopback_host, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Short, since through a load balancer an idle connection may lead to a server that is paused.
const IDLE_LIMIT: Duration = Duration::from_secs(10);
const PROBE_LIMIT: Duration = Duration::from_secs(3);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("{url:?} is not a server's URL, such as https://slotwise.example.org: {cause}")]
pub struct BadServerUrl {
    url: String,
    cause: String,
}

#[derive(Debug, thiserror::Error)]
#[error("none of them leads ({causes})")]
pub struct NoLeader {
    causes: String,
    /// Whether any is there at all, and so may take over.
    pub is_awaited: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("it does not answer, and another server has taken over")]
pub struct Replaced;

#[derive(Clone, Copy, PartialEq)]
pub enum Proxies {
    /// Those that the environment names, unless the servers are on this machine.
    Usual,
    None,
}

#[derive(Clone)]
pub struct Servers(Arc<Shared>);

struct Shared {
    http: reqwest::Client,
    /// With no slash at their ends.
    urls: Vec<String>,
    leader: AtomicUsize,
    is_sure: AtomicBool,
}

impl Servers {
    /// `list` is one URL, or several with commas between them.
    pub fn new(list: &str, trust: &Trust, proxies: Proxies) -> Result<Self, BadServerUrl> {
        let bad = |url: &str, cause: String| BadServerUrl { url: url.to_owned(), cause };
        let urls = list.split(',').map(|url| url.trim().trim_end_matches('/'));
        let parse = |url| match Url::parse(url) {
            Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => Ok(parsed),
            Ok(_) => Err(bad(url, "it must begin with http:// or https://".to_owned())),
            Err(error) => Err(bad(url, error.to_string())),
        };
        let parsed = urls.clone().map(parse).collect::<Result<Vec<_>, _>>()?;
        let secure = parsed.iter().find(|url| url.scheme() == "https");
        let mut builder = trust.client_for(secure.unwrap_or(&parsed[0]));
        let is_here = |url: &Url| url.host_str().is_some_and(is_loopback_host);
        if proxies == Proxies::None || parsed.iter().all(is_here) {
            builder = builder.no_proxy();
        }
        let http = builder.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_LIMIT).build();
        Ok(Self(Arc::new(Shared {
            http: http.map_err(|error| bad(list, root_cause(&error)))?,
            urls: urls.map(str::to_owned).collect(),
            leader: AtomicUsize::new(0),
            is_sure: AtomicBool::new(false),
        })))
    }

    pub fn http(&self) -> &reqwest::Client {
        &self.0.http
    }

    pub fn are_several(&self) -> bool {
        self.0.urls.len() > 1
    }

    /// Or the first, until one has been found.
    pub fn last_leader(&self) -> &str {
        &self.0.urls[self.0.leader.load(Relaxed)]
    }

    /// A single address is taken on trust.
    pub async fn leader(&self) -> Result<&str, NoLeader> {
        if self.are_several() && !self.0.is_sure.load(Relaxed) {
            self.find_leader(None).await?;
        }
        Ok(self.last_leader())
    }

    /// Has the next request look for the leader again.
    pub fn doubt(&self) {
        self.0.is_sure.store(false, Relaxed);
    }

    /// Waits for an answer from `url`. A paused server takes connections and never answers, so
    /// after `patience` the others are asked whether one of them leads now.
    pub async fn unless_replaced<T>(
        &self,
        url: &str,
        patience: Duration,
        answer: impl Future<Output = T>,
    ) -> Result<T, Replaced> {
        let replaced = async {
            if !self.are_several() {
                return pending().await;
            }
            sleep(patience).await;
            while self.find_leader(Some(url)).await.is_err() {
                sleep(PROBE_INTERVAL).await;
            }
        };
        tokio::select! {
            biased;
            answer = answer => Ok(answer),
            () = replaced => Err(Replaced),
        }
    }

    /// Asks all at once, so that one that is silent does not hold up the answer.
    async fn find_leader(&self, except: Option<&str>) -> Result<(), NoLeader> {
        let mut probes = FuturesUnordered::new();
        for (at, url) in self.0.urls.iter().enumerate() {
            if except != Some(url) {
                let probe = self.0.http.get(format!("{url}/readyz")).timeout(PROBE_LIMIT).send();
                probes.push(async move { (at, probe.await) });
            }
        }
        let (mut causes, mut is_awaited) = (Vec::new(), false);
        while let Some((at, answer)) = probes.next().await {
            is_awaited |= answer.as_ref().err().is_none_or(reqwest::Error::is_timeout);
            let cause = match answer {
                Ok(answer) if answer.status().is_success() => {
                    self.0.leader.store(at, Relaxed);
                    self.0.is_sure.store(true, Relaxed);
                    return Ok(());
                }
                Ok(answer) if is_from_standby(&answer) => "standing by".to_owned(),
                Ok(answer) => format!("status {}", answer.status()),
                Err(error) => with_remedy(root_cause(&error)),
            };
            causes.push(format!("{}: {cause}", self.0.urls[at]));
        }
        causes.sort();
        Err(NoLeader { causes: causes.join("; "), is_awaited })
    }
}

/// A standby has done nothing with the request, so any request may be sent again.
pub(super) fn is_from_standby(answer: &reqwest::Response) -> bool {
    answer.headers().contains_key(super::paths::STANDBY_HEADER)
}
