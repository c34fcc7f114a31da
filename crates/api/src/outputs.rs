//! The files that an attempt left in its output folder.

use serde::{Deserialize, Serialize};
use slotwise_units::Bytes;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default)]
pub struct FolderRange {
    /// Such as `checkpoints/epoch-3`. Left out: the output folder itself.
    pub path: String,
    /// How many entries to pass over. An answer has at most 200.
    pub offset: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FolderListing {
    /// Folders first, then by name.
    pub entries: Vec<FolderEntry>,
    pub total: u32,
    /// The output has too many files to list them all. Its archive has the rest.
    pub incomplete: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FolderEntry {
    pub name: String,
    pub kind: EntryKind,
    /// A folder's is that of all the files in it.
    pub size_bytes: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Folder,
    File,
    /// It is never followed.
    Link,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct FileRange {
    /// Within the output folder.
    pub path: String,
    /// The first byte wanted.
    #[serde(default)]
    pub offset: u64,
    /// The most bytes wanted. Left out: all that there are.
    pub limit: Option<u64>,
}
