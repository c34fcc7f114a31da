//! How a command fails, and the exit status that says so.

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;
use slotwise_api::{Error, Problem, ProblemCode};
use slotwise_spec::{Diagnostic, LocatedDiagnostic, locate};

use crate::diagnostics::{print_located, tally};
use crate::output::{ERROR, Output};
use crate::text_file::Unreadable;

pub type Result<T = ()> = std::result::Result<T, Failure>;

const FAULTY: u8 = 1;
const USAGE: u8 = 2;
const SERVER: u8 = 3;

#[derive(Debug)]
pub enum Failure {
    /// The job or file is at fault, and the command has already said how.
    Shown,
    /// A command in a task has ended with this status, and has said what there is to say.
    Status(u8),
    /// A file has errors.
    Invalid {
        name: String,
        text: String,
        diagnostics: Vec<LocatedDiagnostic>,
    },
    /// The job, a file or this machine is at fault.
    Local(anyhow::Error),
    Usage(String),
    /// There is no server to ask, or it will not have this agent.
    NoServer(String),
    Server(Error),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Local(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Server(error)
    }
}

impl From<slotwise_server::Error> for Failure {
    fn from(error: slotwise_server::Error) -> Self {
        Self::Local(error.into())
    }
}

impl From<slotwise_agent::Error> for Failure {
    fn from(error: slotwise_agent::Error) -> Self {
        use slotwise_agent::Error::{BadToken, NoToken, OtherCluster, Refused};
        match error {
            BadToken | NoToken => Self::Usage(error.to_string()),
            OtherCluster | Refused(_) => Self::NoServer(error.to_string()),
            error => Self::Local(error.into()),
        }
    }
}

impl From<Unreadable> for Failure {
    fn from(file: Unreadable) -> Self {
        Self::invalid(&file.path, &file.text, &[*file.diagnostic])
    }
}

impl Failure {
    pub fn invalid(path: &Path, text: &str, diagnostics: &[Diagnostic]) -> Self {
        Self::Invalid {
            name: path.display().to_string(),
            text: text.to_owned(),
            diagnostics: locate(text, diagnostics),
        }
    }

    /// In JSON, every failure has the `code` and `message` of the API's own.
    pub fn report(self, output: Output) -> ExitCode {
        let brief = |code: &str, message: String| json!({ "code": code, "message": message });
        let (status, report) = match self {
            Self::Shown => return ExitCode::from(FAULTY),
            Self::Status(status) => return ExitCode::from(status),
            Self::Invalid { name, text, diagnostics } => {
                if !output.json {
                    print_located(&name, &text, &diagnostics);
                }
                let message = format!("{name} is not valid: {}", tally(&diagnostics));
                (
                    FAULTY,
                    json!(Problem { diagnostics, ..Problem::new(ProblemCode::Invalid, message) }),
                )
            }
            Self::Local(error) => {
                (FAULTY, brief("failed", slotwise_server::with_causes(error.as_ref())))
            }
            Self::Usage(message) => (USAGE, brief("usage", message)),
            Self::NoServer(message) => (SERVER, brief("no_server", message)),
            Self::Server(Error::Refused(problem)) => {
                let is_the_job = matches!(
                    problem.code,
                    ProblemCode::Invalid | ProblemCode::NeverFits | ProblemCode::TooLarge
                );
                (if is_the_job { FAULTY } else { SERVER }, json!(problem))
            }
            Self::Server(error) => (SERVER, brief("no_server", error.to_string())),
        };
        if output.json {
            output.print_json(&report);
        }
        anstream::eprintln!(
            "{ERROR}error{ERROR:#}: {}",
            report["message"].as_str().unwrap_or_default()
        );
        ExitCode::from(status)
    }
}
