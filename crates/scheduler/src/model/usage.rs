//! What each team has used of late, which decides whose turn it is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotwise_units::{Arrange, MilliGpus, Seconds, TeamId, Timestamp};

/// How many parts a thousandth of a GPU is counted in. A second's use still shows under a half-life
/// of a year, and the largest pool's figure is exact in JSON.
const PARTS: u64 = 1 << 24;

/// Brought up to date whenever a run is submitted or an attempt starts or ends. So the order of the
/// queue follows from the records, and does not drift between events.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub at: Timestamp,
    /// The GPUs that each account has held on average, recent times counting most. Sorted. One
    /// whose average has faded to nothing is left out.
    pub averages: Vec<(Account, u64)>,
}

/// What a team borrows is kept apart, so that using idle GPUs costs its other work nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Account {
    pub team: TeamId,
    pub borrowed: bool,
}

impl Usage {
    fn parts(&self, account: Account) -> u64 {
        let found = self.averages.binary_search_by_key(&account, |(account, _)| *account);
        found.map_or(0, |at| self.averages[at].1)
    }

    /// As of `now`, given what each account has held since the last time.
    pub(crate) fn advanced(
        &self,
        held: &BTreeMap<Account, MilliGpus>,
        half_life: Seconds,
        now: Timestamp,
    ) -> Self {
        let kept = decay(now.0.saturating_sub(self.at.0), half_life.0.saturating_mul(1000));
        let mut accounts: Vec<_> = self.averages.iter().map(|(account, _)| *account).collect();
        accounts.extend(held.keys());
        accounts.arrange();
        accounts.dedup();
        let average = |account| {
            let level = held.get(&account).map_or(0, |gpus| gpus.0.saturating_mul(PARTS));
            let sum = u128::from(self.parts(account)) * kept + u128::from(level) * (ONE - kept);
            (account, (sum / ONE) as u64)
        };
        let averages = accounts.into_iter().map(average).filter(|(_, parts)| *parts > 0);
        Self { at: now.max(self.at), averages: averages.collect() }
    }
}

const ONE: u128 = 1 << 62;

/// A half to the power of 1/2, 1/4, 1/8 and so on, in units of [`ONE`].
const ROOTS: [u128; 48] = {
    let mut roots = [0; 48];
    let (mut at, mut last) = (0, ONE / 2);
    while at < roots.len() {
        last = (last * ONE).isqrt();
        roots[at] = last;
        at += 1;
    }
    roots
};

/// What is left of [`ONE`] after `elapsed`: a half to the power of each binary digit of the ratio.
fn decay(elapsed: u64, half_life: u64) -> u128 {
    let Some(halvings @ ..62) = elapsed.checked_div(half_life) else { return 0 };
    let fraction = (u128::from(elapsed % half_life) << ROOTS.len()) / u128::from(half_life);
    let digits = ROOTS.iter().rev().enumerate().filter(|(bit, _)| fraction >> bit & 1 == 1);
    digits.fold(ONE >> halvings, |left, (_, root)| left * root / ONE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decay_is_a_power_of_a_half() {
        for (elapsed, millionths) in
            [(0, 1_000_000), (100, 933_032), (500, 707_106), (1000, 500_000), (2750, 148_650)]
        {
            assert_eq!(decay(elapsed, 1000) * 1_000_000 / ONE, millionths, "{elapsed}");
        }
        assert_eq!([decay(u64::MAX, 1), decay(5, 0)], [0, 0]);
    }
}
