//! Shared volumes: which run gets which, where it lives, and when it goes.

use std::collections::BTreeSet;

use slotwise_api::VolumeView;
use slotwise_api::agent;
use slotwise_plan::has_claims;
use slotwise_scheduler::Attempt;
use slotwise_units::{NodeName, PoolName, TeamId, Timestamp};

use super::{Control, LinkId};
use crate::error::{Refusal, Result};
use crate::model::{Job, RunInfo, Volume};
use crate::store::{Account, Write};

/// The root of a volume on Kubernetes, which is shared without being in any folder.
const CLAIMS: &str = "(a claim of Kubernetes)";
/// Nodes that one sweep asks in turn to remove a volume, since one may have lost its mount.
const MOST_ASKED: usize = 4;

impl Control {
    pub fn volume_views(&self, account: &Account) -> Vec<VolumeView> {
        let in_use = self.volumes_in_use();
        let visible =
            self.volumes.values().filter(|volume| !volume.deleted && account.sees(volume.team));
        let view = |volume: &Volume| VolumeView {
            id: volume.id.clone(),
            name: volume.name.clone(),
            team: self.team_name(volume.team),
            pool: volume.pool.clone(),
            size_bytes: volume.size,
            node: volume.node.clone().filter(|_| volume.root.is_none()),
            last_run: volume.last_run.clone(),
            expires_at: self.expiry(volume).filter(|_| !in_use.contains(&volume.id)),
        };
        visible.map(view).collect()
    }

    pub fn has_volume(&self, id: &str) -> bool {
        self.volumes.get(id).is_some_and(|volume| !volume.deleted)
    }

    /// The agent to ask for a volume's files.
    pub fn volume_keeper(&self, id: &str, account: &Account) -> Result<(LinkId, agent::Volume)> {
        let volume = self.visible_volume(id, account)?;
        let Some(node) = &volume.node else {
            return Err(Refusal::conflict(format!(
                "volume {id} is empty: no task has used it yet"
            )));
        };
        let link = self.keepers(volume).next();
        let link = link.ok_or_else(|| {
            Refusal::unavailable(format!("volume {id} is on {node}, which is offline"))
        })?;
        Ok((link, volume.for_agent()))
    }

    pub fn delete_volume(&mut self, id: &str, account: &Account) -> Result<()> {
        let volume = self.visible_volume(id, account)?.clone();
        account.require(volume.team, slotwise_api::Role::Member)?;
        let user = self.volume_users.iter().find(|(used, _)| used == id);
        if let Some(user) = user.and_then(|(_, key)| self.runs.get(key)) {
            return Err(Refusal::conflict(format!(
                "{} is using volume {id}; cancel it, or remove its node if that is gone for good",
                user.id
            )));
        }
        self.put_volume(Volume { deleted: true, ..volume });
        Ok(())
    }

    /// Expires what is due, and returns the deleted volumes, each with the agents that can be asked
    /// to remove its files now.
    pub fn sweep_volumes(&mut self, now: Timestamp) -> Vec<(Vec<LinkId>, agent::Volume)> {
        let in_use = self.volumes_in_use();
        let expired = |volume: &Volume| {
            !in_use.contains(&volume.id) && self.expiry(volume).is_some_and(|at| at <= now)
        };
        let due: Vec<_> = self
            .volumes
            .values()
            .filter(|volume| volume.deleted || expired(volume))
            .cloned()
            .collect();
        let mut removable = Vec::new();
        for volume in due {
            removable.push((self.keepers(&volume).take(MOST_ASKED).collect(), volume.for_agent()));
            if volume.node.is_none() {
                self.note_volume_removed(&volume.id);
            } else if !volume.deleted {
                self.put_volume(Volume { deleted: true, ..volume });
            }
        }
        removable
    }

    pub fn note_volume_removed(&mut self, id: &str) {
        self.volumes.remove(id);
        self.effects.writes.push(Write::VolumeRemoved(id.to_owned()));
    }

    /// The node that a job is tied to because its volume is there already.
    pub(super) fn volume_node(
        &self,
        pool: &PoolName,
        team: TeamId,
        job: &Job,
    ) -> Result<Option<NodeName>> {
        let Some(volume) =
            self.existing_volume(pool, team, job).filter(|volume| volume.root.is_none())
        else {
            return Ok(None);
        };
        // Two runs that each chose a node would make two volumes of one name.
        if volume.node.is_none() && self.volumes_in_use().contains(&volume.id) {
            return Err(Refusal::conflict(format!(
                "{} is waiting to create this volume, on a node yet to be chosen; submit again once it has started",
                volume.last_run
            )));
        }
        Ok(volume.node.clone())
    }

    /// Gives a new run the volume that it names or restarts with, or else a new one.
    pub(super) fn claim_volume(&mut self, run: &RunInfo, now: Timestamp) -> Option<String> {
        let wanted = run.job.workflow.shared_volume.as_ref()?;
        let existing = self.existing_volume(&run.pool, run.team, &run.job);
        let made = existing.filter(|volume| volume.node.is_some());
        let volume = Volume {
            // With the cluster's id, because two clusters may share one file system.
            id: existing.map_or_else(
                || format!("{}-{}", self.identity.cluster.0, run.key),
                |volume| volume.id.clone(),
            ),
            name: wanted.name.clone(),
            team: run.team,
            pool: run.pool.clone(),
            // Or a run that only reads would fail for what an earlier one was allowed to write.
            size: existing.map_or(wanted.size, |volume| volume.size.max(wanted.size)),
            root: match made {
                Some(volume) => volume.root.clone(),
                None => {
                    let pool = self.pool(Some(&run.pool)).ok()?;
                    let claims = has_claims(&pool.scheduler).then(|| CLAIMS.to_owned());
                    pool.config().shared_storage.clone().or(claims)
                }
            },
            node: made.and_then(|volume| volume.node.clone()),
            last_run: run.id.clone(),
            last_used_at: now,
            deleted: false,
        };
        let id = volume.id.clone();
        self.put_volume(volume);
        Some(id)
    }

    pub(super) fn note_volume_mounted(&mut self, attempt: &Attempt) {
        let volume = self
            .runs
            .get(&attempt.id.run)
            .and_then(|run| self.volumes.get(run.job.volume.as_ref()?));
        if let Some(volume) = volume.filter(|volume| volume.node.is_none()) {
            self.put_volume(Volume {
                node: Some(attempt.placement.node.clone()),
                ..volume.clone()
            });
        }
    }

    pub(super) fn note_volume_released(&mut self, run: &RunInfo, now: Timestamp) {
        if let Some(volume) = run.job.volume.as_ref().and_then(|id| self.volumes.get(id)) {
            self.put_volume(Volume { last_used_at: now, ..volume.clone() });
        }
    }

    fn existing_volume(&self, pool: &PoolName, team: TeamId, job: &Job) -> Option<&Volume> {
        let name = &job.workflow.shared_volume.as_ref()?.name;
        let found = match name {
            Some(_) => self
                .volumes
                .values()
                .find(|v| !v.deleted && v.name == *name && v.team == team && v.pool == *pool),
            None => self.volumes.get(job.volume.as_ref()?),
        };
        found.filter(|volume| !volume.deleted)
    }

    fn visible_volume(&self, id: &str, account: &Account) -> Result<&Volume> {
        let found =
            self.volumes.get(id).filter(|volume| !volume.deleted && account.sees(volume.team));
        found.ok_or_else(|| Refusal::not_found("volume", id))
    }

    /// Its own node if that is online; on a shared file system, any other real node will do.
    fn keepers<'a>(&'a self, volume: &'a Volume) -> impl Iterator<Item = LinkId> + 'a {
        let is_shared = volume.node.is_some() && volume.root.is_some();
        let real = self.nodes_in(&volume.pool).take_while(move |_| is_shared);
        let others = real.filter(|node| !node.offer.simulated).map(|node| &node.offer.machine.name);
        let others = others.filter(|name| Some(*name) != volume.node.as_ref());
        volume.node.iter().chain(others).filter_map(|name| self.link_to(name))
    }

    fn expiry(&self, volume: &Volume) -> Option<Timestamp> {
        Some(volume.last_used_at + self.pool(Some(&volume.pool)).ok()?.config().volume_expiry)
    }

    fn volumes_in_use(&self) -> BTreeSet<&String> {
        self.volume_users.iter().map(|(id, _)| id).collect()
    }

    fn put_volume(&mut self, volume: Volume) {
        self.effects.writes.push(Write::Volume(volume.clone()));
        self.volumes.insert(volume.id.clone(), volume);
    }
}
