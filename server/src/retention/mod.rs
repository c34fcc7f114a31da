//! How long things are kept, and what is said of those that were not.

mod pins;
mod sweep;

use std::collections::BTreeMap;

pub use pins::{Pin, Pins, Subject};
use slotwise_api::{Kept, ProblemCode, RetentionChange, RetentionRule, Role, Tally};
use slotwise_units::{Bytes, Day, RunId, RunKey, Seconds, Timestamp};
pub use sweep::run;
use tokio::sync::Notify;

use crate::app::App;
use crate::blobs::Blob;
use crate::error::{Refusal, Result};
use crate::model::Job;
use crate::store::{Account, Removals, Store};
use crate::{clock, metrics};

/// A draft in someone's browser may still name an upload. All else is kept for ever at first.
const UPLOADS_KEPT: Seconds = Seconds::days(30);
const LONGEST: Seconds = Seconds::days(100 * 365);

#[derive(Default)]
pub struct Retention {
    pub pins: Pins,
    /// Starts a sweep early.
    pub wake: Notify,
}

/// A kind that is not here is kept for ever.
struct Times(BTreeMap<Kept, Seconds>);

impl Times {
    async fn load(store: &Store) -> Result<Self> {
        Ok(Self([(Kept::Uploads, UPLOADS_KEPT)].into()).with(&store.retention().await?))
    }

    fn with(mut self, change: &RetentionChange) -> Self {
        for (&kind, &keep) in &change.keep_s {
            match keep {
                Some(keep) => self.0.insert(kind, keep),
                None => self.0.remove(&kind),
            };
        }
        self
    }

    /// What is from before this is due.
    fn cutoff(&self, kind: Kept, now: Timestamp) -> Option<Timestamp> {
        Some(now - *self.0.get(&kind)?)
    }
}

pub fn check(change: &RetentionChange) -> Result<()> {
    let is_odd = |keep: &Seconds| keep.is_zero() || *keep > LONGEST;
    match change.keep_s.iter().find(|(_, keep)| keep.as_ref().is_some_and(is_odd)) {
        Some((kind, _)) => Err(Refusal::invalid(format!(
            "{} can be kept from 1s to {LONGEST}, or for ever",
            kind.in_words()
        ))),
        None => Ok(()),
    }
}

/// The rules as they would be after `change`, counted by the conditions that a sweep uses.
pub async fn rules(
    store: &Store,
    change: &RetentionChange,
    now: Timestamp,
) -> Result<Vec<RetentionRule>> {
    let (times, mut rules) = (Times::load(store).await?.with(change), Vec::new());
    for kind in Kept::ALL {
        let goes_with_run = matches!(kind, Kept::Logs | Kept::Outputs | Kept::JobFolders);
        let with_run = times.cutoff(Kept::Runs, now).filter(|_| goes_with_run);
        let due = match times.cutoff(kind, now).max(with_run) {
            Some(cutoff) => store.tally(kind, Some(cutoff)).await?,
            None => Tally::default(),
        };
        let (keep_s, stored) = (times.0.get(&kind).copied(), store.tally(kind, None).await?);
        rules.push(RetentionRule { kind, keep_s, stored, due });
    }
    Ok(rules)
}

pub async fn delete_run(app: &App, account: &Account, id: &RunId) -> Result<()> {
    let head = app.controlled_run(id, account).await?;
    if head.summary.user != account.user.name && account.require(head.team, Role::Lead).is_err() {
        return Err(account.is_not("the run's submitter or a lead of its team"));
    }
    let _seized = app.retention.pins.seize(Subject::Run(head.key)).ok_or_else(|| {
        Refusal::unavailable(format!("{id} is being used or tidied just now; try again"))
    })?;
    if app.store.is_live(head.key).await? {
        return Err(Refusal::conflict(match head.summary.status.has_ended() {
            true => format!("a node has yet to confirm that it has stopped a task of {id}"),
            false => format!("{id} has not ended; cancel it first"),
        }));
    }
    if let Some((other, team, is_restart)) = app.store.dependant(head.key).await? {
        let other = if account.sees(team) { other.as_str() } else { "another team's run" };
        return Err(Refusal::conflict(match is_restart {
            true => format!("{other} is a restart that keeps results of {id}; delete that first"),
            false => format!("{other} takes an output of {id} as input, and has not ended"),
        }));
    }
    app.store.delete_runs(&[head.key], clock::now()).await?;
    metrics::note_removed(Kept::Runs, 1);
    app.retention.wake.notify_one();
    Ok(())
}

/// Fails if something was removed. `what` is such as "the log".
pub fn check_kept(what: &str, removed_at: Option<Timestamp>) -> Result<()> {
    let Some(at) = removed_at else { return Ok(()) };
    let message = format!("{what} was removed on {}, as past its retention time", Day::of(at));
    Err(Refusal::new(ProblemCode::Gone, message))
}

/// A restored database may list an output that was removed since, which must not pass for empty.
pub async fn check_whole(app: &App, output: &Blob, length: Bytes) -> Result<()> {
    if app.blobs.length(output).await? >= length {
        return Ok(());
    }
    Err(Refusal::new(ProblemCode::Gone, "the output is no longer in the server's store"))
}

/// Keeps the run as it is for as long as the pin is held, and says what it has lost already.
pub async fn pin_run(app: &App, run: RunKey) -> Result<(Pin, Removals)> {
    let pin = app.retention.pins.pin(Subject::Run(run)).await;
    let deleted = || Refusal::new(ProblemCode::Gone, "a run that it needs has been deleted");
    Ok((pin, app.store.removals(run).await?.ok_or_else(deleted)?))
}

/// Pins all that a restart of a run needs.
pub async fn pin_for_restart(app: &App, id: &RunId, key: RunKey, job: &Job) -> Result<Vec<Pin>> {
    let pinned = async {
        let (own, removals) = pin_run(app, key).await?;
        check_kept("its job folder", removals.folder)?;
        let mut pins = vec![own];
        let sources = job.inputs().map(|input| input.run).chain(job.reused.values().copied());
        for source in sources.collect::<std::collections::BTreeSet<_>>() {
            let (pin, removals) = pin_run(app, source).await?;
            check_kept("an output that it needs", removals.outputs)?;
            pins.push(pin);
        }
        Ok(pins)
    };
    pinned.await.map_err(|refusal: Refusal| match refusal.0.code {
        ProblemCode::Gone => Refusal::conflict(format!("{id} cannot be restarted: {refusal}")),
        _ => refusal,
    })
}
