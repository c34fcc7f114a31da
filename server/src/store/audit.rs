//! The audit log. An entry never changes, and goes only for its age.

use slotwise_api::{AuditEntry, AuditFilter, AuditPage};

use super::{Result, Statement, Store, sql};

const PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1000;

/// It gets the next number, whatever id it has.
pub(super) fn add(entry: &AuditEntry) -> Statement {
    sql("INSERT INTO audit (id, happened_at, user_name, address, request, note, refused)
         VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM audit), $1, $2, $3, $4, $5, $6)")
    .bind(&entry.at)
    .bind(&entry.user)
    .bind(&entry.address)
    .bind(&entry.request)
    .bind(&entry.note)
    .bind(&entry.refused)
}

impl Store {
    pub async fn add_audit_entries(&self, entries: &[AuditEntry]) -> Result<()> {
        self.transact(entries.iter().map(add).collect()).await.map(drop)
    }

    pub async fn audit(&self, filter: &AuditFilter) -> Result<AuditPage> {
        let limit = filter.limit.unwrap_or(PAGE).clamp(1, LARGEST_PAGE);
        let pattern = filter.search.as_ref().map(|text| {
            format!("%{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_"))
        });
        let query = sql("SELECT * FROM audit WHERE 1 = 1")
            .push_with(" AND user_name = ?", filter.user.as_ref())
            .push_with(" AND refused = ?", filter.refused.as_ref())
            .push_with(" AND happened_at >= ?", filter.since.as_ref())
            .push_with(" AND id < ?", filter.before.as_ref())
            .push_with(
                " AND LOWER(note || ' ' || request || ' ' || COALESCE(address, ''))
                  LIKE LOWER(?) ESCAPE '!'",
                pattern.as_ref(),
            )
            .push_with(" ORDER BY id DESC LIMIT ?", Some(&(limit + 1)));
        let mut entries = self
            .all(query, |row| {
                Ok(AuditEntry {
                    id: row.get("id")?,
                    at: row.get("happened_at")?,
                    user: row.get("user_name")?,
                    address: row.get("address")?,
                    request: row.get("request")?,
                    note: row.get("note")?,
                    refused: row.get("refused")?,
                })
            })
            .await?;
        let more = entries.len() > limit as usize;
        entries.truncate(limit as usize);
        Ok(AuditPage { next: entries.last().filter(|_| more).map(|last| last.id), entries })
    }
}
