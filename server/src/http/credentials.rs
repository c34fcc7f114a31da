//! A user's own credentials, and a team's.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use slotwise_api::{Credential, CredentialView, Role};
use slotwise_units::TeamName;

use super::{Done, Shared, done};
use crate::app::App;
use crate::clock;
use crate::error::{Refusal, Result};
use crate::store::{Account, Owner};
use crate::vault::Vault;

/// For one user or one team. All of them are opened for every launch.
const MAX_CREDENTIALS: usize = 200;

/// Your credentials, without their values
#[utoipa::path(get, path = "/api/v1/credentials", operation_id = "credentials", tag = "credentials", responses((status = OK, body = Vec<CredentialView>)))]
pub async fn list(
    State(app): Shared,
    Extension(account): Extension<Account>,
) -> Result<Json<Vec<CredentialView>>> {
    views(&app, Owner::User(account.id)).await
}

/// Store a credential, encrypted, for your own tasks
#[utoipa::path(put, path = "/api/v1/credentials/{name}", operation_id = "set_credential", tag = "credentials", params(("name" = String, Path)), request_body = Credential, responses((status = NO_CONTENT)))]
pub async fn set(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(name): Path<String>,
    Json(credential): Json<Credential>,
) -> Result<Done> {
    store(&app, Owner::User(account.id), &name, &credential).await?;
    Ok(done(format!("Stored their credential {name}")))
}

/// Delete one of your credentials
#[utoipa::path(delete, path = "/api/v1/credentials/{name}", operation_id = "delete_credential", tag = "credentials", params(("name" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn delete(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(name): Path<String>,
) -> Result<Done> {
    discard(&app, Owner::User(account.id), &name).await?;
    Ok(done(format!("Deleted their credential {name}")))
}

/// A team's credentials, without their values
#[utoipa::path(get, path = "/api/v1/teams/{team}/credentials", operation_id = "team_credentials", tag = "credentials", params(("team" = String, Path)), responses((status = OK, body = Vec<CredentialView>)))]
pub async fn list_of_team(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path(team): Path<TeamName>,
) -> Result<Json<Vec<CredentialView>>> {
    views(&app, Owner::Team(app.team(&team, &account, Role::Viewer).await?.id)).await
}

/// Store a credential, encrypted, for all of a team's runs
#[utoipa::path(put, path = "/api/v1/teams/{team}/credentials/{name}", operation_id = "set_team_credential", tag = "credentials", params(("team" = String, Path), ("name" = String, Path)), request_body = Credential, responses((status = NO_CONTENT)))]
pub async fn set_for_team(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path((team, name)): Path<(TeamName, String)>,
    Json(credential): Json<Credential>,
) -> Result<Done> {
    let owner = Owner::Team(app.team(&team, &account, Role::Lead).await?.id);
    store(&app, owner, &name, &credential).await?;
    Ok(done(format!("Stored credential {name} for {team}")))
}

/// Delete one of a team's credentials
#[utoipa::path(delete, path = "/api/v1/teams/{team}/credentials/{name}", operation_id = "delete_team_credential", tag = "credentials", params(("team" = String, Path), ("name" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn delete_of_team(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path((team, name)): Path<(TeamName, String)>,
) -> Result<Done> {
    discard(&app, Owner::Team(app.team(&team, &account, Role::Lead).await?.id), &name).await?;
    Ok(done(format!("Deleted credential {name} of {team}")))
}

async fn views(app: &App, owner: Owner) -> Result<Json<Vec<CredentialView>>> {
    Ok(Json(Vault::open(&app.store, &app.keys, &[owner]).await?.views()))
}

async fn store(app: &App, owner: Owner, name: &str, credential: &Credential) -> Result<()> {
    let sealed = Vault::seal(&app.keys, owner, name.to_owned(), credential, clock::now())?;
    let kept = app.store.credentials(owner).await?;
    if kept.iter().filter(|other| other.name != name).count() >= MAX_CREDENTIALS {
        return Err(Refusal::conflict(format!(
            "the limit is {MAX_CREDENTIALS} credentials; delete one first"
        )));
    }
    Ok(app.store.set_credential(owner, &sealed).await?)
}

async fn discard(app: &App, owner: Owner, name: &str) -> Result<()> {
    let deleted = app.store.delete_credential(owner, name).await?;
    deleted.then_some(()).ok_or_else(|| Refusal::not_found("credential", name))
}
