//! `slotwise resource add` and `slotwise resource token`

use std::path::PathBuf;

use slotwise_api::{
    JoinTokenState, JoinTokenView, NewJoinToken, agent_command, is_loopback_url, shell_word,
};
use slotwise_units::Seconds;

use super::labels;
use crate::assignments::assignment;
use crate::failure::Result;
use crate::login::{self, Api};
use crate::output::{Output, note};
use crate::private_file;
use crate::quantities::duration;
use crate::table::{Table, listed, moment, or_dash, row};

#[derive(clap::Args)]
pub struct AddArgs {
    /// The only pool that it may join [default: the one that the agent names, or the first]
    #[arg(short, long)]
    pool: Option<String>,
    /// Labels that platforms can match
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = assignment)]
    labels: Vec<(String, String)>,
    /// Give it no work until it is undrained
    #[arg(long)]
    drained: bool,
    /// Let any number of nodes join with the token
    #[arg(long)]
    reusable: bool,
    /// How long the token lasts, such as 30m or 7d [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    expires: Option<Seconds>,
    /// Write the token to this file, for the agent's --token-file, and do not print it
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// List the join tokens, with the nodes that joined with each
    List,
    /// Let no more nodes join with a token; those that have joined stay
    Revoke { id: String },
}

pub async fn add(api: &Api, args: AddArgs, output: Output) -> Result {
    let request = NewJoinToken {
        reusable: args.reusable,
        expires_in_s: args.expires,
        pool: args.pool.map(Into::into),
        labels: args.labels.into_iter().collect(),
        drained: args.drained,
    };
    let urls = login::current()?.url;
    let mut issued = api.create_join_token(&request).await?;
    // The leader knows only its own address, and the node must find its successors too.
    if urls.contains(',') && issued.server == api.url() {
        issued.server = urls;
    }
    let command = match &args.token_file {
        Some(file) => {
            if let Err(error) = private_file::write(file, &issued.token) {
                // Nobody has seen it, so it would only clutter the list.
                let _ = api.revoke_join_token(&issued.view.id).await;
                return Err(error.into());
            }
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            format!("{} --token-file {}", agent_command(&issued.server), shell_word(&name))
        }
        None => issued.command(),
    };
    let mut json = match args.token_file {
        Some(_) => serde_json::json!(issued.view),
        None => serde_json::json!(issued),
    };
    json["command"] = command.as_str().into();
    if !output.json {
        let which = if args.reusable { "each new node" } else { "the new node" };
        note(format!("Run this on {which}, before {}:", moment(issued.view.expires_at)));
    }
    output.show(&json, |_| &command);
    if !output.json && is_loopback_url(&issued.server) {
        note(
            "That address reaches the server from its own machine only. On another, give one that does.",
        );
    }
    Ok(())
}

pub async fn token(api: &Api, command: TokenCommand, output: Output) -> Result {
    match command {
        TokenCommand::List => output.show(&api.join_tokens().await?, |tokens| table(tokens)),
        TokenCommand::Revoke { id } => {
            api.revoke_join_token(&id).await?;
            output.done(format!("Revoked join token {id}"));
        }
    }
    Ok(())
}

fn table(tokens: &[JoinTokenView]) -> Table {
    const MOST_NAMED: usize = 3;
    let rows = tokens.iter().map(|token| {
        let state = match token.state {
            JoinTokenState::Valid if token.reusable => "reusable",
            JoinTokenState::Valid => "unused",
            JoinTokenState::Used => "used",
            JoinTokenState::Expired => "expired",
        };
        let nodes = match token.nodes.len() {
            ..=MOST_NAMED => listed(&token.nodes),
            count => format!("{count} nodes"),
        };
        let (pool, expiry) = (or_dash(token.pool.as_ref()), moment(token.expires_at));
        row![token.id, state, pool, labels(&token.labels), token.created_by, expiry, nodes]
    });
    Table::new(&["Token", "State", "Pool", "Labels", "Made by", "Expires", "Joined"], rows)
}
