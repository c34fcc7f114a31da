//! Chance and true time, which everything in the simulation shares.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Arguments;

use fastrand::Rng;

pub type Tally = BTreeMap<&'static str, u64>;

#[derive(Clone, Copy)]
pub enum Hazard {
    Drop,
    Repeat,
    Reorder,
    Stall,
    Partition,
    CrashBeforeCommit,
    CrashAfterCommit,
    FailedCommit,
    AgentCrash,
    PowerCut,
    JumpAhead,
    JumpBack,
    BadGpu,
}

impl Hazard {
    pub const ALL: [Self; 13] = [
        Self::Drop,
        Self::Repeat,
        Self::Reorder,
        Self::Stall,
        Self::Partition,
        Self::CrashBeforeCommit,
        Self::CrashAfterCommit,
        Self::FailedCommit,
        Self::AgentCrash,
        Self::PowerCut,
        Self::JumpAhead,
        Self::JumpBack,
        Self::BadGpu,
    ];

    pub fn name(self) -> &'static str {
        self.describe().0
    }

    /// Its name, and of how many chances it takes one in a harsh world.
    fn describe(self) -> (&'static str, u64) {
        match self {
            Self::Drop => ("a message is dropped", 15),
            Self::Repeat => ("a message is repeated", 5),
            Self::Reorder => ("a message overtakes others", 2),
            Self::Stall => ("the server is slow over a message", 12),
            Self::Partition => ("a node is cut off", 150),
            Self::CrashBeforeCommit => ("the server crashes before a commit", 50),
            Self::CrashAfterCommit => ("the server crashes after a commit", 50),
            Self::FailedCommit => ("a commit reports an error", 40),
            Self::AgentCrash => ("an agent crashes", 80),
            Self::PowerCut => ("a node loses power", 200),
            Self::JumpAhead => ("a clock jumps ahead", 60),
            Self::JumpBack => ("a clock jumps back", 60),
            Self::BadGpu => ("a GPU is withheld", 200),
        }
    }
}

pub struct Fate {
    rng: RefCell<Rng>,
    /// For each hazard, `None` where this seed has none of it. Some faults hide what others cause.
    odds: [Option<u64>; Hazard::ALL.len()],
    calm: Cell<bool>,
    /// In milliseconds. No clock shows it.
    elapsed: Cell<u64>,
    tally: RefCell<Tally>,
    traced: bool,
}

impl Fate {
    pub fn new(seed: u64, traced: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let odds = Hazard::ALL.map(|hazard| {
            [None, Some(1), Some(4)][rng.u8(..3) as usize].map(|n| n * hazard.describe().1)
        });
        let (calm, elapsed, tally) = Default::default();
        Self { rng: rng.into(), odds, calm, elapsed, tally, traced }
    }

    pub fn below(&self, bound: u64) -> u64 {
        self.rng.borrow_mut().u64(..bound)
    }

    pub fn one_in(&self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<'a, T>(&self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len() as u64) as usize]
    }

    pub fn strikes(&self, hazard: Hazard, whom: &str) -> bool {
        let odds = self.odds[hazard as usize].filter(|_| !self.calm.get());
        let strikes = odds.is_some_and(|odds| self.one_in(odds));
        if strikes {
            self.count(hazard.name());
            self.trace(format_args!("{whom}: {}", hazard.name()));
        }
        strikes
    }

    /// When an outage that begins now ends: soon, or after a node would be given up.
    pub fn outage_end(&self) -> u64 {
        self.elapsed() + self.below(*self.pick(&[3_000, 30_000, 150_000]))
    }

    pub fn calm_down(&self) {
        self.calm.set(true);
        self.trace(format_args!("no more faults"));
    }

    pub fn is_calm(&self) -> bool {
        self.calm.get()
    }

    pub fn elapsed(&self) -> u64 {
        self.elapsed.get()
    }

    pub fn pass(&self, millis: u64) {
        self.elapsed.set(self.elapsed() + millis);
    }

    pub fn count(&self, what: &'static str) {
        *self.tally.borrow_mut().entry(what).or_default() += 1;
    }

    pub fn tally(&self) -> Tally {
        self.tally.borrow().clone()
    }

    pub fn trace(&self, what: Arguments) {
        if self.traced {
            println!("{:>8} {what}", self.elapsed());
        }
    }
}

/// One machine's idea of the time.
#[derive(Default)]
pub struct Clock {
    ahead: u64,
    back: u64,
    /// How much of `back` a jump ahead has been made for.
    made_up: u64,
}

impl Clock {
    /// Some minutes before a month ends, since the ledger cuts its lines there.
    const START: u64 = 1_801_439_900_000;

    pub fn now(&self, fate: &Fate) -> slotwise_units::Timestamp {
        slotwise_units::Timestamp(Self::START + self.most_elapsed(fate) - self.back)
    }

    /// The most time that this clock can have been seen to measure.
    pub fn most_elapsed(&self, fate: &Fate) -> u64 {
        fate.elapsed() + self.ahead
    }

    pub fn make_up_lost_time(&mut self) {
        self.ahead += self.back - std::mem::replace(&mut self.made_up, self.back);
    }

    pub fn drift(&mut self, fate: &Fate, whose: &str) {
        let jump = || fate.below(*fate.pick(&[10_000, 600_000, 200_000_000]));
        if fate.strikes(Hazard::JumpAhead, whose) {
            self.ahead += jump();
        }
        if fate.strikes(Hazard::JumpBack, whose) {
            self.back += jump();
        }
    }
}
