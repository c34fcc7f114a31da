//! What goes in the audit log. The guard asks for every request, so no handler has to remember.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::Json;
use axum::extract::{MatchedPath, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use slotwise_api::{AuditEntry, AuditFilter, AuditPage};
use slotwise_units::UserName;

use super::access::Access;
use super::{Shared, origin};
use crate::app::App;
use crate::audit_log::Asked;
use crate::clock;
use crate::error::Result;
use crate::front::Caller;
use crate::store::Account;

/// Path parameters whose values are never recorded.
const SECRET_PARAMETERS: [&str; 2] = ["{code}", "{token}"];

/// What a handler says of its request, as an extension of its response.
#[derive(Debug, Clone)]
pub struct Audit {
    note: Option<String>,
    user: Option<UserName>,
    refused: bool,
}

impl Audit {
    /// For a request that looks like a change and is none, such as a preview.
    pub const NOTHING: Self = Self { note: None, user: None, refused: false };

    /// For a handler that has committed the entry with its change, from the request's [`Asked`].
    pub const WRITTEN: Self = Self::NOTHING;

    /// A sentence for the entry, with no secret in it. It makes even a `GET` an entry.
    pub fn note(sentence: impl Into<String>) -> Self {
        Self { note: Some(sentence.into()), ..Self::NOTHING }
    }

    /// Names the user, for a request that was made before they were signed in.
    pub fn by(self, user: Option<UserName>) -> Self {
        Self { user, ..self }
    }

    /// For a refusal that is answered with a redirect.
    pub fn refused(self) -> Self {
        Self { refused: true, ..self }
    }
}

/// A request that is yet to be answered.
pub struct Pending {
    pub asked: Asked,
    route: String,
    /// Whether it is an entry even if its handler says nothing.
    pub is_change: bool,
}

impl Pending {
    pub fn of(access: Access, request: &Parts, caller: &Caller) -> Self {
        let pattern = request.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
        let is_socket = origin::is_upgrade(&request.headers);
        let asked = Asked {
            user: request.extensions.get::<Account>().map(|account| account.user.name.clone()),
            address: caller.address,
            request: format!("{} {}", request.method, without_secrets(request.uri.path(), pattern)),
        };
        Self {
            asked,
            route: format!("{} {pattern}", request.method),
            // What agents send in the course of their work is in the runs' own history.
            is_change: match access {
                Access::Attempt => false,
                Access::Anyone | Access::Scraper | Access::Agent => !request.method.is_safe(),
                _ => !request.method.is_safe() || is_socket,
            },
        }
    }

    pub async fn finish(self, app: &App, mut response: Response) -> Response {
        let status = response.status();
        let said = response.extensions_mut().remove::<Audit>();
        // A request that was malformed, or that came after its session's end, tells nothing.
        let matters = status.as_u16() < 400 || status == StatusCode::FORBIDDEN;
        let Audit { note, user, refused } = match said {
            Some(said) => said,
            None if self.is_change && matters => {
                Audit::note(SUMMARIES.get(&self.route).unwrap_or(&self.asked.request))
            }
            None => Audit::NOTHING,
        };
        if let Some(note) = note {
            let entry = self.asked.entry(&note, clock::now());
            let refused = refused || status.as_u16() >= 400;
            let entry = AuditEntry { user: user.or(entry.user), refused, ..entry };
            app.audit.record(&app.store, entry, self.asked.address).await;
        }
        response
    }
}

/// The first sentence of each route's description.
static SUMMARIES: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let mut summaries = BTreeMap::new();
    for (path, item) in super::document().paths.paths {
        let operations =
            [("GET", item.get), ("POST", item.post), ("PUT", item.put), ("DELETE", item.delete)];
        for (method, operation) in operations {
            let summary = operation.and_then(|operation| operation.summary);
            let first = summary.as_deref().and_then(|summary| summary.split(". ").next());
            summaries.extend(first.map(|first| (format!("{method} {path}"), first.to_owned())));
        }
    }
    summaries
});

fn without_secrets(path: &str, pattern: &str) -> String {
    let mut patterns = pattern.split('/');
    let segments = path.split('/').map(|segment| {
        patterns.next().filter(|pattern| SECRET_PARAMETERS.contains(pattern)).unwrap_or(segment)
    });
    segments.collect::<Vec<_>>().join("/")
}

/// The audit log, newest first
#[utoipa::path(get, path = "/api/v1/audit", operation_id = "audit", tag = "people", params(AuditFilter), responses((status = OK, body = AuditPage)))]
pub async fn list(
    State(app): Shared,
    Query(filter): Query<AuditFilter>,
) -> Result<Json<AuditPage>> {
    Ok(Json(app.store.audit(&filter).await?))
}
