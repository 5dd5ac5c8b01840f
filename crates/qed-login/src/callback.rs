//! The address on this machine to which a browser is sent back.

use std::net::Ipv4Addr;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use qed_llm::{Browser, Failure};
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const MAX_HEAD_BYTES: u64 = 256 << 10;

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
}

type Outcome = Result<Redirect, Failure>;

impl Callback {
    /// Takes any free port if the usual one is in use.
    pub async fn listen(
        Browser { host, port, path, .. }: Browser,
        state: &str,
        in_path: bool,
    ) -> Result<Self, Failure> {
        let listening = async {
            let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
                Ok(listener) => listener,
                Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
            };
            let (port, end) =
                (listener.local_addr()?.port(), if in_path { format!("/{state}") } else { String::new() });
            let address = format!("http://{host}:{port}{path}{end}").parse().map_err(std::io::Error::other)?;
            std::io::Result::Ok(Self { listener, address, state: (!in_path).then(|| state.to_owned()) })
        };
        listening.await.map_err(|error| Failure::fatal(format!("cannot listen for the browser: {error}")))
    }

    pub fn address(&self) -> &str {
        self.address.as_str()
    }

    /// Connections are served side by side, since browsers open some that they never use.
    pub async fn receive(&self) -> Outcome {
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
    pub fn read(&self, address: &str) -> Option<Outcome> {
        // An address bar may leave out the scheme.
        let url = self.address.join(&address[address.find(self.address.path())?..]).ok()?;
        let field = |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        if url.path() != self.address.path() || self.state.is_some() && field("state") != self.state {
            return None;
        }
        match field("error") {
            Some(error) => Some(Err(Failure::fatal(field("error_description").unwrap_or(error)))),
            None => Some(Ok(Redirect { code: field("code")?, client_id: field("client_id") })),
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
