//! Nodes.

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use slotwise_api::{NodeAction, NodeDetail, NodeFilter, NodeView};
use slotwise_units::NodeName;

use super::{Done, Shared, done};
use crate::error::{Refusal, Result};
use crate::store::Account;

/// Nodes, with what is used of each
#[utoipa::path(
    get, path = "/api/v1/nodes", operation_id = "nodes", tag = "nodes",
    params(NodeFilter),
    responses((status = OK, body = Vec<NodeView>)),
)]
pub async fn list(
    State(app): Shared,
    Query(filter): Query<NodeFilter>,
) -> Result<Json<Vec<NodeView>>> {
    app.control.call(move |control, _| control.node_views(filter.pool.as_ref())).await?.map(Json)
}

/// One node, with its devices and who holds them
#[utoipa::path(
    get, path = "/api/v1/nodes/{node}", operation_id = "node", tag = "nodes",
    params(("node" = String, Path)),
    responses((status = OK, body = NodeDetail)),
)]
pub async fn show(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(node): Path<NodeName>,
) -> Result<Json<NodeDetail>> {
    app.control.call(move |control, _| control.node_detail(&node, &account)).await?.map(Json)
}

/// Drain, label, move, revoke or remove a node; drain or clear a GPU; accept the inventory
#[utoipa::path(
    post, path = "/api/v1/nodes/{node}/actions", operation_id = "act_on_node", tag = "nodes",
    params(("node" = String, Path)),
    request_body = NodeAction,
    responses((status = NO_CONTENT)),
)]
pub async fn act(
    State(app): Shared,
    Extension(admin): Extension<Account>,
    Path(node): Path<NodeName>,
    Json(action): Json<NodeAction>,
) -> Result<Done> {
    let (name, note) = (node.clone(), describe(&node, &action));
    let errand = app
        .control
        .call(move |control, now| control.act_on_node(&name, action, &admin, now))
        .await??;
    if let Some((link, errand)) = errand {
        let outcome = app.links.run_errand(link, errand).await;
        outcome.map_err(|cause| Refusal::conflict(format!("{node} could not do that: {cause}")))?;
    }
    Ok(done(note))
}

fn describe(node: &NodeName, action: &NodeAction) -> String {
    let part =
        |gpu: &Option<_>| gpu.as_ref().map_or(node.to_string(), |gpu| format!("{gpu} of {node}"));
    match action {
        NodeAction::Drain { gpu, .. } => format!("Drained {}", part(gpu)),
        NodeAction::Undrain { gpu } => format!("Undrained {}", part(gpu)),
        NodeAction::Clear { gpu } => format!("Cleared the quarantine of {gpu} of {node}"),
        NodeAction::Accept => format!("Accepted the inventory of {node}"),
        NodeAction::Label { set, remove } => {
            let set = set.iter().map(|(key, value)| format!("{key}={value}"));
            let changes: Vec<_> = set.chain(remove.iter().map(|key| format!("no {key}"))).collect();
            format!("Labelled {node}: {}", changes.join(", "))
        }
        NodeAction::Move { pool } => format!("Moved {node} to pool {pool}"),
        NodeAction::Revoke => format!("Revoked the credential of {node}"),
        NodeAction::Remove => format!("Removed {node}"),
    }
}
