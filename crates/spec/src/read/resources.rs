//! A workflow's named resource specs, and each task's choice among them.

use std::collections::{BTreeMap, BTreeSet};

use slotwise_units::{Arrange, Gather};

use crate::diagnostic::{Diagnostic, Edit, Fix, Grade, Span, quoted};
use crate::source::TaskSpans;
use crate::tables::{REQUIREMENT_TYPES, RESOURCE_SPEC, TOPOLOGY};
use crate::workflow::{Resources, Topology};
use crate::yaml::{Node, Reader, Value, flow_text};

const DEFAULT: &str = "default";

pub(super) struct Specs<'n> {
    workflow: &'n Node,
    map: Option<&'n Node>,
    by_name: BTreeMap<&'n str, Spec<'n>>,
    /// Whether `resources` could not be read, so that a name that is not in it may be meant to be.
    has_gaps: bool,
    is_pool_default_used: bool,
}

pub(super) struct Spec<'n> {
    pub node: &'n Node,
    pub resources: Resources,
    pub spans: TaskSpans,
    is_used: bool,
}

impl<'n> Specs<'n> {
    pub fn read(reader: &mut Reader, workflow: &'n Node, map: Option<&'n Node>) -> Self {
        let entries = map.map_or(Some(&[][..]), |map| named_entries(reader, map));
        let specs = entries.unwrap_or_default().iter().map(|node| {
            let (resources, spans) = spec(reader, node).unwrap_or_default();
            (&*node.key, Spec { node, resources, spans, is_used: false })
        });
        Self {
            workflow,
            map,
            by_name: specs.gather(),
            has_gaps: entries.is_none(),
            is_pool_default_used: false,
        }
    }

    /// The spec for a task's `resource`. `None` leaves everything to the pool.
    pub fn choose(&mut self, reader: &mut Reader, choice: Option<&Node>) -> Option<&Spec<'n>> {
        let name = choice.map_or(Some(DEFAULT), |node| reader.text(node))?;
        if !self.by_name.contains_key(name) {
            self.is_pool_default_used |= name == DEFAULT;
            let node = choice.filter(|_| name != DEFAULT && !self.has_gaps)?;
            let names: Vec<_> = self.by_name.keys().take(10).map(|name| quoted(name)).collect();
            let help = match names.as_slice() {
                [] => "define it under the workflow's `resources`".to_owned(),
                _ => format!("the workflow's `resources` has {}", names.join(", ")),
            };
            let message = format!("no resource spec is called {}", quoted(name));
            let fix = reader.did_you_mean(node, self.by_name.keys().copied());
            return reader.refuse(
                Diagnostic::error("unknown-resource", node.span, message)
                    .with_help(help)
                    .with_fix(fix),
            );
        }
        let spec = self.by_name.get_mut(name)?;
        spec.is_used = true;
        Some(spec)
    }

    /// The checks that need to know which specs the tasks chose.
    pub fn finish(&self, reader: &mut Reader) {
        let unused = self.by_name.values().find(|spec| !spec.is_used);
        if let Some(spec) = unused.filter(|_| self.is_pool_default_used && !reader.has_errors()) {
            let message = format!(
                "no task uses {}, and tasks that name no spec get the pool's default",
                spec.node.subject()
            );
            let help =
                format!("add `resource: {}` to a task, or call the spec `default`", spec.node.key);
            reader.report(
                Diagnostic::warning("unused-resource", spec.node.key_span, message).with_help(help),
            );
        }
        let mut placed = self
            .by_name
            .values()
            .filter(|spec| spec.is_used && !spec.resources.topology.is_empty());
        let Some(first) = placed.next() else { return };
        let keys = first.topology_keys();
        for other in placed.filter(|other| other.topology_keys() != keys) {
            let (one, another) = (first.node.subject(), other.node.subject());
            let message = format!(
                "{one} and {another} use different `topology` keys; all tasks must use the same"
            );
            let span = other.node.entry("topology").unwrap_or(other.node).key_span;
            reader.report(Diagnostic::error("topology-keys", span, message));
        }
    }

    /// `resources` on a task, as Kubernetes has it.
    pub fn refuse_inline(&self, reader: &mut Reader, task: &Node) {
        let Some(inline) = task.entry("resources").filter(|_| !reader.is_saturated()) else {
            return;
        };
        let fix = match &inline.value {
            _ if task.entry("resource").is_some() => None,
            Value::Scalar { .. } => Some(Fix::write(Grade::Safe, inline.key_span, "resource")),
            _ => self.move_inline(reader, task, inline),
        };
        let message = "a task cannot have `resources` of its own: it names a spec with `resource`";
        let problem = Diagnostic::error("unsupported-key", inline.key_span, message);
        reader.report(
            problem.with_help("specs are defined under the workflow's `resources`").with_fix(fix),
        );
    }

    fn move_inline(&self, reader: &Reader, task: &Node, inline: &Node) -> Option<Fix> {
        let name = crate::yaml::name_from(task.entry("name")?.as_text()?);
        let entry = Span::new(inline.key_span.start, inline.span.end.max(inline.key_span.end));
        if self.by_name.contains_key(&*name)
            || inline.span.start < entry.start
            || !task.span.touches(entry.start)
        {
            return None;
        }
        let spec = format!(
            "{name}: {}",
            one_line(inline.entry("limits").or(inline.entry("requests")).unwrap_or(inline))
        );
        let definition = match self.map {
            Some(map) => reader.new_entry(map, &spec)?,
            None if self.workflow.is_flow => {
                reader.new_entry(self.workflow, &format!("resources: {{{spec}}}"))?
            }
            None => {
                let indent =
                    reader.line_break_before(self.workflow.as_map()?.first()?.key_span.start);
                reader.new_entry(self.workflow, &format!("resources:{indent}  {spec}"))?
            }
        };
        let mut edits = vec![definition, Edit::replace(entry, format!("resource: {name}"))];
        edits.arrange();
        Some(Fix::new(Grade::NeedsReview, format!("Move it to a spec called `{name}`"), edits))
    }
}

impl Spec<'_> {
    fn topology_keys(&self) -> BTreeSet<&str> {
        self.resources.topology.iter().map(|rule| rule.key.as_str()).gather()
    }
}

/// Catches `cpu` and the like written straight under `resources`, with no spec's name between.
fn named_entries<'n>(reader: &mut Reader, map: &'n Node) -> Option<&'n [Node]> {
    let entries = reader.entries(map)?;
    let is_value = |entry: &&Node| {
        RESOURCE_SPEC.field(&entry.key).is_some() && entry.as_map().is_none() && !entry.is_null()
    };
    let Some(stray) = entries.iter().find(is_value) else { return Some(entries) };
    let fix = entries.iter().all(|entry| entry.as_map().is_none()).then(|| {
        let spec = format!("{DEFAULT}: {}", one_line(map));
        let text = if map.is_flow { format!("{{{spec}}}") } else { spec };
        Fix::new(
            Grade::NeedsReview,
            "Put the values in a spec called `default`",
            vec![Edit::replace(map.span, text)],
        )
    });
    let message = format!(
        "{} belongs in a named spec, such as `default`, under `resources`",
        stray.subject()
    );
    reader.refuse(Diagnostic::error("unnamed-resource", stray.key_span, message).with_fix(fix))
}

fn spec(reader: &mut Reader, node: &Node) -> Option<(Resources, TaskSpans)> {
    let fields = reader.fields(node, &RESOURCE_SPEC)?;
    let resources = Resources {
        cpu: fields.get("cpu").and_then(|node| reader.cpus(node)).filter(|cpus| !cpus.is_zero()),
        memory: fields.get("memory").and_then(|node| reader.size(node)),
        storage: fields.get("storage").and_then(|node| reader.size(node)),
        gpus: fields.get("gpu").and_then(|node| reader.gpus(node)).filter(|gpus| !gpus.is_zero()),
        gpu_model: None,
        platform: fields.get("platform").and_then(|node| reader.text(node)).map(Into::into),
        nodes_excluded: reader
            .each(fields.get("nodesExcluded"), |reader, node| reader.text(node).map(Into::into)),
        topology: reader.each(fields.get("topology"), topology),
    };
    let [cpu, memory, storage, gpus, platform] = ["cpu", "memory", "storage", "gpu", "platform"]
        .map(|key| fields.get(key).map(|node| reader.origin(node.span)));
    let values = TaskSpans { cpu, memory, storage, gpus, platform, ..TaskSpans::default() };
    Some((resources, TaskSpans { resources: Some(reader.origin(node.key_span)), ..values }))
}

fn topology(reader: &mut Reader, node: &Node) -> Option<Topology> {
    let fields = reader.fields(node, &TOPOLOGY)?;
    let group =
        fields.get("group").and_then(|node| reader.text(node)).unwrap_or(DEFAULT).to_owned();
    let requirement =
        fields.get("requirementType").and_then(|node| reader.choice(node, REQUIREMENT_TYPES));
    Some(Topology {
        key: reader.text(fields.get("key")?)?.to_owned(),
        group,
        required: requirement != Some("preferred"),
    })
}

/// A node as flow YAML.
fn one_line(node: &Node) -> String {
    match &node.value {
        Value::Scalar { text, .. } => flow_text(text),
        Value::List(items) => {
            format!("[{}]", items.iter().map(one_line).collect::<Vec<_>>().join(", "))
        }
        Value::Map(entries) => {
            let pairs = entries
                .iter()
                .map(|entry| format!("{}: {}", flow_text(&entry.key), one_line(entry)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
    }
}
