//! Opens, holds and lists sessions.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use qed_agent::CommandError;
use qed_config::Config;
use qed_files::os::Canonical;
use qed_session::{Listed, Session};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Agent;
use super::peer::{Code, Fault, params};
use super::thread::Thread;
use super::transcript::Transcript;
use crate::setup::{self, Extras};
use crate::{host, session};

const LISTED_AT_ONCE: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    New,
    /// With a replay of all that was said.
    Load,
    Resume,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wanted {
    cwd: PathBuf,
    session_id: Option<String>,
    mcp_servers: Option<Vec<Server>>,
}

#[derive(Deserialize)]
struct Server {
    name: String,
    env: Option<Vec<Pair>>,
    headers: Option<Vec<Pair>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

impl Server {
    /// As `mcp.json` would have it. Whoever added it in the editor expects the model to see its tools.
    fn entry(self) -> (String, Value) {
        let table = |pairs: Vec<Pair>| Value::from_iter(pairs.into_iter().map(|pair| (pair.name, pair.value)));
        let mut entry = self.rest;
        entry.retain(|key, _| matches!(key.as_str(), "type" | "command" | "args" | "url"));
        entry.extend(self.env.map(|env| ("env".into(), table(env))));
        entry.extend(self.headers.map(|headers| ("headers".into(), table(headers))));
        entry.insert("exposure".into(), "direct".into());
        (self.name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_"), entry.into())
    }
}

impl Agent<'_> {
    /// Answers the request once the session is ready, and returns when the session has ended.
    pub(super) async fn hold(&self, request: Value, wanted: Value, start: Start) {
        let mut request = Some(request);
        let ending = self.run(&mut request, wanted, start).await;
        if let (Some(request), Err(fault)) = (request, ending) {
            self.peer.reply(request, Err(fault)).await;
        }
    }

    async fn run(&self, request: &mut Option<Value>, wanted: Value, start: Start) -> Result<(), Fault> {
        let Wanted { cwd, session_id, mcp_servers } = params(wanted)?;
        let config = self.config(&cwd)?;
        let mut session = match (start, session_id) {
            (Start::New, _) => self.create(&config, None)?,
            (_, Some(id)) => self.reopen(&config, id).await?,
            (_, None) => return Err(Code::Params.because("missing field `sessionId`")),
        };
        let (link, host_end) = qed_link::pair();
        let (id, quit) = (session.id().to_owned(), self.quit.child_token());
        let thread =
            Rc::new(Thread::new(id.clone(), &config, link.orders, self.peer, self.has_forms.get(), quit.clone()));
        let _closed = thread.closed.drop_guard_ref();
        let owes_receipt = start == Start::Load && host::ends_in_receipt(&session);
        if start == Start::Load {
            thread.replay(&mut session).await.map_err(CommandError::from)?;
        }

        let mcp_servers = mcp_servers.into_iter().flatten().map(Server::entry).collect();
        let extras = Extras { mcp_servers, ..Extras::default() };
        let hosting = host::for_program(self.flags, config, session, extras, host_end, quit.clone(), true);
        let opening = async {
            thread.list_models().await.inspect_err(|_| quit.cancel())?;
            if owes_receipt {
                thread.show_receipt().await;
            }
            thread.show(Transcript::end_turn).await;
            let mut opened = json!({"configOptions": thread.options().await});
            if start == Start::New {
                opened["sessionId"] = json!(id);
            }
            self.threads.borrow_mut().insert(id.clone(), thread.clone());
            self.peer.reply(request.take().unwrap_or_default(), Ok(opened)).await;
            thread.is_open.set(true);
            thread.show_commands().await;
            thread.show_plan().await;
            Ok::<_, String>(())
        };
        let (hosted, (), opened) = tokio::join!(hosting, thread.listen(link.updates), opening);
        self.threads.borrow_mut().retain(|_, other| !Rc::ptr_eq(other, &thread));
        hosted?;
        opened.map_err(|reason| Code::SignIn.because(reason))
    }

    fn create(&self, config: &Config, id: Option<String>) -> Result<Session, CommandError> {
        let directory = self.flags.session.saves().then(|| session::sessions(self.flags, config).dir_for(&config.cwd));
        Ok(Session::create(directory.as_deref(), &config.cwd, id)?)
    }

    /// One that is open here is closed first. It has no file if nothing was said in it.
    async fn reopen(&self, config: &Config, id: String) -> Result<Session, Fault> {
        let path =
            session::sessions(self.flags, config).with_id(&id, &config.cwd).filter(|_| self.flags.session.saves());
        let open = self.threads.borrow().get(&id).cloned().filter(|thread| thread.loaded.borrow().cwd == config.cwd);
        if let Some(thread) = &open {
            thread.close().await;
        }
        match (path, open) {
            (Some(path), _) => Ok(Session::open(path).map_err(CommandError::from)?),
            (None, Some(_)) => Ok(self.create(config, Some(id))?),
            (None, None) => Err(Code::NotFound.because(format!("{} has no session `{id}`", config.cwd.display()))),
        }
    }

    pub(super) async fn list(&self, wanted: Value) -> Result<Value, Fault> {
        #[derive(Deserialize)]
        struct Wanted {
            cwd: Option<PathBuf>,
            cursor: Option<String>,
        }
        let Wanted { cwd, cursor } = params(wanted)?;
        let config = cwd
            .as_deref()
            .map_or_else(|| Ok(setup::config(self.flags, self.dirs.clone(), &self.cwd)?), |cwd| self.config(cwd))?;
        let (sessions, only) = (session::sessions(self.flags, &config), cwd.is_some().then_some(config.cwd));
        let scan = move || sessions.scan(only.as_deref(), "", cursor.as_deref(), LISTED_AT_ONCE);
        let found = tokio::task::spawn_blocking(scan).await.map_err(CommandError::failed)?;
        // The editor knows its project by the path that it gave, which may go through a link.
        let info = |Listed { summary, .. }| {
            let cwd = cwd.as_ref().unwrap_or(&summary.cwd).to_string_lossy();
            let title = summary.name.unwrap_or(summary.first_prompt);
            json!({"sessionId": summary.id, "cwd": cwd, "title": title, "updatedAt": summary.modified})
        };
        let sessions = Vec::from_iter(found.sessions.into_iter().filter(|listed| !listed.archived).map(info));
        Ok(json!({"sessions": sessions, "nextCursor": found.next}))
    }

    fn config(&self, cwd: &Path) -> Result<Config, Fault> {
        let real = cwd.canonical().ok().filter(|real| cwd.is_absolute() && real.is_dir());
        let real = real.ok_or_else(|| {
            Code::Params.because(format!("{} is not the absolute path of a directory", cwd.display()))
        })?;
        Ok(setup::config(self.flags, self.dirs.clone(), &real)?)
    }
}
