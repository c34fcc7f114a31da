//! Everything that comes before a command: its image, its folders, its inputs and its environment.

use std::io;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use slotwise_api::agent::{
    Fault, INPUTS_PATH, Input, JOB_PATH, Launch, OUTPUT_PATH, Resource, RunAs, TaskFile,
    VOLUME_PATH,
};
use slotwise_units::GpuUuid;

use super::journal::{Entry, Prepared};
use super::{Worker, simulated};
use crate::dependencies::DEPENDENCIES_PATH;
use crate::error::{Failure, OrFail};
use crate::files::{Filter, Folder, archive, pipe};
use crate::runtime::{Base, Bind, GPU_VARIABLES, GivenFile, Layout, Progress, Workload};
use crate::s3::{self, Bucket};
use crate::store::Place;
use crate::supervisor::Plan;

impl Worker {
    /// Returns the plan, and the GPUs that it needs.
    pub(super) async fn prepare(&self) -> Result<(Plan, Vec<GpuUuid>), Failure> {
        let sent = self.launch.lock().unwrap().take();
        let mut launch = match sent {
            Some(launch) => launch,
            None => {
                self.routes.launch().await.map_err(|cause| Failure::new(Fault::Start, cause))?
            }
        };
        self.fit_pinning(&mut launch.grant);
        let base = self.context.images.base(&self.context.runtime, self.id, &launch, self).await?;
        let mut layout = self.layout(&launch, &base)?;
        let root = self.context.runtime.root(&self.place, &launch, &base, &mut layout);
        let root = root
            .and_then(|root| root.make(OUTPUT_PATH.as_ref()).map(|_| root))
            .or_fail(Fault::Start, "create the task's folders")?;
        if launch.job_folder {
            let unpacked =
                self.unpack(Resource::JobFolder, &root, JOB_PATH.as_ref(), Filter::default());
            unpacked.await.or_fail(Fault::Download, "fetch the job's folder")?;
        }
        check_checkpoints(&launch, &mut layout, &root)?;
        let installed = self.install(&launch, &base).await?;
        for (position, input) in launch.inputs.iter().enumerate() {
            self.activity(&format!("fetching input {} of {}", position + 1, launch.inputs.len()));
            let name = input.from.as_ref().map_or_else(|| format!("input {position}"), s3::url);
            self.fetch(position, input, &root)
                .await
                .or_fail(Fault::Download, format!("fetch {name}"))?;
        }

        let mut files =
            launch.files.iter().map(|it| decode(it, &layout)).collect::<Result<Vec<_>, _>>()?;
        complete_environment(&mut launch, &base);
        if let Some(gpus) = &self.context.simulated_gpus {
            files.push(simulated::nvidia_smi(gpus, &launch.grant.gpus));
            prepend(&mut launch, "PATH", simulated::TOOLS_PATH);
        }
        if let Some(installed) = installed {
            layout.binds.push(Bind::own(installed, DEPENDENCIES_PATH, false));
            prepend(&mut launch, "PATH", &format!("{DEPENDENCIES_PATH}/bin"));
            // For the image's own scripts, such as its `torchrun`, which name its own interpreter.
            prepend(&mut launch, "PYTHONPATH", &format!("{DEPENDENCIES_PATH}/site"));
        }
        let plan = self.plan(&self.place, &launch, &base, &layout, files).await?;
        let (gpus, prepared) = (launch.grant.gpus.clone(), Prepared { launch, layout });
        self.journal
            .add(Entry::Prepared(prepared.into()))
            .or_fail(Fault::Start, "record the task")?;
        Ok((plan, gpus))
    }

    pub(super) async fn plan(
        &self,
        place: &Place,
        launch: &Launch,
        base: &Base,
        layout: &Layout,
        files: Vec<GivenFile>,
    ) -> Result<Plan, Failure> {
        let (simulated, address) = (self.context.simulated_gpus.is_some(), &self.context.address);
        let gpu_files = self.gpu_files(&launch.grant);
        let workload =
            Workload { place, launch, base, layout, files, gpu_files, simulated, address };
        let program = self.context.runtime.create(workload).await?;
        Ok(Plan { program, log: self.log.path.clone(), secrets: launch.secrets.clone() })
    }

    fn layout(&self, launch: &Launch, base: &Base) -> Result<Layout, Failure> {
        let mut layout = Layout {
            root: self.place.root.clone(),
            is_reused: false,
            shared: vec!["/osmo".into()],
            binds: Vec::new(),
            workdir: base.workdir.clone(),
        };
        if launch.job_folder {
            layout.shared.push(JOB_PATH.into());
            layout.workdir = JOB_PATH.into();
        }
        if let Some(volume) = &launch.volume {
            let folder = self
                .context
                .store
                .create_volume(volume)
                .or_fail(Fault::Start, "create the volume")?;
            layout.binds.push(Bind::own(folder, VOLUME_PATH, true));
        }
        for mount in &launch.mounts {
            let target = layout.absolute(mount.target.as_ref());
            if self.context.runtime.is_pod() || Path::new(&mount.source).exists() {
                layout.binds.push(Bind::foreign(&mount.source, target, mount.writable));
            } else if self.context.simulated_gpus.is_some() {
                self.note(&format!(
                    "{} is not mounted: this simulated node lacks it",
                    mount.source
                ));
            } else {
                let reason = format!("cannot mount {}: this node has no such path", mount.source);
                return Err(Failure::new(Fault::Start, reason));
            }
        }
        let home = base.account.as_ref().and_then(|account| account.home.as_ref());
        if let Some(home) =
            home.filter(|home| layout.binds.iter().all(|bind| bind.target != **home))
        {
            layout.binds.push(Bind::foreign(home, home, true));
        }
        Ok(layout)
    }

    async fn fetch(&self, position: usize, input: &Input, root: &Folder) -> io::Result<()> {
        let path = Path::new(INPUTS_PATH).join(position.to_string());
        let filter = Filter::new(input.regex.as_deref())?;
        match &input.from {
            Some(location) => Bucket::new(location)?.download(&root.make(&path)?, &filter).await,
            None => self.unpack(Resource::Input(position), root, &path, filter).await,
        }?;
        self.note_if_unmatched(
            input.regex.as_deref(),
            root.make(&path)?.is_empty()?,
            &format!("input {position}"),
        );
        Ok(())
    }

    pub(super) fn note_if_unmatched(&self, regex: Option<&str>, nothing_kept: bool, subject: &str) {
        if let Some(regex) = regex.filter(|_| nothing_kept) {
            self.log.note(&format!("the regex `{regex}` of {subject} kept no file; it must match from the start of a path"));
        }
    }

    async fn unpack(
        &self,
        resource: Resource,
        root: &Folder,
        path: &Path,
        filter: Filter,
    ) -> io::Result<()> {
        let folder = root.make(path)?;
        let source = self.routes.download(resource);
        pipe::consume(source, move |reader| archive::unpack(reader, &folder, &filter)).await
    }
}

/// Refuses now what would otherwise fail only when the work is done.
fn check_checkpoints(launch: &Launch, layout: &mut Layout, root: &Folder) -> Result<(), Failure> {
    for upload in launch.outputs.iter().chain(launch.checkpoints.iter().map(|it| &it.upload)) {
        let checked = Filter::new(upload.regex.as_deref()).and_then(|_| Bucket::new(&upload.to));
        checked.or_fail(Fault::Upload, format!("upload to {}", s3::url(&upload.to)))?;
    }
    for checkpoint in &launch.checkpoints {
        let path = layout.absolute(checkpoint.path.as_ref());
        let action = format!("take checkpoints of {}", checkpoint.path);
        layout.locate(&path).or_fail(Fault::Start, &action)?;
        // An engine reads a container's files as root, even through a link into a mount.
        if launch.run_as != RunAs::Image && !layout.is_shared(&path) {
            root.make(&path).or_fail(Fault::Start, &action)?;
            layout.shared.push(path);
        }
    }
    Ok(())
}

fn decode(file: &TaskFile, layout: &Layout) -> Result<GivenFile, Failure> {
    let contents = BASE64.decode(file.base64.split_whitespace().collect::<String>());
    let contents = contents
        .map_err(io::Error::other)
        .or_fail(Fault::Start, format!("decode {}", file.path))?;
    Ok(GivenFile { path: layout.absolute(file.path.as_ref()), contents, secret: file.secret })
}

/// The variables that name the GPUs are set even when empty, because unset would mean all.
pub(super) fn complete_environment(launch: &mut Launch, base: &Base) {
    let mut environment = base.environment.clone();
    // Otherwise Python holds its output back when that is not a terminal.
    environment.insert("PYTHONUNBUFFERED".to_owned(), "1".to_owned());
    environment.append(&mut launch.environment);
    let gpus: Vec<_> = launch.grant.gpus.iter().map(|gpu| gpu.as_str()).collect();
    for name in GPU_VARIABLES {
        environment.insert(name.to_owned(), gpus.join(","));
    }
    launch.environment = environment;
}

fn prepend(launch: &mut Launch, variable: &str, folder: &str) {
    let value = launch.environment.entry(variable.to_owned()).or_default();
    *value = if value.is_empty() { folder.to_owned() } else { format!("{folder}:{value}") };
}
