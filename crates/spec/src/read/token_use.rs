//! Warns of tokens that point at nothing, and so would reach the task as text.

use std::collections::BTreeSet;

use slotwise_units::Gather;

use super::files::FileReader;
use super::graph::{Member, Roster};
use crate::diagnostic::{Diagnostic, Span, quoted};
use crate::template;
use crate::tokens::Token;
use crate::yaml::{Node, Reader, Value};

/// For one value. Each costs a search for its place.
const MOST_WARNINGS: usize = 10;

pub(super) fn check(reader: &mut Reader, roster: &Roster, member: &Member, files: &FileReader) {
    let inputs = member.fields.get("inputs").and_then(Node::as_list).unwrap_or_default();
    let named = inputs.iter().filter_map(|input| input.entry("task")?.as_text());
    let producers = named.flat_map(|name| [name, name.rsplit(':').next().unwrap_or(name)]).gather();
    Scope { roster, member, files, input_count: inputs.len(), producers }
        .visit(reader, member.node);
}

struct Scope<'a> {
    roster: &'a Roster<'a>,
    member: &'a Member<'a>,
    files: &'a FileReader<'a>,
    input_count: usize,
    producers: BTreeSet<&'a str>,
}

impl Scope<'_> {
    fn visit(&self, reader: &mut Reader, node: &Node) {
        let text = match &node.value {
            Value::List(children) | Value::Map(children) => {
                return children.iter().for_each(|child| self.visit(reader, child));
            }
            Value::Scalar { text, .. } if &*node.key == "localpath" => {
                self.files.local_text(text).unwrap_or(text)
            }
            Value::Scalar { text, .. } => text,
        };
        let dangling = Token::all_in(text)
            .filter_map(|(span, token)| Some((&text[span.range()], self.fault(token)?)));
        for (token, fault) in dangling.take(MOST_WARNINGS) {
            let message = format!("{} stays as text: {fault}", quoted(token));
            reader.report(Diagnostic::warning(
                "dangling-token",
                place(reader, node, token),
                message,
            ));
        }
    }

    fn fault(&self, token: Token) -> Option<String> {
        match token {
            Token::Output | Token::WorkflowId => None,
            Token::Uuid => {
                Some("it has no value; `{{workflow_id}}` is unique to each run".to_owned())
            }
            Token::Input(name) => match (name.parse::<usize>(), self.input_count) {
                (_, 0) => Some("the task has no `inputs`".to_owned()),
                (Ok(position), count) => (position >= count)
                    .then(|| format!("inputs count from 0, and the last is {}", count - 1)),
                (Err(_), _) => (!self.producers.contains(name))
                    .then(|| format!("the task has no input from {}", quoted(name))),
            },
            Token::Host(name) => match self.roster.member(name) {
                Some((_, other)) if other.group == self.member.group => None,
                Some(_) => Some(format!("{} is not in this task's group", quoted(name))),
                None => {
                    (!self.roster.has_gaps).then(|| format!("no task is called {}", quoted(name)))
                }
            },
        }
    }
}

fn place(reader: &Reader, node: &Node, token: &str) -> Span {
    let written = reader.written(node.span);
    let found =
        written.find(&template::shielded(token.trim_matches(['{', '}']))).or(written.find(token));
    found
        .map_or(node.span, |at| Span::new(node.span.start + at, node.span.start + at + token.len()))
}
