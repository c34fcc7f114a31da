//! This program's parts inside a Pod.
//!
//! The sidecar runs one attempt's worker, as an agent on a machine would. Once it has been told to
//! run, it needs the agent no more: it sends the log and the output, and leaves the attempt's end
//! with the kubelet.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, fs, io};

use serde::Serialize;
use slotwise_api::Trust;
use slotwise_api::agent::{Ending, Errand, Fault, Phase};
use slotwise_units::AttemptId;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::link::{FromSidecar, Orders, ToSidecar};
use crate::attempt::{self, Context};
use crate::dependencies::Cache;
use crate::errands;
use crate::housekeeping::Images;
use crate::lately::Lately;
use crate::runtime::Runtime;
use crate::runtime::pod::{Neighbour, first, hosts, tools};
use crate::server::Server;
use crate::state::Order;
use crate::store::{SharedStorage, Store};
use crate::supervisor::Nursery;

pub const SET_UP: &str = "set-up";
pub const ATTEND: &str = "attend";
pub const DELIVER: &str = "deliver";

pub const DATA: &str = "/.slotwise/data";
pub const SERVER_VARIABLE: &str = "SLOTWISE_URL";
/// The certificate itself, or nothing.
pub const AUTHORITY_VARIABLE: &str = "SLOTWISE_AUTHORITY";
pub const ADDRESS_VARIABLE: &str = "SLOTWISE_NODE_ADDRESS";
/// The sidecar's status when its task was cut short. A Pod whose containers all end with 0 counts as
/// having succeeded, and can then lose the reason for its eviction.
pub const INTERRUPTED: u8 = 75;
const LAST_WORDS: &str = "/dev/termination-log";

/// What waits to be said. More than this is only there if nothing reads the container's output.
const BACKLOG: usize = 1024;

pub fn main(arguments: &[String]) -> ExitCode {
    let done = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [SET_UP] => tools::copy(),
        [first::SERVE] => first::serve(),
        [first::LIST_SOCKETS] => {
            first::list_sockets();
            Ok(())
        }
        [ATTEND, id] => {
            match id.parse().map_err(io::Error::other).and_then(|id| leave_word(attend(id))) {
                Ok(Ending { fault: Some(Fault::Stopped | Fault::Lost), .. }) => {
                    return INTERRUPTED.into();
                }
                ending => ending.map(drop),
            }
        }
        [DELIVER] => leave_word(deliver()).map(drop),
        _ => Err(io::Error::other("the sidecar's image is not of the agent's release")),
    };
    done.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn leave_word<T: Serialize>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A thread is still waiting for input.
    runtime.shutdown_background();
    let word = result?;
    fs::write(LAST_WORDS, serde_json::to_vec(&word)?)?;
    Ok(word)
}

async fn open() -> io::Result<(Store, Server)> {
    let mut store = Store::open(DATA.as_ref()).await.map_err(io::Error::other)?;
    store.shared_storage = SharedStorage::Unused;
    let authority = env::var(AUTHORITY_VARIABLE).ok().filter(|pem| !pem.is_empty());
    let file = Path::new(DATA).join("authority.pem");
    let file = authority.map(|pem| fs::write(&file, pem).map(|()| file.as_path())).transpose()?;
    let server = Server::new(&env::var(SERVER_VARIABLE).unwrap_or_default(), Trust::of(file)?);
    Ok((store, server.map_err(io::Error::other)?))
}

async fn attend(id: AttemptId) -> io::Result<Ending> {
    let mut evicted = signal(SignalKind::terminate())?;
    let ((store, server), (samples, mut sampled)) = (open().await?, mpsc::channel(BACKLOG));
    let context = Arc::new(Context {
        cache: Cache::new(store.dependencies()),
        images: Images::new(&store),
        nursery: Nursery::new(store.path()),
        runtime: Runtime::Pod(Neighbour::default()),
        address: env::var(ADDRESS_VARIABLE).unwrap_or_default(),
        simulated_gpus: None,
        gpus: None,
        pinnable: Lately::default(),
        store,
        server,
        samples,
    });
    let (progress, mut phases) = mpsc::unbounded_channel();
    let (handle, work) = attempt::worker(context.clone(), id, None, progress);
    tokio::spawn(work);
    let (mut messages, (words, spoken)) = (listen(), speak());
    let say = |message| drop(words.try_send(message));
    let mut phase = Phase::Preparing { activity: "reaching the server from its Pod".to_owned() };
    let mut highest = Order::Wait;
    let ending = loop {
        tokio::select! {
            biased;
            Some(sample) = sampled.recv() => say(FromSidecar::Sample(sample.sample)),
            reached = phases.recv() => match reached.ok_or(io::ErrorKind::Interrupted)?.1 {
                Phase::Ended(ending) => break ending,
                reached => {
                    phase = reached;
                    say(FromSidecar::Phase(phase.clone()));
                }
            },
            _ = evicted.recv() => highest = highest.max(Order::Stop),
            Some(message) = messages.recv() => match message {
                ToSidecar::Orders(Orders { order, token, hosts }) => {
                    if !hosts.is_empty() && let Err(error) = hosts::set(&hosts) {
                        eprintln!("cannot write /etc/hosts: {error}");
                    }
                    token.into_iter().for_each(|token| handle.authorize(token));
                    highest = highest.max(order);
                    say(FromSidecar::Phase(phase.clone()));
                }
                ToSidecar::Errand(errand) => drop(tokio::spawn(run_errand(context.clone(), errand))),
            },
        }
        handle.order(highest);
    };
    if let Runtime::Pod(neighbour) = &context.runtime {
        neighbour.dismiss();
    }
    drop(words);
    let _ = spoken.await;
    Ok(ending)
}

async fn run_errand(context: Arc<Context>, errand: Errand) {
    if let Err(error) = errands::run(&context, errand).await {
        eprintln!("{error}");
    }
}

async fn deliver() -> io::Result<Result<(), String>> {
    let mut dismissed = signal(SignalKind::terminate())?;
    let (store, server) = open().await?;
    let send = async {
        match listen().recv().await {
            Some(ToSidecar::Errand(Errand::SendVolume { volume, path, token })) => {
                errands::send_volume(&store, &server, &volume, &path, &token).await
            }
            _ => Err(io::Error::other("the Pod was not told where to send it")),
        }
    };
    tokio::select! {
        sent = send => Ok(sent.map_err(|error| error.to_string())),
        _ = dismissed.recv() => Ok(Err("the Pod that was reading it was stopped".to_owned())),
    }
}

/// What cannot be read is the rest of a line that broke off, or is from a later release.
fn listen() -> mpsc::UnboundedReceiver<ToSidecar> {
    let (sender, messages) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let _ = serde_json::from_slice(&line).map(|message| sender.send(message));
        }
    });
    messages
}

fn speak() -> (mpsc::Sender<FromSidecar>, tokio::task::JoinHandle<io::Result<()>>) {
    let (words, mut queue) = mpsc::channel(BACKLOG);
    let spoken = tokio::spawn(async move {
        let mut output = tokio::io::stdout();
        while let Some(message) = queue.recv().await {
            output.write_all((serde_json::to_string(&message)? + "\n").as_bytes()).await?;
            output.flush().await?;
        }
        Ok(())
    });
    (words, spoken)
}
