//! Errands about a shared volume, which is a claim that only a Pod can read.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use slotwise_api::agent::{Errand, Volume};
use tokio::time::Instant;

use super::link::{Link, ToSidecar};
use super::mounts::claim_name;
use super::status::{self, Stage};
use super::watch::Watched;
use super::{Cluster, create, explain};
use crate::store::random_hex;

const START_LIMIT: Duration = Duration::from_secs(120);
const LOOK_AGAIN: Duration = Duration::from_secs(2);

pub async fn delete(cluster: &Cluster, volume: &Volume) -> io::Result<()> {
    let deleted = super::delete(&cluster.claims, &claim_name(volume)).await;
    deleted.map_err(|error| io::Error::other(explain(&error)))
}

pub async fn send(cluster: &Arc<Cluster>, volume: &Volume, errand: &Errand) -> io::Result<()> {
    let name = format!("{}-volume-{}", cluster.store.prefix(), &random_hex()?[..8]);
    let mut pod = Watched::new(cluster.clone(), name.clone());
    let created = create(&cluster.pods, &cluster.maker.courier(&name, volume)).await;
    created.map_err(|error| io::Error::other(explain(&error)))?;
    let sent = see_through(cluster, &mut pod, errand).await;
    pod.remove().await;
    sent
}

async fn see_through(cluster: &Cluster, watched: &mut Watched, errand: &Errand) -> io::Result<()> {
    let (began_at, mut link) = (Instant::now(), None);
    loop {
        let sighting = watched.look().await;
        let pod = sighting.pod.filter(|_| sighting.present);
        let pod = pod.ok_or_else(|| io::Error::other("the Pod that was reading it was deleted"))?;
        let delay = match status::stage(&pod) {
            Stage::Over | Stage::Closing => {
                let said = status::last_words(&pod).unwrap_or("the Pod that was reading it failed");
                let outcome = serde_json::from_str(said).unwrap_or_else(|_| Err(said.to_owned()));
                return outcome.map_err(io::Error::other);
            }
            Stage::Failed(failure) => return Err(io::Error::other(failure.reason)),
            Stage::Waiting(cause) | Stage::Unschedulable(cause) | Stage::Unbound(cause) => {
                Some(cause)
            }
            Stage::Up if link.is_some() => None,
            Stage::Up => {
                let instruct = async {
                    let mut opened = Link::open(&cluster.pods, &watched.name).await?;
                    opened.send(&ToSidecar::Errand(errand.clone())).await?;
                    io::Result::Ok(opened)
                };
                let instructed = instruct.await.map(|opened| link = Some(opened));
                instructed.err().map(|error| error.to_string())
            }
        };
        if let Some(cause) = delay.filter(|_| began_at.elapsed() > START_LIMIT) {
            return Err(io::Error::other(format!("no Pod could be started to read it: {cause}")));
        }
        let _ = tokio::time::timeout(LOOK_AGAIN, watched.changed()).await;
    }
}
