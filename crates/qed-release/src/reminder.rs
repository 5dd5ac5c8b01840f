//! The daily look for a newer version.

use std::path::Path;
use std::time::Duration;

use qed_llm::Http;

use crate::{Installed, Releases, VERSION};

const INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

/// What to tell the user, if it is time to look and there is something new. A failure is not worth their attention.
pub async fn reminder(state_dir: &Path, http: Http) -> Option<String> {
    let is_declined = std::env::var_os("PI_SKIP_VERSION_CHECK").is_some_and(|value| !value.is_empty());
    let releases = Releases::locate(http).ok().filter(|_| !is_declined && !qed_config::is_offline())?;
    let stamp = state_dir.join("version-checked");
    if stamp.metadata().and_then(|stamp| stamp.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|age| age < INTERVAL))
    {
        return None;
    }
    // Before the request, so that a server that is down is not asked at every start.
    qed_files::write_private(stamp, VERSION.as_bytes()).ok()?;
    let newest = releases.newest().await.ok().filter(|newest| newest.is_newer())?;
    let how = Installed::running().ok()?.manager().map_or("/update", |manager| manager.update);
    Some(format!("qed {} is out, and this is {VERSION}. To get it, use {how}.", newest.version))
}
