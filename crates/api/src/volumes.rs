//! Shared volumes, which outlive their runs.

use serde::{Deserialize, Serialize};
use slotwise_units::{Bytes, NodeName, PoolName, RunId, TeamName, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct VolumeView {
    pub id: String,
    /// `None` for the volume of a single run.
    pub name: Option<String>,
    pub team: TeamName,
    pub pool: PoolName,
    pub size_bytes: Bytes,
    /// Where it is kept, in a pool without a shared file system.
    pub node: Option<NodeName>,
    pub last_run: RunId,
    /// `None` while a run uses it.
    pub expires_at: Option<Timestamp>,
}
