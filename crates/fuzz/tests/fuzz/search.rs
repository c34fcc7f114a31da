//! Tries damaged texts, builds on those that draw a new answer, and shrinks those that fail.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{env, fs, panic, thread};

use fastrand::Rng;

use crate::allocator::measured;
use crate::damage::{damaged, pick};

/// From the root of the repository.
const SEED_FOLDERS: [&str; 3] = ["examples", "crates/fuzz/seeds", "crates/spec/tests/formats"];
const MOST_MEMORY: usize = 256 << 20;
/// No measure of speed: one text takes milliseconds.
const HANG: Duration = Duration::from_secs(300);
const LONGEST_TO_BUILD_ON: usize = 2 << 10;
const SHRINKING_TRIES: usize = 300;

#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    /// Whether a file, by its name and text, is one to start from.
    pub accepts: fn(&str, &str) -> bool,
    /// Panics where a property does not hold, with the property's name before any colon. Returns
    /// the kinds of answer that the text drew.
    pub check: fn(&str, &mut Rng) -> Vec<String>,
    pub cases: u64,
}

pub fn search(target: Target) {
    // A stack that overflows ends the process, so the text is on disk before it is tried.
    let latest = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{}", target.name));
    let (trying, tried) = mpsc::channel();
    let file = File::create(&latest).unwrap();
    let worker = thread::spawn(move || Search { target, latest: file, trying }.run());
    loop {
        match tried.recv_timeout(HANG) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) => panic!("it hangs on {}", latest.display()),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let failures = worker.join().unwrap();
    assert!(failures.is_empty(), "{failures:#?}");
}

struct Search {
    target: Target,
    latest: File,
    trying: Sender<()>,
}

impl Search {
    /// Returns a short text for each property that fails.
    fn run(&self) -> BTreeMap<String, String> {
        let number = |name| Some(env::var(name).ok()?.parse::<u64>().expect(name));
        let mut rng = Rng::with_seed(number("SLOTWISE_SEED").unwrap_or(0));
        let cases = self.target.cases * number("SLOTWISE_FUZZ_TIMES").unwrap_or(1);
        let mut texts = self.seeds();
        let seeds = texts.len();
        let (mut answers, mut failures) = (BTreeSet::new(), BTreeMap::new());
        for _ in 0..cases {
            let from = if rng.bool() { &texts[..seeds] } else { &texts[..] };
            let (text, salt) =
                (damaged(pick(from, &mut rng).as_str(), &texts, &mut rng), rng.u64(..));
            match self.attempt(&text, salt) {
                Ok(drawn) => {
                    let known = answers.len();
                    answers.extend(drawn);
                    if answers.len() > known && text.len() <= LONGEST_TO_BUILD_ON {
                        texts.push(text);
                    }
                }
                Err(property) => {
                    failures.entry(property).or_insert_with_key(|it| self.shrink(text, salt, it));
                }
            }
        }
        let (name, kinds) = (self.target.name, answers.len());
        println!("{name}: {cases} texts from {seeds} files drew {kinds} kinds of answer");
        assert!(answers.contains("valid") && kinds > 20, "the texts get nowhere: {answers:?}");
        failures
    }

    fn seeds(&self) -> Vec<String> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let mut paths = Vec::from(SEED_FOLDERS.map(|folder| root.join(folder)));
        paths.extend(env::var_os("SLOTWISE_FUZZ_FROM").map(PathBuf::from));
        let mut texts = BTreeSet::new();
        while let Some(path) = paths.pop() {
            let name = path.to_string_lossy();
            if name.ends_with(".yaml") || name.ends_with(".conf") {
                let text = fs::read_to_string(&path).ok();
                texts.extend(text.filter(|text| (self.target.accepts)(&name, text)));
            } else if path.is_dir() {
                paths.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            }
        }
        texts.into_iter().collect()
    }

    /// The error names the property that fails.
    fn attempt(&self, text: &str, salt: u64) -> Result<Vec<String>, String> {
        self.latest.write_all_at(text.as_bytes(), 0).unwrap();
        self.latest.set_len(text.len() as u64).unwrap();
        self.trying.send(()).unwrap();
        let check = self.target.check;
        match measured(|| panic::catch_unwind(|| check(text, &mut Rng::with_seed(salt)))) {
            (_, memory) if memory > MOST_MEMORY => Err("it takes too much memory".to_owned()),
            (Ok(answers), _) => Ok(answers),
            (Err(panic), _) => {
                let message = panic.downcast_ref::<String>().map(String::as_str);
                let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
                Err(message
                    .split([':', ';', '\n'])
                    .next()
                    .unwrap_or_default()
                    .replace(char::is_numeric, ""))
            }
        }
    }

    /// Takes out lines, and then characters, in ever smaller runs.
    fn shrink(&self, mut text: String, salt: u64, property: &str) -> String {
        let mut tries = 0..SHRINKING_TRIES;
        for ends_part in [|c| c == '\n', |_| true] as [fn(char) -> bool; 2] {
            let mut parts: Vec<_> = text.split_inclusive(ends_part).collect();
            let mut run = parts.len().next_power_of_two();
            while run > 1 {
                run /= 2;
                let mut at = 0;
                while at < parts.len() && tries.next().is_some() {
                    let rest = [&parts[..at], &parts[parts.len().min(at + run)..]].concat();
                    match self.attempt(&rest.concat(), salt) {
                        Err(failed) if failed == property => parts = rest,
                        _ => at += run,
                    }
                }
            }
            text = parts.concat();
        }
        text
    }
}
