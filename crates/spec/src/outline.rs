//! A file's top-level keys, found line by line: a template is not YAML until it is rendered.

use crate::diagnostic::Span;
use crate::source::Format;
use crate::tables;
use crate::yaml::Reader;

pub(crate) struct Outline {
    pub format: Option<Format>,
    /// Written as one `{..}`, as JSON is. It then has no sections.
    pub is_flow: bool,
    pub sections: Vec<Section>,
}

/// A top-level key and the lines under it.
pub(crate) struct Section {
    pub key: Span,
    pub whole: Span,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let mut content = lines(text).map(|(_, line)| line.trim());
        let first =
            content.find(|line| !line.is_empty() && !line.starts_with('#') && *line != "---");
        if first
            .is_some_and(|line| line.starts_with('{') && !line[1..].starts_with(['%', '#', '{']))
        {
            return Self { format: format_of_flow(text), is_flow: true, sections: Vec::new() };
        }
        let sections = sections(text);
        let keys: Vec<_> = sections.iter().map(|section| &text[section.key.range()]).collect();
        Self { format: format_of(&keys), is_flow: false, sections }
    }
}

/// Each line with its offset, including its line break.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let mut end = 0;
    // By bytes, which in the browser is several times as quick as by characters.
    std::iter::from_fn(move || {
        let start = end;
        while let Some(byte) = text.as_bytes().get(end) {
            end += 1;
            if matches!(byte, b'\n' | b'\r') {
                break;
            }
        }
        (start < end).then(|| (start, &text[start..end]))
    })
}

/// The place, within `text`, of the key that it starts with.
pub(crate) fn leading_key(text: &str) -> Option<Span> {
    let bare = text.trim_start_matches(['"', '\'']);
    let length = bare.find(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '-' | '.')))?;
    let is_key = length > 0 && bare[length..].trim_start_matches(['"', '\'', ' ']).starts_with(':');
    let start = text.len() - bare.len();
    is_key.then_some(Span::new(start, start + length))
}

fn sections(text: &str) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    let mut top = usize::MAX;
    let mut is_open = false;
    for (offset, line) in lines(text) {
        let content = line.trim_start_matches(' ');
        let depth = line.len() - content.len();
        if depth <= top {
            if let Some(key) = leading_key(content) {
                if depth < top {
                    sections.clear();
                }
                (top, is_open) = (depth, true);
                let key = Span::new(offset + depth + key.start, offset + depth + key.end);
                sections.push(Section { key, whole: Span::at(offset) });
            } else if content.starts_with("{%") || content.starts_with("{#") {
                let is_template = |section: &Section| &text[section.key.range()] == "workflow";
                is_open &= sections.last().is_some_and(is_template);
            }
        }
        if let Some(section) = sections.last_mut().filter(|_| is_open) {
            section.whole.end = offset + line.len();
        }
    }
    sections
}

fn format_of(keys: &[&str]) -> Option<Format> {
    let has_any = |names: &[&str]| keys.iter().any(|key| names.contains(key));
    let mut reader = Reader::default();
    let mut has_near = |names: &[&str]| {
        keys.iter().any(|key| reader.closest(key, names.iter().copied()).is_some())
    };
    let job_keys: Vec<_> = tables::JOB.accepted().map(|field| field.name).collect();
    if has_any(&["workflow"]) {
        Some(Format::Workflow)
    } else if has_any(&["replicas"]) {
        Some(Format::Job)
    } else if has_any(&["tasks", "groups"]) || has_near(&["workflow", "default-values"]) {
        Some(Format::Workflow)
    } else {
        has_near(&job_keys).then_some(Format::Job)
    }
}

fn format_of_flow(text: &str) -> Option<Format> {
    match Reader::of_plain(text.to_owned()).parse_loaded(|text| text.into()) {
        Some(root) => {
            format_of(&root.as_map()?.iter().map(|entry| &*entry.key).collect::<Vec<_>>())
        }
        None => Some(if text.contains("workflow") { Format::Workflow } else { Format::Job }),
    }
}
