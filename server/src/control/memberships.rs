//! Which agents are in the cluster: how one gets its credential, and how it loses it.

use slotwise_api::agent::{AgentId, Hello};
use slotwise_api::{Drain, ProblemCode};
use slotwise_units::{AttemptId, NodeName, Timestamp};

use super::Control;
use crate::error::{Refusal, Result};
use crate::joining::{Dialler, JoinToken, Membership, Revocation};
use crate::secrets::hash;
use crate::store::Write;

/// Enough of a credential's hash to tell it from the agent's earlier ones.
const HOLDER_LENGTH: usize = 12;

impl Control {
    /// Whether it may open a socket. Its hello is judged afterwards.
    pub fn check_dialler(&self, dialler: &Dialler, now: Timestamp) -> Result<()> {
        match dialler {
            Dialler::Own => Ok(()),
            Dialler::Member { agent, credential_hash } => {
                self.membership(agent, credential_hash).map(drop)
            }
            Dialler::Joining { token_hash } => self.valid_join_token(token_hash, now).map(drop),
        }
    }

    /// The membership that the hello is sent under, which for a joining agent is yet to be kept.
    /// `None` for the server's own agent.
    pub(super) fn membership_for(
        &self,
        dialler: &Dialler,
        hello: &Hello,
        now: Timestamp,
    ) -> Result<Option<Membership>> {
        match dialler {
            Dialler::Own => Ok(None),
            Dialler::Member { agent, .. } if *agent != hello.agent => {
                Err(Refusal::new(ProblemCode::Forbidden, "its credential is another agent's"))
            }
            Dialler::Member { agent, credential_hash } => {
                self.membership(agent, credential_hash).cloned().map(Some)
            }
            Dialler::Joining { token_hash } => self.apply(token_hash, hello, now).map(Some),
        }
    }

    /// Spends the token, in the same commit that keeps the credential and the nodes.
    pub(super) fn enrol(&mut self, dialler: &Dialler, membership: Membership) {
        let Dialler::Joining { token_hash } = dialler else { return };
        if let Some(token) = self.join_tokens.get(token_hash).filter(|token| !token.used) {
            self.keep_join_token(JoinToken { used: true, ..token.clone() });
        }
        self.keep_membership(membership);
    }

    /// Its nodes go offline as if it had been cut off, so what runs there keeps its GPUs.
    pub(super) fn revoke(&mut self, agent: &AgentId, what: String, now: Timestamp) {
        let Some(membership) = self.memberships.get(agent).cloned() else { return };
        let revocation = Revocation { at: now, what };
        if let Some(link) = self.link_of.get(agent).copied() {
            self.effects.dismissals.push((link, revocation.explain()));
            self.disconnect(link, now);
        }
        self.keep_membership(Membership { revoked: Some(revocation), ..membership });
    }

    pub(super) fn is_revoked(&self, agent: &AgentId) -> bool {
        self.memberships.get(agent).is_some_and(|membership| membership.revoked.is_some())
    }

    /// Stands for the credential under which a node's attempts are run. Their tokens name it, and
    /// so end with it. `None` once it has been revoked.
    pub(super) fn holder_of(&self, node: &NodeName) -> Option<&str> {
        match self.memberships.get(&self.nodes.get(node)?.agent) {
            None => Some("own"),
            Some(Membership { revoked: Some(_), .. }) => None,
            Some(membership) => membership.credential_hash.get(..HOLDER_LENGTH),
        }
    }

    /// Whether `token` is the one that the attempt's node is given now.
    pub fn is_current_token(&self, id: AttemptId, token: &str) -> bool {
        let holder = self.attempt(id).and_then(|attempt| self.holder_of(&attempt.placement.node));
        holder
            .is_some_and(|holder| hash(self.identity.keys.attempt_token(id, holder)) == hash(token))
    }

    pub(super) fn keep_membership(&mut self, membership: Membership) {
        self.effects.writes.push(Write::Membership(membership.clone()));
        self.memberships.insert(membership.agent.clone(), membership);
    }

    /// `Forbidden` tells an agent that this very credential is spent, and that it must make another.
    fn membership(&self, agent: &AgentId, credential_hash: &str) -> Result<&Membership> {
        let found = self.memberships.get(agent);
        let own = found.filter(|membership| membership.credential_hash == credential_hash);
        match (own, found.and_then(|membership| membership.revoked.as_ref())) {
            (Some(membership), None) => Ok(membership),
            (Some(_), Some(why)) => Err(Refusal::new(ProblemCode::Forbidden, why.explain())),
            (None, Some(why)) => Err(Refusal::new(ProblemCode::SignInNeeded, why.explain())),
            (None, None) => {
                Err(Refusal::new(ProblemCode::SignInNeeded, "its credential is unknown"))
            }
        }
    }

    fn apply(&self, token_hash: &str, hello: &Hello, now: Timestamp) -> Result<Membership> {
        let is_own =
            |credential: &str| AgentId::of_credential(credential).as_ref() == Some(&hello.agent);
        let joining = hello.joining.as_ref().filter(|joining| is_own(&joining.credential));
        let joining = joining.ok_or_else(|| {
            Refusal::bad_request("an agent that joins must send a credential of its own")
        })?;
        let (credential_hash, before) =
            (hash(&joining.credential), self.memberships.get(&hello.agent));
        // An earlier try got through after all.
        if let Ok(membership) = self.membership(&hello.agent, &credential_hash) {
            return Ok(membership.clone());
        }
        let token = self.valid_join_token(token_hash, now)?;
        match before.map(|before| (&before.revoked, before.credential_hash == credential_hash)) {
            // Otherwise a service that starts again would undo its revocation.
            Some((Some(revoked), same)) if same || token.created_at < revoked.at => {
                return Err(Refusal::new(ProblemCode::Forbidden, revoked.explain()));
            }
            Some((Some(_), _)) => {}
            None if self.nodes.of_agent(&hello.agent).next().is_none() => {}
            _ => {
                return Err(Refusal::conflict(
                    "an agent with this identity has joined under another credential. Give this one \
                     an empty --data folder or, if it is that agent, run `slotwise resource revoke` \
                     on its node and join it again",
                ));
            }
        }
        let asked = hello.nodes.first().and_then(|offer| offer.pool.as_ref());
        let drain = (token.drained || joining.drained).then(|| Drain {
            by: token.created_by.clone(),
            at: now,
            reason: Some("it has only just joined".to_owned()),
        });
        Ok(Membership {
            agent: hello.agent.clone(),
            credential_hash,
            token: token.id.clone(),
            pool: self.pool(token.pool.as_ref().or(asked))?.name().clone(),
            labels: token.labels.clone(),
            drain,
            revoked: None,
        })
    }
}
