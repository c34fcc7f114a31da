//! The cluster as its admin sees it, and an agent that has only the chart's permissions.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::{Value, json};
use slotwise_api::NodeView;

use crate::relay::Relay;
use crate::support::containers::run;
use crate::support::{Process, Site, wait_for};

pub const NODE: &str = "node-1";
/// Selects that node, the only one with a kubelet.
pub const REAL: &str = "kubernetes.io/hostname=node-1";
pub const TASKS: &str = "shared-tasks";

/// The token of the account that the chart makes for an agent. That release's own never starts.
static TOKEN: LazyLock<String> = LazyLock::new(|| {
    install("shared", &["server.enabled=false", "agent.serverUrl=http://unused"]);
    await_namespace(TASKS);
    kubectl(&["create", "token", "shared-agent", "--duration=24h"])
});

pub fn address() -> String {
    // Any other cluster would be somebody's own.
    env::var("TEST_NODE_ADDRESS").expect("run these tests with scripts/test-kubernetes")
}

#[track_caller]
pub fn kubectl(arguments: &[&str]) -> String {
    address();
    run("kubectl", arguments).trim().to_owned()
}

#[track_caller]
pub fn get(arguments: &[&str]) -> Value {
    serde_json::from_str(&kubectl(&[&["get", "-o", "json"], arguments].concat())).unwrap()
}

#[track_caller]
pub fn create(site: &Site, object: &Value) {
    site.write("object.json", &object.to_string());
    kubectl(&["create", "-f", site.path("object.json").to_str().unwrap()]);
}

pub fn install(release: &str, values: &[&str]) {
    address();
    let values = format!("image.repository=localhost/slotwise,image.tag=test,{}", values.join(","));
    run("helm", &["install", release, "deploy/helm/slotwise", "--set", &values]);
}

/// Until it takes Pods.
pub fn await_namespace(name: &str) {
    kubectl(&["wait", "--for=create", "serviceaccount/default", "-n", name, "--timeout=2m"]);
}

/// The cluster has no provisioner, so this is the one volume of the storage class `name`.
pub fn provide_volume(site: &Site, name: &str, mode: &str) {
    let folder = site.path(name);
    fs::create_dir(&folder).unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    let spec = json!({
        "storageClassName": name,
        "accessModes": [mode],
        "capacity": {"storage": "1Ti"},
        "hostPath": {"path": folder},
    });
    create(
        site,
        &json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}),
    );
}

/// A server and its agent, which reaches the API server by way of `relay`.
pub struct Rig {
    pub site: Site,
    pub relay: Relay,
    arguments: Vec<String>,
}

impl Rig {
    /// With the one real node.
    pub fn new(arguments: &[&str]) -> Self {
        let mut rig = Self::prepare(&[&["--node-selector", REAL], arguments].concat());
        rig.start_agent();
        rig.await_node(NODE, "online", |node| node.usage.online);
        rig
    }

    pub fn prepare(arguments: &[&str]) -> Self {
        let mut site =
            Site::new(&["server", "--tls-cert", "own-server.pem", "--tls-key", "own-server.key"]);
        site.issue("own", &address());
        site.url = format!("http://{}:0", address());
        site.start();
        let relay = Relay::to(format!("{}:6443", address()));
        let authority = format!("{}/apiserver.crt", env::var("TEST_SCRATCH").unwrap());
        let cluster = json!({"server": format!("https://{}", relay.address), "certificate-authority": authority});
        let settings = json!({
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": TASKS}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"token": *TOKEN}}],
        });
        site.write("kubeconfig", &settings.to_string());
        site.write("token", &site.join_token(&[]));
        Self { site, relay, arguments: arguments.iter().map(ToString::to_string).collect() }
    }

    pub fn agent(&self) -> Command {
        let url = self.site.url.replace("http:", "https:");
        let mut command = self.site.command(&[
            "agent",
            "--server",
            &url,
            "--ca-file",
            "own.pem",
            "--data",
            "agent",
        ]);
        command.args(["--token-file", "token", "--runtime", "kubernetes"]);
        command.args(["--sidecar-image", "localhost/slotwise:test"]).args(&self.arguments);
        command.env("KUBECONFIG", self.site.path("kubeconfig"));
        command
    }

    pub fn start_agent(&mut self) {
        let agent = Process::spawn(&mut self.agent(), &self.site.path("agent"));
        self.site.agents.insert("agent".to_owned(), agent);
    }

    #[track_caller]
    pub fn await_node(
        &mut self,
        name: &str,
        what: &str,
        test: impl Fn(&NodeView) -> bool,
    ) -> NodeView {
        wait_for(&format!("{name} to be {what}"), || {
            self.site.agents.values_mut().for_each(Process::assert_running);
            self.site.nodes().into_iter().find(|it| it.usage.name.as_str() == name && test(it))
        })
    }

    /// What starts the name of each of its objects, and is their label.
    pub fn prefix(&self) -> String {
        let identity: Value = serde_json::from_str(&self.site.read("agent/identity.json")).unwrap();
        format!("slotwise-{}", &identity["agent"].as_str().unwrap()[..8])
    }

    /// Of the latest attempt of a run's task.
    pub fn pod_of(&self, id: &str, task: usize) -> String {
        format!("{}-{}", self.prefix(), self.site.query(id).tasks[task].attempts.last().unwrap().id)
    }

    /// Ends a task's `HOLD`.
    pub fn release(&self, pod: &str) {
        // The container may end, and take this command with it, before the command has.
        let words = ["exec", "-n", TASKS, pod, "-c", "task", "--", "touch", "/osmo/go"];
        let _ = Command::new("kubectl").args(words).output();
    }

    pub fn objects(&self) -> Vec<Value> {
        let label = format!("slotwise/agent={}", self.prefix());
        get(&["pods,secrets,pvc", "-n", TASKS, "-l", &label])["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        assert_eq!(self.objects(), [Value::Null; 0]);
        let records = self.site.path("agent/attempts");
        wait_for("the records to go", || (records.read_dir().unwrap().count() == 0).then_some(()));
    }
}
