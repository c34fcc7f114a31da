//! Uploaded archives, and who has each: runs, templates and shared drafts.

use std::collections::BTreeSet;

use slotwise_units::{Bytes, RunKey, TeamId, Timestamp};

use super::discard;
use crate::blobs::{Blob, Litter};
use crate::model::Folder;
use crate::store::{Result, Row, Statement, Store, sql};

const UNLISTED: &str = "
    AND NOT EXISTS (SELECT 1 FROM template_folders WHERE folder = folders.id)
    AND NOT EXISTS (SELECT 1 FROM share_folders WHERE folder = folders.id)";

pub fn of_template(team: TeamId, name: &str, version: u32, folder: &str) -> Statement {
    sql("INSERT INTO template_folders (team_id, name, version, folder) VALUES ($1, $2, $3, $4)")
        .bind(&team)
        .text(name)
        .bind(&version)
        .text(folder)
}

pub fn of_share(share: &str, folder: &str) -> Statement {
    sql("INSERT INTO share_folders (share_id, folder) VALUES ($1, $2)").text(share).text(folder)
}

pub(super) fn give_to(run: RunKey, folder: &Folder) -> [Statement; 2] {
    [
        sql("UPDATE runs SET folder = $2 WHERE run_key = $1").bind(&run).text(&folder.id),
        sql("UPDATE folders SET loose_since = NULL WHERE id = $1").text(&folder.id),
    ]
}

/// A folder is let go with the last run that has it.
pub(super) fn take_from(runs: &[RunKey], now: Timestamp) -> Vec<Statement> {
    let loosen = sql(
        "UPDATE folders SET loose_since = 0 WHERE id IN (SELECT folder FROM runs WHERE run_key",
    )
    .among(runs)
    .push(") AND NOT EXISTS (SELECT 1 FROM runs WHERE folder = folders.id AND run_key NOT")
    .among(runs)
    .push(")");
    let mark = sql("UPDATE runs SET folder = NULL, folder_removed_at = $1 WHERE run_key");
    vec![loosen, mark.bind(&now).among(runs)]
}

pub(super) fn tally_of_runs(cutoff: Option<&Timestamp>) -> Statement {
    let of_ended = sql("SELECT COUNT(*) AS count, SUM(bytes) AS bytes FROM folders
         WHERE id IN (SELECT folder FROM runs WHERE live = 0 AND folder IS NOT NULL");
    let Some(cutoff) = cutoff else { return of_ended.push(")") };
    let alone = " AND ended_at < $1) AND NOT EXISTS (
        SELECT 1 FROM runs WHERE folder = folders.id AND (live + 0 = 1 OR ended_at + 0 >= $1))";
    of_ended.push(alone).bind(cutoff).push(UNLISTED)
}

pub(super) fn tally_of_loose(cutoff: Option<&Timestamp>) -> Statement {
    sql("SELECT COUNT(*) AS count, SUM(bytes) AS bytes FROM folders WHERE loose_since > 0")
        .push_with(" AND loose_since <= ?", cutoff)
        .push(UNLISTED)
}

fn read_folder(row: &Row) -> Result<Folder> {
    Ok(Folder { uploader: row.get("uploader_id")?, id: row.get("id")? })
}

impl Store {
    /// Before each piece is written. `offered_at` is for an upload's last, after which its sender may
    /// use it. Until then it is removed as soon as it is not pinned.
    pub async fn note_folder(
        &self,
        folder: &Folder,
        length: Bytes,
        offered_at: Option<Timestamp>,
    ) -> Result<()> {
        let note =
            sql("INSERT INTO folders (id, uploader_id, bytes, loose_since) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET bytes = $3, loose_since = $4")
            .text(&folder.id)
            .bind(&folder.uploader)
            .bind(&length)
            .bind(&offered_at.unwrap_or_default());
        self.transact(vec![note]).await.map(drop)
    }

    pub async fn has_folder(&self, folder: &Folder) -> Result<bool> {
        let query = sql("SELECT id FROM folders WHERE id = $1 AND uploader_id = $2");
        Ok(!self.rows(query.text(&folder.id).bind(&folder.uploader)).await?.is_empty())
    }

    /// Starts the time of those that are unused uploads again.
    pub async fn note_folders_used(&self, ids: &BTreeSet<String>, now: Timestamp) -> Result<()> {
        let note = |id: &String| {
            sql("UPDATE folders SET loose_since = $2 WHERE id = $1 AND loose_since > 0")
                .text(id)
                .bind(&now)
        };
        if ids.is_empty() {
            return Ok(());
        }
        self.transact(ids.iter().map(note).collect()).await.map(drop)
    }

    /// Those that nothing has had since `cutoff`, with the moment from which that is so.
    pub async fn loose_folders(
        &self,
        cutoff: Timestamp,
        after: Option<&(Timestamp, Folder)>,
        most: u32,
    ) -> Result<Vec<(Timestamp, Folder)>> {
        let query = sql("SELECT id, uploader_id, loose_since FROM folders WHERE loose_since <= $1")
            .bind(&cutoff)
            .push(UNLISTED)
            .push_with(" AND (loose_since, id) > (?", after.map(|it| &it.0))
            .push_with(", ?)", after.map(|it| &it.1.id))
            .push_with(" ORDER BY loose_since, id LIMIT ?", Some(&most));
        self.all(query, |row| Ok((row.get("loose_since")?, read_folder(row)?))).await
    }

    /// Removes those of `ids` that are still loose, and returns when each became so.
    pub async fn remove_folders(
        &self,
        ids: &[String],
        cutoff: Timestamp,
    ) -> Result<Vec<Timestamp>> {
        let query =
            sql("SELECT id, uploader_id, loose_since FROM folders WHERE loose_since + 0 <= $1")
                .bind(&cutoff)
                .push(UNLISTED)
                .push(" AND id")
                .among(ids);
        let loose = self.all(query, |row| Ok((row.get("loose_since")?, read_folder(row)?))).await?;
        let remove = |(_, folder): &(Timestamp, Folder)| {
            let row = sql("DELETE FROM folders WHERE id = $1").text(&folder.id);
            [row, discard(&Litter::Blob(Blob::Folder(folder.clone())))]
        };
        self.transact(loose.iter().flat_map(remove).collect()).await?;
        Ok(loose.into_iter().map(|(since, _)| since).collect())
    }
}
