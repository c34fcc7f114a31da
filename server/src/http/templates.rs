//! A team's templates.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use slotwise_api::{NewTemplateVersion, Role, Submission, TemplateVersion};
use slotwise_units::TeamName;

use super::{Audit, Done, Shared, done};
use crate::error::{Refusal, Result};
use crate::library;
use crate::store::Account;

/// The latest version of each of your teams' templates
#[utoipa::path(get, path = "/api/v1/templates", operation_id = "templates", tag = "templates", responses((status = OK, body = Vec<TemplateVersion>)))]
pub async fn list(
    State(app): Shared,
    Extension(account): Extension<Account>,
) -> Result<Json<Vec<TemplateVersion>>> {
    Ok(Json(app.store.templates((!account.is_admin()).then_some(account.id)).await?))
}

/// A template's versions, newest first
#[utoipa::path(get, path = "/api/v1/templates/{team}/{name}", operation_id = "template_versions", tag = "templates", params(("team" = String, Path), ("name" = String, Path)), responses((status = OK, body = Vec<TemplateVersion>)))]
pub async fn versions(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path((team, name)): Path<(TeamName, String)>,
) -> Result<Json<Vec<TemplateVersion>>> {
    let team = app.team(&team, &account, Role::Viewer).await?;
    let versions = app.store.template_versions(team.id, &name).await?;
    if versions.is_empty() { Err(Refusal::not_found("template", name)) } else { Ok(Json(versions)) }
}

/// One version of a template, as a job to submit
#[utoipa::path(get, path = "/api/v1/templates/{team}/{name}/{version}", operation_id = "template_job", tag = "templates", params(("team" = String, Path), ("name" = String, Path), ("version" = u32, Path)), responses((status = OK, body = Submission)))]
pub async fn job(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path((team, name, version)): Path<(TeamName, String, u32)>,
) -> Result<Json<Submission>> {
    let team = app.team(&team, &account, Role::Viewer).await?;
    let job = app.store.template_job(team.id, &name, version).await?;
    job.map(Json).ok_or_else(|| Refusal::not_found("template", format!("{name}@{version}")))
}

/// Publish a template, or its next version
#[utoipa::path(post, path = "/api/v1/templates/{team}/{name}", operation_id = "publish_template", tag = "templates", params(("team" = String, Path), ("name" = String, Path)), request_body = NewTemplateVersion, responses((status = CREATED, body = TemplateVersion)))]
pub async fn publish(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path((team, name)): Path<(TeamName, String)>,
    Json(new): Json<NewTemplateVersion>,
) -> Result<(StatusCode, Extension<Audit>, Json<TemplateVersion>)> {
    let team = app.team(&team, &account, Role::Lead).await?;
    let published = library::publish(&app, &account, team, name, new).await?;
    let TemplateVersion { team, name, version, .. } = &published;
    let audit = Audit::note(format!("Published template {name}@{version} for {team}"));
    Ok((StatusCode::CREATED, Extension(audit), Json(published)))
}

/// Delete a template with all of its versions
#[utoipa::path(delete, path = "/api/v1/templates/{team}/{name}", operation_id = "delete_template", tag = "templates", params(("team" = String, Path), ("name" = String, Path)), responses((status = NO_CONTENT)))]
pub async fn delete(
    State(app): Shared,
    Extension(account): Extension<Account>,
    Path((team, name)): Path<(TeamName, String)>,
) -> Result<Done> {
    let team = app.team(&team, &account, Role::Lead).await?;
    let deleted = app.store.delete_template(team.id, &name).await?;
    let note = format!("Deleted template {name} of {}", team.name);
    deleted.then(|| done(note)).ok_or_else(|| Refusal::not_found("template", name))
}
