//! The steps by which a new process becomes the task's: its cgroups, its session and its rights.

use std::fs::File;
use std::io;

use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::unistd::{Gid, Uid, setgid, setgroups, setsid, setuid, write};

use crate::runtime::Account;

pub struct Confinement {
    cgroup_doors: Vec<File>,
    /// A container's command keeps the capabilities and the user that it was given.
    takes_rights: bool,
    identity: Option<(Uid, Gid, Vec<Gid>)>,
}

impl Confinement {
    pub fn new(doors: &[File], takes_rights: bool, account: Option<&Account>) -> io::Result<Self> {
        let cgroup_doors = doors.iter().map(File::try_clone).collect::<io::Result<_>>()?;
        let identity = account.map(|Account { uid, gid, groups, .. }| {
            let groups = groups.iter().copied().map(Gid::from_raw).collect();
            (Uid::from_raw(*uid), Gid::from_raw(*gid), groups)
        });
        Ok(Self { cgroup_doors, takes_rights, identity })
    }

    /// For between a fork and an exec: it does not allocate.
    pub fn enter(&self) -> nix::Result<()> {
        self.cgroup_doors.iter().try_for_each(|door| write(door, b"0").map(drop))?;
        SigSet::empty().thread_set_mask()?;
        setsid()?;
        if !self.takes_rights {
            return Ok(());
        }
        drop_capabilities();
        if let Some((uid, gid, groups)) = &self.identity {
            setgroups(groups)?;
            setgid(*gid)?;
            setuid(*uid)?;
        }
        prctl::set_no_new_privs()
    }
}

/// A step fails for a capability that this kernel lacks, or in a process that has none to lose.
#[expect(unsafe_code, reason = "nix does not wrap these")]
fn drop_capabilities() {
    let change = |what: libc::c_int, how: libc::c_ulong| {
        // SAFETY: these two take only numbers.
        unsafe { libc::prctl(what, how, 0u64, 0u64, 0u64) };
    };
    (0..64).for_each(|capability| change(libc::PR_CAPBSET_DROP, capability));
    change(libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_CLEAR_ALL as libc::c_ulong);
}
