//! A server on SQLite, and an agent with the `process` runtime, as they come.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use slotwise_api::{NewJoinToken, RunFilter, RunView, Status, Submission};
use slotwise_bench::{Api, Server, until};
use slotwise_units::RunId;
use tempfile::TempDir;
use tokio::process::Child;
use tokio::runtime::{Builder, Runtime};

use crate::peer::{CLOCK, NO_OP, Peer, output, poll, processes_where, read_clock};

const PAUSE: Duration = Duration::from_millis(25);

pub struct Slotwise {
    program: PathBuf,
    /// Whether each submission is a `slotwise submit`, or a request on a connection that stays open.
    by_command: bool,
    api: Api,
    agent: Child,
    server: Server,
    folder: TempDir,
    runtime: Runtime,
}

impl Slotwise {
    pub fn start(program: PathBuf, cores: usize, by_command: bool) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (mut server, folder) = (Server::new(program.clone())?, TempDir::with_prefix("agent-")?);
        // An automatic slot would keep a core for the system, as none of the peers does.
        fs::write(folder.path().join("slots"), format!("NUM_SLOTS = {cores}\n"))?;
        let (api, agent) = runtime.block_on(async {
            server.start().await?;
            let api = server.admin()?;
            let agent = tokio::process::Command::new(&program)
                .args(["agent", "--runtime", "process", "--data", "data", "--slots", "slots"])
                .args(["--server", &url(&api)?])
                .current_dir(&folder)
                .env(
                    "SLOTWISE_JOIN_TOKEN",
                    api.create_join_token(&NewJoinToken::default()).await?.token,
                )
                .env("SLOTWISE_LOG", "warn")
                .kill_on_drop(true)
                .spawn()?;
            until("the agent", async || Ok(!api.nodes(&Default::default()).await?.is_empty()))
                .await?;
            anyhow::Ok((api, agent))
        })?;
        Ok(Self { program, by_command, api, agent, server, folder, runtime })
    }

    fn submit(&self, text: &str) -> Result<RunId> {
        if !self.by_command {
            let submission = Submission { text: text.to_owned(), ..Submission::default() };
            return Ok(self.runtime.block_on(self.api.submit(&submission))?.id);
        }
        let file = self.folder.path().join("job/config.yaml");
        if !fs::read_to_string(&file).is_ok_and(|written| written == text) {
            fs::create_dir_all(self.folder.path().join("job"))?;
            fs::write(&file, text)?;
        }
        let mut command = Command::new(&self.program);
        command.env("SLOTWISE_URL", url(&self.api)?).env("SLOTWISE_TOKEN", self.api.line.token());
        Ok(output(command.arg("submit").arg(file))?.trim().into())
    }

    fn has_any(&self, status: Status) -> Result<bool> {
        let filter = RunFilter { status: Some(status), limit: Some(1), ..RunFilter::default() };
        Ok(!self.runtime.block_on(self.api.runs(&filter))?.runs.is_empty())
    }

    fn drain(&self) -> Result<SystemTime> {
        let ended =
            poll(PAUSE, || Ok(!self.has_any(Status::Pending)? && !self.has_any(Status::Running)?))?;
        ensure!(!self.has_any(Status::Failed)?, "a run failed");
        Ok(ended)
    }
}

fn url(api: &Api) -> Result<String> {
    Ok(format!("http://{}", api.line.address().context("the server is down")?))
}

fn workflow(command: &[&str]) -> String {
    let task = json!({ "name": "main", "image": "unused", "command": command });
    let resources = json!({ "default": { "cpu": 1, "memory": "64Mi", "storage": "1Mi" } });
    json!({ "workflow": { "name": "no-op", "resources": resources, "tasks": [task] } }).to_string()
}

impl Peer for Slotwise {
    fn name(&mut self) -> Result<String> {
        let way = if self.by_command { "`slotwise submit`" } else { "its API" };
        Ok(format!("Slotwise, by {way}"))
    }

    fn processes(&self) -> Result<Vec<u32>> {
        let agent = self.agent.id().context("no agent")?;
        // The nursery, and the supervisors that wait for another task.
        let data = self.folder.path().canonicalize()?.join("data").display().to_string();
        let helpers = processes_where("cmdline", |line| line.contains(&data))?;
        ensure!(!helpers.is_empty(), "the agent's helpers were not found");
        Ok([vec![self.server.process()?, agent], helpers].concat())
    }

    fn tell_the_time(&mut self) -> Result<SystemTime> {
        let id = self.submit(&workflow(&CLOCK))?;
        std::thread::sleep(PAUSE);
        self.drain()?;
        let RunView { tasks, .. } = self.runtime.block_on(self.api.run(&id))?;
        let attempt = tasks.iter().flat_map(|task| &task.attempts).next().context("no attempt")?;
        let log = self.runtime.block_on(self.api.log(attempt.id, Default::default()))?;
        read_clock(&String::from_utf8(log)?)
    }

    fn run_separately(&mut self, count: u32) -> Result<SystemTime> {
        let text = workflow(&[NO_OP]);
        (0..count).try_for_each(|_| self.submit(&text).map(drop))?;
        self.drain()
    }

    fn run_replicas(&mut self, count: u32) -> Result<SystemTime> {
        let job = json!({
            "name": "replicas", "command": [NO_OP], "resources": { "cpu": 1, "memory": 1 },
            "replicas": count, "min_available": 1,
        });
        self.submit(&job.to_string())?;
        self.drain()
    }
}
