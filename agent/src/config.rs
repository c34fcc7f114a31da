//! What the command line tells an agent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use slotwise_slots::Machine;
use slotwise_units::{Bytes, NodeName, PoolName, Seconds};

#[derive(Clone)]
pub struct Config {
    /// The agent's own folder. It is created if need be, and closed to other users.
    pub data: PathBuf,
    /// The server's `http` or `https` URL, or several with commas between them.
    pub server: String,
    pub trust: slotwise_api::Trust,
    pub admission: Admission,
    pub nodes: Nodes,
    /// The file of slot rules, for each of the nodes.
    pub slots: Option<PathBuf>,
    pub runtime: RuntimeChoice,
    /// Where tasks on other nodes reach this one. By default, the address that reaches the server.
    pub address: Option<String>,
    /// Folders and files that no task may see, besides `data`.
    pub hidden: Vec<PathBuf>,
    /// Whether the tasks all belong to whoever started the agent. They may then use that user's
    /// interpreters, and run even where they cannot be isolated.
    pub single_user: bool,
    pub caches: CacheLimits,
    /// The most processes and threads that one task may have.
    pub max_processes: u32,
}

/// What is in use stays, whatever these say.
#[derive(Debug, Clone, Copy)]
pub struct CacheLimits {
    pub unused_for: Seconds,
    /// Room for installed dependencies.
    pub dependencies: Bytes,
    /// Room for the images that the agent has pulled.
    pub images: Bytes,
}

impl Default for CacheLimits {
    fn default() -> Self {
        Self {
            unused_for: Seconds::days(14),
            dependencies: Bytes::gib(50),
            images: Bytes::gib(200),
        }
    }
}

#[derive(Clone)]
pub enum Admission {
    /// The token that a server in this process has given.
    Own(String),
    /// The credential in the data folder. The rest matters only if the server does not take that.
    Join { token: Option<String>, drained: bool },
}

#[derive(Debug, Clone)]
pub enum Nodes {
    ThisMachine {
        /// By default, the host's name.
        name: Option<NodeName>,
        pool: Option<PoolName>,
        labels: BTreeMap<String, String>,
    },
    /// Described machines, whose tasks run on this one.
    Simulated(Vec<(Machine, Option<PoolName>)>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuntimeChoice {
    /// Docker where an engine answers, and otherwise processes for a single user.
    Auto,
    Docker,
    Process,
}
