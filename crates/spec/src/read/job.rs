//! A job config: one group of one task, with replicas.

use slotwise_units::{GroupIndex, MilliGpus, TaskIndex};

use super::{Lowered, command, dependencies};
use crate::diagnostic::{Diagnostic, Edit, Fix, Grade, Span, quoted};
use crate::limits::MAX_TASKS;
use crate::source::{Source, TaskSpans};
use crate::tables::{COMPLETE_WHEN, JOB, JOB_GPU, JOB_RESOURCES, SHARED_VOLUME};
use crate::workflow::{CompleteWhen, Group, Resources, SharedVolume, Task, Workflow};
use crate::yaml::{Fields, Node, Reader, name_from};

pub(crate) fn job(
    reader: &mut Reader,
    root: &Node,
    source: &Source,
    needs_command: bool,
) -> Option<Lowered> {
    let fields = reader.fields(root, &JOB)?;
    let name = fields.get("name").and_then(|node| reader.name(node));
    let name = name.map_or_else(|| name_from(source.name_hint.unwrap_or_default()), str::to_owned);
    let place = |reader: &Reader, key| fields.get(key).map(|node| reader.origin(node.span));
    let mut spans = TaskSpans {
        name: place(reader, "name").unwrap_or(reader.origin(root.head())),
        replicas: place(reader, "replicas"),
        min_available: place(reader, "min_available"),
        resources: fields.get("resources").map(|node| reader.origin(node.key_span)),
        volume_size: fields
            .get("shared_volume")
            .and_then(|volume| Some(reader.origin(volume.entry("size")?.span))),
        ..TaskSpans::default()
    };
    let (replicas, min_available) = replicas(reader, &fields);
    let task = Task {
        image: fields.get("image").and_then(|node| command::image(reader, node)),
        command: settle_command(reader, fields.get("command"), source),
        environment: command::environment(reader, fields.get("config_map"), source.overrides),
        replicas,
        min_available,
        resources: fields
            .get("resources")
            .and_then(|node| resources(reader, node, &mut spans))
            .unwrap_or_default(),
        has_job_folder: true,
        dependencies: dependencies::read(reader, fields.get("dependencies")),
        ..Task::new(name.clone(), GroupIndex(0))
    };
    if needs_command && task.command.is_empty() && fields.get("command").is_none() {
        reader.report(no_command(reader, root));
    }
    check_overrides(reader, source, root.head());
    let complete_when =
        match fields.get("complete_when").and_then(|node| reader.choice(node, COMPLETE_WHEN)) {
            Some("lead") => CompleteWhen::Lead,
            _ => CompleteWhen::All,
        };
    let workflow = Workflow {
        time_limit: fields
            .get("time_limit")
            .and_then(|node| reader.duration(node))
            .filter(|limit| !limit.is_zero()),
        groups: vec![Group {
            name: name.clone(),
            barrier: true,
            complete_when,
            lead: TaskIndex(0),
        }],
        tasks: vec![task],
        shared_volume: fields.get("shared_volume").and_then(|node| shared_volume(reader, node)),
        name,
        ..Workflow::default()
    };
    Some(Lowered { workflow, task_spans: vec![spans] })
}

fn replicas(reader: &mut Reader, fields: &Fields) -> (u32, u32) {
    let mut count = |key| {
        let node = fields.get(key)?;
        Some((node, u32::try_from(reader.integer(node, 1..=MAX_TASKS.into())?).ok()?))
    };
    let (replicas, minimum) = (count("replicas").map(|(_, count)| count), count("min_available"));
    if let (Some(replicas), Some((node, minimum))) = (replicas, minimum)
        && minimum > replicas
    {
        let message = format!(
            "`min_available` is {minimum}, but `replicas` is only {replicas}, so the job could never start"
        );
        let fix = Fix::write(Grade::NeedsReview, node.span, &replicas.to_string());
        reader.report(Diagnostic::error("minimum-over-replicas", node.span, message).with_fix(fix));
    }
    let replicas = replicas.unwrap_or(1);
    (replicas, minimum.map_or(replicas, |(_, minimum)| minimum))
}

fn resources(reader: &mut Reader, node: &Node, spans: &mut TaskSpans) -> Option<Resources> {
    let fields = reader.fields(node, &JOB_RESOURCES)?;
    spans.cpu = fields.get("cpu").map(|node| reader.origin(node.span));
    spans.memory = fields.get("memory").map(|node| reader.origin(node.span));
    let cpu = fields.get("cpu").and_then(|node| match reader.cpus(node)? {
        cpus if cpus.is_zero() => reader.refuse(node.mismatch("out-of-range", "more than zero")),
        cpus => Some(cpus),
    });
    let memory = fields.get("memory").and_then(|node| reader.gibibytes(node));
    let (gpus, gpu_model) =
        fields.get("gpu").and_then(|node| gpu(reader, node, spans)).unwrap_or_default();
    Some(Resources { cpu, memory, gpus: Some(gpus), gpu_model, ..Resources::default() })
}

fn gpu(
    reader: &mut Reader,
    node: &Node,
    spans: &mut TaskSpans,
) -> Option<(MilliGpus, Option<String>)> {
    if let Some(text) =
        node.as_text().filter(|text| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '.'))
    {
        let key = if text.starts_with(|c: char| c.is_ascii_digit()) {
            "accelerator_count"
        } else {
            "accelerator"
        };
        let fix = Fix::write(Grade::NeedsReview, node.span, &format!("{{{key}: {text}}}"));
        let expected = "a mapping with `accelerator_count` and `accelerator`";
        return reader.refuse(node.mismatch("wrong-type", expected).with_fix(fix));
    }
    let fields = reader.fields(node, &JOB_GPU)?;
    let (count, model) = (fields.get("accelerator_count"), fields.get("accelerator"));
    spans.gpus = Some(reader.origin(count.map_or(node.key_span, |count| count.span)));
    spans.gpu_model = model.map(|model| reader.origin(model.span));
    let model_name = model.and_then(|model| reader.text(model)).map(|name| name.trim().to_owned());
    let gpus = match count {
        Some(count) => reader.gpus(count)?,
        None => MilliGpus::whole(model.is_some().into()),
    };
    if let Some(model) = model.filter(|_| gpus.is_zero()) {
        let message = "`accelerator` is not used, because `accelerator_count` is 0";
        reader.report(Diagnostic::warning("unused-key", model.key_span, message));
        return Some((gpus, None));
    }
    Some((gpus, model_name))
}

fn shared_volume(reader: &mut Reader, node: &Node) -> Option<SharedVolume> {
    if let Some(text) = node.as_text().filter(|text| !text.contains([':', '='])) {
        let problem = node.mismatch("wrong-type", "a mapping with `size`, and perhaps `name`");
        return reader.refuse(match text {
            _ if text.starts_with(|c: char| c.is_ascii_digit()) => {
                reader.offer_mapping(problem, node, &[("size", text)])
            }
            _ => problem.with_help("write it as `{size: 10, name: corpus}`"),
        });
    }
    let fields = reader.fields(node, &SHARED_VOLUME)?;
    let name = fields.get("name").and_then(|node| reader.name(node)).map(str::to_owned);
    Some(SharedVolume { size: reader.gibibytes(fields.get("size")?)?, name })
}

/// The file's command, else the submission's, else `python main.py` if there is one.
fn settle_command(reader: &mut Reader, node: Option<&Node>, source: &Source) -> Vec<String> {
    let Some(node) = node else {
        let has_default = source.command.is_empty() && source.neighbours.exists("main.py");
        return if has_default {
            vec!["python".to_owned(), "main.py".to_owned()]
        } else {
            source.command.to_vec()
        };
    };
    if !source.command.is_empty() {
        let message = format!(
            "this `command` runs, not the submission's {}",
            quoted(&source.command.join(" "))
        );
        let problem = Diagnostic::warning("command-not-used", node.key_span, message);
        reader.report(
            problem.with_help("remove it from the file to choose the command at each submission"),
        );
    }
    if node.as_text().is_none() {
        return command::command(reader, node);
    }
    let line = reader.text(node).and_then(|_| command::word(reader, node));
    vec!["sh".to_owned(), "-c".to_owned(), line.unwrap_or_default()]
}

fn no_command(reader: &Reader, root: &Node) -> Diagnostic {
    let line = "command: [python, train.py]";
    let fix = |edit: Edit| Fix::new(Grade::NeedsReview, format!("Add `{line}`"), vec![edit]);
    Diagnostic::error(
        "no-command",
        root.head(),
        "the job has nothing to run: no `command`, and no `main.py` beside it",
    )
    .with_help("add `command`, put a `main.py` in the job's folder, or submit with `-- COMMAND`")
    .with_fix(reader.new_entry(root, line).map(fix))
}

fn check_overrides(reader: &mut Reader, source: &Source, span: Span) {
    command::check_set_env(reader, source.overrides);
    if let Some(name) = source.overrides.set.keys().chain(source.overrides.set_string.keys()).next()
    {
        let message =
            format!("a value is set for {}, but a job config is not a template", quoted(name));
        let problem = Diagnostic::warning("unused-value", span, message);
        reader.report(problem.with_help("`--set-env` sets an environment variable"));
    }
}
