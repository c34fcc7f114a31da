//! One try to hand a message to its receiver.

use std::fmt::Display;
use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode};
use slotwise_api::{is_loopback_host, root_cause};
use slotwise_units::Seconds;
use url::Url;

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Failure {
    /// For the team's lead. It has nothing of the URL's path, nor of the receiver's answer.
    pub cause: String,
    /// The least pause before another try. `None` if one would go no better.
    pub retry_after: Option<Seconds>,
}

impl Failure {
    pub fn lasting(cause: impl Display) -> Self {
        Self { cause: cause.to_string(), retry_after: None }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = match error.is_timeout() {
            true => format!("the receiver did not answer within {} seconds", PATIENCE.as_secs()),
            false => format!("the receiver cannot be reached: {}", root_cause(&error)),
        };
        Self { cause, retry_after: Some(Seconds::ZERO) }
    }
}

pub(super) async fn post(url: Url, text: &str) -> Result<(), Failure> {
    let answer = client(&url)?.post(url).json(&serde_json::json!({ "text": text })).send().await?;
    let status = answer.status();
    let cause = format!("the receiver answered {status}");
    let is_passing = status.is_server_error()
        || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
    if status.is_success() {
        Ok(())
    } else if is_passing {
        let asked = answer.headers().get(RETRY_AFTER).and_then(|at| at.to_str().ok()?.parse().ok());
        Err(Failure { cause, retry_after: Some(Seconds(asked.unwrap_or(0))) })
    } else if status.is_redirection() {
        Err(Failure::lasting(format!("{cause}, and redirects are not followed")))
    } else {
        Err(Failure::lasting(cause))
    }
}

fn client(url: &Url) -> reqwest::Result<Client> {
    // A redirect could lead to a host that is not allowed.
    let mut builder = Client::builder().redirect(Policy::none()).timeout(PATIENCE);
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    let is_local = url.host_str().is_some_and(is_loopback_host);
    if is_local { builder.no_proxy() } else { builder }.build()
}
