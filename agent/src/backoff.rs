//! The pauses between tries of something that is away.

use std::time::Duration;

/// Pauses that start short, because most outages are a restart.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(Duration::from_millis(20))
    }
}

impl Backoff {
    const LONGEST: Duration = Duration::from_secs(3);

    pub async fn pause(&mut self) {
        // The spread keeps a fleet from coming back in step.
        let spread = 0.5 + f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX) / 2.0;
        tokio::time::sleep(self.0.mul_f64(spread)).await;
        self.0 = self.0.mul_f64(1.5).min(Self::LONGEST);
    }
}
