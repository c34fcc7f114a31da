//! One spell of leading, and whether it still lasts.

use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

use crate::store::{Error, Result};

/// By default it lasts until it is ended, as on SQLite, where the data folder's lock keeps others out.
#[derive(Clone, Default)]
pub struct Term(watch::Sender<State>);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Open,
    Until(Deadline),
    Over,
}

/// By two clocks: one stops while the machine is suspended, and the other can be set back.
#[derive(Clone, Copy)]
pub struct Deadline(Instant, SystemTime);

impl Deadline {
    pub fn after(length: Duration) -> Self {
        Self(Instant::now() + length, SystemTime::now() + length)
    }

    pub fn has_passed(self) -> bool {
        Instant::now() >= self.0 || SystemTime::now() >= self.1
    }
}

impl Term {
    /// Succeeds at a moment when no other server can be leading. If the lease has run out, as after
    /// a pause, this waits to hear whether it can be renewed.
    pub async fn confirm(&self) -> Result<()> {
        let is_known = |state: &State| !matches!(state, State::Until(end) if end.has_passed());
        match self.0.subscribe().wait_for(is_known).await.as_deref() {
            Ok(State::Open | State::Until(_)) => Ok(()),
            Ok(State::Over) | Err(_) => Err(Error::Superseded),
        }
    }

    pub fn extend(&self, end: Deadline) {
        self.0.send_modify(|state| {
            if !matches!(state, State::Over) {
                *state = State::Until(end);
            }
        });
    }

    pub fn end(&self) {
        self.0.send_replace(State::Over);
    }

    pub async fn ended(&self) {
        let _ = self.0.subscribe().wait_for(|state| matches!(state, State::Over)).await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_lapsed_term_holds_its_callers_until_it_is_renewed_or_over() {
        let term = Term::default();
        let confirmed = || term.confirm().now_or_never().map(|answer| answer.is_ok());
        let later = || Deadline::after(Duration::from_secs(3600));
        term.extend(Deadline::after(Duration::ZERO));
        assert_eq!(confirmed(), None);
        term.extend(later());
        assert_eq!(confirmed(), Some(true));
        term.end();
        term.extend(later());
        assert_eq!(confirmed(), Some(false));
    }
}
