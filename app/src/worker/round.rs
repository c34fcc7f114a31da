//! The answers to one question: first its start times, then its suggestions.

use std::rc::Rc;

use slotwise_plan::{FORECAST_STEPS, SUGGESTION_STEPS, Suggester, Venue, rooms};
use slotwise_scheduler::Verdict;
use slotwise_spec::{Source, check};

use super::messages::{Answer, Found, Outlook, Question};
use super::{Worker, other_pools};

/// Gives up, between one try and the next, as soon as another question has come.
pub(super) async fn answer(worker: &Rc<Worker>) -> Option<()> {
    let (question, venue, now) = {
        let mut state = worker.state.borrow_mut();
        (state.is_due, state.is_behind) = (false, false);
        let question = state.question.clone()?;
        let pool = state.pool.as_ref().filter(|pool| pool.terms.pool == question.pool)?;
        let venue = other_pools::venue(pool, &question);
        (question, venue, state.now)
    };
    let values = question.job.template_values();
    let source = question.job.source(&values);
    let outlook = outlook(worker, &question, &venue, source)?;
    let say = |suggestions, are_all| {
        worker.say(&Answer::Suggestions(Found { question: question.number, suggestions, are_all }));
    };

    let mut suggestions = Vec::new();
    if outlook.preview.verdict != Verdict::Now {
        let others = other_pools::venues(worker, &question);
        let mut search =
            Suggester::new(source, &outlook.preview, &venue, &others, now, SUGGESTION_STEPS);
        // A list that shrank and grew again would move every card below it, twice at each key.
        let searched = worker.state.borrow().searched;
        let is_worth_showing = |found: usize| {
            searched.is_none_or(|(demand, shown)| demand != question.demand && found >= shown)
        };
        while let Some(suggester) = &mut search {
            worker.pause(0.0).await;
            if worker.state.borrow().is_due {
                return None;
            }
            let goes_on = suggester.advance();
            let before = std::mem::replace(&mut suggestions, suggester.best());
            if !goes_on {
                break;
            }
            if suggestions != before && is_worth_showing(suggestions.len()) {
                say(suggestions.clone(), false);
            }
        }
    }
    worker.state.borrow_mut().searched = Some((question.demand, suggestions.len()));
    say(suggestions, true);
    Some(())
}

fn outlook(
    worker: &Worker,
    question: &Question,
    venue: &Venue,
    source: Source,
) -> Option<Rc<Outlook>> {
    let mut state = worker.state.borrow_mut();
    if let Some((_, known)) = state.outlook.as_ref().filter(|(of, _)| *of == question.demand) {
        return Some(known.clone());
    }
    let job = check(&source).workflow?;
    let outlook = Outlook {
        preview: venue.preview(&job, state.now, FORECAST_STEPS),
        rooms: rooms(&venue.scheduler, &venue.terms, &job, &venue.submission),
        at: state.now,
    };
    let (_, kept) = state.outlook.insert((question.demand, Rc::new(outlook.clone())));
    worker.say(&Answer::Outlook { demand: question.demand, outlook: Box::new(outlook) });
    Some(kept.clone())
}
