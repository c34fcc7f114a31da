//! An ordered map that is quick to copy, since every preview copies the scheduler.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

/// The most entries of a chunk.
const CHUNK: usize = 64;

type Chunk<K, V> = Arc<Vec<(K, V)>>;

/// A copy shares each chunk with the original until one of them changes it.
#[derive(Clone)]
pub(crate) struct SharedMap<K, V = ()> {
    /// None is empty. The keys of each but the first are at least the one that it is listed under.
    chunks: Vec<(K, Chunk<K, V>)>,
    len: usize,
}

impl<K: Ord + Clone, V: Clone> SharedMap<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        let (chunk, at) = self.find(key);
        at.ok().map(|at| &self.chunks[chunk].1[at].1)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let (chunk, at) = self.find(key);
        at.ok().map(|at| &mut Arc::make_mut(&mut self.chunks[chunk].1)[at].1)
    }

    pub fn insert(&mut self, key: K, value: V) {
        let (chunk, at) = self.find(&key);
        if self.chunks.is_empty() {
            self.chunks.push((key.clone(), Arc::default()));
        }
        let entries = Arc::make_mut(&mut self.chunks[chunk].1);
        match at {
            Ok(at) => entries[at].1 = value,
            Err(at) => {
                entries.insert(at, (key, value));
                self.len += 1;
            }
        }
        if entries.len() > CHUNK {
            let upper = entries.split_off(CHUNK / 2);
            self.chunks.insert(chunk + 1, (upper[0].0.clone(), upper.into()));
        }
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (chunk, Ok(at)) = self.find(key) else { return None };
        let entries = Arc::make_mut(&mut self.chunks[chunk].1);
        let (_, value) = entries.remove(at);
        if entries.is_empty() {
            self.chunks.remove(chunk);
        }
        self.len -= 1;
        Some(value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        let entries = self.chunks.iter_mut().flat_map(|(_, entries)| Arc::make_mut(entries));
        entries.map(|(_, value)| value)
    }

    /// The least key that is not below `key`.
    pub fn first_from(&self, key: &K) -> Option<&K> {
        let (chunk, Ok(at) | Err(at)) = self.find(key);
        let next = || self.chunks.get(chunk + 1)?.1.first();
        self.chunks.get(chunk)?.1.get(at).or_else(next).map(|(key, _)| key)
    }

    /// The chunk that has the key or would get it, and its place there.
    fn find(&self, key: &K) -> (usize, Result<usize, usize>) {
        let Some((_, rest)) = self.chunks.split_first() else { return (0, Err(0)) };
        let chunk = rest.partition_point(|(least, _)| least <= key);
        (chunk, self.chunks[chunk].1.binary_search_by(|(own, _)| own.cmp(key)))
    }
}

impl<K, V> SharedMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.entries().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> {
        self.entries().map(|(_, value)| value)
    }

    fn entries(&self) -> impl DoubleEndedIterator<Item = &(K, V)> {
        self.chunks.iter().flat_map(|(_, entries)| entries.iter())
    }
}

impl<K: Ord + Clone, V: Clone> Index<&K> for SharedMap<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self { chunks: Vec::new(), len: 0 }
    }
}

/// Where the chunks are cut depends on the order in which the entries came, and does not count.
impl<K: PartialEq, V: PartialEq> PartialEq for SharedMap<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.entries().eq(other.entries())
    }
}

impl<K: Eq, V: Eq> Eq for SharedMap<K, V> {}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for SharedMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_and_its_copies_answer_as_an_ordinary_map_does() {
        let (mut map, mut model) = (SharedMap::default(), BTreeMap::new());
        let (mut copies, mut seed) = (Vec::new(), 1_u64);
        for step in 0..20_000_u64 {
            seed = seed * 48_271 % 2_147_483_647;
            let key = seed % 500;
            // It fills and empties by turns, so that chunks are both cut and dropped.
            if step / 5000 % 2 == 0 {
                map.insert(key, step);
                model.insert(key, step);
            } else {
                assert_eq!(map.remove(&key), model.remove(&key));
            }
            let other = seed / 500 % 501;
            map.get_mut(&other).into_iter().chain(model.get_mut(&other)).for_each(|it| *it += 1);
            assert_eq!((map.get(&other), map.len()), (model.get(&other), model.len()));
            assert_eq!(map.first_from(&other), model.range(other..).next().map(|(key, _)| key));
            copies.extend((step % 700 == 0).then(|| (map.clone(), model.clone())));
        }
        for (map, model) in copies {
            assert!(map.keys().zip(map.values()).eq(&model));
            let mut backwards = SharedMap::default();
            model.into_iter().rev().for_each(|(key, value)| backwards.insert(key, value));
            assert_eq!(map, backwards);
        }
    }
}
