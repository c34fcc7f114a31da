//! The commands, one a file.

mod admin;
mod agent;
mod audit;
mod cancel;
mod completions;
mod credential;
mod delete;
mod download;
mod examples;
mod exec;
mod list;
mod login;
mod logout;
mod logs;
mod pool;
mod port_forward;
mod portal;
mod preview;
mod query;
mod resource;
mod restart;
mod retention;
mod schema;
mod server;
mod simulate;
mod slots;
mod submit;
mod team;
mod template;
mod token;
mod up;
mod usage;
mod user;
mod validate;
mod volume;
mod webhook;
mod why;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};

use crate::failure::Result;
use crate::output::Output;

/// A self-hosted portal for a team's GPU machines.
#[derive(Parser)]
#[command(name = "slotwise", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print only JSON on standard output
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the server, the portal and this machine's agent
    Up(up::Args),
    /// Run the server and the portal, for agents on other machines to join
    Server(server::ServerArgs),
    /// Run tasks on this machine for a server
    Agent(agent::Args),
    #[command(flatten)]
    Job(JobCommand),
    /// Pools and their configuration
    #[command(subcommand)]
    Pool(pool::Command),
    /// Nodes and what is used of them
    #[command(subcommand)]
    Resource(resource::Command),
    /// Run the scheduler over a job list in simulated time; needs no server
    Simulate(simulate::Args),
    /// Show the slots that this machine, or a described one, would get; needs no server
    Slots(slots::Args),
    /// Show what your teams have held and spent, their budgets, and idle GPUs
    Usage(usage::Args),
    /// Messages to a team's chat when its runs start and end (leads only)
    #[command(subcommand)]
    Webhook(webhook::Command),
    /// Jobs that a team keeps for its members to start from
    #[command(subcommand)]
    Template(template::Command),
    /// Shared volumes
    #[command(subcommand)]
    Volume(volume::Command),
    /// Secrets for your tasks, images and S3 data
    Credential(credential::Args),
    /// Sign in to a server, by approving a code in any browser
    Login(login::Args),
    /// Forget the saved login, and delete the token that `login` made for it
    Logout,
    /// Print a link that signs a browser in to the portal
    Portal(portal::Args),
    /// API tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Teams, their members and invitations
    #[command(subcommand)]
    Team(team::Command),
    /// Users (admins only)
    #[command(subcommand)]
    User(user::Command),
    /// Show who changed what, and who signed in (admins only)
    Audit(audit::Args),
    /// Back up, restore or move a server's database; needs its storage, not a token
    #[command(subcommand)]
    Admin(admin::Command),
    /// How long logs, outputs, runs and the audit log are kept (admins only)
    #[command(subcommand)]
    Retention(retention::Command),
    /// Print a script with which a shell completes commands and flags
    Completions(completions::Args),
    /// The job commands, as OSMO spells them
    #[command(subcommand, hide = true)]
    Workflow(JobCommand),
}

#[derive(Subcommand)]
pub enum JobCommand {
    /// Check job files and show every problem; needs no server
    Validate(validate::Args),
    /// Print the job formats as a JSON Schema
    Schema(schema::Args),
    /// Show where a job would run, when it would start and what it would cost
    Preview(preview::Args),
    /// Submit a job and print its run's id
    Submit(submit::Args),
    /// List runs, newest first
    List(list::Args),
    /// Show a run, its tasks and why any waits or failed
    Query(query::Args),
    /// Show why a run waits, until when, and what would make it start sooner
    Why(why::Args),
    /// Print a run's output
    Logs(logs::Args),
    /// Stop runs, or take them out of the queue
    Cancel(cancel::Args),
    /// Run again the part of a run that did not complete
    Restart(restart::Args),
    /// Delete runs that have ended, with their logs, outputs and job folders
    Delete(delete::Args),
    /// Copy a run's outputs and shared volume to this machine
    Download(download::Args),
    /// Open a shell, or run a command, in a running task
    Exec(exec::Args),
    /// Reach a port of a running task, such as Jupyter's, from this machine
    PortForward(port_forward::Args),
}

/// [`Cli`], with the examples in its help.
pub fn definition() -> clap::Command {
    examples::attach(Cli::command())
}

impl Command {
    pub fn run(self, output: Output) -> Result {
        match self {
            Self::Up(args) => up::run(args, output),
            Self::Server(args) => server::run(args, output),
            Self::Agent(args) => agent::run(args),
            Self::Job(command) | Self::Workflow(command) => command.run(output),
            Self::Pool(command) => block_on(pool::run(command, output)),
            Self::Resource(command) => block_on(resource::run(command, output)),
            Self::Simulate(args) => simulate::run(args, output),
            Self::Slots(args) => block_on(slots::run(args, output)),
            Self::Usage(args) => block_on(usage::run(args, output)),
            Self::Webhook(command) => block_on(webhook::run(command, output)),
            Self::Completions(args) => completions::run(args, output),
            Self::Template(command) => block_on(template::run(command, output)),
            Self::Volume(command) => block_on(volume::run(command, output)),
            Self::Credential(command) => block_on(credential::run(command, output)),
            Self::Login(args) => block_on(login::run(args, output)),
            Self::Logout => block_on(logout::run(output)),
            Self::Portal(args) => block_on(portal::run(args, output)),
            Self::Token(command) => block_on(token::run(command, output)),
            Self::Team(command) => block_on(team::run(command, output)),
            Self::Admin(command) => block_on(admin::run(command, output)),
            Self::Audit(args) => block_on(audit::run(args, output)),
            Self::Retention(command) => block_on(retention::run(command, output)),
            Self::User(command) => block_on(user::run(command, output)),
        }
    }
}

impl JobCommand {
    fn run(self, output: Output) -> Result {
        match self {
            Self::Validate(args) => validate::run(args, output),
            Self::Schema(args) => schema::run(args, output),
            Self::Preview(args) => block_on(preview::run(args, output)),
            Self::Submit(args) => block_on(submit::run(args, output)),
            Self::List(args) => block_on(list::run(args, output)),
            Self::Query(args) => block_on(query::run(args, output)),
            Self::Why(args) => block_on(why::run(args, output)),
            Self::Logs(args) => block_on(logs::run(args, output)),
            Self::Cancel(args) => block_on(cancel::run(args, output)),
            Self::Restart(args) => block_on(restart::run(args, output)),
            Self::Delete(args) => block_on(delete::run(args, output)),
            Self::Download(args) => block_on(download::run(args, output)),
            Self::Exec(args) => block_on(exec::run(args)),
            Self::PortForward(args) => block_on(port_forward::run(args, output)),
        }
    }
}

/// A client makes one request at a time, so it needs no threads.
fn block_on(command: impl Future<Output = Result>) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.context("cannot set up for network requests")?.block_on(command)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_flags_conflict() {
        super::definition().debug_assert();
    }

    #[test]
    fn every_flag_says_what_it_is_for() {
        let mut commands = vec![super::definition()];
        while let Some(command) = commands.pop() {
            for flag in command.get_arguments().filter(|argument| !argument.is_positional()) {
                let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
                let explains = help.starts_with(char::is_alphabetic);
                assert!(explains, "{} {}", command.get_name(), flag.get_id());
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
