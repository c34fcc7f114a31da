//! Everything that comes after a command: its last measurement, its uploads, and the reason it gives.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use nix::sys::signal::Signal;
use slotwise_api::agent::{Ending, Fault, Launch, OUTPUT_PATH, Resource, Upload};
use slotwise_units::Bytes;

use super::Worker;
use super::checkpoints::Checkpoints;
use crate::discovery::free_space;
use crate::error::{Failure, OrFail};
use crate::files::selection::Selection;
use crate::files::{Filter, Folder, archive, pipe};
use crate::runtime::Progress;
use crate::s3::{self, Bucket};
use crate::state::{Life, Order};
use crate::supervisor::Outcome;

/// How long uploads may go on once an attempt has been told to stop and give up its GPUs.
const UPLOAD_GRACE: Duration = Duration::from_secs(60);
/// A command that fails with less than this left on the disk is taken to have failed for that.
const FULL_DISK: Bytes = Bytes::mib(1);

impl Worker {
    pub(super) async fn finish(
        &self,
        launch: &Launch,
        checkpoints: &mut Checkpoints<'_>,
        mut outcome: Outcome,
    ) -> Outcome {
        if outcome.failure.is_none() {
            outcome.failure = self.check_storage(launch).await.err();
        }
        let failed = outcome.exit_code != Some(0);
        if failed
            && outcome.failure.is_none()
            && free_space(&self.place.root).is_ok_and(|it| it < FULL_DISK)
        {
            outcome.failure = Some(Failure::disk_full());
        }
        let fault = outcome.failure.as_ref().map(|failure| failure.fault);
        let uploads = async {
            let checkpointed = match fault {
                Some(Fault::Start | Fault::Lost) => Ok(()),
                _ => checkpoints.take_last().await,
            };
            match fault {
                Some(Fault::Stopped) if *self.order.borrow() != Order::Conclude => checkpointed,
                None | Some(Fault::OutOfMemory | Fault::Stopped) => {
                    self.send_output(launch).await.and(checkpointed)
                }
                _ => checkpointed,
            }
        };
        let patience = async {
            self.ordered(Order::Stop).await;
            self.unless(Order::Abandon, tokio::time::sleep(UPLOAD_GRACE)).await;
        };
        let uploaded = tokio::select! {
            biased;
            () = patience => Err(Failure::new(Fault::Stopped, "stopped before its uploads were done")),
            uploaded = uploads => uploaded,
        };
        match uploaded {
            // The command's own failure is the one that its owner must hear of first.
            Err(failure) if failed || fault.is_some() => self.note(&failure.reason),
            Err(failure) => outcome.failure = Some(failure),
            Ok(()) => {}
        }
        outcome
    }

    async fn send_output(&self, launch: &Launch) -> Result<(), Failure> {
        if launch.keep_output {
            self.send_to_server().await.or_fail(Fault::Upload, "upload the output")?;
            self.output_sent.store(true, Relaxed);
        }
        for upload in &launch.outputs {
            let action = format!("upload the output to {}", s3::url(&upload.to));
            self.send_to_s3(upload).await.or_fail(Fault::Upload, action)?;
        }
        Ok(())
    }

    async fn send_to_server(&self) -> io::Result<()> {
        match self.output_folder()? {
            Some(folder) => {
                self.routes
                    .upload(Resource::Output, || folder.try_clone().map(archive::stream))
                    .await
            }
            None => Ok(()),
        }
    }

    async fn send_to_s3(&self, upload: &Upload) -> io::Result<()> {
        if self.output_folder()?.is_none() {
            return Ok(());
        }
        let selection =
            Selection { filter: Filter::new(upload.regex.as_deref())?, ..Selection::default() };
        let root = self.place.root.clone();
        let files =
            pipe::produce(move |to| selection.read_folder(&root, Path::new(OUTPUT_PATH), to));
        let sent = Bucket::new(&upload.to)?.upload(files).await?;
        self.note_if_unmatched(upload.regex.as_deref(), sent.is_empty(), &s3::url(&upload.to));
        Ok(())
    }

    /// `None` where the task has left nothing.
    fn output_folder(&self) -> io::Result<Option<Folder>> {
        match Folder::open(&self.place.root)?.descend(OUTPUT_PATH.as_ref()) {
            Ok(folder) => Ok((!folder.is_empty()?).then_some(folder)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => Err(io::Error::other(
                format!("{OUTPUT_PATH} has been replaced by a link or a file"),
            )),
            Err(error) => Err(error),
        }
    }

    pub(super) fn ending(&self, outcome: Outcome) -> Ending {
        let Outcome { at, exit_code, signal, failure } = outcome;
        let fault = failure.as_ref().map(|failure| failure.fault);
        let reason = failure.map(|failure| failure.reason).or_else(|| explain(exit_code?, signal));
        let (started_at, totals) = (self.supervisor.started_at(), self.totals());
        let output_sent = self.output_sent.load(Relaxed);
        Ending { started_at, at, exit_code, signal, fault, reason, totals, output_sent }
    }
}

fn explain(exit_code: u32, signal: Option<u32>) -> Option<String> {
    let name = |signal: u32| match Signal::try_from(signal.cast_signed()) {
        Ok(known) => known.to_string(),
        Err(_) => format!("signal {signal}"),
    };
    Some(match (exit_code, signal) {
        (0, _) => return None,
        (_, Some(signal)) => format!("killed by {}", name(signal)),
        (127, _) => "exit code 127, which from a shell means command not found".to_owned(),
        (129..160, _) => {
            format!("exit code {exit_code}, which usually means {}", name(exit_code - 128))
        }
        _ => format!("exit code {exit_code}"),
    })
}
