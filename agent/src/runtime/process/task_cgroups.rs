//! A task's cgroups, which its supervisor passes on to a next task with the same limits. On version 1
//! there is one for each controller, and making and removing them costs more than a short command does.

use std::fs::File;
use std::io;

use slotwise_api::agent::Grant;
use slotwise_units::Bytes;

use super::cgroup::Cgroups;

/// What a task may leave charged to its groups, which then counts against the next.
const MOST_LEFT: Bytes = Bytes::mib(1);

/// They are removed when this is dropped.
pub struct TaskCgroups {
    pub groups: Cgroups,
    /// The files that a process joins by.
    pub doors: Vec<File>,
    parents: Cgroups,
    name: String,
    grant: Grant,
}

impl TaskCgroups {
    pub fn new(
        parents: &Cgroups,
        name: &str,
        grant: &Grant,
        spare: Option<Self>,
    ) -> io::Result<Self> {
        let fitting = spare.filter(|spare| spare.parents == *parents && spare.grant == *grant);
        if let Some(renamed) = fitting.and_then(|spare| spare.rename(name.to_owned())) {
            return Ok(renamed);
        }
        let (groups, parents, grant) = (parents.named(name), parents.clone(), grant.clone());
        let mut made = Self { groups, doors: Vec::new(), parents, name: name.to_owned(), grant };
        made.doors = made.groups.create(&made.grant)?;
        Ok(made)
    }

    /// For groups that are empty, and have never refused memory or a process. Under its new name,
    /// housekeeping removes one that a supervisor has left.
    pub fn into_spare(self) -> Option<Self> {
        let name = format!("{}-spare", self.name);
        self.groups.start_afresh(MOST_LEFT).then_some(self)?.rename(name)
    }

    fn rename(mut self, name: String) -> Option<Self> {
        let renamed = self.parents.named(&name);
        if self.groups.rename(&renamed).is_err() {
            renamed.remove();
            return None;
        }
        (self.groups, self.name) = (renamed, name);
        Some(self)
    }
}

impl Drop for TaskCgroups {
    fn drop(&mut self) {
        self.groups.remove();
    }
}
