//! Finds where a task listens.
//!
//! On the node's network a port number alone could lead to any of the node's services, or to another
//! team's notebook. So a connection is made only to a socket that one of the task's processes holds.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use futures_util::StreamExt;
use slotwise_api::socket::Frame;

use super::Session;

const LONGEST_LISTING: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LISTENING: &str = "0A";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listener {
    pub address: SocketAddr,
    inode: u64,
}

/// Those on `port` in the network of `process`, which is a number or `self`.
pub fn listeners(process: &str, port: u16) -> Vec<Listener> {
    let tables =
        ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/{process}/net/{name}")));
    let all = tables.iter().flatten().flat_map(|table| table.lines()).filter_map(listener);
    all.filter(|listener| listener.address.port() == port).collect()
}

/// An address is written as the words that it is in memory, each in hexadecimal.
fn listener(line: &str) -> Option<Listener> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let (host, port) =
        fields.get(1).filter(|_| fields.get(3) == Some(&LISTENING))?.split_once(':')?;
    let word = |at: usize| Some(u32::from_str_radix(host.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..host.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let host = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(short) => IpAddr::from(short),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    let address = SocketAddr::new(host, u16::from_str_radix(port, 16).ok()?);
    Some(Listener { address, inode: fields.get(9)?.parse().ok()? })
}

/// The inodes of the sockets that these processes hold.
pub fn sockets_of(processes: impl Iterator<Item = u32>) -> BTreeSet<u64> {
    let descriptors =
        processes.flat_map(|id| fs::read_dir(format!("/proc/{id}/fd"))).flatten().flatten();
    descriptors.filter_map(|it| socket_inode(fs::read_link(it.path()).ok()?.to_str()?)).collect()
}

/// Those that a command in the task prints.
pub async fn listed_sockets(Session { mut output, input: _open, .. }: Session) -> BTreeSet<u64> {
    let mut listing = Vec::new();
    while let Some(frame) = output.next().await {
        match frame {
            Frame::Data(bytes) if listing.len() < LONGEST_LISTING => listing.extend(bytes),
            Frame::Data(_) => break,
            _ => {}
        }
    }
    String::from_utf8_lossy(&listing).split_whitespace().filter_map(socket_inode).collect()
}

/// From where a descriptor's link leads: `socket:[123]`.
fn socket_inode(target: &str) -> Option<u64> {
    target.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// For a task on the node's network, whose sockets are `own`.
pub fn connect_to_own(port: u16, own: &BTreeSet<u64>) -> io::Result<TcpStream> {
    connect(port, &addresses(&listeners("self", port), |listener| own.contains(&listener.inode)))
}

/// Those that lead to the task's listeners, and to no other.
pub fn addresses(listeners: &[Listener], is_own: impl Fn(&Listener) -> bool) -> Vec<IpAddr> {
    let (own, others): (Vec<&Listener>, Vec<_>) = listeners.iter().partition(|it| is_own(it));
    let (four, six) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
    let ways = own.iter().flat_map(|listener| match listener.address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => vec![four],
        // Most such sockets take both, and a container often has no ::1.
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => vec![six, four],
        address => vec![address],
    });
    let is_shared = |way: &IpAddr| {
        let takes = |other: IpAddr| {
            other == *way || (other.is_unspecified() && other.is_ipv4() == way.is_ipv4())
        };
        others.iter().any(|other| takes(other.address.ip()))
    };
    ways.filter(|way| !is_shared(way)).collect()
}

/// To the first that answers.
pub fn connect(port: u16, addresses: &[IpAddr]) -> io::Result<TcpStream> {
    let mut failure = io::Error::other(format!("the task is not listening on port {port}"));
    for &address in addresses {
        match TcpStream::connect_timeout(&(address, port).into(), CONNECT_TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = io::Error::other(format!("port {port} of the task: {error}")),
        }
    }
    Err(failure)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn only_a_listener_that_the_task_holds_is_connected_to() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let own = sockets_of([std::process::id()].into_iter());
        assert_eq!(connect_to_own(address.port(), &own).unwrap().peer_addr().unwrap(), address);
        let refusal = connect_to_own(address.port(), &BTreeSet::new()).unwrap_err();
        assert!(refusal.to_string().contains("not listening"), "{refusal}");
    }

    #[test]
    fn a_wildcard_is_reached_by_loopback_unless_another_listens_there() {
        for (own, other, expected) in [
            ("0.0.0.0", "[::1]", "127.0.0.1"),
            ("[::]", "10.0.0.1", "::1 127.0.0.1"),
            ("[::]", "127.0.0.1", "::1"),
            ("[::]", "0.0.0.0", "::1"),
            ("10.0.0.2", "127.0.0.1", "10.0.0.2"),
            ("127.0.0.1", "127.0.0.1", ""),
        ] {
            let at =
                |host, inode| Listener { address: format!("{host}:80").parse().unwrap(), inode };
            let found = addresses(&[at(own, 1), at(other, 2)], |listener| listener.inode == 1);
            assert_eq!(found.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
