//! Many rows to one insert, since a statement costs more than a row on either database.

use super::Statement;

/// An insert has this many rows or a smaller power of two, so that few need to be prepared.
const MOST_ROWS: usize = 16;

impl Statement {
    /// Makes the values of `INSERT INTO table (columns)` one row, for [`merged`]. `after` is what
    /// follows the rows. Where that updates a row, no two rows may have the same key.
    pub(super) fn row(self, after: &'static str) -> Self {
        Self { after_rows: Some(after), ..self }
    }
}

/// The rows go first, with the tables in the order of their first rows. The other statements follow
/// in their own order.
pub(super) fn merged(statements: impl Iterator<Item = Statement>) -> Vec<Statement> {
    let (mut tables, mut others) = (Vec::<Vec<Statement>>::new(), Vec::new());
    for statement in statements {
        if statement.after_rows.is_none() {
            others.push(statement);
        } else if let Some(rows) = tables.iter_mut().find(|rows| rows[0].sql == statement.sql) {
            rows.push(statement);
        } else {
            tables.push(vec![statement]);
        }
    }
    let mut inserts = Vec::new();
    for mut rows in tables.into_iter().map(Vec::into_iter) {
        while let Some(power) = rows.len().min(MOST_ROWS).checked_ilog2() {
            inserts.push(insert(rows.by_ref().take(1 << power).collect()));
        }
    }
    inserts.extend(others);
    inserts
}

fn insert(rows: Vec<Statement>) -> Statement {
    let Statement { sql: head, values, after_rows } = &rows[0];
    let tuple = |row| {
        let places = (1..=values.len()).map(|column| format!("${}", row * values.len() + column));
        format!("({})", places.collect::<Vec<_>>().join(", "))
    };
    let tuples: Vec<_> = (0..rows.len()).map(tuple).collect();
    let sql = format!("{head} VALUES {} {}", tuples.join(", "), after_rows.unwrap_or_default());
    Statement {
        sql,
        values: rows.into_iter().flat_map(|row| row.values).collect(),
        after_rows: None,
    }
}
