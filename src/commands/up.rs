//! `slotwise up`

use std::collections::BTreeMap;
use std::env;
use std::net::SocketAddr;
use std::path::Path;

use serde_json::json;
use slotwise_agent::{Admission, Nodes, RuntimeChoice};
use slotwise_api::is_loopback_url;
use slotwise_plan::Cluster;
use slotwise_server::{ADMIN_TOKEN_FILE, Leader, Server};
use slotwise_units::count;
use tokio::sync::Notify;

use super::agent::TaskArgs;
use super::server;
use crate::cluster_file::Described;
use crate::failure::Result;
use crate::login::Login;
use crate::output::{Output, note};
use crate::table::facts;
use crate::{folders, portal, service};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: server::ServerArgs,
    #[command(flatten)]
    described: Described,
    #[command(flatten)]
    tasks: TaskArgs,
}

pub fn run(args: Args, output: Output) -> Result {
    let cluster = args.described.read()?;
    if cluster.as_ref().is_some_and(|cluster| !cluster.running.is_empty()) {
        note("`running` is for previews of the file; these nodes start empty");
    }
    let storage = args.server.storage.storage(args.described.folder_name())?;
    let (data, secrets) = (storage.data.clone(), args.server.secrets.read()?);
    // The demo's examples must run as they are, with no image of many gigabytes to pull first.
    let runtime = args.tasks.runtime_or(if args.described.demo {
        RuntimeChoice::Process
    } else {
        RuntimeChoice::Auto
    })?;
    service::run(async {
        let (listener, address) = service::listen(&args.server.listen).await?;
        let pools = cluster.as_ref().map(|cluster| cluster.pools.clone()).unwrap_or_default();
        let front = args.server.front.at(address)?;
        let config = slotwise_server::Config { storage, secrets, pools, own_agent: true, front };
        let server = Server::open(config).await?;
        let url = format!("http://{address}");
        let agent = slotwise_agent::run(slotwise_agent::Config {
            data: data.join("agent"),
            server: url.clone(),
            trust: Default::default(),
            admission: Admission::Own(server.own_agent_token().to_owned()),
            nodes: nodes(cluster.as_ref()),
            runtime,
            slots: args.tasks.slots,
            address: args.tasks.advertise,
            hidden: folders::own()
                .into_iter()
                .chain([data.clone()])
                .chain(args.server.front.tls_key)
                .chain(args.server.secrets.secret_key_file)
                .collect(),
            single_user: true,
            caches: args.tasks.caches.limits(),
            max_processes: args.tasks.max_processes,
        });
        let leading = Notify::new();
        let announce = async |leader: Option<&Leader>| {
            let Some(leader) = leader else {
                server::announce_standby(&url, address, output);
                return Ok(());
            };
            service::return_free_memory();
            leading.notify_one();
            let token = leader.admin_token().to_owned();
            save_login(Login { url: url.clone(), token, token_name: None, ca_file: None });
            let link = leader.sign_in_link().await?;
            leader.ready().await;
            output.show(
                &json!({ "url": url, "address": address, "leads": true, "sign_in": link }),
                |_| welcome(cluster.as_ref(), address, &link, &data),
            );
            Ok(())
        };
        let agent = async {
            leading.notified().await;
            agent.await
        };
        tokio::select! {
            served = server.serve(listener, portal::router, announce) => Ok(served?),
            Err(error) = agent => Err(error.into()),
        }
    })
}

fn nodes(cluster: Option<&Cluster>) -> Nodes {
    match cluster {
        Some(cluster) => Nodes::Simulated(
            cluster
                .nodes
                .iter()
                .map(|node| (node.machine.clone(), Some(node.pool.clone())))
                .collect(),
        ),
        None => Nodes::ThisMachine { name: None, pool: None, labels: BTreeMap::new() },
    }
}

/// Trying the demo must not sign somebody out of their team's server.
fn save_login(login: Login) {
    match Login::saved() {
        Ok(Some(saved)) if saved.url != login.url && !is_loopback_url(&saved.url) => note(format!(
            "commands still go to {}; set SLOTWISE_URL and SLOTWISE_TOKEN to use this server",
            saved.url
        )),
        _ => login.save().unwrap_or_else(|error| {
            note(format!("{error:#}; commands will need SLOTWISE_URL and SLOTWISE_TOKEN"))
        }),
    }
}

fn welcome(cluster: Option<&Cluster>, address: SocketAddr, link: &str, data: &Path) -> String {
    let with = match cluster {
        Some(cluster) => format!(
            "{}, whose tasks run on this machine",
            count(cluster.nodes.len(), "simulated node")
        ),
        None => "this machine as its node".to_owned(),
    };
    let details = facts([
        ("Sign in", Some(link.to_owned())),
        (
            "From your own machine, first",
            env::var("SSH_CONNECTION").ok().and_then(|ssh| tunnel(&ssh, address)),
        ),
        ("Admin's API token", Some(data.join(ADMIN_TOKEN_FILE).display().to_string())),
    ]);
    format!(
        "Slotwise is up, with {with}.\n\n{details}\n\nThe link works once; `slotwise portal` prints another. Ctrl+C leaves tasks running."
    )
}

/// `SSH_CONNECTION` is the client's address and port, then this machine's.
fn tunnel(ssh_connection: &str, address: SocketAddr) -> Option<String> {
    let [_, _, host, ssh_port] = ssh_connection.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let user = env::var("USER").map(|user| format!("{user}@")).unwrap_or_default();
    let port = if ssh_port == "22" { String::new() } else { format!(" -p {ssh_port}") };
    address
        .ip()
        .is_loopback()
        .then(|| format!("ssh -N -L {}:{address}{port} {user}{host}", address.port()))
}
