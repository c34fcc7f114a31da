//! Runs the real binary as users do: servers and agents as processes, commands against them.

mod certificates;
pub mod containers;
mod entering;
mod gate;
mod process;
mod services;
mod site;
mod terminal;
mod wheel;

use std::time::{Duration, Instant};

pub use gate::Gate;
pub use process::{Outcome, Process};
pub use services::Services;
pub use site::{BINARY, Site};
pub use terminal::Terminal;

/// Only a failing test waits this long, so it can be generous.
const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `condition` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut condition: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(30));
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
