//! The smallest edits of a text that make one change.

use slotwise_units::Arrange;

use super::data::{Change, Data, Step};
use super::slot::{
    Lead, Slot, column, ends_line, is_alias, line_end, line_start, next_line, next_token,
    skip_spaces, starts_line,
};
use super::style::{Style, takes_lines};
use crate::diagnostic::{Edit, Span};
use crate::yaml::Node;

pub(super) struct Rewriter<'a> {
    text: &'a str,
    style: Style,
}

fn cut(start: usize, end: usize) -> Edit {
    Edit::replace(Span::new(start, end), "")
}

impl<'a> Rewriter<'a> {
    pub fn new(text: &'a str, root: &Node) -> Self {
        Self { text, style: Style::of(text, root.is_flow && root.as_map().is_some()) }
    }

    /// In order of position. `expected` is the whole document after the change.
    pub fn edits(
        &self,
        root: &'a Node,
        path: &[Step],
        change: Change,
        expected: &Data,
    ) -> Option<Vec<Edit>> {
        let mut slot = Slot::root(self.text, root);
        for (depth, step) in path.iter().enumerate() {
            let had = slot.node.as_list().or(slot.node.as_map()).unwrap_or_default();
            // What an alias stands for is others' too, so it gets a copy of its own.
            if had.is_empty() || is_alias(slot.node) {
                return Some(self.replace(slot, expected.at(&path[..depth])?));
            }
            let children = slot.children()?;
            let found = match *step {
                Step::Key(key) => children.iter().position(|child| &*child.node.key == key),
                Step::Index(index) => (index < children.len()).then_some(index),
            };
            slot = match (found, (depth + 1 == path.len()).then_some(change)) {
                (Some(at), Some(Change::Remove)) => {
                    return Some(self.remove(slot, &children, at, had.len() == 1));
                }
                (None, _) | (_, Some(Change::Insert(_))) => {
                    let before = children[..found.unwrap_or(children.len())].last().copied();
                    return Some(self.add(slot, before, *step, expected.at(&path[..=depth])?));
                }
                (Some(at), _) => children[at],
            };
        }
        Some(self.replace(slot, expected.at(path)?))
    }

    fn replace(&self, slot: Slot, value: &Data) -> Vec<Edit> {
        let (text, style, old) = (self.text, self.style, slot.value());
        let written = text.get(old.range()).unwrap_or_default();
        let is_literal = written.starts_with(['|', '>']);
        let has_brackets = slot.node.is_flow && !is_alias(slot.node) && old.len() > 2;
        if slot.lead == Lead::Root && slot.node.is_null() {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { &style.line(0) };
            let lines = format!("{gap}{}{}", style.block(value, 0), style.line(0));
            return vec![Edit::insert(text.len(), lines)];
        }
        let stays_in_line = !slot.is_block() && !is_literal && !takes_lines(value);
        if slot.lead == Lead::Flow || has_brackets || stays_in_line {
            let new = style.in_place_of(written, value, slot.lead == Lead::Flow);
            let space = if old.is_empty() { " " } else { "" };
            return vec![Edit::replace(old, format!("{space}{new}"))];
        }
        if slot.lead == Lead::Root {
            return vec![Edit::replace(
                Span::new(old.start, line_end(text, old.end)),
                style.block(value, 0),
            )];
        }

        // The comment beside the key or the dash outlives the value.
        let first_line_end = line_end(text, slot.start);
        let value_end = match is_literal {
            true => old.start + written.find([' ', '\r', '\n']).unwrap_or(written.len()),
            false if old.start > first_line_end => slot.start,
            false => slot.end(),
        };
        let comment = text.get(value_end..first_line_end).unwrap_or_default();
        let end = if slot.is_block() { slot.lines_end() } else { line_end(text, slot.end()) };
        let body = written.lines().skip(1).find(|line| !line.trim().is_empty());
        let body_column = body.map_or(slot.column() + 2, |line| skip_spaces(line, 0));
        let literal = value.as_text().filter(|_| is_literal);
        let new = match (literal.and_then(|it| style.literal(it, body_column)), slot.lead) {
            (Some((header, lines)), _) => format!(" {header}{comment}{lines}"),
            (None, Lead::Key) if takes_lines(value) => {
                format!("{comment}{}", style.below(value, slot.column()).unwrap_or_default())
            }
            (None, _) => format!(" {}{comment}", style.block(value, slot.column() + 2)),
        };
        vec![Edit::replace(Span::new(slot.start, end), new)]
    }

    /// After `before`, or else first.
    fn add(&self, parent: Slot, before: Option<Slot>, step: Step, value: &Data) -> Vec<Edit> {
        let (text, style) = (self.text, self.style);
        let first = parent.value().start;
        if parent.node.is_flow {
            let new = match step {
                Step::Key(key) => style.flow_entry(key, value),
                Step::Index(_) => style.inline(value, true),
            };
            return match before {
                Some(before) => self.add_between_brackets(before, &new),
                None => vec![Edit::insert(next_token(text, first + 1), format!("{new}, "))],
            };
        }
        let column = column(text, first);
        let new = match step {
            Step::Key(key) => style.entry(key, value, column),
            Step::Index(_) => format!("- {}", style.block(value, column + 2)),
        };
        vec![match before {
            Some(before) => Edit::insert(before.lines_end(), style.line(column) + &new),
            None => Edit::insert(first, new + &style.line(column)),
        }]
    }

    fn add_between_brackets(&self, before: Slot, new: &str) -> Vec<Edit> {
        let (text, end) = (self.text, before.end());
        // Without a space, the colon of an entry that has no value would be part of its key.
        let comma = if before.value().is_empty() { " ," } else { "," };
        let next = skip_spaces(text, end);
        let has_comma = text[next..].starts_with(',');
        if !starts_line(text, before.head) || !ends_line(text, next + usize::from(has_comma)) {
            return vec![Edit::insert(end, format!("{comma} {new}"))];
        }
        let line = self.style.line(before.column()) + new;
        match has_comma {
            true => vec![Edit::insert(line_end(text, end), line + ",")],
            false => vec![Edit::insert(end, comma), Edit::insert(line_end(text, end), line)],
        }
    }

    fn remove(&self, parent: Slot, children: &[Slot], at: usize, is_only: bool) -> Vec<Edit> {
        let (text, child) = (self.text, children[at]);
        if parent.node.is_flow {
            return self.remove_between_brackets(children[..at].last().copied(), child);
        }
        let (start, end) = (child.head, child.lines_end());
        let empty = if child.lead == Lead::Key { "{}" } else { "[]" };
        let lines = cut(line_start(text, start), next_line(text, end));
        match (is_only, starts_line(text, start)) {
            (true, true) if parent.lead != Lead::Root => {
                vec![Edit::insert(parent.start, format!(" {empty}")), lines]
            }
            (true, _) => vec![Edit::replace(Span::new(start, end), empty)],
            (false, true) => vec![lines],
            // It shares its line with a dash, and the next one moves up unless a comment is between.
            (false, false) => match next_token(text, end) {
                next if text[end..next].trim().is_empty() => vec![cut(start, next)],
                _ => vec![cut(start, end)],
            },
        }
    }

    fn remove_between_brackets(&self, before: Option<Slot>, child: Slot) -> Vec<Edit> {
        let text = self.text;
        let comma_after = |slot: Slot| {
            Some(next_token(text, slot.end())).filter(|at| text[*at..].starts_with(','))
        };
        let (mut start, mut end, mut edits) = (child.head, child.end(), Vec::new());
        match (comma_after(child), before.and_then(comma_after)) {
            (Some(comma), _) if comma == skip_spaces(text, end) => {
                end = comma + 1;
                if !ends_line(text, end) {
                    end = skip_spaces(text, end);
                }
            }
            (None, Some(comma)) if skip_spaces(text, comma + 1) == start => start = comma,
            (Some(comma), _) | (None, Some(comma)) => edits.push(cut(comma, comma + 1)),
            (None, None) => {}
        }
        if starts_line(text, start) && ends_line(text, end) {
            (start, end) = (line_start(text, start), next_line(text, end));
        }
        edits.push(cut(start, end));
        edits.arrange();
        edits
    }
}
