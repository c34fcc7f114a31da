//! What the engine is asked to create.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bollard::models::{
    ContainerCreateBody, ContainerInspectResponse, DeviceMapping, DeviceRequest, EndpointSettings,
    HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType, NetworkingConfig,
    ResourcesUlimits,
};
use slotwise_api::agent::{Fault, Grant, Network};

use super::Engine;
use crate::error::Failure;
use crate::runtime::{Bind, CPU_PERIOD_US, Workload, cpu_quota_us, number_list};

pub const AGENT_LABEL: &str = "slotwise.agent";
pub const NETWORK_LABEL: &str = "slotwise.network";
/// The agent's folders that the container can write in, as JSON.
const FOLDERS_LABEL: &str = "slotwise.folders";

const RDMA_DEVICES: &str = "/dev/infiniband";
const LONGEST_HOSTNAME: usize = 63;
/// Docker refuses less.
const LEAST_MEMORY: i64 = 6 << 20;

impl Engine {
    /// Writes the task's files too, as they are mounted from the node.
    pub(super) fn settings(&self, workload: &Workload) -> Result<ContainerCreateBody, Failure> {
        let Workload { launch, base, layout, .. } = workload;
        let binds = share_files(workload)?;
        let covers = binds.iter().flat_map(|bind| bind.reveals(&self.hidden));
        let mut host = HostConfig {
            mounts: Some(binds.iter().map(mount).chain(covers.map(cover)).collect()),
            // A command that is itself the first process ignores SIGTERM and collects no orphans.
            init: Some(!self.podman),
            log_config: no_log(),
            privileged: Some(launch.privileged),
            group_add: base
                .account
                .as_ref()
                .map(|it| it.groups.iter().map(u32::to_string).collect()),
            ..self.limits(&launch.grant)
        };
        let mut environment = launch.environment.clone();
        if workload.simulated {
            // An engine whose default runtime is NVIDIA's would look for the made-up GPUs.
            environment.insert("NVIDIA_VISIBLE_DEVICES".to_owned(), "void".to_owned());
        } else {
            self.add_hardware(&mut host, &launch.grant)?;
            if launch.rdma {
                add_rdma(&mut host)?;
            }
        }
        let mut written: Vec<_> =
            layout.binds.iter().filter(|it| it.own && it.writable).map(|it| &it.source).collect();
        written.push(&layout.root);
        let mut body = ContainerCreateBody {
            // By its id, so that it is the image that the dependencies were installed for.
            image: Some(base.id.clone()),
            entrypoint: Some(launch.command.clone()),
            env: Some(environment.iter().map(|(key, value)| format!("{key}={value}")).collect()),
            working_dir: Some(text(&layout.workdir)),
            user: base.account.as_ref().map(|account| format!("{}:{}", account.uid, account.gid)),
            stop_signal: Some("SIGTERM".to_owned()),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".to_owned()]),
                ..Default::default()
            }),
            labels: Some(HashMap::from([
                (AGENT_LABEL.to_owned(), self.prefix.clone()),
                (FOLDERS_LABEL.to_owned(), serde_json::to_string(&written).unwrap_or_default()),
                ("slotwise.run".to_owned(), launch.run.to_string()),
                ("slotwise.task".to_owned(), launch.task.clone()),
            ])),
            ..Default::default()
        };
        self.add_network(&mut body, &mut host, workload);
        Ok(ContainerCreateBody { host_config: Some(host), ..body })
    }

    fn limits(&self, grant: &Grant) -> HostConfig {
        let memory = i64::try_from(grant.memory.0).ok().filter(|&bytes| bytes > 0);
        let limit = memory.filter(|_| self.limits_memory).map(|bytes| bytes.max(LEAST_MEMORY));
        let quota = cpu_quota_us(grant.cpu).filter(|_| self.limits_cpu).map(u64::cast_signed);
        HostConfig {
            memory: limit,
            memory_swap: limit,
            shm_size: memory,
            cpu_period: quota.map(|_| CPU_PERIOD_US.cast_signed()),
            cpu_quota: quota,
            pids_limit: self.max_processes.map(i64::from),
            ..Default::default()
        }
    }

    fn add_hardware(&self, host: &mut HostConfig, grant: &Grant) -> Result<(), Failure> {
        if self.pins {
            host.cpuset_cpus = number_list(grant.cores.iter().map(|core| core.0));
            host.cpuset_mems = number_list(grant.numa.iter().map(|node| node.0));
        }
        if grant.gpus.is_empty() {
            return Ok(());
        }
        if let Some(reason) = self.refuses_gpus() {
            return Err(Failure::new(Fault::Start, reason));
        }
        host.device_requests = Some(vec![DeviceRequest {
            device_ids: Some(grant.gpus.iter().map(ToString::to_string).collect()),
            capabilities: Some(vec![vec!["gpu".to_owned()]]),
            ..Default::default()
        }]);
        Ok(())
    }

    fn add_network(
        &self,
        body: &mut ContainerCreateBody,
        host: &mut HostConfig,
        workload: &Workload,
    ) {
        let launch = workload.launch;
        let fits = launch.hostname.len() <= LONGEST_HOSTNAME;
        let (names, address) = workload.local_hosts();
        let local_hosts = Some(names.iter().map(|name| format!("{name}:{address}")).collect());
        body.hostname = (fits && launch.network != Network::Host).then(|| launch.hostname.clone());
        match &launch.network {
            Network::Own if fits => {}
            Network::Own => host.extra_hosts = local_hosts,
            Network::Host => {
                host.network_mode = Some("host".to_owned());
                host.extra_hosts = local_hosts;
            }
            Network::Group { name } => {
                let name = format!("{}-{name}", self.prefix);
                let aliases = Some(vec![launch.hostname.clone()]);
                let endpoint = (name.clone(), EndpointSettings { aliases, ..Default::default() });
                body.networking_config =
                    Some(NetworkingConfig { endpoints_config: Some([endpoint].into()) });
                body.labels.get_or_insert_default().insert(NETWORK_LABEL.to_owned(), name.clone());
                host.network_mode = Some(name);
            }
        }
    }
}

/// Everything that is mounted into the container.
fn share_files(workload: &Workload) -> Result<Vec<Bind>, Failure> {
    let Workload { layout, base, .. } = workload;
    let mut paths: Vec<&PathBuf> = layout.shared.iter().collect();
    for file in &workload.files {
        layout.write(file, base.access)?;
        if !layout.is_shared(&file.path) {
            paths.push(&file.path);
        }
    }
    let own = paths.into_iter().map(|path| Bind::own(layout.in_root(path), path, true));
    Ok(own.chain(layout.binds.iter().cloned()).collect())
}

fn add_rdma(host: &mut HostConfig) -> Result<(), Failure> {
    if !Path::new(RDMA_DEVICES).exists() {
        let reason = format!("the platform asks for RDMA, but this node has no {RDMA_DEVICES}");
        return Err(Failure::new(Fault::Start, reason));
    }
    host.devices = Some(vec![DeviceMapping {
        path_on_host: Some(RDMA_DEVICES.to_owned()),
        path_in_container: Some(RDMA_DEVICES.to_owned()),
        cgroup_permissions: Some("rwm".to_owned()),
    }]);
    host.cap_add = Some(vec!["IPC_LOCK".to_owned()]);
    let unlimited =
        ResourcesUlimits { name: Some("memlock".to_owned()), soft: Some(-1), hard: Some(-1) };
    host.ulimits = limits_can_rise().then(|| vec![unlimited]);
    Ok(())
}

/// Where not even the machine's first process has CAP_SYS_RESOURCE, the engine has not, and would
/// fail to start a container with a higher limit than its own.
fn limits_can_rise() -> bool {
    const CAP_SYS_RESOURCE: u64 = 1 << 24;
    let status = std::fs::read_to_string("/proc/1/status").unwrap_or_default();
    let bounds = status.lines().find_map(|line| line.strip_prefix("CapBnd:"));
    let bounds = bounds.and_then(|bits| u64::from_str_radix(bits.trim(), 16).ok());
    bounds.is_none_or(|bits| bits & CAP_SYS_RESOURCE != 0)
}

/// A container that lets an agent that is not root read and delete what `task` wrote.
pub fn opener(task: &ContainerInspectResponse) -> Option<ContainerCreateBody> {
    let labels = task.config.as_ref()?.labels.as_ref()?;
    let folders: Vec<PathBuf> = serde_json::from_str(labels.get(FOLDERS_LABEL)?).ok()?;
    let bind = |(index, folder)| mount(&Bind::own(folder, format!("/written/{index}"), true));
    Some(ContainerCreateBody {
        image: task.image.clone(),
        entrypoint: Some(["chmod", "-R", "a+rwX", "/written"].map(str::to_owned).into()),
        user: Some("0".to_owned()),
        env: Some(vec!["NVIDIA_VISIBLE_DEVICES=void".to_owned()]),
        host_config: Some(HostConfig {
            mounts: Some(folders.into_iter().enumerate().map(bind).collect()),
            network_mode: Some("none".to_owned()),
            log_config: no_log(),
            ..Default::default()
        }),
        ..Default::default()
    })
}

fn mount(bind: &Bind) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(text(&bind.source)),
        target: Some(text(&bind.target)),
        read_only: Some(!bind.writable),
        ..Default::default()
    }
}

/// An empty folder or file over something that a mount would reveal.
fn cover((path, is_folder): (PathBuf, bool)) -> Mount {
    let file = mount(&Bind::foreign("/dev/null", path, false));
    if is_folder { Mount { typ: Some(MountType::TMPFS), source: None, ..file } } else { file }
}

fn no_log() -> Option<HostConfigLogConfig> {
    Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None })
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
