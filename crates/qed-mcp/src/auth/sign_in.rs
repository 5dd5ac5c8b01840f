//! The authorisation-code flow, for which a person approves qed in a browser.

use indexmap::IndexSet;
use qed_agent::{Event, Events, Person};
use qed_login::Callback;
use reqwest::Url;

use super::authority::{explain, tokens};
use super::store::Entry;
use super::{OAuth, Result, is_secure};

const CLIENT_NAME: &str = "qed";

impl OAuth {
    /// Shows the address as a notice, and opens it. What was stored stays until the new sign-in is complete.
    pub async fn sign_in(&self, person: &Person, events: &Events) -> Result<()> {
        let (server, settings) = (&self.0, &self.0.settings);
        let old = server.entry().await?;
        let mut authority = server.discover(&old).await?;
        let configured = server.configured_client().await?;
        if configured.is_some() && !authority.issued(&old) {
            let advice = format!("if oauth.clientId holds there too, run `qed mcp logout {}` first", server.name);
            return Err(format!("it has moved to another authorization server; {advice}"));
        }

        // A challenge may name only what is missing, so what was granted is asked for again.
        let offered = authority.manager.select_initial_scopes(&[]).await;
        let asked = server.asked().scope.unwrap_or_default();
        let mut scopes: IndexSet<_> = match &settings.scope {
            Some(scope) => scope.split_whitespace().chain(asked.split_whitespace()).collect(),
            None => offered.iter().map(String::as_str).collect(),
        };
        scopes.extend(old.granted().chain(old.wanted()).filter(|_| authority.issued(&old)));
        let scopes = Vec::from_iter(scopes);
        let scope = scopes.join(" ");

        let (address, port) = settings.callback()?;
        let callback = Callback::listen(address, port).await.map_err(|failure| failure.message)?;
        let redirect = settings.exact_callback().unwrap_or(callback.address());
        // A stored client may be pi's, or one that the server has forgotten, which only the browser would be told.
        let client = match configured.clone() {
            Some(client) => client,
            None => {
                authority.register(settings.client_name.as_deref().unwrap_or(CLIENT_NAME), redirect, &scope).await?
            }
        };
        authority.act_as(&client, redirect)?;

        let page = authority.manager.get_authorization_url(&scopes).await.map_err(explain)?;
        // The system's opener would also run a file or another program's scheme.
        let mut page = Url::parse(&page).ok().filter(is_secure).ok_or("its sign-in page is not https")?;
        if scopes.contains(&"offline_access") {
            // OpenID Connect issues no refresh token without it.
            page.query_pairs_mut().append_pair("prompt", "consent");
        }
        let field = |name| page.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value);
        let message = format!("Sign in to MCP server \"{}\" in your browser:\n{page}", server.name);
        events.emit(Event::Notice { message }).await;
        let answer = callback.visit(&page, true, person).await.map_err(|failure| failure.message)?;
        let (state, issuer) = (field("state").unwrap_or_default(), answer.issuer.as_deref());
        let granted = authority.manager.exchange_code_for_token_with_issuer(&answer.code, &state, issuer).await;

        let mut entry = Entry::default().with(Some(granted.and_then(|it| tokens(&it, &scope)).map_err(explain)?));
        entry.client_information = configured.is_none().then_some(client);
        entry.discovery = authority.discovery(field("resource").as_deref());
        let _turn = server.store.turn().await?;
        server.store.change(|_| Some(entry)).await.map(drop)
    }
}
