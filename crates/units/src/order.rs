//! Sorting with little code, for the crates that a browser downloads.
//!
//! The standard library compiles its sort again for each type and key, and for each collection into
//! a `BTreeMap` or `BTreeSet`, at about 4 kB each. These share one copy, which sorts positions.

use std::cmp::Ordering;

/// Stable sorts of a slice.
pub trait Arrange<T> {
    fn arrange(&mut self)
    where
        T: Ord;

    fn arrange_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);

    /// For a key that is dear to work out.
    fn arrange_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);
}

impl<T> Arrange<T> for [T] {
    fn arrange(&mut self)
    where
        T: Ord,
    {
        let order = order(self.len(), &mut |a, b| self[a].cmp(&self[b]));
        permute(order, &mut |a, b| self.swap(a, b));
    }

    fn arrange_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        let order = order(self.len(), &mut |a, b| key(&self[a]).cmp(&key(&self[b])));
        permute(order, &mut |a, b| self.swap(a, b));
    }

    fn arrange_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        let keys: Vec<_> = self.iter().map(key).collect();
        let order = order(keys.len(), &mut |a, b| keys[a].cmp(&keys[b]));
        permute(order, &mut |a, b| self.swap(a, b));
    }
}

/// In place of collecting into an ordered map or set.
pub trait Gather: Iterator + Sized {
    /// Each item once, in order.
    fn distinct(self) -> Vec<Self::Item>
    where
        Self::Item: Ord,
    {
        let mut items: Vec<_> = self.collect();
        items.arrange();
        items.dedup();
        items
    }

    fn gather<C: Default + Extend<Self::Item>>(self) -> C {
        let mut all = C::default();
        all.extend(self);
        all
    }
}

impl<I: Iterator> Gather for I {}

/// For each place, the position of what belongs there. Empty where nothing has to move.
fn order(len: usize, compare: &mut dyn FnMut(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..len).all(|at| compare(at - 1, at).is_le()) {
        return Vec::new();
    }
    let mut order: Vec<_> = (0..len).collect();
    order.sort_by(|&a, &b| compare(a, b));
    order
}

/// Goes round each cycle of `order` once.
fn permute(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for first in 0..order.len() {
        let mut at = first;
        loop {
            let from = std::mem::replace(&mut order[at], at);
            if from == first || from == at {
                break;
            }
            swap(at, from);
            at = from;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_order_is_the_standard_librarys(items in prop::collection::vec((0..9_u8, 0..9_u8), 0..70)) {
            let [mut expected, mut by_key, mut by_cached_key] = [(); 3].map(|()| items.clone());
            expected.sort_by_key(|item| item.0);
            by_key.arrange_by_key(|item| item.0);
            by_cached_key.arrange_by_cached_key(|item| item.0);
            prop_assert_eq!((&by_key, &by_cached_key), (&expected, &expected));
            prop_assert_eq!(items.iter().distinct(), Vec::from_iter(BTreeSet::from_iter(&items)));
        }
    }
}
