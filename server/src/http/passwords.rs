//! Changing a password, and having an admin reset it.

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use slotwise_api::{Link, PasswordChange, ProblemCode, SignInMethod};
use slotwise_units::UserName;

use super::cookies::Cookie;
use super::{Done, Noted, Shared, done, noted, people, sessions};
use crate::error::{Refusal, Result};
use crate::front::Caller;
use crate::store::{Account, TokenKind};

/// Set your password, and end your other sessions
#[utoipa::path(put, path = "/api/v1/me/password", operation_id = "set_password", tag = "sign-in", request_body = PasswordChange, responses((status = NO_CONTENT)))]
pub async fn change(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    Json(PasswordChange { current, new }): Json<PasswordChange>,
) -> Result<Done> {
    let name = &account.user.name;
    if account.user.sign_in == SignInMethod::Provider {
        return Err(has_provider(name));
    }
    let (current, stored) = (current.unwrap_or_default(), app.store.password(name).await?);
    if stored.is_some()
        && !app.passwords.verify(name.as_str(), caller.address, current, stored).await?
    {
        return Err(Refusal::new(ProblemCode::Forbidden, "the current password is wrong"));
    }
    let hash = app.passwords.hash(name.as_str(), new).await?;
    app.store.set_password(account.id, &hash, Cookie::Session.read(&app, &headers)).await?;
    Ok(done("Set their password".to_owned()))
}

/// Make a link with which a user chooses a new password, once, within a day
#[utoipa::path(post, path = "/api/v1/users/{user}/reset-links", operation_id = "reset_link", tag = "sign-in", params(("user" = String, Path)), responses((status = OK, body = Link)))]
pub async fn reset_link(
    State(app): Shared,
    Extension(admin): Extension<Account>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<UserName>,
) -> Result<Noted<Link>> {
    let holder = people::named(&app, &name).await?;
    if holder.user.sign_in == SignInMethod::Provider && app.store.provider().await?.is_some() {
        return Err(has_provider(&name));
    }
    let link =
        sessions::one_time_link(&app, TokenKind::Reset, holder.id, admin.id, &caller.url).await?;
    Ok(noted(format!("Made a password reset link for {name}"), link))
}

/// With a password, they would keep their access after the provider had shut them out.
fn has_provider(user: &UserName) -> Refusal {
    Refusal::conflict(format!("{user} signs in with the provider, and so has no password here"))
}
