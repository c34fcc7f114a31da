//! The verdict on a draft, in a headline and a few sentences.

use slotwise_scheduler::Verdict;
use slotwise_units::count;

use super::{Impact, NodeChange, Shift, WhatIf};
use crate::words::list;

/// The gravest finding makes the headline, and the others follow it.
pub(super) fn summarize(
    report: &WhatIf,
    stop: bool,
    has_side_effects: bool,
) -> (Impact, String, String) {
    let shifted = |shift| report.queue.iter().filter(|it| it.shift == shift).count();
    let nodes = |test: fn(&NodeChange) -> bool| report.nodes.iter().filter(|it| test(it)).count();
    let at_once = report.queue.iter().filter(|it| it.draft.verdict == Verdict::Now).count();
    let unused = report.nodes.iter().map(|it| it.today.gpus().saturating_sub(it.draft.gpus()));
    let stops = report.stops();
    let (stopped, over) = if stop { (stops.len(), 0) } else { (0, stops.len()) };
    let (bad, good) = (Impact::Adverse, Impact::Harmless);
    let findings = [
        (bad, stopped, "running job", "would be stopped"),
        (bad, shifted(Shift::Never), "queued run", "could no longer start"),
        (bad, unused.sum::<u32>() as usize, "GPU", "would be left unused"),
        (bad, shifted(Shift::Later), "queued run", "would start later"),
        (bad, over, "running job", "would go on past a new limit"),
        (good, at_once, "queued run", "would start now"),
        (good, shifted(Shift::Sooner).saturating_sub(at_once), "queued run", "would start sooner"),
        (good, nodes(|it| it.today.platform != it.draft.platform), "node", "would change platform"),
        (good, nodes(|it| it.today.slots != it.draft.slots), "node", "would get other slots"),
    ];
    let mut findings = findings
        .into_iter()
        .filter(|(_, number, ..)| *number > 0)
        .map(|(impact, number, noun, rest)| (impact, format!("{} {rest}", count(number, noun))));
    let (impact, headline) = match findings.next() {
        Some(first) => first,
        None if report.changes.is_empty() => {
            return (Impact::None, "No setting changes".into(), String::new());
        }
        None if has_side_effects => (bad, "This reaches work that is already submitted".into()),
        None => (Impact::None, "Nothing queued or running is affected".into()),
    };

    let never = report.queue.iter().find_map(|it| Some((&it.run, it.draft.reason.as_ref()?)));
    let mut detail = Vec::from_iter(never.map(|(run, why)| format!("{run} {why}.")));
    let others: Vec<_> = findings.map(|(_, finding)| finding).collect();
    detail.extend((!others.is_empty()).then(|| format!("Also, {}.", list(others.iter()))));
    if impact == Impact::None {
        detail.push("It applies to what is submitted or started from now on.".into());
    } else if stopped > 0 {
        detail.insert(0, format!("That is {}.", list(stops.iter())));
    } else if report.evicted.is_empty() {
        detail.push("Nothing that is running would be stopped.".into());
    }
    if !report.evicted.is_empty() {
        let evicted = list(report.evicted.iter());
        detail.push(format!("LOW work makes way for what starts, and queues again: {evicted}."));
    }
    let impact =
        if report.evicted.is_empty() && !has_side_effects { impact } else { Impact::Adverse };
    (impact, headline, detail.join(" "))
}

pub(super) fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    format!("{}{}.", letters.next().unwrap_or_default().to_ascii_uppercase(), letters.as_str())
}
