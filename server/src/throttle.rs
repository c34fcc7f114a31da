//! Limits on how often something may be tried. Each allows a burst, then one try an interval, so
//! nothing is ever locked for longer than that interval once the tries stop.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Mutex;

use slotwise_units::{Seconds, Timestamp};

/// Past this many keys with tries outstanding, new ones wait.
const MAX_KEYS: usize = 100_000;

pub struct Throttle<K> {
    burst: u64,
    interval: Seconds,
    /// When each key will have all of its burst again.
    rested_at: Mutex<HashMap<K, Timestamp>>,
}

impl<K: Eq + Hash> Throttle<K> {
    pub fn new(burst: u64, interval: Seconds) -> Self {
        Self { burst, interval, rested_at: Mutex::default() }
    }

    /// Uses up one try, or says how long it is until there is one.
    pub fn take(&self, key: K, now: Timestamp) -> Result<(), Seconds> {
        let mut keys = self.rested_at.lock().unwrap();
        // Only when the table would grow, which keeps the cost of a try constant on average.
        if keys.len() >= keys.capacity().min(MAX_KEYS) {
            keys.retain(|_, rested_at| *rested_at > now);
        }
        if keys.len() >= MAX_KEYS && !keys.contains_key(&key) {
            return Err(self.interval);
        }
        let rested_at = keys.entry(key).or_insert(now);
        let after = now.max(*rested_at) + self.interval;
        match after.since(now + self.interval.times(self.burst)) {
            Seconds::ZERO => {
                *rested_at = after;
                Ok(())
            }
            wait => Err(wait),
        }
    }

    /// For a try that turned out to be a good one.
    pub fn give_back(&self, key: &K) {
        if let Some(rested_at) = self.rested_at.lock().unwrap().get_mut(key) {
            *rested_at = *rested_at - self.interval;
        }
    }
}

/// What counts as one source: a single machine has a whole IPv6 /64.
pub fn source(address: Option<IpAddr>) -> Option<IpAddr> {
    address.map(|address| match address {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        IpAddr::V4(_) => address,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_one_try_an_interval_however_many_are_refused() {
        let throttle = Throttle::new(2, Seconds(60));
        let at = |seconds| throttle.take("key", Timestamp(0) + Seconds(seconds));
        let expected =
            [Ok(()), Ok(()), Err(Seconds(60)), Err(Seconds(1)), Ok(()), Err(Seconds(60))];
        assert_eq!([0, 0, 0, 59, 60, 60].map(at), expected);
        assert_eq!(throttle.take("another", Timestamp(0)), Ok(()));
        assert_eq!([900, 900, 900].map(at), expected[..3]);
    }

    #[test]
    fn an_ipv6_network_is_one_source() {
        let [first, second, other] = ["2001:db8::1", "2001:db8::2:1", "2001:db8:0:1::1"]
            .map(|address| source(address.parse().ok()));
        assert!(first == second && first != other);
    }
}
