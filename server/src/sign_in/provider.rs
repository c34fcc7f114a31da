//! Talking to an OpenID provider: the authorisation code flow, with PKCE and a nonce.

use std::io;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
    UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use slotwise_api::{ProviderSettings, is_loopback_host};
use url::Url;

use super::groups::{Claims, claim};

const TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_ANSWER: usize = 1 << 20;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub struct Provider {
    client: Client,
    http: reqwest::Client,
    pub settings: ProviderSettings,
}

/// What must be remembered from sending a browser to the provider until it comes back.
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    pub state: String,
    nonce: String,
    verifier: String,
}

pub struct Identity {
    /// The issuer, a space and the subject: the only claims that a provider promises not to reuse.
    pub id: String,
    pub claims: Claims,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: Claims,
}

impl AdditionalClaims for OtherClaims {}

impl Provider {
    /// Reads its description and its keys afresh, so that a rotated key is never missed.
    pub async fn discover(settings: ProviderSettings, redirect: String) -> Result<Self> {
        let issuer = IssuerUrl::new(settings.issuer.clone()).context("the issuer is not a URL")?;
        let mut http =
            reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        if is_loopback(issuer.url()) {
            http = http.no_proxy();
        }
        let http = http.build()?;
        let transport = |request| send(http.clone(), request);
        let metadata = CoreProviderMetadata::discover_async(issuer, &transport).await?;
        let takes_basic = metadata
            .token_endpoint_auth_methods_supported()
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let id = ClientId::new(settings.client_id.clone());
        let secret = settings.client_secret.clone().map(ClientSecret::new);
        let client = CoreClient::from_provider_metadata(metadata, id, secret)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(redirect)?);
        Ok(Self { client, http, settings })
    }

    /// Where to send the browser.
    pub fn begin(&self) -> (Url, Challenge) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = self.settings.scopes.iter().filter(|scope| *scope != "openid");
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let (url, state, nonce) = self
            .client
            .authorize_url(flow, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(scopes.cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        let [state, nonce, verifier] =
            [state.secret(), nonce.secret(), verifier.secret()].map(String::clone);
        (url, Challenge { state, nonce, verifier })
    }

    pub async fn finish(&self, code: String, challenge: Challenge) -> Result<Identity> {
        let transport = |request| send(self.http.clone(), request);
        let exchange = self.client.exchange_code(AuthorizationCode::new(code))?;
        let exchange = exchange.set_pkce_verifier(PkceCodeVerifier::new(challenge.verifier));
        let tokens = exchange.request_async(&transport).await.context("it gave no token")?;
        let id_token = tokens.id_token().context("it gave no ID token")?;
        let verified = id_token
            .claims(&self.client.id_token_verifier(), &Nonce::new(challenge.nonce))
            .context("its ID token is not valid")?;
        let subject = verified.subject().clone();
        let id = format!("{} {}", self.settings.issuer, subject.as_str());

        // The library keeps only the standard claims of the token that it has just verified.
        let token = id_token.to_string();
        let payload = URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap_or_default())?;
        let mut claims: Claims = serde_json::from_slice(&payload)?;
        let wanted = [&self.settings.name_claim, &self.settings.groups_claim];
        if wanted.iter().any(|name| claim(&claims, name).is_none())
            && let Ok(request) = self.client.user_info(tokens.access_token().clone(), Some(subject))
        {
            let more: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request_async(&transport).await.context("it gave no user info")?;
            for (name, value) in serde_json::from_value::<Claims>(serde_json::to_value(more)?)? {
                claims.entry(name).or_insert(value);
            }
        }
        Ok(Identity { id, claims })
    }
}

fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(is_loopback_host)
}

async fn send(http: reqwest::Client, request: HttpRequest) -> io::Result<HttpResponse> {
    let exchange = async move {
        let request = reqwest::Request::try_from(request)?;
        let url = request.url();
        ensure!(url.scheme() == "https" || is_loopback(url), "{url} must use https");
        let mut answer = http.execute(request).await?;
        let mut response = HttpResponse::default();
        *response.status_mut() = answer.status();
        *response.headers_mut() = answer.headers().clone();
        while let Some(chunk) = answer.chunk().await? {
            response.body_mut().extend_from_slice(&chunk);
            ensure!(response.body().len() <= LARGEST_ANSWER, "its answer is over 1 MiB");
        }
        Ok(response)
    };
    exchange.await.map_err(|error| io::Error::other(error.root_cause().to_string()))
}
