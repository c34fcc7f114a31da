//! The flags that say where a server keeps things, and the secrets that it may be given.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::Context;
use slotwise_server::{Secrets, Storage};

use crate::failure::{Failure, Result};
use crate::folders;

/// Of a key or a token that somebody chose. They are stored with a fast hash, or none.
const SHORTEST_SECRET: usize = 32;

#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// The server's data folder [default: under ~/.local/share/slotwise]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The PostgreSQL database that holds the records, in place of SQLite in the data folder
    #[arg(long, value_name = "URL", env = "SLOTWISE_DATABASE", hide_env_values = true)]
    database: Option<String>,
}

#[derive(clap::Args)]
pub struct StorageArgs {
    #[command(flatten)]
    database: DatabaseArgs,
    /// The s3://BUCKET/PREFIX that holds logs, outputs and job files, in place of the data folder.
    /// The AWS_ variables give its endpoint, region and keys
    #[arg(long, value_name = "URL", env = "SLOTWISE_OBJECTS")]
    objects: Option<String>,
}

impl DatabaseArgs {
    /// `folder` names the default data folder.
    pub fn storage(self, folder: &str) -> Result<Storage> {
        let database = self.database.filter(|url| !url.is_empty());
        let is_postgres =
            |url: &str| url.starts_with("postgres://") || url.starts_with("postgresql://");
        // Not left to clap, which would print the URL with its password.
        if !database.as_deref().is_none_or(is_postgres) {
            return Err(Failure::Usage("--database must begin with postgres://".to_owned()));
        }
        Ok(Storage { data: folders::data(self.data, folder)?, database, objects: None })
    }
}

impl StorageArgs {
    pub fn storage(self, folder: &str) -> Result<Storage> {
        let objects = self.objects.filter(|url| !url.is_empty());
        Ok(Storage { objects, ..self.database.storage(folder)? })
    }
}

#[derive(clap::Args)]
pub struct SecretArgs {
    /// A file with the key that encrypts credentials, which all servers of a database must share
    /// [default: SLOTWISE_SECRET_KEY, or one that the server keeps in its data folder]
    #[arg(long, value_name = "FILE")]
    pub secret_key_file: Option<PathBuf>,
}

impl SecretArgs {
    pub fn read(&self) -> Result<Secrets> {
        let key = match &self.secret_key_file {
            Some(file) => {
                let name = file.display().to_string();
                let text =
                    fs::read_to_string(file).with_context(|| format!("cannot read {name}"))?;
                Some(checked(&name, &text)?)
            }
            None => variable("SLOTWISE_SECRET_KEY")?,
        };
        Ok(Secrets {
            key,
            admin_token: variable("SLOTWISE_ADMIN_TOKEN")?,
            metrics_token: variable("SLOTWISE_METRICS_TOKEN")?,
        })
    }
}

fn variable(name: &str) -> Result<Option<String>> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(|value| checked(name, &value.to_string_lossy())).transpose()
}

fn checked(source: &str, text: &str) -> Result<String> {
    let secret = text.trim();
    if secret.len() < SHORTEST_SECRET || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::Usage(format!(
            "{source} must hold one word of at least {SHORTEST_SECRET} ASCII characters; \
             `openssl rand -hex 32` makes one"
        )));
    }
    Ok(secret.to_owned())
}
