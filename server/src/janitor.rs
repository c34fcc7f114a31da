//! Has agents remove the files of volumes that were deleted or have expired.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join_all;
use slotwise_api::agent::{Errand, Volume};
use tokio::time::timeout;

use crate::app::App;
use crate::control::LinkId;
use crate::error::Result;
use crate::metrics;

const INTERVAL: Duration = Duration::from_secs(60);

pub async fn run(app: &App) -> Infallible {
    loop {
        // A failed sweep has been logged by the control loop, and the next one repeats it.
        let _ = sweep(app).await;
        let _ = timeout(INTERVAL, app.sweep.notified()).await;
    }
}

async fn sweep(app: &App) -> Result<()> {
    let due = app.control.call(|control, now| control.sweep_volumes(now)).await?;
    let removals = due.into_iter().map(|(links, volume)| remove(app, links, volume));
    join_all(removals).await.into_iter().collect()
}

async fn remove(app: &App, links: Vec<LinkId>, volume: Volume) -> Result<()> {
    let id = volume.id.clone();
    for link in links {
        let errand = app.links.run_errand(link, Errand::DeleteVolume { volume: volume.clone() });
        // One node that is stuck must not hold up the next sweep.
        match timeout(INTERVAL, errand).await {
            Ok(Ok(())) => {
                metrics::note_volume_removed();
                return app.control.call(move |control, _| control.note_volume_removed(&id)).await;
            }
            Ok(Err(cause)) => tracing::warn!("cannot remove volume {id} yet: {cause}"),
            Err(_) => {
                tracing::warn!("cannot remove volume {id} yet: its node is still at it");
                break;
            }
        }
    }
    Ok(())
}
