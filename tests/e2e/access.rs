//! Who may see and do what, through the API itself.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use slotwise_api::Status;

use crate::support::{Outcome, Site, assert_contains};
use crate::{TWO_NODES, task, workflow};

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

pub fn http(site: &Site, request: &str, headers: &[&str], body: &str) -> Reply {
    try_http(&site.url, request, headers, body).unwrap()
}

/// For a server that may be away, or die while it answers.
pub fn try_http(url: &str, request: &str, headers: &[&str], body: &str) -> io::Result<Reply> {
    let (reply, mut rest) = try_open(url, request, headers, body)?;
    let mut body = Vec::new();
    rest.read_to_end(&mut body)?;
    Ok(Reply { body: String::from_utf8_lossy(&body).into_owned(), ..reply })
}

/// Reads a reply as far as its body. It is HTTP/1.0, so that the reply is neither chunked nor kept
/// open, except for an upgrade, which that version does not have.
pub fn open(
    site: &Site,
    request: &str,
    headers: &[&str],
    body: &str,
) -> (Reply, BufReader<TcpStream>) {
    try_open(&site.url, request, headers, body).unwrap()
}

fn try_open(
    url: &str,
    request: &str,
    headers: &[&str],
    body: &str,
) -> io::Result<(Reply, BufReader<TcpStream>)> {
    let host = url.trim_start_matches("http://");
    let mut socket = TcpStream::connect(host)?;
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let version = if headers.contains("Upgrade:") { "1.1" } else { "1.0" };
    let content = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    let text =
        format!("{request} HTTP/{version}\r\nHost: {host}\r\n{headers}{content}\r\n\r\n{body}");
    socket.write_all(text.as_bytes())?;
    let (mut rest, mut head) = (BufReader::new(socket), String::new());
    while rest.read_line(&mut head)? > "\r\n".len() {}
    let status = head.get(9..12).and_then(|status| status.parse().ok());
    let status = status.ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((Reply { status, head, body: String::new() }, rest))
}

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {}", token.trim())
}

/// Returns their token.
pub fn add_member(site: &Site, name: &str, team: &str) -> String {
    site.ok(&["user", "set", name, "--team", team]);
    site.ok(&["token", "create", "test", "--user", name]).stdout.trim().to_owned()
}

pub fn as_user(site: &Site, token: &str, arguments: &[&str]) -> Outcome {
    Outcome::of(site.command(arguments).env("SLOTWISE_TOKEN", token))
}

pub fn document(site: &Site) -> Value {
    serde_json::from_str(&http(site, "GET /api/v1/openapi.json", &[], "").body).unwrap()
}

#[test]
fn the_openapi_document_defines_all_that_it_refers_to() {
    let document = document(&Site::server());
    let text = document.to_string();
    let references: Vec<_> =
        text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.contains(&"/components/schemas/RunView"));
    for reference in references {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
}

#[test]
fn a_team_sees_nothing_of_anothers_runs() {
    let site = Site::up(TWO_NODES);
    let (owner, outsider) =
        (add_member(&site, "owner", "vision"), add_member(&site, "outsider", "speech"));
    let gate = crate::support::Gate::new();
    let path = workflow(
        &site,
        "hushed",
        1,
        &[task("unspoken", &format!("echo 1 > {{{{output}}}}/n; {}", gate.wait_command()), "")],
    );
    as_user(&site, &owner, &["submit", &path]).expect_status(0);
    let seen = ["GET /api/v1/pools/lab/state", "GET /api/v1/nodes/left", "GET /api/v1/nodes/right"];
    let state = seen.map(|route| http(&site, route, &[&bearer(&outsider)], "").body).concat();
    assert_contains(&state, "\"owner\":null");
    assert_contains(&state, "\"gpus\":1000");
    assert!(
        !["hushed", "unspoken", "vision", "debian", "echo"].iter().any(|word| state.contains(word)),
        "{state}"
    );
    drop(gate);

    let run = site.finish("hushed-1", Status::Completed);
    assert_eq!((run.summary.user.as_str(), run.summary.team.as_str()), ("owner", "vision"));
    assert_eq!(as_user(&site, &outsider, &["list"]).stdout, "No runs.\n");
    assert_contains(
        &as_user(&site, &outsider, &["submit", &path, "--team", "vision"]).stderr,
        "you can for speech",
    );
}

#[test]
fn a_credential_reaches_only_its_owners_tasks_and_is_stored_encrypted() {
    const SECRET: &str = "correct-horse-battery";
    let site = Site::up(TWO_NODES);
    let (owner, teammate) =
        (add_member(&site, "owner", "vision"), add_member(&site, "teammate", "vision"));
    as_user(&site, &owner, &["credential", "set", "hub", &format!("token={SECRET}")])
        .expect_status(0);
    let path = workflow(
        &site,
        "uses",
        0,
        &[task("t", "echo $TOKEN | rev; echo $TOKEN", ", credentials: {hub: {TOKEN: token}}")],
    );
    assert_contains(
        &as_user(&site, &teammate, &["submit", &path]).expect_status(1).stderr,
        "you have no credential `hub`",
    );

    let as_files = workflow(
        &site,
        "files",
        0,
        &[task("t", "stat -c %a /tmp/keys/token", ", credentials: {hub: /tmp/keys}")],
    );
    assert_contains(&as_user(&site, &owner, &["submit", &as_files, "--follow"]).stdout, "\n600\n");
    let unusable = as_user(&site, &teammate, &["preview", &as_files, "--json"]).expect_status(1);
    assert_eq!(unusable.json::<Value>()["diagnostics"][0]["line"], 4);

    let logs = as_user(&site, &owner, &["submit", &path, "--follow"]).expect_status(0).stdout;
    assert_contains(&logs, &SECRET.chars().rev().collect::<String>());
    assert!(
        !logs.contains(SECRET)
            && !as_user(&site, &owner, &["credential", "list", "--json"]).stdout.contains(SECRET)
    );
    let stored = site.stored();
    assert!(!stored.contains(SECRET) && !stored.contains(&owner));
}

#[test]
fn a_sign_in_link_works_once_and_its_cookie_only_from_the_portals_origin() {
    let site = Site::server();
    let follow = || {
        http(&site, &format!("GET {}", site.sign_in_link.strip_prefix(&site.url).unwrap()), &[], "")
    };
    let head = follow().head;
    let set = head.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
    assert_contains(set, "HttpOnly");
    assert_contains(&follow().head, "location: /sign-in?failed=link");

    let cookie = format!("Cookie: other=1; {}", set.split(';').next().unwrap());
    let make_link =
        |header: &str| http(&site, "POST /api/v1/sign-in-links", &[&cookie, header], "{}").status;
    assert_eq!(make_link(&format!("Origin: {}", site.url)), 200);
    assert_eq!(make_link("Origin: http://127.0.0.1:8888"), 403);
    assert_eq!(make_link("Sec-Fetch-Site: same-site"), 403);
    assert_eq!(http(&site, "DELETE /api/v1/session", &[&cookie], "").status, 204);
    assert_eq!(http(&site, "GET /api/v1/me", &[&cookie], "").status, 401);
}

#[test]
fn a_malformed_request_is_answered_in_json_with_its_cause() {
    let site = Site::up(TWO_NODES);
    let admin = bearer(&site.read("data/admin-token"));
    let config = "resources: {cpu: 1, memory: 1}\nreplicas: 1\ncommand: [ls]";
    for (route, body, status, expected) in [
        ("POST /api/v1/runs", "{".to_owned(), 400, "line 1 column 1"),
        ("POST /api/v1/runs", json!({"txt": ""}).to_string(), 400, "unknown field `txt`"),
        ("POST /api/v1/runs", json!({"text": "replicas: 1"}).to_string(), 422, "resources"),
        (
            "POST /api/v1/runs",
            json!({"text": config, "files": {"../up": ""}}).to_string(),
            422,
            "inside the job's folder",
        ),
        (
            "POST /api/v1/runs",
            json!({"text": config, "folder": "../1"}).to_string(),
            422,
            "no folder",
        ),
        (
            "PUT /api/v1/pools/lab",
            json!({"config": {"name": "lab", "max_retries": -1}}).to_string(),
            400,
            "max_retries",
        ),
        ("GET /api/v1/runs?status=lost", String::new(), 400, "status"),
        ("GET /api/v1/nothing", String::new(), 404, "no route"),
    ] {
        let reply = http(&site, route, &[&admin], &body);
        assert_eq!(reply.status, status, "{route} {body}: {}", reply.body);
        assert_contains(
            serde_json::from_str::<Value>(&reply.body).unwrap()["message"].as_str().unwrap(),
            expected,
        );
    }
}
