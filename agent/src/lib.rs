//! Discovers a node's hardware, and runs and supervises its tasks.
//!
//! The server says which attempts should exist. `state` decides what follows from that, with no
//! I/O; `shell` carries its decisions out, with one `attempt` worker each. A command runs under a
//! `supervisor`, a detached process that keeps its output and its exit status on disk, so that it
//! does not matter to a task whether the agent is there. `discovery` finds the hardware, and
//! `health` decides which GPUs are fit for work. The parts with no I/O are public, so that the
//! server's simulation can drive them. On `kubernetes` each worker has a Pod to itself.

mod admission;
mod attempt;
mod backoff;
mod config;
mod connection;
mod dependencies;
mod discovery;
mod errands;
mod error;
mod files;
mod health;
mod housekeeping;
pub mod kubernetes;
mod lately;
mod lines;
mod offers;
pub mod outbox;
mod procfs;
mod rules;
mod runtime;
mod s3;
mod server;
mod shell;
pub mod state;
mod store;
mod supervisor;
mod tunnel;

use std::process::ExitCode;
use std::time::SystemTime;

pub use config::{Admission, CacheLimits, Config, Nodes, RuntimeChoice};
pub use discovery::this_machine;
pub use error::{Error, Failure};
pub use rules::read_rules;
pub use shell::run;
use slotwise_units::Timestamp;

/// This program, even after its file has been replaced by an upgrade.
const THIS_PROGRAM: &str = "/proc/self/exe";

/// Does the work of one of the agent's own re-executions of this program, if this process is one.
///
/// Call it first in `main`: the helpers fork, so no thread may exist yet.
pub fn helper_main() -> Option<ExitCode> {
    let mut arguments = std::env::args_os();
    match arguments.next()?.to_str()? {
        supervisor::NAME => Some(supervisor::main()),
        runtime::process::PROBE_NAME => Some(runtime::process::probe_main()),
        // Kubernetes has no way to set a program's name.
        _ if arguments.next()? == runtime::pod::tools::IN_POD => {
            let words = arguments.map(|word| word.to_string_lossy().into_owned());
            Some(kubernetes::sidecar::main(&words.collect::<Vec<_>>()))
        }
        _ => None,
    }
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

/// Runs file work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}
