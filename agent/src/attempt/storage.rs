//! Holds a task to the storage that it asked for, and its volume to its size, by measuring them.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::fs::Stat;
use slotwise_api::agent::{Fault, Launch};
use slotwise_units::Bytes;

use super::Worker;
use crate::blocking;
use crate::error::{Failure, OrFail};
use crate::files::Listing;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const USUAL_PAUSE: Duration = Duration::from_secs(10);
/// With very many files, pauses grow to this many times the last measurement.
const IDLE_FACTOR: u32 = 20;

impl Worker {
    /// Returns only if the task goes over.
    pub(super) async fn exceeds_storage(&self, launch: &Launch) -> Failure {
        let mut pause = FIRST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            let began = Instant::now();
            if let Err(failure) = self.check_storage(launch).await {
                return failure;
            }
            pause = (pause + FIRST_PAUSE).min(USUAL_PAUSE).max(began.elapsed() * IDLE_FACTOR);
        }
    }

    pub(super) async fn check_storage(&self, launch: &Launch) -> Result<(), Failure> {
        if let Some(limit) = launch.grant.storage {
            let (root, scaffolding) = (&self.place.root, self.context.runtime.scaffolding());
            let own = match Listing::at(root).ok().and_then(|it| it.size_if_small(scaffolding)) {
                Some(size) => size,
                None => measure(Ok(root.clone()), scaffolding).await?,
            };
            within("storage", own + self.context.runtime.other_storage(&self.place).await, limit)?;
        }
        if let Some(volume) = &launch.volume {
            let used = measure(self.context.store.volume_contents(volume), |_| false).await?;
            within("the shared volume", used, volume.size)?;
        }
        Ok(())
    }
}

/// A passing error, as from a busy file server, must not end a task. Nesting too deep to measure must.
async fn measure(
    folder: io::Result<PathBuf>,
    is_left_out: fn(&Stat) -> bool,
) -> Result<Bytes, Failure> {
    match blocking(move || Listing::at(&folder?)?.size(is_left_out)).await {
        Err(error) if error.kind() != io::ErrorKind::InvalidData => Ok(Bytes::ZERO),
        size => size.or_fail(Fault::Storage, "measure the task's files"),
    }
}

fn within(what: &str, used: Bytes, limit: Bytes) -> Result<(), Failure> {
    if used <= limit {
        return Ok(());
    }
    Err(Failure::new(
        Fault::Storage,
        format!("disk full: {what} is limited to {limit}, and holds {used}"),
    ))
}
