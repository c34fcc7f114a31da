//! What the benchmarks of a real server share.

mod server;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

pub use server::{Api, Line, Server};

/// For anything that a benchmark waits for.
pub const PATIENCE: Duration = Duration::from_secs(600);

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds().await.with_context(|| format!("waiting for {what}"))? {
        if began.elapsed() > PATIENCE {
            bail!("waited {PATIENCE:?} for {what}");
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
