//! `slotwise pool`

mod change;
mod history;
mod report;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use slotwise_api::PoolSummary;
use slotwise_units::{PoolName, count};

use super::resource::shares;
use crate::failure::Result;
use crate::login::{self, Api};
use crate::output::Output;
use crate::table::{Table, listed, row};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the pools, with their platforms, quotas and what is used of each
    List,
    /// Print a pool's configuration as a file that `apply` takes (admins only)
    Get {
        #[command(flatten)]
        pool: Which,
        /// An earlier revision [default: the latest]
        #[arg(long, value_name = "N")]
        revision: Option<u64>,
    },
    /// Show how a pool or cluster file differs from the server's pools, and what applying it would do (admins only)
    Diff {
        file: PathBuf,
        /// As if the running work that it no longer allows were stopped
        #[arg(long)]
        stop: bool,
        /// Exit with 1 if there is a difference
        #[arg(long)]
        exit_code: bool,
    },
    /// Create or change the pools in a pool or cluster file, and show what that does (admins only)
    Apply {
        file: PathBuf,
        #[command(flatten)]
        terms: change::Terms,
    },
    /// List a pool's revisions, and what each changed (admins only)
    History {
        #[command(flatten)]
        pool: Which,
        /// How many revisions to show
        #[arg(short, long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..100))]
        count: u32,
    },
    /// Apply an earlier revision again, as a new one (admins only)
    Rollback {
        revision: u64,
        /// The pool [default: the first]
        #[arg(short, long)]
        pool: Option<String>,
        /// Only show what it would do
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        terms: change::Terms,
    },
    /// Delete a pool that has no nodes, volumes or unfinished runs (admins only)
    Delete { name: String },
    /// Save a pool's nodes and past runs as the files that `simulate` reads (admins only)
    Export {
        /// Where `cluster.yaml` and `jobs.jsonl` go
        folder: PathBuf,
        /// The pool [default: the first]
        #[arg(short, long)]
        pool: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Which {
    /// The pool [default: the first]
    #[arg(conflicts_with = "pool")]
    name: Option<String>,
    /// The same as giving the name bare
    #[arg(short, long)]
    pool: Option<String>,
}

pub async fn run(command: Command, output: Output) -> Result {
    match command {
        Command::List => output.show(&login::connect()?.pools().await?, |pools| table(pools)),
        Command::Get { pool, revision } => {
            let (api, pool) = connect(pool.name.or(pool.pool)).await?;
            history::get(&api, &pool, revision, output).await?;
        }
        Command::Diff { file, stop, exit_code } => {
            change::diff(&file, stop, exit_code, output).await?
        }
        Command::Apply { file, terms } => change::apply(&file, &terms, output).await?,
        Command::History { pool, count } => {
            let (api, pool) = connect(pool.name.or(pool.pool)).await?;
            history::list(&api, &pool, count, output).await?;
        }
        Command::Rollback { revision, pool, dry_run, terms } => {
            let (api, pool) = connect(pool).await?;
            let target = history::find(&api, &pool, revision).await?;
            change::roll_back(&api, target, dry_run, terms, output).await?;
        }
        Command::Delete { name } => {
            login::connect()?.delete_pool(&name.as_str().into()).await?;
            output.done(format!("Deleted pool {name}"));
        }
        Command::Export { folder, pool } => {
            export(&login::connect()?, pool, &folder, output).await?
        }
    }
    Ok(())
}

async fn connect(name: Option<String>) -> Result<(Api, PoolName)> {
    let api = login::connect()?;
    let pool = named_or_first(&api, name).await?;
    Ok((api, pool))
}

async fn named_or_first(api: &Api, name: Option<String>) -> Result<PoolName> {
    if let Some(name) = name {
        return Ok(name.into());
    }
    Ok(api.pools().await?.into_iter().next().map_or_else(|| "default".into(), |first| first.name))
}

async fn export(api: &Api, name: Option<String>, folder: &Path, output: Output) -> Result {
    let paths = ["cluster.yaml", "jobs.jsonl"].map(|file| folder.join(file));
    // They are made to be edited.
    if let Some(path) = paths.iter().find(|path| path.exists()) {
        return Err(anyhow!("{} exists; remove it or name another folder", path.display()).into());
    }
    let export = api.export_pool(&named_or_first(api, name).await?).await?;
    for (path, text) in paths.iter().zip([&export.cluster, &export.jobs]) {
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let [cluster, jobs] = paths.each_ref().map(|path| path.display());
    let count = count(export.jobs.lines().count(), "job");
    output.done(format!("Saved {count}. Try: slotwise simulate --cluster {cluster} --jobs {jobs}"));
    Ok(())
}

fn table(pools: &[PoolSummary]) -> String {
    let rows = pools.iter().map(|pool| {
        let platforms = pool.platforms.iter().map(|platform| {
            if pool.default_platform.as_ref() == Some(platform) {
                format!("{platform} (default)")
            } else {
                platform.to_string()
            }
        });
        let usage = &pool.usage;
        let nodes = format!("{}/{}", usage.nodes_online, usage.nodes);
        [
            row![pool.name, pool.status.as_str(), nodes],
            shares(usage.used, usage.total).split_off(1),
            row![listed(platforms)],
        ]
        .concat()
    });
    let overview = Table::new(
        &["Pool", "Status", "Nodes online", "CPU [#]", "Memory [Gi]", "GPU [#]", "Platforms"],
        rows,
    );
    let teams = pools.iter().flat_map(|pool| pool.teams.iter().map(move |team| (pool, team)));
    let quotas: Vec<_> = teams
        .filter_map(|(pool, team)| {
            Some(row![pool.name, team.name, team.used_gpu_millis, team.quota_gpu_millis?])
        })
        .collect();
    if quotas.is_empty() {
        return overview.to_string();
    }
    format!(
        "{overview}\n\n{}",
        Table::new(&["Pool", "Team", "GPU quota used", "GPU quota"], quotas)
    )
}
