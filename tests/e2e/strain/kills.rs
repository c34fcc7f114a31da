//! Servers and agents that are killed under load, and a node that loses its power.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};
use slotwise_api::{RunView, Status};

use crate::access::{bearer, http, try_http};
use crate::cluster::with_agents;
use crate::support::{Gate, Site, assert_contains, wait_for};
use crate::tasks::{processes_with, supervisors};
use crate::{submit_script, task};

const AGENTS: [&str; 2] = ["north", "south"];
const SUBMITTERS: usize = 4;
/// How far submissions may get ahead of the commands, so that every kill meets both.
const LEAD: usize = 16;

/// Submits numbered jobs, whose commands each tell it their number.
struct Load {
    url: String,
    token: String,
    port: u16,
    next: AtomicUsize,
    executed: Mutex<Vec<usize>>,
    acknowledged: Mutex<BTreeMap<usize, String>>,
}

impl Load {
    fn new(site: &Site) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let load = Arc::new(Self {
            url: site.url.clone(),
            token: bearer(&site.read("data/admin-token")),
            port: listener.local_addr().unwrap().port(),
            next: AtomicUsize::new(0),
            executed: Mutex::default(),
            acknowledged: Mutex::default(),
        });
        let shared = load.clone();
        thread::spawn(move || {
            for mut command in listener.incoming().flatten() {
                let mut number = [0; 8];
                command.read_exact(&mut number).unwrap();
                let number = str::from_utf8(&number).unwrap().parse().unwrap();
                shared.executed.lock().unwrap().push(number);
            }
        });
        load
    }

    fn executions(&self) -> usize {
        self.executed.lock().unwrap().len()
    }

    /// Repeats it under one key until an answer comes, and returns the run's id.
    fn submit(&self, number: usize) -> String {
        // The command ends only once it has been counted.
        let tell = format!("exec 3<>/dev/tcp/127.0.0.1/{}; printf {number:08} >&3", self.port);
        let task = task("t", &format!("{tell}; read <&3; echo {number}"), "");
        let resources = "{default: {cpu: 1, memory: 256Mi, gpu: 1}}";
        let text = format!("workflow: {{name: once, resources: {resources}, tasks: [{task}]}}");
        let body = json!({ "text": text, "key": number.to_string() }).to_string();
        wait_for("an acknowledgement", || {
            let reply = try_http(&self.url, "POST /api/v1/runs", &[&self.token], &body).ok()?;
            assert!(matches!(reply.status, 201 | 503), "{}", reply.body);
            Some(serde_json::from_str::<Value>(&reply.body).ok()?["id"].as_str()?.to_owned())
        })
    }

    fn submit_until(&self, count: usize) {
        let numbers = std::iter::repeat_with(|| self.next.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|number| *number < count) {
            wait_for("the commands", || (number < self.executions() + LEAD).then_some(()));
            let id = self.submit(number);
            self.acknowledged.lock().unwrap().insert(number, id);
        }
    }
}

#[test]
fn every_acknowledged_run_executes_once_while_server_and_agents_are_killed_in_turn() {
    let setting = |name| Some(env::var(name).ok()?.parse::<usize>().expect(name));
    let count = setting("SLOTWISE_SUBMISSIONS").unwrap_or(100);
    let mut rng = Rng::with_seed(setting("SLOTWISE_SEED").unwrap_or(0) as u64);
    let mut site = with_agents(Site::server(), &AGENTS);
    let load = Load::new(&site);
    let submitters = [(); SUBMITTERS].map(|()| {
        let load = load.clone();
        thread::spawn(move || load.submit_until(count))
    });

    let victims: [(bool, &[&str]); 4] =
        [(true, &[]), (false, &AGENTS[..1]), (true, &AGENTS), (false, &AGENTS[1..])];
    let mut point = 0;
    for (server, agents) in victims.into_iter().cycle() {
        point += rng.usize(5..20);
        if point >= count {
            break;
        }
        wait_for("the next kill's point", || (load.executions() >= point).then_some(()));
        // Not a wait: it moves the kill to another step of what is under way.
        thread::sleep(Duration::from_millis(rng.u64(..50)));
        site.agents.retain(|name, _| !agents.contains(&name.as_str()));
        if server {
            site.kill();
            site.start();
        }
        site = with_agents(site, agents);
    }
    submitters.into_iter().for_each(|submitter| submitter.join().unwrap());

    let get = |path: String| http(&site, &format!("GET /api/v1/{path}"), &[&load.token], "");
    let acknowledged = load.acknowledged.lock().unwrap().clone();
    for (&number, id) in &acknowledged {
        let run = wait_for("a run's end", || {
            let run: RunView = serde_json::from_str(&get(format!("runs/{id}")).body).expect(id);
            run.summary.status.has_ended().then_some(run)
        });
        let attempts = &run.tasks[0].attempts;
        assert_eq!((run.summary.status, attempts.len()), (Status::Completed, 1), "{run:#?}");
        assert_eq!(get(format!("attempts/{}/log", attempts[0].id)).body, format!("{number}\n"));
        assert_eq!(&load.submit(number), id);
    }
    assert_eq!(BTreeSet::from_iter(acknowledged.values()).len(), count);
    assert_eq!(get(format!("runs/once-{}", count + 1)).status, 404);
    let mut executed = load.executed.lock().unwrap().clone();
    executed.sort_unstable();
    assert_eq!(executed, Vec::from_iter(0..count));
}

#[test]
fn a_rebooted_nodes_task_is_retried_and_its_gpus_have_one_holder_at_a_time() {
    let mut site = with_agents(Site::server(), &["north"]);
    let (mut first, mut second) = (Gate::new(), Gate::new());
    let victim = submit_script(&site, "victim", 2, &format!("{}; echo done", first.wait_command()));
    first.await_arrivals(1);
    let rival = submit_script(&site, "rival", 2, &second.wait_command());

    // Supervisors go before their tasks, so that nothing is left to record an end.
    site.agents.clear();
    for process in [supervisors(&site), processes_with(&first.wait_command())].concat() {
        let _ = kill(process, Signal::SIGKILL);
    }
    wait_for("the node to be dark", || {
        let is_empty = processes_with(&first.wait_command()).is_empty();
        (is_empty && !site.nodes()[0].usage.online).then_some(())
    });
    assert_eq!(site.nodes()[0].usage.used.gpus.devices(), 2);
    assert_eq!(site.query(&rival).tasks[0].attempts, []);

    site = with_agents(site, &["north"]);
    first.await_arrivals(2);
    assert_eq!(site.query(&rival).tasks[0].attempts, []);
    drop(first);
    second.await_arrivals(1);
    drop(second);
    let [victims, rivals] =
        [&victim, &rival].map(|id| site.finish(id, Status::Completed).tasks.remove(0).attempts);
    let tries = Vec::from_iter(victims.iter().map(|attempt| (attempt.id.number, attempt.status)));
    assert_eq!(tries, [(1, Status::Failed), (2, Status::Completed)]);
    assert_contains(victims[0].reason.as_ref().unwrap(), "the node restarted");
    assert_eq!(site.logs(&victim).matches("done").count(), 1);
    assert_eq!(rivals[0].gpus, victims[1].gpus);
}
