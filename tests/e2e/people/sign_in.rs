use serde_json::{Value, json};
use slotwise_api::TokenView;

use super::{PASSWORD, audit, cookie, is_signed_in, post, sign_in, welcome};
use crate::access::{add_member, as_user, bearer, http};
use crate::support::{Outcome, Process, Site, assert_contains, wait_for};

#[test]
fn a_password_is_chosen_changed_and_reset_and_the_log_has_all_of_it_but_the_secrets() {
    let mut site = Site::server();
    let first = format!("GET {}", site.sign_in_link.strip_prefix(&site.url).unwrap());
    let first = http(&site, &first, &[], "");
    assert_eq!(first.header("location"), Some("/account"));
    let change = |site: &Site, session: &str, body: Value| {
        http(site, "PUT /api/v1/me/password", &[session], &body.to_string()).status
    };
    assert_eq!(change(&site, &cookie(&first), json!({ "new": PASSWORD })), 204);
    site.kill();
    site.start();
    assert_eq!(site.sign_in_link, "", "a server that is set up prints no way in");

    site.ok(&["team", "create", "vision"]);
    let invitation = site.ok(&["team", "invite", "vision", "Ada", "--role", "lead"]).stdout;
    let accept = |name: &str, password: &str| {
        post(&site, &welcome(&invitation), &[], &json!({ "name": name, "password": password }))
    };
    assert_contains(&accept("ada", "short").body, "this one has 5");
    assert_contains(&accept("Admin", PASSWORD).body, "is taken");
    let joined = accept("ada", PASSWORD);
    assert_contains(&joined.body, r#""name":"vision","role":"lead""#);
    assert_eq!(accept("ada2", PASSWORD).status, 410);

    let (here, there) = (cookie(&joined), cookie(&sign_in(&site, "ada", PASSWORD, &[])));
    let second = "eight saucers swim";
    assert_eq!(change(&site, &here, json!({ "new": second })), 403);
    assert_eq!(change(&site, &here, json!({ "current": PASSWORD, "new": second })), 204);
    assert!(is_signed_in(&site, &here) && !is_signed_in(&site, &there));
    assert_eq!(sign_in(&site, "ada", PASSWORD, &[]).status, 401);
    assert_eq!(sign_in(&site, second, "ada", &[]).status, 401);

    let reset = site.ok(&["user", "reset", "ada"]).stdout;
    let use_reset = |password| post(&site, &welcome(&reset), &[], &json!({ "password": password }));
    assert_eq!(use_reset("aaaaaaaaaaaaaa").status, 422);
    assert!(is_signed_in(&site, &cookie(&use_reset(PASSWORD))) && !is_signed_in(&site, &here));
    assert_eq!(use_reset(second).status, 410);

    let story = audit(&site, &["--user", "ada"]).into_iter().rev();
    let story = story.map(|entry| format!("{} {}", u8::from(entry.refused), entry.note));
    let expected = [
        "0 Joined vision as a lead, by admin's invitation for Ada",
        "0 Signed in with a password",
        "1 Set your password, and end your other sessions",
        "0 Set their password",
        "1 Failed to sign in with a password: the name or the password is wrong",
        "0 Chose a new password with a reset link",
    ];
    assert_eq!(Vec::from_iter(story), expected);
    let mut stored = site.ok(&["audit"]).stdout;
    assert_contains(&stored, "POST /api/v1/welcome/{code}");
    stored += &site.stored();
    assert_contains(&stored, "$argon2id$");
    for secret in [PASSWORD, second, "swi_", "swr_", "swl_", "sws_"] {
        assert!(!stored.contains(secret), "{secret}");
    }
}

#[test]
fn behind_a_proxy_guesses_are_throttled_by_their_true_address_and_tell_no_name_from_another() {
    const PUBLIC: &str = "https://gpu.example.org";
    let mut site = Site::new(&["server", "--public-url", PUBLIC, "--trusted-proxy", "127.0.0.1"]);
    site.start();
    let reset = site.ok(&["user", "reset", "admin"]).stdout;
    assert!(reset.starts_with(PUBLIC), "{reset}");
    post(&site, &welcome(&reset), &[], &json!({ "password": PASSWORD }));

    // Each claims to be somewhere new, and the proxy adds where it really is.
    let guess = |name, claimed| {
        let from = format!("X-Forwarded-For: 198.51.100.{claimed}, 192.0.2.1");
        sign_in(&site, name, "a guess", &[&from])
    };
    let answers = ["admin", "nobody"].map(|name| {
        let first = guess(name, 0);
        let wrong = (1..20).take_while(|claimed| guess(name, *claimed).status == 401).count();
        // A machine so slow that a minute passes would be allowed one more.
        assert!((4..=6).contains(&wrong), "{wrong}");
        (first.status, first.body)
    });
    assert_eq!(answers[0], answers[1]);
    let refused = &audit(&site, &["--refused"])[0];
    assert_contains(&refused.note, "too many tries; wait ");
    assert_eq!((refused.address.as_deref(), &refused.user), (Some("192.0.2.1"), &None));

    let origin = format!("Origin: {PUBLIC}");
    let elsewhere = sign_in(&site, "admin", PASSWORD, &["X-Forwarded-For: 192.0.2.2", &origin]);
    assert!(elsewhere.header("set-cookie").unwrap().ends_with("; Secure"));
}

#[test]
fn a_terminal_signs_in_by_a_code_that_is_approved_elsewhere() {
    let site = Site::server();
    let token = add_member(&site, "ada", "vision");
    let bare = |arguments: &[&str]| {
        let mut command = site.command(arguments);
        command.env_remove("SLOTWISE_URL").env_remove("SLOTWISE_TOKEN");
        command
    };
    let login = |answer: &str| {
        let mut command = bare(&["login", &site.url, "--no-browser"]);
        let terminal = Process::spawn(&mut command, &site.path("terminal"));
        let code = wait_for("the code", || {
            Some(terminal.stderr().split_once("/login?code=")?.1.split_once('\n')?.0.to_owned())
        });
        let route = format!("{answer} /api/v1/logins/{code}");
        assert_eq!(http(&site, &route, &[&bearer(&token)], "").status, 204);
        terminal.wait()
    };
    assert_contains(&login("DELETE").expect_status(3).stderr, "denied");
    assert_contains(&login("PUT").expect_status(0).stdout, "as ada");

    let tokens: Vec<TokenView> = Outcome::of(&mut bare(&["token", "list", "--json"])).json();
    let made = tokens.iter().find(|token| token.name != "test").unwrap();
    assert!(made.expires_at.is_some() && made.last_used_at.is_some());
    let run = |arguments: &[&str], status| Outcome::of(&mut bare(arguments)).expect_status(status);
    as_user(&site, &token, &["token", "delete", &made.name]).expect_status(0);
    run(&["list"], 3);
    assert_eq!(run(&["logout"], 0).stderr, "", "a token that has ended needs no remark");

    // Signing out deletes a token that `login` made, and never one that it was given.
    login("PUT").expect_status(0);
    assert_contains(&run(&["logout"], 0).stdout, "Signed out");
    assert_contains(&run(&["list"], 3).stderr, "no server is set");
    run(&["login", &site.url, "--token", &token], 0);
    assert_contains(&run(&["logout"], 0).stderr, "stays valid");
    let left: Vec<TokenView> = as_user(&site, &token, &["token", "list", "--json"]).json();
    assert_eq!(Vec::from_iter(left.iter().map(|token| token.name.as_str())), ["test"]);
    assert_contains(&run(&["logout"], 0).stdout, "No login");
}
