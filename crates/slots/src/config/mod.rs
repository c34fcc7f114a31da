//! HTCondor's configuration language. It knows nothing of what the settings mean.

mod conditions;
mod functions;
mod macros;
mod report;
mod statements;
mod templates;
mod text;

use std::rc::Rc;

use conditions::Conditions;
pub use macros::Macros;
pub use report::Report;
use statements::{Statement, statements};
pub use text::{Cut, Text};

use crate::diagnostic::{Result, Span, shown};
use crate::limits::{MAX_INCLUDES, MAX_NESTING, MAX_RULE_BYTES};
use crate::{Fetched, Include, Includes, Machine};

/// The settings of a file and of all that it includes.
pub struct Config {
    pub macros: Macros,
    pub report: Report,
}

struct Reader<'a> {
    config: Config,
    includes: Option<&'a mut dyn Includes>,
    /// What is being read, outermost first.
    open: Vec<Include>,
    included: usize,
}

impl Config {
    pub fn read(
        name: &str,
        text: &str,
        machine: &Machine,
        includes: Option<&mut dyn Includes>,
    ) -> Self {
        let config = Self { macros: Macros::new(machine), report: Report::default() };
        let mut reader = Reader { config, includes, open: Vec::new(), included: 0 };
        if let Err(problem) = reader.file(Include::File(name.to_owned()), text, Span::default()) {
            reader.config.report.add_file(name, "".into());
            reader.config.report.add(problem);
        }
        reader.config
    }
}

impl Reader<'_> {
    fn file(&mut self, source: Include, text: &str, asked_at: Span) -> Result<()> {
        if self.config.report.bytes_read() + text.len() > MAX_RULE_BYTES {
            return Err(asked_at.past_limit(MAX_RULE_BYTES >> 20, "MiB of rules"));
        }
        let text: Rc<str> = text.trim_start_matches('\u{feff}').into();
        let start = self.config.report.add_file(&title(&source), text.clone());
        self.open.push(source);
        let mut conditions = Conditions::default();
        for statement in statements(&text, start) {
            let done = statement.and_then(|statement| self.statement(statement, &mut conditions));
            self.config.report.keep(done);
        }
        self.open.pop();
        self.config.report.keep(conditions.close());
        Ok(())
    }

    fn statement(&mut self, statement: Statement, conditions: &mut Conditions) -> Result<()> {
        let macros = &mut self.config.macros;
        match statement {
            Statement::Assignment { name, value } if conditions.hold() => {
                macros.define(name.cut(), value.cut())
            }
            Statement::Assignment { .. } => Ok(()),
            Statement::Other(line) => match conditions.follow(line.cut(), macros) {
                Some(followed) => followed,
                None if conditions.hold() => self.directive(line.cut()),
                None => Ok(()),
            },
        }
    }

    fn directive(&mut self, line: Cut) -> Result<()> {
        let (keyword, rest) = line.after("@").unwrap_or(line).word();
        match (keyword.to_ascii_lowercase().as_str(), rest.after(":")) {
            ("use", _) => templates::apply(rest, &mut self.config.macros),
            ("include", _) => self.include(line.span(), rest),
            (kind @ ("error" | "warning"), Some(message)) => {
                let message = self.config.macros.expand(message.trim())?;
                let message = format!("the rules say {}", shown(&message.cut()));
                let stated = if kind == "error" { Span::error } else { Span::warning };
                Err(stated(line.span(), "stated", message))
            }
            _ => {
                let help = match line.chars().next() {
                    Some('>') => "take out the `>` that mail puts before quoted lines",
                    Some('@') => "no `NAME @=tag` is open here",
                    _ => "write `NAME = value`; a line that goes on in the next ends in `\\`",
                };
                Err(line
                    .error("syntax", format!("{} is not a setting", shown(&line)))
                    .with_help(help))
            }
        }
    }

    fn include(&mut self, at: Span, line: Cut) -> Result<()> {
        if self.includes.is_none() {
            let help = "only a node's own file, given with `--slots`, may use `include`";
            let problem = at.error("include-refused", "these rules may not include anything");
            return Err(problem.with_help(help));
        }
        let (options, target) = line.split_outside(':');
        let malformed = || at.error("syntax", "write `include [ifexist] [command] : TARGET`");
        let options = self.config.macros.expand(options)?;
        let target = self.config.macros.expand(target.ok_or_else(malformed)?)?;
        let target = target.cut().text.trim();

        let (mut is_optional, mut is_command, mut cache) = (false, target.ends_with('|'), None);
        let mut words = options.cut().pieces(&[' ']);
        while let Some(word) = words.next() {
            match word.to_ascii_lowercase().as_str() {
                "ifexist" | "ifexists" => is_optional = true,
                "command" | "output" => is_command = true,
                "into" if is_command => {
                    cache = Some(self.path(&words.next().ok_or_else(malformed)?))
                }
                _ => return Err(malformed()),
            }
        }
        let source = match target.trim_end_matches('|').trim() {
            "" if is_optional => return Ok(()),
            "" => return Err(malformed()),
            command if is_command => Include::Command(command.to_owned()),
            path => self.path(path),
        };
        match cache {
            Some(cache) if self.read(cache.clone(), true, at)? => Ok(()),
            _ => self.read(source, is_optional, at).map(drop),
        }
    }

    /// Returns whether there was anything to read.
    fn read(&mut self, source: Include, is_optional: bool, at: Span) -> Result<bool> {
        let name = title(&source);
        self.included += 1;
        if self.open.contains(&source) {
            return Err(at.error("include-cycle", format!("{name} includes itself")));
        } else if self.open.len() > MAX_NESTING {
            return Err(at.past_limit(MAX_NESTING, "includes inside each other"));
        } else if self.included > MAX_INCLUDES {
            return Err(at.past_limit(MAX_INCLUDES, "includes"));
        }
        let fetched = self.includes.as_mut().map_or(Fetched::Missing, |from| from.fetch(&source));
        let cause = match fetched {
            Fetched::Text(text) => return self.file(source, &text, at).map(|()| true),
            Fetched::Missing if is_optional => return Ok(false),
            Fetched::Failed(_) if is_optional && matches!(source, Include::Command(_)) => {
                return Ok(false);
            }
            Fetched::Missing => "it does not exist".to_owned(),
            Fetched::Failed(cause) => cause,
        };
        Err(at.error("unreadable", format!("cannot read {name}: {cause}")))
    }

    /// A relative path starts at the folder of the file that has it.
    fn path(&self, written: &str) -> Include {
        let folder = self.open.iter().rev().find_map(|source| match source {
            Include::File(path) => Some(path.rsplit_once('/').map(|(folder, _)| folder)),
            Include::Command(_) => None,
        });
        Include::File(match folder.flatten() {
            Some(folder) if !written.starts_with('/') => format!("{folder}/{written}"),
            _ => written.to_owned(),
        })
    }
}

fn title(source: &Include) -> String {
    match source {
        Include::File(path) => {
            const LONGEST: usize = 500;
            let end = &path[path.ceil_char_boundary(path.len().saturating_sub(LONGEST))..];
            let more = if end.len() < path.len() { "…" } else { "" };
            format!("{more}{}", end.replace(char::is_control, " "))
        }
        Include::Command(command) => format!("the output of {}", shown(command)),
    }
}
