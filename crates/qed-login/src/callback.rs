//! The address on this machine to which a browser is sent back.

use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use qed_agent::Person;
use qed_llm::Failure;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::browser::open;

const MAX_HEAD_BYTES: u64 = 256 << 10;
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

pub struct Callback {
    listener: TcpListener,
    address: Url,
    /// `None` if it is part of the path.
    state: Option<String>,
}

pub struct Redirect {
    pub code: String,
    /// From a server that registers a client as the person signs in.
    pub client_id: Option<String>,
    /// Who answered, if it says (RFC 9207).
    pub issuer: Option<String>,
}

type Outcome = Result<Redirect, Failure>;

impl Callback {
    /// Listens at a loopback address. Port 0 is any that is free.
    pub async fn listen(address: &str, port: u16) -> Result<Self, Failure> {
        let listening = async {
            let mut address = Url::parse(address).map_err(io::Error::other)?;
            let host = if address.host_str() == Some("[::1]") { "::1" } else { "127.0.0.1" };
            let listener = TcpListener::bind((host, port)).await?;
            address.set_port(Some(listener.local_addr()?.port())).map_err(|()| io::ErrorKind::InvalidInput)?;
            io::Result::Ok(Self { listener, address, state: None })
        };
        listening.await.map_err(|error| Failure::fatal(format!("cannot listen for the browser: {error}")))
    }

    pub fn address(&self) -> &str {
        self.address.as_str()
    }

    /// Waits for a browser to come back from `page`, or for the person to paste where it ended up.
    ///
    /// Only an answer that repeats the `state` of `page` counts.
    pub async fn visit(mut self, page: &Url, opens: bool, person: &Person) -> Outcome {
        self.state = field(page, "state");
        if opens {
            open(page);
        }
        let either = async {
            tokio::select! {
                redirect = self.receive() => redirect,
                redirect = self.pasted(person), if person.is_present() => redirect,
            }
        };
        timeout(LONGEST_WAIT, either).await.map_err(|_| Failure::fatal("the browser did not come back in time"))?
    }

    async fn pasted(&self, person: &Person) -> Outcome {
        let mut prompt = "If the browser is on another machine, paste the address where it ends up:";
        loop {
            let line = person.text(prompt).await.ok_or_else(|| Failure::fatal("it was given up"))?;
            match self.read(line.trim()) {
                Some(outcome) => return outcome,
                None => prompt = "That is not where this sign-in ends. Paste the whole address:",
            }
        }
    }

    /// Connections are served side by side, since browsers open some that they never use.
    async fn receive(&self) -> Outcome {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept() => connections.push(self.serve(stream)),
                Some(served) = connections.next() => if let Some(outcome) = served { return outcome },
                else => return Err(Failure::fatal("cannot accept the browser's connection")),
            }
        }
    }

    /// `None` for an address that is not the answer to this sign-in.
    fn read(&self, address: &str) -> Option<Outcome> {
        // An address bar may leave out the scheme.
        let url = self.address.join(&address[address.find(self.address.path())?..]).ok()?;
        let field = |name| field(&url, name);
        if url.path() != self.address.path() || self.state.is_some() && field("state") != self.state {
            return None;
        }
        match field("error") {
            Some(error) => Some(Err(Failure::fatal(field("error_description").unwrap_or(error)))),
            None => Some(Ok(Redirect { code: field("code")?, client_id: field("client_id"), issuer: field("iss") })),
        }
    }

    async fn serve(&self, mut stream: TcpStream) -> Option<Outcome> {
        let mut head = BufReader::new((&mut stream).take(MAX_HEAD_BYTES)).lines();
        let request = head.next_line().await.ok()??;
        // Closing on unread headers would reset the connection under the page.
        while head.next_line().await.is_ok_and(|line| line.is_some_and(|line| !line.is_empty())) {}
        let outcome = request.strip_prefix("GET ").and_then(|rest| self.read(rest.split(' ').next()?));
        let (status, text) = match outcome {
            Some(Ok(_)) => ("200 OK", "qed has the answer. You can close this page and go back to the terminal."),
            Some(Err(_)) => ("200 OK", "You were not signed in. The terminal says why."),
            None => ("400 Bad Request", "This is not the sign-in that qed is waiting for."),
        };
        let length = text.len();
        let headers = format!("content-type: text/plain\r\ncontent-length: {length}\r\nconnection: close");
        // The code is good even if the browser has left.
        let _ = stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}").as_bytes()).await;
        outcome
    }
}

fn field(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
