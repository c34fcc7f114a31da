//! Reads a Pod's status. No I/O.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, Pod, PodCondition};
use slotwise_api::agent::{Ending, Fault};
use slotwise_units::Timestamp;

use super::amounts;
use super::sidecar::INTERRUPTED;
use super::spec::{SETUP, SIDECAR, TASK};
use crate::error::Failure;
use crate::runtime::pull_failure;

/// How the kubelet begins its account of a Pod that it does not admit.
const REJECTED: &str = "Pod was rejected: ";

#[derive(Debug, PartialEq, Eq)]
pub enum Stage {
    /// With what it waits for.
    Waiting(String),
    /// kube-scheduler has found no room, and would go on trying.
    Unschedulable(String),
    /// Its claim has no volume yet.
    Unbound(String),
    /// The kubelet would go on trying.
    Failed(Failure),
    /// Its containers have started.
    Up,
    /// Its sidecar has ended. The kubelet gives the reason for an eviction only with the last phase.
    Closing,
    Over,
}

pub fn stage(pod: &Pod) -> Stage {
    let is = |name, test: fn(&ContainerState) -> bool| state(pod, name).is_some_and(test);
    let is_running = |name| is(name, |state| state.running.is_some());
    if has_ended(pod) {
        return Stage::Over;
    }
    if ended(pod, SIDECAR).is_some() {
        return Stage::Closing;
    }
    if is_running(SIDECAR) && !is(TASK, |it| it.waiting.is_some()) {
        return Stage::Up;
    }
    if let Some(failure) = [SETUP, SIDECAR, TASK].into_iter().find_map(|name| stuck(pod, name)) {
        return Stage::Failed(failure);
    }
    let is_preempting = pod.status.as_ref().is_some_and(|it| it.nominated_node_name.is_some());
    let Some(scheduled) = condition(pod, "PodScheduled").filter(|_| !is_preempting) else {
        return Stage::Waiting("waiting for Kubernetes to admit it".to_owned());
    };
    // The rest is about what preemption could not do.
    let message = scheduled.message.as_deref().unwrap_or_default();
    let message = message.split(". ").next().unwrap_or_default().trim_end_matches('.');
    match scheduled.reason.as_deref() {
        _ if scheduled.status == "True" => Stage::Waiting(match ended(pod, SETUP) {
            Some(_) => "pulling the image".to_owned(),
            None => "starting its Pod".to_owned(),
        }),
        _ if message.contains("unbound") || message.contains("volumes to bind") => {
            Stage::Unbound(message.to_owned())
        }
        Some("Unschedulable") => Stage::Unschedulable(message.to_owned()),
        _ => Stage::Waiting(format!("waiting for Kubernetes to admit it: {message}")),
    }
}

pub fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|it| it.phase.as_deref()), Some("Succeeded" | "Failed"))
}

pub fn task_has_ended(pod: &Pod) -> bool {
    ended(pod, TASK).is_some()
}

pub fn address(pod: &Pod) -> Option<IpAddr> {
    pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()
}

/// What the sidecar left when it ended.
pub fn last_words(pod: &Pod) -> Option<&str> {
    ended(pod, SIDECAR)?.message.as_deref()
}

pub fn refusal(cause: &str) -> Failure {
    Failure::new(Fault::Refused, format!("Kubernetes did not admit its Pod: {cause}"))
}

/// From the API server's answer to a request to create something. A quota passes, unless even all of
/// it would be too little.
pub fn objection(cause: &str) -> Failure {
    let figures = |label: &str| {
        let list = cause.split_once(label).and_then(|(_, rest)| rest.split(", ").next());
        let pairs = list.into_iter().flat_map(|list| list.split(','));
        pairs.map(|pair| amounts::parse(pair.rsplit('=').next()?, 1000)).collect::<Vec<_>>()
    };
    let fits = figures("requested: ")
        .iter()
        .zip(figures("limited: "))
        .all(|(asked, limit)| *asked <= limit);
    match cause.contains("exceeded quota") && fits {
        true => refusal(cause),
        false => Failure::new(Fault::Start, format!("Kubernetes refuses it: {cause}")),
    }
}

/// For a Pod that is over or gone, as it was last seen. `asked` is whether it was told to stop.
pub fn ending(pod: Option<&Pod>, asked: bool, started_at: Option<Timestamp>) -> Ending {
    let told = pod.and_then(last_words).and_then(|text| serde_json::from_str::<Ending>(text).ok());
    let task = pod.and_then(|pod| ended(pod, TASK)).filter(|task| task.exit_code != 0);
    let overflowed = task.is_some_and(|task| task.reason.as_deref() == Some("OOMKilled"));
    let outside = || match pod {
        _ if asked => Failure::stopped(),
        Some(pod) => disruption(pod).unwrap_or_else(|| breakdown(pod)),
        None => Failure::new(Fault::Lost, "the task vanished: its Pod was deleted"),
    };
    let Some(told) = told else {
        let Failure { fault, reason } = outside();
        let doubt = if started_at.is_some() { " (the end of its log may be missing)" } else { "" };
        return without_sidecar(Failure::new(fault, reason + doubt), started_at);
    };
    match told.fault {
        Some(Fault::Stopped) if !asked => with_failure(told, outside()),
        Some(Fault::OutOfMemory) if overflowed && told.exit_code.is_none() => {
            Ending { exit_code: Some(137), signal: Some(9), ..told }
        }
        Some(Fault::Lost) if pod.and_then(disruption).is_some() => with_failure(told, outside()),
        Some(Fault::OutOfMemory | Fault::Lost) if task.is_some() && !overflowed => {
            with_failure(told, outside())
        }
        _ => told,
    }
}

/// The end of an attempt whose sidecar had nothing to say.
pub fn without_sidecar(failure: Failure, started_at: Option<Timestamp>) -> Ending {
    Ending {
        started_at,
        at: crate::now(),
        exit_code: None,
        signal: None,
        fault: Some(failure.fault),
        reason: Some(failure.reason),
        totals: Default::default(),
        output_sent: false,
    }
}

fn with_failure(ending: Ending, failure: Failure) -> Ending {
    Ending { fault: Some(failure.fault), reason: Some(failure.reason), ..ending }
}

/// What Kubernetes, or one of its users, has done to the Pod.
fn disruption(pod: &Pod) -> Option<Failure> {
    let status = pod.status.as_ref()?;
    let target = condition(pod, "DisruptionTarget").filter(|target| target.status == "True");
    let message = status.message.as_deref().or(target.and_then(|it| it.message.as_deref()));
    let evicted = |message| Failure::new(Fault::Lost, format!("evicted by Kubernetes: {message}"));
    Some(match (status.reason.as_deref(), message) {
        (Some("Evicted"), Some(message)) if message.contains("ephemeral storage limit") => {
            Failure::new(Fault::Storage, format!("disk full: {message}"))
        }
        (_, Some(message)) if message.starts_with(REJECTED) => {
            refusal(message.trim_start_matches(REJECTED))
        }
        (_, Some(message)) => evicted(message),
        _ => {
            pod.metadata.deletion_timestamp.as_ref()?;
            Failure::new(Fault::Lost, "the task vanished: its Pod was deleted")
        }
    })
}

/// The first container that failed, in the order in which they start.
fn breakdown(pod: &Pod) -> Failure {
    let is_sound = |name, code| code == 0 || (name == SIDECAR && code == i32::from(INTERRUPTED));
    let failed = |name| Some((name, ended(pod, name).filter(|it| !is_sound(name, it.exit_code))?));
    let Some((name, end)) = [SETUP, SIDECAR, TASK].into_iter().find_map(failed) else {
        return Failure::new(Fault::Lost, "the task vanished: its Pod was stopped");
    };
    let said = [&end.reason, &end.message].into_iter().flatten().map(String::as_str);
    let said = said.collect::<Vec<_>>().join(": ");
    // Less than that is the container's own complaint, which another try would only repeat.
    let fault = if end.exit_code <= 128 { Fault::Start } else { Fault::Lost };
    Failure::new(
        fault,
        format!("its Pod's container `{name}` ended with {}: {said}", end.exit_code),
    )
}

fn stuck(pod: &Pod, name: &str) -> Option<Failure> {
    let (waiting, spec) = (state(pod, name)?.waiting.as_ref()?, pod.spec.as_ref()?);
    let mut containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let image = containers.find(|container| container.name == name)?.image.as_deref()?;
    let cause = waiting.message.as_deref().unwrap_or_default();
    let mut logins = spec.image_pull_secrets.iter().flatten();
    let has_login = logins.any(|login| Some(&login.name) == pod.metadata.name.as_ref());
    match waiting.reason.as_deref()? {
        // The kubelet's own limit on pulls, which passes.
        _ if cause.contains("pull QPS exceeded") => None,
        "InvalidImageName" => {
            Some(Failure::new(Fault::ImagePull, format!("`{image}` is not an image's name")))
        }
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" => {
            Some(pull_failure(image, has_login, cause))
        }
        "CreateContainerConfigError" | "CreateContainerError" => {
            Some(Failure::new(Fault::Start, format!("cannot start the container: {cause}")))
        }
        _ => None,
    }
}

fn state<'a>(pod: &'a Pod, name: &str) -> Option<&'a ContainerState> {
    let status = pod.status.as_ref()?;
    let mut all = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
    all.find(|container| container.name == name)?.state.as_ref()
}

fn ended<'a>(pod: &'a Pod, name: &str) -> Option<&'a ContainerStateTerminated> {
    state(pod, name)?.terminated.as_ref()
}

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|condition| condition.type_ == kind)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn container(name: &str, end: Value) -> Value {
        json!({"name": name, "image": "", "imageID": "", "ready": false, "restartCount": 0,
               "state": {"terminated": end}})
    }

    #[test]
    fn an_evicted_pod_is_not_over_before_the_kubelet_has_said_why() {
        let words = serde_json::to_string(&without_sidecar(Failure::stopped(), None)).unwrap();
        let mut status = json!({"phase": "Running", "containerStatuses": [
            container(SIDECAR, json!({"exitCode": INTERRUPTED, "message": words})),
            container(TASK, json!({"exitCode": 0})),
        ]});
        let pod = |status: &Value| serde_json::from_value(json!({"status": status})).unwrap();
        assert!(stage(&pod(&status)) == Stage::Closing);

        status["phase"] = "Failed".into();
        status["reason"] = "Evicted".into();
        status["message"] = "Container task exceeded its local ephemeral storage limit".into();
        assert!(stage(&pod(&status)) == Stage::Over);
        assert_eq!(ending(Some(&pod(&status)), false, None).fault, Some(Fault::Storage));
    }

    /// These take version 2 of cgroups, or a race, and so are not met in `tests/kubernetes`.
    #[test]
    fn the_kubelet_has_the_last_word_on_a_container_that_was_killed() {
        let guess = without_sidecar(Failure::new(Fault::OutOfMemory, "out of memory"), None);
        let killed = |reason: &str| {
            let words = serde_json::to_string(&guess).unwrap();
            json!({"containerStatuses": [
                container(SIDECAR, json!({"exitCode": 0, "message": words})),
                container(TASK, json!({"exitCode": 137, "reason": reason})),
            ]})
        };
        let rejected = "Pod was rejected: Node didn't have enough resource: cpu";
        for (status, expected) in [
            (killed("OOMKilled"), (Fault::OutOfMemory, Some(137))),
            (killed("Error"), (Fault::Lost, None)),
            (json!({"reason": "OutOfcpu", "message": rejected}), (Fault::Refused, None)),
        ] {
            let pod = serde_json::from_value(json!({"status": status})).unwrap();
            let Ending { fault, exit_code, .. } = ending(Some(&pod), false, None);
            assert_eq!((fault.unwrap(), exit_code), expected, "{status}");
        }
    }
}
