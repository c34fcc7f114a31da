//! Keeps what is slow to work out, for as long as there is room.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use slotwise_units::Bytes;
use tokio::sync::{Mutex as Turn, OwnedMutexGuard};

const MOST_ENTRIES: usize = 256;

/// Callers take turns at an entry, so that it is worked out once however many ask at a time.
pub struct Recent<K, V> {
    /// The last used first.
    entries: Mutex<VecDeque<(K, Arc<Turn<V>>)>>,
    room: Bytes,
    weight: fn(&V) -> usize,
}

impl<K: PartialEq, V: Default> Recent<K, V> {
    /// What is in use is kept even past `room`.
    pub fn holding(room: Bytes, weight: fn(&V) -> usize) -> Self {
        Self { entries: Mutex::default(), room, weight }
    }

    pub async fn entry(&self, key: K) -> OwnedMutexGuard<V> {
        self.find(key).lock_owned().await
    }

    pub fn forget(&self, is_gone: impl Fn(&K) -> bool) {
        self.entries.lock().unwrap().retain(|(key, _)| !is_gone(key));
    }

    fn find(&self, key: K) -> Arc<Turn<V>> {
        let mut entries = self.entries.lock().unwrap();
        let position = entries.iter().position(|(known, _)| *known == key);
        let known = position.and_then(|position| entries.remove(position));
        let (mut held, mut count) = (0, 0);
        entries.retain(|(_, entry)| {
            let Ok(value) = entry.try_lock() else { return true };
            (held, count) = (held + (self.weight)(&value) as u64, count + 1);
            held <= self.room.0 && count < MOST_ENTRIES
        });
        let entry = known.map_or_else(Arc::default, |(_, entry)| entry);
        entries.push_front((key, entry.clone()));
        entry
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_longest_unused_gives_way() {
        let recent = Recent::<char, usize>::holding(Bytes(10), |weight| *weight);
        for key in ['a', 'b', 'c', 'a', 'd'] {
            *recent.entry(key).await = 4;
        }
        let kept: String = recent.entries.lock().unwrap().iter().map(|(key, _)| key).collect();
        assert_eq!(kept, "dac");
        assert_eq!(*recent.entry('c').await, 4);
        assert_eq!(*recent.entry('b').await, 0);
    }
}
