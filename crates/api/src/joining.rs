//! The tokens with which nodes join.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slotwise_units::{NodeName, PoolName, Seconds, Timestamp, UserName};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewJoinToken {
    /// Whether any number of agents may join with it, rather than one.
    pub reusable: bool,
    /// An hour if left out, and at most a year.
    pub expires_in_s: Option<Seconds>,
    /// The only pool that it admits to. Left out, the agent chooses.
    pub pool: Option<PoolName>,
    /// Given to each node that joins with it, as if an admin had set them.
    pub labels: BTreeMap<String, String>,
    /// Whether its nodes get no work until they are undrained.
    pub drained: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JoinTokenView {
    /// Names the token, and is no part of it.
    pub id: String,
    pub state: JoinTokenState,
    pub reusable: bool,
    pub pool: Option<PoolName>,
    pub labels: BTreeMap<String, String>,
    pub drained: bool,
    pub created_by: UserName,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// Those that joined with it, and have not been removed.
    pub nodes: Vec<NodeName>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum JoinTokenState {
    Valid,
    /// It was for one agent, which has joined.
    Used,
    Expired,
}

/// The only time that a join token is shown: the server keeps just its hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct IssuedJoinToken {
    pub token: String,
    /// The server's public URL, or else the one by which it was asked.
    pub server: String,
    #[serde(flatten)]
    pub view: JoinTokenView,
}

impl IssuedJoinToken {
    /// What to paste on the new node. Its other users can read an agent's flags, so a token that is
    /// still good afterwards goes in the environment.
    pub fn command(&self) -> String {
        let (agent, token) = (agent_command(&self.server), &self.token);
        match self.view.reusable {
            true => format!("SLOTWISE_JOIN_TOKEN={token} {agent}"),
            false => format!("{agent} --token {token}"),
        }
    }
}

/// All but the token of the command that starts an agent.
pub fn agent_command(server: &str) -> String {
    format!("slotwise agent --server {}", shell_word(server))
}

/// `text` as a shell reads it back.
pub fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@".contains(c);
    match !text.is_empty() && text.chars().all(plain) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_one_word_to_the_shell() {
        for (server, word) in [
            ("http://localhost:7420", "http://localhost:7420"),
            ("http://[::1]:7420", "'http://[::1]:7420'"),
            ("http://a/'$b", r"'http://a/'\''$b'"),
        ] {
            assert_eq!(shell_word(server), word);
        }
    }
}
