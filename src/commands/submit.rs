//! `slotwise submit`

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use indicatif::ProgressBar;
use serde_json::json;
use slotwise_api::{RunView, Status, Submission, Submitted};

use crate::assignments::assignment;
use crate::failure::{Failure, Result};
use crate::job_args::JobArgs;
use crate::log_printer::{LogPrinter, Selection, Sink};
use crate::login::{self, Api};
use crate::output::{Output, note, print, waiting, warning};
use crate::table::plain;
use crate::{follow, job_folder, retry};

#[derive(clap::Args)]
pub struct Args {
    /// Sending a job again with the same key gives the same run, not a second one
    #[arg(long)]
    key: Option<String>,
    /// Label the run, for `list --label` and the usage export. It replaces the file's of that name
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = assignment)]
    labels: Vec<(String, String)>,
    /// OSMO's flag. Unknown, it would be met with advice to pass it on as the job's command
    #[arg(long, hide = true)]
    dry_run: bool,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    job: JobArgs,
}

#[derive(clap::Args)]
pub struct Waiting {
    /// Wait for the run's end, and succeed only if it completed
    #[arg(short, long)]
    wait: bool,
    /// Wait, and print the logs meanwhile
    #[arg(short, long)]
    follow: bool,
}

pub async fn run(args: Args, output: Output) -> Result {
    if args.dry_run {
        return Err(Failure::Usage(
            "for a dry run, use `slotwise preview` or `slotwise validate --render`".to_owned(),
        ));
    }
    let mut job = args.job.check(slotwise_spec::check_submission, output).await?;
    job.submission.labels.extend(args.labels);
    job.workflow.add_labels(&job.submission.labels).map_err(Failure::Usage)?;
    let api = login::connect()?;
    let key = args
        .key
        .unwrap_or_else(|| format!("{:016x}", RandomState::new().hash_one(SystemTime::now())));
    let mut submission = Submission { key: Some(key), ..job.submission };
    let has_job_folder = job.workflow.tasks.iter().any(|task| task.has_job_folder);
    if let Some(folder) = job.folder.filter(|_| has_job_folder) {
        submission.folder = Some(job_folder::upload(&api, &folder).await?);
    }
    // The key makes it safe to send again.
    let submitted = retry::while_passing(async || api.submit(&submission).await).await?;
    args.waiting.see_through(&api, submitted, output).await
}

impl Waiting {
    /// Prints the run's id, and then waits for the run if that was asked for.
    pub async fn see_through(&self, api: &Api, submitted: Submitted, output: Output) -> Result {
        let id = &submitted.id;
        let link = format!("{}/runs/{id}", api.url());
        if !output.json {
            print(id);
            note(&link);
            for found in &submitted.warnings {
                anstream::eprintln!("{}", warning(&plain(&found.message)));
            }
        }
        let mut report = json!(submitted);
        report["url"] = json!(link);
        let mut completed = true;
        if self.wait || self.follow {
            let sink = if output.json { Sink::Stderr } else { Sink::Stdout };
            let logs = self.follow.then(|| LogPrinter::new(Selection::default(), sink));
            let mut last = String::new();
            // Followed logs show progress enough, and a bar would break into their lines.
            let bar = if self.follow { ProgressBar::hidden() } else { waiting() };
            let show = |run: &RunView| {
                announce(run, &mut last);
                bar.set_length(run.tasks.len() as u64);
                bar.set_position(
                    run.tasks.iter().filter(|task| task.status.has_ended()).count() as u64
                );
                bar.force_draw();
            };
            let run = follow::to_end(api, id, logs, show).await?;
            bar.finish_and_clear();
            completed = run.summary.status == Status::Completed;
            (report["status"], report["reason"]) = (json!(run.summary.status), json!(run.reason));
        }
        if output.json {
            output.print_json(&report);
        }
        if completed { Ok(()) } else { Err(Failure::Shown) }
    }
}

fn announce(run: &RunView, last: &mut String) {
    let reason =
        run.reason.as_deref().map(|reason| format!(": {}", plain(reason))).unwrap_or_default();
    let line = format!("{} {}{reason}", run.summary.id, run.summary.status);
    if line != *last {
        note(&line);
        *last = line;
    }
}
