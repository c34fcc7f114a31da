//! Which server the commands talk to, and with which token.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::{env, io};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use slotwise_api::{Client, Http, Trust};

use crate::failure::{Failure, Result};
use crate::{folders, private_file};

pub const CA_FILE_VARIABLE: &str = "SLOTWISE_CA_FILE";

pub type Api = Client<Http>;

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub url: String,
    pub token: String,
    /// Only for a token that was made for this login, and so is to end with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_name: Option<String>,
    /// The private authority that signed the server's certificate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<PathBuf>,
}

impl Login {
    pub fn saved() -> anyhow::Result<Option<Self>> {
        let path = file()?;
        match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json).with_context(|| {
                format!("{} is damaged; run `slotwise login` again", path.display())
            }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    pub fn save(&self) -> anyhow::Result<()> {
        let folder = folders::config()?;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.with_context(|| format!("cannot create {}", folder.display()))?;
        private_file::write(&file()?, &serde_json::to_string(self)?)
    }

    pub fn forget() -> anyhow::Result<()> {
        let path = file()?;
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot delete {}", path.display())),
        }
    }

    pub fn client(&self) -> Result<Api> {
        let token = self.token.trim();
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::Usage(
                "the token has a space or a character that no token has".to_owned(),
            ));
        }
        let trust = Trust::of(self.ca_file.as_deref()).map_err(anyhow::Error::from)?;
        Http::new(&self.url, token, trust)
            .map(Client::new)
            .map_err(|bad| Failure::Usage(bad.to_string()))
    }
}

fn file() -> anyhow::Result<PathBuf> {
    Ok(folders::config()?.join("login.json"))
}

pub fn connect() -> Result<Api> {
    current()?.client()
}

/// The environment overrides the saved login.
pub fn current() -> Result<Login> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let (url, token, ca_file) = match (variable("SLOTWISE_URL"), variable("SLOTWISE_TOKEN")) {
        (Some(url), Some(token)) => (url, token, None),
        (url, token) => {
            // The saved token is never sent to a server other than the one it is for.
            let is_meant = |saved: &Login| {
                url.as_ref().is_none_or(|url| url.trim_end_matches('/') == saved.url)
            };
            let saved = Login::saved()?.filter(is_meant).ok_or_else(|| Failure::NoServer(match &url {
                Some(url) => format!("there is no token for {url}: set SLOTWISE_TOKEN, or run `slotwise login {url}`"),
                None => "no server is set: start one with `slotwise up`, or run `slotwise login URL`".to_owned(),
            }))?;
            (saved.url, token.unwrap_or(saved.token), saved.ca_file)
        }
    };
    let ca_file = variable(CA_FILE_VARIABLE).map(PathBuf::from).or(ca_file);
    Ok(Login { url, token, token_name: None, ca_file })
}
