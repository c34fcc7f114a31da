//! `slotwise audit`

use std::time::SystemTime;

use slotwise_api::{AuditEntry, AuditFilter};
use slotwise_units::{Seconds, Timestamp};

use crate::failure::Result;
use crate::login;
use crate::output::{ERROR, Output, note};
use crate::quantities::duration;
use crate::table::{Table, moment, or_dash, plain, row};

#[derive(clap::Args)]
pub struct Args {
    /// Only entries with this text in what was done, the request or the address
    search: Option<String>,
    /// Only what this user did
    #[arg(long)]
    user: Option<String>,
    /// Only what was refused, such as failed sign-ins
    #[arg(long)]
    refused: bool,
    /// Only entries newer than this, such as 12h or 7d
    #[arg(long, value_name = "TIME", value_parser = duration)]
    since: Option<Seconds>,
    /// Only entries older than this one
    #[arg(long, value_name = "ID")]
    before: Option<u64>,
    /// How many entries to show
    #[arg(short, long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1000))]
    count: u32,
}

pub async fn run(args: Args, output: Output) -> Result {
    let now = Timestamp::from(SystemTime::now());
    let filter = AuditFilter {
        user: args.user.map(Into::into),
        search: args.search,
        refused: args.refused.then_some(true),
        since: args.since.map(|span| now - span),
        before: args.before,
        limit: Some(args.count),
    };
    let page = login::connect()?.audit(&filter).await?;
    output.show(&page, |page| match page.entries.as_slice() {
        [] => "No entries.".to_owned(),
        entries => {
            Table::new(&["When", "User", "From", "What", "Request"], entries.iter().map(line))
                .to_string()
        }
    });
    if let Some(next) = page.next.filter(|_| !output.json) {
        note(format!("Add --before {next} for older entries."));
    }
    Ok(())
}

fn line(entry: &AuditEntry) -> Vec<String> {
    let refused = if entry.refused { format!("{ERROR}Refused{ERROR:#} ") } else { String::new() };
    row![
        moment(entry.at),
        or_dash(entry.user.as_ref()),
        or_dash(entry.address.as_ref()),
        refused + &plain(&entry.note),
        plain(&entry.request)
    ]
}
