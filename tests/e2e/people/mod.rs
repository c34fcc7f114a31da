//! Accounts, from an invitation to a removal.

mod matrix;
mod removal;
mod rules;
mod sign_in;
mod tls;

use serde_json::{Value, json};
use slotwise_api::{AuditEntry, AuditPage};

use crate::access::{Reply, http};
use crate::support::Site;

pub const PASSWORD: &str = "seven teacups fly";

pub fn post(site: &Site, path: &str, headers: &[&str], body: &Value) -> Reply {
    http(site, &format!("POST {path}"), headers, &body.to_string())
}

pub fn sign_in(site: &Site, name: &str, password: &str, headers: &[&str]) -> Reply {
    post(site, "/api/v1/session", headers, &json!({ "name": name, "password": password }))
}

/// The API's path for a link that a command has printed.
pub fn welcome(link: &str) -> String {
    format!("/api/v1/welcome/{}", link.trim().rsplit('/').next().unwrap())
}

/// The header with which a browser would send back the cookie that it was given.
#[track_caller]
fn cookie(reply: &Reply) -> String {
    let set = reply.header("set-cookie").unwrap_or_else(|| panic!("{}", reply.body));
    format!("Cookie: {}", set.split(';').next().unwrap())
}

fn is_signed_in(site: &Site, header: &str) -> bool {
    http(site, "GET /api/v1/me", &[header], "").status == 200
}

/// Newest first.
fn audit(site: &Site, arguments: &[&str]) -> Vec<AuditEntry> {
    site.ok(&[&["audit", "--json"], arguments].concat()).json::<AuditPage>().entries
}
