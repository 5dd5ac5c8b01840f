//! A streaming proxy whose requests stand in the same line as those of this machine's own qed processes.

mod exchange;
mod routes;
mod token;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use qed_llm::Llm;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;
pub use tokio_rustls::TlsAcceptor;

pub use self::token::Token;

/// Each takes up to three descriptors, of the 1,024 that a process usually has.
const MAX_REQUESTS: usize = 300;
/// For a client to say who it is.
const GREETING: Duration = Duration::from_secs(30);

pub struct Proxy {
    /// Any model of the server.
    pub upstream: Llm,
    pub state_dir: PathBuf,
    /// The number of slots, if the server does not state its own.
    pub setting: Option<NonZeroU32>,
    /// How long the server may stay silent.
    pub idle_timeout: Option<Duration>,
    pub token: Token,
    pub tls: Option<TlsAcceptor>,
    /// Given a line for each request, in which is nothing that its client wrote.
    pub log: Box<dyn Fn(&str) + Send + Sync>,
}

impl Proxy {
    pub async fn serve(self, listener: TcpListener) -> Infallible {
        let (proxy, room) = (Arc::new(self), Arc::new(Semaphore::new(MAX_REQUESTS)));
        loop {
            let Ok((stream, peer)) = listener.accept().await else {
                // Out of descriptors, most likely, until some connection ends.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            // A token of a reply should not wait for the next.
            let _ = stream.set_nodelay(true);
            let (proxy, room) = (proxy.clone(), room.clone());
            tokio::spawn(async move {
                let Some(tls) = &proxy.tls else { return proxy.attend(Box::new(stream), peer, &room).await };
                match timeout(GREETING, tls.accept(stream)).await {
                    Ok(Ok(stream)) => proxy.attend(Box::new(stream), peer, &room).await,
                    _ => (proxy.log)(&format!("{}  no TLS handshake", peer.ip())),
                }
            });
        }
    }

    /// When the client goes away, hyper drops the answer that it was making or sending.
    async fn attend(self: &Arc<Self>, stream: Box<dyn Stream>, peer: SocketAddr, room: &Arc<Semaphore>) {
        let service = service_fn(|request| self.answer(request, peer.ip(), room));
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(GREETING);
        let _ = server.serve_connection(TokioIo::new(stream), service).await;
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// From the PEM files of a chain of certificates and of its key.
pub fn tls(chain: &Path, key: &Path) -> io::Result<TlsAcceptor> {
    let unusable =
        |path: &Path, error: &dyn std::error::Error| io::Error::other(format!("{}: {error}", path.display()));
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
    let certificates = certificates.map_err(|error| unusable(chain, &error))?;
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, &error))?;
    #[expect(deprecated, reason = "it is the provider that qed's clients use")]
    let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = (builder.with_safe_default_protocol_versions())
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(certificates, secret));
    Ok(Arc::new(config.map_err(|error| unusable(chain, &error))?).into())
}
