//! Who may use a route. The check wraps whole routers, so no handler has to remember it.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use slotwise_api::{ProblemCode, Role};
use slotwise_units::AttemptId;

use super::cookies::Cookie;
use super::{agent_socket, audit, origin};
use crate::app::App;
use crate::error::{Refusal, Result};
use crate::front::Caller;
use crate::secrets::hash;
use crate::store::{Account, TokenKind};

/// A role here is one in any team. Whether it is the right team is for the handler to ask.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Anyone,
    /// Anyone who is signed in. From here on, handlers find the user's [`Account`] among the
    /// request's extensions.
    Viewer,
    Member,
    Lead,
    Admin,
    /// Holders of the metrics token.
    Scraper,
    /// Holders of an agent's credential or of a join token. Handlers find the `Dialler`.
    Agent,
    /// Holders of the token of the attempt in the path. Handlers find its [`AttemptId`].
    Attempt,
}

impl Access {
    pub fn guard(self, app: &Arc<App>, routes: Router<Arc<App>>) -> Router<Arc<App>> {
        routes.route_layer(from_fn_with_state((app.clone(), self), check))
    }

    /// As the OpenAPI document names it.
    pub const fn role(self) -> Option<&'static str> {
        match self {
            Self::Viewer => Some("viewer"),
            Self::Member => Some("member"),
            Self::Lead => Some("lead"),
            Self::Admin => Some("admin"),
            Self::Anyone | Self::Scraper | Self::Agent | Self::Attempt => None,
        }
    }
}

async fn check(
    State((app, access)): State<(Arc<App>, Access)>,
    request: Request,
    next: Next,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let caller = app.front.caller(&parts);
    let admitted = admit(&app, access, &mut parts, &caller).await;
    let entry = audit::Pending::of(access, &parts, &caller);
    let (account, is_change) = (parts.extensions.get::<Account>().cloned(), entry.is_change);
    parts.extensions.insert(caller);
    parts.extensions.insert(entry.asked.clone());
    let answer = async move {
        let response = match admitted {
            Ok(()) => next.run(Request::from_parts(parts, body)).await,
            Err(refusal) => refusal.into_response(),
        };
        entry.finish(&app, response).await
    };
    let response = match is_change {
        // Or a client that hung up at the right moment would leave a change with no entry.
        true => tokio::spawn(answer).await.unwrap_or_else(|e| Refusal::crashed(&e).into_response()),
        false => answer.await,
    };
    match account {
        Some(account) => until_revoked(response, &account),
        None => response,
    }
}

async fn admit(app: &App, access: Access, parts: &mut Parts, caller: &Caller) -> Result<()> {
    if origin::is_foreign(parts, &caller.url) {
        let message = "a page of another origin sent this request";
        return Err(Refusal::new(ProblemCode::Forbidden, message));
    }
    match access {
        Access::Anyone => Ok(()),
        Access::Viewer | Access::Member | Access::Lead | Access::Admin => {
            let account = signed_in(app, &parts.headers).await?;
            let allowed = check_role(&account, access);
            parts.extensions.insert(account);
            allowed
        }
        Access::Scraper if bearer(&parts.headers).map(hash) == Some(hash(&app.metrics_token)) => {
            Ok(())
        }
        Access::Scraper => Err(sign_in_needed(
            "send the token from the server's `metrics-token` file as `Authorization: Bearer TOKEN`",
        )),
        Access::Agent => {
            let dialler = agent_socket::dialler(app, &parts.headers).await?;
            parts.extensions.insert(dialler);
            Ok(())
        }
        Access::Attempt => {
            let attempt = own_attempt(app, parts).await;
            let attempt = attempt.ok_or_else(|| sign_in_needed("that is not this attempt's token"));
            parts.extensions.insert(attempt?);
            Ok(())
        }
    }
}

fn check_role(account: &Account, access: Access) -> Result<()> {
    let role = match access {
        Access::Admin => return account.require_admin(),
        Access::Lead => Role::Lead,
        Access::Member => Role::Member,
        _ => return Ok(()),
    };
    let allowed = account.user.is_somewhere(role);
    if allowed { Ok(()) } else { Err(account.is_not(&format!("a {role} of a team"))) }
}

/// Ends a streamed body when the access that it was opened with does.
fn until_revoked(response: Response, account: &Account) -> Response {
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    // Events just stop. A download is broken off, so that half of it never passes for the whole.
    let kind = response.headers().get(CONTENT_TYPE);
    let is_events = kind.is_some_and(|kind| kind == "text/event-stream");
    let revoked = Box::pin(account.revoked());
    response.map(|body| {
        let open = Some((body.into_data_stream(), revoked));
        Body::from_stream(stream::unfold(open, move |open| async move {
            let (mut data, mut revoked) = open?;
            tokio::select! {
                biased;
                () = &mut revoked => {
                    (!is_events).then(|| (Err(io::Error::other("access has ended")), None))
                }
                piece = data.next() => Some((piece?.map_err(io::Error::other), Some((data, revoked)))),
            }
        }))
    })
}

pub async fn signed_in(app: &App, headers: &HeaderMap) -> Result<Account> {
    match (bearer(headers), Cookie::Session.read(app, headers)) {
        (Some(token), _) => holder(app, TokenKind::Api, token).await,
        (None, Some(session)) => holder(app, TokenKind::Session, session).await,
        (None, None) => Err(sign_in_needed(
            "sign in first, or send an API token as `Authorization: Bearer TOKEN`",
        )),
    }
}

pub async fn holder(app: &App, kind: TokenKind, secret: &str) -> Result<Account> {
    let account = Account::holding(&app.store, kind, secret).await?;
    account.ok_or_else(|| {
        sign_in_needed(match kind {
            TokenKind::Api => {
                "this server does not know that token; it may have expired or been deleted"
            }
            _ => "the session has ended; sign in again",
        })
    })
}

async fn own_attempt(app: &App, parts: &mut Parts) -> Option<AttemptId> {
    #[derive(Deserialize)]
    struct Named {
        attempt: AttemptId,
    }
    let Path(Named { attempt }) = Path::from_request_parts(parts, &()).await.ok()?;
    app.keys.is_attempt_token(attempt, bearer(&parts.headers)?).then_some(attempt)
}

pub fn sign_in_needed(message: &str) -> Refusal {
    Refusal::new(ProblemCode::SignInNeeded, message)
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
