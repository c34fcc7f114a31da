//! `slotwise resource drain`, `undrain`, and the other changes to one node

use anyhow::anyhow;
use slotwise_api::{Device, NodeAction};
use slotwise_units::{GpuUuid, NodeName};

use crate::assignments::assignment;
use crate::failure::Result;
use crate::login::Api;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a node, or one GPU of it, no more work (admins only)
    Drain {
        node: String,
        /// Its number in `resource info`, its UUID or its PCI address
        #[arg(long)]
        gpu: Option<String>,
        /// Shown to everyone
        #[arg(long)]
        reason: Option<String>,
    },
    /// Put a drained node or GPU back in service (admins only)
    Undrain {
        node: String,
        /// Its number in `resource info`, its UUID or its PCI address
        #[arg(long)]
        gpu: Option<String>,
    },
    /// Put a quarantined GPU back in service (admins only)
    Clear {
        node: String,
        /// Its number in `resource info`, its UUID or its PCI address
        #[arg(long)]
        gpu: String,
    },
    /// Stop reporting a node's missing GPUs (admins only)
    Accept { node: String },
    /// Set or remove labels of a node, which platforms can match (admins only)
    Label {
        node: String,
        #[arg(value_name = "KEY=VALUE", value_parser = assignment, required_unless_present = "remove")]
        set: Vec<(String, String)>,
        /// Remove a label that an admin has set
        #[arg(long, value_name = "KEY")]
        remove: Vec<String>,
    },
    /// Take a node that has no work to another pool (admins only)
    Move { node: String, pool: String },
    /// Cut a node off at once; its tasks run on, and keep their GPUs (admins only)
    Revoke { node: String },
    /// Forget a node that is idle or offline, and revoke its credential (admins only)
    Remove { node: String },
}

pub async fn run(api: &Api, command: Command, output: Output) -> Result {
    let (Command::Drain { node, .. }
    | Command::Undrain { node, .. }
    | Command::Clear { node, .. }
    | Command::Accept { node }
    | Command::Label { node, .. }
    | Command::Move { node, .. }
    | Command::Revoke { node }
    | Command::Remove { node }) = &command;
    let node = NodeName::from(node.as_str());
    let devices = api.node(&node).await?.devices;
    let find = |wanted: String| find_gpu(&node, &devices, &wanted);
    let subject = |gpu: &Option<GpuUuid>| {
        gpu.as_ref().map_or_else(|| node.to_string(), |gpu| format!("{gpu} of {node}"))
    };
    let (done, action) = match command {
        Command::Drain { gpu, reason, .. } => {
            let gpu = gpu.map(find).transpose()?;
            (
                format!("{} will finish its work and get no more", subject(&gpu)),
                NodeAction::Drain { gpu, reason },
            )
        }
        Command::Undrain { gpu, .. } => {
            let gpu = gpu.map(find).transpose()?;
            (format!("{} is no longer drained", subject(&gpu)), NodeAction::Undrain { gpu })
        }
        Command::Clear { gpu, .. } => {
            let gpu = find(gpu)?;
            (format!("{gpu} of {node} is no longer quarantined"), NodeAction::Clear { gpu })
        }
        Command::Accept { .. } => (format!("{node} no longer misses any GPU"), NodeAction::Accept),
        Command::Label { set, remove, .. } => (
            format!("Changed the labels of {node}"),
            NodeAction::Label { set: set.into_iter().collect(), remove },
        ),
        Command::Move { pool, .. } => {
            (format!("{node} is in pool {pool}"), NodeAction::Move { pool: pool.into() })
        }
        Command::Revoke { .. } => {
            (format!("{node} is cut off until it joins with a new token"), NodeAction::Revoke)
        }
        Command::Remove { .. } => (format!("Removed {node}"), NodeAction::Remove),
    };
    api.act_on_node(&node, &action).await?;
    output.done(done);
    Ok(())
}

fn find_gpu(node: &NodeName, devices: &[Device], wanted: &str) -> anyhow::Result<GpuUuid> {
    // nvidia-smi writes a PCI address with four more zeros than the kernel does.
    let same = |own: &str| {
        own.trim_start_matches('0').eq_ignore_ascii_case(wanted.trim_start_matches('0'))
    };
    let named = devices
        .iter()
        .find(|device| same(device.uuid.as_str()) || device.bus_id.as_deref().is_some_and(same));
    let found = named.or_else(|| devices.get(wanted.parse::<usize>().ok()?));
    found.map(|device| device.uuid.clone()).ok_or_else(|| {
        anyhow!("{node} has no GPU `{wanted}`; `slotwise resource info {node}` lists them")
    })
}
