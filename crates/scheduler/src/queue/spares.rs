//! What a round leaves for the next, which is far quicker to mend than to make.

use std::sync::Arc;

use slotwise_units::Timestamp;

use super::Pattern;
use super::timeline::Timeline;
use crate::ledger::{Layer, Ledger};

/// The few groups at the head of the queue are asked about in every round.
const MOST_FITS: usize = 32;

/// No decision depends on what is here, so it does not tell two schedulers apart.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spares {
    timelines: [Option<Arc<Timeline>>; Layer::ALL.len()],
    /// Patterns that would fit if the nodes that take work were idle.
    fits: Vec<Arc<Pattern>>,
}

impl PartialEq for Spares {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Spares {}

impl Spares {
    /// What the layer leaves out is taken to be gone already.
    pub(super) fn take(&mut self, ledger: &Ledger, layer: Layer, now: Timestamp) -> Timeline {
        let spare = self.timelines[layer as usize].take();
        let mut timeline = spare.map_or_else(|| Timeline::new(layer), Arc::unwrap_or_clone);
        timeline.mend(ledger, now);
        timeline
    }

    pub(super) fn keep(&mut self, timeline: Timeline) {
        let layer = timeline.layer();
        self.timelines[layer as usize] = Some(timeline.into());
    }

    pub(super) fn fits(&mut self, pattern: &Arc<Pattern>, trial: impl FnOnce() -> bool) -> bool {
        if self.fits.iter().any(|known| Arc::ptr_eq(known, pattern)) {
            return true;
        }
        let fits = trial();
        if fits {
            self.fits.truncate(MOST_FITS - 1);
            self.fits.insert(0, pattern.clone());
        }
        fits
    }

    /// For when a node has come, gone or changed.
    pub fn forget_fits(&mut self) {
        self.fits.clear();
    }
}
