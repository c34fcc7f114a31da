//! `slotwise resource`

mod info;
mod join;
mod maintain;

use std::collections::BTreeMap;

use slotwise_api::{NodeFilter, NodeView};
use slotwise_plan::{Amounts, PoolUsage};
use slotwise_units::{Bytes, count};

use crate::failure::Result;
use crate::login;
use crate::output::Output;
use crate::table::{Table, listed, or_dash, plain, row};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the nodes, with what is used of each
    List {
        /// Only those in this pool
        #[arg(short, long)]
        pool: Option<String>,
        /// Only those of this platform
        #[arg(long)]
        platform: Option<String>,
    },
    /// Show one node: its slots, its GPUs and what its platform allows
    Info { node: String },
    /// Print the command that joins a machine to the cluster (admins only)
    Add(join::AddArgs),
    /// The tokens with which nodes join (admins only)
    #[command(subcommand)]
    Token(join::TokenCommand),
    #[command(flatten)]
    Maintain(maintain::Command),
}

pub async fn run(command: Command, output: Output) -> Result {
    let api = login::connect()?;
    match command {
        Command::List { pool, platform } => {
            let mut nodes = api.nodes(&NodeFilter { pool: pool.map(Into::into) }).await?;
            nodes.retain(|node| {
                platform.is_none()
                    || node.usage.platform.as_ref().map(|name| name.as_str()) == platform.as_deref()
            });
            output.show(&nodes, |nodes| table(nodes));
        }
        Command::Info { node } => output.show(&api.node(&node.into()).await?, info::describe),
        Command::Add(args) => join::add(&api, args, output).await?,
        Command::Token(command) => join::token(&api, command, output).await?,
        Command::Maintain(command) => maintain::run(&api, command, output).await?,
    }
    Ok(())
}

fn table(nodes: &[NodeView]) -> Table {
    let rows = nodes.iter().map(|node| {
        let usage = &node.usage;
        [
            row![usage.name, node.pool, or_dash(usage.platform.as_ref())],
            shares(usage.used, usage.total),
            row![state(node)],
        ]
        .concat()
    });
    let all = PoolUsage::of(&nodes.iter().map(|node| node.usage.clone()).collect::<Vec<_>>());
    Table::new(
        &["Node", "Pool", "Platform", "Storage [Gi]", "CPU [#]", "Memory [Gi]", "GPU [#]", "State"],
        rows,
    )
    .with_totals([row!["", "", ""], shares(all.used, all.total), row![""]].concat())
}

/// Storage, CPU, memory and GPUs, each as used over total.
pub fn shares(used: Amounts, total: Amounts) -> Vec<String> {
    // Rounded so that the difference can always be asked for.
    let sizes = |used: Bytes, total: Bytes| {
        format!("{}/{}", used.0.div_ceil(Bytes::gib(1).0), total.0 / Bytes::gib(1).0)
    };
    vec![
        or_dash((!total.storage.is_zero()).then(|| sizes(used.storage, total.storage))),
        format!("{}/{}", used.cpu, total.cpu),
        sizes(used.memory, total.memory),
        if total.gpus.is_zero() { "0".to_owned() } else { format!("{}/{}", used.gpus, total.gpus) },
    ]
}

fn labels(labels: &BTreeMap<String, String>) -> String {
    plain(&listed(labels.iter().map(|(key, value)| format!("{key}={value}"))))
}

fn state(node: &NodeView) -> String {
    let usage = &node.usage;
    let unused = usage.unassigned_gpus.len();
    let parts = [
        Some(if usage.online { "online" } else { "offline" }.to_owned()),
        node.revoked.then(|| "revoked".to_owned()),
        usage.drained.then(|| "drained".to_owned()),
        (unused > 0).then(|| format!("{} out of service", count(unused, "GPU"))),
        node.simulated.then(|| "simulated".to_owned()),
    ];
    listed(parts.into_iter().flatten())
}
