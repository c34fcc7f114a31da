//! Teams' templates, and drafts shared by a link.

use std::collections::BTreeSet;

use slotwise_api::{SharedJob, Submission, TemplateVersion};
use slotwise_units::{TeamId, Timestamp, UserId};

use super::{Result, Row, Store, retention, sql};

/// For each user. Sharing another ends their oldest link.
const MOST_SHARES: u32 = 500;

const VERSIONS: &str = "
    SELECT teams.name AS team, templates.name, version, note, users.name AS author, published_at
    FROM templates JOIN teams ON teams.id = team_id JOIN users ON users.id = author_id";

pub struct Share {
    pub team: TeamId,
    pub author: UserId,
    pub shared: SharedJob,
}

impl Store {
    /// The latest version of each. With `member`, only those of that user's teams.
    pub async fn templates(&self, member: Option<UserId>) -> Result<Vec<TemplateVersion>> {
        let query = sql(VERSIONS)
            .push(
                " WHERE version = (SELECT MAX(version) FROM templates AS same
                     WHERE same.team_id = templates.team_id AND same.name = templates.name)",
            )
            .push_with(
                " AND team_id IN (SELECT team_id FROM memberships WHERE user_id = ?)",
                member.as_ref(),
            )
            .push(" ORDER BY teams.name, templates.name");
        self.all(query, read_version).await
    }

    /// Newest first.
    pub async fn template_versions(
        &self,
        team: TeamId,
        name: &str,
    ) -> Result<Vec<TemplateVersion>> {
        let query =
            sql(VERSIONS).push(" WHERE team_id = $1 AND templates.name = $2 ORDER BY version DESC");
        self.all(query.bind(&team).text(name), read_version).await
    }

    pub async fn template_job(
        &self,
        team: TeamId,
        name: &str,
        version: u32,
    ) -> Result<Option<Submission>> {
        let query =
            sql("SELECT job FROM templates WHERE team_id = $1 AND name = $2 AND version = $3");
        self.first(query.bind(&team).text(name).bind(&version), |row| row.json("job")).await
    }

    /// False if someone else has just published that version. `folders` hold its stored files.
    pub async fn add_template(
        &self,
        team: TeamId,
        author: UserId,
        version: &TemplateVersion,
        job: &Submission,
        folders: &BTreeSet<String>,
    ) -> Result<bool> {
        let insert = sql(
            "INSERT INTO templates (team_id, name, version, note, author_id, published_at, job)
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
        )
        .bind(&team)
        .text(&version.name)
        .bind(&version.version)
        .text(&version.note)
        .bind(&author)
        .bind(&version.published_at)
        .json(job);
        let keep = |id: &String| retention::of_template(team, &version.name, version.version, id);
        match self.transact([insert].into_iter().chain(folders.iter().map(keep)).collect()).await {
            Err(error) if error.is_unique_violation() => Ok(false),
            added => added.map(|_| true),
        }
    }

    pub async fn delete_template(&self, team: TeamId, name: &str) -> Result<bool> {
        let delete = sql("DELETE FROM templates WHERE team_id = $1 AND name = $2");
        Ok(self.transact(vec![delete.bind(&team).text(name)]).await? > 0)
    }

    pub async fn add_share(
        &self,
        id: &str,
        team: TeamId,
        author: UserId,
        job: &Submission,
        folders: &BTreeSet<String>,
        now: Timestamp,
    ) -> Result<()> {
        let make_room = sql("DELETE FROM shares WHERE author_id = $1 AND id NOT IN
             (SELECT id FROM shares WHERE author_id = $1 ORDER BY shared_at DESC LIMIT $2)");
        let insert = sql("INSERT INTO shares (id, team_id, author_id, shared_at, job)
             VALUES ($1, $2, $3, $4, $5)");
        let insert = insert.text(id).bind(&team).bind(&author).bind(&now).json(job);
        let mut statements = vec![make_room.bind(&author).bind(&(MOST_SHARES - 1)), insert];
        statements.extend(folders.iter().map(|folder| retention::of_share(id, folder)));
        self.transact(statements).await.map(drop)
    }

    pub async fn share(&self, id: &str) -> Result<Option<Share>> {
        let query = sql("SELECT team_id, author_id, users.name AS author, shared_at, job
             FROM shares JOIN users ON users.id = author_id WHERE shares.id = $1");
        self.first(query.text(id), |row| {
            let (author, shared_at) = (row.get("author")?, row.get("shared_at")?);
            let shared = SharedJob { author, shared_at, job: row.json("job")? };
            Ok(Share { team: row.get("team_id")?, author: row.get("author_id")?, shared })
        })
        .await
    }

    pub async fn delete_share(&self, id: &str) -> Result<()> {
        self.transact(vec![sql("DELETE FROM shares WHERE id = $1").text(id)]).await.map(drop)
    }
}

fn read_version(row: &Row) -> Result<TemplateVersion> {
    Ok(TemplateVersion {
        team: row.get("team")?,
        name: row.get("name")?,
        version: row.get("version")?,
        note: row.get("note")?,
        author: row.get("author")?,
        published_at: row.get("published_at")?,
    })
}
