//! Numbers, read exactly: nothing here passes through a float.

use std::ops::RangeInclusive;

use slotwise_units::{MilliCpus, MilliGpus};

use super::node::Node;
use super::reader::Reader;
use crate::diagnostic::{Diagnostic, Fix, Grade};

/// A number without a sign: `digits / 10^places`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Decimal {
    /// Saturates, which every caller then finds too large.
    digits: u128,
    places: u32,
}

impl Decimal {
    /// Splits `1.5Gi` into the number and `Gi`. The number may have an exponent, as `5e-6` has.
    pub fn split(text: &str) -> Option<(Self, &str)> {
        let text = text.strip_prefix('+').unwrap_or(text);
        let end = text.find(|c: char| !matches!(c, '0'..='9' | '.' | '_')).unwrap_or(text.len());
        let (number, rest) = text.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if !number.contains(|c: char| c.is_ascii_digit()) || fraction.contains(['.', '_']) {
            return None;
        }
        let (exponent, rest) = split_exponent(rest).unwrap_or((0, rest));
        let digits = whole.replace('_', "") + fraction;
        Some((Self::new(&digits, i64::from(exponent) - fraction.len() as i64), rest))
    }

    /// `digits * 10^exponent`, rounded up where it has more places than any caller takes.
    fn new(digits: &str, exponent: i64) -> Self {
        const MOST_PLACES: i64 = 18;
        let significant = digits.trim_end_matches('0');
        if significant.is_empty() {
            return Self { digits: 0, places: 0 };
        }
        let exponent = exponent + (digits.len() - significant.len()) as i64;
        let excess = (-exponent - MOST_PLACES).clamp(0, significant.len() as i64) as usize;
        let kept = significant[..significant.len() - excess].bytes().fold(0, |sum: u128, digit| {
            sum.saturating_mul(10).saturating_add((digit - b'0').into())
        });
        let scale = 10_u128.saturating_pow(exponent.clamp(0, u32::MAX.into()) as u32);
        Self {
            digits: kept.saturating_mul(scale).saturating_add((excess > 0).into()),
            places: (-exponent).clamp(0, MOST_PLACES) as u32,
        }
    }

    /// The number of small units in so many large ones, rounded up; `None` if it is too large.
    pub fn times(self, unit: u64) -> Option<u64> {
        self.digits.checked_mul(unit.into())?.div_ceil(10_u128.pow(self.places)).try_into().ok()
    }
}

/// Splits `e-6s` into the exponent, which saturates, and `s`.
fn split_exponent(text: &str) -> Option<(i32, &str)> {
    let signed = text.strip_prefix(['e', 'E'])?;
    let unsigned = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = Some(&unsigned[..unsigned.len() - rest.len()]).filter(|it| !it.is_empty())?;
    let size = digits.parse().unwrap_or(i32::MAX);
    Some((if signed.starts_with('-') { -size } else { size }, rest))
}

impl Node {
    /// The error for a value that does not start with a usable number.
    pub(super) fn not_a_number(&self, code: &'static str, expected: &str) -> Diagnostic {
        let text = self.as_text().unwrap_or_default();
        let problem = self.mismatch(code, expected);
        if text.strip_prefix('-').and_then(Decimal::split).is_some() {
            Diagnostic { message: format!("{} cannot be negative", self.subject()), ..problem }
        } else if Decimal::split(text).is_some_and(|(_, rest)| rest.starts_with(',')) {
            problem.with_help("write decimals with a point, and thousands without a comma")
        } else {
            problem
        }
    }

    pub(super) fn too_large(&self) -> Diagnostic {
        let message = format!("{} is too large a number for {}", self.found(), self.subject());
        Diagnostic::error("out-of-range", self.span, message)
    }
}

impl Reader {
    /// A whole number. `2.0` and `"2"` count as one.
    pub fn integer(&mut self, node: &Node, allowed: RangeInclusive<u64>) -> Option<u64> {
        let number = self.scaled(node, 0, "a whole number")?;
        let (bound, limit) = match number {
            _ if number < *allowed.start() => ("at least", allowed.start()),
            _ if number > *allowed.end() => ("at most", allowed.end()),
            _ => return Some(number),
        };
        self.refuse(node.mismatch("out-of-range", &format!("{bound} {limit}")))
    }

    /// A number in units of `10^-places`: with 3 places, `0.25` is 250.
    pub fn decimal(&mut self, node: &Node, places: u32) -> Option<u64> {
        self.scaled(node, places, "a number")
    }

    /// `2`, `0.5` or `500m`. Zero passes.
    pub fn cpus(&mut self, node: &Node) -> Option<MilliCpus> {
        match node.as_text().and_then(Decimal::split) {
            Some((number, "m")) if number.places == 0 => {
                number.times(1).or_else(|| self.refuse(node.too_large()))
            }
            _ => self.scaled(node, 3, "a number of cores, such as `2`, `0.5` or `500m`"),
        }
        .map(MilliCpus)
    }

    /// A whole number, or a share of one GPU. Zero passes.
    pub fn gpus(&mut self, node: &Node) -> Option<MilliGpus> {
        let gpus = MilliGpus(self.scaled(node, 3, "a number of GPUs, such as `1` or `0.5`")?);
        if gpus > MilliGpus::ONE && !gpus.is_whole() {
            let fix = Fix::write(Grade::NeedsReview, node.span, &gpus.devices().to_string());
            let problem = node.mismatch("bad-number", "a whole number, or a share of one GPU");
            return self.refuse(problem.with_fix(fix));
        }
        Some(gpus)
    }

    fn scaled(&mut self, node: &Node, places: u32, expected: &str) -> Option<u64> {
        let text = node.as_text().unwrap_or_default().trim();
        let problem = match Decimal::split(text) {
            Some((number, "")) if number.places <= places => {
                return number.times(10_u64.pow(places)).or_else(|| self.refuse(node.too_large()));
            }
            Some((_, "")) if places > 0 => {
                node.mismatch("bad-number", &format!("a number with at most {places} decimals"))
            }
            // `4 cores`
            Some((_, rest))
                if rest.starts_with(' ') && !rest.contains(|c: char| c.is_ascii_digit()) =>
            {
                let fix =
                    Fix::write(Grade::NeedsReview, node.span, &text[..text.len() - rest.len()]);
                node.mismatch("bad-number", expected).with_fix(fix)
            }
            _ => node.not_a_number("bad-number", expected),
        };
        self.refuse(problem)
    }
}
