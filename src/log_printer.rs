//! Prints the logs of a run's attempts, each from where it left off.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde_json::json;
use slotwise_api::{ByteRange, Error, ReplicaView, RunView, Status};
use slotwise_units::{AttemptId, Bytes};

use crate::login::Api;
use crate::output::{leave_if_unread, note};
use crate::table::{moment, plain};

const FETCH: Bytes = Bytes::mib(4);
/// A longer line is printed in parts, rather than held in memory until it ends.
const LONGEST_LINE: usize = 1 << 16;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Selection {
    /// Only this task
    #[arg(short, long)]
    pub task: Option<String>,
    /// Only this replica, counted from 0
    #[arg(short, long)]
    pub replica: Option<u32>,
}

impl Selection {
    pub fn of<'a>(&self, run: &'a RunView) -> Vec<&'a ReplicaView> {
        let chosen = run.tasks.iter().filter(|replica| {
            self.task.as_ref().is_none_or(|task| replica.name == *task)
                && self.replica.is_none_or(|index| replica.replica == index)
        });
        chosen.collect()
    }

    /// Fails where the selection is empty, with what there is to choose from.
    pub fn check(&self, run: &RunView) -> anyhow::Result<()> {
        let mut tasks: Vec<_> = run.tasks.iter().map(|replica| replica.name.as_str()).collect();
        tasks.dedup();
        let id = &run.summary.id;
        match (&self.task, self.replica) {
            _ if !self.of(run).is_empty() => Ok(()),
            (Some(task), _) if !tasks.contains(&task.as_str()) => {
                anyhow::bail!("{id} has no task `{task}`; its tasks are {}", tasks.join(", "))
            }
            (_, replica) => {
                anyhow::bail!("{id} has no replica {}; they count from 0", replica.unwrap_or(0))
            }
        }
    }
}

/// A task by its name, and a replica of a job by its index too.
pub fn label(run: &RunView, replica: &ReplicaView) -> String {
    if run.tasks.len() > 1
        && run.tasks.first().map(|r| &r.name) == run.tasks.last().map(|r| &r.name)
    {
        format!("{}-{}", replica.name, replica.replica)
    } else {
        replica.name.clone()
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Sink {
    Stdout,
    /// For when standard output is taken by JSON.
    Stderr,
    /// One object a line.
    Json,
}

struct Source {
    task: String,
    /// `None` where there is one replica, whose bytes pass unchanged.
    prefix: Option<String>,
    offset: u64,
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
}

pub struct LogPrinter {
    selection: Selection,
    sink: Sink,
    sources: BTreeMap<AttemptId, Source>,
    explained: BTreeSet<AttemptId>,
}

impl LogPrinter {
    pub fn new(selection: Selection, sink: Sink) -> Self {
        Self { selection, sink, sources: BTreeMap::new(), explained: BTreeSet::new() }
    }

    /// Prints all that is new in the selected replicas' logs.
    pub async fn print_run(&mut self, api: &Api, run: &RunView) -> Result<(), Error> {
        let replicas = self.selection.of(run);
        for replica in &replicas {
            for attempt in &replica.attempts {
                self.sources.entry(attempt.id).or_insert_with(|| {
                    let label = label(run, replica);
                    if attempt.id.number > 1 {
                        note(format!(
                            "attempt {} of {label}, on {}",
                            attempt.id.number, attempt.node
                        ));
                    }
                    if let Some(at) = attempt.log_removed_at {
                        note(format!("the log of {label} was removed on {}", moment(at)));
                    }
                    let prefix = (replicas.len() > 1).then(|| format!("[{label}] "));
                    Source { task: replica.name.clone(), prefix, offset: 0, partial: Vec::new() }
                });
                self.print_up_to(api, attempt.id, attempt.log_bytes).await?;
                if let Some(source) =
                    self.sources.get_mut(&attempt.id).filter(|_| attempt.ended_at.is_some())
                {
                    source.finish_line(self.sink, attempt.id);
                }
                // A task that was killed or never started has said nothing of it in its log.
                if attempt.status == Status::Failed && self.explained.insert(attempt.id) {
                    let reason = plain(attempt.reason.as_deref().unwrap_or_default());
                    note(format!("{} failed: {reason}", label(run, replica)));
                }
            }
        }
        Ok(())
    }

    pub async fn print_up_to(
        &mut self,
        api: &Api,
        attempt: AttemptId,
        length: Bytes,
    ) -> Result<(), Error> {
        let Some(source) = self.sources.get_mut(&attempt) else { return Ok(()) };
        while source.offset < length.0 {
            let bytes =
                api.log(attempt, ByteRange { offset: source.offset, limit: Some(FETCH.0) }).await?;
            if bytes.is_empty() {
                break;
            }
            source.offset += bytes.len() as u64;
            write(self.sink, &source.render(self.sink, attempt, &bytes));
        }
        Ok(())
    }

    /// Prints the last lines of the attempts that are still writing them.
    pub fn finish(mut self) {
        for (attempt, source) in &mut self.sources {
            source.finish_line(self.sink, *attempt);
        }
    }
}

impl Source {
    fn finish_line(&mut self, sink: Sink, attempt: AttemptId) {
        if !self.partial.is_empty() {
            write(sink, &self.render(sink, attempt, b"\n"));
        }
    }

    fn render(&mut self, sink: Sink, attempt: AttemptId, bytes: &[u8]) -> Vec<u8> {
        if self.prefix.is_none() && !matches!(sink, Sink::Json) {
            return bytes.to_vec();
        }
        let mut rendered = Vec::new();
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial.extend_from_slice(part);
            if self.partial.pop_if(|last| *last == b'\n').is_none()
                && self.partial.len() < LONGEST_LINE
            {
                continue;
            }
            let line = std::mem::take(&mut self.partial);
            if let Sink::Json = sink {
                let (task, text) = (&self.task, String::from_utf8_lossy(&line));
                let record = json!({ "task": task, "replica": attempt.replica, "attempt": attempt.number, "text": text });
                rendered.extend(record.to_string().into_bytes());
            } else {
                rendered.extend(self.prefix.iter().flat_map(|prefix| prefix.bytes()).chain(line));
            }
            rendered.push(b'\n');
        }
        rendered
    }
}

fn write(sink: Sink, bytes: &[u8]) {
    leave_if_unread(match sink {
        Sink::Stdout | Sink::Json => {
            io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
        }
        Sink::Stderr => io::stderr().write_all(bytes),
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_arrives_in_parts_is_printed_once_and_whole() {
        let attempt = "1-0-2-1".parse().unwrap();
        let source =
            || Source { task: "t".into(), prefix: Some("[t] ".into()), offset: 0, partial: vec![] };
        let parts: [&[u8]; 3] = [b"one\ncaf\xc3", b"\xa9", b"\n"];
        let render = |sink| {
            let mut source = source();
            String::from_utf8(
                parts.iter().flat_map(|part| source.render(sink, attempt, part)).collect(),
            )
            .unwrap()
        };
        assert_eq!(render(Sink::Stdout), "[t] one\n[t] café\n");
        let last: serde_json::Value =
            serde_json::from_str(render(Sink::Json).lines().last().unwrap()).unwrap();
        assert_eq!(last, json!({"task": "t", "replica": 2, "attempt": 1, "text": "café"}));
    }
}
