//! A user's drafts in the browser's storage.
//!
//! Each has a lasting entry of its own, and each tab also keeps a copy of the one that it has open.
//! Two tabs may have the same one open: whichever finds that the other has stored over it goes on
//! under a new id, so neither loses its work.

use serde::{Deserialize, Serialize};
use slotwise_api::from_json;
use slotwise_units::{Arrange, Timestamp, UserName};

use super::draft::Draft;
use crate::browser::Storage;

/// One more pushes the oldest out.
pub const MOST_DRAFTS: usize = 30;
/// Storing more than this at every keystroke would be felt.
const SLOW_BYTES: usize = 64 << 10;

pub struct Shelf {
    prefix: String,
    tab: InTab,
    /// The open draft has changes that are not in its lasting entry.
    is_behind: bool,
    last_bytes: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct InTab {
    /// This tab has changed the open draft, so its version must last.
    is_ours: bool,
    /// Drafts that were left while the lasting store would not take them.
    unsaved: Vec<Draft>,
}

impl Shelf {
    /// With the draft that this tab had open, or else the latest.
    pub fn open(user: &UserName) -> (Self, Option<Draft>) {
        let prefix = format!("slotwise.drafts/{user}/");
        let own = Storage::Tab.get(&prefix).and_then(|json| from_json(&json).ok());
        let (tab, open): (InTab, Option<Draft>) = own.unwrap_or_default();
        let shelf = Self { prefix, is_behind: tab.is_ours, tab, last_bytes: 0 };
        let open = open.or_else(|| shelf.all().into_iter().next());
        (shelf, open)
    }

    pub const fn is_slow(&self) -> bool {
        self.last_bytes > SLOW_BYTES
    }

    pub const fn note_change(&mut self) {
        (self.tab.is_ours, self.is_behind) = (true, true);
    }

    /// Returns whether the draft would outlast the tab.
    pub fn store(&mut self, draft: &mut Draft) -> bool {
        if self.tab.is_ours && !draft.is_untouched {
            let there = self.lasting(&self.key(&draft.id)).map(|there| there.saved_at);
            let is_taken = there.is_some_and(|there| there != draft.saved_at);
            if is_taken || draft.id.is_empty() {
                draft.id = new_id();
            }
            if is_taken || self.is_behind {
                self.is_behind = !self.write(draft, is_taken || there.is_none());
            }
        }
        let json = serde_json::to_string(&(&self.tab, &*draft)).unwrap_or_default();
        self.last_bytes = json.len();
        let in_tab = Storage::Tab.set(&self.prefix, &json);
        if !in_tab {
            // An older copy would be opened in place of the lasting one.
            Storage::Tab.remove(&self.prefix);
        }
        if draft.is_untouched { in_tab } else { !self.is_behind }
    }

    fn write(&self, draft: &mut Draft, is_new: bool) -> bool {
        let before = draft.saved_at;
        draft.saved_at = Timestamp((js_sys::Date::now() as u64).max(before.0 + 1));
        // A submission's key stays with the tab that sent it.
        let json = serde_json::to_string(&Draft { key: None, ..draft.clone() }).unwrap_or_default();
        let is_written = Storage::Lasting.set(&self.key(&draft.id), &json);
        if !is_written {
            draft.saved_at = before;
        } else if is_new {
            for oldest in self.all().iter().skip(MOST_DRAFTS) {
                Storage::Lasting.remove(&self.key(&oldest.id));
            }
        }
        is_written
    }

    /// `old` has just been stored, as far as it could be.
    pub fn switch(&mut self, old: &Draft, next: &Draft) {
        let is_kept = self.lasting(&self.key(&old.id)).is_some() && !self.is_behind;
        self.tab.unsaved.retain(|other| other.id != next.id);
        if !old.is_untouched && !is_kept {
            let saved_at = Timestamp(js_sys::Date::now() as u64);
            self.tab.unsaved.push(Draft { saved_at, ..old.clone() });
        }
        self.note_change();
    }

    /// The latest first.
    pub fn all(&self) -> Vec<Draft> {
        let keys = Storage::Lasting.keys().into_iter().filter(|key| key.starts_with(&self.prefix));
        let mut all: Vec<_> = keys.filter_map(|key| self.lasting(&key)).collect();
        all.retain(|draft| self.tab.unsaved.iter().all(|newer| newer.id != draft.id));
        all.extend(self.tab.unsaved.iter().cloned());
        all.arrange_by_key(|draft| std::cmp::Reverse(draft.saved_at));
        all
    }

    pub fn delete(&mut self, id: &str) {
        self.tab.unsaved.retain(|draft| draft.id != id);
        Storage::Lasting.remove(&self.key(id));
    }

    fn key(&self, id: &str) -> String {
        format!("{}{id}", self.prefix)
    }

    fn lasting(&self, key: &str) -> Option<Draft> {
        from_json(&Storage::Lasting.get(key)?).ok()
    }
}

/// It has only to differ from this user's others; it is no secret.
pub fn new_id() -> String {
    format!("{}-{:x}", js_sys::Date::now(), js_sys::Math::random().to_bits())
}
