//! What qed and `qed-cluster` tell each other. Only the second knows of Temporal.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use qed_config::Cluster;
use qed_mission::{Amounts, Ending, Event, Fence, Work};
use serde::{Deserialize, Serialize};

use crate::Worker;
use crate::errand::Posting;

pub const API_KEY_VARIABLE: &str = "TEMPORAL_API_KEY";
const PORT: u16 = 7233;
/// Three heartbeats.
const MIN_LEASE: Duration = Duration::from_secs(4);
const HISTORY_EVENTS: std::ops::RangeInclusive<u32> = 50..=20_000;

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub cluster: Cluster,
    pub state_dir: PathBuf,
    pub duty: Duty,
}

#[derive(Serialize, Deserialize)]
pub enum Duty {
    /// Start the workflow of a mission that is [`Away`], unless it has been.
    Send {
        mission: String,
    },
    /// The same, and then mirror it until it is back.
    Follow {
        mission: String,
    },
    Work(Box<Shift>),
    /// Print the workers, as JSON.
    List,
}

#[derive(Serialize, Deserialize)]
pub struct Shift {
    pub worker: Worker,
    pub caps: Amounts,
    /// The program that does its errands, and the worker's own flags for that.
    pub qed: PathBuf,
    pub flags: Vec<String>,
    pub once: bool,
    pub is_quiet: bool,
    pub is_json: bool,
}

/// A cluster has the mission. Its record is a mirror, and what people do to it waits in the outbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Away {
    pub cluster: Cluster,
    pub posting: Posting,
    /// Tells this stay from the mission's others, whose workflows have the same name.
    pub trip: String,
    /// A workflow may have been started, even if there is no `run`.
    pub may_have_left: bool,
    /// The run that is being mirrored, and how many of its happenings have been.
    pub run: Option<String>,
    pub read: usize,
    /// Which lines of each open job's log are here already.
    pub(crate) lines: BTreeMap<Fence, Vec<Range<usize>>>,
    pub outbox: Vec<Event>,
    /// How many events came before those in the outbox.
    pub heard: u64,
    /// Rises when a follower has had its first look, and when `trouble` changes.
    pub reports: u64,
    /// Why the mirror may be behind.
    pub trouble: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Happening {
    Claimed { at: u64, fence: Fence, work: Work, owner: String },
    Ended { at: u64, fence: Fence, work: Work, ending: Ending, parcel: Option<String> },
}

impl Away {
    pub fn new(cluster: Cluster, posting: Posting) -> Self {
        Self { cluster, posting, trip: format!("{:08x}", fastrand::u32(..)), ..Self::default() }
    }

    /// The workflow has had so many events in all.
    pub fn acknowledge(&mut self, heard: u64) {
        let new = (heard.saturating_sub(self.heard) as usize).min(self.outbox.len());
        self.outbox.drain(..new);
        self.heard += new as u64;
    }
}

impl Happening {
    pub fn parcel(&self) -> Option<&str> {
        if let Self::Ended { parcel, .. } = self { parcel.as_deref() } else { None }
    }
}

/// Temporal's URL. Fails if the settings make no sense, or would let anyone on the network run code on the workers.
pub fn endpoint(cluster: &Cluster, has_api_key: bool) -> Result<String, String> {
    let address = cluster.address.as_deref().unwrap_or_default().trim();
    let (scheme, place) = address.split_once("://").map_or((None, address), |(scheme, place)| (Some(scheme), place));
    let place = place.trim_end_matches('/');
    let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()),
        None => (place, Some(PORT)),
    };
    let ip = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host).parse::<IpAddr>().ok();
    let is_name = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    let is_host = is_name || (ip.is_some() && host.starts_with('['));
    let Some(port) = port.filter(|_| is_host && matches!(scheme, None | Some("http" | "https"))) else {
        return Err("give cluster.address as HOST:PORT".into());
    };
    if cluster.git_remote.as_deref().is_none_or(|remote| remote.trim().is_empty()) {
        return Err("set cluster.gitRemote too: a repository that every host can fetch from and push to".into());
    } else if cluster.client_cert.is_some() != cluster.client_key.is_some() {
        return Err("cluster.clientCert and cluster.clientKey go together".into());
    } else if cluster.lease < MIN_LEASE {
        return Err(format!("cluster.lease must be {} seconds or more", MIN_LEASE.as_secs()));
    } else if !HISTORY_EVENTS.contains(&cluster.history_events) {
        return Err(format!(
            "cluster.historyEvents must be from {} to {}",
            HISTORY_EVENTS.start(),
            HISTORY_EVENTS.end()
        ));
    }
    let is_loopback = host.eq_ignore_ascii_case("localhost") || ip.is_some_and(|ip| ip.is_loopback());
    let is_known = has_api_key || cluster.client_cert.is_some();
    let wants_tls = is_known || cluster.ca_cert.is_some() || scheme == Some("https");
    match (is_loopback, scheme == Some("http")) {
        (true, is_plain) => Ok(format!("{}://{host}:{port}", if wants_tls && !is_plain { "https" } else { "http" })),
        (false, false) if is_known => Ok(format!("https://{host}:{port}")),
        _ => Err(format!(
            "{host} is not this machine, so it takes TLS and either a client certificate (cluster.clientCert and \
             cluster.clientKey) or an API key (cluster.apiKeyFile or {API_KEY_VARIABLE})"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls_and_credentials() {
        let url = |address: &str, has_key| {
            let cluster = Cluster { address: Some(address.into()), git_remote: Some("r".into()), ..Cluster::default() };
            endpoint(&cluster, has_key).unwrap_or_else(|fault| fault.split([',', ':']).next().unwrap().to_owned())
        };
        for (address, has_key, expected) in [
            ("127.0.0.1:7000", false, "http://127.0.0.1:7000"),
            (" LOCALHOST ", false, "http://LOCALHOST:7233"),
            ("[::1]", false, "http://[::1]:7233"),
            ("https://localhost:1/", false, "https://localhost:1"),
            ("localhost", true, "https://localhost:7233"),
            ("http://localhost", true, "http://localhost:7233"),
            ("temporal.test:7233", true, "https://temporal.test:7233"),
            ("temporal.test", false, "temporal.test is not this machine"),
            ("https://temporal.test", false, "temporal.test is not this machine"),
            ("http://temporal.test", true, "temporal.test is not this machine"),
            ("localhost.test", false, "localhost.test is not this machine"),
            ("0.0.0.0", false, "0.0.0.0 is not this machine"),
            ("localhost:1@temporal.test:7233", false, "give cluster.address as HOST"),
            ("::1", false, "give cluster.address as HOST"),
            ("localhost:port", false, "give cluster.address as HOST"),
            ("grpc://localhost", false, "give cluster.address as HOST"),
        ] {
            assert_eq!(url(address, has_key), expected, "{address}");
        }
    }
}
