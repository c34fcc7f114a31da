//! A server with its agents, in a folder of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use slotwise_api::{NodeView, RunPage, RunView, Status};
use tempfile::TempDir;

use super::{Outcome, Process, Services, wait_for};

pub const BINARY: &str = env!("CARGO_BIN_EXE_slotwise");

pub struct Site {
    /// By node name.
    pub agents: BTreeMap<String, Process>,
    pub server: Option<Process>,
    arguments: Vec<String>,
    /// Its port is kept across restarts.
    pub url: String,
    pub sign_in_link: String,
    /// What starts servers and agents: the binary, perhaps after a wrapper such as `env`.
    pub launcher: Vec<String>,
    /// With them, servers keep nothing but their secrets in their data folders.
    pub services: Option<Services>,
    folder: TempDir,
}

impl Site {
    /// Prepares `slotwise ARGUMENTS…`, which is `up` or `server`, without starting it.
    pub fn new(arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            agents: BTreeMap::new(),
            server: None,
            arguments: arguments.iter().map(ToString::to_string).collect(),
            url: "http://127.0.0.1:0".to_owned(),
            sign_in_link: String::new(),
            launcher: vec![BINARY.to_owned()],
            services: Services::from_environment(folder.path()),
            folder,
        }
    }

    /// `slotwise up` on the simulated nodes of a cluster file, with the process runtime.
    pub fn up(cluster: &str) -> Self {
        let mut site = Self::new(&["up", "--cluster", "cluster.yaml", "--runtime", "process"]);
        site.write("cluster.yaml", cluster);
        site.start();
        site
    }

    /// `slotwise server`, with no node yet.
    pub fn server() -> Self {
        let mut site = Self::new(&["server"]);
        site.start();
        site
    }

    /// Starts the server, for the first time or again, and waits until it is ready.
    pub fn start(&mut self) {
        let mut server = self.spawn_server("data", self.url.trim_start_matches("http://"));
        let announced: Value = wait_for("the server to be ready", || {
            server.assert_running();
            server.announcement().filter(|announced| announced["leads"] == true)
        });
        self.url = format!("http://{}", announced["address"].as_str().unwrap());
        self.sign_in_link = announced["sign_in"].as_str().unwrap_or_default().to_owned();
        self.server = Some(server);
    }

    /// One more like the site's own, if `data` is another folder.
    pub fn spawn_server(&self, data: &str, address: &str) -> Process {
        let mut command = self.service(&["--json"]);
        command.args(&self.arguments).args(["--data", data, "--listen", address]);
        Process::spawn(&mut command, &self.path(if data == "data" { "server" } else { data }))
    }

    /// `kill -9` of the server, and so of the agent in `up`.
    pub fn kill(&mut self) {
        self.server = None;
    }

    /// Starts an agent, for the first time or again, and waits until its node is online.
    /// `arguments` are such as `["--runtime", "process", "--machine", "node.yaml"]`.
    pub fn start_agent(&mut self, name: &str, arguments: &[&str]) {
        let mut command = self.service(&["agent", "--server", &self.url]);
        command.env("SLOTWISE_JOIN_TOKEN", self.join_token(&[]));
        command.args(["--name", name, "--data", &format!("agent-{name}")]).args(arguments);
        let mut agent = Process::spawn(&mut command, &self.path(name));
        wait_for("the node to join", || {
            agent.assert_running();
            self.nodes()
                .iter()
                .any(|node| node.usage.name.as_str() == name && node.usage.online)
                .then_some(())
        });
        self.agents.insert(name.to_owned(), agent);
    }

    /// A new one. `arguments` are those of `resource add`.
    pub fn join_token(&self, arguments: &[&str]) -> String {
        let issued: Value = self.ok(&[&["resource", "add", "--json"], arguments].concat()).json();
        issued["token"].as_str().unwrap().to_owned()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// All that the database holds, as text.
    pub fn stored(&self) -> String {
        self.ok(&["admin", "backup", "stored.gz", "--data", "data"]);
        let unpacked = Outcome::of(Command::new("gzip").arg("-dc").arg(self.path("stored.gz")));
        let files = self.path("data/database").read_dir().unwrap();
        let bytes = files.flat_map(|file| fs::read(file.unwrap().path()).unwrap_or_default());
        unpacked.expect_status(0).stdout + &String::from_utf8_lossy(&bytes.collect::<Vec<_>>())
    }

    /// The binary, in this site's folder, as its admin once there is one.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(BINARY, arguments)
    }

    fn service(&self, arguments: &[&str]) -> Command {
        let words: Vec<_> = self.launcher.iter().map(String::as_str).collect();
        self.command_of(words[0], &[&words[1..], arguments].concat())
    }

    /// Has servers and agents run by way of `wrapper`, a command that ends by running its arguments.
    pub fn wrap(&mut self, wrapper: &[&str]) {
        self.launcher.splice(..0, wrapper.iter().map(ToString::to_string));
    }

    /// Has them run from a file in this site's folder, `slotwise`.
    pub fn use_own_binary(&mut self) {
        let own = self.path("slotwise");
        fs::hard_link(BINARY, &own).or_else(|_| fs::copy(BINARY, &own).map(drop)).unwrap();
        *self.launcher.last_mut().unwrap() = own.display().to_string();
    }

    /// Has them run as a user with no rights, which takes root.
    pub fn drop_privileges(&mut self) {
        self.use_own_binary();
        std::os::unix::fs::chown(self.path(""), Some(65534), Some(65534)).unwrap();
        self.wrap(&["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]);
    }

    pub fn command_of(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.folder.path());
        command
            .env("XDG_CONFIG_HOME", self.path("config"))
            .env("XDG_DATA_HOME", self.path("share"));
        command.env("NO_COLOR", "1").env_remove("SLOTWISE_JOIN_TOKEN");
        Services::apply(self.services.as_ref(), &mut command);
        let token = fs::read_to_string(self.path("data/admin-token")).unwrap_or_default();
        command.env("SLOTWISE_URL", &self.url).env("SLOTWISE_TOKEN", token.trim());
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Outcome {
        self.cli(arguments).expect_status(0)
    }

    /// Submits a file or a folder of this site's, and returns the run's id.
    #[track_caller]
    pub fn submit(&self, path: &str) -> String {
        self.ok(&["submit", path]).stdout.trim().to_owned()
    }

    pub fn nodes(&self) -> Vec<NodeView> {
        self.ok(&["resource", "list", "--json"]).json()
    }

    pub fn query(&self, id: &str) -> RunView {
        self.ok(&["query", id, "--json"]).json()
    }

    pub fn logs(&self, id: &str) -> String {
        self.ok(&["logs", id]).stdout
    }

    #[track_caller]
    pub fn await_run(&self, id: &str, what: &str, condition: impl Fn(&RunView) -> bool) -> RunView {
        wait_for(what, || {
            let run = self.query(id);
            assert!(
                condition(&run) || !run.summary.status.has_ended(),
                "it ended before {what}: {run:#?}\n{}",
                self.logs(id)
            );
            condition(&run).then_some(run)
        })
    }

    /// Waits for the run's end, which must be `expected`.
    #[track_caller]
    pub fn finish(&self, id: &str, expected: Status) -> RunView {
        self.await_run(id, &format!("being {expected}"), |run| run.summary.status == expected)
    }

    /// Waits for the run to fail, and returns why.
    #[track_caller]
    pub fn failure(&self, id: &str) -> String {
        self.finish(id, Status::Failed).reason.unwrap()
    }

    /// Waits for the run to complete, and returns its log.
    #[track_caller]
    pub fn output(&self, id: &str) -> String {
        self.finish(id, Status::Completed);
        self.logs(id)
    }

    fn live_runs(&self) -> Vec<String> {
        let page = serde_json::from_str::<RunPage>(
            &self.cli(&["list", "--count", "1000", "--json"]).stdout,
        );
        let live =
            page.into_iter().flat_map(|page| page.runs).filter(|run| !run.status.has_ended());
        live.map(|run| run.id.to_string()).collect()
    }
}

impl Drop for Site {
    /// Tasks outlive their server by design, so any that a test left are stopped first.
    fn drop(&mut self) {
        for id in self.live_runs() {
            self.cli(&["cancel", &id]);
        }
        if !std::thread::panicking()
            && self.server.is_some()
            && self.nodes().iter().all(|node| node.usage.online)
        {
            wait_for("the last runs to stop", || self.live_runs().is_empty().then_some(()));
        }
    }
}
