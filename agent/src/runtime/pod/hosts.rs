//! The names of a group's members. A Pod's containers share one `/etc/hosts`.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::net::IpAddr;

const FILE: &str = "/etc/hosts";
const MARK: &str = "# slotwise";

pub type Hosts = BTreeMap<String, IpAddr>;

/// They come first, and replace those that were set before.
pub fn set(hosts: &Hosts) -> io::Result<()> {
    let old = fs::read_to_string(FILE)?;
    let own = hosts.iter().map(|(name, address)| format!("{address}\t{name} {MARK}\n"));
    let others = old.lines().filter(|line| !line.ends_with(MARK)).map(|line| format!("{line}\n"));
    let new: String = own.chain(others).collect();
    if new == old {
        return Ok(());
    }
    // It is a mount, and so cannot be replaced. Nor may a reader find it empty.
    let mut file = OpenOptions::new().write(true).open(FILE)?;
    file.write_all(new.as_bytes())?;
    file.set_len(new.len() as u64)
}
