//! The types of the HTTP API and the agent protocol, and the API's client.
//!
//! What is here is a promise to other people's programs: add fields, but never rename or remove one.

pub mod agent;
mod audit;
mod client;
mod credentials;
mod joining;
mod json;
mod library;
mod logs;
mod network;
mod nodes;
mod outputs;
mod people;
mod pools;
mod problem;
mod provider;
mod queue;
mod retention;
mod revisions;
mod runs;
mod sign_in;
mod submission;
mod tokens;
mod tunnel;
mod usage;
mod volumes;
mod webhooks;

pub use audit::*;
pub use client::*;
pub use credentials::*;
pub use joining::*;
pub use json::from_json;
pub use library::*;
pub use logs::*;
pub use network::*;
pub use nodes::*;
pub use outputs::*;
pub use people::*;
pub use pools::*;
pub use problem::*;
pub use provider::*;
pub use queue::*;
pub use retention::*;
pub use revisions::*;
pub use runs::*;
pub use sign_in::*;
pub use submission::*;
pub use tokens::*;
pub use tunnel::*;
pub use usage::*;
pub use volumes::*;
pub use webhooks::*;
