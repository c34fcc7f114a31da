//! Repeats a request that is safe to repeat, for as long as a restart or a takeover may take.

use std::time::{Duration, Instant};

use slotwise_api::{Result, TAKEOVER_PATIENCE};

use crate::output::note;

const PAUSE: Duration = Duration::from_millis(250);

pub async fn while_passing<T>(request: impl AsyncFn() -> Result<T>) -> Result<T> {
    let mut first_failure = None;
    loop {
        match (request().await, first_failure) {
            (Err(error), None) if error.is_passing() => {
                note(format!("{error}; trying again for {} seconds", TAKEOVER_PATIENCE.as_secs()));
                first_failure = Some(Instant::now());
            }
            (Err(error), Some(at)) if error.is_passing() && at.elapsed() < TAKEOVER_PATIENCE => {}
            (answer, _) => return answer,
        }
        tokio::time::sleep(PAUSE).await;
    }
}
