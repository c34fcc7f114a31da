//! Teams' webhooks, and the hosts that they may be on.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use slotwise_api::{Delivery, Role, WEBHOOK_STATUSES, WebhookHosts, WebhookSettings, WebhookView};
use slotwise_units::TeamName;

use super::{Audit, Done, Shared, done};
use crate::error::{Refusal, Result};
use crate::front::Caller;
use crate::store::{Account, Webhook};
use crate::webhooks;

/// A team's webhook, without its URL. Null if it has none
#[utoipa::path(get, path = "/api/v1/teams/{team}/webhook", operation_id = "webhook", tag = "webhooks", params(("team" = String, Path)), responses((status = OK, body = Option<WebhookView>)))]
pub async fn show(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(team): Path<TeamName>,
) -> Result<Json<Option<WebhookView>>> {
    let team = app.team(&team, &account, Role::Lead).await?.id;
    let queues = app.store.waiting_messages().await?;
    let waiting = queues.into_iter().find(|(own, _)| *own == team).map_or(0, |(_, count)| count);
    let view = |Webhook { host, statuses, last, .. }| WebhookView { host, statuses, waiting, last };
    Ok(Json(app.store.webhook(team).await?.map(view)))
}

/// Set or change a team's webhook
#[utoipa::path(put, path = "/api/v1/teams/{team}/webhook", operation_id = "set_webhook", tag = "webhooks", params(("team" = String, Path)), request_body = WebhookSettings, responses((status = NO_CONTENT)))]
pub async fn set(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<TeamName>,
    Json(settings): Json<WebhookSettings>,
) -> Result<Done> {
    let team = app.team(&name, &account, Role::Lead).await?.id;
    let old = app.store.webhook(team).await?;
    let wanted = settings.statuses.or_else(|| Some(old.as_ref()?.statuses.clone()));
    let wanted = wanted.unwrap_or(WEBHOOK_STATUSES.to_vec());
    if let Some(other) = wanted.iter().find(|status| !WEBHOOK_STATUSES.contains(status)) {
        return Err(Refusal::invalid(format!("a webhook cannot tell of a run that is {other}")));
    }
    let statuses = WEBHOOK_STATUSES.into_iter().filter(|status| wanted.contains(status)).collect();
    let webhook = match (settings.url, old) {
        (Some(url), _) => {
            let url = webhooks::allowed_url(&url, &app.store.webhook_hosts().await?)?;
            let sealed = app.keys.seal(&webhooks::seal_owner(team), url.as_str().as_bytes());
            let host = url.origin().ascii_serialization();
            Webhook { team, sealed, host, statuses, portal: caller.url, last: None }
        }
        (None, Some(old)) => Webhook { statuses, ..old },
        (None, None) => {
            return Err(Refusal::invalid(format!(
                "team {name} has no webhook yet, so give its URL"
            )));
        }
    };
    app.store.set_webhook(&webhook).await?;
    Ok(done(format!("Set the webhook of team {name}, on {}", webhook.host)))
}

/// Remove a team's webhook, with the messages that wait for it
#[utoipa::path(delete, path = "/api/v1/teams/{team}/webhook", operation_id = "delete_webhook", tag = "webhooks", params(("team" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn delete(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(name): Path<TeamName>,
) -> Result<Done> {
    let team = app.team(&name, &account, Role::Lead).await?.id;
    match app.store.delete_webhook(team).await? {
        true => Ok(done(format!("Removed the webhook of team {name}"))),
        false => Err(missing(&name)),
    }
}

/// Send a test message to a team's webhook
#[utoipa::path(post, path = "/api/v1/teams/{team}/webhook/test", operation_id = "test_webhook", tag = "webhooks", params(("team" = String, Path)), responses((status = OK, body = Delivery)))]
pub async fn test(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(name): Path<TeamName>,
) -> Result<Json<Delivery>> {
    let team = app.team(&name, &account, Role::Lead).await?.id;
    let webhook = app.store.webhook(team).await?.ok_or_else(|| missing(&name))?;
    webhooks::test(&app, &webhook, &name).await.map(Json)
}

/// The hosts that webhooks may be on
#[utoipa::path(get, path = "/api/v1/webhook-hosts", operation_id = "webhook_hosts", tag = "webhooks", responses((status = OK, body = WebhookHosts)))]
pub async fn hosts(State(app): Shared) -> Result<Json<WebhookHosts>> {
    Ok(Json(WebhookHosts { hosts: app.store.webhook_hosts().await? }))
}

/// Say which hosts webhooks may be on
#[utoipa::path(put, path = "/api/v1/webhook-hosts", operation_id = "set_webhook_hosts", tag = "webhooks", request_body = WebhookHosts, responses((status = OK, body = WebhookHosts)))]
pub async fn set_hosts(
    State(app): Shared,
    Json(written): Json<WebhookHosts>,
) -> Result<(Extension<Audit>, Json<WebhookHosts>)> {
    let hosts = webhooks::hosts(&written.hosts)?;
    app.store.set_webhook_hosts(&hosts).await?;
    let list = if hosts.is_empty() { "no host".to_owned() } else { hosts.join(", ") };
    Ok((
        Extension(Audit::note(format!("Allowed webhooks to {list}"))),
        Json(WebhookHosts { hosts }),
    ))
}

fn missing(team: &TeamName) -> Refusal {
    Refusal::not_found("webhook of team", team)
}
