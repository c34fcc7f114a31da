//! The HTTP API. Handlers are thin: they take a request apart and call the control loop or the store.

mod access;
mod agent_files;
mod agent_socket;
mod attempts;
mod audit;
mod cookies;
mod credentials;
mod drafts;
mod events;
mod invitations;
mod join_tokens;
mod logins;
mod logs;
mod nodes;
mod origin;
mod outputs;
mod passwords;
mod people;
mod pools;
mod provider_settings;
mod provider_sign_in;
mod queue;
mod replies;
mod retention;
mod revisions;
mod runs;
mod sessions;
mod table;
mod teams;
mod templates;
mod tokens;
mod tunnels;
mod usage;
mod volumes;
mod webhooks;
mod welcome;

use std::sync::Arc;

pub use audit::Audit;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::{from_fn, map_response};
use axum::routing::{any, get};
use axum::{Extension, Json, Router};
pub use sessions::one_time_link;
use slotwise_units::Bytes;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, ResponseBuilder};
use utoipa_axum::routes;

use self::access::Access;
use self::table::Routes;
use crate::app::App;
use crate::error::Refusal;
use crate::metrics;

/// Room for the largest job with its `localpath` files, after JSON's escapes.
const MAX_REQUEST: Bytes = Bytes::mib(32);

type Shared = State<Arc<App>>;
/// The answer to a change that has no result, with its entry for the audit log.
type Done = (StatusCode, Extension<Audit>);

/// Likewise, for one that has.
type Noted<T> = (Extension<Audit>, Json<T>);

fn noted<T>(note: String, result: T) -> Noted<T> {
    (Extension(Audit::note(note)), Json(result))
}

fn done(note: String) -> Done {
    (StatusCode::NO_CONTENT, Extension(Audit::note(note)))
}

/// Every route, under the access that it needs. There is no way to add one without choosing.
fn routes() -> [(Access, Routes); 8] {
    let anyone = Routes::new()
        .routes(routes!(sessions::sign_in, sessions::sign_out))
        .routes(routes!(provider_settings::options))
        .routes(routes!(welcome::show, welcome::accept))
        .routes(routes!(logins::start))
        .routes(routes!(logins::claim))
        .route(slotwise_api::paths::PROVIDER_SIGN_IN, get(provider_sign_in::depart))
        .route(provider_sign_in::CALLBACK_PATH, get(provider_sign_in::arrive))
        .route("/sign-in/{code}", get(sessions::follow_link))
        .route("/api/v1/openapi.json", get(async || Json(document())))
        .route("/readyz", get(ready))
        // The one-time tokens of these two are checked as they are claimed.
        .route(volumes::TRANSFER_PATH, axum::routing::put(volumes::receive))
        .route(slotwise_api::agent::TUNNEL_PATH, get(tunnels::answer));
    let viewers = Routes::new()
        .routes(routes!(people::me))
        .routes(routes!(sessions::create_link))
        .routes(routes!(passwords::change))
        .routes(routes!(tokens::list, tokens::create))
        .routes(routes!(tokens::delete))
        .routes(routes!(logins::show, logins::approve, logins::deny))
        .routes(routes!(credentials::list_of_team))
        .routes(routes!(teams::list))
        .routes(routes!(teams::members))
        .routes(routes!(credentials::list))
        .routes(routes!(credentials::set, credentials::delete))
        .routes(routes!(pools::list))
        .routes(routes!(pools::state))
        .routes(routes!(events::pool))
        .routes(routes!(nodes::list))
        .routes(routes!(nodes::show))
        .routes(routes!(runs::preview))
        .routes(routes!(runs::list))
        .routes(routes!(runs::show))
        .routes(routes!(runs::source))
        .routes(routes!(drafts::shared))
        .routes(routes!(templates::list))
        .routes(routes!(templates::versions))
        .routes(routes!(templates::job))
        .routes(routes!(queue::why))
        .routes(routes!(queue::of_pool))
        .routes(routes!(queue::history))
        .routes(routes!(events::run))
        .routes(routes!(attempts::log))
        .routes(routes!(logs::lines))
        .routes(routes!(logs::matches))
        .routes(routes!(outputs::whole))
        .routes(routes!(outputs::folder))
        .routes(routes!(outputs::file))
        .routes(routes!(attempts::samples))
        .routes(routes!(usage::report))
        .routes(routes!(usage::ledger))
        .routes(routes!(volumes::list))
        .routes(routes!(volumes::archive))
        .layer(DefaultBodyLimit::max(MAX_REQUEST.0 as usize));
    let members = Routes::new()
        .routes(routes!(runs::upload_folder))
        .routes(routes!(drafts::store_files))
        .routes(routes!(drafts::of_run))
        .routes(routes!(drafts::share))
        .routes(routes!(drafts::withdraw))
        .routes(routes!(runs::submit))
        .routes(routes!(runs::cancel))
        .routes(routes!(runs::restart))
        .routes(routes!(retention::delete_run))
        .routes(routes!(tunnels::exec))
        .routes(routes!(tunnels::port))
        .routes(routes!(volumes::delete))
        .layer(DefaultBodyLimit::max(MAX_REQUEST.0 as usize));
    let leads = Routes::new()
        .routes(routes!(webhooks::show, webhooks::set, webhooks::delete))
        .routes(routes!(webhooks::test))
        .routes(routes!(webhooks::hosts))
        .routes(routes!(teams::set_member, teams::remove_member))
        .routes(routes!(invitations::list, invitations::create))
        .routes(routes!(invitations::withdraw))
        .routes(routes!(credentials::set_for_team, credentials::delete_of_team))
        .routes(routes!(templates::publish, templates::delete))
        .layer(DefaultBodyLimit::max(MAX_REQUEST.0 as usize));
    let admins = Routes::new()
        .routes(routes!(webhooks::set_hosts))
        .routes(routes!(audit::list))
        .routes(routes!(retention::show, retention::set))
        .routes(routes!(retention::what_if))
        .routes(routes!(teams::create))
        .routes(routes!(people::users))
        .routes(routes!(revisions::show, revisions::apply, revisions::delete))
        .routes(routes!(revisions::list))
        .routes(routes!(revisions::inventory))
        .routes(routes!(revisions::what_if))
        .routes(routes!(revisions::replay))
        .routes(routes!(people::set_user, people::remove_user))
        .routes(routes!(passwords::reset_link))
        .routes(routes!(provider_settings::show, provider_settings::set, provider_settings::delete))
        .routes(routes!(pools::export))
        .routes(routes!(join_tokens::list, join_tokens::create))
        .routes(routes!(join_tokens::revoke))
        .routes(routes!(nodes::act))
        .layer(DefaultBodyLimit::max(MAX_REQUEST.0 as usize));
    [
        (Access::Anyone, anyone),
        (Access::Viewer, viewers),
        (Access::Member, members),
        (Access::Lead, leads),
        (Access::Admin, admins),
        (Access::Scraper, Routes::new().route("/metrics", get(metrics::scrape))),
        (Access::Agent, agent_socket::routes()),
        (Access::Attempt, agent_files::routes()),
    ]
}

/// The path of every route, in the OpenAPI document or not.
pub fn route_paths() -> std::collections::BTreeSet<String> {
    routes().into_iter().flat_map(|(_, routes)| routes.paths).collect()
}

pub fn router(app: Arc<App>) -> Router {
    let guarded = routes().map(|(access, routes)| access.guard(&app, routes.router.into()));
    guarded
        .into_iter()
        .fold(Router::new(), Router::merge)
        .route(
            "/api/{*path}",
            any(async |uri: axum::http::Uri| Refusal::not_found("route", uri.path())),
        )
        .layer(map_response(replies::finish))
        .layer(from_fn(metrics::count_request))
        .with_state(app)
}

async fn ready(State(app): Shared) -> (StatusCode, &'static str) {
    if *app.ready.borrow() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "waiting for this machine's nodes\n")
    }
}

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Slotwise", description = "Moments are milliseconds since the Unix epoch."),
    components(schemas(slotwise_api::Problem, slotwise_api::Status))
)]
struct Frame;

/// The agents' routes are left out: they are a protocol of their own.
fn document() -> OpenApi {
    let mut document = <Frame as utoipa::OpenApi>::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let refusal = ResponseBuilder::new()
        .description("Refused, with the reason")
        .content("application/json", problem)
        .build();
    for (access, routes) in routes() {
        let mut part = routes.router.into_openapi();
        let items = part.paths.paths.values_mut();
        for operation in items
            .flat_map(|item| [&mut item.get, &mut item.post, &mut item.put, &mut item.delete])
            .flatten()
        {
            operation.responses.responses.insert("default".to_owned(), refusal.clone().into());
            operation.security =
                access.role().map(|role| vec![SecurityRequirement::new("token", [role])]);
        }
        document.merge(part);
    }
    document
}
