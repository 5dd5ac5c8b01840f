//! The socket of an agent's process, over which a screen attaches and a run is cancelled.
//!
//! Not every kernel keeps a sandboxed command from a socket, where it could approve its own calls. So a visitor must
//! first give the password in the lock file, which no such command can read.

use std::io;
use std::time::{Duration, Instant};

use qed_exec::pipe::{self, Listener, Reading, Writing};
use qed_files::sha256;
use qed_link::{HostEnd, ScreenEnd, Update};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use crate::agent::Errand;
use crate::post::Post;
use crate::status::{Phase, Sighting};
use crate::waiting::Pace;
use crate::{Agent, FleetError, Result};

pub(crate) const PATIENCE: Duration = Duration::from_secs(10);
const MAX_GREETING_BYTES: u64 = 256;
/// A screen that is this many updates behind is dropped, so that it does not hold up the agent.
const MAX_BACKLOG: usize = 1 << 16;
const MAX_WAKES: usize = 4;

#[derive(Serialize, Deserialize)]
enum Wish {
    Attach,
    Cancel { run: i64 },
}

pub(crate) enum Visitor {
    Screen(HostEnd),
    Cancel { run: i64 },
}

struct Line<T>(T);

impl Line<BufReader<Reading>> {
    async fn read<T: DeserializeOwned>(&mut self, limit: u64) -> Option<T> {
        let mut line = Vec::new();
        (&mut self.0).take(limit).read_until(b'\n', &mut line).await.ok()?;
        serde_json::from_slice(&line).ok()
    }
}

impl Line<Writing> {
    async fn write(&mut self, records: &[impl Serialize]) -> io::Result<()> {
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, record)?;
            lines.push(b'\n');
        }
        self.0.write_all(&lines).await
    }
}

fn lines((reader, writer): (Reading, Writing)) -> (Line<BufReader<Reading>>, Line<Writing>) {
    (Line(BufReader::new(reader)), Line(writer))
}

impl Post {
    /// Lets visitors in for as long as the receiver is there.
    pub(crate) fn open_door(&self, password: String) -> io::Result<mpsc::UnboundedReceiver<Visitor>> {
        let (mut listener, (visitors, arrivals)) = (Listener::open(&self.0)?, mpsc::unbounded_channel());
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok(stream) => drop(tokio::spawn(admit(stream, password.clone(), visitors.clone()))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
        Ok(arrivals)
    }
}

async fn admit(stream: pipe::Visit, password: String, visitors: mpsc::UnboundedSender<Visitor>) -> Option<()> {
    let (mut reader, mut writer) = lines(pipe::halves(stream));
    let (given, wish): (String, Wish) =
        tokio::time::timeout(PATIENCE, reader.read(MAX_GREETING_BYTES)).await.ok()??;
    // Digests, so that the time taken says nothing of the password.
    (sha256(&given) == sha256(&password)).then_some(())?;
    if let Wish::Cancel { run } = wish {
        return visitors.send(Visitor::Cancel { run }).ok();
    }
    let ((send_order, orders), (updates, mut outgoing)) = (mpsc::unbounded_channel(), mpsc::channel(MAX_BACKLOG));
    visitors.send(Visitor::Screen(HostEnd { orders, updates })).ok()?;
    let inward = async {
        while let Some(order) = reader.read(u64::MAX).await {
            let _ = send_order.send(order);
        }
    };
    let outward = async {
        let mut batch = Vec::new();
        while outgoing.recv_many(&mut batch, 256).await > 0 {
            if writer.write(&std::mem::take(&mut batch)).await.is_err() {
                // What it said before it hung up still counts.
                std::future::pending::<()>().await;
            }
        }
    };
    tokio::select! { () = inward => {}, () = outward => {} }
    None
}

impl Agent {
    /// A link to the agent's conversation, over which its questions can be answered. The first update is `Loaded`.
    ///
    /// Dropping it detaches, and so does a later attachment. The work goes on.
    pub async fn attach(&self) -> Result<ScreenEnd> {
        let (began, mut wakes, mut pace) = (Instant::now(), 0, Pace::default());
        while began.elapsed() < PATIENCE {
            match self.look()? {
                Sighting { row, is_alive: false } if wakes > 0 && row.phase == Phase::Held => {
                    return Err(FleetError::Unavailable(row.reason.unwrap_or_default()));
                }
                Sighting { is_alive: false, .. } if wakes == MAX_WAKES => return Err(self.keeps_dying()),
                Sighting { is_alive: false, .. } => wakes += usize::from(self.wake(Errand::Screen)?),
                Sighting { is_alive: true, .. } => match tokio::time::timeout(PATIENCE, self.link()).await {
                    Ok(Some(link)) => return Ok(link),
                    _ => pace.pause().await,
                },
            }
        }
        Err(FleetError::Unavailable(format!("{0} does not answer; `qed fleet cancel {0}` ends its process", self.name)))
    }

    async fn link(&self) -> Option<ScreenEnd> {
        let (mut reader, mut writer) = self.visit(Wish::Attach).await?;
        let (screen, HostEnd { mut orders, updates }) = qed_link::pair();
        updates.send(reader.read::<Update>(u64::MAX).await?).await.ok()?;
        tokio::spawn(async move {
            while let Some(update) = reader.read(u64::MAX).await
                && updates.send(update).await.is_ok()
            {}
        });
        tokio::spawn(async move {
            while let Some(order) = orders.recv().await
                && writer.write(&[order]).await.is_ok()
            {}
        });
        Some(screen)
    }

    /// Returns whether the process was there to be asked.
    pub(crate) async fn ask_to_cancel(&self, run: i64) -> bool {
        self.visit(Wish::Cancel { run }).await.is_some()
    }

    async fn visit(&self, wish: Wish) -> Option<(Line<BufReader<Reading>>, Line<Writing>)> {
        let (_, password) = self.post.badge()?;
        let (reader, mut writer) = lines(pipe::halves(pipe::call(&self.post.0).await.ok()?));
        writer.write(&[(password, wish)]).await.ok().map(|()| (reader, writer))
    }
}
