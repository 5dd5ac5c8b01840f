//! Decides whether a URL may be fetched, and by which way.

mod address;
mod hosts;
#[cfg(test)]
mod tests;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use qed_agent::async_trait;
use qed_config::WebSettings;
use qed_llm::{Http, Way};
use url::Url;

use self::address::{Realm, is_internal};
pub use self::hosts::{Hosts, name};
use crate::Failure;

const MAX_URL_BYTES: usize = 8192;

/// What the guard asks of the world.
#[async_trait]
trait Network: Send + Sync {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;

    fn proxy(&self, url: &Url) -> Result<Option<Url>, Failure>;

    fn is_offline(&self) -> bool;
}

#[async_trait]
impl Network for Http {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }

    fn proxy(&self, url: &Url) -> Result<Option<Url>, Failure> {
        Ok(self.proxy_for(url)?)
    }

    fn is_offline(&self) -> bool {
        qed_config::is_offline()
    }
}

#[derive(Clone)]
pub struct Guard {
    pub http: Http,
    network: Arc<dyn Network>,
    allow: Hosts,
    deny: Hosts,
    allow_private: Hosts,
}

pub struct Pass {
    pub way: Way,
    pub is_public: bool,
}

impl Guard {
    pub fn new(settings: &WebSettings, http: Http) -> Result<Self, Failure> {
        let hosts =
            |key, list| Hosts::parse(list).map_err(|fault| Failure::Failed(format!("the setting web.{key}: {fault}")));
        Ok(Self {
            network: Arc::new(http.clone()),
            http,
            allow: hosts("allow", &settings.allow)?,
            deny: hosts("deny", &settings.deny)?,
            allow_private: hosts("allowPrivate", &settings.allow_private)?,
        })
    }

    /// What holds for the requests that a server causes: a public one must not steer qed to anything private.
    pub fn following(self, is_public: bool) -> Self {
        if is_public { Self { allow_private: Hosts::default(), ..self } } else { self }
    }

    /// Whether the lists leave the URL open, before anything is looked up.
    pub fn lists(&self, url: &Url) -> bool {
        !self.deny.names(url) && (self.allow.is_empty() || self.allow.names(url) || self.allow_private.names(url))
    }

    pub async fn admit(&self, url: &Url) -> Result<Pass, Failure> {
        let (host, literal, is_exempt) = (name(url), hosts::literal(url), self.allow_private.names(url));
        let refuse = |reason: &str| Err(Failure::Refused(reason.to_owned()));
        let not_public =
            |what: &str| refuse(&format!("{host} is {what}. Only the user can allow it, in web.allowPrivate"));
        if !matches!(url.scheme(), "http" | "https") {
            return refuse("only http and https URLs are fetched");
        } else if !url.username().is_empty() || url.password().is_some() {
            return refuse("a URL must not hold a user name or password");
        } else if url.as_str().len() > MAX_URL_BYTES || host.len() > 253 {
            return refuse("the URL is too long");
        } else if !self.lists(url) {
            return refuse(&format!("{host} is ruled out by web.allow, web.deny or excludedDomains"));
        }
        let is_barred = literal.is_none() && is_internal(host) && !is_exempt;
        let found = match literal {
            Some(address) => Ok(vec![address]),
            None if host.rsplit('.').next() == Some("localhost") => {
                Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
            }
            None if is_barred && self.allow_private.networks().next().is_none() => {
                return not_public("an internal name");
            }
            None if self.network.is_offline() => return refuse("qed is offline"),
            None => self.network.resolve(url.host_str().unwrap_or_default()).await,
        };
        let addresses = match found.ok().filter(|addresses| !addresses.is_empty()) {
            Some(addresses) => addresses,
            None if is_barred => return not_public("an internal name"),
            // In many companies only the proxy can look up outside names.
            None => {
                let proxy = self.network.proxy(url)?.ok_or_else(|| Failure::Failed(format!("cannot find {host}")))?;
                return Ok(Pass { way: Way::Through(proxy), is_public: !is_exempt });
            }
        };
        for &address in &addresses {
            let realm = Realm::of(address);
            let is_open = match realm {
                Realm::Public => true,
                Realm::Private => is_exempt || self.allow_private.covers(address),
                Realm::ThisMachine => is_exempt,
                Realm::Metadata => is_exempt && literal.is_some(),
            };
            if self.deny.covers(address) {
                return refuse(&format!("the address of {host} is ruled out by web.deny"));
            } else if !is_open {
                return not_public(realm.noun());
            }
        }
        let all = |realm| addresses.iter().all(|&address| Realm::of(address) == realm);
        let is_public = addresses.iter().any(|&address| Realm::of(address) == Realm::Public);
        let proxy = match all(Realm::ThisMachine) {
            true => None,
            false if self.network.is_offline() => return refuse("qed is offline"),
            false => self.network.proxy(url)?,
        };
        Ok(Pass { way: proxy.map_or(Way::At(addresses), Way::Through), is_public })
    }
}
