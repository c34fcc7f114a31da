//! The objects that Kubernetes is asked to create.

use std::path::Path;
use std::{fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Toleration};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slotwise_api::agent::{Grant, Launch, Network, RegistryLogin, Volume};
use slotwise_units::{AttemptId, Bytes, MilliCpus};

use super::amounts::{GPU, STORAGE};
use super::mounts::{Mounts, claim_name, tools_mount};
use super::{Config, sidecar};
use crate::error::about;
use crate::runtime::pod::first;
use crate::runtime::pod::tools::{self, IN_POD};

pub const AGENT_LABEL: &str = "slotwise/agent";
pub const SETUP: &str = "setup";
pub const SIDECAR: &str = "sidecar";
pub const TASK: &str = "task";

/// The most of a task's request that goes to its sidecar. The two together request what was granted.
const SIDECAR_CPU: MilliCpus = MilliCpus(100);
const SIDECAR_MEMORY: Bytes = Bytes::mib(32);
/// Room for the log, the dependencies and the copy of this program.
const UNCOUNTED_STORAGE: Bytes = Bytes::gib(50);
/// Beyond the command's own grace, for its last checkpoint and the end of its log.
const UPLOAD_GRACE_S: u64 = 60;

pub struct Maker {
    prefix: String,
    template: Pod,
    image: String,
    storage_class: Option<String>,
    server: String,
    authority: String,
}

impl Maker {
    pub fn new(config: &Config, prefix: String) -> io::Result<Self> {
        let template = config.pod_template.as_ref().map(|file| {
            read_template(file).map_err(about(format!("the Pod template {}", file.display())))
        });
        Ok(Self {
            prefix,
            template: template.transpose()?.unwrap_or_default(),
            image: config.sidecar_image.clone(),
            storage_class: config.storage_class.clone(),
            server: config.server.clone(),
            authority: config.ca_file.iter().map(fs::read_to_string).collect::<Result<_, _>>()?,
        })
    }

    pub fn tolerations(&self) -> Vec<Toleration> {
        self.template.spec.as_ref().and_then(|spec| spec.tolerations.clone()).unwrap_or_default()
    }

    pub fn pod(&self, name: &str, id: AttemptId, launch: &Launch, node: &str) -> Pod {
        let Mounts { volumes, of_sidecar, of_task } = Mounts::of(id, launch);
        let (sidecar_share, task_resources) = resources(&launch.grant);
        let mut sidecar = self.helper(SIDECAR, &[sidecar::ATTEND, &id.to_string()], of_sidecar);
        sidecar["resources"]["requests"] = sidecar_share;
        if let Some(storage) = launch.grant.storage {
            // The sum of the limits binds the Pod's folders too, and not all in them is the task's.
            sidecar["resources"]["limits"][STORAGE] =
                json!((storage + UNCOUNTED_STORAGE).0.to_string());
            sidecar["resources"]["requests"][STORAGE] = json!("0");
        }
        let setup = self.helper(SETUP, &[sidecar::SET_UP], vec![tools_mount()]);
        // A CUDA image asks for all of the node's GPUs, unless it is told otherwise.
        let no_gpus = json!([{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]);
        let task = json!({
            "name": TASK,
            "image": launch.image,
            "imagePullPolicy": self.pull_policy(&launch.image),
            "command": tools::command(first::SERVE),
            "env": launch.grant.gpus.is_empty().then_some(no_gpus),
            "resources": task_resources,
            "volumeMounts": of_task,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "privileged": launch.privileged,
                "capabilities": {"add": launch.rdma.then_some(["IPC_LOCK"])},
            },
        });
        let on_host = launch.network == Network::Host;
        // Not by `nodeName`, which would go past kube-scheduler.
        let here = json!({"key": "metadata.name", "operator": "In", "values": [node]});
        let spec = json!({
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchFields": [here]}],
            }}},
            "initContainers": [setup],
            "containers": [sidecar, task],
            "volumes": volumes,
            "hostNetwork": on_host,
            "dnsPolicy": on_host.then_some("ClusterFirstWithHostNet"),
            "hostname": Some(&launch.hostname).filter(|name| !on_host && is_dns_label(name)),
            "terminationGracePeriodSeconds": launch.grace.0 + UPLOAD_GRACE_S,
        });
        let mut pod = self.complete(name, spec);
        let about =
            [("slotwise/run", launch.run.to_string()), ("slotwise/task", launch.task.clone())];
        pod.metadata.annotations.get_or_insert_default().extend(about.map(|(k, v)| (k.into(), v)));
        if let Some(spec) = pod.spec.as_mut().filter(|_| launch.registry_login.is_some()) {
            spec.image_pull_secrets.get_or_insert_default().push(object(json!({"name": name})));
        }
        pod
    }

    /// A Pod that only sends a volume's files.
    pub fn courier(&self, name: &str, volume: &Volume) -> Pod {
        let mounts = Mounts::of_courier(volume);
        let courier = self.helper(SIDECAR, &[sidecar::DELIVER], mounts.of_sidecar);
        let mut pod =
            self.complete(name, json!({"containers": [courier], "volumes": mounts.volumes}));
        pod.spec.iter_mut().for_each(|spec| spec.containers.retain(|it| it.name == SIDECAR));
        pod
    }

    pub fn secret(&self, name: &str, login: &RegistryLogin) -> Secret {
        let auth = BASE64.encode(format!("{}:{}", login.username, login.password));
        let settings = json!({"auths": {&login.registry: {"auth": auth}}});
        object(json!({
            "metadata": self.metadata(name),
            "type": "kubernetes.io/dockerconfigjson",
            "stringData": {".dockerconfigjson": settings.to_string()},
        }))
    }

    pub fn claim(&self, volume: &Volume) -> PersistentVolumeClaim {
        object(json!({"metadata": self.metadata(&claim_name(volume)), "spec": {
            "accessModes": ["ReadWriteMany"],
            "storageClassName": self.storage_class,
            "resources": {"requests": {"storage": volume.size.0.to_string()}},
        }}))
    }

    fn metadata(&self, name: &str) -> Value {
        json!({"name": name, "labels": {AGENT_LABEL: self.prefix}})
    }

    /// What is given here wins over the template.
    fn complete(&self, name: &str, mut spec: Value) -> Pod {
        spec["restartPolicy"] = json!("Never");
        for withheld in
            ["automountServiceAccountToken", "enableServiceLinks", "shareProcessNamespace"]
        {
            spec[withheld] = json!(false);
        }
        // Docker filters system calls by default, and Kubernetes does not.
        let filtered = json!({"securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}});
        let mut pod: Pod = object(json!({"spec": filtered}));
        pod.merge_from(self.template.clone());
        pod.merge_from(object(json!({"metadata": self.metadata(name), "spec": spec})));
        // They start in this order, and the sidecar's image is on the node by then.
        pod.spec.iter_mut().for_each(|spec| spec.containers.sort_by_key(|it| it.name != SIDECAR));
        pod
    }

    /// As root, to give the task its files and read what it leaves, whoever it runs as.
    fn helper(&self, name: &str, arguments: &[&str], mounts: Vec<Value>) -> Value {
        let command = [&["slotwise", IN_POD], arguments].concat();
        let address = json!({"fieldRef": {"fieldPath": "status.hostIP"}});
        json!({
            "name": name,
            "image": self.image,
            "command": command,
            "stdin": name == SIDECAR,
            "env": [
                {"name": sidecar::SERVER_VARIABLE, "value": self.server},
                {"name": sidecar::AUTHORITY_VARIABLE, "value": self.authority},
                {"name": sidecar::ADDRESS_VARIABLE, "valueFrom": address},
            ],
            "resources": {
                "requests": {"cpu": "0", "memory": "0"},
                "limits": {"cpu": "2", "memory": "1Gi"},
            },
            "volumeMounts": mounts,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "runAsUser": 0,
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"], "add": ["CHOWN", "DAC_OVERRIDE", "FOWNER"]},
            },
        })
    }

    /// The registry is asked each time, so that one team's login does not serve another.
    fn pull_policy(&self, image: &str) -> &str {
        let mut containers = self.template.spec.iter().flat_map(|spec| &spec.containers);
        let given =
            containers.find(|it| it.name == TASK).and_then(|it| it.image_pull_policy.as_deref());
        given.unwrap_or(if image.starts_with("localhost/") { "IfNotPresent" } else { "Always" })
    }
}

/// The sidecar's requests, and the task's requests and limits.
fn resources(grant: &Grant) -> (Value, Value) {
    let (cpu, memory) = (grant.cpu.0, grant.memory.0);
    let (own_cpu, own_memory) = (SIDECAR_CPU.0.min(cpu / 10), SIDECAR_MEMORY.0.min(memory / 4));
    let list =
        |cpu: u64, memory: u64| json!({"cpu": format!("{cpu}m"), "memory": memory.to_string()});
    let mut task =
        json!({"requests": list(cpu - own_cpu, memory - own_memory), "limits": list(cpu, memory)});
    if !grant.gpus.is_empty() {
        task["limits"][GPU] = json!(grant.gpus.len().to_string());
    }
    if let Some(storage) = grant.storage {
        task["limits"][STORAGE] = json!(storage.0.to_string());
    }
    (list(own_cpu, own_memory), task)
}

fn read_template(file: &Path) -> io::Result<Pod> {
    let template: Pod = serde_json::from_slice(&fs::read(file)?)?;
    let mut containers = template.spec.iter().flat_map(|spec| &spec.containers);
    if let Some(other) = containers.find(|it| ![TASK, SIDECAR].contains(&it.name.as_str())) {
        let problem =
            format!("a Pod's containers are `{TASK}` and `{SIDECAR}`, not `{}`", other.name);
        return Err(io::Error::other(problem));
    }
    Ok(template)
}

fn is_dns_label(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=63).contains(&name.len()) && name.chars().all(is_plain) && name.trim_matches('-') == name
}

fn object<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("its shape is fixed, whatever the texts in it")
}
