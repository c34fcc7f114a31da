//! Figures and errors, as the pages word them.

use std::fmt::Display;

pub use slotwise_units::count;
use slotwise_units::{Bytes, MilliCpus, MilliGpus, Money, Priority, Seconds};

/// What one replica gets: `2 GPUs · 8 CPUs · 64Gi`.
pub fn resources(gpus: MilliGpus, cpu: MilliCpus, memory: Bytes) -> String {
    let rest = format!("{} · {memory}", count(cpu, "CPU"));
    if gpus.is_zero() { rest } else { format!("{} · {rest}", count(gpus, "GPU")) }
}

/// A size at a glance: from 100Gi, fractions of a Gi are dropped.
pub fn size(size: Bytes) -> String {
    let whole = Bytes::gib(size.0 / Bytes::gib(1).0);
    if size < Bytes::gib(100) { size } else { whole }.to_string()
}

/// `1,000,002`
pub fn thousands(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

/// `$7.10`, or `7.10 credits` in a currency with no well-known sign.
pub fn money(amount: Money, currency: &str) -> String {
    match currency {
        "USD" => format!("${amount}"),
        "EUR" => format!("€{amount}"),
        "GBP" => format!("£{amount}"),
        _ => format!("{amount} {currency}"),
    }
}

pub const fn priority(priority: Priority) -> &'static str {
    match priority {
        Priority::High => "High",
        Priority::Normal => "Normal",
        Priority::Low => "Low",
    }
}

/// A span in its two largest units, rounded down: `45s`, `3m 20s`, `2h 5m`.
pub fn span(Seconds(seconds): Seconds) -> String {
    let (large, large_unit, small, small_unit) = match seconds {
        ..60 => return format!("{seconds}s"),
        60..3600 => (seconds / 60, 'm', seconds % 60, 's'),
        3600..86_400 => (seconds / 3600, 'h', seconds % 3600 / 60, 'm'),
        86_400.. => (seconds / 86_400, 'd', seconds % 86_400 / 3600, 'h'),
    };
    match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit} {small}{small_unit}"),
    }
}

pub fn ago(Seconds(seconds): Seconds) -> String {
    match seconds {
        ..60 => "just now".to_owned(),
        60..3600 => format!("{} min ago", seconds / 60),
        3600..86_400 => format!("{} ago", count(seconds / 3600, "hour")),
        86_400.. => format!("{} ago", count(seconds / 86_400, "day")),
    }
}

/// To the nearest unit, so that a week that has just begun is still seven days.
pub fn until(Seconds(seconds): Seconds) -> String {
    let (unit, noun) = match seconds {
        ..3600 => (60, "minute"),
        3600..86_400 => (3600, "hour"),
        86_400.. => (86_400, "day"),
    };
    format!("in {}", count(seconds.saturating_add(unit / 2) / unit, noun))
}

/// Errors are worded to follow a colon. On a page they stand alone.
pub fn sentence(message: impl Display) -> String {
    let mut text = message.to_string();
    // A first word with more than letters in it is a name, such as a run's, and stays as it is.
    let first = text.split(' ').next().unwrap_or_default();
    if !first.is_empty() && first.bytes().all(|byte| byte.is_ascii_lowercase()) {
        text[..1].make_ascii_uppercase();
    }
    if !text.ends_with(['.', '?', '!']) {
        text.push('.');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_keep_their_two_largest_units() {
        for (seconds, expected) in
            [(0, "0s"), (60, "1m"), (200, "3m 20s"), (7559, "2h 5m"), (90_061, "1d 1h")]
        {
            assert_eq!(span(Seconds(seconds)), expected);
        }
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 1000, 1_000_002].map(thousands), ["0", "999", "1,000", "1,000,002"]);
    }

    #[test]
    fn a_sentence_leaves_names_alone() {
        for (message, expected) in [
            ("cannot reach the server", "Cannot reach the server."),
            ("train-7 has ended.", "train-7 has ended."),
            ("échec", "échec."),
        ] {
            assert_eq!(sentence(message), expected);
        }
    }
}
