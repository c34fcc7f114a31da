//! Puts a backup in place of all that a database holds, in one transaction.

use std::io::{BufRead, BufReader, Read};

use flate2::read::GzDecoder;
use serde::de::{DeserializeOwned, IgnoredAny};
use slotwise_units::Bytes;

use super::tables::{self, Table};
use super::transaction::Transaction;
use super::{BackupError, Contents, FORMAT, Head, Heading, Result, Tally};
use crate::store::database::{RESTORED, next_epoch, set_fact};
use crate::store::{Error, MIGRATIONS, Store, sql};

/// Of the rows that one statement inserts.
const BATCH: Bytes = Bytes::mib(1);
/// Far more than the largest run with all its escapes.
const LONGEST_LINE: Bytes = Bytes::mib(256);
const LATEST: u64 = MIGRATIONS.len() as u64;

pub struct Backup<R> {
    pub head: Head,
    lines: Lines<R>,
}

impl<R: Read> Backup<R> {
    pub fn open(input: R) -> Result<Self> {
        let input = BufReader::new(GzDecoder::new(input));
        let mut lines = Lines { input, line: String::new(), number: 0 };
        let head: Head = lines.next_as().map_err(|_| BackupError::NotABackup)?;
        if head.slotwise_backup > FORMAT || head.schema > LATEST {
            return Err(BackupError::Newer);
        }
        Ok(Self { head, lines })
    }

    /// The tables are made again as the backup knew them, filled, read back and compared, and then
    /// brought up to date. `facts` replace the backup's.
    pub async fn restore(mut self, store: &Store, facts: &[(&str, &str)]) -> Result<Contents> {
        let mut transaction = Transaction::begin(&store.connections).await?;
        let fence = sql("UPDATE cluster SET epoch = epoch WHERE epoch = $1").bind(&store.epoch);
        if transaction.execute(fence).await? == 0 {
            return Err(Error::Superseded.into());
        }
        for table in tables::of_schema(LATEST).await?.iter().rev() {
            transaction.execute(table.order("DROP TABLE")).await?;
        }
        transaction.execute(sql("DROP TABLE _sqlx_migrations")).await?;
        transaction.migrate_to(self.head.schema).await?;

        let mut missing = tables::of_schema(self.head.schema).await?;
        // A migration may have put rows in.
        for table in missing.iter().rev() {
            transaction.execute(table.order("DELETE FROM")).await?;
        }
        let mut contents = Contents::of(&self.head);
        while !missing.is_empty() {
            let heading: Heading = self.lines.next_as()?;
            let at = missing.iter().position(|table| table.heading() == heading);
            let table = missing.remove(at.ok_or_else(|| self.lines.damaged("no such table"))?);
            let tally = self.lines.fill(&table, &mut transaction).await?;
            if table.scan(&mut transaction, |_| Ok(())).await? != tally {
                return Err(BackupError::Mismatch(table.name));
            }
            if matches!(transaction, Transaction::Postgres(_)) {
                transaction.execute(table.order("ANALYZE")).await?;
            }
            contents.add(&table.name, tally);
        }
        self.lines.expect_end()?;

        transaction.migrate_to(LATEST).await?;
        let saved: u64 = transaction.one(sql("SELECT epoch FROM cluster")).await?.get("epoch")?;
        let last_key = sql("SELECT COALESCE(MAX(run_key), 0) AS last FROM runs");
        let last_key: u64 = transaction.one(last_key).await?.get("last")?;
        let epoch = next_epoch(saved.max(store.epoch).max(last_key));
        transaction.execute(sql("UPDATE cluster SET epoch = $1").bind(&epoch)).await?;
        transaction.execute(set_fact(RESTORED, &epoch.to_string())).await?;
        for (name, value) in facts {
            transaction.execute(set_fact(name, value)).await?;
        }
        transaction.commit().await?;
        Ok(contents)
    }
}

struct Lines<R> {
    input: BufReader<GzDecoder<R>>,
    line: String,
    number: u64,
}

impl<R: Read> Lines<R> {
    async fn fill(&mut self, table: &Table, transaction: &mut Transaction) -> Result<Tally> {
        let (mut tally, mut batch) = (Tally::default(), String::new());
        loop {
            self.advance()?;
            let is_row = self.line.starts_with('[');
            let is_full = batch.len() as u64 > BATCH.0 && !table.refers_to_itself();
            if !batch.is_empty() && (is_full || !is_row) {
                batch.push(']');
                transaction.execute(table.insert(transaction, &batch)).await?;
                batch.clear();
            }
            if !is_row {
                let is_whole = self.parse::<Tally>()? == tally;
                return is_whole.then_some(tally).ok_or_else(|| self.damaged("rows have changed"));
            }
            self.parse::<IgnoredAny>()?;
            tally.add(&self.line);
            batch.push(if batch.is_empty() { '[' } else { ',' });
            batch += &self.line;
        }
    }

    fn next_as<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.advance()?;
        self.parse()
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.line).map_err(|error| self.damaged(error))
    }

    fn advance(&mut self) -> Result<()> {
        self.read()?;
        if self.line.pop() == Some('\n') { Ok(()) } else { Err(self.damaged("it ends early")) }
    }

    /// Only at its end is gzip's own checksum read.
    fn expect_end(&mut self) -> Result<()> {
        self.read()?;
        if self.line.is_empty() { Ok(()) } else { Err(self.damaged("it goes on past its end")) }
    }

    fn read(&mut self) -> Result<()> {
        self.line.clear();
        self.number += 1;
        let read = (&mut self.input).take(LONGEST_LINE.0).read_line(&mut self.line);
        read.map(drop).map_err(|error| self.damaged(error))
    }

    fn damaged(&self, cause: impl ToString) -> BackupError {
        BackupError::Damaged { line: self.number, cause: cause.to_string() }
    }
}
