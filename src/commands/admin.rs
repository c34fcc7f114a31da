//! `slotwise admin`

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Context;
use slotwise_server::Storage;
use slotwise_server::admin::{self, Contents, Lost};
use slotwise_units::count;

use crate::failure::{Failure, Result};
use crate::output::{Output, note};
use crate::storage::{DatabaseArgs, StorageArgs};

/// The default data folder is that of `slotwise server`.
const FOLDER: &str = "server";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the database to a file. The server may go on running
    Backup {
        /// `-` is standard output
        file: PathBuf,
        #[command(flatten)]
        database: DatabaseArgs,
    },
    /// Fill a database from a backup. Its servers must be stopped
    Restore {
        /// `-` is standard input
        file: PathBuf,
        #[command(flatten)]
        database: DatabaseArgs,
        /// Replace all that the database holds
        #[arg(long)]
        overwrite: bool,
    },
    /// Copy a stopped server's data folder to PostgreSQL and, with --objects, to S3, and check the copy
    Copy {
        #[command(flatten)]
        storage: StorageArgs,
        /// Replace all that the PostgreSQL database holds
        #[arg(long)]
        overwrite: bool,
    },
    /// Let a database start with a new secret key or object store, when its own is lost
    Forget {
        lost: Loss,
        #[command(flatten)]
        database: DatabaseArgs,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Loss {
    /// Credentials, webhooks and the sign-in provider's secret must then be set again
    SecretKey,
    /// Earlier runs then have no logs, outputs or job files
    Objects,
}

pub async fn run(command: Command, output: Output) -> Result {
    match command {
        Command::Backup { file, database } => {
            back_up(&database.storage(FOLDER)?, &file, output).await
        }
        Command::Restore { file, database, overwrite } => {
            restore(&database.storage(FOLDER)?, &file, overwrite, output).await
        }
        Command::Copy { storage, overwrite } => {
            copy(&storage.storage(FOLDER)?, overwrite, output).await
        }
        Command::Forget { lost, database } => {
            let (lost, name) = match lost {
                Loss::SecretKey => (Lost::SecretKey, "secret key"),
                Loss::Objects => (Lost::Objects, "object store"),
            };
            admin::forget(&database.storage(FOLDER)?, lost).await?;
            output.done(format!("The database will take the {name} of the next server to start"));
            Ok(())
        }
    }
}

async fn back_up(storage: &Storage, file: &Path, output: Output) -> Result {
    let summary = |contents: &Contents| {
        format!(
            "Backed up {}. Logs, outputs, job files and the secret key are not in the backup: \
             keep those too.",
            amount(contents)
        )
    };
    if file == "-" {
        if io::stdout().is_terminal() {
            return Err(Failure::Usage("send the backup to a file or a pipe".to_owned()));
        }
        note(summary(&admin::back_up(storage, io::stdout().lock()).await?));
        return Ok(());
    }
    let cannot_write = || format!("cannot write {}", file.display());
    if file.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(Failure::Usage(format!("{} is not a plain file", file.display())));
    }
    // Private from its first byte, and it replaces an earlier backup only once it is whole.
    let path = std::path::absolute(file).with_context(cannot_write)?;
    let folder = path.parent().unwrap_or(&path);
    let partial = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
    let contents = admin::back_up(storage, &partial).await?;
    partial.as_file().sync_all().with_context(cannot_write)?;
    partial.persist(&path).with_context(cannot_write)?;
    File::open(folder).and_then(|folder| folder.sync_all()).with_context(cannot_write)?;
    output.show(&contents, summary);
    Ok(())
}

async fn restore(storage: &Storage, file: &Path, overwrite: bool, output: Output) -> Result {
    let contents = if file == "-" {
        admin::restore(storage, io::stdin().lock(), overwrite).await?
    } else {
        let input = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
        admin::restore(storage, input, overwrite).await?
    };
    output.show(&contents, |contents| {
        format!(
            "Restored {}, in a new epoch.\n\n\
             Logs, outputs, job files and the secret key were not touched: start the server with \
             the object store and the key that it had.\n\
             Agents will stop the runs that the backup does not have.",
            amount(contents)
        )
    });
    Ok(())
}

async fn copy(storage: &Storage, overwrite: bool, output: Output) -> Result {
    if storage.database.is_none() {
        return Err(Failure::Usage("say where to copy to: --database postgres://…".to_owned()));
    }
    let copied = admin::copy(storage, overwrite).await?;
    output.show(&copied, |copied| {
        let (objects, flags) = match &storage.objects {
            Some(_) => {
                let count = count(copied.objects, "object");
                (format!(", and {count} of {} bytes", copied.object_bytes.0), " and --objects")
            }
            None => (String::new(), ""),
        };
        format!(
            "Copied and checked {}{objects}.\n\n\
             From now on, start the server with this --database{flags}. Without, it would go on \
             from the old copy, which is still in {}.\n\
             Other servers need the key in that folder's `secret-key`, unless you gave it one.",
            amount(&copied.records),
            storage.data.display()
        )
    });
    Ok(())
}

fn amount(contents: &Contents) -> String {
    format!("{} ({} in all)", count(contents.runs, "run"), count(contents.rows, "row"))
}
