//! `slotwise logout`

use slotwise_api::ProblemCode;

use crate::failure::Result;
use crate::login::Login;
use crate::output::{Output, note};
use crate::table::plain;

pub async fn run(output: Output) -> Result {
    // Neither a damaged file nor a server that has gone may keep anyone signed in.
    let saved = Login::saved().unwrap_or_default();
    Login::forget()?;
    if let Some(login) = &saved {
        delete_token(login).await;
    }
    if std::env::var_os("SLOTWISE_TOKEN").is_some_and(|token| !token.is_empty()) {
        note("SLOTWISE_TOKEN is set, and commands will go on using it");
    }
    output.done(match saved {
        Some(login) => format!("Signed out of {}", login.url),
        None => "No login was saved".to_owned(),
    });
    Ok(())
}

async fn delete_token(login: &Login) {
    let Some(name) = &login.token_name else {
        return note("its token was not made by `slotwise login`, and stays valid");
    };
    let has_ended = match login.client() {
        Ok(api) => match api.delete_token(name, None).await {
            Ok(()) => true,
            Err(error) => error.code() == Some(ProblemCode::SignInNeeded),
        },
        Err(_) => false,
    };
    if !has_ended {
        note(format!(
            "the server could not be told, so the token {} stays valid; delete it in the portal, \
             under Your account",
            plain(name)
        ));
    }
}
