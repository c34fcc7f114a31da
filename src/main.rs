//! The one binary: the server, the agent and the command line.

mod assignments;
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
mod private_file;
mod quantities;
mod retry;
mod running_task;
mod service;
mod storage;
mod table;
mod template_name;
mod text_file;

use std::process::ExitCode;

use clap::FromArgMatches;

fn main() -> ExitCode {
    if let Some(status) = slotwise_agent::helper_main() {
        return status;
    }
    let arguments = assignments::spread_assignments(std::env::args_os());
    let matches = commands::definition().get_matches_from(arguments);
    let cli = commands::Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let output = output::Output { json: cli.json };
    match cli.command.run(output) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(output),
    }
}
