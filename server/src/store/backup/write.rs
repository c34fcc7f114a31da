//! Writes a backup, while a server goes on working.

use std::io::{BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use slotwise_api::agent::ClusterId;

use super::transaction::Transaction;
use super::{BackupError, Contents, FORMAT, Head, Result, tables};
use crate::clock;
use crate::store::database::{LAST_MIGRATION, known_schema};
use crate::store::{Address, sql};

/// Changes nothing in the database, not even its schema.
pub async fn back_up(address: &Address, out: impl Write) -> Result<Contents> {
    let connections = address.as_bystander().connect().await?;
    if connections.schema().await? == 0 {
        return Err(BackupError::Empty);
    }
    let mut snapshot = Transaction::snapshot(&connections).await?;
    let head = Head {
        slotwise_backup: FORMAT,
        schema: known_schema(snapshot.one(sql(LAST_MIGRATION)).await?.get("version")?)?,
        cluster: ClusterId(snapshot.one(sql("SELECT id FROM cluster")).await?.get("id")?),
        taken_at: clock::now(),
    };
    let mut out = BufWriter::with_capacity(1 << 16, GzEncoder::new(out, Compression::fast()));
    let mut write = |line: &str| writeln!(out, "{line}").map_err(BackupError::Write);
    let mut contents = Contents::of(&head);
    write(&line(&head))?;
    for table in tables::of_schema(head.schema).await? {
        write(&line(&table.heading()))?;
        let tally = table.scan(&mut snapshot, &mut write).await?;
        write(&line(&tally))?;
        contents.add(&table.name, tally);
    }
    let packer = out.into_inner().map_err(|error| BackupError::Write(error.into_error()))?;
    packer.finish().and_then(|mut out| out.flush()).map_err(BackupError::Write)?;
    snapshot.commit().await?;
    connections.close().await;
    Ok(contents)
}

fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it has no map")
}
