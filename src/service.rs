//! What the long-running commands share: a runtime, a log, a listening socket and a clean exit.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::failure::Result;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7420";

/// Runs `service` until it fails or a signal asks it to stop. Tasks are left running either way.
pub fn run(service: impl Future<Output = Result>) -> Result {
    let filter =
        EnvFilter::try_from_env("SLOTWISE_LOG").unwrap_or_else(|_| "error,slotwise=info".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_ansi(anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never)
        .with_writer(io::stderr)
        .init();
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let outcome = runtime.block_on(async {
        let listen = |kind| signal(kind).context("cannot listen for signals");
        let (mut interrupt, mut terminate) =
            (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        tokio::select! {
            outcome = service => outcome,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    });
    // Everything is written to survive a kill, so there is nothing to wait for.
    runtime.shutdown_background();
    outcome
}

/// Each agent takes a file, and many systems allow a process 1,024 until it asks for more.
pub fn raise_open_file_limit() {
    let raised = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    if let Err(error) = raised {
        tracing::warn!("cannot raise the limit on open files, which bounds the agents: {error}");
    }
}

/// Starting frees megabytes, which glibc would keep since they lie below memory that is in use.
#[cfg_attr(target_env = "gnu", expect(unsafe_code, reason = "nix does not wrap malloc_trim"))]
pub fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes only a number, and locks what it changes.
    let _ = unsafe { nix::libc::malloc_trim(0) };
}

/// Also returns the address at which this machine reaches the socket.
pub async fn listen(address: &str) -> anyhow::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {address} (--listen takes another address)"))?;
    let mut local = listener.local_addr()?;
    match local.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => local.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => local.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok((listener, local))
}
