//! The API, sign-in, the store and the control loop.
//!
//! The server decides what runs where and never how it is started: that is the agent's business.

mod account;
pub mod admin;
mod admission;
mod app;
mod archive;
mod audit_log;
mod blobs;
mod certificate;
mod clock;
mod control;
mod data_folder;
mod door;
mod error;
mod front;
mod http;
mod janitor;
mod job_files;
mod joining;
mod labels;
mod launch;
mod leader;
mod ledger;
mod library;
mod links;
mod listener;
mod logs;
mod metrics;
mod model;
mod news;
mod objects;
mod recent;
mod references;
mod retention;
mod revisions;
mod run_view;
mod secrets;
mod server;
mod shared_secrets;
mod sign_in;
#[cfg(test)]
mod simulation;
mod store;
mod term;
mod throttle;
mod transfers;
mod tunnels;
mod upload;
mod vault;
mod waiting;
mod webhooks;

use std::io;
use std::path::PathBuf;

use slotwise_api::ProblemCode;

pub use crate::certificate::Certificate;
pub use crate::error::with_causes;
pub use crate::front::Front;
pub use crate::http::route_paths;
pub use crate::leader::Leader;
pub use crate::server::{Config, Server, Storage};
pub use crate::shared_secrets::{ADMIN_TOKEN_FILE, Secrets};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("another Slotwise is using {}; stop it, or give this one another --data", .0.display())]
    InUse(PathBuf),
    #[error("there is no database at {}; name the server's data folder with --data", .0.display())]
    NoDatabase(PathBuf),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Backup(#[from] store::BackupError),
    #[error("that database is in use, and has been left as it is; --overwrite replaces all of it")]
    NotEmpty,
    #[error("a server is leading that database; stop it, and its standbys, first")]
    Led,
    #[error("cannot open the store of logs and files")]
    Blobs(#[from] blobs::Error),
    #[error("cannot keep logs and files in {place}: {cause}")]
    Objects { place: String, cause: String },
    #[error(
        "this database's logs and files were put in {theirs}, and are not in this server's store, \
         {ours}. Give all of its servers the same --objects; or, if they are lost, run \
         `slotwise admin forget objects`"
    )]
    OtherObjects { ours: String, theirs: String },
    #[error(
        "{0} holds the logs and files of another database's runs. Choose an empty place; or, to \
         move that database, use `slotwise admin copy`"
    )]
    ForeignObjects(String),
    #[error(
        "this server does not have the database's secret key. Give all of its servers the same \
         one, in SLOTWISE_SECRET_KEY or --secret-key-file: a server that was given none has it in \
         its data folder, as `secret-key`. If it is lost, run `slotwise admin forget secret-key`"
    )]
    OtherKey,
    #[error("SLOTWISE_ADMIN_TOKEN is the token of another user")]
    TokenTaken,
    #[error(transparent)]
    Refused(#[from] error::Refusal),
    #[error("cannot accept connections")]
    Listen(#[source] io::Error),
}

impl Error {
    /// Whether it comes of the database or the object store being away, or of a lost lead.
    fn is_passing(&self) -> bool {
        use store::Error::{Database, Silent, Superseded, Unreachable};
        match self {
            Self::Store(Database(_) | Silent | Superseded | Unreachable(_)) => true,
            Self::Objects { .. } => true,
            Self::Refused(refusal) => refusal.0.code == ProblemCode::Unavailable,
            _ => false,
        }
    }
}
