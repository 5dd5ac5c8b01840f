//! The device-code flow (RFC 8628).

use std::time::Duration;

use qed_llm::{Failure, FailureKind, Login};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::Desk;
use crate::browser::open;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// What each `slow_down` adds.
const SLOWER: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);

impl Desk {
    pub(crate) async fn through_device(
        &self,
        login: &mut Login,
        url: &str,
        opens_browser: bool,
    ) -> Result<(), Failure> {
        let fields = [&[("scope", login.flow().scope)], login.flow().parameters].concat();
        let answer = login.post(&self.http, url, &fields).await.map_err(|refusal| refusal.failure)?;
        let text = |field: &str| {
            answer[field].as_str().ok_or_else(|| Failure::fatal(format!("the server's answer has no `{field}`")))
        };
        let (device_code, user_code) = (text("device_code")?, text("user_code")?);
        let page = text("verification_uri_complete").or_else(|_| text("verification_uri"))?;
        // An opener would also start a program or show a file.
        let page = (reqwest::Url::parse(page).ok().filter(|page| matches!(page.scheme(), "http" | "https")))
            .ok_or_else(|| Failure::fatal("the server's `verification_uri` is not a web address"))?;
        self.tell(format!("Open {page} and enter the code {user_code}")).await;
        if opens_browser {
            open(&page);
        }

        let deadline = Instant::now() + seconds(&answer["expires_in"]).unwrap_or(LONGEST_WAIT);
        let mut interval = seconds(&answer["interval"]).unwrap_or(DEFAULT_INTERVAL).max(SHORTEST_INTERVAL);
        let grant = [("grant_type", "urn:ietf:params:oauth:grant-type:device_code"), ("device_code", device_code)];
        while Instant::now() < deadline {
            sleep(interval).await;
            let Err(refusal) = login.redeem(&self.http, &grant).await else { return Ok(()) };
            match refusal.code.as_str() {
                "authorization_pending" => {}
                "slow_down" => interval += SLOWER,
                "expired_token" => break,
                _ if matches!(refusal.failure.kind, FailureKind::Transient { .. }) => {
                    self.tell(format!("{}; trying again", refusal.failure)).await;
                    interval = (interval * 2).min(LONGEST_WAIT);
                }
                _ => return Err(refusal.failure),
            }
        }
        Err(Failure::fatal("the code expired before it was entered"))
    }
}

fn seconds(value: &Value) -> Option<Duration> {
    let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    Some(Duration::try_from_secs_f64(seconds).ok()?.min(LONGEST_WAIT))
}
