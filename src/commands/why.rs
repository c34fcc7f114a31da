//! `slotwise why`

use std::time::SystemTime;

use slotwise_api::{WaitingGroup, Why, Work, WorkAhead};
use slotwise_plan::roughly;
use slotwise_units::Timestamp;

use super::preview::{paragraphs, some_nodes, suggestions};
use crate::failure::Result;
use crate::login;
use crate::output::{BOLD, Output};
use crate::table::{Table, facts, moment, or_dash, plain, row};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, such as train-3
    id: String,
}

pub async fn run(args: Args, output: Output) -> Result {
    let why = login::connect()?.why(&args.id.into()).await?;
    output.show(&why, describe);
    Ok(())
}

fn describe(why: &Why) -> String {
    let detail = why.detail.as_deref().map(plain).unwrap_or_default();
    let mut sections = vec![format!("{BOLD}{}: {}{BOLD:#}\n{detail}", why.id, why.headline)];
    let mut last_ahead: &[WorkAhead] = &[];
    for waiting in &why.groups {
        sections.push(group(waiting));
        if !waiting.ahead.is_empty() && waiting.ahead != last_ahead {
            sections.push(work_ahead(&waiting.ahead).to_string());
            last_ahead = &waiting.ahead;
        }
    }
    if why.more_groups > 0 {
        sections.push(format!("Groups not shown: {}", why.more_groups));
    }
    let lead = "To start sooner, cancel it and submit it again with one change";
    sections.push(suggestions(lead, &why.suggestions));
    paragraphs(sections)
}

fn group(group: &WaitingGroup) -> String {
    let Work { names, replicas, resources, .. } = &group.work;
    let needs = format!(
        "replicas {replicas}, GPUs {}, CPUs {}, memory {}",
        resources.gpus, resources.cpu, resources.memory
    );
    let start = |at| format!("{} on {}", soon(at), some_nodes(&group.nodes));
    let reasons = group.reasons.iter().map(|reason| ("Reason", Some(plain(&reason.message))));
    let lines = [
        ("Group", names.as_ref().map(|names| names.group.clone())),
        ("Needs", Some(needs)),
        ("In queue", group.position.map(|position| format!("number {position}"))),
        ("Since", group.waiting_since.map(moment)),
        ("Starts", Some(group.starts_at.map_or("unknown".to_owned(), start))),
        ("Basis", Some(group.basis.clone())),
    ];
    facts(lines.into_iter().chain(reasons))
}

fn work_ahead(ahead: &[WorkAhead]) -> Table {
    let row = |ahead: &WorkAhead| {
        let Work { names, priority, replicas, resources } = &ahead.work;
        let name = names.as_ref().map(|names| format!("{} ({})", names.run, names.group));
        let starts = match ahead.running {
            true => "running".to_owned(),
            false => ahead.starts_at.map_or("unknown".to_owned(), soon),
        };
        let name = name.unwrap_or("another team's".to_owned());
        row![name, priority, replicas, resources.gpus, starts, or_dash(ahead.ends_at.map(soon))]
    };
    let headings = ["Work ahead", "Priority", "Replicas", "GPUs", "Starts", "Ends"];
    Table::new(&headings, ahead.iter().map(row))
}

fn soon(at: Timestamp) -> String {
    format!("in {} ({})", roughly(at.since(SystemTime::now().into())), moment(at))
}
