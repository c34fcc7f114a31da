//! The variables of a workflow's template.

use slotwise_units::Gather;

use super::{Unfilled, Written};
use crate::source::{Checked, Format, Overrides};
use crate::template::{self, Typed};
use crate::yaml::{Data, Step, Style};

const DEFAULTS: &str = "default-values";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub name: String,
    /// As it is written. `None` for one that needs a value, or has only been given one.
    pub default: Option<String>,
    pub kind: ParameterKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ParameterKind {
    /// A new value should stay text, as with `--set-string`.
    Text,
    /// A new value is typed by its looks, as with `--set`.
    Typed,
    /// `default` is `true` or `false`.
    Flag,
    /// A list or a mapping, which cannot be given beside the file: see [`set_default`].
    Structure,
}

/// Those with defaults in the text's order, then the rest by name. `checked` is of the same text.
pub fn parameters(
    text: &str,
    given: &Overrides,
    checked: &Checked,
) -> Result<Vec<Parameter>, Unfilled> {
    let written = Written::of(text)?;
    let defaults = written.root.entry(DEFAULTS).filter(|_| written.format == Format::Workflow);
    let defaults = defaults.unwrap_or(&Data::Null);
    let with_default = defaults.entries().iter().map(|(name, value)| {
        let (kind, default) = match value {
            Data::Null => (ParameterKind::Typed, String::new()),
            Data::Text(text) => (ParameterKind::Text, text.clone()),
            Data::Word(word) => match template::type_of(word) {
                Typed::Flag(flag) => (ParameterKind::Flag, flag.to_string()),
                Typed::Number => (ParameterKind::Typed, word.clone()),
                Typed::Text => (ParameterKind::Text, word.clone()),
            },
            _ => (ParameterKind::Structure, Style::default().inline(value, true)),
        };
        Parameter { name: name.clone(), default: Some(written.mask.show(&default)), kind }
    });
    let missing = checked.diagnostics.iter().filter(|found| found.code == "undefined-variable");
    let missing = missing.filter_map(|found| text.get(found.span.range()));
    let missing = missing.filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
    let others = given
        .set
        .keys()
        .chain(given.set_string.keys())
        .map(String::as_str)
        .chain(missing)
        .distinct();
    let without = others.into_iter().filter(|name| defaults.entry(name).is_none()).map(|name| {
        let is_text = given.set_string.contains_key(name);
        let kind = if is_text { ParameterKind::Text } else { ParameterKind::Typed };
        Parameter { name: name.to_owned(), default: None, kind }
    });
    Ok(with_default.chain(without).collect())
}

/// The text with another default for a variable. `typed` is YAML.
pub fn set_default(text: &str, name: &str, typed: &str) -> Result<String, Unfilled> {
    let mut written = Written::of(text)?;
    let path = [DEFAULTS, name].map(Step::Key);
    let typed = written.mask.hide(typed.trim());
    // People leave the brackets out.
    let value = match written.root.at(&path) {
        Some(Data::List(_)) if !typed.starts_with('[') => format!("[{typed}]"),
        Some(Data::Map(_)) if !typed.starts_with('{') => format!("{{{typed}}}"),
        _ => typed,
    };
    written.with(&path, Some(&Data::of_text(&value)?))
}
