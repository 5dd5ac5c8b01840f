//! The one place where HTTP clients are made, so that all of them treat proxies, certificates and redirects alike.

use std::collections::HashMap;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Proxy, Url, redirect};

use crate::wire::codex::Sockets;
use crate::{Failure, FailureKind, proxy};

const USER_AGENT: &str = concat!("qed/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;

/// Variables that name a file of further roots. Except on Apple's systems, the verifier reads `SSL_CERT_FILE` itself.
const EXTRA_ROOTS: &[&str] =
    if cfg!(target_vendor = "apple") { &["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"] } else { &["NODE_EXTRA_CA_CERTS"] };

/// Builds each client at first need and keeps it, with its open connections. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Http(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    proxy: Option<String>,
    clients: Mutex<HashMap<Route, Client>>,
    sockets: Sockets,
    pins: Arc<Pins>,
}

/// The addresses that were last approved for each host. It stands in for DNS, whose next answer could be another.
#[derive(Debug, Default)]
struct Pins(Mutex<HashMap<String, Vec<IpAddr>>>);

/// How a [single request](Http::single_hop) reaches its server.
#[derive(Debug, PartialEq, Eq)]
pub enum Way {
    At(Vec<IpAddr>),
    Through(Url),
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Route {
    proxy: Option<Url>,
    tls: bool,
    upgrades: bool,
    single_hop: bool,
}

impl Http {
    /// `proxy` is used where the environment names none.
    pub fn new(proxy: Option<String>) -> Self {
        Self(Arc::new(Shared { proxy, ..Shared::default() }))
    }

    /// A client for the origin of `url`. It hands back a redirect to any other origin unfollowed, because no list of
    /// headers to strip could cover every place where a provider wants its key.
    pub fn client(&self, url: impl AsRef<str>) -> Result<Client, Failure> {
        self.client_for(&parse_url(url.as_ref())?, false, false)
    }

    /// Like [`client`](Self::client), for a server on this machine that no proxy could reach.
    pub fn direct_client(&self, url: impl AsRef<str>) -> Result<Client, Failure> {
        self.client_for(&parse_url(url.as_ref())?, true, false)
    }

    /// A client for a URL that someone untrusted chose. It goes only by `way`, and follows no redirect.
    pub fn single_hop(&self, url: &Url, way: Way) -> Result<Client, Failure> {
        let proxy = match way {
            Way::Through(proxy) => Some(proxy),
            Way::At(addresses) => {
                self.0.pins.0.lock().insert(url.host_str().unwrap_or_default().to_owned(), addresses);
                None
            }
        };
        self.kept(Route { single_hop: true, ..Route::to(url, proxy) })
    }

    pub(crate) fn sockets(&self) -> &Sockets {
        &self.0.sockets
    }

    /// One that `upgrades` keeps to HTTP/1.1, the only version in which a connection can become a WebSocket.
    pub(crate) fn client_for(&self, url: &Url, direct: bool, upgrades: bool) -> Result<Client, Failure> {
        let proxy = if direct { None } else { self.proxy_for(url)? };
        self.kept(Route { upgrades, ..Route::to(url, proxy) })
    }

    fn kept(&self, route: Route) -> Result<Client, Failure> {
        let mut clients = self.0.clients.lock();
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let client = route.client(&self.0.pins)?;
        clients.insert(route, client.clone());
        Ok(client)
    }

    /// Explains a request that got no answer. `direct` says that it came from a [direct client](Self::direct_client).
    pub fn failure(&self, error: &reqwest::Error, direct: bool) -> Failure {
        let host = error.url().map_or_else(|| "the server".to_owned(), host_and_port);
        let proxy = error.url().filter(|_| !direct).and_then(|url| self.proxy_for(url).ok().flatten());
        let via = proxy.map(|proxy| format!(" through the proxy {}", host_and_port(&proxy))).unwrap_or_default();
        let cause = root_cause(error);
        let mut message = format!("cannot reach {host}{via}: {cause}");
        let tls = cause.downcast_ref::<rustls::Error>();
        if let Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) = tls {
            message.push_str("; to trust its issuer, add it to the system's store or name it in SSL_CERT_FILE");
        }
        let lasting = matches!(tls, Some(rustls::Error::InvalidCertificate(_) | rustls::Error::InvalidMessage(_)));
        let kind = if lasting || error.is_builder() || error.is_redirect() {
            FailureKind::Fatal
        } else {
            FailureKind::Transient { wait: None }
        };
        Failure { kind, message }
    }

    pub fn proxy_for(&self, url: &Url) -> Result<Option<Url>, Failure> {
        proxy::choose(url, self.0.proxy.as_deref(), |name| std::env::var(name).ok())
    }
}

impl Resolve for Pins {
    fn resolve(&self, name: Name) -> Resolving {
        let approved = self.0.lock().get(name.as_str()).cloned().unwrap_or_default();
        // Port 0 gives way to the URL's.
        let addresses: Addrs = Box::new(approved.into_iter().map(|address| SocketAddr::new(address, 0)));
        Box::pin(std::future::ready(Ok(addresses)))
    }
}

impl Route {
    fn to(url: &Url, proxy: Option<Url>) -> Self {
        let tls = proxy.iter().chain([url]).any(|hop| hop.scheme() == "https");
        Self { proxy, tls, upgrades: false, single_hop: false }
    }

    fn client(&self, pins: &Arc<Pins>) -> Result<Client, Failure> {
        let unusable = |error| Failure::fatal(format!("cannot set up a connection: {}", root_cause(&error)));
        // Fails only if a provider is installed already, which serves as well.
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds far faster than aws-lc")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder()
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(if self.single_hop { redirect::Policy::none() } else { redirect::Policy::custom(within_origin) });
        let builder = if self.upgrades { builder.http1_only() } else { builder };
        let builder = match &self.proxy {
            Some(proxy) => builder.proxy(Proxy::all(proxy.as_str()).map_err(unusable)?),
            None if self.single_hop => builder.no_proxy().dns_resolver(pins.clone()),
            None => builder.no_proxy(),
        };
        // Reading the system's roots takes longer than a whole turn over plain HTTP.
        let builder = if self.tls { builder.tls_certs_merge(extra_roots()?) } else { builder.tls_certs_only([]) };
        builder.build().map_err(unusable)
    }
}

fn within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error("too many redirects")
    } else if attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin()) {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

fn extra_roots() -> Result<Vec<Certificate>, Failure> {
    let mut roots = Vec::new();
    for name in EXTRA_ROOTS {
        let Some(path) = std::env::var_os(name).filter(|path| !path.is_empty()) else { continue };
        let unreadable =
            |cause: &dyn Error| Failure::fatal(format!("cannot read {name} ({}): {cause}", path.display()));
        let pem = std::fs::read(&path).map_err(|error| unreadable(&error))?;
        roots.extend(Certificate::from_pem_bundle(&pem).map_err(|error| unreadable(root_cause(&error)))?);
    }
    Ok(roots)
}

pub(crate) fn parse_url(url: &str) -> Result<Url, Failure> {
    (Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
        .ok_or_else(|| Failure::fatal(format!("`{url}` is not an http:// or https:// URL")))
}

pub(crate) fn set_header(headers: &mut HeaderMap, name: &str, value: &str, secret: bool) -> Result<(), Failure> {
    let invalid = || Failure::fatal(format!("the header `{name}` holds a character that HTTP does not allow"));
    let mut value = HeaderValue::from_str(value).map_err(|_| invalid())?;
    value.set_sensitive(secret);
    headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
    Ok(())
}

pub(crate) fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name)?.to_str().ok().map(str::to_owned)
}

/// The body, or its start if it is longer than `max_bytes`. That start is then longer too.
pub async fn body_up_to(response: &mut reqwest::Response, max_bytes: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= max_bytes
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback() || address.is_unspecified())
}

/// Names a server without the password or query that its URL may hold.
pub(crate) fn host_and_port(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

pub(crate) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // The `source` of an I/O error skips the error that it wraps.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    wrapped.map(|inner| inner as &dyn Error).or_else(|| error.source()).map_or(error, root_cause)
}
