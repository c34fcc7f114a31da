//! Uploads that nothing has, and those that something does.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};
use slotwise_api::Kept;
use slotwise_api::agent::MAX_PIECE;

use super::{await_freed, rule, set};
use crate::TWO_NODES;
use crate::access::{bearer, http};
use crate::library::{body, call};
use crate::support::{Site, assert_contains, wait_for};

const ARCHIVE: u64 = 2048;

/// A job that prints `word` from a file which it has only as a stored one.
fn draft(site: &Site, token: &str, word: &str) -> Value {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(word.len() as u64);
    archive.append_data(&mut header, "word", word.as_bytes()).unwrap();
    let archive = String::from_utf8(archive.into_inner().unwrap()).unwrap();
    let files = body(http(site, "POST /api/v1/files", &[&bearer(token)], &archive));
    let text = "resources: {cpu: 1, memory: 1}\nreplicas: 1\ncommand: [cat, word]\n";
    json!({ "text": text, "team": "default", "stored_files": files })
}

#[test]
fn an_upload_goes_once_no_template_or_shared_draft_has_it() {
    let site = Site::up(TWO_NODES);
    let token = site.read("data/admin-token");
    let call = |request: &str, job: &Value| call(&site, &token, request, job);
    let [template, shared, unused] =
        ["template", "shared", "unused"].map(|it| draft(&site, &token, it));
    body(call("POST /templates/default/kept", &json!({ "job": template })));
    body(call("POST /shares", &shared));
    assert_eq!(rule(&site, Kept::Uploads).stored.count, 1);

    set(&site, &["--uploads", "1s"]);
    await_freed(&site, ARCHIVE);
    for request in ["POST /runs", "POST /shares"] {
        assert_contains(&call(request, &unused).body, "`word`; add it again");
    }
    for (job, word) in [(&template, "template"), (&shared, "shared")] {
        assert_eq!(site.output(body(call("POST /runs", job))["id"].as_str().unwrap()), word);
    }
    site.ok(&["template", "delete", "kept"]);
    await_freed(&site, 2 * ARCHIVE);
    set(&site, &["--shares", "1s", "--audit", "1s"]);
    await_freed(&site, 3 * ARCHIVE);
    wait_for("old entries to go", || (rule(&site, Kept::Audit).stored.count == 1).then_some(()));
}

#[test]
fn an_upload_that_was_broken_off_goes_whatever_the_times() {
    let site = Site::server();
    // The short time of what there is none of makes the sweeps frequent.
    set(&site, &["--uploads", "forever", "--shares", "1s"]);
    let host = site.url.trim_start_matches("http://");
    let mut socket = TcpStream::connect(host).unwrap();
    let (token, length) = (bearer(&site.read("data/admin-token")), 2 * MAX_PIECE.0);
    let head = format!("Host: {host}\r\n{token}\r\nContent-Length: {length}");
    write!(socket, "POST /api/v1/folders HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    socket.write_all(&vec![0; MAX_PIECE.0 as usize]).unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    await_freed(&site, MAX_PIECE.0);
}
