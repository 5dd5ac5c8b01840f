//! The authorisation-code flow with PKCE (RFC 7636), on a loopback redirect (RFC 8252).

use std::process::{Command, Stdio};

use qed_llm::{Browser, ClientId, Failure, Login, hashed, random_token};
use reqwest::Url;

use crate::Desk;
use crate::callback::{Callback, Redirect};

const OPENER: &str = if cfg!(target_vendor = "apple") { "open" } else { "xdg-open" };

impl Desk {
    pub(crate) async fn through_browser(
        &self,
        login: &mut Login,
        browser: Browser,
        opens: bool,
    ) -> Result<(), Failure> {
        let flow = login.flow();
        let (verifier, state, nonce) = (random_token()?, random_token()?, random_token()?);
        // OpenRouter, which knows no clients, passes on no state either, so that goes in the path.
        let is_oauth = flow.client != ClientId::Needless;
        let end = if is_oauth { String::new() } else { format!("/{state}") };
        let wanted = format!("http://{}{}{end}", browser.host, browser.path);
        let callback = match Callback::listen(&wanted, browser.port).await {
            Ok(callback) => callback,
            Err(_) => Callback::listen(&wanted, 0).await?,
        };
        let (address, challenge) = (callback.address().to_owned(), hashed(&verifier));
        let registers = matches!(flow.client, ClientId::IssuedThrough(entry) if entry == login.client_id());

        let mut query = vec![("code_challenge", &*challenge), ("code_challenge_method", "S256")];
        if is_oauth {
            query.extend([("response_type", "code"), ("client_id", login.client_id()), ("redirect_uri", &address)]);
            query.extend([("scope", flow.scope), ("state", &state), ("nonce", &nonce)]);
        } else {
            query.push(("callback_url", &address));
        }
        let host = matches!(flow.client, ClientId::IssuedThrough(_)).then(|| self.host_id()).transpose()?;
        query.extend(host.as_deref().map(|host| ("ext_agent_host_id", host)));
        query.extend(registers.then_some(("agent_name_hint", "qed")));
        query.extend(flow.resource.map(|resource| ("resource", resource)));
        let mut page = login.url(browser.url)?;
        page.query_pairs_mut().extend_pairs(query).extend_pairs(flow.parameters);
        self.tell(format!("Sign in at this address:\n{page}")).await;
        let Redirect { code, client_id, .. } = callback.visit(&page, opens, &self.person).await?;
        if registers {
            login.set_client(&client_id.ok_or_else(|| Failure::fatal("the server issued no client id"))?);
        }
        let mut grant = vec![("code", &*code), ("code_verifier", &verifier)];
        grant.extend(match is_oauth {
            true => vec![("grant_type", "authorization_code"), ("redirect_uri", &*address)],
            false => vec![("code_challenge_method", "S256")],
        });
        login.redeem(&self.http, &grant).await.map_err(|refusal| refusal.failure)
    }

    /// A random UUID by which OpenAI tells one installation from another.
    fn host_id(&self) -> Result<String, Failure> {
        let path = self.dirs.state.join("host-id");
        if let Some(id) = qed_files::read_text(&path).ok().filter(|id| id.starts_with("urn:uuid:")) {
            return Ok(id.trim().to_owned());
        }
        let id = uuid::Uuid::new_v4().urn().to_string();
        qed_files::write_private(&path, id.as_bytes())
            .map_err(|error| Failure::fatal(format!("cannot write {}: {error}", path.display())))?;
        Ok(id)
    }
}

/// Tries each command in `$BROWSER`, where `%s` stands for the address. The address is on the screen if none works.
///
/// It does not go through `qed-exec`, whose processes end with qed: a person's browser must not.
pub fn open(page: &Url) {
    let chosen = std::env::var("BROWSER").ok().filter(|list| !list.trim().is_empty());
    let mut opener = match chosen {
        None if cfg!(windows) => {
            let mut opener = Command::new("rundll32");
            opener.arg("url.dll,FileProtocolHandler");
            opener
        }
        _ => first_that_works(chosen.as_deref().unwrap_or(OPENER)),
    };
    qed_exec::set_apart(&mut opener)
        .arg(page.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _ = tokio::process::Command::from(opener).spawn();
}

fn first_that_works(browsers: &str) -> Command {
    let command = |browser: &str| match browser.contains("%s") {
        true => browser.replace("'%s'", "%s").replace("\"%s\"", "%s").replace("%s", "\"$1\""),
        false if std::path::Path::new(browser).is_file() => format!("'{}' \"$1\"", browser.replace('\'', r"'\''")),
        false => format!("{browser} \"$1\""),
    };
    let script: Vec<_> = browsers
        .split(if cfg!(windows) { ';' } else { ':' })
        .filter(|browser| !browser.trim().is_empty())
        .map(command)
        .collect();
    let mut shell = Command::new(qed_exec::shell::sh());
    shell.args(["-c", &script.join(" || "), "sh"]);
    shell
}
