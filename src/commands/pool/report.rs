//! A change to a pool, and what it would do, for a terminal.

use anstyle::{AnsiColor, Style};
use slotwise_plan::revisions::{self, DiffLine};
use slotwise_plan::what_if::{Impact, NodeChange, NodeOutline, Replay, ReplayedWaits, WhatIf};
use slotwise_units::count;

use crate::output::BOLD;
use crate::table::{Table, listed, or_dash, plain, row};

/// The rest are in `--json`.
const MOST_ROWS: usize = 30;

pub fn diff(title: &str, old: &str, new: &str) -> String {
    let line = |line: DiffLine| {
        let (style, text) = match line {
            DiffLine::At(number) => (Style::new().dimmed(), format!("@ line {number}")),
            DiffLine::Same(text) => (Style::new(), format!("  {text}")),
            DiffLine::Removed(text) => (AnsiColor::Red.on_default(), format!("- {text}")),
            DiffLine::Added(text) => (AnsiColor::Green.on_default(), format!("+ {text}")),
        };
        format!("\n{style}{}{style:#}", plain(&text))
    };
    let lines: String = revisions::diff(old, new).into_iter().map(line).collect();
    format!("{BOLD}{title}{BOLD:#}{lines}")
}

/// `applying` is whether it is too late to add `--stop`.
pub fn what_if(report: &WhatIf, stop: bool, applying: bool) -> String {
    let style = match report.impact {
        Impact::None => BOLD,
        Impact::Harmless => AnsiColor::Green.on_default().bold(),
        Impact::Adverse => AnsiColor::Yellow.on_default().bold(),
        Impact::Refused => AnsiColor::Red.on_default().bold(),
    };
    let verdict = format!("{style}{}{style:#}\n{}", report.headline, plain(&report.detail));
    let mut parts = vec![verdict.trim_end().to_owned()];

    let queue =
        report.queue.iter().map(|it| row![it.run, it.team, it.today.summary, it.draft.summary]);
    parts.extend(table(&["Run", "Team", "Today", "With this change"], queue.collect()));
    let nodes = || report.nodes.iter().filter(|it| it.differs());
    let outline = |it: &NodeOutline| format!("{}: {it}", or_dash(it.platform.as_ref()));
    let rows = nodes().map(|it| row![it.name, outline(&it.today), outline(&it.draft)]);
    parts.extend(table(&["Node", "Today", "With this change"], rows.collect()));

    let unused = |node: &NodeChange| -> Vec<_> {
        let newly = node.draft.unused_gpus.iter().filter(|it| !node.today.unused_gpus.contains(it));
        newly.map(|gpu| format!("Unused on {}: {}", node.name, plain(gpu))).collect()
    };
    let mut lines: Vec<_> = nodes().flat_map(unused).take(MOST_ROWS).collect();
    lines.extend(report.excess.iter().map(|excess| excess.message.clone()));
    if !stop && !report.stops().is_empty() {
        let runs: Vec<_> = report.stops().iter().map(ToString::to_string).collect();
        lines.push(match applying {
            true => format!("To be within it at once: slotwise cancel {}", runs.join(" ")),
            false => format!("`--stop` would stop {}.", listed(runs)),
        });
    }
    lines.extend(report.warnings.iter().cloned());
    parts.extend((!lines.is_empty()).then(|| lines.join("\n")));
    parts.join("\n\n")
}

/// `None` where there was nothing to replay.
pub fn replay(replay: &Replay) -> Option<String> {
    let waits = |it: ReplayedWaits| match it.never_started {
        0 => format!("{} / {}", it.median_s, it.p95_s),
        never => format!("{} / {}, and {never} never started", it.median_s, it.p95_s),
    };
    let rows =
        replay.teams.iter().map(|it| row![it.team, it.jobs, waits(it.today), waits(it.draft)]);
    let table = table(&["Team", "Jobs", "Today", "With this change"], rows.collect())?;
    let jobs = count(replay.jobs, "job");
    let span = if replay.is_partial { format!("latest {jobs}") } else { "last 7 days".to_owned() };
    Some(format!(
        "{BOLD}The {span}, replayed{BOLD:#} (median wait / 95th percentile)\n{table}\n\
         GPUs allocated: {}% today, {}% with this change",
        replay.allocated_percent_today, replay.allocated_percent_draft
    ))
}

fn table(headings: &[&'static str], mut rows: Vec<Vec<String>>) -> Option<String> {
    let more = rows.len().saturating_sub(MOST_ROWS);
    rows.truncate(MOST_ROWS);
    let table = (!rows.is_empty()).then(|| Table::new(headings, rows))?;
    Some(if more == 0 { table.to_string() } else { format!("{table}\nand {more} more") })
}
