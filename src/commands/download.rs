//! `slotwise download`

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use futures_util::TryStreamExt;
use serde_json::json;
use slotwise_api::{RunView, paths};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::failure::Result;
use crate::log_printer::{Selection, label};
use crate::login::{self, Api};
use crate::output::{Output, note, progress};
use crate::table::moment;

/// A task's name cannot begin with `_`, so this never meets one.
const VOLUME_FOLDER: &str = "_volume";

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, such as train-3
    id: String,
    #[command(flatten)]
    selection: Selection,
    /// Only the shared volume
    #[arg(long, conflicts_with_all = ["task", "replica"])]
    volume: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Target {
    /// The folder to write to [default: one named for the id]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Write into a folder that is not empty, replacing files of the same name
    #[arg(long)]
    force: bool,
}

pub async fn run(args: Args, output: Output) -> Result {
    let api = login::connect()?;
    let run = api.run(&args.id.as_str().into()).await?;
    args.selection.check(&run)?;
    let archives = archives(&run, &args);
    let replicas = args.selection.of(&run).into_iter().filter(|_| !args.volume);
    let removed_at = replicas.filter_map(|it| it.attempts.last()?.output_removed_at).max();
    let removed = removed_at.map(|at| format!("outputs were removed on {}", moment(at)));
    if archives.is_empty() {
        let why = removed.as_deref().unwrap_or(match () {
            () if args.volume => "it has no shared volume, or that has been deleted",
            () if args.selection.task.is_some() => "that task has left no output on the server",
            () if run.summary.status.has_ended() => {
                "no task left files in {{output}} for the server to keep"
            }
            () => "no task has left an output yet",
        });
        return Err(anyhow!("{} has nothing to download: {why}", args.id).into());
    }
    if let Some(removed) = removed {
        note(format!("some {removed}"));
    }
    args.target.fetch(&api, &args.id, archives, output).await
}

/// Each with the folder that it goes in. What is asked for by name goes in the target itself.
fn archives(run: &RunView, args: &Args) -> Vec<(String, PathBuf)> {
    let is_whole_run =
        !args.volume && args.selection.task.is_none() && args.selection.replica.is_none();
    let replicas = if args.volume { Vec::new() } else { args.selection.of(run) };
    let within = |name: String| {
        if is_whole_run || replicas.len() > 1 { name.into() } else { PathBuf::new() }
    };
    let outputs = replicas.iter().filter_map(|replica| {
        let attempt = replica.attempts.last().filter(|attempt| !attempt.output_bytes.is_zero())?;
        Some((paths::output(attempt.id), within(label(run, replica))))
    });
    let volume = run.volume.iter().filter(|_| is_whole_run || args.volume);
    outputs
        .chain(volume.map(|id| (paths::volume_archive(id), within(VOLUME_FOLDER.to_owned()))))
        .collect()
}

impl Target {
    pub async fn fetch(
        &self,
        api: &Api,
        id: &str,
        archives: Vec<(String, PathBuf)>,
        output: Output,
    ) -> Result {
        let root = self.output.clone().unwrap_or_else(|| id.into());
        let archives: Vec<_> =
            archives.into_iter().map(|(path, within)| (path, root.join(within))).collect();
        let is_taken =
            |folder: &Path| folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if let Some((_, taken)) =
            archives.iter().find(|(_, folder)| !self.force && is_taken(folder))
        {
            return Err(anyhow!(
                "{} is not empty; choose another with --output, or add --force",
                taken.display()
            )
            .into());
        }
        for (path, folder) in &archives {
            unpack(api, path, folder.clone()).await?;
        }
        let folders: Vec<_> = archives.iter().map(|(_, folder)| folder.to_string_lossy()).collect();
        output.show(&json!({ "folders": folders }), |_| folders.join("\n"));
        Ok(())
    }
}

async fn unpack(api: &Api, path: &str, folder: PathBuf) -> Result {
    let (size, body) = api.download(path).await?;
    let body = StreamReader::new(body.map_err(io::Error::other));
    let reader = progress("Downloading", size).wrap_read(SyncIoBridge::new(body));
    let shown = folder.display().to_string();
    let unpacked = tokio::task::spawn_blocking(move || {
        std::fs::create_dir_all(&folder)?;
        let mut archive = tar::Archive::new(reader);
        archive.unpack(folder)?;
        // A transfer that broke off says so only at its very end.
        archive.into_inner().read_to_end(&mut Vec::new())
    });
    unpacked
        .await
        .context("the download crashed")?
        .with_context(|| format!("cannot download into {shown}"))?;
    Ok(())
}
