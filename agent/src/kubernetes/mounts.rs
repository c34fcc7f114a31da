//! A Pod's volumes. The sidecar has the task's folders where an agent on a machine would.

use std::path::Path;

use serde_json::{Value, json};
use slotwise_api::agent::{JOB_PATH, Launch, VOLUME_PATH, Volume};
use slotwise_units::AttemptId;

use super::sidecar;
use crate::dependencies::DEPENDENCIES_PATH;
use crate::runtime::pod::DOOR_FOLDER;
use crate::runtime::pod::tools::TOOLS_FOLDER;
use crate::store::{task_root, volume_in};

pub fn claim_name(volume: &Volume) -> String {
    format!("slotwise-{}", volume.id.to_lowercase())
}

#[derive(Default)]
pub struct Mounts {
    pub volumes: Vec<Value>,
    pub of_sidecar: Vec<Value>,
    pub of_task: Vec<Value>,
}

impl Mounts {
    pub fn of(id: AttemptId, launch: &Launch) -> Self {
        let mut tools = tools_mount();
        tools["readOnly"] = json!(true);
        let volumes = vec![json!({"name": "tools", "emptyDir": {}})];
        let mut mounts = Self { volumes, of_sidecar: Vec::new(), of_task: vec![tools] };
        let (empty, root) = (|| json!({"emptyDir": {}}), task_root(sidecar::DATA.as_ref(), id));
        mounts.add(empty(), Some(sidecar::DATA.as_ref()), None);
        mounts.add(empty(), Some(DOOR_FOLDER.as_ref()), Some(DOOR_FOLDER));
        for path in ["/osmo"].into_iter().chain(launch.job_folder.then_some(JOB_PATH)) {
            mounts.add(empty(), Some(&root.join(&path[1..])), Some(path));
        }
        if launch.job_folder || !launch.dependencies.is_empty() {
            mounts.add(empty(), None, Some(DEPENDENCIES_PATH));
        }
        let memory = json!({"medium": "Memory", "sizeLimit": launch.grant.memory.0.to_string()});
        mounts.add(json!({"emptyDir": memory}), None, Some("/dev/shm"));
        if let Some(volume) = &launch.volume {
            mounts.add_claim(volume, Some(VOLUME_PATH));
        }
        for asked in &launch.mounts {
            mounts.add(json!({"hostPath": {"path": asked.source}}), None, Some(&asked.target));
            mounts
                .of_task
                .last_mut()
                .into_iter()
                .for_each(|it| it["readOnly"] = json!(!asked.writable));
        }
        mounts
    }

    /// For a Pod that only reads a volume.
    pub fn of_courier(volume: &Volume) -> Self {
        let mut mounts = Self::default();
        mounts.add(json!({"emptyDir": {}}), Some(sidecar::DATA.as_ref()), None);
        mounts.add_claim(volume, None);
        mounts
    }

    fn add(&mut self, mut volume: Value, in_sidecar: Option<&Path>, in_task: Option<&str>) {
        let name = format!("slotwise-{}", self.volumes.len());
        self.of_sidecar.extend(in_sidecar.map(|path| mount(&name, &path.to_string_lossy())));
        self.of_task.extend(in_task.map(|path| mount(&name, path)));
        volume["name"] = json!(name);
        self.volumes.push(volume);
    }

    fn add_claim(&mut self, volume: &Volume, in_task: Option<&str>) {
        let claim = json!({"persistentVolumeClaim": {"claimName": claim_name(volume)}});
        self.add(claim, Some(&volume_in(sidecar::DATA.as_ref(), volume)), in_task);
    }
}

pub fn tools_mount() -> Value {
    mount("tools", TOOLS_FOLDER)
}

fn mount(name: &str, path: &str) -> Value {
    json!({"name": name, "mountPath": path})
}
