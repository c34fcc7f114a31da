//! The transport for programs outside a browser, and the calls that stream.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use slotwise_units::{AttemptId, RunId};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite;

use super::servers::is_from_standby;
use super::socket::{self, Incoming, Outgoing};
use super::{
    BadServerUrl, Client, Error, Method, Proxies, Request, Response, Result, Servers, Transport,
    Trust, parse, paths, with_remedy,
};
use crate::{RunEvent, Target, UploadedFolder, root_cause};

/// Event streams carry a keep-alive every 15 seconds, so this much silence is a dead connection.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// After this much silence, another server may have taken over.
const SUSPICIOUS: Duration = Duration::from_secs(2);
/// Twice what a takeover may take.
pub const TAKEOVER_PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Http {
    servers: Servers,
    token: String,
    trust: Trust,
}

impl Http {
    /// `urls` is one URL, or several with commas between them.
    pub fn new(urls: &str, token: &str, trust: Trust) -> std::result::Result<Self, BadServerUrl> {
        let servers = Servers::new(urls, &trust, Proxies::Usual)?;
        Ok(Self { servers, token: token.to_owned(), trust })
    }

    fn request(&self, method: Method, base: &str, path: &str) -> RequestBuilder {
        let (http, url) = (self.servers.http(), format!("{base}{path}"));
        let request = match method {
            Method::Get => http.get(url),
            Method::Post => http.post(url),
            Method::Put => http.put(url),
            Method::Delete => http.delete(url),
        };
        request.bearer_auth(&self.token)
    }

    /// Waits out a takeover that began before `began`.
    async fn leader(&self, began: Instant) -> Result<&str> {
        loop {
            match self.servers.leader().await {
                Err(none) if none.is_awaited && began.elapsed() < TAKEOVER_PATIENCE => {}
                found => return found.map_err(|none| Error::Unreachable(none.to_string())),
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// One step of an exchange with the server at `base`.
    async fn step<T>(
        &self,
        base: &str,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T> {
        match self.servers.unless_replaced(base, SUSPICIOUS, step).await {
            Ok(outcome) => outcome.map_err(|error| self.lost(base, &root_cause(&error))),
            Err(replaced) => Err(Error::Unreachable(format!("{base}: {replaced}"))),
        }
    }

    fn lost(&self, base: &str, cause: &str) -> Error {
        self.servers.doubt();
        Error::Unreachable(format!("{base}: {}", with_remedy(cause.to_owned())))
    }

    /// The leader's URL and its answer. A change is sent again only if a standby turned it away.
    async fn ask(
        &self,
        method: Method,
        path: &str,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<(&str, reqwest::Response)> {
        let began = Instant::now();
        loop {
            let base = self.leader(began).await?;
            let answer = self.step(base, complete(self.request(method, base, path)).send()).await;
            let may_repeat = match &answer {
                Ok(answer) => is_from_standby(answer),
                Err(_) => method == Method::Get && self.servers.are_several(),
            };
            if !may_repeat || began.elapsed() > TAKEOVER_PATIENCE {
                return Ok((base, answer?));
            }
            self.servers.doubt();
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn read(&self, base: &str, answer: reqwest::Response) -> Result<Response> {
        let status = answer.status();
        if status.is_server_error() {
            self.servers.doubt();
        }
        Ok(Response {
            status: status.as_u16(),
            body: self.step(base, answer.bytes()).await?.into(),
        })
    }

    /// With the body's length, if the server gives it.
    async fn open(
        &self,
        path: &str,
    ) -> Result<(Option<u64>, impl Stream<Item = Result<Bytes>> + Unpin + use<>)> {
        let (base, answer) = self.ask(Method::Get, path, |request| request).await?;
        if !answer.status().is_success() {
            return Err(self.read(base, answer).await?.into_error());
        }
        let length = answer.content_length();
        let source = (self.clone(), base.to_owned(), answer);
        let body = stream::try_unfold(source, |(this, base, mut answer)| async move {
            let chunk = this.step(&base, answer.chunk()).await?;
            Ok(chunk.map(|chunk| (chunk, (this, base, answer))))
        });
        Ok((length, Box::pin(body)))
    }
}

impl Transport for Http {
    async fn send(&self, Request { method, path, json }: Request) -> Result<Response> {
        let complete = |request: RequestBuilder| match json.clone() {
            Some(json) => request.header(CONTENT_TYPE, "application/json").body(json),
            None => request,
        };
        let asked = self.ask(method, &path, |request| complete(request.timeout(SILENCE_LIMIT)));
        let (base, answer) = asked.await?;
        self.read(base, answer).await
    }
}

impl Client<Http> {
    /// The URL of the server that last answered, with no slash at its end.
    pub fn url(&self) -> &str {
        self.transport.servers.last_leader()
    }

    /// Streams one of the routes in [`paths`], and gives its length if that is known.
    pub async fn download(
        &self,
        path: &str,
    ) -> Result<(Option<u64>, impl Stream<Item = Result<Bytes>> + Unpin + use<>)> {
        self.transport.open(path).await
    }

    /// Sends a job's folder as a tar archive.
    pub async fn upload_folder(
        &self,
        archive: impl Stream<Item = std::io::Result<Bytes>> + Send + 'static,
    ) -> Result<UploadedFolder> {
        let (http, taken) = (&self.transport, Arc::new(Notify::new()));
        let base = http.leader(Instant::now()).await?;
        let progress = taken.clone();
        let body = reqwest::Body::wrap_stream(archive.inspect(move |_| progress.notify_one()));
        let request = http.request(Method::Post, base, &paths::of(&["folders"]));
        let request = request.header(CONTENT_TYPE, "application/x-tar").body(body);
        let stalled = async { while timeout(SILENCE_LIMIT, taken.notified()).await.is_ok() {} };
        let answer = tokio::select! {
            answer = http.step(base, request.send()) => answer?,
            () = stalled => return Err(http.lost(base, "it does not answer")),
        };
        parse(&http.read(base, answer).await?.success()?)
    }

    /// Its first signal says whether the task took it.
    pub async fn tunnel(
        &self,
        attempt: AttemptId,
        target: &Target,
    ) -> Result<(Outgoing, Incoming)> {
        let http = &self.transport;
        let base = http.leader(Instant::now()).await?;
        let url = format!("{base}{}", paths::tunnel(attempt, target));
        let unreachable = |cause: &str| http.lost(base, cause);
        match timeout(SILENCE_LIMIT, socket::dial(&url, &http.token, &http.trust)).await {
            Ok(Ok(socket)) => Ok(socket::tunnel(socket)),
            // The handshake does not wait for a refusal's body, so the reason is asked for.
            Ok(Err(tungstenite::Error::Http(answer))) => {
                self.may_enter(attempt, target).await?;
                let status = answer.status();
                Err(Error::Garbled(format!(
                    "{status} to a WebSocket; does a proxy stand in the way?"
                )))
            }
            Ok(Err(error)) => Err(unreachable(&root_cause(&error))),
            Err(_) => Err(unreachable("it does not answer")),
        }
    }

    /// Ends when the server closes the stream, which it does after the run's end or as it stops.
    pub async fn run_events(
        &self,
        run: &RunId,
    ) -> Result<impl Stream<Item = Result<RunEvent>> + use<>> {
        let (_, body) = {
            let path = paths::run_events(run);
            let silent = |_| Error::Unreachable("it does not answer".to_owned());
            timeout(SILENCE_LIMIT, self.transport.open(&path)).await.map_err(silent)??
        };
        Ok(stream::try_unfold((body, Vec::new()), |(mut body, mut unread)| async move {
            loop {
                if let Some(data) = take_event(&mut unread) {
                    return Ok(Some((parse(&data)?, (body, unread))));
                }
                match timeout(SILENCE_LIMIT, body.next()).await {
                    Ok(Some(bytes)) => unread.extend_from_slice(&bytes?),
                    Ok(None) => return Ok(None),
                    Err(_) => return Err(Error::Unreachable("it has gone silent".to_owned())),
                }
            }
        }))
    }
}

/// Takes the next whole `data:` line. The server writes each event's JSON on one line.
fn take_event(unread: &mut Vec<u8>) -> Option<Vec<u8>> {
    while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
        let line: Vec<u8> = unread.drain(..=end).collect();
        if let Some(data) = line.strip_prefix(b"data:") {
            return Some(data.trim_ascii().to_vec());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_taken_whole_and_comments_passed_over() {
        let mut unread = b":\n\ndata: {\"a\":1}\n\ndata: {\"b\"".to_vec();
        assert_eq!(take_event(&mut unread).unwrap(), b"{\"a\":1}");
        assert_eq!(take_event(&mut unread), None);
        unread.extend(b":2}\n\n");
        assert_eq!(take_event(&mut unread).unwrap(), b"{\"b\":2}");
    }
}
