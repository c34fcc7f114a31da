//! Renders a workflow's Jinja, keeping a map from what comes out to what the user wrote.

mod engine;
mod errors;
mod filters;
mod list;
mod methods;
mod prepare;
mod values;
mod wrap;

use std::collections::{BTreeMap, BTreeSet};

use minijinja::{Environment, OutputSpan, OutputSpanKind, Value};
use slotwise_units::{Arrange, Gather};

use crate::diagnostic::{Diagnostic, Edit, Span, quoted};
use crate::limits::{MAX_EXPANDED_BYTES, MAX_TEMPLATE_STEPS};
use crate::outline::{self, Outline, Section};
use crate::source::Overrides;
use crate::source_map::SourceMap;
use crate::yaml::Reader;

pub(crate) use prepare::{shielded, unshield};
pub(crate) use values::{Typed, type_of};

/// Printed for a variable that has no value, so that the check can go on to other problems.
const PLACEHOLDER: &str = "undefined^value";
/// How many such variables are found in one check, and the work that finding each may take.
const MOST_RETRIES: usize = 20;
const STEPS_PER_RETRY: u64 = MAX_TEMPLATE_STEPS / 50;

/// One workflow's variables, for its own text and for its `localpath` files.
pub(crate) struct Template {
    environment: Environment<'static>,
    values: BTreeMap<String, Value>,
    /// Given with `--set` and not yet seen in any text.
    unused: BTreeSet<String>,
    /// What the `localpath` files may still take between them.
    steps_for_files: u64,
}

impl Template {
    /// Reads `default-values`, and leaves the reader with the text to render.
    pub fn new(reader: &mut Reader, outline: &Outline, overrides: &Overrides) -> Option<Self> {
        let (defaults, others): (Vec<_>, Vec<_>) = outline
            .sections
            .iter()
            .partition(|section| values::is_defaults_key(reader.written(section.key)));
        let length = reader.parsed_text().len();
        let mut values = if !defaults.is_empty() {
            reader.aside(&all_but(&defaults, length), values::read_defaults)?
        } else if outline.is_flow && reader.parsed_text().contains("default-values") {
            values::read_defaults(reader)?
        } else {
            BTreeMap::new()
        };
        values::apply_overrides(reader, &mut values, overrides);

        let mut cuts = outer_comments(reader, &others, outline);
        cuts.extend(defaults.iter().map(|section| Edit::replace(section.whole, "")));
        cuts.arrange();
        cuts.dedup_by(|next, kept| next.span.start < kept.span.end);
        reader.edit(&cuts);
        Some(Self {
            environment: engine::environment(),
            values,
            unused: overrides.set.keys().chain(overrides.set_string.keys()).cloned().gather(),
            steps_for_files: MAX_TEMPLATE_STEPS,
        })
    }

    /// Replaces the reader's text with what it renders to.
    pub fn render(&mut self, reader: &mut Reader) -> Option<()> {
        if !self.prepare(reader)? {
            return Some(());
        }
        let text = reader.parsed_text().to_owned();
        let mut values = self.values.clone();
        for retry in 0..=MOST_RETRIES {
            self.environment.set_fuel(Some(if retry == 0 {
                MAX_TEMPLATE_STEPS
            } else {
                STEPS_PER_RETRY
            }));
            let template = self.environment.template_from_str(&text);
            let error =
                match template.and_then(|template| template.render_with_spans(values.clone())) {
                    Ok((output, _)) if output.len() > MAX_EXPANDED_BYTES => {
                        return reader.refuse(errors::too_much_output(&text));
                    }
                    Ok((output, spans)) => {
                        reader.derive(output, source_map(&text, &spans));
                        return Some(());
                    }
                    Err(error) => error,
                };
            let missing = errors::undefined_name(&error).filter(|name| !values.contains_key(*name));
            // After a stand-in, any other error may be the stand-in's doing.
            if retry == 0 || missing.is_some() {
                let problem = errors::explain(reader, &error, &self.values);
                reader.report(problem);
            }
            values.insert(missing?.to_owned(), PLACEHOLDER.into());
            reader.placeholder = Some(PLACEHOLDER);
        }
        None
    }

    /// Renders a `localpath` file. The diagnostic's span is in that file.
    pub fn render_file(&mut self, text: &str) -> Result<String, Box<Diagnostic>> {
        let mut reader = Reader::of_plain(text.to_owned());
        let rendered = match self.prepare(&mut reader) {
            Some(true) => self.render_prepared_file(&mut reader),
            _ => reader.parsed_text().to_owned(),
        };
        match reader.finish().into_iter().next() {
            Some(problem) => Err(problem.into()),
            None => Ok(unshield(&rendered).into_owned()),
        }
    }

    fn render_prepared_file(&mut self, reader: &mut Reader) -> String {
        self.environment.set_fuel(Some(self.steps_for_files));
        let text = reader.parsed_text().to_owned();
        let template = self.environment.template_from_str(&text);
        match template.and_then(|template| template.render_captured(self.values.clone())) {
            Ok(captured) => {
                self.steps_for_files = captured.state().fuel_levels().map_or(0, |(_, left)| left);
                captured.into_output()
            }
            Err(error) => {
                // What a failed render took is not known, and many of them must still end soon.
                self.steps_for_files = (self.steps_for_files / 2).max(STEPS_PER_RETRY / 10);
                let problem = errors::explain(reader, &error, &self.values);
                reader.report(problem);
                String::new()
            }
        }
    }

    /// Says whether there is anything to render.
    fn prepare(&mut self, reader: &mut Reader) -> Option<bool> {
        match prepare::prepare(reader.parsed_text(), &self.values) {
            Ok(prepared) => {
                self.unused.retain(|name| !prepared.words.contains(name.as_str()));
                let (edits, has_tags) = (prepared.edits, prepared.has_tags);
                reader.edit(&edits);
                Some(has_tags)
            }
            Err(problem) => reader.refuse(*problem),
        }
    }

    pub fn warn_of_unused_values(&self, reader: &mut Reader) {
        let names: Vec<_> = self.unused.iter().take(10).map(|name| quoted(name)).collect();
        let Some(first) = self.unused.first().filter(|_| !reader.has_errors()) else { return };
        let message =
            format!("a value is set for {}, which the template does not use", names.join(", "));
        let mut problem = Diagnostic::warning("unused-value", Span::default(), message);
        let known = self.values.keys().filter(|name| !self.unused.contains(*name));
        if let Some((meant, _)) = reader.closest(first, known.map(String::as_str)) {
            problem = problem.with_help(format!("did you mean {}?", quoted(meant)));
        }
        reader.report(problem);
    }
}

/// Where the user's text gives each variable its default.
pub(crate) fn default_spans(reader: &mut Reader, outline: &Outline) -> BTreeMap<String, Span> {
    let is_defaults = |section: &&Section| values::is_defaults_key(reader.written(section.key));
    let defaults: Vec<_> = outline.sections.iter().filter(is_defaults).collect();
    let spans = reader.aside(&all_but(&defaults, reader.parsed_text().len()), |reader| {
        let root = reader.parse_loaded(|text| text.into())?;
        let entries = root.as_map()?.first()?.as_map()?.iter();
        let spans =
            entries.filter_map(|it| Some((it.key.to_string(), reader.copied_from(it.span)?)));
        Some(spans.gather())
    });
    spans.unwrap_or_default()
}

/// The cuts that leave only these sections.
fn all_but(sections: &[&Section], length: usize) -> Vec<Edit> {
    let starts = [0].into_iter().chain(sections.iter().map(|section| section.whole.end));
    let ends = sections.iter().map(|section| section.whole.start).chain([length]);
    starts.zip(ends).map(|(start, end)| Edit::replace(Span::new(start, end), "")).collect()
}

/// The cuts for comments outside `workflow`, which often show `{{ .. }}` and are not rendered.
fn outer_comments(reader: &Reader, sections: &[&Section], outline: &Outline) -> Vec<Edit> {
    let workflow = sections.iter().find(|section| reader.written(section.key) == "workflow");
    let Some(inside) = workflow.map(|section| section.whole.range()).filter(|_| !outline.is_flow)
    else {
        return Vec::new();
    };
    outline::lines(reader.parsed_text())
        .filter(|(offset, line)| {
            !inside.contains(offset) && line.trim_start().starts_with('#') && line.contains('{')
        })
        .map(|(offset, line)| Edit::replace(Span::new(offset, offset + line.trim_end().len()), "#"))
        .collect()
}

fn source_map(template: &str, spans: &[OutputSpan]) -> SourceMap {
    let mut map = SourceMap::default();
    for span in spans {
        let (source, length) = (Span::from(span.source_range()), span.output_range().len());
        if span.kind() == OutputSpanKind::Raw && source.len() == length {
            map.push_copy(source);
        } else {
            map.push_made(length, with_braces(template, source));
        }
    }
    map
}

/// Widens an expression's span to the `{{` and `}}` around it.
fn with_braces(template: &str, span: Span) -> Span {
    let before = template.get(..span.start).unwrap_or_default().trim_end_matches([' ', '-']);
    let after = template.get(span.end..).unwrap_or_default().trim_start_matches([' ', '-']);
    if before.ends_with("{{") && after.starts_with("}}") {
        Span::new(before.len() - 2, template.len() - after.len() + 2)
    } else {
        span
    }
}
