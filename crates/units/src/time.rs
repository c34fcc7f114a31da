//! Moments and spans of time. Nothing here reads a clock: callers pass `now` in.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::MilliGpus;
use crate::quantity::amount;

pub(crate) const HOUR_MILLIS: u64 = 3_600_000;

amount! {
    /// A span of time, in seconds.
    Seconds
}

impl Seconds {
    pub const fn minutes(count: u64) -> Self {
        Self(60).times(count)
    }

    pub const fn hours(count: u64) -> Self {
        Self::minutes(60).times(count)
    }

    pub const fn days(count: u64) -> Self {
        Self::hours(24).times(count)
    }
}

impl From<Seconds> for Duration {
    fn from(span: Seconds) -> Self {
        Self::from_secs(span.0)
    }
}

/// Exact, and in the form that job files take: `45s`, `1h30m`, `7d`.
impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        let mut left = self.0;
        for (unit, suffix) in [(86_400, 'd'), (3600, 'h'), (60, 'm'), (1, 's')] {
            if left >= unit {
                text += &format!("{}{suffix}", left / unit);
                left %= unit;
            }
        }
        f.pad(if text.is_empty() { "0s" } else { &text })
    }
}

/// A moment, in milliseconds since the Unix epoch.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(transparent)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// The time since `earlier`, rounded up, or zero if that is in fact later.
    pub const fn since(self, earlier: Self) -> Seconds {
        Seconds(self.0.saturating_sub(earlier.0).div_ceil(1000))
    }
}

impl Add<Seconds> for Timestamp {
    type Output = Self;

    fn add(self, span: Seconds) -> Self {
        Self(self.0.saturating_add(span.0.saturating_mul(1000)))
    }
}

/// It stops at the epoch.
impl Sub<Seconds> for Timestamp {
    type Output = Self;

    fn sub(self, span: Seconds) -> Self {
        Self(self.0.saturating_sub(span.0.saturating_mul(1000)))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(moment: SystemTime) -> Self {
        let elapsed = moment.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self(u64::try_from(elapsed.as_millis()).unwrap_or(u64::MAX))
    }
}

amount! {
    /// Thousandths of a GPU times milliseconds.
    GpuTime
}

impl GpuTime {
    pub const fn between(gpus: MilliGpus, since: Timestamp, until: Timestamp) -> Self {
        Self(gpus.0).times(until.0.saturating_sub(since.0))
    }

    /// For showing, never for deciding.
    pub fn hours(self) -> f64 {
        self.0 as f64 / (MilliGpus::ONE.0 * HOUR_MILLIS) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_print_as_job_files_write_them() {
        for (seconds, expected) in [(0, "0s"), (45, "45s"), (5400, "1h30m"), (86_401, "1d1s")] {
            assert_eq!(Seconds(seconds).to_string(), expected);
        }
    }

    #[test]
    fn a_clock_that_went_back_gives_no_negative_span() {
        assert_eq!(Timestamp(1000).since(Timestamp(5000)), Seconds::ZERO);
        assert_eq!(Timestamp(5001).since(Timestamp(1000)), Seconds(5));
    }
}
