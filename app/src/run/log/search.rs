//! A search of a whole log, which the server makes a part at a time.

use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;
use slotwise_api::{LogMatches, LogSearch, MAX_SEARCH};
use slotwise_units::{AttemptId, Bytes};

use super::feed::{self, PACE};
use crate::parts::{Glyph, Icon};
use crate::{api, browser, words};

/// The search rests when it is this many matches ahead of the reader.
const AHEAD: usize = 5000;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Found {
    text: String,
    all: LogMatches,
    /// How long the log was known to be at the last request.
    asked_at: Bytes,
}

#[derive(Clone, Copy)]
pub struct Search {
    found: RwSignal<Found>,
    /// A position among the matches.
    pub current: RwSignal<usize>,
    pub text: Memo<String>,
    /// The current match.
    pub line: Memo<Option<u64>>,
    pub failure: ReadSignal<Option<String>>,
}

impl Search {
    pub fn start(id: AttemptId, length: Memo<Bytes>, text: RwSignal<String>) -> Self {
        let (found, current) = (RwSignal::new(Found::default()), RwSignal::new(0));
        let text = Memo::new(move |_| text.get());
        Effect::new(move || {
            found.set(Found { text: text.get(), ..Found::default() });
            current.set(0);
        });
        let failure = feed::keep_asking(Box::new(move || {
            let (so_far, asked_at) = (found.read(), length.get());
            let is_due = !so_far.all.done || asked_at > so_far.asked_at;
            if so_far.text.is_empty() || !is_due || so_far.all.lines.len() >= current.get() + AHEAD
            {
                return None;
            }
            let search = LogSearch { text: so_far.text.clone(), from: so_far.all.next };
            Some(Box::pin(async move {
                let more = api::client().log_matches(id, &search).await?;
                let pause = if more.done { PACE } else { Duration::ZERO };
                found.try_update(|found| found.add(&search, more, asked_at));
                Ok(pause)
            }))
        }));
        let line = Memo::new(move |_| found.read().all.lines.get(current.get()).copied());
        Self { found, current, text, line, failure }
    }

    fn step(self, forward: bool) {
        let (count, current) =
            (self.found.read_untracked().all.lines.len(), self.current.get_untracked());
        let next = current + if forward { 1 } else { count.saturating_sub(1) };
        self.current.set(next.checked_rem(count).unwrap_or(0));
    }

    /// `3 of 120`, or without `with_current`, `120 lines`.
    pub fn outcome(self, with_current: bool) -> Option<String> {
        let found = self.found.read();
        let (count, more) = (found.all.lines.len(), if found.all.done { "" } else { "+" });
        let figure = |number: usize| words::thousands(number as u64);
        let total = format!("{}{more}", figure(count));
        Some(match count {
            _ if found.text.is_empty() => return None,
            0 if found.all.done => "No matches".to_owned(),
            0 => "Searching…".to_owned(),
            _ if with_current => {
                format!("{} of {total}", figure(count.min(self.current.get() + 1)))
            }
            _ => words::count(total, "matching line"),
        })
    }
}

impl Found {
    /// An answer to a search that has since been changed is dropped.
    fn add(&mut self, asked: &LogSearch, mut more: LogMatches, asked_at: Bytes) {
        if (&asked.text, asked.from) == (&self.text, self.all.next) {
            let settled = self.all.lines.iter().copied().take_while(|&line| line < asked.from);
            more.lines = settled.chain(more.lines).collect();
            (self.all, self.asked_at) = (more, asked_at);
        }
    }
}

/// With `search`, Enter and two buttons step through its matches.
#[component]
pub fn SearchBox(
    text: RwSignal<String>,
    #[prop(optional)] search: Option<Search>,
) -> impl IntoView {
    let typed = RwSignal::new(text.get_untracked());
    Effect::new(move || {
        let typed = typed.get();
        browser::after_a_pause(move || text.set(typed));
    });
    let on_key = move |event: ev::KeyboardEvent| match search {
        _ if event.key() != "Enter" => {}
        Some(search) if text.get_untracked() == typed.get_untracked() => {
            search.step(!event.shift_key())
        }
        _ => text.set(typed.get_untracked()),
    };
    let stepper = search.map(|search| {
        let button = move |label: &'static str, forward: bool| {
            view! {
                <button
                    class="button bare"
                    class:upward=!forward
                    title=label
                    aria-label=label
                    hidden=move || search.line.read().is_none()
                    on:click=move |_| search.step(forward)
                >
                    <Icon glyph=Glyph::Chevron />
                </button>
            }
        };
        view! {
            <span class="fine outcome" role="status">{move || search.outcome(true)}</span>
            {button("Previous match", false)}
            {button("Next match", true)}
        }
    });
    let label = if search.is_some() { "Search the log" } else { "Search these logs" };
    view! {
        <input
            class="field"
            type="search"
            aria-label=label
            placeholder=label
            maxlength=MAX_SEARCH
            value=typed.get_untracked()
            on:input=move |event| typed.set(event_target_value(&event))
            on:keydown=on_key
        />
        {stepper}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_were_searched_again_are_replaced() {
        let mut found = Found { text: "a".into(), ..Found::default() };
        let mut answer = |text: &str, from, lines: &[u64], next| {
            let more = LogMatches { lines: lines.into(), next, done: true };
            found.add(&LogSearch { text: text.into(), from }, more, Bytes(1));
            found.all.lines.clone()
        };
        assert_eq!(answer("a", 0, &[2, 7, 8], 5), [2, 7, 8]);
        assert_eq!(answer("older", 5, &[6], 9), [2, 7, 8]);
        assert_eq!(answer("a", 5, &[8, 12], 9), [2, 8, 12]);
    }
}
