//! Users.

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use slotwise_api::{FIRST_ADMIN, Removal, User, UserSettings};
use slotwise_units::UserName;

use super::{Done, Noted, Shared, done, noted};
use crate::app::{App, DEFAULT_NAME};
use crate::clock;
use crate::error::{Refusal, Result, check_name};
use crate::store::Account;

const MAX_TEAMS: usize = 200;

/// The signed-in user
#[utoipa::path(get, path = "/api/v1/me", tag = "people", responses((status = OK, body = User)))]
pub async fn me(Extension(account): Extension<Account>) -> Json<User> {
    Json(account.user)
}

/// All users, with those who have been removed
#[utoipa::path(get, path = "/api/v1/users", tag = "people", responses((status = OK, body = Vec<User>)))]
pub async fn users(State(app): Shared) -> Result<Json<Vec<User>>> {
    Ok(Json(app.store.accounts().await?.into_iter().map(|account| account.user).collect()))
}

/// Create or change a user
#[utoipa::path(put, path = "/api/v1/users/{user}", tag = "people", params(("user" = String, Path)), request_body = UserSettings, responses((status = OK, body = User)))]
pub async fn set_user(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(name): Path<UserName>,
    Json(mut settings): Json<UserSettings>,
) -> Result<Noted<User>> {
    check(&name, &settings)?;
    if settings.admin == Some(false) {
        check_dispensable(&name, &account, "stop being an admin")?;
    }
    let before = app.store.account_named(&name).await?;
    let verb = match &before {
        Some(before) if before.user.removed_at.is_none() => "Changed",
        Some(_) => "Brought back",
        None => "Added",
    };
    if before.is_none() {
        settings.teams.get_or_insert_with(|| vec![DEFAULT_NAME.into()]);
    }
    app.store.set_user(&name, &settings).await?;
    if settings.admin == Some(false) {
        revoke_join_tokens(&app, name.clone()).await?;
    }
    app.share_teams().await?;
    let user = named(&app, &name).await?.user;
    Ok(noted(format!("{verb} {}", describe(&user)), user))
}

/// Remove a user. Their sessions, tokens and streams end at once, and their runs keep their name
#[utoipa::path(delete, path = "/api/v1/users/{user}", tag = "people", params(("user" = String, Path), Removal), responses((status = NO_CONTENT)))]
pub async fn remove_user(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(name): Path<UserName>,
    Query(Removal { cancel_runs }): Query<Removal>,
) -> Result<Done> {
    check_dispensable(&name, &account, "be removed")?;
    let user = named(&app, &name).await?.id;
    app.store.remove_user(user, clock::now()).await?;
    revoke_join_tokens(&app, name.clone()).await?;
    if !cancel_runs {
        return Ok(done(format!("Removed {name}")));
    }
    app.control.call(move |control, now| control.cancel_all_of(user, now)).await?;
    Ok(done(format!("Removed {name}, and canceled their runs")))
}

async fn revoke_join_tokens(app: &App, maker: UserName) -> Result<()> {
    app.control.call(move |control, _| control.revoke_join_tokens_of(&maker)).await
}

fn check(name: &UserName, settings: &UserSettings) -> Result<()> {
    check_name("user", name.as_str())?;
    let teams = settings.teams.as_deref().unwrap_or_default();
    if teams.len() > MAX_TEAMS {
        return Err(Refusal::invalid(format!("at most {MAX_TEAMS} teams can be named at once")));
    }
    teams.iter().try_for_each(|team| check_name("team", team.as_str()))?;
    let mut mapped = settings.unix_account.iter().filter(|name| !name.is_empty());
    mapped.try_for_each(|name| check_name("Unix account", name))
}

/// There is always an admin, however requests race, because one of them cannot be touched.
fn check_dispensable(name: &UserName, caller: &Account, change: &str) -> Result<()> {
    if name.as_str() == FIRST_ADMIN {
        return Err(Refusal::conflict(format!(
            "`{FIRST_ADMIN}` cannot {change}: it is the way back in for whoever has the data folder"
        )));
    }
    if *name == caller.user.name {
        return Err(Refusal::conflict(format!(
            "you cannot {change} by your own hand; another admin can do it"
        )));
    }
    Ok(())
}

/// `ada: admin, lead of vision, Unix account ada`
fn describe(user: &User) -> String {
    let mut facts = Vec::from_iter(user.admin.then(|| "admin".to_owned()));
    facts.extend(user.teams.iter().map(|team| format!("{} of {}", team.role, team.name)));
    facts.extend(user.teams.is_empty().then(|| "in no team".to_owned()));
    facts.extend(user.unix_account.iter().map(|account| format!("Unix account {account}")));
    format!("{}: {}", user.name, facts.join(", "))
}

/// The user whom a token or a link is for: the caller, unless an admin names another.
pub async fn subject(app: &App, caller: &Account, other: Option<UserName>) -> Result<Account> {
    let Some(other) = other.filter(|other| *other != caller.user.name) else {
        return Ok(caller.clone());
    };
    caller.require_admin()?;
    named(app, &other).await
}

/// One who has not been removed.
pub async fn named(app: &App, name: &UserName) -> Result<Account> {
    let found = app.store.account_named(name).await?;
    let present = found.filter(|account| account.user.removed_at.is_none());
    present.ok_or_else(|| Refusal::not_found("user", name))
}
