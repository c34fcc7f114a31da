//! `slotwise list`

use std::time::SystemTime;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use slotwise_api::{RunFilter, RunPage, RunSummary, Status};

use crate::failure::Result;
use crate::login;
use crate::output::{Output, note};
use crate::table::{Table, moment, or_dash, row, status};

#[derive(clap::Args)]
pub struct Args {
    /// Only runs whose id has this in it
    search: Option<String>,
    /// How many runs to show
    #[arg(short, long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
    count: u32,
    /// Only runs with this status
    #[arg(long, ignore_case = true, value_parser = statuses(&Status::ALL))]
    status: Option<Status>,
    /// Only runs of the job with this name
    #[arg(long)]
    name: Option<String>,
    /// Only this team's
    #[arg(long)]
    team: Option<String>,
    /// Only this user's
    #[arg(long)]
    user: Option<String>,
    /// Only those in this pool
    #[arg(short, long)]
    pool: Option<String>,
    /// Only those with this label
    #[arg(long, value_name = "KEY=VALUE")]
    label: Option<String>,
    /// Only runs submitted before this one
    #[arg(long, value_name = "ID")]
    before: Option<String>,
}

pub(super) fn statuses(known: &'static [Status]) -> impl TypedValueParser<Value = Status> {
    PossibleValuesParser::new(known.iter().copied().map(Status::as_str)).try_map(|text| {
        Status::ALL
            .into_iter()
            .find(|status| status.as_str().eq_ignore_ascii_case(&text))
            .ok_or("no such status")
    })
}

pub async fn run(args: Args, output: Output) -> Result {
    let filter = RunFilter {
        search: args.search,
        status: args.status,
        team: args.team.map(Into::into),
        pool: args.pool.map(Into::into),
        user: args.user.map(Into::into),
        name: args.name,
        label: args.label,
        before: args.before.map(Into::into),
        limit: Some(args.count),
    };
    let page = login::connect()?.runs(&filter).await?;
    output.show(&page, table);
    if let Some(next) = page.next.filter(|_| !output.json) {
        note(format!("there are older runs: add --before {next}"));
    }
    Ok(())
}

fn table(page: &RunPage) -> String {
    if page.runs.is_empty() {
        return "No runs.".to_owned();
    }
    let headings =
        ["Run", "Status", "User", "Team", "Pool", "Priority", "GPUs", "Submitted", "Ran for"];
    let rows = page.runs.iter().map(|run| {
        let RunSummary { id, user, team, pool, priority, gpu_millis, .. } = run;
        let ran_for = run
            .started_at
            .map(|start| run.ended_at.unwrap_or_else(|| SystemTime::now().into()).since(start));
        row![
            id,
            status(run.status),
            user,
            team,
            pool,
            priority,
            gpu_millis,
            moment(run.submitted_at),
            or_dash(ran_for)
        ]
    });
    Table::new(&headings, rows).to_string()
}
