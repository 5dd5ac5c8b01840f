//! Durable background agents.

mod attach;
mod faults;
mod library;
mod messages;
mod profile;
mod stream;

use std::ops::Deref;

use qed_testkit::{Reply, Request, Role, Run, Value, World, eventually};
use rustix::process::{Pid, Signal, kill_process};

/// A world whose agents are destroyed with it, so that no process outlives a test.
pub struct Harbour(pub World);

impl Deref for Harbour {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Drop for Harbour {
    fn drop(&mut self) {
        let listed = self.qed(&["fleet", "list", "--json"]).command().output().unwrap().stdout;
        for agent in serde_json::from_slice::<Vec<Value>>(&listed).unwrap_or_default() {
            let _ = self.qed(&["fleet", "destroy", agent["name"].as_str().unwrap()]).command().output();
        }
    }
}

impl Harbour {
    /// With the agent `a`, made with these flags.
    fn with(flags: &[&str]) -> Self {
        let world = Self(crate::world());
        world.fleet(&[&["create", "a", "--"], flags].concat()).ok();
        world
    }

    #[track_caller]
    fn fleet(&self, words: &[&str]) -> Run {
        self.run(&[&["fleet"], words].concat())
    }

    /// Answers each request with the last thing that the user said.
    fn echo(&self) -> &Self {
        self.server.script_with(|request| Reply::text(format!("re: {}", said(request).pop().unwrap())));
        self
    }

    fn status(&self) -> Value {
        self.fleet(&["status", "a", "--json"]).ok().json()
    }

    #[track_caller]
    fn reaches(&self, state: &str) {
        eventually(&format!("the agent is {state}"), || self.status()["state"] == state);
    }

    fn sleeps(&self) {
        eventually("the agent has no process", || self.status()["pid"].is_null());
    }

    /// Returns whether the agent had a process.
    fn signal(&self, signal: Signal) -> bool {
        let pid = self.status()["pid"].as_i64().and_then(|pid| Pid::from_raw(pid as i32));
        pid.is_some_and(|pid| kill_process(pid, signal).is_ok())
    }

    fn kill(&self) {
        assert!(self.signal(Signal::KILL));
        self.sleeps();
    }

    /// What the user has said, by the session file.
    fn heard(&self) -> Vec<String> {
        let entries = self.entries_of(self.status()["session"].as_str().unwrap());
        let said = entries.iter().map(|entry| &entry["message"]).filter(|message| message["role"] == "user");
        said.map(|message| message["content"][0]["text"].as_str().unwrap().to_owned()).collect()
    }

    /// What `receive` prints with these flags, until it has printed `last` so many times.
    fn receive(&self, flags: &[&str], last: &str, times: usize) -> String {
        let reader = self.start(&[&["fleet", "receive", "a"], flags].concat());
        let has_all = |text: String| text.matches(last).count() >= times && text.ends_with('\n');
        reader.wait_until("the events", || has_all(reader.stdout())).stdout()
    }

    fn history(&self, last: &str, times: usize) -> Vec<Value> {
        let text = self.receive(&["--from-start", "--json"], &format!("\"type\":\"{last}\""), times);
        text.lines().map(|line| line.parse().unwrap()).collect()
    }
}

/// What the user has said, without the facts that qed adds. A format may join messages that follow each other.
fn said(request: &Request) -> Vec<String> {
    let text = request.texts(Role::User).join("\n\n");
    text.split("\n\n").filter(|paragraph| !paragraph.starts_with(['<', '('])).map(String::from).collect()
}

fn kinds(events: &[Value]) -> String {
    Vec::from_iter(events.iter().map(|event| event["type"].as_str().unwrap())).join(" ")
}
