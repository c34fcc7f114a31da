//! A fact about the machine that every task needs, and that seldom changes.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Far more time can pass between a task's preparation and its start, so a fresher look is no safer.
const GOOD_FOR: Duration = Duration::from_millis(250);

pub struct Lately<T>(Mutex<Option<(Instant, Arc<T>)>>);

impl<T> Default for Lately<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Lately<T> {
    /// What `look` gave a moment ago, or else gives now.
    pub fn get(&self, look: impl FnOnce() -> T) -> Arc<T> {
        let mut known = self.0.lock().unwrap();
        known.take_if(|(when, _)| when.elapsed() > GOOD_FOR);
        known.get_or_insert_with(|| (Instant::now(), look().into())).1.clone()
    }
}
