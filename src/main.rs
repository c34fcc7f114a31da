//! The one binary: the server, the agent and the command line.

mod cluster_file;
mod commands;
mod diagnostics;
mod failure;
mod folders;
mod follow;
mod front;
mod job_args;
mod job_folder;
mod job_source;
mod log_printer;
mod login;
mod output;
mod portal;
mod quantities;
mod retry;
mod running_task;
mod service;
mod storage;
mod table;
mod template_name;

use std::process::ExitCode;

use clap::FromArgMatches;

fn main() -> ExitCode {
    if let Some(status) = slotwise_agent::helper_main() {
        return status;
    }
    let arguments = job_source::spread_assignments(std::env::args_os());
    let matches = commands::definition().get_matches_from(arguments);
    let cli = commands::Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let output = output::Output { json: cli.json };
    match cli.command.run(output) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(output),
    }
}
