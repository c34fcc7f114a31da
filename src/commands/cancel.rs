//! `slotwise cancel`

use serde::Serialize;
use slotwise_api::Status;
use slotwise_units::RunId;

use crate::failure::Result;
use crate::login;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The runs' ids, such as train-3
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

#[derive(Serialize)]
struct Canceled {
    id: RunId,
    /// Its status before the cancellation.
    was: Status,
}

pub async fn run(args: Args, output: Output) -> Result {
    let api = login::connect()?;
    // All are looked up first, so that one mistyped id cancels nothing.
    let mut runs = Vec::new();
    for id in args.ids.into_iter().map(RunId::from) {
        runs.push(Canceled { was: api.run(&id).await?.summary.status, id });
    }
    // Waiting runs first, or they would start in the room that the running ones leave.
    let mut order: Vec<_> = runs.iter().collect();
    order.sort_by_key(|run| run.was);
    for run in order {
        api.cancel(&run.id).await?;
    }
    output.show(&runs, |runs| {
        let line = |Canceled { id, was }: &Canceled| {
            if was.has_ended() {
                format!("{id} had ended already: {was}")
            } else {
                format!("Canceled {id}")
            }
        };
        runs.iter().map(line).collect::<Vec<_>>().join("\n")
    });
    Ok(())
}
