//! Removes what is due, a small transaction at a time and apart from the control loop.
//!
//! A sweep remembers nothing: one that is cut short leaves the rest for the next to find.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use slotwise_api::Kept;
use slotwise_units::{Seconds, Timestamp};
use tokio::time::{Instant, sleep, timeout};

use super::{Subject, Times};
use crate::app::App;
use crate::blobs::Litter;
use crate::error::{Refusal, Result};
use crate::store::DueRun;
use crate::{clock, metrics};

const INTERVAL: Seconds = Seconds::minutes(1);
const BATCH: u32 = 100;
/// A batch ends early once its runs have this many, for each of which there are rows.
const BATCH_REPLICAS: u32 = 1000;
const REQUESTS_AT_ONCE: usize = 8;

pub async fn run(app: &App) -> Infallible {
    loop {
        // A refusal logs its cause as it is made, and the next sweep tries again.
        if sweep(app).await.is_err() {
            metrics::note_failed_sweep();
        }
        let times = Times::load(&app.store).await;
        let wait = times.iter().flat_map(|it| it.0.values().copied()).fold(INTERVAL, Ord::min);
        let _ = timeout(wait.into(), app.retention.wake.notified()).await;
    }
}

/// A step that fails does not keep the others from freeing room.
async fn sweep(app: &App) -> Result<()> {
    let mut outcome = clear_litter(app).await;
    for kind in [Kept::Runs, Kept::Outputs, Kept::Logs, Kept::JobFolders] {
        outcome = outcome.and(sweep_runs(app, kind).await);
    }
    for kind in [Kept::Shares, Kept::Audit] {
        outcome = outcome.and(sweep_rows(app, kind).await);
    }
    outcome = outcome.and(sweep_folders(app).await);
    outcome = outcome.and(clear_litter(app).await);
    outcome.and(app.store.remove_expired(clock::now()).await.map_err(Refusal::from))
}

/// Read for each batch, so that an admin who takes a time back is obeyed at once.
async fn cutoff(app: &App, kind: Kept) -> Result<Option<Timestamp>> {
    Ok(Times::load(&app.store).await?.cutoff(kind, clock::now()))
}

/// Leaves the database to others for as long as the batch that began then has had it.
async fn rest(began: Instant) {
    sleep(began.elapsed().min(Duration::from_secs(1))).await;
}

async fn sweep_runs(app: &App, kind: Kept) -> Result<()> {
    let mut after = None;
    while let Some(cutoff) = cutoff(app, kind).await? {
        let (began, mut replicas) = (Instant::now(), 0_u32);
        let mut due = app.store.due_runs(kind, cutoff, after, BATCH).await?;
        due.retain(|run| {
            let fits = replicas < BATCH_REPLICAS;
            replicas = replicas.saturating_add(run.replicas);
            fits
        });
        let Some(last) = due.last() else { break };
        after = Some(*last);
        let seize =
            |run: &DueRun| Some(run.key).zip(app.retention.pins.seize(Subject::Run(run.key)));
        let (keys, seized): (Vec<_>, Vec<_>) = due.iter().filter_map(seize).unzip();
        if keys.is_empty() {
            continue;
        }
        let keys = app.store.still_due(kind, cutoff, &keys).await?;
        if !keys.is_empty() {
            app.store.remove_of_runs(kind, &keys, clock::now()).await?;
            metrics::note_removed(kind, keys.len() as u64);
        }
        drop(seized);
        rest(began).await;
    }
    Ok(())
}

async fn sweep_rows(app: &App, kind: Kept) -> Result<()> {
    while let Some(cutoff) = cutoff(app, kind).await? {
        let began = Instant::now();
        let count = match kind {
            Kept::Shares => app.store.remove_shares(cutoff).await?,
            _ => app.store.remove_audit_entries(cutoff).await?,
        };
        if count == 0 {
            break;
        }
        metrics::note_removed(kind, count);
        rest(began).await;
    }
    Ok(())
}

/// Those that nobody can mean to use go even if uploads are kept for ever.
async fn sweep_folders(app: &App) -> Result<()> {
    let mut after = None;
    loop {
        let (began, cutoff) =
            (Instant::now(), cutoff(app, Kept::Uploads).await?.unwrap_or_default());
        let loose = app.store.loose_folders(cutoff, after.as_ref(), BATCH).await?;
        let Some(last) = loose.last() else { return Ok(()) };
        after = Some(last.clone());
        let ids = loose.into_iter().map(|(_, folder)| folder.id);
        let seize =
            |id: String| Some(id.clone()).zip(app.retention.pins.seize(Subject::Folder(id)));
        let (ids, seized): (Vec<_>, Vec<_>) = ids.filter_map(seize).unzip();
        if !ids.is_empty() {
            let removed = app.store.remove_folders(&ids, cutoff).await?;
            let uploads = removed.into_iter().filter(|since| *since > Timestamp::default());
            metrics::note_removed(Kept::Uploads, uploads.count() as u64);
        }
        drop(seized);
        rest(began).await;
    }
}

/// What cannot be deleted stays listed. A store that takes none of a batch is left until next time.
async fn clear_litter(app: &App) -> Result<()> {
    let (mut after, mut outcome) = (None, Ok(()));
    loop {
        let batch = app.store.litter(after.as_ref(), BATCH).await?;
        let Some(last) = batch.last() else { return outcome };
        after = Some(last.clone());
        let tried = stream::iter(batch).map(|litter| clear(app, litter));
        let mut cleared = Vec::new();
        for result in tried.buffer_unordered(REQUESTS_AT_ONCE).collect::<Vec<_>>().await {
            outcome = outcome.and(result.map(|litter| cleared.push(litter)));
        }
        if cleared.is_empty() {
            return outcome;
        }
        app.store.note_cleared(&cleared).await?;
    }
}

async fn clear(app: &App, litter: Litter) -> Result<Litter> {
    metrics::note_freed(app.blobs.clear(&litter).await?);
    app.logs.forget(&litter);
    app.archives.forget(&litter);
    Ok(litter)
}
