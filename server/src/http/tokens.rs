//! Personal API tokens.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use slotwise_api::{IssuedToken, NewToken, TokenHolder, TokenView};
use slotwise_units::Seconds;

use super::people::subject;
use super::{Done, Noted, Shared, done, noted};
use crate::app::App;
use crate::clock;
use crate::error::{Refusal, Result, check_name};
use crate::store::{Account, Token, TokenKind};

const MAX_TOKENS: usize = 100;
const LONGEST_LIFE: Seconds = Seconds::days(36_500);

/// Your API tokens
#[utoipa::path(get, path = "/api/v1/tokens", operation_id = "tokens", tag = "people", params(TokenHolder), responses((status = OK, body = Vec<TokenView>)))]
pub async fn list(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Query(TokenHolder { user }): Query<TokenHolder>,
) -> Result<Json<Vec<TokenView>>> {
    let holder = subject(&app, &account, user).await?;
    Ok(Json(app.store.api_tokens(holder.id, clock::now()).await?))
}

/// Make an API token
#[utoipa::path(post, path = "/api/v1/tokens", operation_id = "create_token", tag = "people", request_body = NewToken, responses((status = CREATED, body = IssuedToken)))]
pub async fn create(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Json(NewToken { name, user, expires_in_s }): Json<NewToken>,
) -> Result<(StatusCode, Noted<IssuedToken>)> {
    let holder = subject(&app, &account, user).await?;
    let token = issue(&app, &holder, &account, &name, expires_in_s).await?;
    let note = format!("Made API token {name} for {}", holder.user.name);
    Ok((StatusCode::CREATED, noted(note, token)))
}

/// Delete an API token, and end the sessions made from it
#[utoipa::path(delete, path = "/api/v1/tokens/{name}", operation_id = "delete_token", tag = "people", params(("name" = String, Path), TokenHolder), responses((status = NO_CONTENT)))]
pub async fn delete(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(name): Path<String>,
    Query(TokenHolder { user }): Query<TokenHolder>,
) -> Result<Done> {
    let holder = subject(&app, &account, user).await?;
    if !app.store.revoke_token_named(holder.id, &name).await? {
        return Err(Refusal::not_found("token", name));
    }
    Ok(done(format!("Deleted API token {name} of {}", holder.user.name)))
}

pub async fn issue(
    app: &App,
    holder: &Account,
    maker: &Account,
    name: &str,
    life: Option<Seconds>,
) -> Result<IssuedToken> {
    check_name("token", name)?;
    if life.is_some_and(|life| life.is_zero() || life > LONGEST_LIFE) {
        return Err(Refusal::invalid(format!("a token lasts from 1s to {LONGEST_LIFE}")));
    }
    let now = clock::now();
    if app.store.api_tokens(holder.id, now).await?.len() >= MAX_TOKENS {
        return Err(Refusal::conflict(format!(
            "the limit is {MAX_TOKENS} tokens; delete one first"
        )));
    }
    let token = Token {
        name: Some(name.to_owned()),
        expires_at: life.map(|life| now + life),
        maker: maker.id,
        ..Token::new(TokenKind::Api, holder.id)
    };
    if !app.store.add_token(&token, now).await? {
        return Err(Refusal::conflict(format!("there is a token named `{name}` already")));
    }
    Ok(IssuedToken { name: name.to_owned(), token: token.secret })
}
