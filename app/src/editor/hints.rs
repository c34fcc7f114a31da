//! The remarks at the ends of the text's lines: how many nodes a resource spec fits, and each
//! task's start and cost.

use std::collections::BTreeMap;

use serde::Serialize;
use slotwise_scheduler::Room;
use slotwise_spec::{Diagnostic, LineIndex, Span, TaskSpans};
use slotwise_units::{Money, Seconds};

use super::outlook::Fresh;
use super::start::Start;
use crate::parts::Tone;
use crate::words::{self, count};

/// A file with more lines of tasks than this is not read line by line.
const MOST_HINTS: usize = 500;

/// What earlier runs suggest. Its places are in the text as it is now.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Advice {
    pub diagnostics: Vec<Diagnostic>,
    pub hints: Vec<(Span, String)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Hint {
    line: usize,
    text: String,
    tone: &'static str,
}

/// One for each line that has any. `time` gives the time of day after a wait.
pub fn of(
    text: &str,
    spans: &[TaskSpans],
    Fresh { outlook, steady }: &Fresh,
    advice: &[(Span, String)],
    time: &dyn Fn(Seconds) -> String,
) -> Vec<Hint> {
    let index = LineIndex::new(text);
    let line = |span: Span| index.position(span.start).line;
    // A template's loop makes many tasks of one line, and may make many specs of another.
    let mut lines: BTreeMap<usize, Line> = BTreeMap::new();
    let tasks = spans.iter().zip(&outlook.preview.tasks).zip(&outlook.rooms);
    for (((spans, task), &room), steady) in tasks.zip(&steady.preview.tasks) {
        lines
            .entry(line(spans.name))
            .or_default()
            .tasks
            .push((Start::of(steady), task.cost_per_hour));
        if let Some(spec) = spans.resources {
            let least = lines.entry(line(spec)).or_default().room.get_or_insert(room);
            *least = std::cmp::min_by_key(*least, room, |room| (room.fitting, room.free));
        }
    }
    for (span, remark) in advice {
        lines.entry(line(*span)).or_default().advice.push(remark);
    }
    let hint = |(line, all): (usize, Line)| {
        let starts = of_tasks(&all.tasks, &outlook.preview.cost.currency, time);
        let advice = all.advice.into_iter().map(|remark| (Tone::Plain, remark.to_owned()));
        let (tones, parts): (Vec<_>, Vec<_>) =
            all.room.map(of_room).into_iter().chain(starts).chain(advice).unzip();
        let tone = [Tone::Bad, Tone::Warn].into_iter().find(|tone| tones.contains(tone));
        Hint { line, text: parts.join(" · "), tone: tone.unwrap_or(Tone::Plain).name() }
    };
    lines.into_iter().take(MOST_HINTS).map(hint).collect()
}

#[derive(Default)]
struct Line<'a> {
    room: Option<Room>,
    /// Each one's start, and its cost for an hour.
    tasks: Vec<(Start, Option<Money>)>,
    advice: Vec<&'a str>,
}

fn of_room(Room { nodes, fitting, free }: Room) -> (Tone, String) {
    let fits = format!("fits {fitting} of {}", count(nodes, "node"));
    match (fitting, free) {
        (0, _) => (Tone::Bad, "fits no node".to_owned()),
        (_, 0) => (Tone::Warn, format!("{fits} · none free now")),
        _ => (Tone::Plain, format!("{fits} · {free} free now")),
    }
}

fn of_tasks(
    tasks: &[(Start, Option<Money>)],
    currency: &str,
    time: &dyn Fn(Seconds) -> String,
) -> Option<(Tone, String)> {
    let starts = tasks.iter().map(|&(start, _)| start);
    let last = starts.clone().max()?;
    let (all, now) = (tasks.len(), starts.filter(|start| *start == Start::Now).count());
    let mut text = match (last, now) {
        _ if all == 1 => last.sentence(time),
        (Start::Now, _) => format!("all {all} start now"),
        (Start::Never, _) => format!("{all} tasks, not all of which can start"),
        (_, 0) => format!("{all} tasks · the last {}", last.sentence(time)),
        _ => format!("{now} of {all} now · the last {}", last.sentence(time)),
    };
    let mut rates = tasks.iter().filter_map(|&(_, rate)| rate).peekable();
    if last != Start::Never && rates.peek().is_some() {
        text += &format!(" · {}/h", words::money(rates.sum::<Money>(), currency));
    }
    Some((last.tone(), text))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::editor::fixture;

    fn hints(text: &str) -> Vec<String> {
        let (checked, outlook) = fixture::outlook(text, &Default::default());
        let outlook = Arc::new(outlook);
        let fresh = Fresh { steady: outlook.clone(), outlook };
        let hints = of(text, &checked.task_spans, &fresh, &[], &|wait| format!("+{wait}"));
        hints.iter().map(|hint| format!("{} {}: {}", hint.line, hint.tone, hint.text)).collect()
    }

    #[test]
    fn specs_say_what_they_fit_and_a_loop_sums_up_its_tasks() {
        let text = "workflow:
  name: w
  resources:
    default: {gpu: 4}
    whole: {gpu: 8}
  tasks:
  - {name: big, resource: whole, image: a, command: [b]}
  {% for n in range(2) %}
  - {name: 't{{ n }}', image: a, command: [b], inputs: [{task: big}]}
  {% endfor %}
";
        assert_eq!(
            hints(text),
            [
                "4 plain: fits 2 of 3 nodes · 2 free now",
                "5 warn: fits 2 of 3 nodes · none free now",
                "7 warn: starts about +40m · $16.00/h",
                "9 plain: 2 tasks · the last starts after its inputs · $16.00/h",
            ]
        );
    }

    #[test]
    fn hints_for_one_line_are_joined() {
        let text = "resources: {cpu: 99, memory: 1}\nreplicas: 1\n";
        assert_eq!(hints(text), ["1 bad: fits no node · never starts"]);
    }
}
