//! An amount with its noun.

use std::fmt::Display;

/// `1 node`, `3 nodes`, `0.5 GPUs`.
pub fn count(amount: impl Display, noun: &str) -> String {
    let amount = amount.to_string();
    format!("{amount} {noun}{}", if amount == "1" { "" } else { "s" })
}
