//! How long things are kept, and deleting a run.

use slotwise_units::RunId;

use super::{Client, Method, Result, Transport, paths};
use crate::{RetentionChange, RetentionRule};

impl<T: Transport> Client<T> {
    pub async fn retention(&self) -> Result<Vec<RetentionRule>> {
        self.call(Method::Get, paths::of(&["retention"])).await
    }

    /// The rules as `change` would leave them. It changes nothing.
    pub async fn retention_what_if(&self, change: &RetentionChange) -> Result<Vec<RetentionRule>> {
        self.call_with(Method::Post, paths::of(&["retention", "what-if"]), change).await
    }

    pub async fn set_retention(&self, change: &RetentionChange) -> Result<()> {
        self.call_with(Method::Put, paths::of(&["retention"]), change).await
    }

    pub async fn delete_run(&self, run: &RunId) -> Result<()> {
        self.call(Method::Delete, paths::of(&["runs", run.as_str()])).await
    }
}
