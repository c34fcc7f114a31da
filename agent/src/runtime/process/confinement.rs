//! The steps by which a new process becomes the task's: its cgroups, its session and its rights.

use std::fs::File;
use std::io;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::unistd::{setsid, write};

use crate::runtime::Account;

pub struct Confinement {
    cgroup_doors: Vec<File>,
    /// A container's command keeps the capabilities and the user that it was given.
    takes_rights: bool,
    identity: Option<Account>,
}

impl Confinement {
    pub fn new(doors: &[File], takes_rights: bool, account: Option<&Account>) -> io::Result<Self> {
        let cgroup_doors = doors.iter().map(File::try_clone).collect::<io::Result<_>>()?;
        Ok(Self { cgroup_doors, takes_rights, identity: account.cloned() })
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
        if let Some(account) = &self.identity {
            become_user(account)?;
        }
        prctl::set_no_new_privs()
    }
}

/// The C library's functions would also turn to the supervisor's threads, whose memory this process has.
#[expect(unsafe_code, reason = "nix wraps only the C library's functions")]
fn become_user(Account { uid, gid, groups, .. }: &Account) -> nix::Result<()> {
    // SAFETY: the kernel only reads the list, which outlives the call. The others take numbers.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_setgroups, groups.len(), groups.as_ptr()))?;
        Errno::result(libc::syscall(libc::SYS_setgid, libc::c_ulong::from(*gid)))?;
        Errno::result(libc::syscall(libc::SYS_setuid, libc::c_ulong::from(*uid))).map(drop)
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
