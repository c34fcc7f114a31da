//! Cuts a machine's inventory into slots: by NUMA node, or by rules in HTCondor's syntax.
//!
//! `config` reads the file language (macros, conditions, includes), `classad` its expressions, and
//! `rules` the settings that concern slots. `layout` shares the machine out by them.

mod classad;
mod config;
pub mod core_list;
mod diagnostic;
mod layout;
pub mod limits;
mod machine;
mod rules;
mod slot;
mod source;

pub use diagnostic::{Diagnostic, Severity};
pub use layout::{Layout, UnassignedGpu, check, layout};
pub use machine::{CoreId, Foreign, Gpu, Machine, NumaId, NumaNode, NvLinks, Reserve};
pub use slot::{Slot, SlotKind};
pub use source::{Fetched, Include, Includes, NodeRules, Rules};
