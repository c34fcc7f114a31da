//! `slotwise delete`

use anyhow::anyhow;
use serde_json::json;
use slotwise_api::RunSummary;

use crate::failure::Result;
use crate::login;
use crate::output::{Output, print};

#[derive(clap::Args)]
pub struct Args {
    /// The runs' ids, such as train-3
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

pub async fn run(args: Args, output: Output) -> Result {
    let api = login::connect()?;
    // All are looked up first, so that one mistyped id deletes nothing.
    let mut runs: Vec<RunSummary> = Vec::new();
    for id in args.ids {
        let run = api.run(&id.into()).await?.summary;
        if !run.status.has_ended() {
            return Err(anyhow!("{} has not ended; cancel it first", run.id).into());
        }
        runs.push(run);
    }
    // A restart has to go before the run whose results it keeps.
    runs.sort_by(|a, b| (b.submitted_at, &b.id).cmp(&(a.submitted_at, &a.id)));
    runs.dedup_by(|a, b| a.id == b.id);
    for run in &runs {
        api.delete_run(&run.id).await?;
        if !output.json {
            print(format!("Deleted {}", run.id));
        }
    }
    if output.json {
        output.print_json(&json!({ "deleted": Vec::from_iter(runs.iter().map(|run| &run.id)) }));
    }
    Ok(())
}
