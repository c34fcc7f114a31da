//! Terminals that wait for someone to approve their code in a browser, perhaps on another machine.
//!
//! They are kept in memory only: after a restart, `slotwise login` is simply run again.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;

use slotwise_api::{IssuedToken, LoginRequest, ProblemCode};
use slotwise_units::{Seconds, Timestamp};

use super::throttled;
use crate::error::{Refusal, Result};
use crate::secrets::{hash, new_token, random};
use crate::throttle::{Throttle, source};

const LIFE: Seconds = Seconds::minutes(10);
const MAX_WAITING: usize = 10_000;
/// No vowels, so a code spells nothing, and nothing that looks like a digit.
const LETTERS: &[u8; 16] = b"CDFGHJKLMNPRTVWX";

pub struct Logins {
    waiting: Mutex<HashMap<String, Waiting>>,
    starts: Throttle<Option<IpAddr>>,
}

struct Waiting {
    request: LoginRequest,
    /// Of the secret that only the terminal has. The code is seen by whoever sees the screen.
    hash: String,
    token: Option<IssuedToken>,
}

impl Logins {
    pub fn new() -> Self {
        Self { waiting: Mutex::default(), starts: Throttle::new(30, Seconds(10)) }
    }

    /// Returns the request, and the secret with which its token is claimed.
    pub fn start(
        &self,
        host: String,
        from: Option<IpAddr>,
        now: Timestamp,
    ) -> Result<(LoginRequest, String)> {
        self.starts.take(source(from), now).map_err(throttled)?;
        let mut waiting = self.waiting.lock().unwrap();
        waiting.retain(|_, login| login.request.expires_at > now);
        let letters = random::<8>().map(|byte| char::from(LETTERS[usize::from(byte % 16)]));
        let code = normalised(&String::from_iter(letters));
        if waiting.len() >= MAX_WAITING || waiting.contains_key(&code) {
            return Err(throttled(Seconds::minutes(1)));
        }
        let (address, secret) = (from.map(|from| from.to_string()), new_token("swc"));
        let request = LoginRequest { code: code.clone(), host, address, expires_at: now + LIFE };
        waiting
            .insert(code, Waiting { request: request.clone(), hash: hash(&secret), token: None });
        Ok((request, secret))
    }

    /// One that has not been answered yet.
    pub fn find(&self, code: &str, now: Timestamp) -> Result<LoginRequest> {
        let waiting = self.waiting.lock().unwrap();
        let login = waiting.get(&normalised(code));
        let open = login.filter(|login| login.token.is_none() && login.request.expires_at > now);
        open.map(|login| login.request.clone()).ok_or_else(|| {
            let message =
                "no terminal is waiting with that code; check it, or run `slotwise login` again";
            Refusal::new(ProblemCode::NotFound, message)
        })
    }

    /// False if someone else has answered it meanwhile.
    pub fn approve(&self, request: &LoginRequest, token: IssuedToken) -> bool {
        let mut waiting = self.waiting.lock().unwrap();
        let open = waiting.get_mut(&request.code).filter(|login| login.token.is_none());
        open.map(|login| login.token = Some(token)).is_some()
    }

    pub fn deny(&self, request: &LoginRequest) {
        self.waiting.lock().unwrap().remove(&request.code);
    }

    /// `None` while it waits. The token is handed over once.
    pub fn claim(&self, code: &str, secret: &str, now: Timestamp) -> Result<Option<IssuedToken>> {
        let mut waiting = self.waiting.lock().unwrap();
        match waiting.get(code).filter(|login| login.hash == hash(secret)) {
            Some(Waiting { token: Some(_), .. }) => Ok(waiting.remove(code).and_then(|l| l.token)),
            Some(login) if login.request.expires_at > now => Ok(None),
            _ => Err(Refusal::new(
                ProblemCode::Gone,
                "the code was denied or has expired; run `slotwise login` again",
            )),
        }
    }
}

/// `cdfg hjkl` is `CDFG-HJKL`.
fn normalised(typed: &str) -> String {
    let mut code: String = typed.chars().filter(char::is_ascii_alphanumeric).collect();
    code.make_ascii_uppercase();
    code.insert(code.len().min(4), '-');
    code
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_once_to_the_terminal_that_asked_and_a_code_expires() {
        let (logins, now) = (Logins::new(), Timestamp(0));
        let (request, secret) = logins.start("laptop".to_owned(), None, now).unwrap();
        let typed = request.code.to_lowercase().replace('-', " ");
        assert_eq!(logins.find(&typed, now).as_ref(), Ok(&request));
        assert_eq!(logins.claim(&request.code, &secret, now), Ok(None));
        assert!(logins.find(&typed, now + LIFE).is_err());
        assert!(logins.claim(&request.code, &secret, now + LIFE).is_err());

        let token = |text: &str| IssuedToken { name: "laptop".to_owned(), token: text.to_owned() };
        assert!(logins.approve(&request, token("first")));
        assert!(!logins.approve(&request, token("second")));
        assert!(logins.claim(&request.code, &request.code, now).is_err());
        assert_eq!(logins.claim(&request.code, &secret, now), Ok(Some(token("first"))));
        assert!(logins.claim(&request.code, &secret, now).is_err());
    }
}
