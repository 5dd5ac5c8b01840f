//! Stands between qed and a Chat Completions server, and counts the requests that are in flight.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Default)]
pub struct Counts {
    pub total: usize,
    pub most_at_once: usize,
    now: usize,
}

pub struct Relay {
    pub url: String,
    /// While it is locked, no request gets through.
    pub counts: Arc<Mutex<Counts>>,
}

impl Relay {
    pub fn to(url: &str) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay = Self { url: format!("http://{}", listener.local_addr().unwrap()), counts: Arc::default() };
        let (address, counts) = (url.trim_start_matches("http://").to_owned(), relay.counts.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&address) else { return };
                pass(&client, &server, b"POST /v1/chat/completions", counts.clone(), |counts| {
                    (counts.total, counts.now) = (counts.total + 1, counts.now + 1);
                    counts.most_at_once = counts.most_at_once.max(counts.now);
                });
                pass(&server, &client, b"data: [DONE]", counts.clone(), |counts| counts.now -= 1);
            }
        });
        relay
    }
}

/// Copies a stream, and counts each `mark` in it before the other end can have seen that.
fn pass(from: &TcpStream, to: &TcpStream, mark: &'static [u8], counts: Arc<Mutex<Counts>>, count: fn(&mut Counts)) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        let (mut buffer, mut unsearched) = ([0; 8192], Vec::new());
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            unsearched.extend_from_slice(&buffer[..length]);
            unsearched.windows(mark.len()).filter(|it| *it == mark).for_each(|_| count(&mut counts.lock().unwrap()));
            unsearched.drain(..unsearched.len().saturating_sub(mark.len() - 1));
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Write).ok();
    });
}
