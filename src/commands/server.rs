//! `slotwise server`

use std::path::PathBuf;

use slotwise_server::{ADMIN_TOKEN_FILE, Config, Server};

use crate::failure::Result;
use crate::front::FrontArgs;
use crate::output::Output;
use crate::service::{self, DEFAULT_ADDRESS};
use crate::table::facts;
use crate::{folders, portal};

#[derive(clap::Args)]
pub struct ServerArgs {
    /// Where runs, logs and secrets are kept [default: under ~/.local/share/slotwise]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The address to serve the portal and the API on
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    pub listen: String,
    /// Keep the records in this PostgreSQL database, not in SQLite in the data folder
    #[arg(long, value_name = "URL", env = "SLOTWISE_DATABASE", hide_env_values = true, value_parser = postgres_url)]
    pub database: Option<String>,
    #[command(flatten)]
    pub front: FrontArgs,
}

fn postgres_url(url: &str) -> std::result::Result<String, &'static str> {
    let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
    is_postgres.then(|| url.to_owned()).ok_or("it must begin with postgres://")
}

pub fn run(args: ServerArgs, output: Output) -> Result {
    let data = folders::data(args.data, "server")?;
    service::run(async {
        service::raise_open_file_limit();
        let (listener, address) = service::listen(&args.listen).await?;
        let front = args.front.at(address)?;
        let server = Server::open(Config {
            data: &data,
            database: args.database.as_deref(),
            pools: Vec::new(),
            own_agent: false,
            front: front.clone(),
        })
        .await?;
        let url = front.url();
        // A service's output ends up in logs, so it has a way in only until there is another.
        let link = match server.is_set_up().await? {
            true => None,
            false => Some(format!("{}?account", server.sign_in_link().await?)),
        };
        output.show(
            &serde_json::json!({ "url": url, "address": address, "sign_in": link }),
            |_| {
                let details = facts([
                    ("Choose the admin's password", link.clone()),
                    ("Admin's API token", Some(data.join(ADMIN_TOKEN_FILE).display().to_string())),
                    ("Add nodes", Some(format!("{url}/admin/nodes"))),
                ]);
                format!("The Slotwise server is at {url}\n\n{details}\n")
            },
        );
        Ok(server.serve(listener, portal::router).await?)
    })
}
