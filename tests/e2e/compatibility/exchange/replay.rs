//! Plays a recorded agent, and its user, against a real server.
//!
//! The server need not send the same messages, only give the same orders in a form that has all
//! that the recorded one had.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::SystemTime;

use serde_json::{Value, json};
use slotwise_units::Timestamp;
use tokio_tungstenite::tungstenite::Message;

use super::{Socket, Step, dial, poll};
use crate::access::{bearer, http};
use crate::compatibility::covering::losses;
use crate::support::{Site, wait_for};

/// What each server makes up for itself.
const LOOSE: [&str; 5] = ["cluster", "epoch", "generation", "id", "token"];
const MOMENTS: [&str; 3] = ["at", "since", "started_at"];

struct Replay {
    socket: Option<Socket>,
    site: Site,
    /// All that the server has said on this socket.
    heard: Vec<Value>,
    /// This server's ids of the cluster and of attempts, by the recorded ones.
    names: BTreeMap<String, String>,
    /// By this server's id of the attempt.
    tokens: BTreeMap<String, String>,
    errand: Value,
    lost: Vec<String>,
}

/// Returns what the server's messages and answers have lost.
pub fn replay(steps: Vec<Step>) -> Vec<String> {
    let mut replay = Replay {
        socket: None,
        site: Site::server(),
        heard: Vec::new(),
        names: BTreeMap::new(),
        tokens: BTreeMap::new(),
        errand: Value::Null,
        lost: Vec::new(),
    };
    steps.into_iter().for_each(|step| replay.take(step));
    // An agent gives an upload up on this answer alone.
    for (attempt, token) in &replay.tokens {
        let request = format!("PUT /api/v1/agent/attempts/{attempt}/log?offset=0");
        assert_eq!(http(&replay.site, &request, &[&bearer(token)], "late").status, 410);
    }
    replay.lost
}

impl Replay {
    fn take(&mut self, step: Step) {
        match step {
            Step::File { name, text } => self.site.write(&name, &text),
            Step::Command(words) => {
                self.site.ok(&Vec::from_iter(words.iter().map(String::as_str)));
            }
            Step::Ended { run, status, log } => {
                self.site.finish(&run, serde_json::from_value(status.into()).unwrap());
                assert_eq!(self.site.logs(&run), log);
            }
            Step::Dial { path, credential } => {
                (self.socket, self.heard) = (None, Vec::new());
                let token = credential.unwrap_or_else(|| self.site.join_token(&[]));
                self.socket = Some(dial(&self.site.url, &path, &token));
            }
            Step::Agent(mut message) => {
                self.update(&mut message);
                if message["type"] == "errand_done" {
                    message["id"] = self.errand.clone();
                }
                self.socket.as_mut().unwrap().send(Message::text(message.to_string())).unwrap();
            }
            Step::Server(old) => self.expect(old),
            Step::Http { request, body, answer } => self.request(&request, &body, &answer),
        }
    }

    /// Gives a recorded message this server's ids, and today's date.
    fn update(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.names.get(text).unwrap_or(text).clone(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.update(item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| {
                if MOMENTS.contains(&key.as_str()) && field.is_number() {
                    *field = json!(Timestamp::from(SystemTime::now()));
                }
                self.update(field);
            }),
            _ => {}
        }
    }

    /// Waits for a message that `find` takes something from.
    fn hear(&mut self, what: &str, find: impl Fn(&Value) -> Option<Value>) -> Value {
        wait_for(what, || {
            let socket = self.socket.as_mut().unwrap();
            while let Some(message) = poll(socket).unwrap_or_else(|_| panic!("{:?}", self.heard)) {
                assert!(message["type"] != "refused", "{message}");
                self.heard.push(message);
            }
            self.heard.iter().find_map(&find)
        })
    }

    fn expect(&mut self, mut old: Value) {
        let kind = old["type"].as_str().unwrap().to_owned();
        let wanted = old.get_mut("attempts").map(|it| std::mem::replace(it, json!([])));
        let new = self.hear(&kind, |new| (new["type"] == *kind).then(|| new.clone()));
        self.lost.extend(losses(&kind, &old, &new, &LOOSE));
        match kind.as_str() {
            "welcome" => _ = self.names.insert(text(&old["cluster"]), text(&new["cluster"])),
            "errand" => self.errand = new["id"].clone(),
            _ => {}
        }
        for old in wanted.iter().flat_map(|wanted| wanted.as_array().unwrap()) {
            self.expect_order(old);
        }
    }

    fn expect_order(&mut self, old: &Value) {
        let (known, taken) = (self.names.get(&text(&old["id"])).cloned(), self.tokens.clone());
        let is_it = |new: &&Value| {
            let id = text(&new["id"]);
            let is_same = known.as_ref().map_or(!taken.contains_key(&id), |known| *known == id);
            let is_ahead = old["goal"] == "prepare" && new["goal"] == "run";
            is_same && (new["goal"] == old["goal"] || is_ahead)
        };
        let what = format!("an order like {old}");
        let new = self.hear(&what, |new| new["attempts"].as_array()?.iter().find(is_it).cloned());
        self.lost.extend(losses("desired.attempts[]", old, &new, &["id", "goal", "token"]));
        self.names.insert(text(&old["id"]), text(&new["id"]));
        self.tokens.insert(text(&new["id"]), text(&new["token"]));
    }

    fn request(&mut self, request: &str, body: &str, old: &str) {
        let (recorded, attempt) = self.names.iter().find(|(id, _)| request.contains(*id)).unwrap();
        let token = bearer(&self.tokens[attempt]);
        let reply = http(&self.site, &request.replace(recorded, attempt), &[&token], body);
        assert_eq!(reply.status, 200, "{request}: {}", reply.body);
        let (mut old, new) = (contents(old), contents(&reply.body));
        self.update(&mut old);
        self.lost.extend(losses(request, &old, &new, &["id", "cache_scope", "MASTER_PORT"]));
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// An answer is JSON, or else an archive.
fn contents(answer: &str) -> Value {
    serde_json::from_str(answer).unwrap_or_else(|_| {
        let mut archive = tar::Archive::new(answer.as_bytes());
        let files = archive.entries().unwrap().map(|entry| {
            let (mut entry, mut text) = (entry.unwrap(), String::new());
            entry.read_to_string(&mut text).unwrap();
            (entry.path().unwrap().display().to_string(), text)
        });
        files.collect()
    })
}
