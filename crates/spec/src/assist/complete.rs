//! What can be typed at the cursor.

use super::layout::{Layout, Place};
use super::{Live, LiveValues, describe, root_table, template};
use crate::diagnostic::Span;
use crate::limits::MAX_SPEC_BYTES;
use crate::outline::Outline;
use crate::source::Format;
use crate::yaml::{Field, Kind, Table};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Completions {
    /// The word being typed, up to the cursor, which an item replaces.
    pub span: Span,
    /// In the table's order, and not narrowed by that word: the editor does so.
    pub items: Vec<Completion>,
    /// Whether nothing but one of them can go here, so that they are worth showing unasked.
    pub are_all: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Completion {
    pub label: String,
    /// With a key's colon, and the start of the next line where its value goes there.
    pub insert: String,
    /// A few words beside the label.
    pub detail: String,
    /// Markdown.
    pub doc: String,
}

impl Completion {
    pub fn value(text: &str, detail: &str) -> Self {
        Self {
            label: text.to_owned(),
            insert: text.to_owned(),
            detail: detail.to_owned(),
            doc: String::new(),
        }
    }

    #[must_use]
    pub fn with_doc(self, doc: impl Into<String>) -> Self {
        Self { doc: doc.into(), ..self }
    }
}

/// The keys, values or tokens that fit at a byte offset, in text that need not parse.
pub fn complete(text: &str, offset: usize, live: LiveValues) -> Option<Completions> {
    if text.len() > MAX_SPEC_BYTES {
        return None;
    }
    let offset = text.floor_char_boundary(offset);
    let span = Span::new(text[..offset].trim_end_matches(is_of_a_word).len(), offset);
    let layout = Layout::of(text, Some(span.start));
    let format = Outline::of(text).format;
    let in_tag = template::words(text, span, &layout).filter(|_| format == Some(Format::Workflow));
    let (items, are_all) = match in_tag {
        Some(words) => (words, true),
        None => {
            let cursor = Cursor { text, span, layout: &layout, place: layout.place?, live };
            let formats = format.map_or(vec![Format::Workflow, Format::Job], |format| vec![format]);
            let roots = formats.into_iter().map(root_table);
            match roots.clone().find_map(|root| cursor.choices(root)) {
                Some(choices) => (choices, true),
                None => (roots.filter_map(|root| cursor.items(root)).flatten().collect(), false),
            }
        }
    };
    (!items.is_empty()).then_some(Completions { span, items, are_all })
}

pub(super) fn is_of_a_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.' | '/')
}

struct Cursor<'a> {
    text: &'a str,
    span: Span,
    layout: &'a Layout<'a>,
    place: Place,
    live: LiveValues<'a>,
}

impl Cursor<'_> {
    /// For a value that must be one of a list, if any of that is known.
    fn choices(&self, root: &'static Table) -> Option<Vec<Completion>> {
        let parent = self.place.parent.filter(|_| self.is_at_value())?;
        let choices = match self.layout.entries[parent].parent.and_then(|at| self.credential(at)) {
            Some(name) => (self.live)(Live::CredentialKeys(name)),
            None => match self.layout.kind_at(Some(parent), root)? {
                (Kind::Bool, _) => plain(&["true", "false"]),
                (Kind::Choice(choices), _) => plain(choices),
                (Kind::Text, Some(field)) => match field.name {
                    "resource" => self.layout.resource_specs(),
                    "task" => self.layout.producers(self.span.start),
                    name => (self.live)(Live::of_field(name)?),
                },
                _ => return None,
            },
        };
        (!choices.is_empty()).then_some(choices)
    }

    /// After a key and its space, or at an item of a list.
    fn is_at_value(&self) -> bool {
        match self.place.follows_key {
            true => self.text[..self.span.start].ends_with(' '),
            false => self.place.parent.is_some_and(|at| self.layout.entries[at].key.is_none()),
        }
    }

    /// The name of the credential that an entry asks for, if it does.
    fn credential(&self, entry: usize) -> Option<&str> {
        self.layout.entries[entry].key.filter(|_| self.layout.is_in(entry, "credentials"))
    }

    fn items(&self, root: &'static Table) -> Option<Vec<Completion>> {
        let credential = self.place.parent.and_then(|parent| self.credential(parent));
        if let Some(name) = credential.filter(|_| !self.place.follows_key) {
            return Some((self.live)(Live::CredentialKeys(name)).iter().map(variable).collect());
        }
        match (self.layout.kind_at(self.place.parent, root)?, self.place.follows_key) {
            ((Kind::Table(table), _), false) => Some(self.keys(table, "")),
            ((Kind::List(Kind::Table(table)), _), false) => Some(self.keys(table, "- ")),
            ((Kind::Map(Kind::Table(_)), _), false) => {
                let default = Completion::value("default", "used unless a task names another");
                Some(self.openers(vec![default]))
            }
            ((Kind::Map(_), Some(field)), false) if field.name == "credentials" => {
                Some(self.openers((self.live)(Live::Credentials)))
            }
            ((kind, field), true) if self.is_at_value() => Some(self.values(kind, field?)),
            _ => None,
        }
    }

    /// Names of the user's own, as keys that open a mapping.
    fn openers(&self, names: Vec<Completion>) -> Vec<Completion> {
        let opening = match self.place.is_in_flow {
            _ if self.has_colon() => String::new(),
            true => ": ".to_owned(),
            false => format!(":{}  ", self.next_line(0)),
        };
        let opener = |name: Completion| Completion { insert: name.insert + &opening, ..name };
        names.into_iter().filter(|name| !self.has_sibling(&name.label)).map(opener).collect()
    }

    fn has_colon(&self) -> bool {
        self.text[self.span.end..].trim_start_matches(is_of_a_word).starts_with(':')
    }

    fn keys(&self, table: &Table, dash: &str) -> Vec<Completion> {
        let key = |field: &Field| {
            let opening = match field.kind {
                _ if self.has_colon() => String::new(),
                _ if self.place.is_in_flow => ": ".to_owned(),
                Kind::Table(_) | Kind::Map(_) => format!(":{}  ", self.next_line(dash.len())),
                Kind::List(Kind::Table(_) | Kind::Text) => {
                    format!(":{}- ", self.next_line(dash.len()))
                }
                _ => ": ".to_owned(),
            };
            Completion {
                label: field.name.to_owned(),
                insert: format!("{dash}{}{opening}", field.name),
                detail: describe(field.kind) + if field.is_required { ", required" } else { "" },
                doc: field.doc.to_owned(),
            }
        };
        table
            .accepted()
            .filter(|field| field.name != "backend" && !self.has_sibling(field.name))
            .map(key)
            .collect()
    }

    fn has_sibling(&self, key: &str) -> bool {
        self.layout
            .entries
            .iter()
            .any(|entry| entry.parent == self.place.parent && entry.key == Some(key))
    }

    /// A line break, and the spaces that lead to the cursor's word and `extra` beyond.
    fn next_line(&self, extra: usize) -> String {
        let column = self.text[..self.span.start].chars().rev().take_while(|c| *c != '\n').count();
        format!("\n{}", " ".repeat(column + extra))
    }

    fn values(&self, kind: Kind, field: &Field) -> Vec<Completion> {
        let typed = &self.text[self.span.range()];
        let number = typed.trim_end_matches(char::is_alphabetic);
        let with_units = |units: &[(&str, &str)]| {
            let offer =
                |(unit, name): &(&str, &str)| Completion::value(&format!("{number}{unit}"), name);
            units.iter().map(offer).collect()
        };
        match kind {
            Kind::Size if number.is_empty() => plain(&["512Mi", "1Gi", "4Gi", "16Gi", "64Gi"]),
            Kind::Size => {
                with_units(&[("Gi", "gibibytes"), ("Mi", "mebibytes"), ("Ti", "tebibytes")])
            }
            Kind::Duration if number.is_empty() => plain(&["10m", "1h", "8h", "1d"]),
            Kind::Duration => {
                with_units(&[("m", "minutes"), ("h", "hours"), ("d", "days"), ("s", "seconds")])
            }
            // A list that opens on a typed number would take Enter for a choice of another.
            Kind::Integer | Kind::Cpus | Kind::Gpus | Kind::Gibibytes if !typed.is_empty() => {
                Vec::new()
            }
            _ => plain(field.examples),
        }
    }
}

fn plain(words: &[&str]) -> Vec<Completion> {
    words.iter().map(|word| Completion::value(word, "")).collect()
}

/// A credential's key, handed to the task as a variable that is named after it.
fn variable(key: &Completion) -> Completion {
    let name = key.label.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    Completion::value(&format!("{name}: {}", key.label), "variable")
}
