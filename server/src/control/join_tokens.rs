//! Making, listing and revoking join tokens.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use slotwise_api::{JoinTokenState, JoinTokenView, NewJoinToken, ProblemCode};
use slotwise_units::{NodeName, Seconds, Timestamp, UserName};

use super::Control;
use crate::error::{Refusal, Result};
use crate::joining::{Dialler, JoinToken};
use crate::labels::check_labels;
use crate::store::{Account, Write};

const USUAL_LIFE: Seconds = Seconds::hours(1);
const LONGEST_LIFE: Seconds = Seconds::days(365);
/// For so long after it has expired, an agent that shows a token is told just that.
const REMEMBERED: Seconds = Seconds::days(1);
const MOST_TOKENS: usize = 10_000;

impl Control {
    /// `hash` is that of the new token.
    pub fn add_join_token(
        &mut self,
        id: String,
        hash: String,
        request: NewJoinToken,
        admin: &Account,
        now: Timestamp,
    ) -> Result<JoinTokenView> {
        let NewJoinToken { reusable, expires_in_s, pool, labels, drained } = request;
        let life = expires_in_s.unwrap_or(USUAL_LIFE);
        if life.is_zero() || life > LONGEST_LIFE {
            return Err(Refusal::invalid(format!("a join token lasts from 1s to {LONGEST_LIFE}")));
        }
        self.pool(pool.as_ref())?;
        check_labels(&labels)?;
        self.drop_join_tokens(|token| token.expires_at + REMEMBERED <= now);
        if self.join_tokens.len() >= MOST_TOKENS {
            return Err(Refusal::conflict(format!(
                "there are {MOST_TOKENS} join tokens already; revoke some, and use a reusable one"
            )));
        }
        let token = JoinToken {
            id,
            hash,
            reusable,
            used: false,
            pool,
            labels,
            drained,
            created_by: admin.user.name.clone(),
            created_at: now,
            expires_at: now + life,
        };
        let view = view(&token, Vec::new(), now);
        self.keep_join_token(token);
        Ok(view)
    }

    /// The nodes that joined with it stay.
    pub fn revoke_join_token(&mut self, id: &str) -> Result<()> {
        match self.drop_join_tokens(|token| token.id == id) {
            0 => Err(Refusal::not_found("join token", id)),
            _ => Ok(()),
        }
    }

    /// For someone who is no longer an admin.
    pub fn revoke_join_tokens_of(&mut self, maker: &UserName) {
        self.drop_join_tokens(|token| token.created_by == *maker);
    }

    /// The one that `dialler` showed, if it showed one.
    pub fn join_token_of(&self, dialler: &Dialler) -> Option<JoinToken> {
        let Dialler::Joining { token_hash } = dialler else { return None };
        self.join_tokens.get(token_hash).cloned()
    }

    pub fn join_token_views(&self, now: Timestamp) -> Vec<JoinTokenView> {
        let mut joined = BTreeMap::<&str, Vec<NodeName>>::new();
        for (name, node) in self.nodes.iter() {
            if let Some(membership) = self.memberships.get(&node.agent) {
                joined.entry(&membership.token).or_default().push(name.clone());
            }
        }
        let remembered = self.join_tokens.values().filter(|it| it.expires_at + REMEMBERED > now);
        let mut views: Vec<_> = remembered
            .map(|token| view(token, joined.remove(token.id.as_str()).unwrap_or_default(), now))
            .collect();
        views.sort_by_key(|view| Reverse(view.created_at));
        views
    }

    pub(super) fn valid_join_token(&self, hash: &str, now: Timestamp) -> Result<&JoinToken> {
        let why = match self.join_tokens.get(hash).map(|token| (token, token.state(now))) {
            Some((token, JoinTokenState::Valid)) => return Ok(token),
            Some((_, JoinTokenState::Used)) => "the join token was for one node, and has been used",
            Some((_, JoinTokenState::Expired)) => "the join token has expired",
            None => "the join token is unknown: it is mistyped, revoked or long expired",
        };
        let message = format!("{why}; `slotwise resource add` makes a new one");
        Err(Refusal::new(ProblemCode::SignInNeeded, message))
    }

    pub(super) fn keep_join_token(&mut self, token: JoinToken) {
        self.effects.writes.push(Write::JoinToken(token.clone()));
        self.join_tokens.insert(token.hash.clone(), token);
    }

    /// Returns how many.
    fn drop_join_tokens(&mut self, unwanted: impl Fn(&JoinToken) -> bool) -> usize {
        let before = self.join_tokens.len();
        let dropped = self.join_tokens.extract_if(.., |_, token| unwanted(token));
        self.effects.writes.extend(dropped.map(|(hash, _)| Write::JoinTokenRemoved(hash)));
        before - self.join_tokens.len()
    }
}

fn view(token: &JoinToken, nodes: Vec<NodeName>, now: Timestamp) -> JoinTokenView {
    JoinTokenView {
        id: token.id.clone(),
        state: token.state(now),
        reusable: token.reusable,
        pool: token.pool.clone(),
        labels: token.labels.clone(),
        drained: token.drained,
        created_by: token.created_by.clone(),
        created_at: token.created_at,
        expires_at: token.expires_at,
        nodes,
    }
}
