//! A list of hosts, as settings write it.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

#[derive(Clone, Debug, Default)]
pub struct Hosts(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    place: Place,
    port: Option<u16>,
}

#[derive(Clone, Debug)]
enum Place {
    /// With its subdomains.
    Domain(String),
    Network(IpNet),
}

impl Hosts {
    /// Fails with what is wrong with the first entry that cannot be understood.
    pub fn parse(entries: &[String]) -> Result<Self, String> {
        let complaint = |text| format!("`{text}` is not a domain, an address, either with a port, or a network");
        let entries = entries.iter().map(|text| Entry::parse(text.trim()).ok_or_else(|| complaint(text)));
        entries.collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Goes by what the URL says, wherever its name leads.
    pub fn names(&self, url: &Url) -> bool {
        let mut on_port = self.0.iter().filter(|it| it.port.is_none() || it.port == url.port_or_known_default());
        on_port.any(|entry| match (&entry.place, literal(url)) {
            (Place::Network(network), Some(address)) => network.contains(&address),
            (Place::Domain(domain), None) => {
                name(url).strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            }
            _ => false,
        })
    }

    /// The networks and addresses that are listed without a port.
    pub fn networks(&self) -> impl Iterator<Item = &IpNet> {
        self.0.iter().filter_map(|entry| match entry {
            Entry { place: Place::Network(network), port: None } => Some(network),
            _ => None,
        })
    }

    pub fn covers(&self, address: IpAddr) -> bool {
        self.networks().any(|network| network.contains(&address.to_canonical()))
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(network) = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Some(Self { place: Place::Network(network), port: None });
        }
        let text = text.split_once("://").map_or(text, |(_, rest)| rest).trim_end_matches('/');
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (text, None),
        };
        let place = match Host::parse(host.trim_start_matches("*.").trim_matches('.')).ok()? {
            Host::Domain(domain) if domain.contains(['*', ',']) => return None,
            Host::Domain(domain) => Place::Domain(domain),
            Host::Ipv4(address) => Place::Network(IpAddr::from(address).into()),
            Host::Ipv6(address) => Place::Network(IpAddr::from(address).into()),
        };
        Some(Self { place, port })
    }
}

/// Parsing has already settled spellings such as `0x7f.1`.
pub fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
    }
}

pub fn name(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}
