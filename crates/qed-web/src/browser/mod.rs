//! Runs a page's scripts in an installed Chromium.
//!
//! The browser has no network of its own. It hands each request to qed, which makes it past the guard.

mod tab;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_config::WebSettings;
use qed_exec::Command;
use qed_files::os;
use tokio::sync::Semaphore;
use url::Url;

pub use self::tab::Tab;
use crate::Failure;
use crate::download::{Download, within};
use crate::guard::Guard;

const VARIABLE: &str = "JENSEN_PLAYWRIGHT_EXECUTABLE_PATH";
const PROGRAMS: [&str; 6] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

const QUIET: &str = "--headless --remote-debugging-pipe --no-startup-window --disable-gpu --no-first-run --mute-audio \
    --disable-background-networking --disable-component-update --disable-sync --disable-extensions \
    --disable-default-apps --disable-breakpad --disable-dev-shm-usage --password-store=basic --use-mock-keychain \
    --js-flags=--max-old-space-size=512";
/// For what is not handed over, such as WebSockets and WebRTC: all goes to a proxy that cannot be found.
const CUT_OFF: [&str; 7] = [
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-features=MediaRouter,WebRtcHideLocalIpsWithMdns",
    "--disable-quic",
];

/// Each takes hundreds of megabytes.
static BROWSERS: Semaphore = Semaphore::const_new(2);

pub struct Rendered {
    pub url: Url,
    pub html: String,
    pub notes: Vec<String>,
}

/// The program, or why there is none to use.
pub fn find(settings: &WebSettings) -> Result<PathBuf, String> {
    if !settings.render {
        return Err("the setting web.render is off".to_owned());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    // A relative entry would find a project's own file.
    let folders = || std::env::split_paths(&path).chain(["/".into()]).filter(|folder| folder.is_absolute());
    let locate = |name: &str| folders().find_map(|it| os::executable(it.join(qed_files::expand_home(name))));
    match std::env::var(VARIABLE).ok().filter(|name| !name.is_empty()).or_else(|| settings.browser.clone()) {
        Some(name) => locate(&name).ok_or_else(|| format!("there is no browser at {name}")),
        None => (PROGRAMS.into_iter().find_map(locate))
            .ok_or_else(|| "Chromium is not installed; install it, or name it in the setting web.browser".to_owned()),
    }
}

/// Takes at most `patience` to start, as much for the page to settle, and as much to hand it over.
pub async fn render(program: &Path, guard: &Guard, shell: &Download, patience: Duration) -> Result<Rendered, Failure> {
    let _turn = BROWSERS.acquire().await;
    let profile = tempfile::Builder::new().prefix("qed-web-").tempdir()?;
    let (ours, [input, output]) = qed_exec::pipe::two_way()?;
    let log = profile.path().join("log");
    let process = Command::new(program)
        .args(QUIET.split(' ').chain(CUT_OFF))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        // It refuses to start as root otherwise.
        .args(os::is_root().then_some("--no-sandbox"))
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .envs([("HOME", profile.path()), ("TMPDIR", profile.path())])
        .cwd(profile.path())
        .descriptor(1, os::nowhere()?)
        .descriptor(2, File::create(&log)?)
        .descriptor(3, input)
        .descriptor(4, output)
        .spawn()?;
    let mut tab = Tab::new(ours, guard.clone(), shell)?;
    within(patience, tab.open()).await.map_err(|failure| {
        let said = std::fs::read_to_string(&log).unwrap_or_default();
        let last = said.lines().rfind(|line| !crate::is_blank(line)).map(|line| crate::one_line(line, 300));
        Failure::Failed(format!("{} did not start: {}", program.display(), last.unwrap_or_else(|| failure.to_string())))
    })?;
    let settled = tokio::time::timeout(patience, tab.settle()).await.ok().transpose()?;
    let mut rendered = within(patience, tab.snapshot()).await?;
    rendered.notes.extend(settled.is_none().then(|| "It was still loading when the time was up.".to_owned()));
    // Before its profile, which it would write to again.
    drop(process);
    Ok(rendered)
}
