//! `slotwise portal`

use slotwise_api::NewSignInLink;

use crate::failure::Result;
use crate::login;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Make the link for another user (admins only)
    #[arg(long)]
    user: Option<String>,
}

pub async fn run(args: Args, output: Output) -> Result {
    let api = login::connect()?;
    let link = api.sign_in_link(&NewSignInLink { user: args.user.map(Into::into) }).await?;
    output.show(&link, |link| &link.url);
    Ok(())
}
