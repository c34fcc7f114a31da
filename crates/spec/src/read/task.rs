//! One task of a workflow.

use slotwise_units::Bytes;

use super::files::FileReader;
use super::graph::{Member, Roster, Wait};
use super::resources::Specs;
use super::storage::{self, Patterns};
use super::{command, runtime, token_use, workflow};
use crate::diagnostic::{Diagnostic, Fix, Grade, quoted};
use crate::limits::MAX_EXPANDED_BYTES;
use crate::source::{Source, TaskSpans};
use crate::tables::INPUT;
use crate::template::Template;
use crate::workflow::{FileContents, Input, InputSource, Resources, Task};
use crate::yaml::{Node, Reader};

/// What the tasks of one workflow share.
pub(super) struct TaskReader<'a> {
    source: &'a Source<'a>,
    roster: &'a Roster<'a>,
    specs: Specs<'a>,
    files: FileReader<'a>,
    patterns: Patterns,
    waits: Vec<Wait>,
    /// Of what is written once and copied into many tasks.
    copied_bytes: usize,
}

impl<'a> TaskReader<'a> {
    pub fn new(
        source: &'a Source,
        template: &'a mut Template,
        roster: &'a Roster,
        specs: Specs<'a>,
    ) -> Self {
        let files = FileReader::new(source.neighbours, template);
        Self {
            source,
            roster,
            specs,
            files,
            patterns: Patterns::default(),
            waits: Vec::new(),
            copied_bytes: 0,
        }
    }

    /// `None` once the workflow has passed a limit, and reading should stop.
    pub fn read(&mut self, reader: &mut Reader, member: &Member) -> Option<(Task, TaskSpans)> {
        let fields = &member.fields;
        let spec = self.specs.choose(reader, fields.get("resource"));
        let (resources, spans) =
            spec.map(|spec| (spec.resources.clone(), spec.spans)).unwrap_or_default();
        let mut command =
            fields.get("command").map(|node| command::command(reader, node)).unwrap_or_default();
        command.extend(
            fields.get("args").map(|node| command::words(reader, node)).unwrap_or_default(),
        );
        let mut flag = |key| fields.get(key).and_then(|node| reader.bool(node)).unwrap_or(false);
        let task = Task {
            privileged: flag("privileged"),
            host_network: flag("hostNetwork"),
            image: fields.get("image").and_then(|node| command::image(reader, node)),
            command,
            environment: command::environment(
                reader,
                fields.get("environment"),
                self.source.overrides,
            ),
            resources,
            inputs: reader
                .each(fields.get("inputs"), |reader, node| self.input(reader, node, member)),
            outputs: reader.each(fields.get("outputs"), |reader, node| {
                storage::output(reader, node, &mut self.patterns)
            }),
            checkpoints: reader.each(fields.get("checkpoint"), |reader, node| {
                storage::checkpoint(reader, node, &mut self.patterns)
            }),
            files: self.files.read(reader, fields.get("files")),
            credentials: fields
                .get("credentials")
                .and_then(|node| runtime::credentials(reader, node))
                .unwrap_or_default(),
            exit_actions: fields
                .get("exitActions")
                .and_then(|node| runtime::exit_actions(reader, node))
                .unwrap_or_default(),
            mounts: reader.each(fields.get("volumeMounts"), runtime::mount),
            ..Task::new(member.name.to_owned(), member.group)
        };
        workflow::warn_of_backend(reader, fields);
        self.count_copies(reader, member, &task)?;
        token_use::check(reader, self.roster, member, &self.files);
        let name = reader.origin(fields.get("name").unwrap_or(member.node).head());
        Some((task, TaskSpans { name, ..spans }))
    }

    pub fn finish(self, reader: &mut Reader) -> Vec<Wait> {
        self.specs.finish(reader);
        self.waits
    }

    fn count_copies(&mut self, reader: &mut Reader, member: &Member, task: &Task) -> Option<()> {
        let Resources { platform, nodes_excluded, topology, .. } = &task.resources;
        let files = task.files.iter().map(|file| match &file.contents {
            FileContents::Text(text) | FileContents::Base64(text) => text.len(),
        });
        let lengths = files
            .chain(platform.iter().map(|platform| platform.as_str().len()))
            .chain(nodes_excluded.iter().map(|node| node.as_str().len()))
            .chain(topology.iter().map(|rule| rule.key.len() + rule.group.len()))
            .chain(
                self.source.overrides.set_env.iter().map(|(name, value)| name.len() + value.len()),
            );
        self.copied_bytes += lengths.map(|length| length + size_of::<u128>()).sum::<usize>();
        if self.copied_bytes <= MAX_EXPANDED_BYTES {
            return Some(());
        }
        reader.refuse(too_much_copied(member.node))
    }

    fn input(&mut self, reader: &mut Reader, node: &Node, member: &Member) -> Option<Input> {
        if let Some(text) =
            node.as_text().filter(|text| !text.is_empty() && reader.written(node.span) == *text)
        {
            let key = if text.contains("://") { "url" } else { "task" };
            let fix = Fix::write(Grade::NeedsReview, node.span, &format!("{key}: {text}"));
            return reader
                .refuse(node.mismatch("wrong-type", "`task: NAME` or `url: URL`").with_fix(fix));
        }
        let fields = reader.fields(node, &INPUT)?;
        let regex = fields.get("regex").and_then(|node| self.patterns.read(reader, node));
        let source = match (fields.get("task"), fields.get("url")) {
            (Some(task), None) => self.producer(reader, task, member)?,
            (None, Some(url)) => InputSource::Url(storage::url(reader, url)?),
            (Some(_), Some(url)) => {
                return reader.refuse(Diagnostic::error(
                    "conflicting-keys",
                    url.key_span,
                    "an input has `task` or `url`, not both",
                ));
            }
            (None, None) if node.entry("dataset").is_some() => return None,
            (None, None) => {
                return reader.refuse(Diagnostic::error(
                    "missing-key",
                    node.head(),
                    "an input needs `task` or `url`",
                ));
            }
        };
        Some(Input { source, regex })
    }

    fn producer(
        &mut self,
        reader: &mut Reader,
        node: &Node,
        consumer: &Member,
    ) -> Option<InputSource> {
        let name = reader.text(node)?;
        if let Some((run, task)) = name.split_once(':') {
            let is_name = |text: &str| {
                !text.is_empty()
                    && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            };
            if is_name(run) && is_name(task) {
                return Some(InputSource::EarlierRun { run: run.into(), task: task.to_owned() });
            }
            return reader.refuse(node.mismatch(
                "unknown-task",
                "a task's name, or a run and its task, such as `prepare-3:clean`",
            ));
        }
        let Some((index, producer)) = self.roster.member(name) else {
            let others =
                self.roster.by_name.keys().copied().filter(|other| *other != consumer.name);
            let fix = reader.did_you_mean(node, others);
            let problem = Diagnostic::error(
                "unknown-task",
                node.span,
                format!("no task is called {}", quoted(name)),
            );
            return if self.roster.has_gaps { None } else { reader.refuse(problem.with_fix(fix)) };
        };
        if producer.group == consumer.group {
            let message = if name == consumer.name {
                "a task cannot take its own output as an input".to_owned()
            } else {
                format!(
                    "{} is in the same group, so it starts with this task and has no output yet",
                    quoted(name)
                )
            };
            return reader.refuse(Diagnostic::error("dependency-cycle", node.span, message));
        }
        self.waits.push(Wait {
            consumer: consumer.group,
            producer: producer.group,
            span: node.span,
        });
        Some(InputSource::Task(index))
    }
}

pub(super) fn too_much_copied(node: &Node) -> Diagnostic {
    let limit = Bytes(MAX_EXPANDED_BYTES as u64);
    let message = format!(
        "with its files and settings copied into each task, the workflow passes the limit of {limit}"
    );
    Diagnostic::error("expands-too-far", node.head(), message)
        .with_help("pass large data as an input")
}
