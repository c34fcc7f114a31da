//! The portal: server-rendered pages, hydrated in the browser.
//!
//! This crate is compiled twice: into the binary with the feature `ssr`, and to WebAssembly with
//! `hydrate` or `csr` (see `start`). Either way it learns everything from `/api/v1`, as any other
//! client does. Effects and event handlers run only in the browser, so whatever touches `window`
//! belongs in one.

// The type of a view nests as deeply as its markup does.
#![recursion_limit = "256"]

mod account;
mod api;
mod app;
mod browser;
mod clock;
mod cluster;
mod credentials;
mod editor;
mod fleet;
mod frame;
mod live;
mod node;
mod parts;
mod people;
mod pool;
mod pools;
mod run;
mod runs;
#[cfg(feature = "ssr")]
mod server;
mod shell;
mod sign_in;
#[cfg(any(feature = "csr", feature = "hydrate"))]
mod start;
mod team;
mod top_bar;
mod usage;
mod waiting;
mod webhook;
mod words;
mod worker;

pub use app::App;
pub use editor::EditorApp;
#[cfg(feature = "ssr")]
pub use server::{Assets, pages};
pub use worker::Forecaster;

/// The id of the notice that is shown if the WebAssembly does not load, or panics.
pub const BROKEN: &str = "broken";
