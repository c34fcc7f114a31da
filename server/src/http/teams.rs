//! Teams and their members.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use slotwise_api::{Member, MemberSettings, Role, Team};
use slotwise_units::{TeamId, TeamName, UserName};

use super::{Done, Shared, done};
use crate::app::App;
use crate::error::{Refusal, Result, check_name};
use crate::store::Account;

/// Your teams, or all of them for an admin
#[utoipa::path(get, path = "/api/v1/teams", operation_id = "teams", tag = "teams", responses((status = OK, body = Vec<Team>)))]
pub async fn list(
    State(app): Shared,
    Extension(account): Extension<Account>,
) -> Result<Json<Vec<Team>>> {
    let mut teams = app.store.teams().await?;
    teams.retain(|team| account.sees(team.id));
    Ok(Json(teams))
}

/// Create a team, if there is none of that name
#[utoipa::path(put, path = "/api/v1/teams/{team}", operation_id = "create_team", tag = "teams", params(("team" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn create(State(app): Shared, Path(team): Path<TeamName>) -> Result<Done> {
    app.add_teams(std::slice::from_ref(&team)).await?;
    Ok(done(format!("Created team {team}")))
}

/// A team's members
#[utoipa::path(get, path = "/api/v1/teams/{team}/members", tag = "teams", params(("team" = String, Path)), responses((status = OK, body = Vec<Member>)))]
pub async fn members(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(team): Path<TeamName>,
) -> Result<Json<Vec<Member>>> {
    let team = app.team(&team, &account, Role::Viewer).await?;
    Ok(Json(app.store.members(team.id).await?))
}

/// Add a user to a team, or change their role in it
#[utoipa::path(put, path = "/api/v1/teams/{team}/members/{user}", tag = "teams", params(("team" = String, Path), ("user" = String, Path)), request_body = MemberSettings, responses((status = NO_CONTENT)))]
pub async fn set_member(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path((team, user)): Path<(TeamName, UserName)>,
    Json(MemberSettings { role }): Json<MemberSettings>,
) -> Result<Done> {
    check_managed(&app, &account, &team, &user).await?;
    if !app.store.set_member(&team, &user, role).await? {
        return Err(Refusal::not_found("user", user));
    }
    Ok(done(format!("Made {user} a {role} of {team}")))
}

/// Take a user out of a team. Their runs stay the team's
#[utoipa::path(delete, path = "/api/v1/teams/{team}/members/{user}", tag = "teams", params(("team" = String, Path), ("user" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn remove_member(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path((team, user)): Path<(TeamName, UserName)>,
) -> Result<Done> {
    let id = check_managed(&app, &account, &team, &user).await?.id;
    if !app.store.remove_member(id, &user).await? {
        return Err(Refusal::not_found("member", user));
    }
    Ok(done(format!("Took {user} out of {team}")))
}

async fn check_managed(
    app: &App,
    account: &Account,
    team: &TeamName,
    user: &UserName,
) -> Result<Team> {
    let team = app.team(team, account, Role::Lead).await?;
    check_not_from_provider(app, team.id, user).await.map(|()| team)
}

/// A change to what the provider's groups give would be undone at the next sign-in.
pub async fn check_not_from_provider(app: &App, team: TeamId, user: &UserName) -> Result<()> {
    let members = app.store.members(team).await?;
    if members.iter().any(|member| member.name == *user && member.from_provider) {
        return Err(Refusal::conflict(format!(
            "{user} is in the team through a group at the sign-in provider; change it there"
        )));
    }
    Ok(())
}

impl App {
    /// A team in which `account` has at least `role`. One that they cannot see does not exist.
    pub async fn team(&self, name: &TeamName, account: &Account, role: Role) -> Result<Team> {
        let team = self.store.team_named(name).await?.filter(|team| account.sees(team.id));
        let team = team.ok_or_else(|| Refusal::not_found("team", name))?;
        account.require(team.id, role).map(|()| team)
    }

    /// Creates those that do not exist yet.
    pub async fn add_teams(&self, teams: &[TeamName]) -> Result<()> {
        teams.iter().try_for_each(|team| check_name("team", team.as_str()))?;
        self.store.add_teams(teams).await?;
        self.share_teams().await
    }
}
