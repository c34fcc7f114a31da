//! API tokens, and how a terminal gets one.

use serde::{Deserialize, Serialize};
use slotwise_units::{Seconds, Timestamp, UserName};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What the token is for. Unique among its user's tokens.
    pub name: String,
    /// An admin may make a token for someone else.
    pub user: Option<UserName>,
    pub expires_in_s: Option<Seconds>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default)]
pub struct TokenHolder {
    /// An admin may list and delete someone else's tokens.
    pub user: Option<UserName>,
}

/// The only time that a token is shown: the server keeps just its hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct IssuedToken {
    pub name: String,
    pub token: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TokenView {
    pub name: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// To within a minute.
    pub last_used_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct NewLogin {
    /// What the terminal's machine calls itself.
    pub host: String,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct StartedLogin {
    /// Shown in the terminal and in the browser, so that the user can tell that they match.
    pub code: String,
    /// Claims the token.
    pub secret: String,
    /// The page on which the code is approved.
    pub url: String,
    pub expires_at: Timestamp,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct LoginClaim {
    pub secret: String,
}

/// A terminal that waits to be approved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LoginRequest {
    pub code: String,
    /// The terminal's own word.
    pub host: String,
    /// The IP address that it asked from.
    pub address: Option<String>,
    pub expires_at: Timestamp,
}
