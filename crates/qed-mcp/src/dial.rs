//! Makes a connection, and keeps what is known of the server up to date while it lasts.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::Either;
use indexmap::IndexMap;
use qed_exec::Command;
use qed_files::expand_home;
use rmcp::RoleClient;
use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use crate::catalog::{Catalog, name_tools};
use crate::client::Client;
use crate::config::{NO_SSE, ServerConfig, Source, Transport};
use crate::link::{Fault, Link};
use crate::log::Log;
use crate::paced::Paced;
use crate::server::Context;
use crate::stdio::Stdio;
use crate::web::{self, Bearer, Web};

/// The least time between two readings of a server's lists, or two subscriptions to their changes.
const REST: Duration = Duration::from_millis(500);

pub(crate) struct Dial {
    pub config: Arc<ServerConfig>,
    pub context: Arc<Context>,
    pub bearer: Bearer,
    pub log: Arc<Log>,
}

impl Dial {
    /// Calls `publish` with the first catalog and each later one. Returns why the connection ended.
    pub async fn hold(&self, publish: impl Fn(&Arc<Link>, Catalog)) -> Fault {
        let opened = timeout(self.config.timeout, self.open()).await;
        let service = match opened.unwrap_or_else(|_| Err(Fault::timeout(self.config.timeout))) {
            Ok(service) => service,
            Err(fault) => return fault,
        };
        let (name, peer, client) = (self.config.name.clone(), service.peer().clone(), service.service().clone());
        let link = Arc::new(Link { name, peer, client, timeout: self.config.timeout });
        let follow = async {
            let mut is_first = true;
            loop {
                match self.catalog(&link).await {
                    Ok(catalog) => publish(&link, catalog),
                    Err(fault) if is_first => return fault,
                    // The tools that are known may well go on working.
                    Err(fault) => {
                        self.log.write(format!("Its lists were not read again: {}\n", fault.reason()).as_bytes())
                    }
                }
                if !std::mem::take(&mut is_first) {
                    sleep(REST).await;
                }
                link.client.lists_changed.notified().await;
            }
        };
        tokio::select! {
            fault = follow => fault,
            fault = subscribe(&link) => fault,
            _ = service.waiting() => Fault::closed(&self.log),
        }
    }

    /// Older servers break on a request that they do not know, so the stateless revision comes second.
    async fn open(&self) -> Result<RunningService<RoleClient, Client>, Fault> {
        let stateless = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
        let first = if self.config.is_stateless { stateless.clone() } else { ClientLifecycleMode::Initialize };
        let greet = async |mode| {
            let client = Client::new(&self.context.cwd, self.log.clone());
            let transport = self.transport(&client).await?;
            Ok::<_, Fault>(Box::pin(client.serve_with_lifecycle(transport, mode)).await)
        };
        let error = match greet(first).await? {
            Ok(service) => return Ok(service),
            Err(error) => error,
        };
        let (fault, is_rejected) = match &error {
            ClientInitializeError::JsonRpcError(error) => (format!("it refused qed: {}", error.message).into(), true),
            ClientInitializeError::ConnectionClosed(_) => (Fault::closed(&self.log), false),
            ClientInitializeError::TransportError { error, .. } => {
                match error.error.downcast_ref().and_then(web::status) {
                    Some(status @ (404 | 405)) => {
                        (format!("it answered HTTP {status}. Check `url`: {NO_SSE}").into(), false)
                    }
                    status => (Fault::of_transport(error), status == Some(400)),
                }
            }
            other => (other.to_string().into(), false),
        };
        if is_rejected && !self.config.is_stateless { greet(stateless).await?.map_err(|_| fault) } else { Err(fault) }
    }

    async fn transport(&self, client: &Client) -> Result<Paced, Fault> {
        let inner = match &self.config.transport {
            Transport::Stdio { command, args, env, cwd } => {
                let directory = self.context.directory(cwd.as_deref());
                if !directory.is_dir() {
                    return Err(format!("its `cwd`, {}, is not a directory", directory.display()).into());
                }
                let child = Command::new(expand_home(command)).args(args.iter().map(|arg| expand_home(arg)));
                let child = qed_secrets::WITHHELD.iter().fold(child, Command::env_remove);
                let started = Stdio::start(child.cwd(directory).envs(self.resolve(env).await?), self.log.clone());
                let hint =
                    if command.contains(' ') { "; `command` is one program, and the rest goes in `args`" } else { "" };
                Either::Left(started.map_err(|error| format!("cannot start `{command}`: {error}{hint}"))?)
            }
            Transport::Http { url, headers, .. } => Either::Right(Web::transport(
                url,
                self.resolve(headers).await?,
                self.bearer.clone(),
                self.context.clone(),
                client.lists_changed.clone(),
            )?),
        };
        Ok(Paced::new(inner, self.log.clone()))
    }

    async fn resolve(&self, values: &IndexMap<String, String>) -> Result<Vec<(String, String)>, Fault> {
        let mut resolved = Vec::new();
        for (name, written) in values {
            if self.config.source == Source::Session {
                resolved.push((name.clone(), written.clone()));
                continue;
            }
            let value = qed_llm::resolve_value(written).await.map_err(|why| format!("`{name}` has no value: {why}"))?;
            match written.starts_with('!') {
                true => self.context.secrets.learn(name, &value),
                false => self.context.secrets.learn_if_secret(name, &value),
            }
            resolved.push((name.clone(), value));
        }
        Ok(resolved)
    }

    async fn catalog(&self, link: &Link) -> Result<Catalog, Fault> {
        let info = link.peer.peer_info().ok_or("it did not say what it offers")?;
        let offers = &info.capabilities;
        let (tools, prompts) = tokio::join!(
            self.list(link, offers.tools.is_some(), "tools"),
            self.list(link, offers.prompts.is_some(), "prompts")
        );
        let mut catalog = Catalog {
            instructions: self.context.secrets.mask(info.instructions.as_deref().unwrap_or_default()).into_owned(),
            tools: tools?,
            // Some servers claim to have prompts, and then do not know the request.
            prompts: prompts.unwrap_or_default(),
            has_resources: offers.resources.is_some(),
        };
        name_tools(&self.config.name, &mut catalog.tools);
        catalog.keep(&self.config, &self.context);
        Ok(catalog)
    }

    async fn list<T: DeserializeOwned>(&self, link: &Link, is_offered: bool, kind: &str) -> Result<Vec<T>, Fault> {
        let mut items = if is_offered { link.list(&format!("{kind}/list"), kind).await? } else { Vec::new() }.into();
        self.context.secrets.mask_json(&mut items);
        let serde_json::Value::Array(items) = items else { return Ok(Vec::new()) };
        let skip = |error: &_| self.log.write(format!("One of its {kind} was left out: {error}\n").as_bytes());
        Ok(items.into_iter().filter_map(|item| serde_json::from_value(item).inspect_err(skip).ok()).collect())
    }
}

/// A stateless server tells of changes only on request. Never returns.
async fn subscribe(link: &Link) -> Fault {
    if link.peer.peer_info().is_some_and(|info| {
        let offers = &info.capabilities;
        let changes =
            [offers.tools.as_ref().map(|it| it.list_changed), offers.prompts.as_ref().map(|it| it.list_changed)];
        !info.protocol_version.has_initialize() && changes.contains(&Some(Some(true)))
    }) {
        let mut filter = SubscriptionFilter::default();
        (filter.tools_list_changed, filter.prompts_list_changed) = (Some(true), Some(true));
        while let Ok(mut changes) = link.peer.listen(filter.clone()).await {
            while let Ok(Some(_)) = changes.next().await {
                link.client.lists_changed.notify_one();
            }
            sleep(REST).await;
        }
    }
    std::future::pending().await
}
