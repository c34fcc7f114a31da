//! Keeps a request and a removal from crossing.
//!
//! A request pins what it will refer to, then checks that it is still there, and lets go once its
//! reference is committed. A removal seizes what nobody has pinned, then checks that nothing refers
//! to it. It never waits for a pin, so a slow upload holds nobody up. Only the leader can commit, so
//! memory is enough.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use slotwise_units::RunKey;
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Run(RunKey),
    /// By its id.
    Folder(String),
}

pub type Pin = OwnedRwLockReadGuard<()>;
pub type Seizure = OwnedRwLockWriteGuard<()>;

#[derive(Default)]
pub struct Pins(Mutex<HashMap<Subject, Weak<RwLock<()>>>>);

impl Pins {
    pub async fn pin(&self, subject: Subject) -> Pin {
        self.lock_of(subject).read_owned().await
    }

    pub fn seize(&self, subject: Subject) -> Option<Seizure> {
        self.lock_of(subject).try_write_owned().ok()
    }

    fn lock_of(&self, subject: Subject) -> Arc<RwLock<()>> {
        let mut locks = self.0.lock().unwrap();
        if locks.len() == locks.capacity() {
            locks.retain(|_, lock| lock.strong_count() > 0);
        }
        let lock = locks.get(&subject).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(subject, Arc::downgrade(&lock));
        lock
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn what_is_pinned_cannot_be_seized_and_a_pin_waits_for_a_removal() {
        let (pins, run) = (Pins::default(), |key| Subject::Run(RunKey(key)));
        let both = (pins.pin(run(0)).await, pins.pin(run(0)).await);
        assert!((1..1000).all(|key| pins.seize(run(key)).is_some()));
        assert!(pins.0.lock().unwrap().len() < 20);
        assert!(pins.seize(run(0)).is_none());
        drop(both);
        let seized = pins.seize(run(0)).unwrap();
        assert!(pins.pin(run(0)).now_or_never().is_none());
        drop(seized);
        assert!(pins.pin(run(0)).now_or_never().is_some());
    }
}
