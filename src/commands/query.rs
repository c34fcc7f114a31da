//! `slotwise query`

use slotwise_api::{AttemptView, RunCost, RunView};
use slotwise_units::Money;

use crate::failure::Result;
use crate::log_printer::label;
use crate::login;
use crate::output::Output;
use crate::table::{Table, facts, listed, moment, or_dash, plain, row, status};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, such as train-3
    id: String,
}

pub async fn run(args: Args, output: Output) -> Result {
    let run = login::connect()?.run(&args.id.into()).await?;
    output.show(&run, |run| format!("{}\n\n{}", overview(run), replicas(run)));
    Ok(())
}

fn overview(run: &RunView) -> String {
    let summary = &run.summary;
    let labels = summary.labels.iter().map(|(key, value)| format!("{key}={value}"));
    facts([
        ("Run", Some(summary.id.to_string())),
        ("Status", Some(status(summary.status))),
        ("Reason", run.reason.as_deref().map(plain)),
        ("User", Some(format!("{}, for team {}", summary.user, summary.team))),
        ("Pool", Some(format!("{}, at {} priority", summary.pool, summary.priority))),
        ("Labels", (!summary.labels.is_empty()).then(|| listed(labels))),
        ("Restart of", run.restart_of.as_ref().map(ToString::to_string)),
        ("Volume", run.volume.clone()),
        ("Submitted", Some(moment(summary.submitted_at))),
        ("Started", summary.started_at.map(moment)),
        ("Ended", summary.ended_at.map(moment)),
        ("Removed", removed(run)),
        ("Cost", (!run.cost.is_empty()).then(|| listed(run.cost.iter().map(cost)))),
    ])
}

fn removed(run: &RunView) -> Option<String> {
    let attempts = || run.tasks.iter().flat_map(|replica| &replica.attempts);
    let parts = [
        ("logs", attempts().filter_map(|attempt| attempt.log_removed_at).max()),
        ("outputs", attempts().filter_map(|attempt| attempt.output_removed_at).max()),
        ("job folder", run.job_folder_removed_at),
    ];
    let parts =
        parts.into_iter().filter_map(|(part, at)| Some(format!("{part} on {}", moment(at?))));
    Some(parts.collect::<Vec<_>>()).filter(|parts| !parts.is_empty()).map(listed)
}

fn cost(RunCost { currency, amount, per_hour, .. }: &RunCost) -> String {
    match *per_hour {
        Money::ZERO => format!("{amount} {}", plain(currency)),
        _ => format!("{amount} {} so far, at {per_hour} an hour", plain(currency)),
    }
}

/// A row for each replica as it stands, after one for each of its earlier attempts.
fn replicas(run: &RunView) -> Table {
    let rows = run.tasks.iter().flat_map(|replica| {
        let line = |state, attempt: Option<&AttemptView>, reason: Option<&str>| {
            let node = attempt
                .map(|a| format!("{}{}", a.node, if a.simulated { " (simulated)" } else { "" }));
            row![
                label(run, replica),
                status(state),
                or_dash(attempt.map(|attempt| attempt.id.number)),
                or_dash(node),
                replica.gpu_millis,
                or_dash(attempt.and_then(|attempt| attempt.exit_code)),
                or_dash(attempt.and_then(|attempt| attempt.totals.peak_memory_bytes)),
                plain(reason.unwrap_or_default()),
            ]
        };
        let current = replica
            .attempts
            .last()
            .filter(|last| replica.status.has_ended() || !last.status.has_ended());
        let earlier = &replica.attempts[..replica.attempts.len() - usize::from(current.is_some())];
        let mut rows: Vec<_> =
            earlier.iter().map(|a| line(a.status, Some(a), a.reason.as_deref())).collect();
        rows.push(line(replica.status, current, replica.reason.as_deref()));
        rows
    });
    Table::new(
        &["Task", "Status", "Attempt", "Node", "GPUs", "Exit", "Peak memory", "Reason"],
        rows,
    )
}
