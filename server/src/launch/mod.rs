//! Spells out one attempt for its agent: tokens filled, credentials added, the platform applied.

mod issue;
mod peers;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use slotwise_api::agent::{self, Checkpoint, Grant, Launch, Mount, RunAs, TaskFile, Upload};
use slotwise_plan::{self as plan, Platform};
use slotwise_spec::{Delivery, FileContents, InputSource, Task};
use slotwise_units::TaskIndex;
use slotwise_units::{Priority, Seconds};

pub use self::issue::issue;
use self::peers::Peers;
use crate::control::LaunchFacts;
use crate::error::{Refusal, Result};
use crate::model::RunInfo;
use crate::store::Account;
use crate::vault::Vault;

/// Masking shorter values would hide ordinary words and numbers all through a log.
const SHORTEST_MASKED: usize = 8;
/// How long work that cannot be evicted has to stop, when it is canceled or out of time.
const STOP_GRACE: Seconds = Seconds(10);

/// The tasks that a task names in `{{host:…}}`.
pub fn named_hosts(run: &RunInfo, task: TaskIndex) -> Vec<TaskIndex> {
    let names = RefCell::new(BTreeSet::new());
    run.job.workflow.task_with_tokens_filled(task, &run.id, |name| {
        names.borrow_mut().insert(name.to_owned());
        None
    });
    let names = names.into_inner();
    let named = run.job.workflow.indexed_tasks().filter(|(_, task)| names.contains(&task.name));
    named.map(|(index, _)| index).collect()
}

/// Fails if a credential, an account or a permission has been withdrawn since the submission.
pub fn describe(facts: &LaunchFacts, submitter: &Account, vault: &Vault) -> Result<Launch> {
    let LaunchFacts { run, attempt, .. } = facts;
    let config = &facts.pool.config;
    let platform = facts.platform.as_ref().and_then(|name| config.platform(name));
    let peers = Peers::of(facts);
    let task = run
        .job
        .workflow
        .task_with_tokens_filled(attempt.id.task, &run.id, |name| peers.host_of_task(name));
    let task = task.ok_or_else(|| Refusal::not_found("attempt", attempt.id))?;
    check_permissions(&task, platform)?;

    let mut environment = platform.map(|platform| platform.environment.clone()).unwrap_or_default();
    environment.insert("SLOTWISE_RUN".to_owned(), run.id.to_string());
    if task.has_job_folder {
        environment.extend(peers.replica_environment(&task));
    }
    environment.extend(task.environment.clone());
    let mut files = files(&task);
    let secrets = deliver_credentials(&task, vault, &mut environment, &mut files)?;

    let image = task.image.clone().unwrap_or_else(|| config.default_image.clone());
    let upload = |url: &str, regex: &Option<String>| Upload {
        to: vault.s3_location(url),
        regex: regex.clone(),
    };
    let checkpoints = task.checkpoints.iter().map(|checkpoint| Checkpoint {
        path: checkpoint.path.clone(),
        every: checkpoint.every,
        upload: upload(&checkpoint.url, &checkpoint.regex),
    });
    Ok(Launch {
        run: run.id.clone(),
        node: Some(attempt.placement.node.clone()),
        registry_login: vault.registry_login(&image),
        image,
        environment,
        files,
        secrets,
        grant: grant(facts, &task),
        job_folder: task.has_job_folder,
        cache_scope: format!("team-{}", run.team),
        // An earlier job may not have been trusted with this one's credentials.
        root_scope: task.credentials.is_empty().then(|| format!("{}-{}", run.team, run.user)),
        inputs: inputs(&task, vault),
        outputs: task.outputs.iter().map(|output| upload(&output.url, &output.regex)).collect(),
        keep_output: run.job.keeps_output(attempt.id.task),
        checkpoints: checkpoints.collect(),
        volume: facts.volume.as_ref().map(|volume| volume.for_agent()),
        mounts: mounts(&task, platform)?,
        network: peers.network(),
        local_hosts: peers.local_hosts(),
        hostname: peers.own_name(),
        privileged: task.privileged,
        rdma: platform.is_some_and(|platform| platform.rdma),
        run_as: match config.run_as {
            plan::RunAs::Image => RunAs::Image,
            plan::RunAs::Submitter => {
                RunAs::Account { name: submitter.unix_account(&config.name)?.to_owned() }
            }
        },
        grace: if facts.priority == Priority::Low { config.preemption_grace } else { STOP_GRACE },
        dependencies: task.dependencies,
        command: task.command,
        task: task.name,
    })
}

fn grant(facts: &LaunchFacts, task: &Task) -> Grant {
    let placement = &facts.attempt.placement;
    Grant {
        cpu: placement.cpu(),
        memory: placement.memory(),
        storage: task.resources.storage,
        gpus: placement.gpu_uuids(),
        cores: placement.cores.clone(),
        numa: placement.numa.clone(),
    }
}

fn files(task: &Task) -> Vec<TaskFile> {
    let files = task.files.iter().map(|file| TaskFile {
        path: file.path.clone(),
        secret: false,
        base64: match &file.contents {
            FileContents::Text(text) => BASE64.encode(text),
            FileContents::Base64(encoded) => encoded.clone(),
        },
    });
    files.collect()
}

fn inputs(task: &Task, vault: &Vault) -> Vec<agent::Input> {
    let inputs = task.inputs.iter().map(|input| agent::Input {
        from: match &input.source {
            InputSource::Url(url) => Some(vault.s3_location(url)),
            InputSource::Task(_) | InputSource::EarlierRun { .. } => None,
        },
        regex: input.regex.clone(),
    });
    inputs.collect()
}

/// Returns the values to mask.
fn deliver_credentials(
    task: &Task,
    vault: &Vault,
    environment: &mut BTreeMap<String, String>,
    files: &mut Vec<TaskFile>,
) -> Result<Vec<String>> {
    let mut delivered = Vec::new();
    for used in &task.credentials {
        match &used.delivery {
            Delivery::Environment(variables) => {
                for (variable, key) in variables {
                    let value = vault.value(&used.name, key)?;
                    environment.insert(variable.clone(), value.to_owned());
                    delivered.push(value);
                }
            }
            Delivery::Folder(folder) => {
                for (key, value) in vault.values(&used.name)? {
                    let path = format!("{}/{key}", folder.trim_end_matches('/'));
                    files.push(TaskFile { path, base64: BASE64.encode(value), secret: true });
                    delivered.push(value);
                }
            }
        }
    }
    // Trimmed, because a shell drops the final newline of a value that it reads from a file.
    let masked =
        delivered.into_iter().map(str::trim).filter(|value| value.len() >= SHORTEST_MASKED);
    Ok(masked.map(str::to_owned).collect())
}

fn check_permissions(task: &Task, platform: Option<&Platform>) -> Result<()> {
    if task.privileged && !platform.is_some_and(|platform| platform.allow_privileged) {
        return Err(no_longer_allowed("`privileged`"));
    }
    if task.host_network && !platform.is_some_and(|platform| platform.allow_host_network) {
        return Err(no_longer_allowed("`hostNetwork`"));
    }
    Ok(())
}

fn mounts(task: &Task, platform: Option<&Platform>) -> Result<Vec<Mount>> {
    let defaults = platform.iter().flat_map(|platform| &platform.default_mounts);
    let defaults =
        defaults.filter(|default| task.mounts.iter().all(|asked| asked.target != default.target));
    let defaults = defaults.map(|mount| {
        Ok(Mount {
            source: mount.source.clone(),
            target: mount.target.clone(),
            writable: mount.writable,
        })
    });
    let asked = task.mounts.iter().map(|mount| {
        let mut allowed = platform.iter().flat_map(|platform| &platform.allowed_mounts);
        let allowed = allowed.find(|allowed| allowed.source == mount.source);
        let allowed =
            allowed.ok_or_else(|| no_longer_allowed(&format!("the mount {}", mount.source)))?;
        Ok(Mount {
            source: mount.source.clone(),
            target: mount.target.clone(),
            writable: allowed.writable,
        })
    });
    defaults.chain(asked).collect()
}

fn no_longer_allowed(what: &str) -> Refusal {
    Refusal::invalid(format!("this node's platform no longer allows {what}"))
}
