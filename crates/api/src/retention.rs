//! How long the server keeps things.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotwise_units::{Bytes, Seconds};

/// A kind of thing that has a time of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    /// From their run's end, as are the next three. They are counted by run.
    Logs,
    Outputs,
    JobFolders,
    /// A run takes its logs, outputs and job folder with it.
    Runs,
    /// Uploaded files that no run, template or shared draft has, from their last use.
    Uploads,
    /// Links to drafts, from when they were shared.
    Shares,
    /// Entries of the audit log.
    Audit,
}

impl Kept {
    pub const ALL: [Self; 7] = [
        Self::Logs,
        Self::Outputs,
        Self::JobFolders,
        Self::Runs,
        Self::Uploads,
        Self::Shares,
        Self::Audit,
    ];

    /// As it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Logs => "logs",
            Self::Outputs => "outputs",
            Self::JobFolders => "job_folders",
            Self::Runs => "runs",
            Self::Uploads => "uploads",
            Self::Shares => "shares",
            Self::Audit => "audit",
        }
    }

    pub const fn in_words(self) -> &'static str {
        match self {
            Self::JobFolders => "job folders",
            Self::Uploads => "unused uploads",
            Self::Shares => "shared drafts",
            Self::Audit => "audit entries",
            Self::Logs | Self::Outputs | Self::Runs => self.as_str(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct RetentionChange {
    /// Null is for ever. A kind that is left out keeps the time that it has.
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<Kept, Option<u64>>))]
    pub keep_s: BTreeMap<Kept, Option<Seconds>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RetentionRule {
    pub kind: Kept,
    /// Null is for ever.
    pub keep_s: Option<Seconds>,
    /// What the server has. Runs that have not ended are left out.
    pub stored: Tally,
    /// The part of that which is past its time, and is removed next.
    pub due: Tally,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Tally {
    pub count: u64,
    /// Zero for what is only in the database.
    pub size_bytes: Bytes,
}
