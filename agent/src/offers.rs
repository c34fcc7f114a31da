//! What an agent offers when it starts: its machines, and where they are reached.

use slotwise_api::agent::NodeOffer;

use crate::discovery::{self, Sources};
use crate::runtime::Runtime;
use crate::server::Server;
use crate::store::Store;
use crate::{Config, Error, Nodes, blocking};

pub async fn advertised_address(config: &Config, server: &Server) -> String {
    match (&config.address, &config.nodes) {
        (Some(address), _) => address.clone(),
        (None, Nodes::Simulated(_)) => "127.0.0.1".to_owned(),
        (None, Nodes::ThisMachine { .. }) => {
            let server = server.clone();
            let found = blocking(move || server.local_address()).await;
            found.map_or_else(discovery::host_name, |address| address.to_string())
        }
    }
}

pub async fn offers(
    config: &Config,
    store: &Store,
    runtime: &Runtime,
    address: &str,
) -> Result<Vec<NodeOffer>, Error> {
    let mut notes = runtime.notes();
    let machines = match config.nodes.clone() {
        Nodes::Simulated(machines) => machines,
        Nodes::ThisMachine { name, pool, labels } => {
            let data = store.path().to_owned();
            let refuses_gpus = runtime.refuses_gpus();
            let inspect = move || match refuses_gpus {
                Some(_) => discovery::this_machine(&data),
                // Their watcher adds them.
                None => discovery::without_gpus(&Sources::from_environment(), &data),
            };
            let (mut machine, remarks) = blocking(inspect).await?;
            machine.name = name.unwrap_or(machine.name);
            machine.labels = labels;
            notes.extend(remarks);
            if let Some(reason) = refuses_gpus.filter(|_| !machine.gpus.is_empty()) {
                notes.push(format!("{} GPUs are withheld: {reason}.", machine.gpus.len()));
                (machine.gpus, machine.withheld) = Default::default();
            }
            vec![(machine, pool)]
        }
    };
    let offer = |(machine, pool)| NodeOffer {
        machine,
        rules: Default::default(),
        pool,
        address: address.to_owned(),
        runtime: runtime.kind(),
        simulated: matches!(config.nodes, Nodes::Simulated(_)),
        private_paths: runtime.has_private_paths(),
        notes: notes.clone(),
        problems: Vec::new(),
        condition: Default::default(),
    };
    for note in &notes {
        tracing::info!("{note}");
    }
    if let Some(remedy) = runtime.remedy() {
        tracing::warn!("tasks are not isolated from this machine: {remedy}");
    }
    Ok(machines.into_iter().map(offer).collect())
}
