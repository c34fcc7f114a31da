//! What passed between a release's agent and its server.

mod record;
mod replay;

use std::io::ErrorKind;
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

pub use record::record;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slotwise_api::agent::{FromAgent, Launch, Stored, ToAgent};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Error, Message, WebSocket};

use super::covering::losses;
use super::{assert_no_breaks, read, releases};

const FILE: &str = "exchange.jsonl";
const POLL: Duration = Duration::from_millis(5);

type Socket = WebSocket<TcpStream>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    /// The user writes a file,
    File {
        name: String,
        text: String,
    },
    /// runs a command,
    Command(Vec<String>),
    /// or waits for a run's end.
    Ended {
        run: String,
        status: String,
        log: String,
    },
    /// The agent opens its socket, with a join token if it has no credential.
    Dial {
        path: String,
        credential: Option<String>,
    },
    Agent(Value),
    Server(Value),
    /// A request of the agent's, with an attempt's token.
    Http {
        request: String,
        body: String,
        answer: String,
    },
}

fn steps(text: &str) -> Vec<Step> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn dial(url: &str, path: &str, token: &str) -> Socket {
    let host = url.trim_start_matches("http://");
    let mut request = format!("ws://{host}{path}").into_client_request().unwrap();
    request.headers_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    let socket = tungstenite::client(request, TcpStream::connect(host).unwrap()).unwrap().0;
    socket.get_ref().set_read_timeout(Some(POLL)).unwrap();
    socket
}

/// The next message, if one has come. An error is the socket's end.
fn poll(socket: &mut Socket) -> Result<Option<Value>, Error> {
    match socket.read() {
        Ok(Message::Text(text)) => Ok(Some(serde_json::from_str(&text).unwrap())),
        Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other.map(|_| None),
    }
}

/// What today's type cannot read of it, or passes over.
fn unread<T: Serialize + DeserializeOwned>(old: &Value) -> Vec<String> {
    match serde_json::from_value::<T>(old.clone()) {
        Ok(read) => {
            let place = old["type"].as_str().unwrap_or("answer");
            losses(place, old, &serde_json::to_value(read).unwrap(), &[])
        }
        Err(error) => vec![format!("{error}: {old}")],
    }
}

fn check_reading(release: &Path, text: &str) {
    let lost = steps(text).into_iter().flat_map(|step| match step {
        Step::Agent(message) => unread::<FromAgent>(&message),
        Step::Server(message) => unread::<ToAgent>(&message),
        Step::Http { request, answer, .. } => match serde_json::from_str(&answer) {
            Ok(answer) if request.starts_with("PUT") => unread::<Stored>(&answer),
            Ok(answer) => unread::<Launch>(&answer),
            Err(_) => Vec::new(),
        },
        _ => Vec::new(),
    });
    assert_no_breaks(release, &Vec::from_iter(lost));
}

#[test]
fn all_that_a_releases_server_and_agent_said_is_understood() {
    for release in releases() {
        check_reading(&release, &read(&release, FILE));
    }
}

/// The file has what a short exchange does not. Add lines to it, and change none.
#[test]
fn their_rarer_messages_are_understood() {
    check_reading(&releases()[0], include_str!("rare.jsonl"));
}

#[test]
fn a_releases_agent_can_work_for_this_server() {
    for release in releases() {
        assert_no_breaks(&release, &replay::replay(steps(&read(&release, FILE))));
    }
}
