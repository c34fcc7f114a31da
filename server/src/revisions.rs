//! From what an admin sent to a pool's revision, or to what it would do.

use std::sync::Arc;

use slotwise_api::{PoolChange, PoolDraft, PoolRevision};
use slotwise_plan::what_if::{self, REPLAY_SPAN, REPLAY_STEPS, Replay, WhatIf};
use slotwise_plan::{FORECAST_STEPS, PoolConfig, read_pool};
use slotwise_spec::locate;
use slotwise_units::PoolName;

use crate::admission::not_valid;
use crate::app::{App, off_thread};
use crate::control::{PoolCopy, Revision};
use crate::error::{Refusal, Result};
use crate::store::Account;

const LONGEST_NOTE: usize = 200;
const START_NOTE: &str = "Applied as the server started";

impl TryFrom<PoolChange> for Revision {
    type Error = Refusal;

    fn try_from(change: PoolChange) -> Result<Self> {
        let note = change.note.map(|note| note.replace(char::is_control, " ").trim().to_owned());
        if note.as_ref().is_some_and(|note| note.chars().count() > LONGEST_NOTE) {
            return Err(Refusal::invalid(format!("a note has at most {LONGEST_NOTE} characters")));
        }
        // One kind of line end, so that a file from another system is not a change of every line.
        let text =
            change.text.map(|text| text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
        let config = match (&text, change.config) {
            (Some(text), None) => read(text)?,
            // The text that is written from it has a limit, and must be readable again.
            (None, Some(config)) => read(&config.to_yaml())?,
            _ => return Err(Refusal::bad_request("a change has either `text` or `config`")),
        };
        let note = note.filter(|note| !note.is_empty());
        Ok(Self { config, text, base: change.base_revision, note, stop: change.stop })
    }
}

fn read(text: &str) -> Result<PoolConfig> {
    let reading = read_pool(text);
    reading.value.ok_or_else(|| not_valid("the pool file", locate(text, &reading.diagnostics)))
}

pub fn check_pool_name(path: &PoolName, config: &PoolConfig) -> Result<()> {
    if config.name == *path {
        return Ok(());
    }
    Err(Refusal::invalid(format!(
        "this is pool {path}, and the configuration names {}",
        config.name
    )))
}

pub async fn apply(app: &App, change: Revision, author: Account) -> Result<Arc<PoolRevision>> {
    // A change that has lost to another leaves no teams behind.
    let checked = app.control.call(|control, _| control.check_revision(&change).map(|_| change));
    let change = checked.await??;
    let teams: Vec<_> = change.config.teams.iter().map(|team| team.name.clone()).collect();
    app.store.add_teams(&teams).await?;
    app.share_teams().await?;
    app.control.call(move |control, now| control.apply_pool(change, &author, now)).await?
}

/// Only if it has changed since it was last applied, so that a restart keeps what admins have done.
pub async fn apply_at_start(app: &App, config: PoolConfig, admin: Account) -> Result<()> {
    let last = app.store.last_revision_noted(&config.name, START_NOTE).await?;
    if last.is_some_and(|last| last.config == config) {
        return Ok(());
    }
    let change = Revision { note: Some(START_NOTE.to_owned()), ..Revision::from(config) };
    let applied = apply(app, change, admin).await?;
    if applied.revision > 1 {
        let (pool, revision) = (&applied.config.name, applied.revision);
        tracing::warn!("pool {pool} is as its cluster file now has it, at revision {revision}");
    }
    Ok(())
}

pub async fn copy(app: &App, pool: PoolName) -> Result<PoolCopy> {
    let mut copy =
        app.control.call(move |control, now| control.copy_for_admin(&pool, now)).await??;
    copy.inventory.users = app.store.user_names().await?;
    Ok(copy)
}

async fn with_draft(app: &App, pool: PoolName, text: String) -> Result<(PoolCopy, PoolConfig)> {
    let draft = off_thread(move || read(&text)).await??;
    check_pool_name(&pool, &draft)?;
    Ok((copy(app, pool).await?, draft))
}

pub async fn what_if(
    app: &App,
    pool: PoolName,
    PoolDraft { text, stop }: PoolDraft,
) -> Result<WhatIf> {
    let (copy, draft) = with_draft(app, pool, text).await?;
    app.forecast(move || what_if::what_if(copy.today(), &draft, stop, FORECAST_STEPS)).await
}

pub async fn replay(app: &App, pool: PoolName, text: String) -> Result<Replay> {
    let (PoolCopy { latest, inventory, now, .. }, draft) = with_draft(app, pool, text).await?;
    let since = now - REPLAY_SPAN;
    // One run more than the steps can pay for, so that the replay knows when it is not whole.
    let history = app.store.history(&draft.name, Some(since), REPLAY_STEPS as u32 + 1, now).await?;
    app.forecast(move || {
        what_if::replay(
            &latest.config,
            &draft,
            &inventory.nodes,
            &history.into_jobs(),
            REPLAY_STEPS,
        )
    })
    .await
}
