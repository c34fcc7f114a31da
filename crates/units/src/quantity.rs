//! Amounts of memory, CPU and GPU.

use std::fmt;

/// Declares an unsigned amount. Sums and products saturate: an absurd request then fails to fit,
/// where wrapping would let it through and a panic would take the browser's tab with it.
macro_rules! amount {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(
            Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash,
            serde::Serialize, serde::Deserialize,
        )]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl $name {
            pub const ZERO: Self = Self(0);

            pub const fn is_zero(self) -> bool {
                self.0 == 0
            }

            #[must_use]
            pub const fn times(self, count: u64) -> Self {
                Self(self.0.saturating_mul(count))
            }

            #[must_use]
            pub const fn saturating_sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl std::ops::Add for $name {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl std::ops::AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl std::iter::Sum for $name {
            fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
                amounts.fold(Self::ZERO, std::ops::Add::add)
            }
        }
    };
}
pub(crate) use amount;

amount! {
    /// Memory or storage, in bytes.
    Bytes
}
amount! {
    /// Thousandths of a CPU core.
    MilliCpus
}
amount! {
    /// Thousandths of a GPU.
    MilliGpus
}

impl Bytes {
    pub const fn kib(count: u64) -> Self {
        Self(1 << 10).times(count)
    }

    pub const fn mib(count: u64) -> Self {
        Self(1 << 20).times(count)
    }

    pub const fn gib(count: u64) -> Self {
        Self(1 << 30).times(count)
    }

    pub const fn tib(count: u64) -> Self {
        Self(1 << 40).times(count)
    }
}

impl MilliCpus {
    pub const fn cores(count: u64) -> Self {
        Self(1000).times(count)
    }
}

impl MilliGpus {
    pub const ONE: Self = Self(1000);

    pub const fn whole(count: u64) -> Self {
        Self::ONE.times(count)
    }

    /// Zero is whole too.
    pub const fn is_whole(self) -> bool {
        self.0.is_multiple_of(Self::ONE.0)
    }

    /// A part of one GPU.
    pub const fn is_share(self) -> bool {
        0 < self.0 && self.0 < Self::ONE.0
    }

    /// How many devices this amount touches: a fraction still needs one.
    pub const fn devices(self) -> u64 {
        self.0.div_ceil(Self::ONE.0)
    }
}

/// For people: `512Mi`, `1.5Gi`, `1006Gi`. Rounded down to two decimals, so that a size shown as
/// available can always be asked for.
impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, suffix) = match self.0 {
            0 => return f.pad("0"),
            // Nodes are described in Gi well past 1024, so only round figures become Ti.
            n if n % Self::tib(1).0 == 0 || n >= Self::tib(10).0 => (Self::tib(1), "Ti"),
            n if n >= Self::gib(1).0 => (Self::gib(1), "Gi"),
            n if n >= Self::mib(1).0 => (Self::mib(1), "Mi"),
            n if n >= Self::kib(1).0 => (Self::kib(1), "Ki"),
            _ => (Self(1), "B"),
        };
        let thousandths = self.0 / unit.0 * 1000 + self.0 % unit.0 * 100 / unit.0 * 10;
        f.pad(&format!("{}{suffix}", decimal(thousandths)))
    }
}

impl fmt::Display for MilliCpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&decimal(self.0))
    }
}

impl fmt::Display for MilliGpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&decimal(self.0))
    }
}

fn decimal(thousandths: u64) -> String {
    let text = format!("{}.{:03}", thousandths / 1000, thousandths % 1000);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_print_in_the_unit_that_people_write() {
        for (size, expected) in [
            (Bytes::ZERO, "0"),
            (Bytes(100), "100B"),
            (Bytes::mib(512), "512Mi"),
            (Bytes::mib(1536), "1.5Gi"),
            (Bytes::mib(46068), "44.98Gi"),
            (Bytes::gib(2028), "2028Gi"),
            (Bytes::tib(2), "2Ti"),
            (Bytes(u64::MAX), "16777215.99Ti"),
        ] {
            assert_eq!(size.to_string(), expected);
        }
    }

    #[test]
    fn fractions_print_without_trailing_zeros() {
        assert_eq!(MilliCpus(500).to_string(), "0.5");
        assert_eq!(MilliCpus::cores(100).to_string(), "100");
        assert_eq!(MilliGpus::ZERO.to_string(), "0");
    }

    #[test]
    fn gpus_are_whole_or_a_share_or_neither() {
        let kinds = [0, 999, 1000, 1500].map(MilliGpus).map(|it| (it.is_whole(), it.is_share()));
        assert_eq!(kinds, [(true, false), (false, true), (true, false), (false, false)]);
    }

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(Bytes::gib(u64::MAX) + Bytes(1), Bytes(u64::MAX));
        assert_eq!(Bytes(1).saturating_sub(Bytes(2)), Bytes::ZERO);
    }
}
