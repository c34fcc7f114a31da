//! Signing a browser in and out.

use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use slotwise_api::{Link, NewSignInLink, SignIn, SignInMethod, User};
use slotwise_units::{Seconds, UserId, UserName};

use super::cookies::{Cookie, SetCookie};
use super::people::subject;
use super::{Audit, Noted, Shared, access, noted};
use crate::app::App;
use crate::clock;
use crate::error::Result;
use crate::front::Caller;
use crate::store::{Account, Token, TokenKind};

const LINK_LIFE: Seconds = Seconds::days(1);
const SESSION_LIFE: Seconds = Seconds::days(30);
/// Short, because the provider is asked about someone only as they sign in.
const PROVIDER_SESSION_LIFE: Seconds = Seconds::days(1);

/// Exchange a name and password, or an API token, for a session cookie
#[utoipa::path(post, path = "/api/v1/session", tag = "sign-in", request_body = SignIn, responses((status = OK, body = User)))]
pub async fn sign_in(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Json(request): Json<SignIn>,
) -> Result<Response> {
    let (means, claimed, outcome) = match request {
        SignIn::Token { token } => {
            ("an API token", None, by_token(&app, &caller, token.trim()).await)
        }
        SignIn::Password { name, password } => {
            // Only a name that exists is recorded: people do type their password in its place.
            let claimed = app.store.account_named(&name).await?.map(|found| found.user.name);
            ("a password", claimed, by_password(&app, &caller, &name, password).await)
        }
    };
    Ok(match outcome {
        Ok((cookie, user)) => {
            let entry = Audit::note(format!("Signed in with {means}")).by(Some(user.name.clone()));
            (cookie, Extension(entry), Json(user)).into_response()
        }
        Err(refusal) => {
            let entry = Audit::note(format!("Failed to sign in with {means}: {refusal}"));
            (Extension(entry.by(claimed)), refusal).into_response()
        }
    })
}

async fn by_token(app: &App, caller: &Caller, token: &str) -> Result<(SetCookie, User)> {
    let account = access::holder(app, TokenKind::Api, token).await?;
    Ok((start(app, caller, &account, Some(token.to_owned())).await?, account.user))
}

async fn by_password(
    app: &App,
    caller: &Caller,
    name: &UserName,
    password: String,
) -> Result<(SetCookie, User)> {
    let stored = app.store.password(name).await?;
    if app.passwords.verify(name.as_str(), caller.address, password, stored.clone()).await?
        && let Some(account) = app.store.account_named(name).await?
    {
        let cookie = start(app, caller, &account, None).await?;
        // A password that was replaced while it was being checked must not leave a session.
        if app.store.password(name).await? == stored {
            return Ok((cookie, account.user));
        }
    }
    Err(access::sign_in_needed("the name or the password is wrong"))
}

/// End the browser's session
#[utoipa::path(delete, path = "/api/v1/session", tag = "sign-in", responses((status = NO_CONTENT)))]
pub async fn sign_out(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
) -> Result<(StatusCode, SetCookie, Extension<Audit>)> {
    let mut entry = Audit::NOTHING;
    if let Some(session) = Cookie::Session.read(&app, &headers)
        && let Some(account) = Account::holding(&app.store, TokenKind::Session, session).await?
    {
        app.store.revoke_token(TokenKind::Session, session).await?;
        entry = Audit::note("Signed out").by(Some(account.user.name));
    }
    Ok((StatusCode::NO_CONTENT, Cookie::Session.clear(&app, &caller), Extension(entry)))
}

/// Make a link that signs a browser in, once
#[utoipa::path(post, path = "/api/v1/sign-in-links", tag = "sign-in", request_body = NewSignInLink, responses((status = OK, body = Link)))]
pub async fn create_link(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Extension(caller): Extension<Caller>,
    Json(request): Json<NewSignInLink>,
) -> Result<Noted<Link>> {
    let holder = subject(&app, &account, request.user).await?;
    let link = one_time_link(&app, TokenKind::Link, holder.id, account.id, &caller.url).await?;
    Ok(noted(format!("Made a sign-in link for {}", holder.user.name), link))
}

/// A link that signs `user` in, or of the kind `Reset` lets them choose a password.
pub async fn one_time_link(
    app: &App,
    kind: TokenKind,
    user: UserId,
    maker: UserId,
    url: &str,
) -> Result<Link> {
    let now = clock::now();
    let expires_at = now + LINK_LIFE;
    let token = Token { expires_at: Some(expires_at), maker, ..Token::new(kind, user) };
    app.store.add_token(&token, now).await?;
    let page = if kind == TokenKind::Reset { "welcome" } else { "sign-in" };
    Ok(Link { url: format!("{url}/{page}/{}", token.secret), expires_at })
}

/// With the query `account`, it leads to the page where a password is chosen.
pub async fn follow_link(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Path(code): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response> {
    let onwards = Redirect::to(if query.as_deref() == Some("account") { "/account" } else { "/" });
    if let Some(account) = Account::holding(&app.store, TokenKind::Link, &code).await?
        && app.store.revoke_token(TokenKind::Link, &code).await?
    {
        let cookie = start(&app, &caller, &account, None).await?;
        let entry = Audit::note("Signed in with a link").by(Some(account.user.name));
        return Ok((cookie, Extension(entry), onwards).into_response());
    }
    // People click the link in their terminal again, from the browser that it signed in.
    if access::signed_in(&app, &headers).await.is_ok() {
        return Ok(onwards.into_response());
    }
    let entry = Audit::note("Failed to sign in with a link that was used or had expired").refused();
    Ok((Extension(entry), Redirect::to("/sign-in?failed=link")).into_response())
}

/// The session ends with `parent`, if it is made from an API token.
pub async fn start(
    app: &App,
    caller: &Caller,
    account: &Account,
    parent: Option<String>,
) -> Result<SetCookie> {
    let now = clock::now();
    let life = match account.user.sign_in {
        SignInMethod::Provider => PROVIDER_SESSION_LIFE,
        SignInMethod::Password | SignInMethod::Link => SESSION_LIFE,
    };
    let token = Token {
        parent,
        expires_at: Some(now + life),
        ..Token::new(TokenKind::Session, account.id)
    };
    app.store.add_token(&token, now).await?;
    Ok(Cookie::Session.set(app, caller, &token.secret, life))
}
