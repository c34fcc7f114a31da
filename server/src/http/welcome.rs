//! What the holder of an invitation or a reset link can do. The link's code is all that they need.

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use slotwise_api::{Acceptance, Invitation, ProblemCode, User, Welcome};
use slotwise_units::UserName;

use super::{Audit, Shared, access, people, sessions};
use crate::app::App;
use crate::clock;
use crate::error::{Refusal, Result, check_name};
use crate::front::Caller;
use crate::store::{Account, TokenKind};

/// What an invitation or a reset link is for. Asking does not use it up
#[utoipa::path(get, path = "/api/v1/welcome/{code}", operation_id = "welcome", tag = "sign-in", params(("code" = String, Path)), responses((status = OK, body = Welcome)))]
pub async fn show(State(app): Shared, Path(code): Path<String>) -> Result<Json<Welcome>> {
    find(&app, &code).await.map(Json)
}

/// Use an invitation or a reset link, and be signed in
#[utoipa::path(post, path = "/api/v1/welcome/{code}", operation_id = "accept_welcome", tag = "sign-in", params(("code" = String, Path)), request_body = Acceptance, responses((status = OK, body = User)))]
pub async fn accept(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path(code): Path<String>,
    headers: HeaderMap,
    Json(Acceptance { name, password }): Json<Acceptance>,
) -> Result<Response> {
    let welcome = match find(&app, &code).await {
        Ok(welcome) => welcome,
        Err(refusal) => {
            let entry = Audit::note("Tried an invitation or a reset link that is not valid");
            return Ok((Extension(entry), refusal).into_response());
        }
    };
    // Whoever is signed in already stays in the session that they have.
    let needs_session = name.is_some() || matches!(welcome, Welcome::Reset { .. });
    let password = password.unwrap_or_default();
    let (name, note) = match welcome {
        Welcome::Reset { user } => {
            reset(&app, &code, &user, password).await?;
            (user, "Chose a new password with a reset link".to_owned())
        }
        Welcome::Invitation(invitation) => {
            let name = match name {
                Some(name) => join_as_new(&app, &code, name, password).await?,
                None => {
                    join(&app, &code, &invitation, access::signed_in(&app, &headers).await?).await?
                }
            };
            let Invitation { team, role, inviter, invitee, .. } = invitation;
            (name, format!("Joined {team} as a {role}, by {inviter}'s invitation for {invitee}"))
        }
    };
    let account = people::named(&app, &name).await?;
    let cookie = match needs_session {
        true => Some(sessions::start(&app, &caller, &account, None).await?),
        false => None,
    };
    Ok((cookie, Extension(Audit::note(note).by(Some(name))), Json(account.user)).into_response())
}

async fn find(app: &App, code: &str) -> Result<Welcome> {
    let now = clock::now();
    if let Some(held) = app.store.token_holder(TokenKind::Reset, code, now).await?
        && let Some(account) = app.store.account(held.user).await?
    {
        return Ok(Welcome::Reset { user: account.user.name });
    }
    app.store.invitation(code, now).await?.map(Welcome::Invitation).ok_or_else(spent)
}

/// The link is used up last, so that a password that is refused costs nothing.
async fn reset(app: &App, code: &str, user: &UserName, password: String) -> Result<()> {
    let hash = app.passwords.hash(user.as_str(), password).await?;
    let id = people::named(app, user).await?.id;
    if !app.store.revoke_token(TokenKind::Reset, code).await? {
        return Err(spent());
    }
    Ok(app.store.set_password(id, &hash, None).await?)
}

async fn join_as_new(app: &App, code: &str, name: UserName, password: String) -> Result<UserName> {
    check_name("user", name.as_str())?;
    let hash = app.passwords.hash(name.as_str(), password).await?;
    if app.store.accept_as_new_user(code, &name, &hash, clock::now()).await? {
        return Ok(name);
    }
    find(app, code).await?;
    Err(Refusal::conflict(format!(
        "the name `{name}` is taken; choose another, or if it is yours, sign in first"
    )))
}

async fn join(
    app: &App,
    code: &str,
    invitation: &Invitation,
    account: Account,
) -> Result<UserName> {
    let user = account.user;
    // Often it is the lead, trying the link before they send it.
    let own = user.teams.iter().find(|team| team.name == invitation.team);
    if let Some(own) = own.filter(|own| own.role >= invitation.role) {
        return Err(Refusal::conflict(format!(
            "you are a {} of {} already, so the invitation has been left for someone else",
            own.role, own.name
        )));
    }
    if let Some(own) = own {
        super::teams::check_not_from_provider(app, own.id, &user.name).await?;
    }
    let joined = app.store.accept_as(code, &user.name, clock::now()).await?;
    joined.then_some(user.name).ok_or_else(spent)
}

fn spent() -> Refusal {
    let message = "this link has been used or withdrawn, or has expired; ask for a new one";
    Refusal::new(ProblemCode::Gone, message)
}
