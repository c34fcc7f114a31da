//! `slotwise server`

use serde_json::json;
use slotwise_server::{ADMIN_TOKEN_FILE, Config, Leader, Server};

use crate::failure::Result;
use crate::front::FrontArgs;
use crate::output::Output;
use crate::portal;
use crate::service::{self, DEFAULT_ADDRESS};
use crate::storage::{SecretArgs, StorageArgs};
use crate::table::facts;

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The address to serve the portal and the API on
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    pub listen: String,
    #[command(flatten)]
    pub storage: StorageArgs,
    #[command(flatten)]
    pub secrets: SecretArgs,
    #[command(flatten)]
    pub front: FrontArgs,
}

pub fn run(args: ServerArgs, output: Output) -> Result {
    let (storage, secrets) = (args.storage.storage("server")?, args.secrets.read()?);
    let token_file = storage.data.join(ADMIN_TOKEN_FILE);
    service::run(async {
        service::raise_open_file_limit();
        let (listener, address) = service::listen(&args.listen).await?;
        let front = args.front.at(address)?;
        let url = front.url();
        let config = Config { storage, secrets, pools: Vec::new(), own_agent: false, front };
        let announce = async |leader: Option<&Leader>| {
            let Some(leader) = leader else {
                announce_standby(&url, address, output);
                return Ok(());
            };
            service::return_free_memory();
            // A service's output ends up in logs, so it has a way in only until there is another.
            let link = match leader.is_set_up().await? {
                true => None,
                false => Some(format!("{}?account", leader.sign_in_link().await?)),
            };
            let report = json!({ "url": url, "address": address, "leads": true, "sign_in": link });
            output.show(&report, |_| {
                let details = facts([
                    ("Choose the admin's password", link.clone()),
                    ("Admin's API token", Some(token_file.display().to_string())),
                    ("Add nodes", Some(format!("{url}/admin/nodes"))),
                ]);
                format!("The Slotwise server is at {url}\n\n{details}\n")
            });
            Ok(())
        };
        Ok(Server::open(config).await?.serve(listener, portal::router, announce).await?)
    })
}

pub fn announce_standby(url: &str, address: std::net::SocketAddr, output: Output) {
    output.show(&json!({ "url": url, "address": address, "leads": false }), |_| {
        format!("The Slotwise server on {address} is a standby, and takes over if the leader stops")
    });
}
