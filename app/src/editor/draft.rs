//! What the user has typed and chosen, kept in the browser as it changes.

use leptos::ev;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use slotwise_api::{Submission, User};
use slotwise_units::{PoolName, Priority, RunId, TeamName, Timestamp, UserName};

use super::content::Content;
use super::shelf::Shelf;
use super::templates::Template;
use crate::browser;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    /// Empty until it is first stored.
    pub id: String,
    /// Also tells this tab whether another has stored it since.
    pub saved_at: Timestamp,
    pub content: Content,
    pub origin: Option<Origin>,
    /// It is as it came from a template, a link or a run, and so need not be kept.
    pub is_untouched: bool,
    /// The draft that it took the place of, until the user goes on to edit.
    pub replaced: Option<String>,
    /// `None` leaves it to the text, and then to the server's order.
    pub pool: Option<PoolName>,
    pub team: Option<TeamName>,
    pub priority: Priority,
    /// Set while a submission of exactly this draft may or may not have arrived.
    pub key: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Run(RunId),
    Link { id: String, author: UserName, team: Option<TeamName> },
    Template { team: TeamName, name: String, version: u32 },
}

impl Draft {
    pub fn opened(job: Submission, origin: Origin) -> Self {
        let (pool, team, priority) = (job.pool.clone(), job.team.clone(), job.priority);
        let (content, origin) = (job.into(), Some(origin));
        Self { content, origin, is_untouched: true, pool, team, priority, ..Self::default() }
    }

    /// Another job, for the same pool and team.
    pub fn followed_by(&self, content: Content) -> Self {
        let (pool, team) = (self.pool.clone(), self.team.clone());
        Self { content, pool, team, priority: self.priority, ..Self::default() }
    }
}

#[derive(Clone, Copy)]
pub struct KeptDraft {
    pub draft: RwSignal<Draft>,
    pub saved: Memo<bool>,
    /// Notified when another draft takes this one's place.
    pub switched: Trigger,
    set_saved: WriteSignal<bool>,
    shelf: StoredValue<Shelf>,
}

impl KeptDraft {
    /// A tab finds its own draft again, and a new tab starts from the one that changed last.
    pub fn open(otherwise: &Template) -> Self {
        let (shelf, found) = Shelf::open(&expect_context::<User>().name);
        let first = || Draft { content: otherwise.into(), is_untouched: true, ..Draft::default() };
        let (saved, set_saved) = signal(true);
        let saved = Memo::new(move |_| saved.get());
        let (draft, shelf) = (RwSignal::new(found.unwrap_or_else(first)), StoredValue::new(shelf));
        let kept = Self { draft, saved, switched: Trigger::new(), set_saved, shelf };

        Effect::new(move || {
            draft.track();
            let is_slow = shelf.read_value().is_slow();
            let store = move || kept.store();
            if is_slow { browser::after_a_pause(store) } else { browser::once_shown(store) }
        });
        // What waits for a pause must not be lost by leaving first.
        browser::on_window(ev::pagehide, move |_| kept.store());
        on_cleanup(move || kept.store());
        browser::on_window(ev::storage, move |event| {
            if event.key().is_some_and(|key| key.ends_with(&draft.read_untracked().id)) {
                kept.store();
            }
        });
        kept
    }

    fn store(self) {
        if let Some((mut shelf, mut draft)) =
            self.shelf.try_write_value().zip(self.draft.try_write_untracked())
        {
            self.set_saved.try_set(shelf.store(&mut draft));
        }
    }

    /// A changed draft is another submission, and must not be taken for a repeat of the last.
    pub fn change(self, change: impl FnOnce(&mut Draft)) {
        self.shelf.write_value().note_change();
        self.draft.update(|draft| {
            change(draft);
            (draft.key, draft.is_untouched) = (None, false);
        });
    }

    pub fn edit(self, change: impl FnOnce(&mut Content)) {
        self.change(|draft| {
            change(&mut draft.content);
            draft.replaced = None;
        });
    }

    /// Takes what the job's text box now holds. It also reports the changes that we made to it.
    pub fn type_text(self, text: String) {
        if self.draft.read_untracked().content.text != text {
            self.edit(|content| content.text = text);
        }
    }

    /// The draft that is there goes to the list of drafts. Trying one template after another still
    /// leads back to the user's own.
    pub fn replace(self, mut next: Draft) {
        self.store();
        let old = self.draft.get_untracked();
        next.replaced = if old.is_untouched { old.replaced } else { Some(old.id) };
        self.switch(next);
    }

    /// Goes on with one of [`Self::others`].
    pub fn resume(self, id: &str) {
        self.store();
        if let Some(draft) = self.others().into_iter().find(|draft| draft.id == id) {
            self.switch(Draft { replaced: None, ..draft });
        }
    }

    fn switch(self, next: Draft) {
        self.shelf.write_value().switch(&self.draft.read_untracked(), &next);
        self.draft.set(next);
        self.switched.notify();
    }

    /// The user's other drafts, the latest first.
    pub fn others(self) -> Vec<Draft> {
        let mut all = self.shelf.read_value().all();
        all.retain(|other| other.id != self.draft.read_untracked().id);
        all
    }

    pub fn delete(self, id: &str) {
        self.shelf.write_value().delete(id);
        // Storing it again may now succeed.
        self.draft.update(|draft| _ = draft.replaced.take_if(|replaced| replaced == id));
    }
}
