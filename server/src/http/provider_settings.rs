//! An admin's settings for the OpenID provider.

use axum::extract::State;
use axum::{Extension, Json};
use slotwise_api::{EVERYONE, ProviderSettings, ProviderView, SignInOptions};

use super::provider_sign_in::redirect_uri;
use super::{Done, Shared, done};
use crate::app::App;
use crate::error::{Refusal, Result};
use crate::front::Caller;
use crate::sign_in::provider::Provider;

const MAX_RULES: usize = 500;
const LONGEST_LABEL: usize = 60;
const SEALED_FOR: &str = "provider";

/// How people can sign in, apart from with a password
#[utoipa::path(get, path = "/api/v1/sign-in-options", operation_id = "sign_in_options", tag = "sign-in", responses((status = OK, body = SignInOptions)))]
pub async fn options(State(app): Shared) -> Result<Json<SignInOptions>> {
    let provider = app.store.provider().await?.map(|(settings, _)| settings.label);
    Ok(Json(SignInOptions { provider }))
}

/// The OpenID provider's settings, without the client's secret
#[utoipa::path(get, path = "/api/v1/oidc", operation_id = "oidc", tag = "sign-in", responses((status = OK, body = ProviderView)))]
pub async fn show(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
) -> Result<Json<ProviderView>> {
    let (settings, sealed) = app.store.provider().await?.unzip();
    let has_secret = sealed.flatten().is_some();
    Ok(Json(ProviderView { settings, has_secret, redirect_uri: redirect_uri(&caller) }))
}

/// Let people sign in with an OpenID provider. It must answer now
#[utoipa::path(put, path = "/api/v1/oidc", operation_id = "set_oidc", tag = "sign-in", request_body = ProviderSettings, responses((status = NO_CONTENT)))]
pub async fn set(
    State(app): Shared,
    Extension(caller): Extension<Caller>,
    Json(mut settings): Json<ProviderSettings>,
) -> Result<Done> {
    check(&settings)?;
    if settings.client_secret.is_none()
        && let Some(old) = stored(&app).await?
    {
        // Or changing the issuer would be a way to have the secret sent to oneself.
        if old.client_secret.is_some() && old.issuer != settings.issuer {
            return Err(Refusal::invalid("a new issuer needs the client secret to be given again"));
        }
        settings.client_secret = old.client_secret;
    }
    settings.client_secret.take_if(|secret| secret.is_empty());
    Provider::discover(settings.clone(), redirect_uri(&caller)).await.map_err(|error| {
        Refusal::invalid(format!("cannot use the issuer `{}`: {error:#}", settings.issuer))
    })?;
    app.add_teams(&Vec::from_iter(settings.rules.iter().map(|rule| rule.team.clone()))).await?;
    let secret = settings.client_secret.as_ref();
    let sealed = secret.map(|secret| app.keys.seal(SEALED_FOR, secret.as_bytes()));
    app.store.set_provider(&settings, sealed).await?;

    let admins = settings.admin_groups.iter().map(|group| format!("{group} are admins"));
    let rules = settings.rules.iter();
    let rules = rules.map(|rule| format!("{} are {}s of {}", rule.group, rule.role, rule.team));
    let rules = Vec::from_iter(admins.chain(rules)).join(", ");
    Ok(done(format!("Set the sign-in provider to {}: {rules}", settings.issuer)))
}

/// Stop sign-ins with the OpenID provider. Its users stay, and can be sent reset links
#[utoipa::path(delete, path = "/api/v1/oidc", operation_id = "delete_oidc", tag = "sign-in", responses((status = NO_CONTENT)))]
pub async fn delete(State(app): Shared) -> Result<Done> {
    if !app.store.delete_provider().await? {
        return Err(Refusal::conflict("no sign-in provider is set"));
    }
    Ok(done("Turned the sign-in provider off".to_owned()))
}

/// The settings, with the client's secret.
pub async fn stored(app: &App) -> Result<Option<ProviderSettings>> {
    Ok(app.store.provider().await?.map(|(settings, sealed)| {
        let secret = sealed.and_then(|sealed| app.keys.open(SEALED_FOR, &sealed));
        let client_secret = secret.and_then(|secret| String::from_utf8(secret).ok());
        ProviderSettings { client_secret, ..settings }
    }))
}

fn check(settings: &ProviderSettings) -> Result<()> {
    let ProviderSettings { rules, admin_groups, .. } = settings;
    let needed = [
        ("a name for its button", &settings.label),
        ("an issuer", &settings.issuer),
        ("a client ID", &settings.client_id),
        ("a claim for names", &settings.name_claim),
        ("a claim for groups", &settings.groups_claim),
    ];
    let groups = rules.iter().map(|rule| &rule.group).chain(admin_groups);
    let mut needed = needed.into_iter().chain(groups.map(|group| ("a group in each rule", group)));
    let fault = match needed.find(|(_, value)| value.trim().is_empty()) {
        Some((what, _)) => format!("the provider needs {what}"),
        None if settings.label.chars().count() > LONGEST_LABEL => {
            format!("the provider's name has at most {LONGEST_LABEL} characters")
        }
        None if !(1..=MAX_RULES).contains(&(rules.len() + admin_groups.len())) => format!(
            "give 1 to {MAX_RULES} groups a role: nobody else can sign in. `{EVERYONE}` is everyone"
        ),
        None if admin_groups.iter().any(|group| group == EVERYONE) => {
            format!("`{EVERYONE}` would make everyone an admin; name a group")
        }
        None => return Ok(()),
    };
    Err(Refusal::invalid(fault))
}
