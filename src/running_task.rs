//! Finds the attempt that `exec` or `port-forward` means.

use std::time::Duration;

use anyhow::anyhow;
use slotwise_api::{AttemptView, ReplicaView, RunView, Status};
use slotwise_units::{AttemptId, RunId};

use crate::failure::{Failure, Result};
use crate::login::Api;
use crate::output::note;
use crate::table::{listed, plain};

const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Choice {
    /// The run's id, such as train-3
    id: String,
    /// The task [default: the only one that runs]
    task: Option<String>,
    /// The same, as `logs` takes it
    #[arg(short, long = "task", value_name = "TASK", conflicts_with = "task", hide = true)]
    task_flag: Option<String>,
    /// The task's replica, from 0
    #[arg(short, long, default_value_t = 0)]
    replica: u32,
}

impl Choice {
    pub fn run(&self) -> RunId {
        self.id.as_str().into()
    }

    /// Waits for it to start, if it has yet to.
    pub async fn attempt(&self, api: &Api) -> Result<AttemptId> {
        let mut said = false;
        loop {
            let run = api.run(&self.run()).await?;
            if let Some(attempt) = self.choose(&run)? {
                return Ok(attempt);
            }
            if !std::mem::replace(&mut said, true) {
                let reason = run.reason.map(|reason| format!(": {}", plain(&reason)));
                note(format!("waiting for it to start{}", reason.unwrap_or_default()));
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// `None` while it is still to come.
    fn choose(&self, run: &RunView) -> Result<Option<AttemptId>> {
        let (id, wanted) = (&self.id, self.task.as_ref().or(self.task_flag.as_ref()));
        let named: Vec<_> =
            run.tasks.iter().filter(|it| wanted.is_none_or(|name| it.name == *name)).collect();
        if let (Some(name), []) = (wanted, &named[..]) {
            let firsts = run.tasks.iter().filter(|task| task.replica == 0);
            return Err(Failure::Usage(format!(
                "{id} has no task `{name}`; it has {}",
                names(firsts)
            )));
        }
        let meant: Vec<_> = named.into_iter().filter(|task| task.replica == self.replica).collect();
        let running: Vec<_> =
            meant.iter().filter_map(|task| Some((*task, task.running_attempt()?))).collect();
        match &running[..] {
            [(_, AttemptView { id, .. })] => Ok(Some(*id)),
            [] if meant.is_empty() => {
                Err(Failure::Usage(format!("{id} has no replica {}", self.replica)))
            }
            [] if meant.iter().all(|task| task.status.has_ended())
                || run.summary.status == Status::Canceled =>
            {
                Err(anyhow!(
                    "{} has ended",
                    wanted.map_or(id.clone(), |name| format!("{name} of {id}"))
                )
                .into())
            }
            [] => Ok(None),
            several => {
                let names = names(several.iter().map(|(task, _)| *task));
                Err(Failure::Usage(format!("name one of the running tasks after {id}: {names}")))
            }
        }
    }
}

fn names<'a>(tasks: impl Iterator<Item = &'a ReplicaView>) -> String {
    const MOST: usize = 20;
    let mut names: Vec<_> = tasks.take(MOST + 1).map(|task| task.name.as_str()).collect();
    names.iter_mut().skip(MOST).for_each(|name| *name = "…");
    listed(names)
}
