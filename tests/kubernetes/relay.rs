//! A way to the API server that a test can cut.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::cluster::address;

pub struct Relay {
    pub address: SocketAddr,
    /// `None` while it is cut.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    pub fn to(target: String) -> Self {
        let listener = TcpListener::bind((address(), 0)).unwrap();
        let (address, open) =
            (listener.local_addr().unwrap(), Arc::new(Mutex::new(Some(Vec::new()))));
        let shared = open.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                if let Some(open) = &mut *shared.lock().unwrap() {
                    let far = TcpStream::connect(&target).unwrap();
                    carry(&near, &far);
                    carry(&far, &near);
                    open.extend([near, far]);
                }
            }
        });
        Self { address, open }
    }

    pub fn cut(&self) {
        for stream in self.open.lock().unwrap().take().unwrap() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub fn mend(&self) {
        *self.open.lock().unwrap() = Some(Vec::new());
    }
}

fn carry(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    });
}
