//! Users.

use slotwise_api::{Membership, SignInMethod, User, UserSettings};
use slotwise_units::{Timestamp, UserId, UserName};

use super::teams::{join, new_team};
use super::tokens::end_those_of_former_admins;
use super::{Result, Row, Statement, Store, sql};
use crate::account::Account;

const ACCOUNTS: &str = "
    SELECT users.id, users.name, users.role, unix_account, last_seen_at, removed_at,
        CASE WHEN provider_identity IS NOT NULL THEN 'provider'
             WHEN password IS NOT NULL THEN 'password' ELSE 'link' END AS sign_in,
        teams.id AS team_id, teams.name AS team, memberships.role AS team_role
    FROM users
    LEFT JOIN memberships ON memberships.user_id = users.id
    LEFT JOIN teams ON teams.id = memberships.team_id
    WHERE 1 = 1";

const ADMIN: &str = "admin";

impl Store {
    /// Like the look-ups below, this includes those who have been removed.
    pub async fn accounts(&self) -> Result<Vec<Account>> {
        self.read_accounts("", None::<&UserId>).await
    }

    pub async fn account(&self, id: UserId) -> Result<Option<Account>> {
        Ok(self.read_accounts(" AND users.id = ?", Some(&id)).await?.pop())
    }

    pub async fn account_named(&self, name: &UserName) -> Result<Option<Account>> {
        Ok(self.read_accounts(" AND users.name = ?", Some(name)).await?.pop())
    }

    pub(super) async fn read_accounts(
        &self,
        condition: &'static str,
        value: Option<&impl sql::Column>,
    ) -> Result<Vec<Account>> {
        let query = sql(ACCOUNTS).push_with(condition, value).push(" ORDER BY users.id, position");
        let mut accounts: Vec<Account> = Vec::new();
        for row in self.rows(query).await? {
            let id = row.get("id")?;
            let mut account = match accounts.pop_if(|last| last.id == id) {
                Some(account) => account,
                None => Account::new(id, user_without_teams(&row)?),
            };
            if let Some(id) = row.get("team_id")? {
                let (name, role) = (row.get("team")?, row.word("team_role")?);
                account.user.teams.push(Membership { id, name, role });
            }
            accounts.push(account);
        }
        Ok(accounts)
    }

    /// Creates the user, or brings back one who was removed, then applies what `settings` states.
    pub async fn set_user(&self, name: &UserName, settings: &UserSettings) -> Result<()> {
        let mut statements = vec![
            sql("INSERT INTO users (id, name, role)
                 VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM users), $1, 'member')
                 ON CONFLICT (name) DO UPDATE SET removed_at = NULL")
            .bind(name),
        ];
        statements.extend(settings.admin.map(|admin| set_admin(name, admin)));
        if let Some(account) = &settings.unix_account {
            let update = sql("UPDATE users SET unix_account = NULLIF($2, '') WHERE name = $1");
            statements.push(update.bind(name).text(account));
        }
        if let Some(teams) = &settings.teams {
            let others = sql(
                "DELETE FROM memberships WHERE user_id = (SELECT id FROM users WHERE name = $1)",
            );
            let kept = " AND team_id NOT IN (SELECT id FROM teams WHERE name = ?)";
            statements.push(
                teams.iter().fold(others.bind(name), |all, team| all.push_with(kept, Some(team))),
            );
            // Backwards, so that a team that is named twice has its first place.
            for (position, team) in teams.iter().enumerate().rev() {
                let place = sql("UPDATE memberships SET position = $3
                     WHERE user_id = (SELECT id FROM users WHERE name = $1)
                       AND team_id = (SELECT id FROM teams WHERE name = $2)");
                statements.extend([
                    join(name, team, None),
                    place.bind(name).bind(team).bind(&(position as u64)),
                ]);
            }
            statements.splice(..0, teams.iter().map(new_team));
        }
        statements.push(end_those_of_former_admins());
        self.change_access(statements).await.map(drop)
    }

    /// Takes everything from them but their name, which their runs go on showing.
    pub async fn remove_user(&self, user: UserId, now: Timestamp) -> Result<()> {
        let of_user = |text| sql(text).bind(&user);
        let statements = vec![
            of_user("DELETE FROM tokens WHERE user_id = $1"),
            of_user("DELETE FROM invitations WHERE inviter_id = $1"),
            of_user("DELETE FROM credentials WHERE user_id = $1"),
            of_user("DELETE FROM memberships WHERE user_id = $1"),
            of_user(
                "UPDATE users SET role = 'member', password = NULL, unix_account = NULL,
                 removed_at = $2 WHERE id = $1",
            )
            .bind(&now),
            end_those_of_former_admins(),
        ];
        self.change_access(statements).await.map(drop)
    }

    /// For every transaction that may take access from someone, so that their open streams end.
    pub(super) async fn change_access(&self, statements: Vec<Statement>) -> Result<u64> {
        // A transaction goes on when its caller gives up, and so must the news of it.
        let store = self.clone();
        let change = tokio::spawn(async move {
            let changed = store.transact(statements).await;
            store.access_changes.send_replace(());
            changed
        });
        super::joined(change).await
    }

    /// Wakes after each change from now on that may have taken access from someone.
    pub fn watch_access(&self) -> tokio::sync::watch::Receiver<()> {
        self.access_changes.subscribe()
    }
}

/// Makes a user, unless a name differs from theirs only by case. More conditions can be appended.
pub(super) fn insert_user(
    now: Timestamp,
    name: &UserName,
    password: Option<&str>,
    provider_identity: Option<&str>,
) -> Statement {
    sql("INSERT INTO users (id, last_seen_at, name, role, password, provider_identity)
         SELECT (SELECT COALESCE(MAX(id), 0) + 1 FROM users), $1, $2, 'member', $3, $4
         WHERE NOT EXISTS (SELECT 1 FROM users WHERE LOWER(name) = LOWER($2))")
    .bind(&now)
    .bind(name)
    .bind(&password.map(str::to_owned))
    .bind(&provider_identity.map(str::to_owned))
}

pub(super) fn set_admin(name: &UserName, admin: bool) -> Statement {
    let role = if admin { ADMIN } else { "member" };
    sql("UPDATE users SET role = $2 WHERE name = $1 AND removed_at IS NULL").bind(name).text(role)
}

fn user_without_teams(row: &Row) -> Result<User> {
    Ok(User {
        name: row.get("name")?,
        admin: row.get::<String>("role")? == ADMIN,
        teams: Vec::new(),
        unix_account: row.get("unix_account")?,
        sign_in: row.word::<SignInMethod>("sign_in")?,
        last_seen_at: row.get("last_seen_at")?,
        removed_at: row.get("removed_at")?,
    })
}
