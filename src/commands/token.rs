//! `slotwise token`

use slotwise_api::NewToken;
use slotwise_units::Seconds;

use crate::failure::Result;
use crate::login;
use crate::output::Output;
use crate::quantities::duration;
use crate::table::{Table, moment, row};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an API token and print it, this once
    Create {
        /// What it is for, such as `laptop`
        name: String,
        /// Make it for another user (admins only)
        #[arg(long)]
        user: Option<String>,
        /// How long it lasts
        #[arg(long, value_name = "TIME", default_value = "90d", value_parser = duration)]
        expires: Seconds,
        /// Let it last until it is deleted
        #[arg(long, conflicts_with = "expires")]
        no_expiry: bool,
    },
    /// List your API tokens
    List {
        /// List another user's (admins only)
        #[arg(long)]
        user: Option<String>,
    },
    /// Delete one of your API tokens
    Delete {
        name: String,
        /// Delete another user's (admins only)
        #[arg(long)]
        user: Option<String>,
    },
}

pub async fn run(command: Command, output: Output) -> Result {
    let api = login::connect()?;
    match command {
        Command::Create { name, user, expires, no_expiry } => {
            let request = NewToken {
                name,
                user: user.map(Into::into),
                expires_in_s: (!no_expiry).then_some(expires),
            };
            output.show(&api.create_token(&request).await?, |issued| issued.token.clone());
        }
        Command::List { user } => output.show(&api.tokens(user.map(Into::into)).await?, |tokens| {
            let or_never = |at: Option<_>| at.map_or_else(|| "never".to_owned(), moment);
            let rows = tokens.iter().map(|token| {
                row![
                    token.name,
                    moment(token.created_at),
                    or_never(token.expires_at),
                    or_never(token.last_used_at)
                ]
            });
            Table::new(&["Token", "Created", "Expires", "Last used"], rows)
        }),
        Command::Delete { name, user } => {
            api.delete_token(&name, user.map(Into::into)).await?;
            output.done(format!("Deleted token {name}"));
        }
    }
    Ok(())
}
