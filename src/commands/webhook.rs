//! `slotwise webhook`

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use slotwise_api::{
    Delivery, Status, WEBHOOK_STATUSES, WebhookHosts, WebhookSettings, WebhookView,
};

use super::list::statuses;
use crate::failure::{Failure, Result};
use crate::login::{self, Api};
use crate::output::Output;
use crate::table::{facts, listed, moment, plain};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a team's webhook, and how its last message went
    Show { team: String },
    /// Set a team's webhook. What is left out stays as it is
    Set {
        team: String,
        /// A file that holds its URL, which is a secret and so is kept out of the shell's history
        #[arg(long, value_name = "FILE")]
        url_file: Option<PathBuf>,
        /// Tell of runs that reach these [default: all of them]
        #[arg(long, value_name = "STATUS", value_delimiter = ',', ignore_case = true, value_parser = statuses(&WEBHOOK_STATUSES))]
        on: Option<Vec<Status>>,
    },
    /// Send a test message
    Test { team: String },
    /// Delete a team's webhook
    Delete { team: String },
    /// List the hosts that webhooks may be on. Only admins can change them
    Hosts {
        /// Such as hooks.slack.com, or http://chat.internal:8065
        #[arg(long, value_name = "HOST")]
        allow: Vec<String>,
        /// Allow this one no longer
        #[arg(long, value_name = "HOST")]
        withdraw: Vec<String>,
    },
}

pub async fn run(command: Command, output: Output) -> Result {
    let api = login::connect()?;
    match command {
        Command::Show { team } => {
            let webhook = api.webhook(&team.as_str().into()).await?;
            output.show(&webhook, |webhook| {
                webhook.as_ref().map_or(format!("Team {team} has no webhook."), describe)
            });
        }
        Command::Set { team, url_file, on } => {
            let read = |path: PathBuf| {
                std::fs::read_to_string(&path)
                    .with_context(|| format!("cannot read {}", path.display()))
            };
            let settings = WebhookSettings { url: url_file.map(read).transpose()?, statuses: on };
            api.set_webhook(&team.as_str().into(), &settings).await?;
            output.done(format!(
                "Set the webhook of team {team}; `slotwise webhook test {team}` tries it"
            ));
        }
        Command::Test { team } => {
            let delivery = api.test_webhook(&team.into()).await?;
            output.show(&delivery, outcome);
            if delivery.failure.is_some() {
                return Err(Failure::Shown);
            }
        }
        Command::Delete { team } => {
            api.delete_webhook(&team.as_str().into()).await?;
            output.done(format!("Deleted the webhook of team {team}"));
        }
        Command::Hosts { allow, withdraw } => {
            output.show(
                &hosts(&api, allow, &withdraw).await?,
                |allowed| match &allowed.hosts[..] {
                    [] => "No host is allowed.".to_owned(),
                    hosts => hosts.join("\n"),
                },
            );
        }
    }
    Ok(())
}

async fn hosts(api: &Api, allow: Vec<String>, withdraw: &[String]) -> Result<WebhookHosts> {
    let mut allowed = api.webhook_hosts().await?;
    if allow.is_empty() && withdraw.is_empty() {
        return Ok(allowed);
    }
    for host in withdraw {
        let is_it = |known: &String| known == host || known.strip_prefix("https://") == Some(host);
        let at = allowed.hosts.iter().position(is_it);
        let at = at.ok_or_else(|| {
            anyhow!("{host} is not on the list, which is: {}", listed(&allowed.hosts))
        })?;
        allowed.hosts.remove(at);
    }
    allowed.hosts.extend(allow);
    Ok(api.set_webhook_hosts(&allowed).await?)
}

fn describe(webhook: &WebhookView) -> String {
    facts([
        ("Host", Some(webhook.host.clone())),
        ("Tells of", Some(listed(&webhook.statuses))),
        ("Waiting", Some(webhook.waiting.to_string())),
        (
            "Last try",
            webhook.last.as_ref().map(|last| format!("{}. {}", moment(last.at), outcome(last))),
        ),
    ])
}

fn outcome(delivery: &Delivery) -> String {
    let failure = delivery.failure.as_deref();
    failure.map_or("Delivered".to_owned(), |cause| format!("Not delivered: {}", plain(cause)))
}
