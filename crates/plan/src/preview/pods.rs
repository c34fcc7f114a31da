//! What is different where tasks run as Pods.

use slotwise_scheduler::{Confinement, NodeRecord, Scheduler, Shape};
use slotwise_units::NodeName;

use crate::request::Draft;
use crate::{Field, Reason, ReasonKind, Terms};

/// Whether the pool's volumes are claims of Kubernetes, which all of its nodes can reach.
pub fn has_claims(scheduler: &Scheduler) -> bool {
    scheduler.nodes().next().is_some() && scheduler.nodes().all(|it| it.node.foreign.is_some())
}

pub(super) fn is_of_kubernetes(scheduler: &Scheduler, node: &NodeName) -> bool {
    scheduler.node(node).is_some_and(|record| record.node.foreign.is_some())
}

pub(super) fn vet(scheduler: &Scheduler, terms: &Terms, mut draft: Draft) -> Draft {
    if draft.request.confinement == Confinement::OneNode && has_claims(scheduler) {
        draft.request.confinement = Confinement::Anywhere;
    }
    for (task, refusals) in draft.request.tasks.iter().zip(&mut draft.refusals) {
        let gpus = task.shape.gpus;
        let is_share = terms.gpu_sharing && !gpus.is_whole();
        let (field, message) = match (is_share, terms.run_as_submitter) {
            (false, false) => continue,
            _ if !may_be_a_pod(scheduler, &task.shape) => continue,
            (true, _) => (
                Some(Field::Gpus),
                format!("asks for {gpus} of a GPU; Kubernetes gives out only whole ones"),
            ),
            (_, true) => (
                None,
                "is to run as its submitter; nodes of Kubernetes have no such accounts".to_owned(),
            ),
        };
        refusals.push(Reason { kind: ReasonKind::Forbidden, message, field });
    }
    draft
}

fn may_be_a_pod(scheduler: &Scheduler, shape: &Shape) -> bool {
    scheduler.nodes().any(|NodeRecord { node, .. }| {
        let is_named = node.platform.as_ref().is_some_and(|own| shape.platforms.contains(own));
        node.foreign.is_some() && (shape.platforms.is_empty() || is_named)
    })
}
