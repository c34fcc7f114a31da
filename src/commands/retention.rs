//! `slotwise retention`

use anyhow::anyhow;
use serde_json::json;
use slotwise_api::{Kept, RetentionChange, RetentionRule, Tally};
use slotwise_units::Seconds;

use crate::failure::{Failure, Result};
use crate::login::{self, Api};
use crate::output::{Output, note, print};
use crate::quantities::duration;
use crate::table::{Table, or_dash, row};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show how long each kind of thing is kept, and how much of it there is
    Show,
    /// Change those times, after showing what that removes. A TIME is such as 90d, or `forever`
    Set(SetArgs),
}

#[derive(clap::Args)]
pub struct SetArgs {
    /// Logs, from their run's end
    #[arg(long, value_name = "TIME", value_parser = time)]
    logs: Option<Time>,
    /// Outputs, from their run's end
    #[arg(long, value_name = "TIME", value_parser = time)]
    outputs: Option<Time>,
    /// Job folders, from their run's end. A run cannot be restarted without its folder
    #[arg(long, value_name = "TIME", value_parser = time)]
    job_folders: Option<Time>,
    /// Runs with all of those, from their end. Usage and costs stay
    #[arg(long, value_name = "TIME", value_parser = time)]
    runs: Option<Time>,
    /// Uploads that no run, template or shared draft has, from their last use
    #[arg(long, value_name = "TIME", value_parser = time)]
    uploads: Option<Time>,
    /// Links to drafts, from when they were shared
    #[arg(long, value_name = "TIME", value_parser = time)]
    shares: Option<Time>,
    /// Entries of the audit log
    #[arg(long, value_name = "TIME", value_parser = time)]
    audit: Option<Time>,
    /// Only show what it would remove
    #[arg(long)]
    dry_run: bool,
    /// Apply it even though it removes something now
    #[arg(short, long, conflicts_with = "dry_run")]
    yes: bool,
}

/// `None` is for ever.
#[derive(Clone, Copy)]
struct Time(Option<Seconds>);

fn time(text: &str) -> std::result::Result<Time, &'static str> {
    match duration(text) {
        Ok(time) => Ok(Time(Some(time))),
        _ if text == "forever" => Ok(Time(None)),
        _ => Err("write a time with its unit, such as 12h or 90d, or `forever`"),
    }
}

pub async fn run(command: Command, output: Output) -> Result {
    let api = login::connect()?;
    match command {
        Command::Show => output.show(&api.retention().await?, |rules| table(rules)),
        Command::Set(args) => set(&api, args, output).await?,
    }
    Ok(())
}

async fn set(api: &Api, args: SetArgs, output: Output) -> Result {
    let given = [
        (Kept::Logs, args.logs),
        (Kept::Outputs, args.outputs),
        (Kept::JobFolders, args.job_folders),
        (Kept::Runs, args.runs),
        (Kept::Uploads, args.uploads),
        (Kept::Shares, args.shares),
        (Kept::Audit, args.audit),
    ];
    let keep_s = given.into_iter().filter_map(|(kind, time)| Some((kind, time?.0))).collect();
    let change = RetentionChange { keep_s };
    if change.keep_s.is_empty() {
        return Err(Failure::Usage("say what to change, such as `--logs 90d`".to_owned()));
    }
    let rules = api.retention_what_if(&change).await?;
    if !output.json {
        print(table(&rules));
    }
    // Keeping something longer needs no consent, even while a sweep is under way.
    let is_shortened = |before: &RetentionRule| {
        let after = change.keep_s.get(&before.kind).copied().flatten();
        after.is_some_and(|after| before.keep_s.is_none_or(|before| after < before))
    };
    let removes = rules.iter().any(|rule| rule.due.count > 0);
    if removes && !args.yes && !args.dry_run && api.retention().await?.iter().any(is_shortened) {
        let message =
            "nothing has changed: what is due would be removed for good; add --yes for that";
        return Err(anyhow!(message).into());
    }
    if !args.dry_run {
        api.set_retention(&change).await?;
    }
    match (output.json, args.dry_run, removes) {
        (true, ..) => output.print_json(&json!({ "applied": !args.dry_run, "rules": rules })),
        (_, true, _) => note("Nothing has changed."),
        (_, _, true) => note("Applied. The server is removing what is due."),
        _ => note("Applied. Nothing is due yet."),
    }
    Ok(())
}

fn table(rules: &[RetentionRule]) -> Table {
    let size = |tally: &Tally| or_dash(Some(tally.size_bytes).filter(|size| !size.is_zero()));
    let rows = rules.iter().map(|RetentionRule { kind, keep_s, stored, due }| {
        let keep = keep_s.map_or_else(|| "for ever".to_owned(), |keep| keep.to_string());
        row![kind.in_words(), keep, stored.count, size(stored), due.count, size(due)]
    });
    Table::new(&["What", "Kept", "Stored", "Size", "Due", "Size due"], rows)
}
