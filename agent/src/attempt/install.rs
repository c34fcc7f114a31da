//! Installs a job's Python dependencies, with a command that runs just as the task will.

use std::fs;
use std::path::{Path, PathBuf};

use slotwise_api::agent::{Fault, Grant, JOB_PATH, Launch, Network};
use slotwise_units::Bytes;

use super::Worker;
use super::prepare::complete_environment;
use crate::blocking;
use crate::dependencies::{DEPENDENCIES_PATH, PipSettings, Request, pip_error};
use crate::error::{Failure, OrFail};
use crate::files::Folder;
use crate::runtime::{Base, Bind, Layout, Progress};
use crate::store::remove_tree;
use crate::supervisor::Supervisor;

/// pip needs more than a small task does.
const LEAST_MEMORY: Bytes = Bytes::gib(1);
/// How far from the end of pip's output its error is looked for.
const ERROR_WINDOW: u64 = 64 * 1024;

impl Worker {
    /// The folder that holds the task's dependencies, if it has any.
    pub(super) async fn install(
        &self,
        launch: &Launch,
        base: &Base,
    ) -> Result<Option<PathBuf>, Failure> {
        if !launch.job_folder && launch.dependencies.is_empty() {
            return Ok(None);
        }
        let job = launch.job_folder.then(|| self.job_folder());
        let (copy, image) = (launch.clone(), base.id.clone());
        let request = blocking(move || Request::read(&copy, &image, job.as_deref())).await;
        let Some(request) = request.or_fail(Fault::Dependencies, "read the requirements")? else {
            return Ok(None);
        };
        self.activity("installing dependencies");
        if self.context.runtime.is_pod() {
            // The installer has the task's own container, and nothing outlasts that.
            let installed =
                self.run_installer(launch, base, request, DEPENDENCIES_PATH.as_ref()).await;
            self.dismiss_installer().await;
            return installed.map(|()| Some(DEPENDENCIES_PATH.into()));
        }
        let entry = self.context.cache.entry(&request.key, &self.place).await;
        let unusable = "use the cache of dependencies";
        if let Some(found) = entry.find().or_fail(Fault::Dependencies, unusable)? {
            return Ok(Some(found));
        }
        let folder = entry.begin(base.access).or_fail(Fault::Dependencies, unusable)?;
        let installed = self.run_installer(launch, base, request, &folder).await;
        self.dismiss_installer().await;
        if installed.is_err() {
            let folder = folder.clone();
            let _ = blocking(move || remove_tree(&folder)).await;
        }
        installed?;
        entry.publish(&folder).await.or_fail(Fault::Dependencies, unusable)?;
        Ok(Some(folder))
    }

    /// Ends the installer if there is one, and removes all that it had.
    pub(super) async fn dismiss_installer(&self) {
        let place = self.place.installer();
        if place.records.exists() {
            let supervisor = Supervisor::at(&place.records);
            let outcome = supervisor.wait(async {}, || self.log.has_grown()).await;
            self.context.runtime.settle(&place, &outcome).await;
            self.context.runtime.release(&place).await;
            let _ =
                blocking(move || remove_tree(&place.root).and(remove_tree(&place.records))).await;
        }
    }

    async fn run_installer(
        &self,
        task: &Launch,
        base: &Base,
        request: Request,
        into: &Path,
    ) -> Result<(), Failure> {
        let place = self.place.installer();
        let made = fs::create_dir_all(&place.records).and_then(|()| {
            Folder::create(&place.root, base.access)?.make(DEPENDENCIES_PATH.as_ref())
        });
        made.or_fail(Fault::Dependencies, "create the installer's folders")?;
        let settings = PipSettings::of_agent();
        let mut layout = Layout {
            root: place.root.clone(),
            is_reused: false,
            shared: vec!["/osmo".into()],
            binds: [settings.folders, vec![Bind::own(into, DEPENDENCIES_PATH, true)]].concat(),
            workdir: "/".into(),
        };
        if task.job_folder {
            layout.binds.push(Bind::own(self.job_folder(), JOB_PATH, true));
            layout.workdir = JOB_PATH.into();
        }
        let memory = task.grant.memory.max(LEAST_MEMORY);
        let mut launch = Launch {
            command: request.command,
            environment: settings.environment.into_iter().chain(request.environment).collect(),
            secrets: [task.secrets.clone(), settings.secrets].concat(),
            grant: Grant { memory, gpus: Vec::new(), ..task.grant.clone() },
            network: if task.network == Network::Host { Network::Host } else { Network::Own },
            privileged: false,
            rdma: false,
            ..task.clone()
        };
        complete_environment(&mut launch, base);
        launch.environment.insert("HOME".to_owned(), "/osmo/home".to_owned());

        self.note("installing dependencies");
        let began_at = self.log.length();
        let supervisor = Supervisor::at(&place.records);
        let plan = self.plan(&place, &launch, base, &layout, settings.files).await?;
        supervisor
            .start(&plan, &self.context.nursery)
            .or_fail(Fault::Dependencies, "start the installer")?;
        let outcome = supervisor.wait(std::future::pending(), || self.log.has_grown()).await;
        let cause = match outcome.failure {
            None if outcome.exit_code == Some(0) => return Ok(()),
            Some(failure) if matches!(failure.fault, Fault::Lost | Fault::Storage) => {
                return Err(failure);
            }
            Some(failure) => failure.reason,
            None => {
                let from = began_at.max(self.log.length().saturating_sub(ERROR_WINDOW));
                pip_error(&String::from_utf8_lossy(
                    &self.log.read_from(from).await.unwrap_or_default(),
                ))
            }
        };
        Err(Failure::new(Fault::Dependencies, format!("cannot install the dependencies: {cause}")))
    }

    fn job_folder(&self) -> PathBuf {
        self.place.root.join(JOB_PATH.trim_start_matches('/'))
    }
}
