//! All the agents of one state directory.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_git::{Repository, Worktree};
use qed_runner::{Journal, Sync};
use rusqlite::{OptionalExtension, params};

use crate::status::{self, Row, Sighting};
use crate::{Agent, FleetError, Launch, Result, Status, now};

const MAX_NAME_CHARS: usize = 64;

#[derive(Clone, Debug)]
pub struct Fleet {
    pub(crate) journal: Arc<Journal>,
    pub(crate) state_dir: PathBuf,
    /// What is started for an agent's process, if not this program.
    pub(crate) program: Option<PathBuf>,
}

/// An agent in the making. Its row has no name, so what a crash leaves of it is swept away.
pub struct Draft {
    agent: Agent,
    lock: File,
}

impl Fleet {
    pub fn open(state_dir: &Path, program: Option<PathBuf>) -> Result<Self> {
        let journal = Arc::new(Journal::open(state_dir)?);
        journal.keep_log()?;
        Ok(Self { journal, state_dir: qed_files::real(state_dir), program })
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn get(&self, name: &str) -> Result<Agent> {
        let id = self.id_of(name)?.ok_or_else(|| FleetError::NotFound(name.to_owned()))?;
        Ok(Agent::new(self.clone(), id, name.to_owned()))
    }

    /// By name. It wakes nobody, and looks for a process only where there is work.
    pub fn list(&self) -> Result<Vec<Status>> {
        let rows = Row::all(&self.journal.connection())?;
        let statuses = rows.into_iter().map(|row| {
            let agent = Agent::new(self.clone(), row.id.clone(), row.name.clone());
            let seen = if row.has_work() { status::confirm(&agent, row)? } else { Sighting { row, is_alive: false } };
            Ok(seen.status(&agent))
        });
        statuses.filter(|status| !matches!(status, Err(FleetError::NotFound(_)))).collect()
    }

    pub async fn draft(&self, name: &str) -> Result<Draft> {
        let is_plain = |letter: char| !letter.is_control() && !letter.is_whitespace();
        let is_sound = name.chars().all(is_plain) && qed_draw::harmless(name) == name && !name.starts_with('-');
        if !is_sound || !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
            return Err(FleetError::Invalid(format!(
                "a name has 1 to {MAX_NAME_CHARS} characters, no white space and no `-` at its start"
            )));
        }
        if self.id_of(name)?.is_some() {
            return Err(FleetError::NameTaken(name.to_owned()));
        }
        self.sweep().await?;
        let agent = Agent::new(self.clone(), qed_files::random_hex::<8>()?, name.to_owned());
        let lock = agent.post.establish()?;
        let insert = "INSERT INTO agents (id, created, active, cwd, session) VALUES (?1, ?2, ?2, '', '')";
        self.journal.transact(Sync::Later, |journal| journal.execute(insert, params![agent.id, now()]))?;
        Ok(Draft { agent, lock })
    }

    fn id_of(&self, name: &str) -> Result<Option<String>> {
        let journal = self.journal.connection();
        Ok(journal.query_row("SELECT id FROM agents WHERE name = ?", [name], |row| row.get(0)).optional()?)
    }

    /// Finishes with the agents whose making or destruction was cut short.
    async fn sweep(&self) -> Result<()> {
        let nameless: Vec<String> = (self.journal.connection().prepare("SELECT id FROM agents WHERE name IS NULL")?)
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        for agent in nameless.into_iter().map(|id| Agent::new(self.clone(), id, String::new())) {
            // Its maker lets go of the lock within the transaction that names it.
            let is_nameless = || matches!(agent.change(Sync::Later, |_, _| Ok(())), Err(FleetError::NotFound(_)));
            if agent.post.badge().is_some() && is_nameless() && agent.kill().await.is_err() {
                continue;
            }
            let lock = agent.post.claim();
            if !matches!(lock, Ok(None)) && is_nameless() {
                agent.erase().await?;
            }
        }
        Ok(())
    }
}

impl Draft {
    /// For files that go when the agent does.
    pub fn directory(&self) -> &Path {
        &self.agent.post.0
    }

    /// Makes a worktree from the checkout as it stands, and returns what `cwd` is there.
    pub async fn worktree(&self, repository: &Repository, cwd: &Path) -> io::Result<PathBuf> {
        let start = repository.commit_checkout(&format!("Uncommitted work before {}", self.agent.name)).await?;
        let worktree = Worktree::create(repository, &self.agent.worktree(), &start, &[]).await?;
        let below = cwd.strip_prefix(repository.root()).into_iter().flatten();
        let cwd = below.fold(worktree.root().to_owned(), |path, name| path.join(name));
        std::fs::create_dir_all(&cwd).map(|()| cwd)
    }

    /// Gives it its name, and so makes it real.
    pub fn enlist(&self, launch: &Launch, cwd: &Path, session: &Path) -> Result<Agent> {
        let (Agent { id, name, fleet, post }, real) = (&self.agent, qed_files::real(session));
        if real.starts_with(fleet.state_dir.join("fleet")) && !real.starts_with(&post.0) {
            let fault = "that session is another agent's, and is erased with it; --fork makes a copy";
            return Err(FleetError::Invalid(fault.into()));
        }
        let text = |path: &Path| {
            path.to_str().map(str::to_owned).ok_or_else(|| FleetError::Invalid(format!("{path:?} is not UTF-8")))
        };
        let (cwd, session, _, _) = (text(cwd)?, text(session)?, text(&launch.agent_dir)?, text(&launch.origin)?);
        fleet.journal.transact(Sync::Now, |journal| {
            if journal.prepare("SELECT 1 FROM agents WHERE name = ?")?.exists([name])? {
                return Err(FleetError::NameTaken(name.clone()));
            }
            journal
                .execute("UPDATE agents SET name = ?, cwd = ?, session = ? WHERE id = ?", [name, &cwd, &session, id])?;
            journal.execute("INSERT INTO launches VALUES (?, ?)", [id, &serde_json::to_string(launch)?])?;
            // Before anyone can send to it, and take this lock for its process's.
            Ok(self.lock.unlock()?)
        })?;
        Ok(self.agent.clone())
    }

    pub async fn abandon(self) -> Result<()> {
        self.agent.erase().await.map(drop)
    }
}
