//! Ends the commands that users run in a container, once they have gone. The engine would leave
//! them running, and has no request that stops one.
//!
//! It is the supervisor's job, so that it is done even when the agent is killed. An agent connects,
//! sends the engine's id for the command as one line, and stays connected for as long as it is wanted.

use std::convert::Infallible;
use std::fs;

use bollard::Docker;
use bollard::exec::StartExecOptions;
use bollard::models::ExecConfig;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::{UnixListener, UnixStream};

use crate::backoff::Backoff;
use crate::runtime::session::HANG_UP_GRACE;

pub async fn attend(docker: &Docker, entry: std::os::unix::net::UnixListener) -> Infallible {
    let Ok(entry) = UnixListener::from_std(entry) else { return std::future::pending().await };
    loop {
        match entry.accept().await {
            Ok((agent, _)) => drop(tokio::spawn(see_out(docker.clone(), agent))),
            Err(_) => Backoff::default().pause().await,
        }
    }
}

async fn see_out(docker: Docker, mut agent: UnixStream) {
    let mut id = String::new();
    let _ = agent.read_to_string(&mut id).await;
    if !id.is_empty() {
        // One that the engine is still starting misses the first, but not the second.
        signal(&docker, id.trim(), Signal::SIGHUP).await;
        tokio::time::sleep(HANG_UP_GRACE).await;
        signal(&docker, id.trim(), Signal::SIGKILL).await;
    }
}

/// To the command's process group, if the command still runs.
async fn signal(docker: &Docker, id: &str, signal: Signal) -> Option<()> {
    let found = docker.inspect_exec(id).await.ok().filter(|found| found.running == Some(true))?;
    let pid = u32::try_from(found.pid?)
        .ok()
        .filter(|&pid| is_in_container(pid, found.container_id.as_deref()))?;
    if killpg(Pid::from_raw(pid.cast_signed()), signal).is_ok() {
        return Some(());
    }
    // An agent that is not root has the container's own user do it.
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let inner =
        status.lines().find_map(|line| line.strip_prefix("NSpid:"))?.split_whitespace().last()?;
    let command =
        ["/bin/sh".to_owned(), "-c".to_owned(), format!("kill -{} -{inner}", signal as i32)];
    let config = ExecConfig { cmd: Some(command.into()), ..Default::default() };
    let killer = docker.create_exec(found.container_id.as_ref()?, config).await.ok()?;
    docker
        .start_exec(&killer.id, Some(StartExecOptions { detach: true, ..Default::default() }))
        .await
        .ok()
        .map(drop)
}

/// The engine's number for a process is another process's, or none's, in another PID namespace.
pub fn is_in_container(pid: u32, container: Option<&str>) -> bool {
    let groups = fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap_or_default();
    container.is_some_and(|id| !id.is_empty() && groups.contains(id))
}
