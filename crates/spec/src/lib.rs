//! Reads both job formats into one workflow, with diagnostics and fixes.
//!
//! The crate is pure: the browser, the command line and the server run it on the same input and
//! get the same answer. [`yaml`] is the toolkit underneath, which other files are read with too.

#![deny(clippy::float_arithmetic)]

mod assist;
mod check;
mod diagnostic;
mod encoding;
pub mod folder;
mod form;
mod labels;
pub mod limits;
mod located;
mod outline;
mod read;
mod revise;
mod source;
mod source_map;
mod tables;
mod template;
mod tokens;
mod workflow;
pub mod yaml;

pub use assist::{
    Completion, Completions, Hover, Live, LiveValues, complete, field_reference, hover, json_schema,
};
pub use check::{apply_safe_fixes, check, check_submission, format_of};
pub use diagnostic::{Diagnostic, Edit, Fix, Grade, OtherFile, Severity, Span, apply_edits};
pub use encoding::{Decoded, Encoding, Undecodable, decode};
pub use form::{
    Form, FormField, Parameter, ParameterKind, Unfilled, fill, form, give_file, parameters,
    set_default,
};
pub use located::{
    LineIndex, LocatedDiagnostic, LocatedEdit, LocatedFix, Position, apply_located, locate,
};
pub use revise::{Reviser, Setting};
pub use source::{Checked, Format, Neighbours, Overrides, Source, TaskSpans};
pub use tokens::{INPUT_FOLDER, OUTPUT_FOLDER};
pub use workflow::*;
