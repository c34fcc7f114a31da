//! `slotwise restart`

use super::submit::Waiting;
use crate::failure::Result;
use crate::login;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, such as train-3
    id: String,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(args: Args, output: Output) -> Result {
    let api = login::connect()?;
    let submitted = api.restart(&args.id.into()).await?;
    args.waiting.see_through(&api, submitted, output).await
}
