//! Webhooks, against a receiver that the test runs on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;
use slotwise_api::{Status, WebhookView};

use crate::access::{add_member, as_user};
use crate::support::{Process, Site, assert_contains, wait_for};
use crate::{TWO_NODES, submit_script};

const SECRET: &str = "/hooks/s3cr3t";

struct Receiver(TcpListener);

/// A message that has yet to be answered.
struct Call {
    text: String,
    socket: TcpStream,
}

impl Receiver {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn origin(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    fn next(&self) -> Call {
        let (socket, _) = wait_for("a message", || self.0.accept().ok());
        let mut reader = BufReader::new(&socket);
        let head = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let head: Vec<_> = head.collect();
        assert_eq!(head[0], format!("POST {SECRET} HTTP/1.1"));
        assert!(head.iter().any(|line| line == "content-type: application/json"), "{head:?}");
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let body: Value = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
        Call { text: body["text"].as_str().unwrap().to_owned(), socket }
    }
}

impl Call {
    fn answer(mut self, status: &str) -> String {
        write!(self.socket, "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            .unwrap();
        self.text
    }
}

fn webhook(site: &Site) -> WebhookView {
    site.ok(&["webhook", "show", "default", "--json"]).json()
}

#[test]
fn a_lead_sets_a_webhook_on_an_allowed_host_and_never_sees_its_url_again() {
    let (site, receiver) = (Site::server(), Receiver::new());
    let [lead, member] = ["lea", "mel"].map(|name| add_member(&site, name, "default"));
    site.ok(&["team", "add", "default", "lea", "--role", "lead"]);
    site.write("url", &format!("{}{SECRET}\n", receiver.origin()));
    let set = ["webhook", "set", "default", "--url-file", "url"];
    let allow = ["webhook", "hosts", "--allow", &receiver.origin()];
    assert_contains(
        &as_user(&site, &lead, &set).expect_status(1).stderr,
        "are not allowed; an admin can",
    );
    as_user(&site, &lead, &allow).expect_status(3);
    site.ok(&allow);
    as_user(&site, &member, &set).expect_status(3);
    as_user(&site, &lead, &set).expect_status(0);

    let elsewhere = Receiver::new();
    let redirect = format!("307 Temporary Redirect\r\nlocation: {}{SECRET}", elsewhere.origin());
    for (answer, status, said) in [
        ("200 OK", 0, "Delivered"),
        (&redirect, 1, "redirects are not followed"),
        ("404 Not Found", 1, "answered 404 Not Found"),
    ] {
        let test =
            Process::spawn(&mut site.command(&["webhook", "test", "default"]), &site.path("test"));
        assert_contains(&receiver.next().answer(answer), "This is a test");
        assert_contains(&test.wait().expect_status(status).stdout, said);
        assert_contains(&site.ok(&["webhook", "show", "default"]).stdout, said);
    }
    assert!(elsewhere.0.accept().is_err());

    site.ok(&["webhook", "set", "default", "--on", "failed"]);
    assert_eq!(
        (webhook(&site).host, webhook(&site).statuses),
        (receiver.origin(), vec![Status::Failed])
    );
    site.ok(&["webhook", "hosts", "--withdraw", &receiver.origin()]);
    assert_contains(
        &site.cli(&["webhook", "test", "default"]).expect_status(1).stdout,
        "not allowed",
    );
    assert!(receiver.0.accept().is_err());

    let files = std::fs::read_dir(site.path("data")).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|path| path.is_file()).chain([site.path("server.err")]) {
        let stored = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        assert!(!stored.contains(SECRET), "{}", file.display());
    }
    site.ok(&["webhook", "delete", "default"]);
    assert_contains(&site.ok(&["webhook", "show", "default"]).stdout, "has no webhook");
}

#[test]
fn messages_wait_in_order_through_a_failing_receiver_and_a_crash_while_runs_go_on() {
    let (mut site, receiver) = (Site::up(TWO_NODES), Receiver::new());
    site.write("url", &format!("{}{SECRET}", receiver.origin()));
    site.ok(&["webhook", "hosts", "--allow", &receiver.origin()]);
    site.ok(&["webhook", "set", "default", "--url-file", "url"]);

    site.finish(&submit_script(&site, "good", 1, "true"), Status::Completed);
    let started = receiver.next().answer("503 Service Unavailable");
    let link = format!("<{}/runs/good-1|good-1>", site.url);
    assert_eq!(started, format!("Run {link} of `admin` started in pool `lab`, with 1 GPU."));
    let unanswered = receiver.next();
    assert_eq!(unanswered.text, started);
    site.failure(&submit_script(&site, "bad", 1, "exit 3"));
    assert_eq!(webhook(&site).waiting, 4);
    site.kill();
    // On a slow machine, the server may have given up on that call and made another.
    while receiver.0.accept().is_ok() {}
    site.start();

    assert_eq!(receiver.next().answer("200 OK"), started);
    assert_contains(
        &receiver.next().answer("200 OK"),
        &format!("{link} of `admin` completed after"),
    );
    assert_contains(&receiver.next().answer("410 Gone"), "|bad-1> of `admin` started");
    let failed = receiver.next().answer("200 OK");
    for part in ["|bad-1> of `admin` *failed* after", " USD.\n`", "code 3"] {
        assert_contains(&failed, part);
    }
    wait_for("the queue to empty", || (webhook(&site).waiting == 0).then_some(()));
    assert_eq!(webhook(&site).last.unwrap().failure, None);
}
