//! Copies of a running task's files in S3.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use slotwise_api::agent::{Checkpoint, Fault, Launch};

use super::Worker;
use crate::error::{Failure, OrFail};
use crate::files::Filter;
use crate::files::selection::Selection;
use crate::runtime::{Layout, Progress};
use crate::s3::{self, Bucket};
use crate::state::{Life, Order};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Times of change are known to the second, so a file this fresh may change again unnoticed.
const SETTLED_AFTER_S: u64 = 2;

pub struct Checkpoints<'a>(Vec<Series<'a>>);

struct Series<'a> {
    worker: &'a Worker,
    layout: &'a Layout,
    checkpoint: &'a Checkpoint,
    selection: Selection,
}

impl<'a> Checkpoints<'a> {
    pub(super) fn new(worker: &'a Worker, launch: &'a Launch, layout: &'a Layout) -> Self {
        let series =
            |checkpoint| Series { worker, layout, checkpoint, selection: Selection::default() };
        Self(launch.checkpoints.iter().map(series).collect())
    }

    pub async fn repeat(&mut self) -> Infallible {
        join_all(self.0.iter_mut().map(Series::repeat)).await;
        std::future::pending().await
    }

    pub async fn take_last(&mut self) -> Result<(), Failure> {
        try_join_all(self.0.iter_mut().map(Series::take_last)).await.map(drop)
    }
}

impl Series<'_> {
    /// A checkpoint that fails is tried again, and is no reason to lose the work that it protects.
    async fn repeat(&mut self) {
        let (worker, mut last_failure) = (self.worker, None);
        let rounds = async {
            loop {
                let failure = self.take().await.err();
                if let Some(new) = failure.as_ref().filter(|it| last_failure.as_ref() != Some(*it))
                {
                    worker.note(&new.reason);
                }
                last_failure = failure;
                tokio::time::sleep(Duration::from(self.checkpoint.every).max(SHORTEST_PAUSE)).await;
            }
        };
        worker.unless::<Infallible>(Order::Abandon, rounds).await;
    }

    async fn take_last(&mut self) -> Result<(), Failure> {
        if !self.take().await? {
            self.worker
                .note(&format!("no checkpoint was taken: {} does not exist", self.checkpoint.path));
        }
        Ok(())
    }

    /// Uploads what has changed, and says whether the path exists.
    async fn take(&mut self) -> Result<bool, Failure> {
        let Checkpoint { path, upload, .. } = self.checkpoint;
        let began_s = crate::now().0 / 1000;
        let taken = async {
            self.selection.filter = Filter::new(upload.regex.as_deref())?;
            let Worker { context, place, .. } = self.worker;
            let files =
                context.runtime.read(place, self.layout, path.as_ref(), self.selection.clone())?;
            let sent = Bucket::new(&upload.to)?.upload(files).await?.into_iter();
            let settled =
                sent.filter(|(_, it)| it.modified_s.saturating_add(SETTLED_AFTER_S) <= began_s);
            self.selection.sent.extend(settled);
            io::Result::Ok(true)
        };
        match taken.await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            taken => {
                taken.or_fail(Fault::Upload, format!("upload {path} to {}", s3::url(&upload.to)))
            }
        }
    }
}
