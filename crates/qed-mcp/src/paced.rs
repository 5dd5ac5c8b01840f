//! Either transport, held to a pace that leaves time and memory for everything else.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Either;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use tokio::time::Instant;

use crate::log::Log;
use crate::stdio::Stdio;
use crate::web::{Web, WebError};

/// After this many messages, reading pauses.
const BURST: usize = 64;
pub(crate) const PAUSE: Duration = Duration::from_millis(5);
const MAX_UNSENT_ANSWERS: usize = 256;

pub(crate) struct Paced {
    inner: Either<Stdio, StreamableHttpClientTransport<Web>>,
    log: Arc<Log>,
    received: usize,
    resume: Option<Instant>,
    /// Each answer on its way holds a clone.
    unsent: Arc<()>,
}

impl Paced {
    pub fn new(inner: Either<Stdio, StreamableHttpClientTransport<Web>>, log: Arc<Log>) -> Self {
        Self { inner, log, received: 0, resume: None, unsent: Arc::default() }
    }
}

impl Transport<RoleClient> for Paced {
    type Error = WebError;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), WebError>> + Send + 'static {
        let is_answer = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        let unsent = is_answer.then(|| self.unsent.clone());
        let sent = match &mut self.inner {
            Either::Left(stdio) => stdio.send(message).map(|sent| Ok(sent?)).boxed(),
            Either::Right(web) => web.send(message).boxed(),
        };
        sent.inspect(|_| drop(unsent))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        if let Some(resume) = self.resume {
            tokio::time::sleep_until(resume).await;
        }
        if Arc::strong_count(&self.unsent) > MAX_UNSENT_ANSWERS {
            self.log.end("it keeps sending requests, and does not read the answers".into());
            return None;
        }
        let message = match &mut self.inner {
            Either::Left(stdio) => stdio.receive().await,
            Either::Right(web) => web.receive().await,
        }?;
        self.received += 1;
        self.resume = self.received.is_multiple_of(BURST).then(|| Instant::now() + PAUSE);
        Some(message)
    }

    async fn close(&mut self) -> Result<(), WebError> {
        match &mut self.inner {
            Either::Left(_) => Ok(()),
            Either::Right(web) => web.close().await,
        }
    }
}
