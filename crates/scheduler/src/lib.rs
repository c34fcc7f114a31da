//! Placement, the queue and the life cycle of runs, as a pure state machine.
//!
//! One [`Scheduler`] serves one pool. [`Scheduler::apply`] takes an [`Event`] and the time, and
//! returns the records that changed. Its state is altered by nothing but those same records, so a
//! copy that [absorbs](Scheduler::absorb) them stays equal to it.

mod explain;
mod forecast;
mod host;
mod ledger;
mod life;
mod model;
mod obstacle;
mod placement;
mod queue;
mod run;
mod scheduler;
mod shared_map;

pub use explain::Room;
pub use forecast::{Basis, Forecast, Horizon, Start};
pub use model::*;
pub use obstacle::{Bar, Hindrance, Obstacle, Resource, Shortage, Tie, Verdict};
pub use run::{ReplicaView, Run};
pub use scheduler::Scheduler;
