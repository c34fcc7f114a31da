//! The command line, as its help describes it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use super::{assert_no_breaks, read, releases};
use crate::support::{BINARY, Outcome};

const FILE: &str = "help.txt";
const PROMPT: &str = "\n$ ";

pub fn record(release: &Path) {
    fs::write(release.join(FILE), all_help()).unwrap();
}

/// The top of the help does not list OSMO's spelling.
fn all_help() -> String {
    help_below(&["slotwise"]) + &help_below(&["slotwise", "workflow"])
}

fn help_below(path: &[&str]) -> String {
    let mut command = Command::new(BINARY);
    command.args(&path[1..]).arg("--help").env_clear().env("COLUMNS", "1000");
    let help = Outcome::of(&mut command).expect_status(0).stdout;
    let help = help.split("\nExamples:").next().unwrap();
    let lines = help.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let own = format!("{PROMPT}{}\n{}\n", path.join(" "), Vec::from_iter(lines).join("\n"));
    let names = section(&own, "Commands:").into_iter().map(|(name, _)| name);
    let inner =
        names.filter(|name| *name != "help").map(|name| help_below(&[path, &[name]].concat()));
    own.clone() + &String::from_iter(inner)
}

/// Each entry under a heading, as its head and the lines that describe it.
fn section<'a>(help: &'a str, heading: &str) -> Vec<(&'a str, Vec<&'a str>)> {
    let lines = help.lines().skip_while(|line| *line != heading).skip(1);
    let mut entries: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in lines.take_while(|line| line.starts_with(' ')) {
        if line.starts_with("        ") {
            entries.last_mut().unwrap().1.push(line.trim());
        } else {
            let (head, text) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
            entries.push((head, vec![text.trim()]));
        }
    }
    entries
}

/// What a script may count on, and what it must give, by command.
fn contract(all: &str) -> (BTreeSet<String>, BTreeSet<(String, String)>) {
    let (mut offers, mut demands) = (BTreeSet::new(), BTreeSet::new());
    for help in all.split(PROMPT).skip(1) {
        let command = help.lines().next().unwrap();
        offers.insert(command.to_owned());
        let mut offer = |name: &str, head: &str, text: &[&str]| {
            offers.insert(format!("{command} {name}"));
            offers.extend(traits(head, text).iter().map(|it| format!("{command} {name} {it}")));
        };
        for ((head, text), position) in section(help, "Arguments:").iter().zip(1..) {
            offer(&format!("argument {position}"), head, text);
            if head.starts_with('<') {
                demands.insert((command.to_owned(), format!("argument {position}")));
            }
        }
        for (head, text) in section(help, "Options:") {
            let aliases = [listed(&text, "alias"), listed(&text, "aliases")].concat();
            for name in flags(head).chain(aliases) {
                offer(name, head, &text);
            }
        }
        let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
        demands.extend(flags(usage).map(|flag| (command.to_owned(), flag.to_owned())));
    }
    (offers, demands)
}

fn flags(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',']).filter(|word| word.starts_with('-') && *word != "--")
}

/// The items of a note such as `[possible values: a, b]`.
fn listed<'a>(text: &[&'a str], label: &str) -> Vec<&'a str> {
    let after = text.iter().find_map(|line| line.split_once(&format!("[{label}: ")));
    after.map_or(Vec::new(), |(_, rest)| rest.split(']').next().unwrap().split(", ").collect())
}

fn traits(head: &str, text: &[&str]) -> Vec<String> {
    let mut traits = vec![if head.contains(['<', '[']) { "has a value" } else { "is a switch" }];
    traits.extend(head.ends_with("...").then_some("takes several"));
    let described = text.iter().filter_map(|line| line.strip_prefix("- ")?.split(':').next());
    let values = described.chain(listed(text, "possible values"));
    // A default of several words is prose, which may be reworded.
    let default = Some(listed(text, "default")).filter(|it| it.len() == 1 && !it[0].contains(' '));
    (traits.into_iter().map(str::to_owned))
        .chain(values.map(|value| format!("may be {value}")))
        .chain(default.map(|default| format!("defaults to {}", default[0])))
        .chain(listed(text, "env").iter().map(|it| format!("reads {}", it.trim_end_matches('='))))
        .collect()
}

fn breaks(old: &str, new: &str) -> Vec<String> {
    let ((offered, demanded), (offers, demands)) = (contract(old), contract(new));
    let asked = demands.difference(&demanded).filter(|(command, _)| offered.contains(command));
    let gone = offered.difference(&offers).map(|offer| format!("gone: {offer}"));
    gone.chain(asked.map(|(command, demand)| format!("new: {command} requires {demand}"))).collect()
}

#[test]
fn the_command_line_offers_all_that_it_did_and_demands_no_more() {
    let today = all_help();
    for release in releases() {
        assert_no_breaks(&release, &breaks(&read(&release, FILE), &today));
    }
}

#[test]
fn additions_to_the_command_line_are_told_from_breaks() {
    let old = "\n$ s go\nGoes\nUsage: s go [OPTIONS] [TO]\nArguments:\n  [TO]  Where\nOptions:\n  \
        -b, --by <HOW>  The way [default: foot] [possible values: foot, bus]\n      --now\n          \
        At once\n          [env: NOW=]\n";
    for (before, after, expected) in [
        ("Goes", "Sets out", ""),
        ("bus]", "bus, ship]\n      --fast  Hurry", ""),
        ("\n$ s go", "\n$ s stay\nUsage: s stay --at <PLACE>\n$ s go", ""),
        ("--now\n", "--soon\n          [alias: --now]\n", ""),
        ("$ s go", "$ s run", "gone: s go"),
        ("-b, ", "    ", "gone: s go -b"),
        (", bus]", "]", "gone: s go --by may be bus"),
        ("default: foot", "default: bus", "gone: s go --by defaults to foot"),
        ("--now\n", "--now <WHEN>\n", "gone: s go --now is a switch"),
        ("NOW=", "SOON=", "gone: s go --now reads NOW"),
        ("  [TO]  ", "  <TO>  ", "new: s go requires argument 1"),
        ("[OPTIONS]", "--by <HOW>", "new: s go requires --by"),
    ] {
        let found = breaks(old, &old.replace(before, after));
        assert_eq!(found.first().map_or("", String::as_str), expected, "{after}");
    }
}
