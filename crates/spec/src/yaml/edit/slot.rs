//! Where a value stands in its text: the parser gives the value alone, without the key or dash
//! that introduces it and the lines that belong to it.

use slotwise_units::Arrange;

use crate::diagnostic::Span;
use crate::yaml::Node;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lead {
    Root,
    Key,
    Dash,
    /// An entry or an item between brackets.
    Flow,
}

#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    text: &'a str,
    pub node: &'a Node,
    pub lead: Lead,
    /// Where its key, its dash or else its value starts.
    pub head: usize,
    /// After the colon or the dash, and after any anchor.
    pub start: usize,
}

pub(super) fn is_alias(node: &Node) -> bool {
    node.place != node.span
}

/// As opposed to an entry that `<<` merged in.
pub(super) fn is_own(parent: &Node, child: &Node) -> bool {
    child.is_item || parent.span.touches(child.key_span.start)
}

impl<'a> Slot<'a> {
    pub fn root(text: &'a str, node: &'a Node) -> Self {
        let head = next_token(text, 0);
        let start = if text[head..].starts_with("---") { head + 3 } else { head };
        Self::new(text, node, Lead::Root, head, start)
    }

    fn new(text: &'a str, node: &'a Node, lead: Lead, head: usize, start: usize) -> Self {
        let anchor = skip_spaces(text, start);
        let start = match text[anchor..].strip_prefix('&') {
            Some(name) => {
                let is_end = |c: char| c.is_whitespace() || ",]}".contains(c);
                anchor + 1 + name.find(is_end).unwrap_or(name.len())
            }
            None => start,
        };
        Self { text, node, lead, head, start }
    }

    /// Its own entries or items, in the text's order. `None` for the rare forms, such as `? key`.
    pub fn children(self) -> Option<Vec<Self>> {
        let (text, is_flow) = (self.text, self.node.is_flow);
        let mut slots: Vec<Self> = Vec::new();
        for node in self.node.as_map().unwrap_or_default() {
            if is_own(self.node, node) {
                let colon = skip_spaces(text, node.key_span.end);
                let start = text[colon..].starts_with(':').then_some(colon + 1)?;
                let lead = if is_flow { Lead::Flow } else { Lead::Key };
                slots.push(Self::new(text, node, lead, node.key_span.start, start));
            }
        }
        for node in self.node.as_list().unwrap_or_default() {
            let after =
                slots.last().map(|last| if is_flow { last.end() } else { last.lines_end() });
            let mark = next_token(text, after.unwrap_or(self.start));
            let start = text[mark..].starts_with(['-', '[', ',']).then_some(mark + 1)?;
            let head = next_token(text, start);
            slots.push(match is_flow {
                true => Self::new(text, node, Lead::Flow, head, head),
                false => Self::new(text, node, Lead::Dash, mark, start),
            });
        }
        slots.arrange_by_key(|slot| slot.head);
        Some(slots)
    }

    pub fn value(self) -> Span {
        match self.node.place.is_empty() {
            true => Span::at(self.start),
            false => Span::new(next_token(self.text, self.start), self.node.place.end),
        }
    }

    pub fn end(self) -> usize {
        self.value().end.max(self.start)
    }

    pub fn column(self) -> usize {
        column(self.text, self.head)
    }

    /// A list or mapping that is written a child to a line.
    pub fn is_block(self) -> bool {
        self.node.as_text().is_none() && !self.node.is_flow && !is_alias(self.node)
    }

    /// The end of its last line, where that may be a comment that is indented under it.
    pub fn lines_end(self) -> usize {
        let (text, column) = (self.text, self.column());
        let mut end = line_end(text, self.end());
        let (mut at, mut has_left) = (end, false);
        while at < text.len() {
            let start = next_line(text, at);
            at = line_end(text, start);
            let content = text[start..at].trim_start();
            let (depth, is_comment) = (at - start - content.len(), content.starts_with('#'));
            // A list may stand in its key's column.
            let is_item = content.split(' ').next() == Some("-") && self.lead == Lead::Key;
            let is_inside = depth > column || (depth == column && is_item);
            match (is_inside, is_comment) {
                _ if content.is_empty() => {}
                (true, true) if has_left => {}
                (true, _) => (end, has_left) = (at, false),
                (false, true) => has_left = true,
                (false, false) => break,
            }
        }
        end
    }
}

pub(super) fn skip_spaces(text: &str, from: usize) -> usize {
    text.len() - text[from..].trim_start_matches([' ', '\t']).len()
}

/// Past blanks, line breaks and comments.
pub(super) fn next_token(text: &str, mut from: usize) -> usize {
    loop {
        from = text.len() - text[from..].trim_start_matches([' ', '\t', '\r', '\n']).len();
        if !text[from..].starts_with('#') {
            return from;
        }
        from = line_end(text, from);
    }
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind(['\r', '\n']).map_or(0, |found| found + 1)
}

pub(super) fn line_end(text: &str, at: usize) -> usize {
    text[at..].find(['\r', '\n']).map_or(text.len(), |found| at + found)
}

pub(super) fn next_line(text: &str, at: usize) -> usize {
    let end = line_end(text, at);
    (end + 1 + usize::from(text[end..].starts_with("\r\n"))).min(text.len())
}

pub(super) fn column(text: &str, at: usize) -> usize {
    text[line_start(text, at)..at].chars().count()
}

pub(super) fn starts_line(text: &str, at: usize) -> bool {
    skip_spaces(text, line_start(text, at)) == at
}

/// Whether nothing but a comment follows on the line.
pub(super) fn ends_line(text: &str, at: usize) -> bool {
    next_token(text, at) >= line_end(text, at)
}
