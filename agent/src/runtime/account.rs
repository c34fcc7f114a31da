//! The Unix account that a task runs as.

use std::ffi::CString;
use std::path::PathBuf;

use nix::unistd::{Gid, User, getgrouplist};
use serde::{Deserialize, Serialize};
use slotwise_api::agent::Fault;

use crate::error::Failure;
use crate::files::Access;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    /// `None` where the folder does not exist on this node.
    pub home: Option<PathBuf>,
}

impl Account {
    /// The kernel's own id for a user with no rights.
    pub fn nobody() -> Self {
        Self { name: "nobody".to_owned(), uid: 65534, gid: 65534, groups: Vec::new(), home: None }
    }

    pub fn named(name: &str) -> Result<Self, Failure> {
        let look_up = || {
            let user = User::from_name(name).ok()??;
            let groups = getgrouplist(&CString::new(name).ok()?, user.gid).ok()?;
            Some(Self {
                name: user.name,
                uid: user.uid.as_raw(),
                gid: user.gid.as_raw(),
                groups: groups.into_iter().map(Gid::as_raw).collect(),
                home: Some(user.dir).filter(|home| home.parent().is_some() && home.is_dir()),
            })
        };
        let missing = || Failure::new(Fault::Start, format!("this node has no account `{name}`"));
        look_up().ok_or_else(missing)
    }

    pub fn access(&self) -> Access {
        Access::Account { uid: self.uid, gid: self.gid }
    }

    pub fn environment(&self) -> impl Iterator<Item = (String, String)> {
        let home = self.home.as_ref().map(|home| ("HOME".to_owned(), home.display().to_string()));
        ["USER", "LOGNAME"].map(|key| (key.to_owned(), self.name.clone())).into_iter().chain(home)
    }
}
