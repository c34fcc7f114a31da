//! `slotwise pool diff`, `apply` and `rollback`

use std::path::Path;

use serde::Serialize;
use slotwise_api::{Error, PoolChange, PoolDraft, PoolRevision, Problem, ProblemCode};
use slotwise_plan::what_if::{Replay, WhatIf};
use slotwise_plan::{MAX_FILE_BYTES, PoolConfig, read_pool, read_pools};
use slotwise_units::PoolName;

use super::history::{find, heading, split_heading};
use super::report;
use crate::cluster_file;
use crate::failure::{Failure, Result};
use crate::login::{self, Api};
use crate::output::{self, Output};
use crate::table::moment;
use crate::text_file::read_text;

#[derive(clap::Args)]
pub struct Terms {
    /// Why, for the history
    #[arg(short = 'm', long)]
    note: Option<String>,
    /// Also stop the running work that it no longer allows, which `diff` names
    #[arg(long)]
    stop: bool,
    /// Refuse unless this is still the latest revision. A file from `get` names its own
    #[arg(long, value_name = "N")]
    if_revision: Option<u64>,
}

/// One pool of a file, beside the server's.
#[derive(Serialize)]
struct Comparison {
    pool: PoolName,
    differs: bool,
    what_if: Option<WhatIf>,
    replay: Option<Replay>,
    /// Once it has been applied.
    revision: Option<u64>,
    #[serde(skip)]
    latest: Option<PoolRevision>,
    /// As it would be stored.
    #[serde(skip)]
    text: String,
}

impl Comparison {
    /// A pool of a cluster file has no `text` of its own, so only its values count.
    async fn of(api: &Api, config: &PoolConfig, text: Option<&str>, stop: bool) -> Result<Self> {
        let latest = match api.pool(&config.name).await {
            Err(error) if error.code() == Some(ProblemCode::NotFound) => None,
            found => Some(found?),
        };
        let differs = latest.as_ref().is_none_or(|latest| match text {
            Some(text) => !latest.text.lines().eq(text.lines()),
            None => latest.config != *config,
        });
        let text = text.map_or_else(|| config.to_yaml(), str::to_owned);
        let what_if = match differs && latest.is_some() {
            true => Some(api.what_if(&config.name, &PoolDraft { text: text.clone(), stop }).await?),
            false => None,
        };
        Ok(Self {
            pool: config.name.clone(),
            differs,
            what_if,
            replay: None,
            revision: None,
            latest,
            text,
        })
    }

    async fn add_replay(&mut self, api: &Api) -> Result {
        if self.what_if.as_ref().is_some_and(|it| !it.changes.is_empty()) {
            let draft = PoolDraft { text: self.text.clone(), stop: false };
            self.replay = Some(api.replay(&self.pool, &draft).await?);
        }
        Ok(())
    }

    fn print(&self, stop: bool, applying: bool, output: Output) {
        if self.differs && !output.json {
            let (title, old) = match &self.latest {
                Some(it) => {
                    (format!("Pool {}, from revision {}", self.pool, it.revision), &*it.text)
                }
                None => (format!("Pool {} is new", self.pool), ""),
            };
            let mut parts = vec![report::diff(&title, old, &self.text)];
            parts.extend(self.what_if.as_ref().map(|it| report::what_if(it, stop, applying)));
            parts.extend(self.replay.as_ref().and_then(report::replay));
            output::print(parts.join("\n\n") + "\n");
        }
    }

    async fn apply(&mut self, api: &Api, terms: &Terms, output: Output) -> Result<PoolRevision> {
        self.print(terms.stop, true, output);
        if terms.stop && !self.differs {
            output::note(
                "`--stop` stops only what a change no longer allows, and this is no change",
            );
        }
        let before = self.latest.as_ref().map_or(0, |latest| latest.revision);
        let change = PoolChange {
            text: Some(self.text.clone()),
            config: None,
            base_revision: Some(before),
            note: terms.note.clone(),
            stop: self.what_if.iter().filter(|_| terms.stop).flat_map(WhatIf::stops).collect(),
        };
        let after = match &self.latest {
            Some(latest) if !self.differs => latest.clone(),
            _ => api.apply_pool(&self.pool, &change).await?,
        };
        self.revision = Some(after.revision);
        Ok(after)
    }

    fn outcome(&self) -> String {
        let (name, revision) = (&self.pool, self.revision.unwrap_or_default());
        match self.latest {
            None => format!("Created pool {name}"),
            Some(_) if self.differs => format!("Pool {name} is now at revision {revision}"),
            Some(_) => format!("Pool {name} is unchanged, at revision {revision}"),
        }
    }

    /// Refuses to replace a revision that the file's writer may not have seen. Where nothing says
    /// which they saw, that is one by somebody else.
    async fn guard(&self, api: &Api, seen: Option<u64>) -> Result {
        let Some(latest) = self.latest.as_ref().filter(|_| self.differs) else { return Ok(()) };
        let PoolRevision { revision, author, created_at, config, .. } = latest;
        let is_untouched = *revision == 1 && *config == PoolConfig::new(self.pool.clone());
        let problem = match seen {
            Some(seen) if seen == *revision => return Ok(()),
            None if is_untouched || api.me().await?.name == *author => return Ok(()),
            Some(seen) => format!("this change was made to revision {seen}"),
            None => "this change does not say which revision it was made to".to_owned(),
        };
        let mut message = format!(
            "pool {} is at revision {revision}, by {author} on {}, and {problem}. Nothing was applied. \
             Take in what you want to keep, and apply it with `--if-revision {revision}`",
            self.pool,
            moment(*created_at),
        );
        if let Ok(base) = find(api, &self.pool, seen.unwrap_or(revision - 1)).await {
            let title = format!("Changed since revision {}", base.revision);
            let lines = report::diff(&title, &base.text, &latest.text);
            message += &format!("\n\n{}", anstream::adapter::strip_str(&lines));
        }
        Err(Error::Refused(Problem::new(ProblemCode::Conflict, message)).into())
    }
}

struct PoolFile {
    configs: Vec<PoolConfig>,
    /// Without its heading. `None` for a cluster file.
    text: Option<String>,
    seen: Option<u64>,
}

impl PoolFile {
    fn read(path: &Path) -> Result<Self> {
        let whole = read_text(path, MAX_FILE_BYTES)?.text;
        let configs = cluster_file::accept(path, &whole, read_pools(&whole))?;
        let (seen, text) = split_heading(&whole);
        let text = read_pool(text).value.map(|_| text.to_owned());
        Ok(Self { configs, seen: seen.filter(|_| text.is_some()), text })
    }

    async fn compare(&self, api: &Api, stop: bool) -> Result<Vec<Comparison>> {
        let mut all = Vec::new();
        for config in &self.configs {
            all.push(Comparison::of(api, config, self.text.as_deref(), stop).await?);
        }
        Ok(all)
    }
}

async fn preview(api: &Api, all: &mut [Comparison], stop: bool, output: Output) -> Result {
    for comparison in all.iter_mut() {
        comparison.add_replay(api).await?;
        comparison.print(stop, false, output);
    }
    if output.json {
        output.print_json(&all);
    }
    Ok(())
}

pub async fn diff(path: &Path, stop: bool, exit_code: bool, output: Output) -> Result {
    let (file, api) = (PoolFile::read(path)?, login::connect()?);
    let mut all = file.compare(&api, stop).await?;
    preview(&api, &mut all, stop, output).await?;
    if exit_code && all.iter().any(|it| it.differs) { Err(Failure::Shown) } else { Ok(()) }
}

pub async fn apply(path: &Path, terms: &Terms, output: Output) -> Result {
    let (file, api) = (PoolFile::read(path)?, login::connect()?);
    let mut all = file.compare(&api, terms.stop).await?;
    for comparison in &all {
        comparison.guard(&api, terms.if_revision.or(file.seen)).await?;
    }
    for comparison in &mut all {
        let after = comparison.apply(&api, terms, output).await?;
        // Or the next change to the same file would be taken for one made to the old revision.
        if file.seen.is_some_and(|seen| seen != after.revision) && path.is_file() {
            output::note(match std::fs::write(path, heading(&after) + &comparison.text) {
                Ok(()) => format!(
                    "the first line of {} now names revision {}",
                    path.display(),
                    after.revision
                ),
                Err(error) => {
                    format!("cannot update the first line of {}: {error}", path.display())
                }
            });
        }
    }
    output.show(&all, |all| all.iter().map(Comparison::outcome).collect::<Vec<_>>().join("\n"));
    Ok(())
}

pub async fn roll_back(
    api: &Api,
    to: PoolRevision,
    dry_run: bool,
    mut terms: Terms,
    output: Output,
) -> Result {
    let mut all = [Comparison::of(api, &to.config, Some(&to.text), terms.stop).await?];
    if dry_run {
        return preview(api, &mut all, terms.stop, output).await;
    }
    if terms.if_revision.is_some() {
        all[0].guard(api, terms.if_revision).await?;
    }
    terms.note.get_or_insert_with(|| format!("Rolled back to revision {}", to.revision));
    all[0].apply(api, &terms, output).await?;
    output.show(&all, |all| all[0].outcome());
    Ok(())
}
