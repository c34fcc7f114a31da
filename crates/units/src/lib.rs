//! Typed quantities, times and ids: the words that every other crate shares.
//!
//! Everything is an integer, so that the browser, the command line and the server reach the same
//! decision from the same figures.

mod day;
mod ids;
mod money;
mod names;
mod order;
mod priority;
mod quantity;
mod time;
mod words;

pub use day::{BadDay, Day};
pub use ids::{AttemptId, BadAttemptId, GroupIndex, RunKey, TaskIndex, TeamId, UserId};
pub use money::{Accrued, Money};
pub use names::{GpuUuid, NodeName, PlatformName, PoolName, RunId, TeamName, UserName};
pub use order::{Arrange, Gather};
pub use priority::{BadPriority, Priority};
pub use quantity::{Bytes, MilliCpus, MilliGpus};
pub use time::{GpuTime, Seconds, Timestamp};
pub use words::count;
