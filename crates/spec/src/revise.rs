//! The edits that make a job ask for something else, with the rest of its text left as it is.

use std::collections::{BTreeMap, BTreeSet};

use slotwise_units::{Arrange, Bytes, Gather, MilliCpus, MilliGpus, PlatformName, Seconds};

use crate::diagnostic::{Edit, Span};
use crate::limits::MAX_SPEC_BYTES;
use crate::outline::Outline;
use crate::source::{Format, Source};
use crate::template::{self, Template};
use crate::yaml::{Data, Node, Reader, Style};

/// One value that a task asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setting {
    Gpus(MilliGpus),
    Cpu(MilliCpus),
    Memory(Bytes),
    Storage(Bytes),
    Platform(PlatformName),
    Accelerator(String),
    MinAvailable(u32),
    TimeLimit(Seconds),
}

impl Setting {
    /// The key and the value as a format writes them, or `None` where it has no such key.
    pub fn written(&self, format: Format) -> Option<(&'static str, String)> {
        use Format::{Job, Workflow};
        Some(match (self, format) {
            (Self::Gpus(gpus), Workflow) => ("gpu", gpus.to_string()),
            (Self::Gpus(gpus), Job) => ("accelerator_count", gpus.to_string()),
            (Self::Cpu(cpu), _) => ("cpu", cpu.to_string()),
            (Self::Memory(size), Job) if size.0.is_multiple_of(Bytes::gib(1).0) => {
                ("memory", (size.0 / Bytes::gib(1).0).to_string())
            }
            (Self::Memory(size), _) => ("memory", size.to_string()),
            (Self::Storage(size), Workflow) => ("storage", size.to_string()),
            (Self::Platform(name), Workflow) => ("platform", name.to_string()),
            (Self::Accelerator(model), Job) => ("accelerator", model.clone()),
            (Self::MinAvailable(count), Job) => ("min_available", count.to_string()),
            (Self::TimeLimit(limit), Workflow) => ("exec_timeout", limit.to_string()),
            (Self::TimeLimit(limit), Job) => ("time_limit", limit.to_string()),
            _ => return None,
        })
    }

    /// The keys that lead to the mapping that has it. `spec` is the task's resource spec.
    fn parents<'s>(&self, format: Format, spec: &'s str) -> Vec<&'s str> {
        match (self, format) {
            (Self::TimeLimit(_), Format::Workflow) => vec!["workflow", "timeout"],
            (_, Format::Workflow) => vec!["workflow", "resources", spec],
            (Self::Gpus(_) | Self::Accelerator(_), Format::Job) => vec!["resources", "gpu"],
            (Self::MinAvailable(_) | Self::TimeLimit(_), Format::Job) => Vec::new(),
            (_, Format::Job) => vec!["resources"],
        }
    }
}

/// Edits a job that has passed its check.
///
/// Tasks share resource specs and a template may use a variable twice, so an edit can reach further
/// than its task. Check the edited text to learn what it asks for.
pub struct Reviser<'a> {
    source: Source<'a>,
    format: Format,
    is_json: bool,
    reader: Reader,
    root: Node,
    /// Where `default-values` gives each variable that the submission does not.
    defaults: BTreeMap<String, Span>,
    /// The resource spec of each task that names one.
    specs: BTreeMap<String, String>,
}

impl<'a> Reviser<'a> {
    pub fn new(source: Source<'a>) -> Option<Self> {
        let mut reader = Reader::default();
        reader.load(source.text, MAX_SPEC_BYTES)?;
        let outline = Outline::of(reader.parsed_text());
        let format = outline.format?;
        let mut defaults = BTreeMap::new();
        if format == Format::Workflow {
            defaults = template::default_spans(&mut reader, &outline);
            let given = source.overrides.set.keys().chain(source.overrides.set_string.keys());
            given.for_each(|name| _ = defaults.remove(name));
            Template::new(&mut reader, &outline, source.overrides)?.render(&mut reader)?;
        }
        let root = reader.parse_loaded(|text| template::unshield(text).into())?;
        let specs = chosen_specs(&root);
        Some(Self { source, format, is_json: outline.is_flow, reader, root, defaults, specs })
    }

    pub const fn format(&self) -> Format {
        self.format
    }

    /// In order of position. Each setting comes with its task's name. `None` where the format lacks
    /// a key, or a template computes its value.
    pub fn edits(&self, settings: &[(&str, Setting)]) -> Option<Vec<Edit>> {
        let mut done = BTreeSet::new();
        let mut edits = Vec::new();
        for (task, setting) in settings {
            let (key, value) = setting.written(self.format)?;
            let spec = self.specs.get(*task).map_or("default", String::as_str);
            let path = [setting.parents(self.format, spec), vec![key]].concat();
            if done.insert(path.clone()) {
                edits.push(self.set(&self.root, &path, &value)?);
            }
        }
        edits.arrange();
        edits.dedup();
        edits.is_sorted_by(|first, next| first.span.end <= next.span.start).then_some(edits)
    }

    fn set(&self, map: &Node, path: &[&str], value: &str) -> Option<Edit> {
        let (key, rest) = path.split_first()?;
        match map.entry(key) {
            Some(inner) if !rest.is_empty() => self.set(inner, rest, value),
            // One that is merged from elsewhere is overridden here, since others may merge it too.
            Some(old) if !map.span.touches(old.key_span.start) => {
                self.add(map, path, value).or_else(|| self.replace(old, value))
            }
            Some(old) => self.replace(old, value),
            None => self.add(map, path, value),
        }
    }

    fn replace(&self, old: &Node, value: &str) -> Option<Edit> {
        if let Some(span) = self.reader.copied_from(old.span) {
            // An empty value's span lies right behind its colon.
            let space = if span.is_empty() { " " } else { "" };
            return Some(Edit::replace(span, format!("{space}{}", self.scalar(value))));
        }
        // A bare variable is changed where it is set, so that its other uses stay in step.
        let written = self.source.text.get(self.reader.origin(old.span).range())?;
        let (name, unit) =
            written.trim_matches(['"', '\'']).strip_prefix("{{")?.split_once("}}")?;
        let span = *self.defaults.get(name.trim())?;
        Some(Edit::replace(span, self.scalar(value.strip_suffix(unit)?)))
    }

    fn add(&self, map: &Node, path: &[&str], value: &str) -> Option<Edit> {
        let (last, parents) = path.split_last()?;
        let mut line = format!("{}: {}", self.scalar(last), self.scalar(value));
        let own = map.as_map()?.iter().find(|entry| map.span.touches(entry.key_span.start))?;
        let indent = self.reader.line_break_before(own.key_span.start);
        for (depth, key) in parents.iter().enumerate().rev() {
            line = match map.is_flow {
                true => format!("{}: {{ {line} }}", self.scalar(key)),
                false => format!("{}:{indent}{}{line}", self.scalar(key), "  ".repeat(depth + 1)),
            };
        }
        let edit = self.reader.new_entry(map, &line)?;
        Some(Edit::replace(self.reader.copied_from(edit.span)?, edit.text))
    }

    fn scalar(&self, text: &str) -> String {
        Style { is_json: self.is_json, ..Style::default() }.inline(&Data::word(text), true)
    }
}

fn chosen_specs(root: &Node) -> BTreeMap<String, String> {
    fn items<'n>(map: &'n Node, key: &str) -> &'n [Node] {
        map.entry(key).and_then(Node::as_list).unwrap_or_default()
    }
    let owners = root.entry("workflow").into_iter();
    let owners = owners.flat_map(|workflow| items(workflow, "groups").iter().chain([workflow]));
    let choice = |task: &Node| {
        let spec = task.entry("resource").filter(|spec| !spec.is_null())?;
        Some((task.entry("name")?.as_text()?.to_owned(), spec.as_text()?.to_owned()))
    };
    owners.flat_map(|owner| items(owner, "tasks")).filter_map(choice).gather()
}
