//! `slotwise login`: a terminal shows a code, and someone who is signed in approves it.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use slotwise_api::{IssuedToken, LoginClaim, LoginRequest, NewLogin, StartedLogin};
use slotwise_units::Seconds;

use super::{Audit, Done, Noted, Shared, done, tokens};
use crate::clock;
use crate::error::{Refusal, Result, check_name};
use crate::front::Caller;
use crate::store::{Account, TokenKind};

const TOKEN_LIFE: Seconds = Seconds::days(90);
/// Leaves room in the token's name for the code.
const LONGEST_HOST: usize = 40;

/// Ask for an API token, to be approved in a browser
#[utoipa::path(post, path = "/api/v1/logins", operation_id = "start_login", tag = "sign-in", request_body = NewLogin, responses((status = OK, body = StartedLogin)))]
pub async fn start(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Json(NewLogin { mut host }): Json<NewLogin>,
) -> Result<Noted<StartedLogin>> {
    check_name("host", &host)?;
    host.truncate(LONGEST_HOST);
    let (LoginRequest { code, expires_at, .. }, secret) =
        app.logins.start(host, caller.address, clock::now())?;
    let url = format!("{}/login?code={code}", caller.url);
    Ok((Extension(Audit::NOTHING), Json(StartedLogin { code, secret, url, expires_at })))
}

/// Fetch the token of an approved login, once. The answer is null while it waits
#[utoipa::path(post, path = "/api/v1/logins/{code}/token", operation_id = "claim_login", tag = "sign-in", params(("code" = String, Path)), request_body = LoginClaim, responses((status = OK, body = Option<IssuedToken>)))]
pub async fn claim(
    State(app): Shared,
    Path(code): Path<String>,
    Json(LoginClaim { secret }): Json<LoginClaim>,
) -> Result<Noted<Option<IssuedToken>>> {
    Ok((Extension(Audit::NOTHING), Json(app.logins.claim(&code, &secret, clock::now())?)))
}

/// Where a waiting login comes from
#[utoipa::path(get, path = "/api/v1/logins/{code}", operation_id = "login", tag = "sign-in", params(("code" = String, Path)), responses((status = OK, body = LoginRequest)))]
pub async fn show(State(app): Shared, Path(code): Path<String>) -> Result<Json<LoginRequest>> {
    app.logins.find(&code, clock::now()).map(Json)
}

/// Give a waiting terminal a token of yours, for 90 days
#[utoipa::path(put, path = "/api/v1/logins/{code}", operation_id = "approve_login", tag = "sign-in", params(("code" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn approve(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(code): Path<String>,
) -> Result<Done> {
    let login = app.logins.find(&code, clock::now())?;
    let name = format!("{}-{}", login.host, login.code);
    let token = tokens::issue(&app, &account, &account, &name, Some(TOKEN_LIFE)).await?;
    if !app.logins.approve(&login, token.clone()) {
        app.store.revoke_token(TokenKind::Api, &token.token).await?;
        return Err(Refusal::conflict("someone else has just answered that code"));
    }
    let from = login.address.unwrap_or_default();
    Ok(done(format!("Signed in a terminal at {from}, with API token {name}")))
}

/// Turn a waiting terminal away
#[utoipa::path(delete, path = "/api/v1/logins/{code}", operation_id = "deny_login", tag = "sign-in", params(("code" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn deny(State(app): Shared, Path(code): Path<String>) -> Result<Done> {
    let login = app.logins.find(&code, clock::now())?;
    app.logins.deny(&login);
    let from = login.address.unwrap_or_default();
    Ok(done(format!("Denied a terminal on {} at {from}", login.host)))
}
