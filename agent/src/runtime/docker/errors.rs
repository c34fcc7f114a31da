//! What the engine's errors mean, and which of them are worth waiting out.

use bollard::errors::Error as EngineError;
use slotwise_api::agent::Fault;
use slotwise_api::root_cause;

use crate::backoff::Backoff;
use crate::error::Failure;

/// Repeats a request until the engine answers it. While it does not, a container may be running, and
/// its GPUs must stay taken.
pub async fn persist<T, F: Future<Output = Result<T, EngineError>>>(
    request: impl Fn() -> F,
) -> Result<T, EngineError> {
    let mut backoff = Backoff::default();
    loop {
        match request().await {
            Err(error) if is_silence(&error) => backoff.pause().await,
            answer => return answer,
        }
    }
}

fn is_silence(error: &EngineError) -> bool {
    use EngineError::{HyperLegacyError, HyperResponseError, IOError, RequestTimeoutError};
    matches!(
        error,
        HyperLegacyError { .. } | HyperResponseError { .. } | IOError { .. } | RequestTimeoutError
    )
}

pub fn status(error: &EngineError) -> Option<u16> {
    match error {
        EngineError::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

pub fn explain(error: &EngineError) -> String {
    match error {
        EngineError::DockerResponseServerError { message, .. } => message.clone(),
        EngineError::DockerStreamError { error } => error.clone(),
        EngineError::SocketNotFoundError(_) => "there is no such socket".to_owned(),
        other => root_cause(other),
    }
}

pub fn start_failure(error: &EngineError) -> Failure {
    let cause = explain(error);
    if cause.contains("no space left on device") {
        Failure::disk_full()
    } else if cause.contains("could not select device driver") {
        Failure::new(
            Fault::Start,
            "Docker cannot give out GPUs: install the NVIDIA Container Toolkit on this node",
        )
    } else {
        Failure::new(Fault::Start, format!("cannot start the container: {cause}"))
    }
}
