//! The secret key and the two tokens that a server writes down, which all of a database's servers share.

use crate::data_folder::DataFolder;
use crate::secrets::{Keys, new_token};
use crate::store::{Account, Database, Store, Token, TokenKind};
use crate::{Error, clock};

/// Each names a file in the data folder, and a fact of the database.
pub const ADMIN_TOKEN_FILE: &str = "admin-token";
const METRICS_TOKEN_FILE: &str = "metrics-token";
pub const KEY_FILE: &str = "secret-key";

/// Those that the server is given. It makes the rest.
#[derive(Default)]
pub struct Secrets {
    pub key: Option<String>,
    pub admin_token: Option<String>,
    pub metrics_token: Option<String>,
}

impl Secrets {
    /// Refuses any key but the one that the database's first server had.
    pub(crate) async fn keys(
        &self,
        folder: &DataFolder,
        database: &Database,
    ) -> Result<Keys, Error> {
        let secret = match (&self.key, folder.read_secret(KEY_FILE)?) {
            (Some(given), _) => given.clone(),
            (None, Some(own)) => own,
            (None, None) if database.fact(KEY_FILE).await?.is_some() => {
                return Err(Error::OtherKey);
            }
            (None, None) => {
                let new = new_token("key");
                folder.write_secret(KEY_FILE, &new).map(|()| new)?
            }
        };
        let keys = Keys::derive(&secret);
        let check = database.settle(KEY_FILE, &keys.seal(KEY_FILE, b"")).await?;
        keys.open(KEY_FILE, &check).map(|_| keys).ok_or(Error::OtherKey)
    }
}

pub struct Tokens<'a> {
    pub given: &'a Secrets,
    pub folder: &'a DataFolder,
    pub store: &'a Store,
    pub keys: &'a Keys,
}

impl Tokens<'_> {
    /// The last one is kept while it is valid.
    pub async fn of_admin(&self, admin: &Account) -> Result<String, Error> {
        let (store, now, given) = (self.store, clock::now(), self.given.admin_token.clone());
        if let Some(secret) = given.clone().or(self.last(ADMIN_TOKEN_FILE).await?)
            && let Some(held) = store.token_holder(TokenKind::Api, &secret, now).await?
        {
            if held.user == admin.id {
                return self.keep(ADMIN_TOKEN_FILE, secret).await;
            } else if given.is_some() {
                return Err(Error::TokenTaken);
            }
        }
        store.revoke_token_named(admin.id, ADMIN_TOKEN_FILE).await?;
        let new = Token::new(TokenKind::Api, admin.id);
        let name = Some(ADMIN_TOKEN_FILE.to_owned());
        let token = Token { name, secret: given.unwrap_or_else(|| new.secret.clone()), ..new };
        store.add_token(&token, now).await?;
        self.keep(ADMIN_TOKEN_FILE, token.secret).await
    }

    pub async fn of_metrics(&self) -> Result<String, Error> {
        let known = self.given.metrics_token.clone().or(self.last(METRICS_TOKEN_FILE).await?);
        self.keep(METRICS_TOKEN_FILE, known.unwrap_or_else(|| new_token("swm"))).await
    }

    /// A server that is given its key is one of several, or has a folder that may not last. One
    /// that keeps its own goes by the file, so that deleting the file replaces the token.
    async fn last(&self, name: &str) -> Result<Option<String>, Error> {
        if self.given.key.is_none() {
            return self.folder.read_secret(name);
        }
        let opened = self.store.fact(name).await?.and_then(|sealed| self.keys.open(name, &sealed));
        Ok(opened.and_then(|secret| String::from_utf8(secret).ok()))
    }

    async fn keep(&self, name: &str, secret: String) -> Result<String, Error> {
        self.store.set_fact(name, Some(&self.keys.seal(name, secret.as_bytes()))).await?;
        if self.folder.read_secret(name)?.as_ref() != Some(&secret) {
            self.folder.write_secret(name, &secret)?;
        }
        Ok(secret)
    }
}
