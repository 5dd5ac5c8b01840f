//! `qed inference serve`: which server, which token and which address.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use qed_agent::{CommandError, Report};
use qed_config::Config;
use qed_harness::Models;
use qed_llm::Llm;
use qed_slots::proxy::{self, Proxy, Token};
use serde_json::json;
use tokio::net::TcpListener;

use crate::families::{Call, Exit};
use crate::signals;

const TOKEN_VARIABLE: &str = "QED_INFERENCE_TOKEN";

#[derive(Args)]
pub struct Options {
    /// The local provider whose server is shared, if there are several
    provider: Option<String>,
    /// Off loopback, it takes --tls-cert or --plaintext
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8686")]
    listen: SocketAddr,
    /// Holds the token, in place of QED_INFERENCE_TOKEN or one that qed makes
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A chain of certificates, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Do without TLS, on a network that is encrypted already
    #[arg(long, conflicts_with = "tls_cert")]
    plaintext: bool,
}

pub async fn run(call: &Call, Options { provider, listen, token_file, tls_cert, tls_key, plaintext }: Options) -> Exit {
    if !(listen.ip().is_loopback() || tls_cert.is_some() || plaintext) {
        return Err(CommandError::Usage(format!(
            "at {listen}, the token and every prompt would cross the network in the clear: give --tls-cert and \
             --tls-key, or --plaintext if the network is encrypted already"
        )));
    }
    let tls = tls_cert.zip(tls_key).map(|(chain, key)| proxy::tls(&call.cwd.join(chain), &call.cwd.join(key)));
    let tls = tls.transpose().map_err(|error| CommandError::Usage(format!("cannot serve TLS with {error}")))?;
    let (config, stop) = (call.config()?, signals::cancellation().map_err(CommandError::failed)?);
    let upstream = upstream(&config, provider.as_deref(), listen.port()).await?;
    let (token, source) = token(call, token_file);
    let token = token.map_err(|error| CommandError::Usage(format!("{source}: {error}")))?;

    let unbound = |error| CommandError::failed(format!("cannot listen at {listen}: {error}"));
    let listener = TcpListener::bind(listen).await.map_err(unbound)?;
    let url =
        format!("{}://{}/v1", if tls.is_some() { "https" } else { "http" }, listener.local_addr().map_err(unbound)?);
    let (name, server) = (&upstream.model().provider, upstream.server());
    call.print(&Report::text(
        format!("Serving {name} ({server}) at {url}, to whoever has the token in {source}."),
        json!({"url": url, "provider": name, "server": server, "tokenSource": source}),
    ))?;
    let console = call.console;
    let proxy = Proxy {
        setting: config.settings.inference.slots.get(name).copied(),
        idle_timeout: config.settings.idle_timeout(),
        state_dir: config.dirs.state.clone(),
        log: Box::new(move |line| console.warn(line)),
        upstream,
        token,
        tls,
    };
    stop.run_until_cancelled(proxy.serve(listener)).await;
    Ok(0)
}

/// The token, and where it is from.
fn token(call: &Call, file: Option<PathBuf>) -> (io::Result<Token>, String) {
    match (file, std::env::var_os(TOKEN_VARIABLE)) {
        (Some(file), _) => {
            (qed_files::read_text(call.cwd.join(&file)).and_then(|text| Token::new(&text)), file.display().to_string())
        }
        (None, Some(text)) => (Token::new(&text.to_string_lossy()), TOKEN_VARIABLE.into()),
        (None, None) => {
            let file = call.dirs.state.join("inference-token");
            (Token::kept_at(&file), file.display().to_string())
        }
    }
}

async fn upstream(config: &Config, wanted: Option<&str>, own_port: u16) -> Result<Llm, CommandError> {
    let mut local = Models::load(config)?.local().await;
    // The workers' entry for this very proxy may be in the same `models.json`.
    local.retain(|llm| llm.server() != format!("localhost:{own_port}"));
    let names =
        Vec::from_iter(local.iter().map(|llm| format!("{} ({})", llm.model().provider, llm.server()))).join(", ");
    local.retain(|llm| wanted.is_none_or(|name| llm.model().provider.eq_ignore_ascii_case(name)));
    match (local.first(), wanted) {
        (Some(first), _) if local.iter().all(|llm| llm.server() == first.server()) => Ok(first.clone()),
        _ if names.is_empty() => Err(CommandError::failed(
            "there is no local model: start its server, or give its provider `\"local\": true` in models.json",
        )),
        (None, Some(name)) => Err(CommandError::Usage(format!("`{name}` is none of the local providers: {names}"))),
        _ => Err(CommandError::Usage(format!("name a provider that has one server: {names}"))),
    }
}
