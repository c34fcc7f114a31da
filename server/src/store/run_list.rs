//! Lists runs. Each filter has an index in the list's order, so a page is read from
//! the newest matching run on, and not from the whole history.

use slotwise_api::{RunFilter, RunPage, Status};
use slotwise_units::{PoolName, TeamName, UserId, UserName};

use super::runs::{SUMMARIES, read_head};
use super::{Result, Statement, Store, sql};

const PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1000;
/// A search that suits more names than this fills its page sooner by reading from the newest run.
const FEW_NAMES: u32 = 200;

impl Store {
    /// With `member`, only the runs of that user's teams.
    pub async fn runs(&self, filter: &RunFilter, member: Option<UserId>) -> Result<RunPage> {
        let limit = filter.limit.unwrap_or(PAGE).clamp(1, LARGEST_PAGE);
        let search = filter.search.as_deref().map(str::trim).filter(|text| !text.is_empty());
        let names = match search {
            Some(text) => self.few_names(text).await?,
            None => None,
        };
        if names.as_ref().is_some_and(Vec::is_empty) {
            return Ok(RunPage { runs: Vec::new(), next: None });
        }

        let query = sql(SUMMARIES).push(" AND runs.run_key IN (");
        let query = matching(query, filter, member, names)
            .push_with(
                // The id, from columns that the index of names has.
                " AND lower(name || '-' || number) LIKE ? ESCAPE '!'",
                search.map(|text| format!("%{}%", escaped(text))).as_ref(),
            )
            .push_with(
                " AND runs.run_key < (SELECT run_key FROM runs WHERE id = ?
                     UNION ALL SELECT run_key FROM deleted_runs WHERE id = ?)",
                filter.before.as_ref(),
            )
            .push(if filter.label.is_some() { " ORDER BY run_labels" } else { " ORDER BY runs" })
            // One more than was asked for tells whether there is another page.
            .push_with(".run_key DESC LIMIT ?) ORDER BY runs.run_key DESC", Some(&(limit + 1)));
        let mut runs = self.all(query, |row| Ok(read_head(row)?.summary)).await?;
        let more = runs.len() > limit as usize;
        runs.truncate(limit as usize);
        Ok(RunPage { next: runs.last().filter(|_| more).map(|run| run.id.clone()), runs })
    }

    /// The names of all runs whose id may contain `text`, unless they are many.
    async fn few_names(&self, text: &str) -> Result<Option<Vec<String>>> {
        // An id is a name, a hyphen and a number, so digits alone may be in that of any name.
        let stem = text.trim_end_matches(|c: char| c.is_ascii_digit());
        if stem.is_empty() {
            return Ok(None);
        }
        let query = sql("SELECT name FROM run_names WHERE lower(name) LIKE $1 ESCAPE '!'")
            .text(&format!("%{}%", escaped(text)))
            .push_with(
                " OR lower(name) LIKE ? ESCAPE '!'",
                stem.strip_suffix('-').map(|end| format!("%{}", escaped(end))).as_ref(),
            )
            .push_with(" LIMIT ?", Some(&(FEW_NAMES + 1)));
        let names = self.all(query, |row| row.get("name")).await?;
        Ok((names.len() <= FEW_NAMES as usize).then_some(names))
    }
}

/// Appends a query for the keys of the runs that pass the filters which have an index.
///
/// SQLite keeps no statistics, and might read all of a user's runs to find the few that are
/// running. So the filters are ranked by how few runs each is likely to leave, and all but the
/// first are written as expressions, which no index serves.
fn matching(
    query: Statement,
    filter: &RunFilter,
    member: Option<UserId>,
    names: Option<Vec<String>>,
) -> Statement {
    const TEXT: &str = " || ''";
    const NUMBER: &str = " + 0";
    let join = " JOIN run_labels ON run_labels.run_key = runs.run_key AND label = ?";
    let mut query = query
        .push("SELECT runs.run_key FROM runs")
        .push_with(join, filter.label.as_ref())
        .push(" WHERE 1 = 1");
    let mut is_first = filter.label.is_none();
    let mut and = |query: Statement, column, unindexed| {
        let suffix = if std::mem::take(&mut is_first) { "" } else { unindexed };
        query.push(" AND ").push(column).push(suffix)
    };

    let status = |among: &[Status]| Some(filter.status.filter(|it| among.contains(it))?.as_str());
    if let Some(status) = status(&[Status::Pending, Status::Running]) {
        query = and(query, "status", TEXT).push_with(" = ?", Some(&status.to_owned()));
    }
    if let Some(names) = names {
        let add = |query: Statement, name| query.push_with("?, ", Some(name));
        query = names.iter().fold(and(query, "name", TEXT).push(" IN ("), add).push("NULL)");
    }
    let named = [
        ("name", TEXT, " = ?", filter.name.as_deref()),
        (
            "user_id",
            NUMBER,
            " = (SELECT id FROM users WHERE name = ?)",
            filter.user.as_ref().map(UserName::as_str),
        ),
        ("status", TEXT, " = ?", status(&[Status::Failed, Status::Canceled])),
        (
            "team_id",
            NUMBER,
            " = (SELECT id FROM teams WHERE name = ?)",
            filter.team.as_ref().map(TeamName::as_str),
        ),
    ];
    for (column, unindexed, test, value) in named {
        if let Some(value) = value {
            query = and(query, column, unindexed).push_with(test, Some(&value.to_owned()));
        }
    }
    if member.is_some() {
        let teams = " IN (SELECT team_id FROM memberships WHERE user_id = ?)";
        query = and(query, "team_id", NUMBER).push_with(teams, member.as_ref());
    }
    let pool = filter.pool.as_ref().map(PoolName::as_str);
    let broad = [("status", status(&[Status::Completed])), ("pool", pool)];
    for (column, value) in broad {
        if let Some(value) = value {
            query = and(query, column, TEXT).push_with(" = ?", Some(&value.to_owned()));
        }
    }
    query
}

/// For `LIKE … ESCAPE '!'`, so that nothing in `text` is a wildcard.
fn escaped(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_").to_lowercase()
}
