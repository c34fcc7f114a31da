//! Takes down what a real agent and a real server say, from a relay between them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use slotwise_api::Status;
use slotwise_api::agent::CONNECT_PATH;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{FILE, POLL, Socket, Step, dial, poll};
use crate::access::{Reply, bearer, try_http};
use crate::cluster::{MACHINE, SIMULATED};
use crate::support::{Gate, Process, Site, wait_for};
use crate::{job, task, workflow};

/// A step is taken down before it is passed on, so that none comes before its cause.
#[derive(Default)]
struct Minutes(Mutex<String>);

impl Minutes {
    fn add(&self, step: &Step) {
        *self.0.lock().unwrap() += &(serde_json::to_string(step).unwrap() + "\n");
    }

    fn await_text(&self, text: &str) {
        wait_for(text, || self.0.lock().unwrap().contains(text).then_some(()));
    }

    fn command(&self, site: &Site, files: &[&str], words: &[&str]) {
        for name in files {
            self.add(&Step::File { name: name.to_string(), text: site.read(name) });
        }
        self.add(&Step::Command(words.iter().map(ToString::to_string).collect()));
        site.ok(words);
    }

    fn ended(&self, site: &Site, run: &str, status: Status) {
        site.finish(run, status);
        self.add(&Step::Ended { run: run.into(), status: status.to_string(), log: site.logs(run) });
    }
}

pub fn record(release: &Path) {
    let (mut site, minutes) = (Site::server(), Arc::<Minutes>::default());
    let relay = relay(&site.url, minutes.clone());
    site.write("machine.yaml", MACHINE);
    let token = site.join_token(&[]);
    let start_agent = |site: &mut Site| {
        let mut agent = site.command(&["agent", "--server", &relay, "--name", "north"]);
        agent.args(["--data", "agent", "--advertise", "127.0.0.1"]).args(SIMULATED);
        let agent = Process::spawn(agent.env("SLOTWISE_JOIN_TOKEN", &token), &site.path("north"));
        site.agents.insert("north".into(), agent);
        wait_for("the node", || site.nodes().first()?.usage.online.then_some(()));
    };
    start_agent(&mut site);

    let make = task("make", "echo 42 | tee {{output}}/answer", "");
    let check = task("check", "cat {{input:0}}/answer; exit 3", ", inputs: [{task: make}]");
    let pipeline = workflow(&site, "pipeline", 1, &[make, check]);
    minutes.command(&site, &[&pipeline], &["submit", &pipeline]);
    minutes.ended(&site, "pipeline-1", Status::Failed);

    let mut gate = Gate::new();
    let volume = "replicas: 1\nshared_volume: {size: 1, name: notes}";
    job(&site, "held", 1, &format!("echo begun; {}", gate.wait_command()), volume);
    minutes.command(&site, &["held/config.yaml", "held/main.sh"], &["submit", "held"]);
    gate.await_arrivals(1);
    minutes.await_text(r#""body":"begun"#);
    site.agents.clear();
    wait_for("the node to go offline", || (!site.nodes()[0].usage.online).then_some(()));
    start_agent(&mut site);
    minutes.command(&site, &[], &["cancel", "held-1"]);
    minutes.ended(&site, "held-1", Status::Canceled);

    minutes.command(&site, &[], &["volume", "delete", "notes"]);
    minutes.await_text("errand_done");
    fs::write(release.join(FILE), &*minutes.0.lock().unwrap()).unwrap();
}

/// Returns its URL.
fn relay(server: &str, minutes: Arc<Minutes>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, server) = (format!("http://{}", listener.local_addr().unwrap()), server.to_owned());
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let (server, minutes) = (server.clone(), minutes.clone());
            // An error is only the end of either side.
            thread::spawn(move || drop(pass_on(near, &server, &minutes)));
        }
    });
    url
}

fn pass_on(near: TcpStream, server: &str, minutes: &Minutes) -> Result<(), Error> {
    let (mut near, mut head) = (BufReader::new(near), String::new());
    while near.read_line(&mut head)? > "\r\n".len() {}
    let Some((request, _)) = head.split_once(" HTTP/") else { return Ok(()) };
    let header = |name: &str| {
        let mut pairs = head.lines().filter_map(|line| line.split_once(": "));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    let token = header("authorization").unwrap_or_default().trim_start_matches("Bearer ");
    if let Some(key) = header("sec-websocket-key") {
        let credential = token.starts_with("swn_").then(|| token.to_owned());
        minutes.add(&Step::Dial { path: CONNECT_PATH.to_owned(), credential });
        let far = dial(server, CONNECT_PATH, token);
        let (mut near, accept) = (near.into_inner(), derive_accept_key(key.as_bytes()));
        let upgrade = "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket";
        write!(near, "{upgrade}\r\nSec-WebSocket-Accept: {accept}\r\n\r\n")?;
        near.set_read_timeout(Some(POLL))?;
        return carry(Socket::from_raw_socket(near, Role::Server, None), far, minutes);
    }
    let (length, mut body) =
        (header("content-length").map_or(0, |it| it.parse().unwrap()), String::new());
    near.by_ref().take(length).read_to_string(&mut body)?;
    let Reply { status, body: answer, .. } = try_http(server, request, &[&bearer(token)], &body)?;
    if status == 200 && request.contains("/attempts/") {
        minutes.add(&Step::Http { request: request.to_owned(), body, answer: answer.clone() });
    }
    let head =
        format!("HTTP/1.1 {status} OK\r\nConnection: close\r\nContent-Length: {}", answer.len());
    Ok(write!(near.get_mut(), "{head}\r\n\r\n{answer}")?)
}

fn carry(mut agent: Socket, mut server: Socket, minutes: &Minutes) -> Result<(), Error> {
    loop {
        if let Some(message) = poll(&mut agent)? {
            minutes.add(&Step::Agent(message.clone()));
            server.send(Message::text(message.to_string()))?;
        }
        // The agent then fetches its launches, as it must any large one.
        if let Some(message) = poll(&mut server)?.filter(|it| it["type"] != "launch") {
            minutes.add(&Step::Server(message.clone()));
            agent.send(Message::text(message.to_string()))?;
        }
    }
}
