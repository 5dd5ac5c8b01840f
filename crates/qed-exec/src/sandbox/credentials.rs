//! Where programs keep the user's credentials.

use std::fs;
use std::path::{Path, PathBuf};

use super::places::Places;
use super::table::Access;

#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    // Keys and password stores.
    "~/.ssh", "~/.gnupg", "$GNUPGHOME", "~/.password-store", "~/.pki", "~/.vault-token", "$XDG_DATA_HOME/keyrings",
    "$XDG_DATA_HOME/kwalletd", "$XDG_CONFIG_HOME/op", "$XDG_CONFIG_HOME/sops", "$XDG_CONFIG_HOME/Bitwarden",
    "$XDG_CONFIG_HOME/Bitwarden CLI", "$BITWARDENCLI_APPDATA_DIR",
    // Clouds and databases.
    "~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "~/.azure", "$XDG_CONFIG_HOME/gcloud", "$GOOGLE_APPLICATION_CREDENTIALS",
    "$CLOUDSDK_CONFIG", "$AWS_CONFIG_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE", "$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "$ANTHROPIC_IDENTITY_TOKEN_FILE",
    "~/.kube", "~/.oci", "~/.fly/config.yml", "~/.s3cfg", "~/.terraform.d/credentials.tfrc.json",
    "~/.pulumi/credentials.json", "$XDG_CONFIG_HOME/doctl", "$XDG_CONFIG_HOME/rclone", "~/.pgpass", "~/.my.cnf",
    // Code hosts and registries.
    "~/.netrc", "~/.git-credentials", "$XDG_CONFIG_HOME/git/credentials", "$XDG_CONFIG_HOME/gh/hosts.yml",
    "$XDG_CONFIG_HOME/glab-cli", "$XDG_CONFIG_HOME/hub", "~/.pypirc", "$CARGO_HOME/credentials",
    "$CARGO_HOME/credentials.toml", "~/.gem/credentials", "~/.docker/config.json",
    "$XDG_CONFIG_HOME/containers/auth.json", "~/.cache/huggingface/token", "~/.cache/huggingface/stored_tokens",
    // Browsers and mail.
    "~/.mozilla", "~/.thunderbird", "$XDG_CONFIG_HOME/mozilla", "$XDG_CONFIG_HOME/google-chrome",
    "$XDG_CONFIG_HOME/chromium", "$XDG_CONFIG_HOME/BraveSoftware", "$XDG_CONFIG_HOME/microsoft-edge",
    "$XDG_CONFIG_HOME/vivaldi", "~/snap/firefox", "~/snap/chromium", "~/.var/app",
    // Coding agents.
    "~/.pi/agent/auth.json", "~/.claude/.credentials.json", "~/.claude.json", "~/.codex/auth.json",
    "~/.gemini/oauth_creds.json", "$XDG_DATA_HOME/opencode/auth.json", "$XDG_CONFIG_HOME/github-copilot",
    // What was typed at a prompt, passwords included.
    "~/.bash_history", "~/.zsh_history",
];

#[rustfmt::skip]
const ON_MACOS: &[&str] = &[
    "~/Library/Keychains", "~/Library/Cookies", "~/Library/Safari", "~/Library/Application Support/Firefox",
    "~/Library/Application Support/Google/Chrome", "~/Library/Application Support/BraveSoftware",
    "~/Library/Application Support/Microsoft Edge", "~/Library/Application Support/Bitwarden CLI",
];

pub(super) fn rules(places: &Places) -> Vec<(PathBuf, Access)> {
    let patterns = CREDENTIALS.iter().chain(ON_MACOS.iter().filter(|_| cfg!(target_vendor = "apple")));
    let secret = patterns.filter_map(|pattern| places.expand(pattern)).filter(|path| !path.starts_with("/dev"));
    let mut rules: Vec<_> = secret.map(|path| (path, Access::Credential)).collect();

    // A key gets a rule of its own only as a link, whose target the directory's rule does not cover.
    for entry in places.expand("~/.ssh").and_then(|ssh| fs::read_dir(ssh).ok()).into_iter().flatten().flatten() {
        if is_public_ssh_file(&entry.file_name().to_string_lossy()) {
            rules.push((entry.path(), Access::Read));
        } else if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            rules.push((entry.path(), Access::Credential));
        }
    }
    rules
}

fn is_public_ssh_file(name: &str) -> bool {
    name.ends_with(".pub")
        || name.starts_with("known_hosts")
        || matches!(name, "config" | "config.d" | "conf.d" | "allowed_signers")
}

/// The text of an `.npmrc` without its credentials, if it has any. The rest names the registry, which installs need.
pub(super) fn npmrc_without_secrets(npmrc: &Path) -> Option<String> {
    let text = fs::read(npmrc).ok()?;
    let text = String::from_utf8_lossy(&text);
    let is_secret = |line: &str| {
        let (key, value) = line.split_once('=').unwrap_or_default();
        key.contains("_auth") || key.contains("_password") || key.trim() == "key" || has_login(value)
    };
    text.lines().any(is_secret).then(|| text.split_inclusive('\n').filter(|line| !is_secret(line)).collect())
}

fn has_login(url: &str) -> bool {
    url.split_once("://").and_then(|(_, rest)| rest.split('/').next()).is_some_and(|host| host.contains('@'))
}
