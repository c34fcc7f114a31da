//! The agent's side of a command in a running container, and of a connection to one of its ports.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::net::{IpAddr, TcpStream};

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error as EngineError;
use bollard::exec::{ResizeExecOptions, StartExecResults};
use bollard::models::{ContainerInspectResponse, ExecConfig};
use futures_util::{FutureExt, StreamExt, future};
use nix::sched::{CloneFlags, setns};
use nix::unistd::geteuid;
use slotwise_api::socket::Frame;
use slotwise_api::{Exec, Signal, TerminalSize};
use tokio::io::AsyncWriteExt;

use super::Engine;
use super::errors::{explain, status};
use super::visitors::is_in_container;
use crate::backoff::Backoff;
use crate::runtime::ports;
use crate::runtime::session::{Session, knock, task_ended};
use crate::store::Place;
use crate::{blocking, procfs};

/// The engine always has such a sequence, and holds back what may begin it. Its own begins with
/// Ctrl-P, which a shell needs.
const DETACH_KEYS: &str = "ctrl-^,ctrl-@,ctrl-^,ctrl-_,ctrl-@,ctrl-],ctrl-^,ctrl-@";

impl Engine {
    /// The engine gives the command the container's user, environment, folder and capabilities.
    pub async fn enter(&self, place: &Place, exec: &Exec) -> io::Result<Session> {
        let mut supervisor = knock(place).await?;
        let terminal = exec.terminal.as_ref();
        let config = ExecConfig {
            cmd: Some(exec.command.clone()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            tty: Some(terminal.is_some()),
            console_size: terminal.map(|it| vec![it.size.rows.into(), it.size.columns.into()]),
            env: terminal.map(|terminal| vec![format!("TERM={}", terminal.name)]),
            detach_keys: Some(DETACH_KEYS.to_owned()),
            ..Default::default()
        };
        let id = self.docker.create_exec(&place.name, config).await.map_err(failure)?.id;
        supervisor.write_all(format!("{id}\n").as_bytes()).await?;
        // Started as if with no terminal, so that its output is framed. Bare bytes could pass for frames.
        let started = self.docker.start_exec(&id, None).await.map_err(failure)?;
        let StartExecResults::Attached { input, output } = started else {
            return Err(task_ended());
        };
        if let Some(terminal) = terminal {
            // Engines before Docker 23 ignore `console_size`.
            resize(self.docker.clone(), id.clone(), terminal.size).await;
        }
        let frames =
            output.take_while(|output| future::ready(output.is_ok())).filter_map(|output| {
                future::ready(output.ok().map(|output| match output {
                    LogOutput::StdErr { message } => Frame::Errors(message),
                    other => Frame::Data(other.into_bytes()),
                }))
            });
        let (docker, own_id, container) = (self.docker.clone(), id.clone(), place.name.clone());
        let end = async move {
            let last = last_signal(&docker, &container, &own_id).await;
            drop(supervisor);
            Frame::Signal(last.unwrap_or_else(|| Signal::failed(Session::TASK_ENDED)))
        };
        let docker = self.docker.clone();
        Ok(Session {
            input,
            output: frames.chain(end.into_stream()).boxed(),
            resize: Box::new(move |size| resize(docker.clone(), id.clone(), size).boxed()),
        })
    }

    pub async fn connect_to(&self, place: &Place, port: u16) -> io::Result<TcpStream> {
        let found = self.docker.inspect_container(&place.name, None).await.map_err(failure)?;
        let leader = found.state.as_ref().and_then(|state| state.pid).filter(|&pid| pid > 0);
        let leader = leader.and_then(|pid| u32::try_from(pid).ok()).ok_or_else(task_ended)?;
        if !is_in_container(leader, found.id.as_deref()) {
            return Err(io::Error::other(
                "the node's agent cannot see the task's processes: it needs the node's PID namespace",
            ));
        }
        if found.host_config.as_ref().and_then(|host| host.network_mode.as_deref()) == Some("host")
        {
            let own = self.sockets(place, leader).await?;
            return blocking(move || ports::connect_to_own(port, &own)).await;
        }
        // A rootless engine's addresses are on a network of its own, and here would be somebody else's.
        let outside = if self.rootless { Vec::new() } else { outer_addresses(&found) };
        blocking(move || connect_inside(leader, port, &outside)).await
    }

    /// Those of the container's processes. Only root may look at them from outside.
    async fn sockets(&self, place: &Place, leader: u32) -> io::Result<BTreeSet<u64>> {
        if geteuid().is_root() {
            let members = move || procfs::neighbours(leader).into_iter().map(|process| process.id);
            return Ok(blocking(move || ports::sockets_of(members())).await);
        }
        let command = ["/bin/sh", "-c", "ls -l /proc/[0-9]*/fd"].map(str::to_owned).into();
        Ok(ports::listed_sockets(self.enter(place, &Exec { command, terminal: None }).await?).await)
    }
}

/// From within the container's network, where a notebook that keeps to loopback can be reached. An
/// agent that may not go there tries the addresses that the container has `outside`.
fn connect_inside(leader: u32, port: u16, outside: &[IpAddr]) -> io::Result<TcpStream> {
    let listeners = ports::listeners(&leader.to_string(), port);
    let connect = || {
        let network = File::open(format!("/proc/{leader}/ns/net"));
        if listeners.is_empty()
            || network.is_ok_and(|network| setns(network, CloneFlags::CLONE_NEWNET).is_ok())
        {
            return ports::connect(port, &ports::addresses(&listeners, |_| true));
        }
        if outside.is_empty()
            || listeners.iter().all(|listener| listener.address.ip().is_loopback())
        {
            return Err(io::Error::other(format!(
                "port {port} is inside the container, where an agent that is not root cannot go; \
                 have the task listen on 0.0.0.0"
            )));
        }
        ports::connect(port, outside)
    };
    // On a thread of its own, which stays in that network until it ends.
    std::thread::scope(|scope| scope.spawn(connect).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn outer_addresses(container: &ContainerInspectResponse) -> Vec<IpAddr> {
    let networks = container.network_settings.iter().flat_map(|it| &it.networks).flatten();
    networks.filter_map(|(_, network)| network.ip_address.as_ref()?.parse().ok()).collect()
}

/// The engine closes the output a moment before it has the exit code. `None` if the task took the
/// command with it.
async fn last_signal(docker: &Docker, container: &str, id: &str) -> Option<Signal> {
    const KILLED: u32 = 128 + nix::libc::SIGKILL.cast_unsigned();
    let mut backoff = Backoff::default();
    let code = loop {
        let found = docker.inspect_exec(id).await.ok()?;
        match found.exit_code.filter(|_| found.running != Some(true)) {
            Some(code) => break u32::try_from(code).ok()?,
            None => backoff.pause().await,
        }
    };
    // Its first process waits for the others, so the container's end is a moment behind.
    let ending = super::container::ended(docker, container);
    let with_task = code == KILLED
        && tokio::time::timeout(std::time::Duration::from_secs(2), ending).await.is_ok();
    (!with_task).then_some(Signal::Exited { code })
}

/// It fails only for a command that has ended.
async fn resize(docker: Docker, id: String, size: TerminalSize) {
    let _ =
        docker.resize_exec(&id, ResizeExecOptions { height: size.rows, width: size.columns }).await;
}

fn failure(error: EngineError) -> io::Error {
    match status(&error) {
        Some(404 | 409) => task_ended(),
        _ => io::Error::other(format!("cannot enter the task's container: {}", explain(&error))),
    }
}
