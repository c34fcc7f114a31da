//! Which of a cache's contents should go.

use slotwise_units::{Bytes, Seconds, Timestamp};

pub struct Cached<T> {
    pub thing: T,
    pub size: Bytes,
    pub used_at: Timestamp,
    /// An attempt on the node has it. It takes room like the rest, and stays.
    pub is_in_use: bool,
}

/// What has gone unused for too long, and then the longest unused until the rest fits in `room`.
pub fn surplus<T>(
    mut all: Vec<Cached<T>>,
    room: Bytes,
    unused_for: Seconds,
    now: Timestamp,
) -> Vec<T> {
    let mut held: Bytes = all.iter().map(|cached| cached.size).sum();
    all.sort_by_key(|cached| cached.used_at);
    all.retain(|cached| {
        let goes = !cached.is_in_use && (held > room || cached.used_at + unused_for < now);
        held = held.saturating_sub(if goes { cached.size } else { Bytes::ZERO });
        goes
    });
    all.into_iter().map(|cached| cached.thing).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_go_and_then_the_longest_unused_but_never_one_in_use() {
        let at = |second| Timestamp(0) + Seconds(second);
        for (room, unused_for, expected) in [
            (40, 100, ""),
            (40, 85, "b"),
            (39, 100, "b"),
            (29, 100, "bc"),
            (0, 100, "bcd"),
            (40, 0, "bcd"),
        ] {
            let all = [('d', 30), ('A', 0), ('b', 10), ('c', 20)].map(|(thing, second)| Cached {
                thing,
                size: Bytes(10),
                used_at: at(second),
                is_in_use: thing == 'A',
            });
            let gone = surplus(all.into(), Bytes(room), Seconds(unused_for), at(100));
            assert_eq!(String::from_iter(gone), expected, "{room} {unused_for}");
        }
    }
}
