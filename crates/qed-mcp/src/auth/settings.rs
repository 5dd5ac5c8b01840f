//! A server's `oauth` key in `mcp.json`.

use std::num::NonZeroU16;

use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::Result;

const USUAL_CALLBACK: &str = "http://127.0.0.1/callback";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuthSettings {
    pub(super) client_id: Option<String>,
    pub(super) client_secret: Option<String>,
    pub(super) client_name: Option<String>,
    /// Chooses between pi's published identity and registering. qed has published none, so it always registers.
    client_registration: Option<String>,
    callback_port: Option<NonZeroU16>,
    callback_url: Option<String>,
    pub(super) scope: Option<String>,
    pub(super) auth_server_metadata_url: Option<String>,
}

impl OAuthSettings {
    pub fn check(&self) -> Result<()> {
        let is_known = |mode: &String| ["auto", "dcr", "cimd"].iter().any(|known| mode.eq_ignore_ascii_case(known));
        if !self.client_registration.iter().all(is_known) {
            return Err("oauth.clientRegistration must be auto, dcr or cimd".into());
        }
        if !self.auth_server_metadata_url.iter().all(|url| Url::parse(url).is_ok_and(|url| is_secure(&url))) {
            return Err("oauth.authServerMetadataUrl must be an https:// URL, unless it is on this machine".into());
        }
        self.callback().map(drop)
    }

    /// Where to listen, and on which port. 0 is any.
    pub(super) fn callback(&self) -> Result<(&str, u16)> {
        let written = self.callback_url.as_deref().unwrap_or(USUAL_CALLBACK);
        let is_plain = |url: &Url| url.scheme() == "http" && url.query().or(url.fragment()).is_none();
        let url = (Url::parse(written).ok().filter(|url| is_plain(url) && is_secure(url)))
            .ok_or("oauth.callbackUrl must be an http:// URL on localhost, 127.0.0.1 or [::1], with no query")?;
        match (url.port(), self.callback_port.map(u16::from)) {
            (Some(own), Some(other)) if own != other => {
                Err("oauth.callbackUrl and oauth.callbackPort name different ports".into())
            }
            (own, other) => Ok((written, own.or(other).unwrap_or(0))),
        }
    }

    /// A callback with a port of its own. It is sent as written, since servers compare it as a string.
    pub(super) fn exact_callback(&self) -> Option<&str> {
        self.callback_url.as_deref().filter(|url| Url::parse(url).is_ok_and(|url| url.port().is_some()))
    }
}

/// Whether a credential can go there unseen by others.
pub fn is_secure(url: &Url) -> bool {
    let is_here = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    url.scheme() == "https" || url.scheme() == "http" && is_here
}
