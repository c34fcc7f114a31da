//! The supervisor's side of a container: it starts it, records its output and stops it.

use std::cell::Cell;
use std::convert::Infallible;
use std::os::unix::net::UnixListener;

use bollard::Docker;
use bollard::container::AttachContainerResults;
use bollard::errors::Error as EngineError;
use bollard::models::ContainerState;
use bollard::query_parameters::{AttachContainerOptions, StatsOptions, StopContainerOptions};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use slotwise_api::agent::Fault;
use slotwise_units::{Bytes, Seconds};

use super::errors::{explain, persist, start_failure};
use super::{dial, visitors};
use crate::backoff::Backoff;
use crate::error::Failure;
use crate::now;
use crate::runtime::{not_found, out_of_memory, without_cache};
use crate::supervisor::{Outcome, Recorder, Usage};

/// Enough of the output to hold the complaint of Docker's init.
const OPENING: usize = 1024;

#[derive(Serialize, Deserialize)]
pub struct Container {
    pub host: String,
    pub name: String,
    pub program: String,
    pub memory: Bytes,
    pub grace: Seconds,
}

impl Container {
    pub async fn run(self, recorder: &Recorder, entry: UnixListener) -> Result<Outcome, Failure> {
        let start = async {
            let docker = dial(&self.host)?.negotiate_version().await?;
            // First, or the earliest output would be lost.
            let attached = self.attach(&docker).await?;
            docker.start_container(&self.name, None).await?;
            Ok((docker, attached))
        };
        let (docker, attached) = start.await.map_err(|error| {
            self.bad_command(&explain(&error)).unwrap_or_else(|| start_failure(&error))
        })?;
        recorder.started();
        let (stopped, mut opening) = (Cell::new(false), Vec::new());
        let state = tokio::select! {
            state = self.record(&docker, attached, recorder, &mut opening) => state,
            never = self.stop_when_told(&docker, recorder, &stopped) => match never {},
            never = visitors::attend(&docker, entry) => match never {},
            never = self.measure(&docker, recorder) => match never {},
        };
        let gone = || Failure::new(Fault::Lost, "the task vanished: its container was removed");
        let state = state.ok_or_else(gone)?;
        let exit_code = state.exit_code.and_then(|code| u32::try_from(code).ok());
        let opening = String::from_utf8_lossy(&opening);
        let failure = match exit_code {
            _ if stopped.get() => Some(Failure::stopped()),
            // The flag is also set when only a child was killed, and the command coped.
            Some(0) => None,
            _ if state.oom_killed == Some(true) => Some(out_of_memory(self.memory)),
            Some(126 | 127) if opening.starts_with("[FATAL tini") => self.bad_command(&opening),
            _ => None,
        };
        // Unless we know of a signal, an exit code above 128 may be just that.
        let signal = exit_code.and_then(|code| code.checked_sub(128)).filter(|_| failure.is_some());
        Ok(Outcome { at: now(), exit_code, signal, failure })
    }

    async fn attach(&self, docker: &Docker) -> Result<AttachContainerResults, EngineError> {
        let options = AttachContainerOptions {
            stream: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        docker.attach_container(&self.name, Some(options)).await
    }

    /// Returns the container's final state, or `None` if it has disappeared.
    async fn record(
        &self,
        docker: &Docker,
        attached: AttachContainerResults,
        recorder: &Recorder,
        opening: &mut Vec<u8>,
    ) -> Option<ContainerState> {
        let (mut attached, mut backoff) = (Some(attached), Backoff::default());
        loop {
            if let Some(mut attached) = attached {
                while let Some(Ok(output)) = attached.output.next().await {
                    let output = output.into_bytes();
                    opening.extend(output.iter().take(OPENING - opening.len()));
                    recorder.output(&output);
                }
            }
            // The stream also ends when the engine restarts, and the container may outlive that.
            let patience = std::time::Duration::from_secs(2);
            let _ = tokio::time::timeout(patience, ended(docker, &self.name)).await;
            if !is_running(docker, &self.name).await {
                return state(docker, &self.name).await;
            }
            backoff.pause().await;
            attached = self.attach(docker).await.ok();
            // Attaching to a container that has just ended would wait for its next start.
            if !is_running(docker, &self.name).await {
                attached = None;
            }
        }
    }

    /// The engine forgets a container's figures when it ends, so the last ones stand for its totals.
    async fn measure(&self, docker: &Docker, recorder: &Recorder) -> Infallible {
        let mut leader = None;
        let read = async || {
            if leader.is_none() {
                leader = state(docker, &self.name).await?.pid.and_then(|pid| pid.try_into().ok());
            }
            let options = StatsOptions { stream: false, one_shot: true };
            let stats =
                std::pin::pin!(docker.stats(&self.name, Some(options))).next().await?.ok()?;
            let (memory, cpu) = (stats.memory_stats?, stats.cpu_stats?.cpu_usage?);
            let statistic = |name: &str| memory.stats.as_ref()?.get(name).copied();
            Some(Usage {
                cpu_milliseconds: cpu.total_usage? / 1_000_000,
                memory: without_cache(memory.usage.filter(|&bytes| bytes > 0)?, statistic),
                leader,
                ..Usage::default()
            })
        };
        recorder.meter.repeat(read).await
    }

    async fn stop_when_told(
        &self,
        docker: &Docker,
        recorder: &Recorder,
        stopped: &Cell<bool>,
    ) -> Infallible {
        recorder.stop.cancelled().await;
        stopped.set(true);
        let options = StopContainerOptions { t: self.grace.0.try_into().ok(), signal: None };
        let mut backoff = Backoff::default();
        while docker.stop_container(&self.name, Some(options.clone())).await.is_err() {
            backoff.pause().await;
        }
        std::future::pending().await
    }

    /// Reads the complaint of the engine, or of its init, about the command itself.
    fn bad_command(&self, complaint: &str) -> Option<Failure> {
        let complaint = complaint.to_lowercase();
        let program = &self.program;
        if !complaint.contains("exec") || !complaint.contains(&program.to_lowercase()) {
            None
        } else if complaint.contains("no such file") || complaint.contains("not found") {
            Some(not_found(program))
        } else {
            let denied = complaint.contains("permission denied");
            denied.then(|| {
                Failure::new(Fault::Start, format!("cannot start {program}: permission denied"))
            })
        }
    }
}

async fn state(docker: &Docker, name: &str) -> Option<ContainerState> {
    persist(|| docker.inspect_container(name, None)).await.ok()?.state
}

async fn is_running(docker: &Docker, name: &str) -> bool {
    state(docker, name).await.is_some_and(|state| state.running == Some(true))
}

/// Waits until the container is not running.
pub async fn ended(docker: &Docker, name: &str) {
    let mut backoff = Backoff::default();
    loop {
        let _ = std::pin::pin!(docker.wait_container(name, None)).next().await;
        if !is_running(docker, name).await {
            return;
        }
        backoff.pause().await;
    }
}
