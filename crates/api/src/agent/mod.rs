//! The agent protocol.
//!
//! The agent dials [`CONNECT_PATH`] with its credential as a bearer token, or with a join token
//! while the server does not know that credential. Both sides then send JSON text messages.
//! The server says which attempts should exist; the agent says which do. Every
//! message may be repeated without harm. Everything large goes
//! over HTTP, by the routes in [`Resource`].

mod health;
mod launch;
mod messages;
mod routes;

pub use health::*;
pub use launch::*;
pub use messages::*;
pub use routes::*;

/// Raised only for a change that an older peer cannot ignore.
pub const PROTOCOL_VERSION: u32 = 1;
