//! The ledger's three tables: live holdings, final lines, and their sums by day.

use slotwise_plan::{Amounts, Rates};
use slotwise_units::{Accrued, AttemptId, Day, Money, RunKey, Timestamp};

use super::{Result, Row, Statement, Store, sql};
use crate::ledger::export::RunFacts;
use crate::ledger::report::Names;
use crate::ledger::{Activity, Holding, Line, Payer, Scope, Sums, Tariff, Tenancy, Used};

const CHOSEN_DAYS: &str =
    "WITH chosen AS (SELECT * FROM usage_days AS entry WHERE day >= $1 AND day <= $2";

/// The cost is summed in three parts, none of which can overflow.
const SUMS: &str = "
    CAST(SUM(cost / 1000000) AS BIGINT), CAST(SUM(cost % 1000000) AS BIGINT), CAST(SUM(cost_rest) AS BIGINT),
    CAST(SUM(gpu_held) AS BIGINT), CAST(SUM(gpu_measured) AS BIGINT), CAST(SUM(gpu_busy) AS BIGINT)";

fn days(from: Day, to: Day) -> Statement {
    sql(CHOSEN_DAYS).bind(&from).bind(&to)
}

pub(super) fn hold(holding: &Holding) -> Statement {
    sql("INSERT INTO holdings (run_key, task, replica, number, record)")
        .row("ON CONFLICT (run_key, task, replica, number) DO UPDATE SET record = excluded.record")
        .attempt(holding.tenancy.attempt)
        .json(holding)
}

pub(super) fn settle(attempt: AttemptId, lines: &[Line]) -> Vec<Statement> {
    let release = sql(
        "DELETE FROM holdings WHERE run_key = $1 AND task = $2 AND replica = $3 AND number = $4",
    );
    let entries = lines.iter().flat_map(|line| [add_line(line), add_to_day(line)]);
    entries.chain([release.attempt(attempt)]).collect()
}

fn add_line(Line { tenancy, tariff, since, until, activity }: &Line) -> Statement {
    sql("INSERT INTO ledger (run_key, task, replica, number, since, until, task_name, team_id, user_id,
                             pool, platform, currency, gpu_hour, cpu_hour, memory_gib_hour, gpu_millis,
                             cpu_millis, memory_bytes, gpu_measured, gpu_busy)")
    .row("")
    .attempt(tenancy.attempt)
    .bind(since)
    .bind(until)
    .text(&tenancy.task)
    .payer(&tenancy.payer)
    .bind(&tariff.platform)
    .text(&tariff.currency)
    .bind(&tariff.rates.map(|rates| rates.gpu_hour))
    .bind(&tariff.rates.map(|rates| rates.cpu_hour))
    .bind(&tariff.rates.map(|rates| rates.memory_gib_hour))
    .bind(&tenancy.held.gpus)
    .bind(&tenancy.held.cpu)
    .bind(&tenancy.held.memory)
    .bind(&activity.measured)
    .bind(&activity.busy)
}

fn add_to_day(line: &Line) -> Statement {
    let used = line.used();
    let (currency, cost) = used.cost.unwrap_or_default();
    let (cost, rest) = cost.parts();
    // The cost saturates: an absurd rate must not overflow the column and so stop every commit.
    sql("INSERT INTO usage_days AS kept (day, team_id, user_id, pool, platform, currency, cost, cost_rest,
                                        gpu_held, gpu_measured, gpu_busy)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
         ON CONFLICT (day, team_id, user_id, pool, platform, currency) DO UPDATE
         SET cost = CASE WHEN kept.cost > $12 - $7 THEN $12 ELSE kept.cost + $7 END,
             cost_rest = kept.cost_rest + $8, gpu_held = kept.gpu_held + $9,
             gpu_measured = kept.gpu_measured + $10, gpu_busy = kept.gpu_busy + $11")
    .bind(&Day::of(line.since))
    .payer(&line.tenancy.payer)
    .bind(&line.tariff.platform)
    .text(&currency)
    .bind(&cost)
    .bind(&rest)
    .bind(&used.held)
    .bind(&used.activity.measured)
    .bind(&used.activity.busy)
    .bind(&u64::MAX)
}

impl Statement {
    fn payer(self, payer: &Payer) -> Self {
        self.bind(&payer.team).bind(&payer.user).bind(&payer.pool)
    }

    /// All of a scope but its period, for the table that is called `entry`.
    fn within(self, scope: &Scope) -> Self {
        let teams = self.push(" AND entry.team_id IN (NULL");
        (scope.teams.iter().fold(teams, |query, team| query.push_with(", ?", Some(team))).push(")"))
            .push_with(" AND entry.user_id = ?", scope.user.as_ref())
            .push_with(" AND entry.pool = ?", scope.pool.as_ref())
            .push_with(" AND entry.platform = ?", scope.platform.as_ref())
    }
}

impl Store {
    /// For the month that `now` is in.
    pub async fn open_books(&self, now: Timestamp) -> Result<Sums> {
        let today = Day::of(now);
        self.sums(days(today.first_of_month(), today.first_of_next_month().earlier(1))).await
    }

    pub async fn usage(&self, scope: &Scope) -> Result<Sums> {
        self.sums(days(scope.from, scope.to).within(scope)).await
    }

    /// In one statement, so that an attempt that ends meanwhile is neither missed nor counted twice.
    async fn sums(&self, chosen: Statement) -> Result<Sums> {
        let query = chosen
            .push(
                ") SELECT 'live' AS kind, record, 0 AS day, 0 AS team_id, 0 AS user_id, '' AS pool,
                 '' AS platform, '' AS currency, 0 AS units, 0 AS micros, 0 AS rest, 0 AS gpu_held,
                 0 AS gpu_measured, 0 AS gpu_busy FROM holdings
             UNION ALL SELECT 'day', '', day, 0, 0, '', '', currency,",
            )
            .push(SUMS)
            .push(
                " FROM chosen GROUP BY day, currency
             UNION ALL SELECT 'payer', '', 0, team_id, user_id, pool, platform, currency,",
            )
            .push(SUMS)
            .push(" FROM chosen GROUP BY team_id, user_id, pool, platform, currency");
        let mut sums = Sums::default();
        for row in &self.rows(query).await? {
            match row.get::<String>("kind")?.as_str() {
                "live" => sums.holdings.push(row.json("record")?),
                "day" => sums.by_day.push((row.get("day")?, read_used(row)?)),
                _ => sums.by_payer.push((read_payer(row)?, row.get("platform")?, read_used(row)?)),
            }
        }
        Ok(sums)
    }

    /// The lines of a run's ended attempts, and its live ones.
    pub async fn run_ledger(&self, run: RunKey) -> Result<(Vec<Line>, Vec<Holding>)> {
        let live = sql("SELECT record FROM holdings WHERE run_key = $1").bind(&run);
        let mut live: Vec<Holding> = self.all(live, |row| row.json("record")).await?;
        let lines = sql("SELECT * FROM ledger WHERE run_key = $1 ORDER BY task, replica, number");
        let lines = self.all(lines.bind(&run), read_line).await?;
        // One that ended between the two reads is in both.
        live.retain(|holding| {
            lines
                .binary_search_by_key(&holding.tenancy.attempt, |line| line.tenancy.attempt)
                .is_err()
        });
        Ok((lines, live))
    }

    pub async fn holdings_with_runs(&self) -> Result<Vec<(Holding, RunFacts)>> {
        let query = sql("SELECT holdings.record, id, name, labels
             FROM holdings JOIN runs ON runs.run_key = holdings.run_key
             ORDER BY holdings.run_key, task, replica, holdings.number");
        self.all(query, |row| Ok((row.json("record")?, read_run(row)?))).await
    }

    /// By time, and from the line after the one that `after` names.
    pub async fn ledger_page(
        &self,
        scope: &Scope,
        after: Option<(Timestamp, AttemptId)>,
        most: u32,
    ) -> Result<Vec<(Line, RunFacts)>> {
        let query = sql("SELECT entry.*, COALESCE(runs.id, gone.id) AS id, COALESCE(runs.name, gone.name) AS name,
                    COALESCE(runs.labels, gone.labels) AS labels
             FROM ledger AS entry LEFT JOIN runs ON runs.run_key = entry.run_key
             LEFT JOIN deleted_runs AS gone ON gone.run_key = entry.run_key WHERE since < $1")
        .bind(&scope.to.next().start());
        let query = match after {
            None => query.push(" AND since >= $2").bind(&scope.from.start()),
            Some((since, attempt)) => query
                .push(" AND (since, entry.run_key, task, replica, entry.number) > ($2, $3, $4, $5, $6)")
                .bind(&since)
                .attempt(attempt),
        };
        let order = " ORDER BY since, entry.run_key, task, replica, entry.number LIMIT ?";
        let query = query.within(scope).push_with(order, Some(&most));
        self.all(query, |row| Ok((read_line(row)?, read_run(row)?))).await
    }

    pub async fn names(&self) -> Result<Names> {
        let users = sql("SELECT id, name FROM users");
        let users = self.all(users, |row| Ok((row.get("id")?, row.get("name")?))).await?;
        let teams = self.teams().await?.into_iter().map(|team| (team.id, team.name));
        Ok(Names { teams: teams.collect(), users: users.into_iter().collect() })
    }
}

fn read_payer(row: &Row) -> Result<Payer> {
    Ok(Payer { team: row.get("team_id")?, user: row.get("user_id")?, pool: row.get("pool")? })
}

fn read_activity(row: &Row) -> Result<Activity> {
    Ok(Activity { measured: row.get("gpu_measured")?, busy: row.get("gpu_busy")? })
}

fn read_run(row: &Row) -> Result<RunFacts> {
    Ok(RunFacts { id: row.get("id")?, name: row.get("name")?, labels: row.json("labels")? })
}

fn read_used(row: &Row) -> Result<Used> {
    let currency: String = row.get("currency")?;
    let units = Money::from_micros(1_000_000).scaled(row.get("units")?, 1);
    let cost = Accrued::from_parts(units + row.get("micros")?, row.get("rest")?);
    Ok(Used {
        cost: Some((currency, cost)).filter(|priced| *priced != Default::default()),
        held: row.get("gpu_held")?,
        activity: read_activity(row)?,
    })
}

fn read_line(row: &Row) -> Result<Line> {
    let attempt = AttemptId {
        run: row.get("run_key")?,
        task: row.get("task")?,
        replica: row.get("replica")?,
        number: row.get("number")?,
    };
    let held = Amounts {
        gpus: row.get("gpu_millis")?,
        cpu: row.get("cpu_millis")?,
        memory: row.get("memory_bytes")?,
        ..Amounts::default()
    };
    let rates = match (row.get("gpu_hour")?, row.get("cpu_hour")?, row.get("memory_gib_hour")?) {
        (Some(gpu_hour), Some(cpu_hour), Some(memory_gib_hour)) => {
            Some(Rates { gpu_hour, cpu_hour, memory_gib_hour })
        }
        _ => None,
    };
    Ok(Line {
        tenancy: Tenancy { attempt, task: row.get("task_name")?, payer: read_payer(row)?, held },
        tariff: Tariff { platform: row.get("platform")?, currency: row.get("currency")?, rates },
        since: row.get("since")?,
        until: row.get("until")?,
        activity: read_activity(row)?,
    })
}
