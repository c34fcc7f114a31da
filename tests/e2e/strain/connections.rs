//! Clients that stop reading, and a network that keeps breaking.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use slotwise_api::Status;

use crate::access::{bearer, open};
use crate::cluster::with_agents;
use crate::support::{Gate, Site};
use crate::{TWO_NODES, submit_script, task, workflow};

#[test]
fn clients_that_stop_reading_hold_up_nobody_and_may_go_on_later() {
    const LENGTH: usize = 30_000_000;
    let site = Site::up(TWO_NODES);
    let token = bearer(&site.read("data/admin-token"));
    let stall = |path: &str| open(&site, &format!("GET /api/v1/{path}"), &[&token], "").1;
    let gate = Gate::new();
    let script = format!("{}; head -c {LENGTH} /dev/zero", gate.wait_command());
    let id = submit_script(&site, "long", 0, &script);
    let mut watchers = [stall(&format!("runs/{id}/events")), stall("pools/lab/events")];
    drop(gate);
    let log =
        format!("attempts/{}/log", site.finish(&id, Status::Completed).tasks[0].attempts[0].id);
    let mut readers = Vec::from_iter((0..8).map(|_| stall(&log)));

    assert_eq!(site.logs(&id).len(), LENGTH);
    assert_eq!(site.output(&submit_script(&site, "next", 0, "echo fine")), "fine\n");
    assert_eq!(readers[0].read_to_end(&mut Vec::new()).unwrap(), LENGTH);
    let mut events = String::new();
    watchers[0].read_to_string(&mut events).unwrap();
    assert!(events.trim_end().lines().last().unwrap().contains("COMPLETED"));
    site.ok(&["delete", &id]);
}

/// What lies between an agent and its server.
#[derive(Default)]
struct Wire {
    /// The bytes that pass before each cut, which takes every connection that is open.
    cuts: VecDeque<usize>,
    open: Vec<TcpStream>,
}

/// Returns its URL.
fn relay(server: &str, wire: Arc<Mutex<Wire>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = server.trim_start_matches("http://").to_owned();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(&server) else { return };
            for (from, to) in [(&near, &far), (&far, &near)] {
                let [from, to, kept] = [from, to, to].map(|it| it.try_clone().unwrap());
                wire.lock().unwrap().open.push(kept);
                let wire = wire.clone();
                thread::spawn(move || carry(from, to, &wire));
            }
        }
    });
    url
}

fn carry(mut from: TcpStream, mut to: TcpStream, wire: &Mutex<Wire>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let mut wire = wire.lock().unwrap();
        if let Some(left) = wire.cuts.pop_front_if(|left| *left <= length) {
            let _ = to.write_all(&buffer[..left]);
            return wire.open.drain(..).for_each(|it| drop(it.shutdown(Shutdown::Both)));
        }
        wire.cuts.iter_mut().take(1).for_each(|left| *left -= length);
        drop(wire);
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

#[test]
fn a_pipeline_runs_once_and_whole_over_a_connection_that_is_cut_again_and_again() {
    let (mut site, wire) = (Site::server(), Arc::<Mutex<Wire>>::default());
    let direct = site.url.clone();
    site.url = relay(&direct, wire.clone());
    let mut site = with_agents(site, &["north"]);
    site.url = direct;
    // In the assignment and the launch, then in the upload of some 2 MB and in its download.
    wire.lock().unwrap().cuts =
        [100, 900, 3000, 5000, 500_000, 1_500_000, 2_500_000, 700_000].into();
    let tasks = [
        task("make", "seq 300000 > {{output}}/all; echo made", ""),
        task(
            "check",
            "seq 300000 | cmp - {{input:0}}/all && echo same",
            ", inputs: [{task: make}]",
        ),
    ];
    let id = site.submit(&workflow(&site, "cut", 1, &tasks));
    let run = site.finish(&id, Status::Completed);
    assert!(run.tasks.iter().all(|task| task.attempts.len() == 1));
    assert_eq!(site.logs(&id), "[make] made\n[check] same\n");
    assert!(wire.lock().unwrap().cuts.is_empty());
}
