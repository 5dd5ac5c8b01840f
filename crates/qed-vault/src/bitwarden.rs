//! Talks to Bitwarden through `bw`. The session key goes by the environment and values by a pipe, so neither is in an
//! argument list or a file.

use std::io;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use qed_agent::Person;
use qed_exec::Output;
use qed_secrets::{Secrets, dotenv};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::error::{Error, Result};
use crate::profile::{ITEM_PREFIX, Profile};
use crate::program::Programs;

const SESSION: &str = "BW_SESSION";
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(crate) struct Bitwarden {
    pub programs: Programs,
    secrets: Secrets,
    key: Mutex<Option<String>>,
}

impl Bitwarden {
    pub fn new(programs: Programs, secrets: Secrets) -> Self {
        Self { programs, secrets, key: Mutex::new(std::env::var(SESSION).ok()) }
    }

    /// `not installed`, or what `bw` says: `unauthenticated`, `locked` or `unlocked`. Asks nothing.
    pub async fn state(&self) -> Result<String> {
        let Some(bw) = self.programs.find_bw() else { return Ok("not installed".into()) };
        Ok(self.run(&bw, &["status"], "").await?["template"]["status"].as_str().unwrap_or("unknown").to_owned())
    }

    /// Every profile in the vault. Asks once for a session key if there is none that works.
    pub async fn profiles(&self, person: &Person) -> Result<Vec<Profile>> {
        let bw = self.programs.find_or_install_bw(person).await?;
        if !self.programs.offline {
            // Without the server, the copy that `bw` keeps is still good for reading.
            let _ = self.run(&bw, &["sync"], "").await;
        }
        let list = ["list", "items", "--search", ITEM_PREFIX.trim_end()];
        let mut listed = self.run(&bw, &list, "").await;
        if matches!(listed, Err(Error::Locked)) {
            self.ask_for_key(&bw, person).await?;
            listed = self.run(&bw, &list, "").await;
        }
        let Value::Array(items) = listed?["data"].take() else { return Err(failed("`bw list` gave no list")) };
        Ok(items.into_iter().filter_map(Profile::from_item).collect())
    }

    pub async fn save(&self, profile: &Profile) -> Result<Profile> {
        let arguments = match profile.id() {
            Some(id) => vec!["edit", "item", id],
            None => vec!["create", "item"],
        };
        let saved = self.run_found(&arguments, &STANDARD.encode(profile.item().to_string())).await?;
        Profile::from_item(saved).ok_or_else(|| failed("`bw` did not return the item that it saved"))
    }

    /// Moves the item to Bitwarden's trash.
    pub async fn delete(&self, profile: &Profile) -> Result<()> {
        self.run_found(&["delete", "item", profile.id().unwrap_or_default()], "").await.map(drop)
    }

    pub async fn lock(&self) -> Result<()> {
        *self.key.lock() = None;
        match self.run_found(&["lock"], "").await {
            // Not installed or not logged in, so there is nothing to lock.
            Ok(_) | Err(Error::NeedsOwner(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn ask_for_key(&self, bw: &Path, person: &Person) -> Result<()> {
        let prompt = format!("Bitwarden session key (from `{} unlock --raw`)", bw.display());
        let pasted = person.secret(prompt).await.ok_or(Error::Locked)?;
        // Without `--raw`, the key is printed as a line for a shell.
        let assigned = dotenv::parse(pasted.trim_start_matches("$ ")).into_iter().find(|(name, _)| name == SESSION);
        let key = assigned.map_or_else(|| pasted.trim().to_owned(), |(_, key)| key);
        self.secrets.learn(SESSION, &key);
        *self.key.lock() = Some(key);
        Ok(())
    }

    async fn run_found(&self, arguments: &[&str], input: &str) -> Result<Value> {
        let bw = self.programs.find_bw().ok_or_else(|| Error::NeedsOwner("There is no `bw` program".into()))?;
        self.run(&bw, arguments, input).await
    }

    async fn run(&self, bw: &Path, arguments: &[&str], input: &str) -> Result<Value> {
        let output = self.output(bw, arguments, input).await;
        let output = output.map_err(|error| failed(&format!("cannot run {}: {error}", bw.display())))?;
        // Neither the output nor a parser's complaint about it is passed on, since both may quote a value.
        let mut response: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        if response["success"] == true {
            return Ok(response["data"].take());
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        Err(match response["message"].as_str().unwrap_or(stderr.trim()) {
            "Vault is locked." => Error::Locked,
            "You are not logged in." => {
                Error::NeedsOwner(format!("Nobody is logged in to Bitwarden. Run `{} login`", bw.display()))
            }
            "" => failed(&format!("`bw {}` gave no answer ({})", arguments[0], output.status)),
            message => failed(&format!("`bw {}` failed: {:.500}", arguments[0], self.secrets.mask(message))),
        })
    }

    async fn output(&self, bw: &Path, arguments: &[&str], input: &str) -> io::Result<Output> {
        let (mut writer, reader) = qed_exec::pipe::to_child()?;
        let key = self.key.lock().clone();
        let command = self.programs.command(bw).args(["--response", "--nointeraction"]).args(arguments);
        let command = command.envs(key.map(|key| (SESSION, key))).descriptor(0, reader);
        // If `bw` stops reading, its answer says why.
        let feed = async move { writer.write_all(input.as_bytes()).await };
        tokio::join!(command.output(TIME_LIMIT), feed).0
    }
}

fn failed(reason: &str) -> Error {
    Error::Failed(format!("Bitwarden: {reason}"))
}
