//! `slotwise credential`

use std::collections::BTreeMap;
use std::fs;

use anyhow::Context;
use slotwise_api::{Credential, CredentialKind};
use slotwise_units::TeamName;

use crate::assignments::assignment;
use crate::failure::Result;
use crate::login;
use crate::output::Output;
use crate::table::{Table, listed, moment, or_dash, row};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The credentials of this team, which all of its runs may use, rather than your own
    #[arg(long, global = true)]
    team: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store a credential, replacing one of the same name
    Set(Set),
    /// List credentials, without their values
    List,
    /// Delete a credential
    Delete { name: String },
}

#[derive(clap::Args)]
pub struct Set {
    name: String,
    #[arg(value_name = "KEY=VALUE", value_parser = assignment)]
    values: Vec<(String, String)>,
    /// What it is used for
    #[arg(long = "type", value_enum, ignore_case = true, default_value_t = Kind::Generic)]
    kind: Kind,
    /// The same as giving the values bare
    #[arg(long, value_name = "KEY=VALUE", num_args = 1.., value_parser = assignment)]
    payload: Vec<(String, String)>,
    /// Read a value from a file, which keeps it out of the shell's history
    #[arg(long, value_name = "KEY=FILE", value_parser = assignment)]
    payload_file: Vec<(String, String)>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// Any keys, for a task's `credentials`
    Generic,
    /// registry, username, auth
    Registry,
    /// endpoint, access_key_id, access_key, and optionally region and override_url
    Data,
}

pub async fn run(args: Args, output: Output) -> Result {
    let api = login::connect()?;
    let team = args.team.map(TeamName::from);
    let list = async || match &team {
        Some(team) => api.team_credentials(team).await,
        None => api.credentials().await,
    };
    match args.command {
        Command::Set(set) => {
            let name = set.name.clone();
            api.set_credential(team.as_ref(), &name, &set.into_credential()?).await?;
            output.done(format!("Stored credential {name}"));
        }
        Command::List => output.show(&list().await?, |credentials| {
            let rows = credentials.iter().map(|found| {
                row![
                    found.name,
                    found.kind.as_str(),
                    listed(&found.keys),
                    or_dash(found.scope.as_ref()),
                    moment(found.updated_at)
                ]
            });
            Table::new(&["Credential", "Type", "Keys", "Used for", "Updated"], rows)
        }),
        Command::Delete { name } => {
            api.delete_credential(team.as_ref(), &name).await?;
            output.done(format!("Deleted credential {name}"));
        }
    }
    Ok(())
}

impl Set {
    fn into_credential(self) -> anyhow::Result<Credential> {
        let mut values: BTreeMap<_, _> = self.values.into_iter().chain(self.payload).collect();
        for (key, path) in self.payload_file {
            let text = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
            // An editor ends even a one-line token with a newline. A key of many lines needs its own.
            let line = text.trim_end_matches(['\r', '\n']);
            values.insert(key, if line.contains('\n') { text } else { line.to_owned() });
        }
        let kind = match self.kind {
            Kind::Generic => CredentialKind::Generic,
            Kind::Registry => CredentialKind::Registry,
            Kind::Data => CredentialKind::Data,
        };
        Ok(Credential { kind, values })
    }
}
