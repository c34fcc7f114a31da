//! What `slotwise admin` does, straight to a server's storage and with no server's help.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use slotwise_units::Bytes;
use tokio::time::timeout;

use crate::data_folder::{self, DataFolder};
use crate::objects::{self, Objects};
use crate::shared_secrets::KEY_FILE;
pub use crate::store::Contents;
use crate::store::{self, Address, Backup, Database, Lease, Store};
use crate::{Error, Storage};

/// A server that has just been killed keeps its lease for a while.
const LEASE_PATIENCE: Duration = store::LEASE_LENGTH.saturating_add(Duration::from_secs(2));

/// Consistent, even while a server runs.
pub async fn back_up(storage: &Storage, out: impl Write) -> Result<Contents, Error> {
    let address = storage.address()?;
    check_exists(&address)?;
    Ok(store::back_up(&address, out).await?)
}

/// All or nothing.
pub async fn restore(
    storage: &Storage,
    input: impl Read,
    overwrite: bool,
) -> Result<Contents, Error> {
    let backup = Backup::open(input)?;
    let address = storage.address()?;
    let Address::Sqlite(file) = &address else {
        let (store, _lease) = alone(&address, overwrite).await?;
        return Ok(backup.restore(&store, &[]).await?);
    };
    let _folder = DataFolder::open(&storage.data)?;
    if file.exists() && !overwrite {
        return Err(Error::NotEmpty);
    }
    // Made beside it and not in it, since the old file may be too damaged to open.
    let new = file.with_extension("restoring");
    remove_sqlite(&new, &["", "-wal", "-shm"])?;
    let (store, _lease) = alone(&Address::Sqlite(new.clone()), true).await?;
    let restored = backup.restore(&store, &[]).await;
    let gathered = store.gather().await;
    let restored = restored.and_then(|contents| Ok(gathered.map(|()| contents)?));
    store.close().await;
    if restored.is_ok() {
        remove_sqlite(file, &["-wal", "-shm"])?;
        let folder = file.parent().unwrap_or(&storage.data);
        let replace = fs::rename(&new, file).and_then(|()| File::open(folder)?.sync_all());
        replace.map_err(|source| Error::File { path: file.clone(), source })?;
    }
    remove_sqlite(&new, &["", "-wal", "-shm"])?;
    Ok(restored?)
}

#[derive(Serialize)]
pub struct Copied {
    #[serde(flatten)]
    pub records: Contents,
    pub objects: u64,
    pub object_bytes: Bytes,
}

/// From the SQLite database in the data folder to the PostgreSQL one, and likewise the objects if
/// `storage` has a bucket. The folder is left as it was.
pub async fn copy(storage: &Storage, overwrite: bool) -> Result<Copied, Error> {
    let source = Address::Sqlite(data_folder::database(&storage.data));
    check_exists(&source)?;
    let folder = DataFolder::open(&storage.data)?;
    let bucket = storage.objects.as_deref().map(Objects::in_bucket).transpose()?;
    let (store, _lease) = alone(&storage.address()?, overwrite).await?;

    let failed = |source| Error::File { path: storage.data.clone(), source };
    let mut between = tempfile::tempfile_in(&storage.data).map_err(failed)?;
    store::back_up(&source, &mut between).await?;
    between.rewind().map_err(failed)?;
    let backup = Backup::open(between)?;

    // The objects go first, so that the new database never names one that is missing.
    let (mut mark, mut objects, mut object_bytes) = (None, 0, Bytes::ZERO);
    if let Some(bucket) = bucket {
        bucket.check_unclaimed(&backup.head.cluster).await?;
        mark = Some(bucket.new_mark(&backup.head.cluster).await?);
        (objects, object_bytes) = Objects::in_folder(&folder.objects())?.copy_to(&bucket).await?;
    }
    let facts: Vec<_> = mark.iter().map(|(_, fact)| (objects::FACT, fact.as_str())).collect();
    Ok(Copied { records: backup.restore(&store, &facts).await?, objects, object_bytes })
}

#[derive(Clone, Copy)]
pub enum Lost {
    SecretKey,
    Objects,
}

/// Lets the next server to start bring its own.
pub async fn forget(storage: &Storage, lost: Lost) -> Result<(), Error> {
    let address = storage.address()?;
    check_exists(&address)?;
    let _folder = match &address {
        Address::Sqlite(_) => Some(DataFolder::open(&storage.data)?),
        Address::Postgres(_) => None,
    };
    let (store, _lease) = alone(&address, true).await?;
    let fact = match lost {
        Lost::SecretKey => KEY_FILE,
        Lost::Objects => objects::FACT,
    };
    store.set_fact(fact, None).await?;
    store.close().await;
    Ok(())
}

/// Opening a file would create it, so a mistyped folder would pass for an empty database.
fn check_exists(address: &Address) -> Result<(), Error> {
    match address {
        Address::Sqlite(file) if !file.exists() => Err(Error::NoDatabase(file.clone())),
        _ => Ok(()),
    }
}

/// Leads as a server would, which keeps servers out for as long as the lease is kept.
async fn alone(address: &Address, may_be_used: bool) -> Result<(Store, Lease), Error> {
    let database = Database::open(address).await?;
    if !may_be_used && database.is_used().await? {
        return Err(Error::NotEmpty);
    }
    let lease = Lease::bid(address, None).await?;
    timeout(LEASE_PATIENCE, lease.won()).await.map_err(|_| Error::Led)??;
    Ok((database.take_over(&lease).await?, lease))
}

fn remove_sqlite(file: &Path, endings: &[&str]) -> Result<(), Error> {
    for ending in endings {
        let mut path = file.to_owned();
        path.as_mut_os_string().push(ending);
        match fs::remove_file(&path) {
            Err(source) if source.kind() != ErrorKind::NotFound => {
                return Err(Error::File { path, source });
            }
            _ => {}
        }
    }
    Ok(())
}
