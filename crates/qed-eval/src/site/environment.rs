//! The variables of a throwaway home.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub type Variables = BTreeMap<OsString, OsString>;

/// All that a run without a real model takes from the user's environment, besides [`TOOLCHAINS`].
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "PATH", "LANG", "LC_ALL", "TZ", "USER", "RUSTUP_TOOLCHAIN", "GOROOT", "GOMODCACHE", "GOPROXY", "JAVA_HOME", "SDKROOT",
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR",
];

/// What would be looked for in the home directory, and the variable that points to the real one's.
const TOOLCHAINS: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("CARGO_HOME", ".cargo"),
    ("GOPATH", "go"),
    ("GOCACHE", if cfg!(target_vendor = "apple") { "Library/Caches/go-build" } else { ".cache/go-build" }),
    ("PYENV_ROOT", ".pyenv"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
];
const CLOUDS: &[(&str, &str)] = &[
    ("AWS_CONFIG_FILE", ".aws/config"),
    ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
    ("CLOUDSDK_CONFIG", ".config/gcloud"),
];

/// These lead to the user's own directories, repository, or built code.
const MISLEADING: &[&str] =
    &["XDG_", "GIT_", "PI_CODING_AGENT_", "QED_STATE_DIR", "QED_EVAL_LIVE", "CARGO_TARGET_DIR", "PWD", "OLDPWD"];

/// With no key in them.
pub fn plain(root: &Path, checkouts: &[PathBuf]) -> Variables {
    let is_wanted = |name: &OsStr| PLAIN.iter().chain(TOOLCHAINS.iter().map(|it| &it.0)).any(|wanted| name == *wanted);
    let kept = env::vars_os().filter(|(name, value)| {
        is_wanted(name) && !value.to_string_lossy().split(',').any(qed_secrets::has_url_password)
    });
    let offline = [("PI_OFFLINE", "1"), ("QED_LOCAL_SERVERS", ""), ("AWS_EC2_METADATA_DISABLED", "true")];
    let offline = offline.map(|(name, value)| (name.into(), value.into()));
    at(root, in_real_home(TOOLCHAINS).chain(kept).chain(offline), checkouts)
}

pub fn with_keys(root: &Path, checkouts: &[PathBuf]) -> Variables {
    let misleads = |name: &OsStr| MISLEADING.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()));
    let kept = env::vars_os().filter(|(name, _)| !misleads(name));
    at(root, in_real_home(TOOLCHAINS).chain(in_real_home(CLOUDS)).chain(kept), checkouts)
}

fn in_real_home(table: &'static [(&str, &str)]) -> impl Iterator<Item = (OsString, OsString)> {
    table.iter().filter_map(|(name, path)| {
        Some((name.into(), qed_files::home().map(|home| home.join(path)).filter(|path| path.exists())?.into()))
    })
}

/// Moves the home to `root`, and drops whatever would tell where a checkout is.
fn at(root: &Path, variables: impl Iterator<Item = (OsString, OsString)>, checkouts: &[PathBuf]) -> Variables {
    let tells = |value: &OsStr| {
        let (text, path) = (value.to_string_lossy(), Path::new(value));
        let real = if path.is_absolute() { qed_files::real(path) } else { PathBuf::new() };
        checkouts.iter().any(|checkout| text.contains(&*checkout.to_string_lossy()) || real.starts_with(checkout))
    };
    let mut variables: Variables = variables.collect();
    if let Some(path) = variables.get_mut(OsStr::new("PATH")) {
        let kept = env::split_paths(path).filter(|entry| entry.is_absolute() && !tells(entry.as_os_str()));
        *path = env::join_paths(kept).unwrap_or_default();
    }
    variables.retain(|_, value| !tells(value));
    variables.extend([("HOME", "home"), ("TMPDIR", "tmp")].map(|(name, path)| (name.into(), root.join(path).into())));
    variables.insert("GIT_CONFIG_NOSYSTEM".into(), "1".into());
    variables
}
