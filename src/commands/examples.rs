//! Gives each command's help the examples that `examples.txt` has for it.

use clap::Command;

use crate::output::BOLD;

/// What the top of the help shows: the first example of each.
const FIRST_STEPS: [&str; 3] = ["up", "preview", "submit"];

#[derive(Clone, Copy)]
struct Example {
    comment: &'static str,
    line: &'static str,
}

/// Each is a comment, and then one line for a shell.
fn examples() -> Vec<Example> {
    let lines: Vec<_> =
        include_str!("examples.txt").lines().filter(|line| !line.is_empty()).collect();
    lines.chunks_exact(2).map(|pair| Example { comment: pair[0], line: pair[1] }).collect()
}

impl Example {
    /// What follows `slotwise`, which may come after a pipe or a variable.
    fn arguments(self) -> &'static str {
        self.line.split_once("slotwise ").map_or("", |(_, arguments)| arguments)
    }

    fn is_of(self, path: &[String]) -> bool {
        self.arguments().split(' ').take(path.len()).eq(path.iter().map(String::as_str))
    }
}

pub fn attach(command: Command) -> Command {
    attach_below(command, &[], &examples())
}

fn attach_below(command: Command, path: &[String], all: &[Example]) -> Command {
    let first_of = |name: &str| all.iter().find(|example| example.is_of(&below(path, name)));
    let own: Vec<_> = match (path, command.has_subcommands()) {
        ([], _) => FIRST_STEPS.into_iter().filter_map(first_of).collect(),
        (_, true) => {
            command.get_subcommands().map(Command::get_name).filter_map(first_of).collect()
        }
        (_, false) => all.iter().filter(|example| example.is_of(path)).collect(),
    };
    let lines: Vec<_> =
        own.iter().map(|own| format!("  {}\n  {}", own.comment, own.line)).collect();
    let heading = BOLD.underline();
    let help = format!("{heading}Examples:{heading:#}\n{}", lines.join("\n\n"));
    let command = if own.is_empty() { command } else { command.after_help(help) };
    command.mut_subcommands(|inner| {
        let path = below(path, inner.get_name());
        attach_below(inner, &path, all)
    })
}

/// `workflow submit` is `submit`.
fn below(path: &[String], name: &str) -> Vec<String> {
    let path = path.iter().map(String::as_str).chain([name]);
    path.skip_while(|word| *word == "workflow").map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::assignments::spread_assignments;
    use crate::commands::{Cli, definition};

    fn without_examples(command: &Command, path: &str) -> Vec<String> {
        let path = format!("{path}{} ", command.get_name());
        let own = command.get_after_help().is_none().then(|| path.clone());
        let inner = command.get_subcommands().flat_map(|inner| without_examples(inner, &path));
        own.into_iter().chain(inner).collect()
    }

    #[test]
    fn every_command_has_an_example() {
        assert_eq!(without_examples(&definition(), ""), [""; 0], "add them to examples.txt");
        let unheard_of = attach(Command::new("slotwise").subcommand(Command::new("new")));
        assert_eq!(without_examples(&unheard_of, ""), ["slotwise new "]);
    }

    #[test]
    fn every_example_parses() {
        for example in examples() {
            let Example { comment, line } = example;
            assert!(comment.starts_with("# ") && !line.starts_with('#'), "{comment}\n{line}");
            let words = shlex::split(example.arguments()).unwrap_or_else(|| panic!("{line}"));
            let words =
                words.into_iter().take_while(|word| !word.starts_with(['>', '<', '|', '&']));
            let words = ["slotwise".to_owned()].into_iter().chain(words).map(Into::into);
            if let Err(error) = Cli::try_parse_from(spread_assignments(words)) {
                panic!("{line}\n{error}");
            }
        }
    }
}
