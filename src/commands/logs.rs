//! `slotwise logs`

use crate::failure::Result;
use crate::log_printer::{LogPrinter, Selection, Sink};
use crate::output::{Output, note};
use crate::table::plain;
use crate::{follow, login};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, such as train-3
    id: String,
    #[command(flatten)]
    selection: Selection,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
}

pub async fn run(args: Args, output: Output) -> Result {
    let (api, id) = (login::connect()?, args.id.into());
    let run = api.run(&id).await?;
    args.selection.check(&run)?;
    if run.summary.started_at.is_none() && !run.summary.status.has_ended() {
        note(format!(
            "{id} has not started: {}",
            plain(run.reason.as_deref().unwrap_or("it is queued"))
        ));
    }
    let mut printer =
        LogPrinter::new(args.selection, if output.json { Sink::Json } else { Sink::Stdout });
    if args.follow {
        return follow::to_end(&api, &id, Some(printer), |_| {}).await.map(drop);
    }
    printer.print_run(&api, &run).await?;
    printer.finish();
    Ok(())
}
