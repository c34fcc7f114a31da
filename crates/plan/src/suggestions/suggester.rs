//! The search for suggestions, a try at a time, so that its caller can show what there is so far
//! and give up when the job has changed.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use slotwise_spec::{LineIndex, Source};
use slotwise_units::{Arrange, Priority, Timestamp};

use super::dials::{self, Dial};
use super::search::{Change, Goal, Search};
use super::{Suggestion, SuggestionKind, Venue, hardware};
use crate::Preview;

const MOST_SUGGESTIONS: usize = 6;
/// Of platforms, and of pools. More would crowd out the other kinds.
const MOST_ALTERNATIVES: usize = 2;

pub struct Suggester<'a> {
    search: Search<'a>,
    index: LineIndex<'a>,
    ideas: Vec<Idea<'a>>,
    /// Each idea, by its position, for each goal.
    agenda: VecDeque<(Goal, usize)>,
    found: Vec<Suggestion>,
}

enum Idea<'a> {
    Dial(Dial),
    Choice(SuggestionKind, Change<'a>),
    /// A choice that has met a goal, and so meets the easier ones too.
    Taken,
}

impl<'a> Suggester<'a> {
    /// Takes what [`suggest`](super::suggest) does. `None` where there is nothing to gain.
    pub fn new(
        source: Source<'a>,
        as_it_is: &'a Preview,
        venue: &'a Venue,
        others: &'a [Venue],
        now: Timestamp,
        steps: u32,
    ) -> Option<Self> {
        let search = Search::new(source, as_it_is, venue, now, steps)?;
        let low = (venue.submission.priority != Priority::Low)
            .then_some((SuggestionKind::Priority, Change::Priority(Priority::Low)));
        let pools = others.iter().map(|other| (SuggestionKind::Pool, Change::Pool(other)));
        let choices = low.into_iter().chain(hardware::choices(&search)).chain(pools);
        let mut ideas: Vec<_> = dials::of(&search).into_iter().map(Idea::Dial).collect();
        ideas.extend(choices.map(|(kind, change)| Idea::Choice(kind, change)));
        // Trying for a start at once takes no forecast, so all of that comes before the budget is spent.
        let agenda = search.goals().flat_map(|goal| (0..ideas.len()).map(move |at| (goal, at)));
        let agenda = agenda.collect();
        Some(Self { search, index: LineIndex::new(source.text), ideas, agenda, found: Vec::new() })
    }

    /// Makes a preview or two. Returns whether there is more to try.
    pub fn advance(&mut self) -> bool {
        let Some(&(goal, at)) = self.agenda.front() else { return false };
        let search = &mut self.search;
        let found = match &mut self.ideas[at] {
            Idea::Dial(dial) => match dial.turn(search, goal) {
                ControlFlow::Continue(()) => return true,
                ControlFlow::Break(found) => found,
            },
            Idea::Choice(kind, change) => match search.meets(change, goal) {
                Some(true) => {
                    let found = search.settle(*kind, change);
                    self.ideas[at] = Idea::Taken;
                    found
                }
                _ => None,
            },
            Idea::Taken => None,
        };
        self.found.extend(found.map(|found| search.word(found, &self.index)));
        self.agenda.pop_front();
        !self.agenda.is_empty()
    }

    /// Of those found so far, the soonest first.
    pub fn best(&self) -> Vec<Suggestion> {
        let mut found: Vec<_> = self.found.iter().collect();
        found.arrange_by_key(|it| {
            (it.starts_in_s.is_none(), it.starts_in_s, it.kind, it.cost.per_hour)
        });
        let mut kept: Vec<Suggestion> = Vec::new();
        for next in found {
            if kept.iter().filter(|other| other.kind == next.kind).count() < MOST_ALTERNATIVES {
                kept.push(next.clone());
            }
        }
        kept.truncate(MOST_SUGGESTIONS);
        kept
    }
}
