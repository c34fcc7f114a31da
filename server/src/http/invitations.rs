//! A lead's side of invitations. The invitee's is in `welcome`.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use slotwise_api::{Invitation, Link, NewInvitation, Role};
use slotwise_units::{Seconds, TeamName};

use super::{Done, Noted, Shared, done, noted};
use crate::clock;
use crate::error::{Refusal, Result};
use crate::front::Caller;
use crate::secrets::{new_id, new_token};
use crate::store::Account;

const LIFE: Seconds = Seconds::days(7);
const MAX_OPEN: usize = 200;
const LONGEST_INVITEE: usize = 100;

/// A team's open invitations, without their links
#[utoipa::path(get, path = "/api/v1/teams/{team}/invitations", operation_id = "invitations", tag = "teams", params(("team" = String, Path)), responses((status = OK, body = Vec<Invitation>)))]
pub async fn list(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(team): Path<TeamName>,
) -> Result<Json<Vec<Invitation>>> {
    let team = app.team(&team, &account, Role::Lead).await?;
    Ok(Json(app.store.invitations(team.id, clock::now()).await?))
}

/// Make a link with which one person joins a team, within a week
#[utoipa::path(post, path = "/api/v1/teams/{team}/invitations", operation_id = "invite", tag = "teams", params(("team" = String, Path)), request_body = NewInvitation, responses((status = CREATED, body = Link)))]
pub async fn create(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Extension(caller): Extension<Caller>,
    Path(team): Path<TeamName>,
    Json(NewInvitation { invitee, role }): Json<NewInvitation>,
) -> Result<(StatusCode, Noted<Link>)> {
    let (team, now) = (app.team(&team, &account, Role::Lead).await?, clock::now());
    let invitee = invitee.trim().to_owned();
    if !(1..=LONGEST_INVITEE).contains(&invitee.chars().count())
        || invitee.contains(char::is_control)
    {
        return Err(Refusal::invalid(format!(
            "say whom the invitation is for, in one line of at most {LONGEST_INVITEE} characters"
        )));
    }
    if app.store.invitations(team.id, now).await?.len() >= MAX_OPEN {
        return Err(Refusal::conflict(format!(
            "the limit is {MAX_OPEN} open invitations; withdraw one first"
        )));
    }
    let note = format!("Invited {invitee} to {} as a {role}", team.name);
    let (code, inviter, expires_at) = (new_token("swi"), account.user.name, now + LIFE);
    let invitation =
        Invitation { id: new_id(), team: team.name, role, invitee, inviter, expires_at };
    app.store.add_invitation(&invitation, &code, now).await?;
    let link = Link { url: format!("{}/welcome/{code}", caller.url), expires_at };
    Ok((StatusCode::CREATED, noted(note, link)))
}

/// Withdraw an invitation
#[utoipa::path(delete, path = "/api/v1/teams/{team}/invitations/{invitation}", operation_id = "withdraw_invitation", tag = "teams", params(("team" = String, Path), ("invitation" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn withdraw(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path((team, id)): Path<(TeamName, String)>,
) -> Result<Done> {
    let team = app.team(&team, &account, Role::Lead).await?;
    if !app.store.delete_invitation(team.id, &id).await? {
        return Err(Refusal::not_found("invitation", id));
    }
    Ok(done(format!("Withdrew an invitation to {}", team.name)))
}
